"""Pinecone: one namespace for each scope, in an index that already exists."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from ...model.errors import ConfigurationError
from ...runtime.process import PerProcess, require
from ...runtime.timeouts import DEFAULT_TIMEOUT, timeout_seconds
from .base import DEFAULT_PREFIX, Match, VectorStore
from .passages import Matrices, dimensions_of, keys_by_length, passage_batches
from .vendor import api_key_of, check_location, check_prefix, translated

if TYPE_CHECKING:
    from pinecone import Index

# Pinecone's limits for one upsert, and for one query.
_MAX_RECORDS, _MAX_BYTES, _MAX_RESULTS = 1000, 2_000_000, 10_000


class _Opened(NamedTuple):
    client: "Index"
    dimensions: int | None
    metric: str | None


class PineconeVectorStore(VectorStore):
    """Keeps vectors in a dense Pinecone index that has the embedder's dimension, and any metric.

    Args:
        host: The index's host, as Pinecone's console shows it.
        api_key: By default, `PINECONE_API_KEY`.
        prefix: Namespaces are named `{prefix}-{scope key}`.
        timeout: For each attempt at a request. The SDK makes up to four.
    """

    def __init__(
        self,
        host: str,
        *,
        api_key: str | None = None,
        prefix: str = DEFAULT_PREFIX,
        timeout: timedelta = DEFAULT_TIMEOUT,
    ) -> None:
        require("pinecone", extra="pinecone")
        self._host = check_location(host if "://" in host else f"https://{host}")
        if "." not in self._host and "localhost" not in self._host:
            raise ConfigurationError(
                "host looks like an index's name; pass its host, from Pinecone's console"
            )
        self._prefix, self._timeout = check_prefix(prefix), timeout_seconds(timeout)
        self._api_key = api_key_of(api_key, "PINECONE_API_KEY")
        if not self._api_key:
            raise ConfigurationError("Pinecone needs a key; pass api_key= or set PINECONE_API_KEY")
        self._opened = PerProcess(self._open)
        self.name = f"pinecone:{self._host}#{prefix}"

    def upsert(self, scope: str, vectors: Matrices) -> None:
        if not vectors:
            return
        namespace = f"{self._prefix}-{scope}"
        with self._index(dimensions_of(vectors)) as index:
            for batch in passage_batches(vectors, max_records=_MAX_RECORDS, max_bytes=_MAX_BYTES):
                records = [
                    (f"{key}:{number}", _not_zero(vector), {"key": str(key), "passage": number})
                    for key, number, vector in batch
                ]
                index.client.upsert(vectors=records, namespace=namespace)
            # One request for all lengths, as a namespace takes only a few filtered deletes a second.
            for some in chunked(vectors.items(), _MAX_RECORDS):
                stale = [
                    {"key": {"$in": keys}, "passage": {"$gte": length}}
                    for length, keys in keys_by_length(dict(some)).items()
                ]
                with _unless_missing():
                    index.client.delete(filter={"$or": stale}, namespace=namespace)

    def delete(self, scope: str, keys: Collection[int]) -> None:
        with self._index() as index, _unless_missing():
            for some in chunked(map(str, keys), _MAX_RECORDS):
                index.client.delete(filter={"key": {"$in": some}}, namespace=f"{self._prefix}-{scope}")

    def clear(self, scope: str) -> None:
        from pinecone import ApiError

        namespace = f"{self._prefix}-{scope}"
        with self._index() as index, _unless_missing():
            try:  # Plans cap the number of namespaces, and emptying one leaves it in place.
                index.client.namespaces.delete(name=namespace)
            except ApiError:  # A pod-based index has no such call.
                index.client.delete(delete_all=True, namespace=namespace)

    def query(self, scope: str, vector: NDArray[np.float32], limit: int) -> list[Match]:
        with self._index(len(vector)) as index:
            found = index.client.query(
                vector=_not_zero(vector.tolist()),
                top_k=min(limit, _MAX_RESULTS),
                namespace=f"{self._prefix}-{scope}",
            )
            matches = []
            for match in found.matches:
                key, number = match.id.split(":")
                # A euclidean index reports the squared distance, which for unit vectors is 2 - 2 cos.
                similarity = 1 - match.score / 2 if index.metric == "euclidean" else match.score
                matches.append(Match(int(key), int(number), similarity))
            return matches

    def close(self) -> None:
        if opened := self._opened.take():
            opened.client.close()

    @contextmanager
    def _index(self, dimensions: int | None = None) -> Iterator[_Opened]:
        with translated(self.name, self._api_key), self._refusing_documents_index():
            index = self._opened.get()
            if dimensions and dimensions != index.dimensions:
                raise ConfigurationError(
                    f"{self.name} takes vectors of {index.dimensions} dimensions and the embedder makes "
                    f"{dimensions}; create a dense index of {dimensions}, pass its host, and run reindex"
                )
            yield index

    @contextmanager
    def _refusing_documents_index(self) -> Iterator[None]:
        from pinecone import ApiError

        try:
            yield
        except ApiError as error:
            if not re.search("document schema|documents API", str(error)):
                raise
            raise ConfigurationError(
                f"{self.name} was created with schema=, and takes documents but no vectors; create an index"
                " with dimension= and metric= instead, and pass its host"
            ) from error

    def _open(self) -> _Opened:
        from pinecone import Index

        client = Index(host=self._host, api_key=self._api_key, timeout=self._timeout)
        try:
            described = client.describe_index_stats()
        except BaseException:
            client.close()
            raise
        return _Opened(client, described.dimension, described.metric)


def _not_zero(vector: list[float]) -> list[float]:
    """Pinecone refuses a vector of zeros, and one refusal would hold up all that a scope sends after it."""
    return vector if any(vector) else [(-1) ** place / len(vector) ** 0.5 for place in range(len(vector))]


def _unless_missing() -> suppress:
    """A namespace exists only once something has been written to it."""
    from pinecone import NotFoundError

    return suppress(NotFoundError)
