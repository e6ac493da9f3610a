"""Asks a service what it can do. Other packages' services declare nothing, and have ADK's methods alone."""

from typing import TYPE_CHECKING, Literal, TypeGuard

if TYPE_CHECKING:
    from .base import ExtendedMemoryService
    from .core import MemoryService

StoreCapability = Literal["history", "distillation", "transfer", "upkeep"]
"""What takes a store: `explain`, `supersede` and `tombstone`; `distill`; export and import; `stats` and `reindex`."""


def is_extended(service: object) -> "TypeGuard[ExtendedMemoryService]":
    """Whether it has scores, filters, complete listings, expiry and erasure."""
    return "listing" in getattr(service, "capabilities", ())


def supports(service: object, capability: StoreCapability) -> "TypeGuard[MemoryService]":
    return capability in getattr(service, "capabilities", ())
