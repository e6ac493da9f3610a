"""The package's top-level names. Each is a promise for good."""

from .glue.plugin import MemoryPlugin
from .glue.preload import PreloadMemoryTool, preload_memory
from .glue.records import RecordType
from .glue.saving import SaveToMemory, save_to_memory
from .glue.tools import ForgetTool, LoadMemoryTool, RememberTool, forget, load_memory, remember
from .glue.uri import from_uri
from .rules.ingest.policy import redact_secrets
from .rules.knowledge.extractor import Extraction, Extractor, Fact
from .rules.knowledge.llm_extractor import LlmExtractor
from .services.base import ExtendedMemoryService, SharedScope
from .services.constructors import InMemoryMemoryService, PostgresMemoryService, SqliteMemoryService
from .services.core import MemoryService
from .services.vertex_rag import VertexAiRagMemoryService
from .values.errors import (
    BackendError,
    ConfigurationError,
    InvalidInputError,
    MemoryNotFoundError,
    MemoryServiceError,
)
from .values.filter import MemoryFilter
from .values.memory import Memory
from .values.results import Explanation, ImportReport, ScopeStats, SearchHit, Verdict, Version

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
