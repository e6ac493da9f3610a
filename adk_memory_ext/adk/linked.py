"""A session service whose deletions and rewinds reach memory."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.sessions.base_session_service import BaseSessionService, ListSessionsResponse
from google.adk.sessions.session import Session

from ..model.errors import ConfigurationError
from ..model.scope import check_name
from ..options import expect
from ..service.base import ExtendedMemoryService, is_extended
from ..service.presets import InMemoryMemoryService
from .failures import warn_once
from .saving.outgoing import stand_in


class LinkedSessionService(BaseSessionService):
    """Wraps any session service, so that deleting or rewinding a session reaches `memory` at once.

    If memory fails, the call raises, and is safe to repeat. All else is passed on to `sessions`.
    """

    def __init__(self, sessions: BaseSessionService, memory: BaseMemoryService) -> None:
        expect(isinstance(sessions, BaseSessionService), "sessions", "a session service")
        expect(isinstance(memory, BaseMemoryService), "memory", "a memory service")
        self.sessions, self.memory = sessions, memory

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        """Erases the session's memories first, so that after a failure it is still there to be deleted again."""
        session_id = check_name("session_id", session_id)  # With None, the whole user would be erased.
        if memory := self._reachable():
            await memory.erase(app_name=app_name, user_id=user_id, session_id=session_id)
        await self.sessions.delete_session(app_name=app_name, user_id=user_id, session_id=session_id)

    async def erase(self, *, app_name: str, user_id: str) -> int:
        """Removes a user's sessions, `user:` state and memories, and returns how many memories there were.

        `user:memory_mode` stays, as it may be their wish not to be remembered.
        """
        if not is_extended(self.memory):
            raise ConfigurationError(f"{type(self.memory).__name__} cannot erase; use one of our services")
        user: dict[str, Any] = {"app_name": app_name, "user_id": user_id}
        user = {field: check_name(field, name) for field, name in user.items()}
        # ADK keeps a user's state apart from their sessions, and only an event can change it.
        session = await self.sessions.create_session(**user)
        keys = [key for key in session.state if key.startswith("user:") and key != "user:memory_mode"]
        clearing = Event(author="user", actions=EventActions(state_delta=dict.fromkeys(keys)))
        await self.sessions.append_event(session, clearing)
        for each in (await self.sessions.list_sessions(**user)).sessions:
            await self.sessions.delete_session(**user, session_id=each.id)
        return await self.memory.erase(**user)

    async def append_event(self, session: Session, event: Event) -> Event:
        event = await self.sessions.append_event(session, event)
        await self._apply_rewinds(session, [event])
        return event

    async def append_events(self, session: Session, events: list[Event]) -> list[Event]:
        events = await self.sessions.append_events(session, events)
        await self._apply_rewinds(session, events)
        return events

    async def create_session(self, **arguments: Any) -> Session:
        return await self.sessions.create_session(**arguments)

    async def get_session(self, **arguments: Any) -> Session | None:
        return await self.sessions.get_session(**arguments)

    async def list_sessions(self, **arguments: Any) -> ListSessionsResponse:
        return await self.sessions.list_sessions(**arguments)

    async def get_user_state(self, **arguments: Any) -> dict[str, Any]:
        return await self.sessions.get_user_state(**arguments)

    async def flush(self) -> None:
        await self.sessions.flush()

    async def flush_session(self, **arguments: Any) -> None:
        await self.sessions.flush_session(**arguments)

    async def _apply_rewinds(self, session: Session, new: list[Event]) -> None:
        if any(event.actions.rewind_before_invocation_id for event in new) and (memory := self._reachable()):
            events = [stand_in(event) for event in session.events]  # With no text, nothing is saved unasked.
            await memory.add_events_to_memory(
                app_name=session.app_name, user_id=session.user_id, session_id=session.id, events=events
            )

    def _reachable(self) -> ExtendedMemoryService | None:
        if is_extended(self.memory):
            return self.memory
        name = type(self.memory).__name__
        warn_once(f"{name} cannot erase, so it keeps the turns of a deleted or rewound session")
        return None


def linked_from_uri(uri: str, agents_dir: str = ".", **ignored: object) -> LinkedSessionService:
    """For `services.yaml`: reads `SCHEME://?sessions=URI&memory=URI`, each URI as ADK's own option for it would."""
    from google.adk.cli.utils import service_factory  # It loads ADK's whole command line.

    given = dict(parse_qsl(urlsplit(uri).query.replace("+", "%2B")))
    if given.keys() != {"sessions", "memory"}:
        raise ConfigurationError(
            "The URI is not SCHEME://?sessions=URI&memory=URI; write an & inside either as %26"
        )
    memory = service_factory.create_memory_service_from_options(
        base_dir=agents_dir, memory_service_uri=given["memory"]
    )
    if isinstance(memory, InMemoryMemoryService):
        raise ConfigurationError("memory in the URI would be a second, empty one; name a file or a database")
    sessions = service_factory.create_session_service_from_options(
        base_dir=agents_dir, session_service_uri=given["sessions"]
    )
    return LinkedSessionService(sessions, memory)
