"""The package's errors. No message holds memory text, a query or a credential."""


class MemoryServiceError(Exception):
    """The base of every error that this package raises."""


class InvalidInputError(MemoryServiceError, ValueError):
    """An argument was refused, and nothing of the call was stored."""


class MemoryNotFoundError(MemoryServiceError, LookupError):
    """The scope holds no such memory."""


class MemoryConflictError(MemoryServiceError):
    """The memory has changed since the caller read it, and nothing of the call was stored."""


class ConfigurationError(MemoryServiceError, ValueError):
    """The setup cannot work: a bad option, a missing SDK, or a database that does not fit."""


class BackendError(MemoryServiceError):
    """A database or remote service failed. The call is safe to repeat."""
