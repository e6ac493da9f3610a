"""The inspector's web app: static pages, the HTTP API and the screens' own routes, behind one guard."""

import heapq
import logging
import mimetypes
import re
import secrets
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.base import RequestResponseEndpoint

from ..model.scope import SharedScope
from ..service.core import MemoryService
from .api import with_routes
from .routing import JsonReply, owner_router
from .screens import overview_router, screens_router

logger = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
_MAX_BODY_BYTES = 2**26  # The longest memory, or the most ids that one call deletes.
_WARMED_SCOPES = 3  # More would delay the start by more than they save.
_READING = frozenset({"list", "search", "profile", "explain", "explain_recall", "export", "preview_forget"})
# With any port, as an SSH tunnel may change it.
_LOOPBACK_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def inspector_app(service: MemoryService, *, token: str, database: str, read_only: bool = False) -> FastAPI:
    """An app to serve on loopback. The caller closes the service.

    Args:
        token: What every request but those for static files must have, as `?token=` or as a bearer token.
        database: The name that the pages show.
        read_only: Refuse the actions that change memories.
    """

    def authorize(_request: Request, _app: str, _user: object, action: str) -> bool:
        if read_only and action not in _READING:
            raise HTTPException(403, "The inspector is read-only; start it without --read-only")
        return True

    app = FastAPI(openapi_url=None)
    memories = owner_router("memories", authorize, _MAX_BODY_BYTES, show_causes=True)
    app.include_router(screens_router(service))
    app.include_router(with_routes(memories, service, allow_records=True))
    app.include_router(overview_router(service))
    # Windows takes these types from its registry, where they may be wrong, and browsers then run no module.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.middleware("http")
    async def guard(request: Request, answer: RequestResponseEndpoint) -> Response:
        try:
            response = _refusal(request, token) or await answer(request)
        except Exception as error:
            # Its message may hold stored text.
            logger.warning("A request failed with an unexpected %s", type(error).__name__)
            response = _problem(500, f"Unexpected {type(error).__name__}")
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/settings")
    async def settings() -> Response:
        zone, by_meaning = getattr(service.now().tzinfo, "key", "UTC"), service.config.embedder is not None
        return JsonReply(
            {"database": database, "read_only": read_only, "timezone": zone, "by_meaning": by_meaning}
        )

    return app


async def warm_up(service: MemoryService) -> None:
    """Loads the indexes of the largest scopes, each of which would hold up its first screen for up to a second."""
    for scope in heapq.nlargest(_WARMED_SCOPES, await service.overview(), key=lambda each: each.memories):
        user_id = SharedScope(scope.user_id) if scope.shared else scope.user_id
        await service.list_memories(app_name=scope.app_name, user_id=user_id, limit=1)


def _refusal(request: Request, token: str) -> Response | None:
    """Keeps out the machine's other users, other sites' pages, and names that have been rebound to loopback.

    The token is not put in a cookie, which a browser would send to every other port of the machine too.
    """
    host, path = request.headers.get("host", ""), request.scope["path"]
    if not _LOOPBACK_HOST.fullmatch(host):
        return _problem(403, "The Host header is not this machine; open the address that was printed")
    if request.headers.get("origin") not in (None, f"http://{host}"):
        return _problem(403, "Another site's page may not call the inspector")
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    given = bearer or request.query_params.get("token", "")
    if path.startswith("/static/") or secrets.compare_digest(given.encode(), token.encode()):
        return None
    if path == "/":  # The page holds no data, and says what is missing.
        return FileResponse(_STATIC / "index.html", 401)
    return _problem(401, "The token is missing or wrong; open the address that `adk-memory ui` printed")


def _problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
