"""Chroma: one collection for each scope.

In a shared collection, Chroma's filtered search can return nothing at all for a small user whose
neighbour has thousands of similar vectors.
"""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from ...runtime.process import PerProcess
from ...runtime.timeouts import DEFAULT_TIMEOUT
from .base import Floats, Match
from .vendor import DEFAULT_PREFIX, Record, Tails, VendorStore, match_of

# By default an index is first saved at 1,000 records. One that leaves Chroma's cache before then can
# no longer be queried ("Nothing found on disk"), which happens as soon as there are many users.
_INDEX = {"hnsw": {"space": "cosine", "sync_threshold": 1}}

_opening = PerProcess(threading.Lock)  # Chroma's registry of open folders is not thread-safe.


class ChromaVectorStore(VendorStore):
    """Keeps vectors in a Chroma server or, for one process, in a folder.

    Args:
        location: The server's http(s) URL, or a folder.
        api_key: By default, `CHROMA_API_KEY`.
        tenant: By default, `CHROMA_TENANT` or Chroma's own default.
        database: By default, `CHROMA_DATABASE` or Chroma's own default.
        prefix: Collections are made as needed, and named `{prefix}-{scope key}`.
        timeout: For each request to a server.
    """

    # Chroma Cloud's quota for the records of one write and the results of one query.
    _EXTRA, _MODULE, _MOST_RECORDS, _MOST_BYTES = "chroma", "chromadb", 300, 8_000_000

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
        super().__init__(location, api_key=api_key, prefix=prefix, timeout=timeout)
        variables = os.environ if self._is_server else {}
        self._tenant = tenant or variables.get("CHROMA_TENANT") or "default_tenant"
        self._database = database or variables.get("CHROMA_DATABASE") or "default_database"
        self.name = f"chroma:{self._location}#{self._tenant}/{self._database}/{prefix}"

    def clear(self, scope: str) -> None:
        with self._client() as client, _unless_missing():
            # Chroma leaves a dropped collection's files. They go first, as after it nothing says whose they are.
            for folder in () if self._is_server else self._folders_of(self._collection(client, scope)):
                with suppress(FileNotFoundError):
                    shutil.rmtree(folder)
            client.delete_collection(f"{self._prefix}-{scope}")

    def query(self, scope: str, vector: Floats, limit: int) -> list[Match]:
        with self._client() as client, _unless_missing():
            limit = min(limit, self._MOST_RECORDS)
            found = self._collection(client, scope).query([vector], n_results=limit, include=["distances"])
            return [
                match_of(id, 1 - far) for id, far in zip(found["ids"][0], found["distances"][0], strict=True)
            ]
        return []

    def close(self) -> None:
        with _opening.get():
            super().close()

    def _put(self, client: Any, scope: str, dimensions: int, batches: Iterable[list[Record]]) -> None:
        name = f"{self._prefix}-{scope}"
        collection = client.get_or_create_collection(name, configuration=_INDEX, embedding_function=None)
        for batch in batches:
            ids, vectors, metadata = map(list, zip(*batch, strict=True))
            collection.upsert(ids=ids, embeddings=vectors, metadatas=metadata)

    def _cut(self, client: Any, scope: str, tails: Tails) -> None:
        with _unless_missing():
            collection = self._collection(client, scope)
            for first, keys in tails.items():
                collection.delete(where={"$and": [{"key": {"$in": keys}}, {"passage": {"$gte": first}}]})

    def _collection(self, client: Any, scope: str) -> Any:
        # Not kept, because another replica's `clear` drops it.
        return client.get_collection(f"{self._prefix}-{scope}", embedding_function=None)

    def _folders_of(self, collection: Any) -> list[Path]:
        """The SDK does not tell. Its own copy of SQLite would not see our locks, so the file is read without any."""
        address = f"{Path(self._location, 'chroma.sqlite3').as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as file:
            names = file.execute("SELECT id FROM segments WHERE collection = ?", [str(collection.id)])
            return [Path(self._location, name) for (name,) in names]

    def _open(self) -> Any:
        import chromadb
        import httpx

        options: dict[str, Any] = {
            "settings": chromadb.config.Settings(anonymized_telemetry=False),
            "tenant": self._tenant,
            "database": self._database,
        }
        if not self._is_server:
            with _opening.get():
                return chromadb.PersistentClient(self._location, **options)
        headers = {"x-chroma-token": self._api_key} if self._api_key else None
        # The SDK has no timeout option and would wait for ever, starting in its constructor.
        httpx.get(f"{self._location}/api/v2/heartbeat", headers=headers, timeout=self._timeout)
        client: Any = chromadb.HttpClient(self._location, headers=headers, **options)
        client._server._session.timeout = self._timeout  # noqa: SLF001
        return client


def _unless_missing() -> suppress:
    """A scope that has no collection holds nothing."""
    from chromadb.errors import NotFoundError

    return suppress(NotFoundError)
