"""The tool with which a model forgets."""

from typing import Any

from google.adk.agents.context import Context

from ..model.errors import ConfigurationError, MemoryNotFoundError
from ..model.scope import SharedScope, check_name
from ..service.base import ExtendedMemoryService
from ..service.core import MemoryService
from .conversation import Conversation
from .preload import drop_recalled
from .tool_base import MemoryTool, checked_writable, holder_of


class ForgetTool(MemoryTool):
    """Lets the model delete one of the current user's memories, by the id that `load_memory` gave.

    Args:
        shared: Delete from this scope, which must be `writable`. The tool is then named `forget_shared`.
        raise_errors: End the run on a failed deletion, instead of telling the model.
    """

    def __init__(self, *, shared: SharedScope | None = None, raise_errors: bool = False) -> None:
        self._shared = checked_writable(shared)
        place = f'"{shared.name}", for every user' if shared else "this user's long-term memory"
        super().__init__(
            "forget_shared" if shared else "forget",
            f"Deletes one memory from {place}, for good. Use it only when the user asks. The same thing may"
            " have been said more than once, so search again afterwards.",
            {"id": "The memory's id, as load_memory returned it."},
            raise_errors,
        )

    async def _run(self, context: Context, id: str) -> dict[str, Any]:
        conversation = Conversation.of(context)
        service = holder_of(self._shared, conversation) if self._shared else conversation.service
        scope: dict[str, Any] = {
            "app_name": conversation.session.app_name,
            "user_id": self._shared or conversation.session.user_id,
        }
        check_name("id", id)
        # Deleting what is not there passes in silence, and the model would report success.
        if isinstance(service, MemoryService):
            await service.explain(**scope, memory_id=id)
        elif isinstance(service, ExtendedMemoryService) and all(
            entry.id != id for entry in await service.list_memories(**scope)
        ):
            raise MemoryNotFoundError("there is no memory with that id; pass one that load_memory gave")
        try:
            await service.delete_memory(**scope, memory_id=id)
        except NotImplementedError:
            raise ConfigurationError(
                f"{type(service).__name__} cannot delete; take the forget tool away, or use another service"
            ) from None
        drop_recalled(context)
        is_checked = isinstance(service, ExtendedMemoryService)
        return {"status": "forgotten" if is_checked else "forgotten, if there was a memory with that id"}


forget = ForgetTool()
