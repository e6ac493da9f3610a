"""Qdrant: one collection for each dimension, with each scope as a tenant."""

import math
import os
import re
import threading
import uuid
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from ...model.digests import digest_bytes
from ...runtime.process import PerProcess, require
from ...runtime.timeouts import DEFAULT_TIMEOUT, timeout_seconds
from .base import DEFAULT_PREFIX, Match, VectorStore
from .passages import Matrices, dimensions_of, keys_by_length, passage_batches
from .vendor import api_key_of, check_location, check_prefix, is_url, translated

if TYPE_CHECKING:
    from qdrant_client import QdrantClient, models

# A server takes 32 MB in a request by default. Smaller ones finish well within the timeout.
_MAX_RECORDS, _MAX_BYTES = 500, 8_000_000


class _Handle:
    """A client, which is closed when the last store lets go of it."""

    def __init__(self, client: "QdrantClient", *, local: bool) -> None:
        self.client = client
        self.lock = threading.Lock() if local else nullcontext()  # Local mode is not thread-safe.
        self.prepared: set[str] = set()
        weakref.finalize(self, client.close)


# Local mode allows one client for a folder, so the copies of a store share theirs.
_folders: PerProcess[weakref.WeakValueDictionary[str, _Handle]] = PerProcess(weakref.WeakValueDictionary)
_opening = PerProcess(threading.Lock)


class QdrantVectorStore(VectorStore):
    """Keeps vectors in a Qdrant server or, for one process, in a folder.

    Args:
        location: The server's http(s) URL, or a folder.
        api_key: By default, `QDRANT_API_KEY`.
        prefix: Collections are made as needed, and named `{prefix}-{dimensions}`.
        timeout: For each request to a server.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        api_key: str | None = None,
        prefix: str = DEFAULT_PREFIX,
        timeout: timedelta = DEFAULT_TIMEOUT,
    ) -> None:
        require("qdrant_client", extra="qdrant")
        self._location, self._prefix = check_location(location), check_prefix(prefix)
        self._api_key = api_key_of(api_key, "QDRANT_API_KEY")
        self._timeout = math.ceil(timeout_seconds(timeout))
        self._handle = PerProcess(self._open)
        self.name = f"qdrant:{self._location}#{prefix}"

    def upsert(self, scope: str, vectors: Matrices) -> None:
        from qdrant_client import models

        if not vectors:
            return
        with self._client() as client:
            collection = self._prepare(client, dimensions_of(vectors))
            for batch in passage_batches(vectors, max_records=_MAX_RECORDS, max_bytes=_MAX_BYTES):
                points = models.Batch(
                    ids=[_point_id(scope, key, number) for key, number, _ in batch],
                    vectors=[passage.vector for passage in batch],
                    payloads=[
                        {"scope": scope, "key": str(key), "passage": number} for key, number, _ in batch
                    ],
                )
                client.upsert(collection, points)
            for length, keys in keys_by_length(vectors).items():
                for some in chunked(keys, _MAX_RECORDS):
                    client.delete(collection, _filter(scope, some, from_passage=length))

    def delete(self, scope: str, keys: Collection[int]) -> None:
        self._delete([_filter(scope, some) for some in chunked(map(str, keys), _MAX_RECORDS)])

    def clear(self, scope: str) -> None:
        self._delete([_filter(scope)])

    def query(self, scope: str, vector: NDArray[np.float32], limit: int) -> list[Match]:
        collection = f"{self._prefix}-{len(vector)}"
        with self._client() as client:
            try:
                found = client.query_points(
                    collection, vector.tolist(), query_filter=_filter(scope), limit=limit
                )
            except Exception as error:
                # Local mode raises ValueError for a collection that is not there.
                missing = isinstance(error, ValueError) or getattr(error, "status_code", None) == 404
                if missing and not client.collection_exists(collection):
                    return []
                raise
        return [
            Match(int(p.payload["key"]), p.payload["passage"], p.score) for p in found.points if p.payload
        ]

    def close(self) -> None:
        self._handle.take()

    def _delete(self, filters: list["models.Filter"]) -> None:
        with self._client() as client:
            for collection in client.get_collections().collections:
                if re.fullmatch(rf"{self._prefix}-\d+", collection.name):
                    for selected in filters:
                        client.delete(collection.name, selected)

    def _prepare(self, client: "QdrantClient", dimensions: int) -> str:
        from qdrant_client import models

        collection, prepared = f"{self._prefix}-{dimensions}", self._handle.get().prepared
        if not client.collection_exists(collection):
            prepared.discard(collection)
            try:
                client.create_collection(
                    collection,
                    models.VectorParams(size=dimensions, distance=models.Distance.COSINE),
                    # A graph for each tenant and none for the whole, as every query names a scope.
                    hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),
                )
            except Exception:
                if not client.collection_exists(collection):  # Or else another replica was first.
                    raise
        if is_url(self._location) and collection not in prepared:
            # Qdrant Cloud refuses to filter by a field that has no index.
            tenant = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True)
            client.create_payload_index(collection, "scope", tenant)
            # No query filters by these two, so they need no links of their own in the graph.
            key = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, enable_hnsw=False)
            client.create_payload_index(collection, "key", key)
            passage = models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, enable_hnsw=False)
            client.create_payload_index(collection, "passage", passage)
            prepared.add(collection)
        return collection

    @contextmanager
    def _client(self) -> Iterator["QdrantClient"]:
        with translated(self.name, self._api_key):
            handle = self._handle.get()
            with handle.lock:
                yield handle.client

    def _open(self) -> _Handle:
        from qdrant_client import QdrantClient

        if is_url(self._location):
            client = QdrantClient(
                url=self._location, api_key=self._api_key, timeout=self._timeout, check_compatibility=False
            )
            return _Handle(client, local=False)
        with _opening.get():
            if (handle := _folders.get().get(self._location)) is None:
                client = QdrantClient(path=self._location, force_disable_check_same_thread=True)
                handle = _folders.get()[self._location] = _Handle(client, local=True)
            return handle


def _point_id(scope: str, key: int, passage: int) -> str:
    """Qdrant takes only a UUID or an unsigned integer."""
    return str(uuid.UUID(bytes=digest_bytes(scope, str(key), str(passage), size=16)))


def _filter(scope: str, keys: list[str] | None = None, *, from_passage: int = 0) -> "models.Filter":
    from qdrant_client import models

    must: list[Any] = [models.FieldCondition(key="scope", match=models.MatchValue(value=scope))]
    if keys is not None:
        must.append(models.FieldCondition(key="key", match=models.MatchAny(any=keys)))
    if from_passage:
        must.append(models.FieldCondition(key="passage", range=models.Range(gte=from_passage)))
    return models.Filter(must=must)
