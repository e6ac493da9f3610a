"""What the tools that a model calls have in common."""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

from google.adk.agents.context import Context
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from ...model.errors import ConfigurationError, InvalidInputError, MemoryNotFoundError
from ...model.scope import SharedScope
from ...runtime import backlog
from ...service.base import is_extended
from ..conversation import Conversation
from ..failures import report
from ..saving.companion import before_request

NO_SUCH_ID = "there is no memory with that id; pass one that load_memory gave"
UNAVAILABLE = "memory is unavailable, so this call failed; tell the user if it matters"
_NOT_ALLOWED = "memory is {} in this conversation, so this call did nothing; tell the user if it matters"


class MemoryTool(BaseTool):
    """A tool whose parameters are text, but for `integers` and any with a schema. Its errors go to the model."""

    _writes = True
    _needs_first = True  # Whether the first parameter is required.

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Mapping[str, str | types.Schema],
        raise_errors: bool,
        *,
        integers: Collection[str] = (),
    ) -> None:
        super().__init__(name=name, description=description)
        kinds = dict.fromkeys(integers, types.Type.INTEGER)
        self._parameters = {
            name: types.Schema(type=kinds.get(name, types.Type.STRING), description=each)
            if isinstance(each, str)
            else each
            for name, each in parameters.items()
        }
        self._first = next(iter(parameters))
        self._raise_errors = raise_errors

    def _get_declaration(self) -> types.FunctionDeclaration:
        properties = {name: each.model_copy() for name, each in self._parameters.items()}
        required = [self._first] if self._needs_first else None
        schema = types.Schema(type=types.Type.OBJECT, properties=properties, required=required)
        return types.FunctionDeclaration(name=self.name, description=self.description, parameters=schema)

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        await super().process_llm_request(tool_context=tool_context, llm_request=llm_request)
        await before_request(tool_context)

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> dict[str, Any]:
        conversation = Conversation.of(tool_context)
        controls = conversation.controls
        if not (controls.saves if self._writes else controls.recalls):
            return {"error": _NOT_ALLOWED.format("read-only" if controls.recalls else "off")}
        try:
            given = self._arguments(args)
            if self._writes:  # What waits was said earlier, so this call must be able to replace it.
                await backlog.deliver(conversation.service, but_for=conversation.key)
            return await self._run(tool_context, **given)
        except (InvalidInputError, MemoryNotFoundError) as error:
            return {"error": str(error)}
        except Exception as error:
            if self._raise_errors:
                raise
            report(f"run {self.name}", error)
            return {"error": self._excuse(error)}

    def _arguments(self, args: dict[str, Any]) -> dict[str, Any]:
        # Models fill an optional parameter with "" or null as readily as they leave it out.
        given = {name: args[name] for name in self._parameters if args.get(name) not in (None, "")}
        for name, value in given.items():
            if self._parameters[name].type == types.Type.INTEGER:
                given[name] = whole_number(name, value)
            elif not isinstance(value, str):
                raise InvalidInputError(f"{name} is not a string; pass one")
        return {self._first: "", **given}

    def _excuse(self, error: Exception) -> str:
        return UNAVAILABLE

    @abstractmethod
    async def _run(self, context: Context, *args: Any, **kwargs: Any) -> dict[str, Any]: ...


def whole_number(name: str, value: object) -> int:
    """Models write 2 as 2.0 and as "2" too."""
    if match := re.fullmatch(r"\s*([0-9]{1,9})(?:\.0*)?\s*", str(value)):
        return int(match[1])
    raise InvalidInputError(f"{name} is not a whole number; pass one")


def checked_writable(shared: SharedScope | None) -> SharedScope | None:
    if shared is not None and not (isinstance(shared, SharedScope) and shared.writable):
        raise ConfigurationError("shared is not a writable scope; pass SharedScope(name, writable=True)")
    return shared


def target_of(
    conversation: Conversation, shared: SharedScope | None
) -> tuple[BaseMemoryService, dict[str, Any]]:
    """The service that a tool changes, and the arguments that name the scope there."""
    if shared is None:
        return conversation.service, conversation.scope
    service = shared.service or conversation.service
    if not is_extended(service):
        raise ConfigurationError(f"{type(service).__name__} has no shared scopes; give the scope a service=")
    return service, conversation.scope | {"user_id": shared}
