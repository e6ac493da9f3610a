"""Chroma: one collection for each scope.

In a shared collection, Chroma's filtered search can return nothing at all for a small user whose
neighbour has thousands of similar vectors.
"""

import os
import threading
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from ...runtime.process import PerProcess, require
from ...runtime.timeouts import DEFAULT_TIMEOUT, timeout_seconds
from .base import DEFAULT_PREFIX, Match, VectorStore
from .passages import Matrices, keys_by_length, passage_batches
from .vendor import api_key_of, check_location, check_prefix, is_url, translated

# Chroma Cloud's quota for the records of one write and the results of one query.
_MAX_RECORDS, _MAX_BYTES = 300, 8_000_000
# By default an index is first saved at 1,000 records. One that leaves Chroma's cache before then can
# no longer be queried ("Nothing found on disk"), which happens as soon as there are many users.
_INDEX = {"hnsw": {"space": "cosine", "sync_threshold": 1}}

_opening = PerProcess(threading.Lock)  # Chroma's registry of open folders is not thread-safe.


class ChromaVectorStore(VectorStore):
    """Keeps vectors in a Chroma server or, for one process, in a folder.

    Args:
        location: The server's http(s) URL, or a folder.
        api_key: By default, `CHROMA_API_KEY`.
        tenant: By default, `CHROMA_TENANT` or Chroma's own default.
        database: By default, `CHROMA_DATABASE` or Chroma's own default.
        prefix: Collections are made as needed, and named `{prefix}-{scope key}`.
        timeout: For each request to a server.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        api_key: str | None = None,
        tenant: str | None = None,
        database: str | None = None,
        prefix: str = DEFAULT_PREFIX,
        timeout: timedelta = DEFAULT_TIMEOUT,
    ) -> None:
        chromadb = require("chromadb", extra="chroma")
        self._location, self._prefix = check_location(location), check_prefix(prefix)
        self._api_key = api_key_of(api_key, "CHROMA_API_KEY")
        variables = os.environ if is_url(self._location) else {}
        self._tenant = tenant or variables.get("CHROMA_TENANT") or chromadb.DEFAULT_TENANT
        self._database = database or variables.get("CHROMA_DATABASE") or chromadb.DEFAULT_DATABASE
        self._timeout = timeout_seconds(timeout)
        self._client = PerProcess(self._open)
        self.name = f"chroma:{self._location}#{self._tenant}/{self._database}/{prefix}"

    def upsert(self, scope: str, vectors: Matrices) -> None:
        if not vectors:
            return
        with translated(self.name, self._api_key):
            collection = self._client.get().get_or_create_collection(
                f"{self._prefix}-{scope}", configuration=_INDEX, embedding_function=None
            )
            for batch in passage_batches(vectors, max_records=_MAX_RECORDS, max_bytes=_MAX_BYTES):
                collection.upsert(
                    ids=[f"{key}:{number}" for key, number, _ in batch],
                    embeddings=[passage.vector for passage in batch],
                    metadatas=[{"key": str(key), "passage": number} for key, number, _ in batch],
                )
            for length, keys in keys_by_length(vectors).items():
                for some in chunked(keys, _MAX_RECORDS):
                    collection.delete(where={"$and": [{"key": {"$in": some}}, {"passage": {"$gte": length}}]})

    def delete(self, scope: str, keys: Collection[int]) -> None:
        with translated(self.name, self._api_key), _unless_missing():
            collection = self._collection(scope)
            for some in chunked(map(str, keys), _MAX_RECORDS):
                collection.delete(where={"key": {"$in": some}})

    def clear(self, scope: str) -> None:
        with translated(self.name, self._api_key), _unless_missing():
            self._client.get().delete_collection(f"{self._prefix}-{scope}")

    def query(self, scope: str, vector: NDArray[np.float32], limit: int) -> list[Match]:
        matches = []
        with translated(self.name, self._api_key), _unless_missing():
            found = self._collection(scope).query(
                [vector], n_results=min(limit, _MAX_RECORDS), include=["distances"]
            )
            for name, distance in zip(found["ids"][0], found["distances"][0], strict=True):
                key, number = name.split(":")
                matches.append(Match(int(key), int(number), 1 - distance))
        return matches

    def close(self) -> None:
        if client := self._client.take():
            with _opening.get():
                client.close()

    def _collection(self, scope: str) -> Any:
        # Not kept, because another replica's `clear` drops it.
        return self._client.get().get_collection(f"{self._prefix}-{scope}", embedding_function=None)

    def _open(self) -> Any:
        import chromadb
        import httpx

        options: dict[str, Any] = {
            "settings": chromadb.config.Settings(anonymized_telemetry=False),
            "tenant": self._tenant,
            "database": self._database,
        }
        # Translated here, so that a missing database is not taken for a missing collection.
        with translated(self.name, self._api_key):
            if is_url(self._location):
                headers = {"x-chroma-token": self._api_key} if self._api_key else None
                # The SDK has no timeout option and would wait for ever, starting in its constructor.
                httpx.get(f"{self._location}/api/v2/heartbeat", headers=headers, timeout=self._timeout)
                client: Any = chromadb.HttpClient(self._location, headers=headers, **options)
                client._server._session.timeout = self._timeout
                return client
            with _opening.get():
                return chromadb.PersistentClient(self._location, **options)


def _unless_missing() -> suppress:
    """A scope that has no collection holds nothing."""
    from chromadb.errors import NotFoundError

    return suppress(NotFoundError)
