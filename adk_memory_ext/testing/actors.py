"""Short ways for the contract suites to speak as one user of a service."""

import time
import uuid
from collections.abc import Iterable
from typing import Any

from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.session import Session
from google.genai import types

from ..ingest.text import spoken_text
from ..model.filter import MemoryFilter


def content(text: str, role: str = "user") -> types.Content:
    return types.Content(role=role, parts=[types.Part(text=text)])


def turn(text: str, author: str = "user", **fields: Any) -> Event:
    fields = {"id": uuid.uuid4().hex, "invocation_id": uuid.uuid4().hex, "timestamp": time.time(), **fields}
    return Event(author=author, content=content(text, "user" if author == "user" else "model"), **fields)


def rewind(before: Event) -> Event:
    actions = EventActions(rewind_before_invocation_id=before.invocation_id)
    return Event(id=uuid.uuid4().hex, author="user", invocation_id=uuid.uuid4().hex, actions=actions)


def entry(text: str, id: str | None = None, timestamp: str | None = None, **metadata: Any) -> MemoryEntry:
    return MemoryEntry(content=content(text), id=id, timestamp=timestamp, custom_metadata=metadata)


def texts(entries: Iterable[MemoryEntry]) -> list[str]:
    return [spoken_text(each.content) for each in entries]


class User:
    """Any method of the service can be called on this, without `app_name` and `user_id`."""

    def __init__(self, service: Any, user_id: Any = "ann", app_name: str = "app") -> None:
        self.service = service
        self.scope = {"app_name": app_name, "user_id": user_id}

    def __getattr__(self, method: str) -> Any:
        return lambda **arguments: getattr(self.service, method)(**self.scope, **arguments)

    async def save(self, *events: Event | str, session: str = "s1") -> None:
        whole = [turn(each) if isinstance(each, str) else each for each in events]
        await self.service.add_session_to_memory(Session(id=session, events=whole, **self.scope))

    async def add(
        self, text: str, id: str | None = None, timestamp: str | None = None, **metadata: Any
    ) -> None:
        await self.add_memory(memories=[entry(text, id, timestamp, **metadata)])

    async def entries(self, query: str) -> list[MemoryEntry]:
        return list((await self.search_memory(query=query)).memories)

    async def found(self, query: str, **conditions: Any) -> list[str]:
        if not conditions:
            return texts(await self.entries(query))
        return texts(hit.memory for hit in await self.search(query=query, filter=MemoryFilter(**conditions)))

    async def listed(self, **conditions: Any) -> list[str]:
        return texts(await self.list_memories(filter=MemoryFilter(**conditions) if conditions else None))

    async def id_of(self, text: str) -> str:
        [found] = [each.id for each in await self.list_memories() if texts([each]) == [text]]
        return str(found)
