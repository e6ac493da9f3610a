"""Asks a service what it can do. Other packages' services declare nothing, and have ADK's methods alone."""

from typing import Literal, TypeGuard

from .base import is_extended as is_extended
from .core import MemoryService

StoreCapability = Literal["history", "distillation", "transfer", "upkeep"]
"""What takes a store: `explain`, `supersede` and `tombstone`; `distill`; export and import; `stats` and `reindex`."""


def supports(service: object, capability: StoreCapability) -> TypeGuard[MemoryService]:
    return isinstance(service, MemoryService)
