"""What the vendors' SDKs have in common: where they point, the batches that they take, and how they fail."""

import os
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

from more_itertools import chunked, map_reduce

from ...model.checks import is_plain_name
from ...model.errors import BackendError, ConfigurationError, MemoryServiceError
from ...runtime.process import PerProcess, require
from ...runtime.timeouts import DEFAULT_TIMEOUT, timeout_seconds
from .base import Floats, Match, VectorStore

DEFAULT_PREFIX = "adk-memory"
_REASON_CHARS = 300
# A number in JSON, with its sign, exponent and separator; and the id and metadata of one record.
_NUMBER_BYTES, _RECORD_BYTES = 25, 300

Tails = Mapping[int, list[str]]
"""Keys, by the number of the first passage to delete. They are text, as some vendors hold numbers as floats."""
Record = tuple[str, list[float], dict[str, Any]]
"""An id, a vector and its metadata."""


class VendorStore(VectorStore):
    """A subclass makes single requests with the client that its `_open` gives."""

    # The names of its extra and its SDK, and its limits for one request.
    _EXTRA: ClassVar[str]
    _MODULE: ClassVar[str]
    _MOST_RECORDS: ClassVar[int]
    _MOST_BYTES: ClassVar[int]

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        api_key: str | None = None,
        prefix: str = DEFAULT_PREFIX,
        timeout: timedelta = DEFAULT_TIMEOUT,
    ) -> None:
        require(self._MODULE, extra=self._EXTRA)
        self._location, self._prefix, self._timeout = _checked(location), prefix, timeout_seconds(timeout)
        self._is_server = "://" in self._location
        # What every vendor accepts at the start of a name, leaving room for a scope key.
        if not is_plain_name(prefix, 30) or not prefix[0].isalnum():
            raise ConfigurationError(
                "prefix must be 1 to 30 ASCII letters, digits, _ or -, not starting with _ or -"
            )
        variable = f"{self._EXTRA.upper()}_API_KEY"
        self._api_key = (api_key or os.environ.get(variable, "")).strip()
        # An HTTP client quotes a header that it cannot send.
        if not all("!" <= each <= "~" for each in self._api_key):
            raise ConfigurationError(
                f"the API key has a character that no key has; check api_key= or {variable}"
            )
        self._opened = PerProcess(self._open)
        self.name = f"{self._EXTRA}:{self._location}#{prefix}"

    def upsert(self, scope: str, vectors: Mapping[int, Floats]) -> None:
        if not vectors:
            return
        dimensions = next(iter(vectors.values())).shape[1]
        fit = self._MOST_BYTES // (dimensions * _NUMBER_BYTES + _RECORD_BYTES)
        records = (
            (f"{key}:{number}", row.tolist(), {"key": str(key), "passage": number})
            for key, matrix in vectors.items()
            for number, row in enumerate(matrix)
        )
        with self._client() as client:
            self._put(client, scope, dimensions, chunked(records, max(1, min(self._MOST_RECORDS, fit))))
            for keys in chunked(vectors, self._MOST_RECORDS):
                self._cut(client, scope, map_reduce(keys, lambda key: len(vectors[key]), str))

    def delete(self, scope: str, keys: Collection[int]) -> None:
        with self._client() as client:
            for some in chunked(map(str, keys), self._MOST_RECORDS):
                self._cut(client, scope, {0: some})

    def close(self) -> None:
        if client := self._opened.take():
            client.close()

    @abstractmethod
    def _open(self) -> Any: ...

    @abstractmethod
    def _put(self, client: Any, scope: str, dimensions: int, batches: Iterable[list[Record]]) -> None: ...

    @abstractmethod
    def _cut(self, client: Any, scope: str, tails: Tails) -> None: ...

    @contextmanager
    def _client(self) -> Iterator[Any]:
        """Turns whatever the SDK raises into this package's errors."""
        try:
            yield self._opened.get()
        except MemoryServiceError:
            raise
        except Exception as error:
            reason, key = " ".join(f"{type(error).__name__}: {error}".split()), self._api_key
            cause = None if key and key in reason else error
            reason = (reason.replace(key, "***") if key else reason)[:_REASON_CHARS]
            if getattr(error, "status_code", None) == 401:
                raise ConfigurationError(f"{self.name} refused ({reason}); check the API key") from cause
            raise BackendError(f"{self.name} failed ({reason}); the call is safe to repeat") from cause


def match_of(record_id: str, similarity: float) -> Match:
    key, passage = record_id.split(":")
    return Match(int(key), int(passage), similarity)


def _checked(location: str | os.PathLike[str]) -> str:
    """A server's URL or a folder's absolute path. It ends up in names and errors, so it holds no secret."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if text.strip() and "://" not in text:
        return str(Path(text).expanduser().resolve())
    with suppress(ValueError):
        url = urlsplit(text)
        is_http = text.startswith(("http://", "https://"))
        if is_http and url.hostname and url.port != 0 and set(text).isdisjoint("@?#"):
            return text.rstrip("/")
    raise ConfigurationError(
        'the location must be a folder or look like "https://host:port", with no user, password or query; '
        "pass a key as api_key= or in the vendor's environment variable"
    )
