"""What every route of a user's memories does first and last: reading ids, authorizing, and answering errors."""

import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypedDict
from urllib.parse import unquote

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Message, Scope

from ..model.errors import InvalidInputError, MemoryConflictError, MemoryNotFoundError, MemoryServiceError
from ..model.scope import SharedScope, scope_of
from ..runtime.process import awaited
from .replies import dump, reply

logger = logging.getLogger(__name__)

Authorize = Callable[[Request, str, str | SharedScope, str], bool | Awaitable[bool]]

IN_QUERY = "-"
"""Stands in the path for an id that is given in the query. Clients and proxies rewrite a path such as "/../"."""

_IDS = ("app_name", "user_id", "memory_id")
_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", "\n": "%0A"})
_PROBLEM = reply("Problem", detail=str)
_PROBLEMS = {
    403: "`authorize` refused the request.",
    404: "The user has no such memory.",
    409: "The memory has changed since it was read, or what was sent may not be stored again.",
    413: "The body is too large.",
    422: "A field is wrong. The message names it.",
    501: "This memory service cannot do that.",
    503: "The backend failed. The request can be sent again.",
}
_STATUSES = {InvalidInputError: 422, MemoryNotFoundError: 404, MemoryConflictError: 409}
_NAMED_PROBLEMS = 5  # A list of ids could have thousands of wrong items.


class Owner(TypedDict):
    """The arguments by which a service is told whose memory is meant."""

    app_name: str
    user_id: str | SharedScope


class JsonReply(JSONResponse):
    def render(self, content: Any) -> bytes:
        return dump(content)


async def _authorized_owner(
    request: Request,
    app_name: Annotated[str, Path(description='Percent-encoded, or "-" with `app_name` in the query.')],
    user_id: Annotated[str, Path(description='Percent-encoded, or "-" with `user_id` in the query.')],
    shared: Annotated[bool, Query(description="`user_id` names a shared scope, not a user.")] = False,
) -> Owner:
    """The parameters are there for the schema. What counts is the owner that `authorize` was asked about."""
    owner: Owner = request.state.memory_owner
    return owner


Authorized = Annotated[Owner, Depends(_authorized_owner)]


def owner_router(root: str, authorize: Authorize, max_body_bytes: int, *, show_causes: bool) -> APIRouter:
    """A router under `/apps/APP/users/USER/ROOT`. The name of each route is the action that it is authorized as.

    Args:
        show_causes: Whether a 503 says why the backend failed, which names its file or its host.
    """

    class GuardedRoute(_EncodedRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            # A dependency would not do, as FastAPI reads and parses the body before it runs any.
            async def guarded(request: Request) -> Response:
                owner = request.state.memory_owner = _owner_of(request)
                verdict = await run_in_threadpool(
                    authorize, request, owner["app_name"], owner["user_id"], self.name
                )
                if await awaited(verdict) is not True:
                    raise HTTPException(403, f"The action {self.name} is not allowed on these memories")
                with answering_errors(show_causes=show_causes):
                    scope_of(**owner)
                    response = await handle(await _with_body(request, max_body_bytes))
                response.headers["Cache-Control"] = "no-store"
                return response

            return guarded

    return APIRouter(
        prefix=f"/apps/{{app_name}}/users/{{user_id:path}}/{root}",
        tags=[root],
        route_class=GuardedRoute,
        default_response_class=JsonReply,
        responses={status: {"model": _PROBLEM, "description": text} for status, text in _PROBLEMS.items()},
    )


@contextmanager
def answering_errors(*, show_causes: bool) -> Iterator[None]:
    """Turns errors into statuses, each with one sentence that repeats none of the values that were sent."""
    try:
        yield
    except RequestValidationError as error:
        raise HTTPException(422, "; ".join(map(_described, error.errors()[:_NAMED_PROBLEMS]))) from None
    except ClientDisconnect:
        raise HTTPException(400, "The body stopped short; send it again") from None
    except MemoryServiceError as error:
        for kind, status in _STATUSES.items():
            if isinstance(error, kind):
                raise HTTPException(status, str(error)) from None
        logger.warning("A request for memories failed: %s", error)
        cause = str(error) if show_causes else "The memory backend failed; try again, or see the server's log"
        raise HTTPException(503, cause) from None


class _EncodedRoute(APIRoute):
    """Splits the path before decoding it. Starlette decodes first, and so takes a "%2F" in an id for a slash."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        raw = (scope.get("raw_path") or b"").decode(errors="replace")
        # Middleware that rewrites the path may leave `raw_path` behind, or put the decoded path in it.
        segments = map(unquote, raw.split("/")) if unquote(raw) == scope["path"] else scope["path"].split("/")
        path = "/".join(segment.translate(_ESCAPES) for segment in segments)
        match, child = super().matches({**scope, "path": path})
        values = child.get("path_params", {})
        for name in values.keys() - scope.get("path_params", {}).keys():
            if isinstance(values[name], str):
                values[name] = unquote(values[name])
        return match, child


def _owner_of(request: Request) -> Owner:
    """Also moves the ids that are in the query to `path_params`, where the route and `authorize` read them."""
    ids, query = request.path_params, request.query_params
    ids.update({name: query[name] for name in _IDS if ids.get(name) == IN_QUERY and name in query})
    shared = query.get("shared", "false").lower()
    if shared not in ("true", "false"):
        raise HTTPException(422, "shared is neither true nor false; pass one of those")
    with answering_errors(show_causes=False):
        user_id = SharedScope(ids["user_id"]) if shared == "true" else ids["user_id"]
    return Owner(app_name=ids["app_name"], user_id=user_id)


async def _with_body(request: Request, max_bytes: int) -> Request:
    """The request with its body read, which stops at the limit. `authorize` may have read it already."""
    too_large = HTTPException(413, f"The body is over {max_bytes} bytes; send less at a time")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > max_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise too_large

    async def receive() -> Message:
        return {"type": "http.request", "body": bytes(body)}

    return Request(request.scope, receive)


def _described(problem: dict[str, Any]) -> str:
    place, *path = problem["loc"]
    if problem["type"] == "json_invalid" or (place == "body" and not path):
        return "The body is not a JSON object; send one, as application/json"
    field = ".".join(map(str, path))[:100].encode(errors="replace").decode()
    return f"{field}: {problem['msg']}"
