"""Qdrant: one collection for each dimension, with each scope as a tenant."""

import math
import threading
import uuid
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from ...model.digests import digest_bytes
from ...runtime.process import PerProcess
from .base import Floats, Match
from .vendor import Record, Tails, VendorStore


class _Handle:
    """A client, which is closed when the last store lets go of it."""

    def __init__(self, client: Any, *, local: bool) -> None:
        self.client = client
        self.lock = threading.Lock() if local else nullcontext()  # Local mode is not thread-safe.
        self.prepared: set[str] = set()
        weakref.finalize(self, client.close)


# Local mode allows one client for a folder, so the copies of a store share theirs.
_folders: PerProcess[weakref.WeakValueDictionary[str, _Handle]] = PerProcess(weakref.WeakValueDictionary)
_opening = PerProcess(threading.Lock)


class QdrantVectorStore(VendorStore):
    """Keeps vectors in a Qdrant server or, for one process, in a folder.

    Args:
        location: The server's http(s) URL, or a folder.
        api_key: By default, `QDRANT_API_KEY`.
        prefix: Collections are made as needed, and named `{prefix}-{dimensions}`.
        timeout: For each request to a server.
    """

    # A server takes 32 MB in a request by default. Smaller ones finish well within the timeout.
    _EXTRA, _MODULE, _MOST_RECORDS, _MOST_BYTES = "qdrant", "qdrant_client", 500, 8_000_000

    def clear(self, scope: str) -> None:
        with self._client() as client:
            for collection in self._collections(client):
                client.delete(collection, _filter(scope))

    def query(self, scope: str, vector: Floats, limit: int) -> list[Match]:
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
        return [Match(int(each.payload["key"]), each.payload["passage"], each.score) for each in found.points]

    def close(self) -> None:
        self._opened.take()

    def _put(self, client: Any, scope: str, dimensions: int, batches: Iterable[list[Record]]) -> None:
        from qdrant_client import models

        collection = self._prepare(client, dimensions)
        for batch in batches:
            ids, vectors, metadata = map(list, zip(*batch, strict=True))
            # Qdrant takes only a UUID or an unsigned integer as an id.
            ids = [str(uuid.UUID(bytes=digest_bytes(scope, *id.split(":"), size=16))) for id in ids]
            payloads: list[Any] = [{"scope": scope, **each} for each in metadata]
            client.upsert(collection, models.Batch(ids=ids, vectors=vectors, payloads=payloads))

    def _cut(self, client: Any, scope: str, tails: Tails) -> None:
        for collection in self._collections(client):
            for first, keys in tails.items():
                tail = {"key": "passage", "range": {"gte": first}}
                client.delete(collection, _filter(scope, {"key": "key", "match": {"any": keys}}, tail))

    def _collections(self, client: Any) -> list[str]:
        parts = {each.name: each.name.rpartition("-") for each in client.get_collections().collections}
        return [
            name for name, (prefix, _, end) in parts.items() if prefix == self._prefix and end.isdecimal()
        ]

    def _prepare(self, client: Any, dimensions: int) -> str:
        from qdrant_client import models

        collection, prepared = f"{self._prefix}-{dimensions}", self._opened.get().prepared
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
        if self._is_server and collection not in prepared:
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
    def _client(self) -> Iterator[Any]:
        with super()._client() as handle, handle.lock:
            yield handle.client

    def _open(self) -> _Handle:
        from qdrant_client import QdrantClient

        if self._is_server:
            client = QdrantClient(
                url=self._location,
                api_key=self._api_key or None,
                timeout=math.ceil(self._timeout),
                check_compatibility=False,
            )
            return _Handle(client, local=False)
        with _opening.get():
            if (handle := _folders.get().get(self._location)) is None:
                client = QdrantClient(path=self._location, force_disable_check_same_thread=True)
                handle = _folders.get()[self._location] = _Handle(client, local=True)
            return handle


def _filter(scope: str, *conditions: dict[str, Any]) -> Any:
    from qdrant_client import models

    return models.Filter.model_validate({"must": [{"key": "scope", "match": {"value": scope}}, *conditions]})
