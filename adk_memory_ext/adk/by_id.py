"""One memory by its id, on whichever service there is. `scope` has the service's `app_name` and `user_id`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.memory.memory_entry import MemoryEntry

from ..model.errors import ConfigurationError, MemoryNotFoundError
from ..model.filter import MemoryFilter
from ..service.base import is_extended
from ..service.core import MemoryService


async def find_memory(
    service: BaseMemoryService, scope: Mapping[str, Any], memory_id: str, record_type: str | None = None
) -> MemoryEntry | None:
    """None if there is none, or another package's service cannot tell. A record counts only while it is current."""
    if isinstance(service, MemoryService):
        with suppress(MemoryNotFoundError):
            found = await service.explain(**scope, memory_id=memory_id)
            return found.memory if found.status == "current" or not record_type else None
    elif is_extended(service):
        entries = await service.list_memories(**scope, filter=MemoryFilter(type=record_type))
        return next((entry for entry in entries if entry.id == memory_id), None)
    return None


async def delete_memory(service: BaseMemoryService, scope: Mapping[str, Any], memory_id: str) -> None:
    """ADK's method, which most of its services refuse and its older releases lack."""
    with suppress(NotImplementedError):
        if hasattr(service, "delete_memory"):
            return await service.delete_memory(**scope, memory_id=memory_id)
    raise ConfigurationError(f"{type(service).__name__} cannot delete; use another service")
