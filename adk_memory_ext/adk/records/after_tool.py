"""Makes records of the calls of a tool that the app does not own."""

import asyncio
import json
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from google.adk.agents.context import Context
from google.adk.tools.base_tool import BaseTool
from pydantic import BaseModel

from ...ingest.calls import is_failure
from ...ingest.metadata import MADE_AT
from ...model.errors import BackendError, InvalidInputError
from ...records.fields import Field, Json
from ..failures import reported
from ..saving import outbox
from .entries import Entries
from .owner import Owner

_updating: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
"""By event loop and record, so that parallel calls do not each overwrite what the other adds."""


@dataclass(frozen=True)
class AfterTool:
    """Made by `RecordType.after_tool`, whose `record` method it is given."""

    entries: Entries[Any]
    record: Callable[..., Any]
    tool_name: str
    value: Callable[[dict[str, Any], Any], object] | None
    id_field: str | None

    async def __call__(
        self, tool: BaseTool, args: dict[str, Any], tool_context: Context, tool_response: Any
    ) -> None:
        if tool.name != self.tool_name or (tool.is_long_running and not tool_response):
            return
        with reported(f"record a call of {tool.name}", raise_errors=self.entries.raise_errors):
            if (value := self._value_of(args, tool_response)) is None:
                return
            # Only what was given, so that no default replaces what an earlier result said.
            given = _by_name(self.entries.model, _given(value))
            own_id = self.id_field and self.entries.own_id(self.id_field, value, given)
            if own_id is None:
                await self.record(tool_context, value)
                return
            owner = Owner.of(tool_context)
            memory_id = owner.memory_id(self.entries.name, own_id)
            async with _updating.setdefault((asyncio.get_running_loop(), memory_id), asyncio.Lock()):
                try:
                    whole = await self._completed(owner, memory_id, value, given)
                except BackendError:
                    self._update_later(owner, memory_id, value, given)
                    raise
                await self.record(tool_context, whole, id=own_id)

    def _value_of(self, args: Json, response: Any) -> object:
        result, model = _result_in(response), self.entries.model
        failed = is_failure(response) or is_failure(result)
        if failed and not self._reports_status(response, result):
            return None
        if not self.value:
            return _by_name(model, {k: v for k, v in args.items() if v is not None}) | _by_name(model, result)
        value = self.value(args, response)
        if failed and value is not None:
            # A function that was written for successes alone may name the status itself.
            status = _given(value).get("status")
            if str(getattr(status, "value", status)).lower() != str(result["status"]).lower():
                return None
        return value

    def _reports_status(self, response: Any, result: Json) -> bool:
        """Whether what failed is the thing that is recorded, and not the call."""
        given = _by_name(self.entries.model, result)
        if not self.id_field or not isinstance(given.get("status"), str):
            return False
        if response is not result and is_failure(response):
            return False
        is_plain = not result.get("error") and given["status"].lower() in ("failed", "failure")
        return is_plain or self.id_field in given

    async def _completed(self, owner: Owner, memory_id: str, value: object, given: Json) -> object:
        if not _is_whole(self.entries.fields, given) and (
            earlier := await owner.read(self.entries.name, memory_id)
        ):
            with suppress(InvalidInputError):  # One that no longer fits the model is replaced.
                return _merged(self.entries.parse(earlier), given)
        return value

    def _update_later(self, owner: Owner, memory_id: str, value: object, given: Json) -> None:
        """With the earlier value out of reach, no whole record can wait in the session."""
        entries, made_at = self.entries, owner.conversation.now().isoformat()

        async def send() -> None:
            whole = entries.validated(await self._completed(owner, memory_id, value, given))
            entry = entries.entry(owner, memory_id, whole)
            entry.custom_metadata[MADE_AT] = made_at
            await owner.conversation.add_entry(entry)

        outbox.queue(owner.conversation, uuid.uuid4(), send)


def _result_in(response: object) -> Json:
    """A result's fields. MCP has them under `structuredContent`, or as JSON in its one text."""
    if isinstance(response, BaseModel):
        response = _given(response)
    if not isinstance(response, dict):
        return {}
    structured = response.get("structuredContent") or response.get("structured_content")
    if isinstance(structured, dict):
        wrapped = structured.get("result") if len(structured) == 1 else None
        if not isinstance(wrapped, str):  # A tool that returns text has it in both places.
            return wrapped if isinstance(wrapped, dict) else structured
    match response.get("content"):
        case [{"type": "text", "text": str(text)}]:
            with suppress(ValueError):
                if isinstance(parsed := json.loads(text), dict):
                    return parsed
    return structured if isinstance(structured, dict) else response


def _given(value: Any) -> Json:
    if not isinstance(value, BaseModel):
        return dict(value)
    return {name: item for name, item in value if name in value.model_fields_set}


def _by_name(model: type[BaseModel], given: Json) -> Json:
    """Those of the values that are a model's fields, which they may name by an alias."""
    fields = model.model_fields
    names = {name: name for name in fields} | {field.alias: name for name, field in fields.items()}
    return {names[key]: value for key, value in given.items() if key in names}


def _is_whole(fields: Sequence[Field], given: object) -> bool:
    if not isinstance(given, dict):
        return True
    return all(field.name in given and _is_whole(field.fields, given[field.name]) for field in fields)


def _merged(earlier: object, given: object) -> object:
    if not (isinstance(earlier, BaseModel) and isinstance(given, dict)):
        return given
    aliases = {field.alias or name: name for name, field in type(earlier).model_fields.items()}
    merged = dict(earlier)
    named: dict[Any, object] = {aliases.get(key, key): item for key, item in given.items()}
    return merged | {name: _merged(merged.get(name), item) for name, item in named.items()}
