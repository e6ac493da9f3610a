"""The HTTP API: a thin layer over a memory service."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any, get_type_hints
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Path, Query
from fastapi.responses import StreamingResponse
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from ..adk.recall.explaining import RecallReport, explain_recall
from ..forgetting.preview import Found
from ..ingest.drafts import checked_text
from ..ingest.metadata import DERIVED_FROM, read_metadata
from ..model.checks import check_positive
from ..model.errors import BackendError, ConfigurationError, InvalidInputError, MemoryNotFoundError
from ..model.filter import MemoryFilter, parse_namespace
from ..model.memory import SPEAKER
from ..model.results import Explanation, SearchHit
from ..model.scope import check_name
from ..search.profile import PROFILE_CHARS
from ..search.tracing import SIGNALS
from ..service.base import ExtendedMemoryService, is_extended
from ..service.core import MemoryService
from . import bodies
from .bodies import MOST_PER_PAGE, MemoryConditions
from .replies import StoredMemory, described, form_of, reply
from .routing import Authorize, Authorized, Owner, owner_router

MAX_BODY_BYTES = 2**20  # A book as one memory, or 25,000 ids to forget.
_EXPORT_CHUNK_BYTES = 2**20  # An export of up to this size never touches the disk.
_LEFT_OUT_LISTED = 20
_FILE_NAME_CHARS = 100
_JSON_LINES = "application/x-ndjson"
_NO_BLOCK: dict[str, Any] = {"block": None, "searched": True, "profile": [], "profile_left_out": 0}
NOT_STORED = "It was not stored: it has expired, or was destroyed or replaced before; use a new id"

MemoryId = Annotated[str, Path(description='Percent-encoded, or "-" with `memory_id` in the query.')]

_LIST = reply("MemoryList", memories=list[MemoryEntry])
_NEXT = described(str | None, "Pass it as `after` for the next page. It is null on the last.")
_PAGE = reply("MemoryPage", memories=list[MemoryEntry], next=_NEXT)
_RECALL = reply(
    "RecallExplanation",
    RecallReport.__doc__,
    **get_type_hints(RecallReport) | {"block": described(str | None, "A shared scope has none.")},
    signals=described(dict[str, str], "A line on each signal."),
)
_PREVIEW = reply("ForgetPreview", memories=list[MemoryEntry], incomplete=bool)
_DESTROYED = reply("DestroyedMemories", destroyed=int)


def memory_router(
    service: BaseMemoryService,
    *,
    authorize: Authorize,
    allow_records: bool = False,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> APIRouter:
    """Routes under `/apps/{app_name}/users/{user_id}/memories`, for `app.include_router`. It opens nothing.

    What the service cannot do is answered with 501. The caller closes the service.

    Args:
        authorize: Is called as `authorize(request, app_name, user_id, action)` before the body or any memory is
            read, and may be `async`. Anything but True is a 403; for another status, raise `HTTPException`.
            For a shared scope, `user_id` is a `SharedScope`. The actions are "list", "search", "profile",
            "explain", "explain_recall", "add", "correct", "mark", "delete", "preview_forget", "forget", "export"
            and "erase".
        allow_records: Let "add" and "correct" write records. By default that is a 403, as a record says what
            the app did.
        max_body_bytes: A larger body is answered with 413.
    """
    if not isinstance(service, BaseMemoryService):
        raise ConfigurationError("service is not a memory service; pass one, such as from_uri(uri)")
    if not callable(authorize):
        raise ConfigurationError("authorize is not a function; pass one of request, app, user and action")
    limit = check_positive("max_body_bytes", max_body_bytes)
    router = owner_router("memories", authorize, limit, show_causes=False)
    return with_routes(router, service, allow_records=allow_records is True)


def with_routes(router: APIRouter, service: BaseMemoryService, *, allow_records: bool) -> APIRouter:
    """No route with a fixed name shares its method with one that ends in an id, so no id is reserved."""

    @router.get("", name="list", response_model=_PAGE)
    async def list_memories(
        owner: Authorized,
        conditions: Annotated[MemoryConditions, Depends()],
        limit: Annotated[int, Query(ge=1, le=MOST_PER_PAGE)] = 50,
        after: str | None = None,
    ) -> object:
        """A page of live memories, newest first."""
        able = _extended(service, "list memories")
        found = await able.list_memories(**owner, limit=limit + 1, filter=conditions.as_filter(), after=after)
        return {"memories": found[:limit], "next": found[limit - 1].id if len(found) > limit else None}

    @router.post("/search", response_model=reply("MemoryHits", hits=list[SearchHit]))
    async def search(owner: Authorized, body: bodies.MemorySearch) -> object:
        """The best memories for a query. It is a POST so that the query stays out of access logs."""
        filter = body.filter.as_filter()
        if is_extended(service) or filter or body.why:
            able = _extended(service, "filter or explain a search")
            hits = await able.search(**owner, query=body.query, limit=body.limit, filter=filter, why=body.why)
            return {"hits": hits}
        with _other_package(service, owner, "search") as user:
            found = await service.search_memory(**user, query=body.query)
        hits = [SearchHit(memory=each, score=0) for each in found.memories[: body.limit]]
        return {"hits": [vars(hit) | {"score": None} for hit in hits]}

    @router.get("/profile", response_model=_LIST)
    async def profile(owner: Authorized, max_chars: Annotated[int, Query(ge=0)] = PROFILE_CHARS) -> object:
        """What is lastingly true of the user now."""
        return {"memories": await _extended(service, "give a profile").profile(**owner, max_chars=max_chars)}

    @router.get("/{memory_id}/explain", response_model=form_of(Explanation))
    async def explain(owner: Authorized, memory_id: MemoryId) -> object:
        """One memory, with its versions, sources and expiry."""
        return await _with_store(service, "explain a memory").explain(**owner, memory_id=memory_id)

    @router.post("/recall", name="explain_recall", response_model=_RECALL)
    async def recall(owner: Authorized, body: bodies.RecallQuestion) -> object:
        """What preloading gives the model for a message, and why each memory that it leaves out is left out."""
        report = await _recall_report(_with_store(service, "explain recall"), owner, body)
        passed = [each.id for each in report["ranking"] if each.reason][:_LEFT_OUT_LISTED]
        ranking = [each for each in report["ranking"] if not each.reason or each.id in passed]
        return report | {"ranking": ranking, "signals": SIGNALS}

    @router.get("/export", response_class=StreamingResponse, responses={200: {"content": {_JSON_LINES: {}}}})
    async def export(owner: Authorized, file: Annotated[IO[bytes], Depends(_spool)]) -> StreamingResponse:
        """All of the user's memories and versions, as JSON Lines that `adk-memory import` reads."""
        await _with_store(service, "export").export_memories(file, **owner)
        file.seek(0)
        user_id = owner["user_id"]
        name = f"{owner['app_name']}-{user_id if isinstance(user_id, str) else f'shared-{user_id.name}'}"
        encoded = quote(name[:_FILE_NAME_CHARS], safe="", errors="replace")
        download = {"Content-Disposition": f"attachment; filename*=UTF-8''{encoded}-memories.jsonl"}
        chunks = iter(partial(file.read, _EXPORT_CHUNK_BYTES), b"")
        return StreamingResponse(chunks, media_type=_JSON_LINES, headers=download)

    @router.post("", status_code=201, response_model=reply("AddedMemory", id=str))
    async def add(owner: Authorized, body: bodies.NewMemory) -> object:
        """Stores one memory. A text that the write policy rejects is a 422 with its reason."""
        origin = {} if body.source_id is None else await _origin(service, owner, body.source_id)
        entry = MemoryEntry(
            # Memory Bank's ids start with a letter.
            id=f"m{uuid.uuid4().hex}" if body.id is None else check_name("id", body.id),
            content=types.Content(parts=[types.Part(text=checked_text("text", body.text))]),
            author=body.author,
            timestamp=body.timestamp,
            custom_metadata=origin | body.custom_metadata,
        )
        if not allow_records:
            await _refuse_record(service, owner, body.id, body.custom_metadata)
        if not is_extended(service):
            with _other_package(service, owner, "add a memory") as user:
                await service.add_memory(**user, memories=[entry])
            return entry
        if (memory_id := await add_one(service, owner, entry)) is None:
            raise HTTPException(409, NOT_STORED)
        return {"id": memory_id}

    @router.patch("/{memory_id}", response_model=StoredMemory)
    async def correct(owner: Authorized, memory_id: MemoryId, body: bodies.MemoryCorrection) -> object:
        """Replaces a memory's text. The old text stays in its history until the memory is deleted."""
        able = _with_store(service, "correct a memory")
        if not allow_records:
            await _refuse_record(service, owner, memory_id, body.custom_metadata)
        return await able.supersede(**owner, memory_id=memory_id, **dict(body))

    @router.put("/{memory_id}/mark", response_model=StoredMemory)
    async def mark(owner: Authorized, memory_id: MemoryId, body: bodies.ProfileMark) -> object:
        """Pins a memory in the profile, excludes it as not about this user, or undoes either. Its text stays."""
        able = _with_store(service, "mark a memory")
        return await able.mark_profile(**owner, memory_id=memory_id, mark=body.mark)

    @router.delete("/{memory_id}", status_code=204)
    async def delete(owner: Authorized, memory_id: MemoryId) -> None:
        """Destroys a memory and its history. An unknown id is no error, so a retry is safe."""
        await _extended(service, "delete").delete_memory(**owner, memory_id=memory_id)

    @router.post("/forget/preview", response_model=_PREVIEW)
    async def preview_forget(owner: Authorized, body: bodies.MemoryTopic) -> object:
        """All that is about a topic, oldest first, with the reason in `custom_metadata.why`. Nothing changes."""
        found = await _extended(service, "forget").preview_forget(**owner, topic=body.topic)
        return {"memories": found, "incomplete": Found.of(found).incomplete}

    @router.post("/forget", response_model=_DESTROYED)
    async def forget(owner: Authorized, body: bodies.MemoryIds) -> object:
        """Destroys exactly the memories that were chosen from a preview, all or none."""
        return {"destroyed": await _extended(service, "forget").delete_memories(**owner, **dict(body))}

    @router.post("/erase", response_model=_DESTROYED)
    async def erase(owner: Authorized, body: bodies.MemoryErasure) -> object:
        """Destroys one session's memories, or all of the user's."""
        if (body.session_id is not None) == body.everything:
            raise InvalidInputError('session_id or everything is needed; pass one id, or "everything": true')
        return {"destroyed": await _extended(service, "erase").erase(**owner, session_id=body.session_id)}

    return router


async def add_one(service: ExtendedMemoryService, owner: Owner, entry: MemoryEntry) -> str | None:
    """The id under which the entry is held, if it is. A rejection raises `InvalidInputError` with its reason."""
    verdict = await service.propose(**owner, memory=entry)
    if verdict.action == "reject":
        raise InvalidInputError(f"The write policy rejected the text: {verdict.reason}")
    added = await service.add_memory(**owner, memories=[entry])
    return added[0].id if added else entry.id  # An override may return nothing, as ADK's own method does.


async def held_under(service: ExtendedMemoryService, owner: Owner, memory_id: str) -> MemoryEntry | None:
    """The latest version with this id. A RAG corpus has no look-up by id, and is listed."""
    if not isinstance(service, MemoryService):
        return next((each for each in await service.list_memories(**owner) if each.id == memory_id), None)
    with suppress(MemoryNotFoundError):
        return (await service.explain(**owner, memory_id=memory_id)).versions[-1].memory
    return None


def _spool() -> Iterator[IO[bytes]]:
    """An export is written whole first, so that a failure is a 503 and not a file that stops short."""
    with SpooledTemporaryFile(_EXPORT_CHUNK_BYTES) as file:
        yield file


async def _recall_report(service: MemoryService, owner: Owner, body: bodies.RecallQuestion) -> dict[str, Any]:
    """A shared scope has no profile and no block, so only its search is explained."""
    app_name, user_id, filter = owner["app_name"], owner["user_id"], body.filter.as_filter()
    if isinstance(user_id, str):
        namespace = body.namespace and parse_namespace(body.namespace)
        given = body.model_dump(exclude={"namespace", "speaker", "filter"}, exclude_none=True)
        given["state"] = {"memory_namespace": namespace, "memory_speaker": body.speaker}
        return vars(await explain_recall(service, app_name=app_name, user_id=user_id, filter=filter, **given))
    found = await service.explain_search(
        **owner, query=body.message, memory_id=body.memory_id, limit=body.max_results, filter=filter
    )
    wanted = next((each for each in found if each.id == body.memory_id), None)
    ranking = [each for each in found if each.rank]
    return _NO_BLOCK | {"ranking": ranking, "wanted": wanted}


async def _origin(service: BaseMemoryService, owner: Owner, source_id: str) -> dict[str, Any]:
    """The metadata by which whatever ends a turn also ends what is kept of it."""
    source = await _with_store(service, "tie a memory to a turn").explain(**owner, memory_id=source_id)
    if source_id not in source.source_ids:
        raise InvalidInputError("source_id is not a turn's id; pass one, or leave it out")
    theirs = source.memory.custom_metadata
    kept = theirs.keys() & {"session_id", "namespace", SPEAKER, "expire_time"}
    return {DERIVED_FROM: source_id} | {name: theirs[name] for name in kept}


async def _refuse_record(
    service: BaseMemoryService, owner: Owner, memory_id: str | None, given: dict[str, Any] | None
) -> None:
    """A write takes the place of what has its id or its key, and may inherit a type or a value from it."""
    metadata, replaced = read_metadata(given, now=0).fields["metadata"], []
    if memory_id and is_extended(service) and (held := await held_under(service, owner, memory_id)):
        replaced.append(held)
    if metadata.get("key") and is_extended(service):
        same_key = MemoryFilter(metadata={"key": metadata["key"]})
        replaced += await service.list_memories(**owner, filter=same_key)
    layers = [metadata, *(each.custom_metadata for each in replaced)]
    if all(any(layer.get(name) is not None for layer in layers) for name in ("type", "value")):
        raise HTTPException(403, "That would write a record; only a router with allow_records=True lets you")


def _cannot(service: object, what: str) -> HTTPException:
    return HTTPException(501, f"{type(service).__name__} cannot {what}; SQLite and PostgreSQL services can")


def _extended(service: object, what: str) -> ExtendedMemoryService:
    if not is_extended(service):
        raise _cannot(service, what)
    return service


def _with_store(service: object, what: str) -> MemoryService:
    if not isinstance(service, MemoryService):
        raise _cannot(service, what)
    return service


@contextmanager
def _other_package(service: object, owner: Owner, what: str) -> Iterator[dict[str, Any]]:
    """Gives the owner in ADK's own terms, and takes whatever that service raises for a failed backend."""
    if not isinstance(owner["user_id"], str):
        raise _cannot(service, "hold shared scopes")
    try:
        yield {"app_name": owner["app_name"], "user_id": owner["user_id"]}
    except NotImplementedError:
        raise _cannot(service, what) from None
    except Exception as error:
        raise BackendError(f"{type(service).__name__} raised {type(error).__name__}") from error
