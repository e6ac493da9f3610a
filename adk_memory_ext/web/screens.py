"""What the inspector's screens read beyond the HTTP API. These routes are private to its own pages."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC
from decimal import Decimal
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, NonNegativeInt

from ..language import fold
from ..model.filter import MemoryFilter
from ..model.limits import QUERY_CHARS
from ..model.memory import PROFILE_MARK
from ..model.times import parse_moment, to_iso
from ..records.fields import Field, scalars
from ..records.query import RecordQuery, groupings_of
from ..records.reading import record_types, run_query
from ..records.results import Record
from ..service.core import MemoryService
from ..service.upkeep import ScopeOverview
from .bodies import MemoryConditions
from .routing import Authorized, JsonReply, Owner, answering_errors, owner_router
from .timeline import Json, Timeline

_ROWS_PER_PAGE = 50
_MAX_BODY_BYTES = 2**20

Offset = Annotated[int, Query(ge=0, lt=2**31)]
Reading = Callable[[Timeline], Json]

_ORDERS: dict[str, Callable[[ScopeOverview], Any]] = {
    "recent": lambda scope: 0,  # As they come.
    "memories": lambda scope: -scope.memories,
    "name": lambda scope: (scope.user_id.casefold(), scope.app_name),
}


class RecordsWanted(BaseModel):
    type: str
    where: dict[str, Any] = {}
    since: str | None = None
    until: str | None = None
    order: str = "newest"
    group_by: str | None = None
    offset: NonNegativeInt = 0


def overview_router(service: MemoryService) -> APIRouter:
    router = APIRouter()

    @router.get("/overview")
    async def overview(
        text: str = "",
        app: str | None = None,
        order: Literal["recent", "memories", "name"] = "recent",
        offset: Offset = 0,
    ) -> Response:
        text, session_id = text.strip(), None
        words = fold(text).split()
        with answering_errors(show_causes=True):
            scopes = await service.overview()
            found = [
                each for each in scopes if all(w in fold(f"{each.app_name} {each.user_id}") for w in words)
            ]
            if words and not found:
                found, session_id = await service.overview(session_id=text), text
        found = sorted((each for each in found if app in (None, each.app_name)), key=_ORDERS[order])
        found.sort(key=lambda each: (each.user_id != text, fold(each.user_id).split() != words))
        page = found[offset : offset + _ROWS_PER_PAGE]
        shared = sum(each.shared for each in scopes)
        return _json(
            apps=sorted(Counter(each.app_name for each in scopes).items()),
            users=len(scopes) - shared,
            shared=shared,
            memories=sum(each.memories for each in scopes),
            session_id=session_id,
            total=len(found),
            per_page=_ROWS_PER_PAGE,
            scopes=[each._asdict() for each in page],
        )

    return router


def screens_router(service: MemoryService) -> APIRouter:
    """The routes of one owner's screens. None of them changes anything, so all are allowed."""
    router = owner_router("screens", lambda *_: True, _MAX_BODY_BYTES, show_causes=True)
    zone = service.now().tzinfo or UTC

    async def read(owner: Owner, filter: MemoryFilter | None, words: str, what: Reading) -> Response:
        now = service.now()
        return JsonReply(
            await service.browse(**owner, read=lambda each: what(Timeline(each, now, filter, words)))
        )

    @router.get("/timeline")
    async def timeline(
        owner: Authorized,
        conditions: Annotated[MemoryConditions, Depends()],
        words: Annotated[str, Query(max_length=QUERY_CHARS)] = "",
        group: Annotated[int | None, Query(ge=-(2**63), lt=2**63)] = None,
        offset: Offset = 0,
        limit: Offset = 100,
    ) -> Response:
        # The page's days are in the service's zone, and its last day counts whole.
        for name in ("since", "until"):
            if day := getattr(conditions, name):
                setattr(conditions, name, to_iso(parse_moment(name, day, zone, day_end=name == "until")))
        filter = conditions.as_filter()
        if group is None:
            return await read(owner, filter, words, lambda each: each.page(offset))
        return await read(owner, filter, words, lambda each: each.more(group, offset, limit))

    @router.get("/neighbours")
    async def neighbours(owner: Authorized, memory_id: str, session_id: str, timestamp: str) -> Response:
        time, session = parse_moment("timestamp", timestamp), MemoryFilter(session_id=session_id)
        return await read(owner, session, "", lambda each: each.around(memory_id, time))

    @router.get("/excluded")
    async def excluded(owner: Authorized) -> Response:
        marked = MemoryFilter(metadata={PROFILE_MARK: "excluded"})
        return _json(memories=await service.list_memories(**owner, filter=marked))

    @router.get("/record-types")
    async def types(owner: Authorized) -> Response:
        found = await record_types(service, **owner)
        return _json(types=[_record_type(name, *summary) for name, summary in found.items()])

    @router.post("/records")
    async def records(owner: Authorized, body: RecordsWanted) -> Response:
        _, fields = (await record_types(service, **owner)).get(body.type, (0, ()))
        query = RecordQuery(**body.model_dump(), fields=fields, limit=_ROWS_PER_PAGE, zone=zone)
        result = await run_query(service, **owner, query=query)
        page = {
            "total": len(result.groups) if body.group_by else result.count,
            "per_page": _ROWS_PER_PAGE,
            "groups": result.groups[body.offset : body.offset + _ROWS_PER_PAGE],
            "records": [_row(each, query) for each in result.records],
        }
        return JsonReply(vars(result) | page)

    return router


def _record_type(name: str, count: int, fields: Sequence[Field]) -> Json:
    columns = [{"name": each.name, "kind": each.kind, "choices": each.choices} for each in scalars(fields)]
    return {"name": name, "count": count, "fields": columns, "groupings": groupings_of(fields)}


def _row(record: Record[Json], query: RecordQuery) -> Json:
    values = record.value | {name: field.read(record.value) for name, field in query.scalars.items()}
    return {
        "id": record.id,
        "time": record.time,
        "cells": {name: _cell(each) for name, each in values.items()},
    }


def _cell(value: object) -> object:
    if isinstance(value, float):
        return Decimal(repr(value))
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _json(**values: object) -> Response:
    return JsonReply(values)
