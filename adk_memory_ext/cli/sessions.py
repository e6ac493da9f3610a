"""Reads ADK's session databases with SELECT alone. ADK's own services would add tables and indexes on opening."""

import json
import sqlite3
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions

from ..backends.stores.sqlite import split_location
from ..ingest.controls import KEYS, stamped
from ..ingest.events import read_events
from ..ingest.off_record import covers
from ..model.errors import BackendError, ConfigurationError, InvalidInputError
from ..runtime.timeouts import DEFAULT_TIMEOUT

Query = Callable[[str, Mapping[str, Any]], Awaitable[Sequence[Any]]]

_COLUMNS = "SELECT column_name FROM information_schema.columns WHERE table_name = 'events'"
_SQLITE_COLUMNS = "SELECT name FROM pragma_table_info('events')"
_ELSEWHERE = "adk_memory_ext:elsewhere"
_EVALUATION = "___eval___session___"
"""How the sessions that `adk web` makes for evaluations begin."""


class SessionKey(NamedTuple):
    app_name: str
    user_id: str
    session_id: str


class SessionDatabase:
    def __init__(self, query: Query, *, tiebreak: str, text_type: str) -> None:
        self._query = query
        self._tiebreak = tiebreak
        self._text_type = text_type
        self._switches: dict[str, Sequence[Any]] = {}

    async def keys(self, app_name: str | None, user_id: str | None) -> list[SessionKey]:
        """Oldest first."""
        wanted = {"app_name": app_name, "user_id": user_id}
        where = " AND ".join(f"{name} = :{name}" for name in wanted if wanted[name] is not None) or "1 = 1"
        statement = f"SELECT app_name, user_id, id FROM sessions WHERE {where} ORDER BY create_time"
        keys = [SessionKey(*row) for row in await self._query(statement, wanted)]
        return [key for key in keys if not key.session_id.startswith(_EVALUATION)]

    async def events(self, key: SessionKey) -> list[Event]:
        """A session's events, each stamped with the `memory_mode` that held for it."""
        where = " AND ".join(f"{name} = :{name}" for name in key._fields)
        statement = f"SELECT event_data FROM events WHERE {where} ORDER BY timestamp, {self._tiebreak}"
        rows = await self._query(statement, key._asdict())
        try:
            events = [Event.model_validate_json(json.dumps(_loaded(data))) for (data,) in rows]
            others, state = await self._set_elsewhere(key), await self._state(key)
        except (ValueError, TypeError):
            raise InvalidInputError("it has an event that this release of ADK cannot read") from None
        merged, run = [], None
        for event in events:
            # A run sees what was set before it began.
            while others and event.invocation_id != run and others[0].timestamp <= event.timestamp:
                merged.append(others.popleft())
            merged.append(event)
            run = event.invocation_id
        return [each for each in stamped([*merged, *others], state) if each.invocation_id != _ELSEWHERE]

    async def _state(self, key: SessionKey) -> dict[str, Any]:
        state: dict[str, Any] = {}
        for prefix, source in (
            ("app:", "app_states WHERE app_name = :app_name"),
            ("user:", "user_states WHERE app_name = :app_name AND user_id = :user_id"),
            ("", "sessions WHERE app_name = :app_name AND user_id = :user_id AND id = :session_id"),
        ):
            for (data,) in await self._query(f"SELECT state FROM {source}", key._asdict()):
                state |= {prefix + name: value for name, value in _loaded(data).items()}
        return state

    async def _set_elsewhere(self, key: SessionKey) -> deque[Event]:
        """What other sessions did to the `user:` and `app:` keys that hold for this one, oldest first."""
        if key.app_name not in self._switches:
            statement = (
                "SELECT user_id, session_id, event_data FROM events WHERE app_name = :app_name"
                f" AND CAST(event_data AS {self._text_type}) LIKE :pattern ORDER BY timestamp, {self._tiebreak}"
            )
            rows = await self._query(statement, {"app_name": key.app_name, "pattern": "%:memory_%"})
            self._switches[key.app_name] = [(user, session, _loaded(data)) for user, session, data in rows]
        events: deque[Event] = deque()
        for user_id, session_id, event in self._switches[key.app_name]:
            prefixes = ("app:", "user:") if user_id == key.user_id else ("app:",)
            delta = (event.get("actions") or {}).get("state_delta") or {}
            change = {name: delta[name] for name in KEYS & delta.keys() if name.startswith(prefixes)}
            if change and (user_id, session_id) != key[1:]:
                stamp = {"invocation_id": _ELSEWHERE, "timestamp": event["timestamp"]}
                events.append(Event(author="user", actions=EventActions(state_delta=change), **stamp))
        return events


def count_private(events: Sequence[Event]) -> int:
    """How many turns are not stored, as memory was not on or the user asked that they not be remembered."""
    said = read_events(events)
    return len(said.private) + sum(map(bool, covers(said.turns, {turn.id for turn in said.turns}).values()))


def _loaded(data: Any) -> dict[str, Any]:
    """Some drivers parse a JSON column, and some do not."""
    return dict((json.loads(data) if isinstance(data, str) else data) or {})


async def open_sessions(location: str, stack: AsyncExitStack) -> SessionDatabase:
    """It stays open until `stack` is closed."""
    is_file = "://" not in location or location.startswith("sqlite")
    name, run = _sqlite(location) if is_file else ("The session database", _sqlalchemy(location, stack))

    async def query(statement: str, values: Mapping[str, Any]) -> Sequence[Any]:
        try:
            return await run(statement, values)
        except Exception as error:
            # Drivers raise errors of every kind, and their messages may repeat the URL.
            cause = getattr(error, "sqlite_errorname", type(error).__name__)
            raise BackendError(f"{name} cannot be read ({cause}); check its path or URL") from None

    columns = {column for (column,) in await query(_SQLITE_COLUMNS if is_file else _COLUMNS, {})}
    if "event_data" not in columns:
        raise ConfigurationError(
            f"{name} has ADK's old schema, with pickled events; convert it with `adk migrate session`"
            if "actions" in columns
            else f"{name} is not an ADK session database; pass one, such as my_agent/.adk/session.db"
        )
    text_type = "CHAR" if location.startswith(("mysql", "mariadb")) else "TEXT"
    return SessionDatabase(query, tiebreak="rowid" if is_file else "id", text_type=text_type)


def _sqlite(location: str) -> tuple[str, Query]:
    path = Path(split_location(location)[0]).expanduser()
    if not path.is_file():
        raise ConfigurationError(f"There is no file at {path}; pass one such as my_agent/.adk/session.db")

    async def query(statement: str, values: Mapping[str, Any]) -> Sequence[Any]:
        uri = f"{path.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, timeout=DEFAULT_TIMEOUT.total_seconds(), uri=True)) as connection:
            return connection.execute(statement, values).fetchall()

    return str(path), query


def _sqlalchemy(url: str, stack: AsyncExitStack) -> Query:
    try:
        from sqlalchemy import make_url, text
        from sqlalchemy.ext.asyncio import create_async_engine

        parts = make_url(url)
        is_sync = parts.drivername in ("postgres", "postgresql", "postgresql+psycopg2")
        engine = create_async_engine(parts.set(drivername="postgresql+psycopg") if is_sync else parts)
    except ImportError as error:
        raise ConfigurationError(
            f'{error.name or "greenlet"} is not installed; install "sqlalchemy[asyncio]" and the driver in the URL'
        ) from None
    except Exception:
        raise ConfigurationError("SESSIONS has no async driver; pass DatabaseSessionService's URL") from None
    stack.push_async_callback(engine.dispose)

    async def query(statement: str, values: Mapping[str, Any]) -> Sequence[Any]:
        async with engine.connect() as connection:
            return (await connection.execute(text(statement), values)).all()

    return query
