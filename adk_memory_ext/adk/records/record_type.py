"""Typed memories that code writes, with no model involved."""

import inspect
import json
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import Any, Generic, TypeVar, cast
from weakref import WeakKeyDictionary

from google.adk.agents.context import Context
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.tools.base_tool import BaseTool
from pydantic import BaseModel

from ...model.checks import check_count
from ...model.errors import ConfigurationError, InvalidInputError
from ...model.scope import check_name
from ...model.times import parse_moment, to_iso
from ...records.query import DEFAULT_LIMIT, RecordQuery
from ...records.results import Record, RecordResult
from ..compat import node_path_of
from ..failures import report, reported
from ..recall.blocks import DEFAULT_CHARS
from .after_tool import AfterTool
from .entries import Entries
from .owner import Owner
from .tool import QueryTool

T = TypeVar("T", bound=BaseModel)

_recorded: WeakKeyDictionary[Context, Counter[tuple[str, str]]] = WeakKeyDictionary()
"""How often each context has recorded each value. A retry has a new context, so it counts alike."""


class RecordType(Generic[T]):
    """A kind of event that must be remembered exactly, such as a trade or a booking.

    Args:
        name: The memories' `type`. A question that uses this word recalls the newest records first.
        model: The Pydantic model of a record's value.
        ttl: How long a record lives. By default, for good.
        text: What is searched and shown: a format string over the model's fields, or a function of the
            value. By default, the name and the value as JSON.
        raise_errors: Raise when a write fails, instead of logging it. The record waits either way.
    """

    def __init__(
        self,
        name: str,
        model: type[T],
        *,
        ttl: timedelta | str | None = None,
        text: str | Callable[[T], str] | None = None,
        raise_errors: bool = False,
    ) -> None:
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise ConfigurationError("model is not a Pydantic model; pass a subclass of BaseModel")
        self.name, self.model = check_name("name", name), model
        self._entries = Entries(self.name, model, ttl, text, raise_errors)

    async def record(
        self,
        context: Context | BaseMemoryService,
        value: T | Mapping[str, Any],
        *,
        id: str | None = None,
        time: date | str | None = None,
        app_name: str | None = None,
        user_id: str | None = None,
        namespace: str | None = None,
    ) -> str | None:
        """Writes a record at once, and returns its memory id, or None if the service will not keep it.

        Running the same tool call again writes nothing new, while two calls, or two records in one call,
        stay apart even if their values are equal. If the service fails, the record waits in session state
        for the next `save_to_memory` or `MemoryPlugin` save. Outside a run, the failure is raised.

        Args:
            context: A run's context, for its user and namespace. Outside a run, a service, with `app_name`,
                `user_id` and any `namespace`.
            id: Your own name for the event, such as an order number. A later record with the same one
                corrects it, and keeps its date.
            time: When it happened, if not now.

        Raises:
            InvalidInputError: The value does not fit the model, holds NaN or infinity, or is over 64 kB.
        """
        owner, value = Owner.of(context, app_name, user_id, namespace), self._entries.validated(value)
        data = self._entries.dump(value)
        if id is not None:
            event = [check_name("id", id)]
        elif owner.context:
            counts = _recorded.setdefault(owner.context, Counter())
            counts[self.name, data] += 1
            event = [*_call_identity(owner.context), data, str(counts[self.name, data])]
        else:
            event = [uuid.uuid4().hex]
        memory_id = owner.memory_id(self.name, *event)
        entry = self._entries.entry(owner, memory_id, value)
        entry.timestamp = None if time is None else to_iso(parse_moment("time", time, owner.zone))
        try:
            is_kept = await owner.write(entry, is_correction=id is not None)
        except Exception as error:
            if self._entries.raise_errors or not owner.context:
                raise
            report(f"write a {self.name} record", error)
            return None if isinstance(error, InvalidInputError) else memory_id
        return memory_id if is_kept else None

    async def delete(
        self,
        context: Context | BaseMemoryService,
        id: str,
        *,
        app_name: str | None = None,
        user_id: str | None = None,
        namespace: str | None = None,
    ) -> bool:
        """Destroys the record that was written with this `id=`, and returns whether there was one.

        Errors are always raised. Another package's service cannot say whether there was one.
        """
        owner = Owner.of(context, app_name, user_id, namespace)
        return await owner.delete(self.name, owner.memory_id(self.name, check_name("id", id)))

    async def query(
        self,
        context: Context | BaseMemoryService,
        *,
        where: Mapping[str, object] | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        order: str = "newest",
        group_by: str | None = None,
        limit: int | None = DEFAULT_LIMIT,
        offset: int = 0,
        app_name: str | None = None,
        user_id: str | None = None,
        namespace: str | None = None,
    ) -> RecordResult[T]:
        """Counts and adds up all the live records that match, exactly, and returns a page of them.

        Records that wait in the run's session count too. Errors are always raised.

        Args:
            context: A run's context, for its user and namespace. Outside a run, a service, with `app_name`,
                `user_id` and any `namespace`.
            where: By field, a value, a list of values, or an inclusive range as `{"min": ..., "max": ...}`.
                Text matches whole, without regard to case.
            since, until: When they were recorded. `until` takes in the whole of a day, a month or a year,
                which are meant in the service's time zone.
            order: "newest", "oldest", a field's name, or that with "-" before it for descending.
            group_by: A field's name, "day", "week", "month" or "year".
            limit, offset: The page. With None for a limit, it holds every match.

        Raises:
            InvalidInputError: A field is unknown, or a value is bad.
            ConfigurationError: The service cannot list every record, so a total might be short.
        """
        owner = Owner.of(context, app_name, user_id, namespace)
        fields, records = self._entries.fields, []
        query = RecordQuery(
            self.name, fields, where, since, until, order, group_by, limit, offset, owner.zone
        )
        found = await owner.query(query)
        for record in found.records:
            with reported(f"return a {self.name} record, which still counts", raise_errors=False):
                value = self._entries.validated(json.dumps(record.value), is_json=True)
                records.append(Record(record.id, record.time, value))
        return replace(cast("RecordResult[T]", found), records=records)

    def query_tool(self, *, description: str | None = None, max_chars: int = DEFAULT_CHARS) -> BaseTool:
        """The tool `query_NAME`, with which a model runs `query` for the current user.

        Args:
            description: What these records are, for the model. By default, the model class's docstring.
            max_chars: The most characters that a page of records may take as JSON.
        """
        about = description or inspect.cleandoc(self.model.__doc__ or "")
        return QueryTool(self._entries, about, max_chars)

    async def recent(self, context: Context, *, limit: int | None = None) -> list[T]:
        """The current user's live records, newest first, with those that still wait to be written.

        A service of another package cannot list, so it gives only what a search for the name finds.
        Errors are always raised, since an empty list would pass for "none".
        """
        limit = None if limit is None else check_count("limit", limit)
        values = []
        for entry in await Owner.of(context).newest(self.name, limit):
            with reported(f"read a {self.name} record, so it is left out", raise_errors=False):
                values.append(self.parse(entry))
        return values[:limit]

    def parse(self, entry: MemoryEntry) -> T:
        """The value of a record that a search or a listing returned. Raises `InvalidInputError`."""
        return self._entries.parse(entry)

    def after_tool(
        self,
        name: str,
        *,
        value: Callable[[dict[str, Any], Any], T | None] | None = None,
        id: str | None = None,
    ) -> AfterTool:
        """An `after_tool_callback` that records each successful call of the tool called `name`.

        Args:
            value: Makes the record from the call's arguments and result, or returns None to skip the call.
                By default the model's fields are taken from the result, and failing that the arguments.
            id: The model's field that holds your own name for the event, as for `record`. A later
                result for it changes the fields that it has, and a `status` of "failed" is then one of them.
        """
        if id is not None and id not in self.model.model_fields:
            raise ConfigurationError(f"id is not a field; pass one of {', '.join(self.model.model_fields)}")
        if value is not None and not callable(value):
            raise ConfigurationError("value is not a function; pass one of the call's arguments and result")
        return AfterTool(self._entries, self.record, check_name("name", name), value, id)


def _call_identity(context: Context) -> list[str]:
    """Names the tool call or workflow step that is running, alike each time that ADK runs it."""
    run = [context.session.id, context.invocation_id, node_path_of(context)]
    if context.function_call_id:
        # Some models use one call id over and over, so the event that made the call counts too.
        for event in reversed(context.session.events):
            calls = [call for call in event.get_function_calls() if call.id == context.function_call_id]
            if calls and event.author == context.agent_name:
                if len(calls) == 1:
                    return [event.id, context.function_call_id]
                break
        else:
            return [*run, context.agent_name, context.function_call_id]
    elif getattr(context, "node", None):  # ADK 1 has no workflows.
        return run
    # Nothing tells this from its twin. Keeping a repeat is better than losing a real event.
    return [uuid.uuid4().hex]
