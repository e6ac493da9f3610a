"""Typed memories that code writes, with no model involved."""

import re
import string
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from google.adk.agents.context import Context
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.tools.base_tool import BaseTool
from google.genai import types
from pydantic import BaseModel, ValidationError

from ..ingest.drafts import checked_text
from ..model import limits
from ..model.checks import check_count
from ..model.digests import digest_bytes
from ..model.errors import ConfigurationError, InvalidInputError
from ..model.filter import MemoryFilter
from ..model.scope import check_name
from ..model.times import parse_duration
from ..service.base import ExtendedMemoryService
from . import outbox
from .conversation import Conversation, as_memory, origin_of
from .failures import report, reported
from .preload import drop_recalled
from .query import is_failure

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
        if isinstance(text, str):
            _check_format(text, model)
        elif text is not None and not callable(text):
            raise ConfigurationError("text is neither a format string nor a function; pass one of those")
        self.name = check_name("name", name)
        self.model = model
        self._expiry = {} if ttl is None else {"ttl": outbox.ttl_text(parse_duration("ttl", ttl))}
        self._text = text
        self._raise_errors = raise_errors

    async def record(self, context: Context, value: T | Mapping[str, Any], *, id: str | None = None) -> str:
        """Writes a record for the current user at once, and returns its memory id.

        Running the same tool call again writes nothing new, while two calls, or two records in one call,
        stay apart even if their values are equal. If the service fails, the record waits in session state
        for the next `save_to_memory` or `MemoryPlugin` save.

        Args:
            id: Your own name for the event, such as an order number. Records that share it are one.

        Raises:
            InvalidInputError: The value does not fit the model.
        """
        value = self._validated(value)
        data = value.model_dump_json(by_alias=True, round_trip=True)
        if id is None:
            counts = _recorded.setdefault(context, Counter())
            counts[self.name, data] += 1
            event = [*_occasion(context), data, str(counts[self.name, data])]
        else:
            event = [check_name("id", id)]
        conversation = Conversation.of(context)
        session, origin = conversation.session, origin_of(context)
        # Memory Bank's ids start with a letter, and are shared by all its users.
        memory_id = "r" + digest_bytes(session.app_name, session.user_id, self.name, *event, size=16).hex()
        entry = MemoryEntry(
            id=memory_id,
            content=types.Content(role="model", parts=[types.Part(text=self._describe(value))]),
            custom_metadata={"type": self.name, "value": data, **origin, **self._expiry},
        )
        with reported(f"write a {self.name} record", raise_errors=self._raise_errors):
            try:
                await conversation.add_entry(entry)
            except BaseException as error:  # A cancelled write may be lost too.
                if not isinstance(error, InvalidInputError):
                    outbox.hold(context, entry)
                raise
            outbox.release(context, memory_id)
        drop_recalled(context)
        return memory_id

    async def recent(self, context: Context, *, limit: int | None = None) -> list[T]:
        """The current user's live records, newest first, with those that still wait to be written.

        A service of another package cannot list, so it gives only what a search for the name finds.
        Errors are always raised, since an empty list would pass for "none".
        """
        limit = None if limit is None else check_count("limit", limit)
        conversation = Conversation.of(context)
        service, session, filter = conversation.service, conversation.session, MemoryFilter(type=self.name)
        if isinstance(service, ExtendedMemoryService):
            entries = await service.list_memories(
                app_name=session.app_name, user_id=session.user_id, filter=filter, limit=limit
            )
        elif type(service).add_memory is BaseMemoryService.add_memory:
            raise ConfigurationError(
                f"{type(service).__name__} keeps only a record's text; use a service that has add_memory"
            )
        else:
            hits = await conversation.search(self.name, limit=limits.BATCH_ENTRIES, filter=filter)
            entries = [hit.memory for hit in hits]
        waiting = {
            entry.id: entry for entry in outbox.waiting(session) if entry.custom_metadata["type"] == self.name
        }
        entries = [*waiting.values(), *(entry for entry in entries if entry.id not in waiting)]
        values = []
        for entry in sorted(entries, key=lambda entry: -as_memory(entry).time):
            try:
                values.append(self.parse(entry))
            except InvalidInputError as error:
                report(f"read a {self.name} record, so it is left out", error)
        return values[:limit]

    def parse(self, entry: MemoryEntry) -> T:
        """The value of a record that a search or a listing returned. Raises `InvalidInputError`."""
        data = entry.custom_metadata.get("value")
        if entry.custom_metadata.get("type") != self.name or not isinstance(data, str):
            raise InvalidInputError(f"the entry is not a {self.name} record; pass one that record() wrote")
        try:
            return self.model.model_validate_json(data, by_name=True)
        except ValidationError as error:
            raise self._misfit(error) from None

    def after_tool(
        self, name: str, *, value: Callable[[dict[str, Any], Any], T | None] | None = None
    ) -> "_AfterTool[T]":
        """An `after_tool_callback` that records each successful call of the tool called `name`.

        Args:
            value: Makes the record from the call's arguments and result, or returns None to skip the call.
                By default the model's fields are taken from the result, and failing that the arguments.
        """
        if value is not None and not callable(value):
            raise ConfigurationError("value is not a function; pass one of the call's arguments and result")
        return _AfterTool(self, check_name("name", name), value, self._raise_errors)

    def _validated(self, value: object) -> T:
        try:
            return self.model.model_validate(value, by_name=True)
        except ValidationError as error:
            raise self._misfit(error) from None

    def _misfit(self, error: ValidationError) -> InvalidInputError:
        """Pydantic's own message would repeat the value."""
        wrong = {str(item["loc"][0]) for item in error.errors() if item["loc"]} & set(self.model.model_fields)
        fields = f" in {', '.join(sorted(wrong))}" if wrong else ""
        return InvalidInputError(f"the value does not fit {self.model.__name__}{fields}; pass one that does")

    def _describe(self, value: T) -> str:
        # The event has happened by now, so a fault in its wording must not cost the record.
        with reported(f"make the text of a {self.name} record", raise_errors=self._raise_errors):
            if isinstance(self._text, str):
                fields = {name: getattr(value, name) for name in _field_names(self.model)}
                return checked_text("text", self._text.format_map(fields))
            if self._text:
                return checked_text("text", self._text(value))
        return f"{self.name}: {value.model_dump_json()}"


@dataclass(frozen=True)
class _AfterTool(Generic[T]):
    records: RecordType[T]
    tool_name: str
    value: Callable[[dict[str, Any], Any], T | None] | None
    raise_errors: bool

    async def __call__(
        self, tool: BaseTool, args: dict[str, Any], tool_context: Context, tool_response: Any
    ) -> None:
        unfinished = tool.is_long_running and not tool_response
        if tool.name != self.tool_name or unfinished or is_failure(tool_response):
            return
        with reported(f"record a call of {tool.name}", raise_errors=self.raise_errors):
            value = self.value(args, tool_response) if self.value else self._by_name(args, tool_response)
            if value is not None:
                await self.records.record(tool_context, value)

    def _by_name(self, args: dict[str, Any], result: object) -> dict[str, Any]:
        given = {**args, **(dict(result) if isinstance(result, dict | BaseModel) else {})}
        fields = self.records.model.model_fields
        names = {*fields, *(field.alias for field in fields.values())}
        return {name: value for name, value in given.items() if name in names}


def _occasion(context: Context) -> list[str]:
    """Names the tool call or workflow step that is running, alike each time that ADK runs it."""
    run = [context.session.id, context.invocation_id, context.node_path]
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
    elif context.node:
        return run
    # Nothing tells this from its twin. Keeping a repeat is better than losing a real event.
    return [uuid.uuid4().hex]


def _field_names(model: type[BaseModel]) -> list[str]:
    return [*model.model_fields, *model.model_computed_fields]


def _check_format(text: str, model: type[BaseModel]) -> None:
    try:
        used = [field for _, field, _, _ in string.Formatter().parse(text) if field is not None]
    except ValueError:
        raise ConfigurationError("text has an unmatched brace; write a literal one twice") from None
    for field in used:
        if re.split(r"[.\[]", field)[0] not in _field_names(model):
            raise ConfigurationError(
                f"text uses {{{field}}}, which {model.__name__} lacks; use {', '.join(_field_names(model))}"
            )
