"""The package's top-level names. Each is a promise for good."""

from .adk.plugin import MemoryPlugin
from .adk.preload import PreloadMemoryTool, preload_memory
from .adk.records import RecordType
from .adk.saving import SaveToMemory, save_to_memory
from .adk.tools import ForgetTool, LoadMemoryTool, RememberTool, forget, load_memory, remember
from .distill.extractor import Extraction, Extractor, Fact
from .distill.llm_extractor import LlmExtractor
from .ingest.policy import redact_secrets
from .model.errors import (
    BackendError,
    ConfigurationError,
    InvalidInputError,
    MemoryNotFoundError,
    MemoryServiceError,
)
from .model.filter import MemoryFilter
from .model.memory import Memory
from .model.results import Explanation, ImportReport, ScopeStats, SearchHit, Verdict, Version
from .model.scope import SharedScope
from .service.base import ExtendedMemoryService
from .service.core import MemoryService
from .service.presets import InMemoryMemoryService, PostgresMemoryService, SqliteMemoryService
from .uri import from_uri
from .vertex_rag.service import VertexAiRagMemoryService

__all__ = [
    "BackendError",
    "ConfigurationError",
    "Explanation",
    "ExtendedMemoryService",
    "Extraction",
    "Extractor",
    "Fact",
    "ForgetTool",
    "ImportReport",
    "InMemoryMemoryService",
    "InvalidInputError",
    "LlmExtractor",
    "LoadMemoryTool",
    "Memory",
    "MemoryFilter",
    "MemoryNotFoundError",
    "MemoryPlugin",
    "MemoryService",
    "MemoryServiceError",
    "PostgresMemoryService",
    "PreloadMemoryTool",
    "RecordType",
    "RememberTool",
    "SaveToMemory",
    "ScopeStats",
    "SearchHit",
    "SharedScope",
    "SqliteMemoryService",
    "Verdict",
    "Version",
    "VertexAiRagMemoryService",
    "forget",
    "from_uri",
    "load_memory",
    "preload_memory",
    "redact_secrets",
    "remember",
    "save_to_memory",
]
