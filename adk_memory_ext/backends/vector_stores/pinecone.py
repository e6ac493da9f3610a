"""Pinecone: one namespace for each scope, in an index that already exists."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from ...model.errors import ConfigurationError
from ...runtime.timeouts import DEFAULT_TIMEOUT
from .base import Floats, Match
from .vendor import DEFAULT_PREFIX, Record, Tails, VendorStore, match_of

_MAX_RESULTS = 10_000


class PineconeVectorStore(VendorStore):
    """Keeps vectors in a dense Pinecone index that has the embedder's dimension, and any metric.

    Args:
        host: The index's host, as Pinecone's console shows it.
        api_key: By default, `PINECONE_API_KEY`.
        prefix: Namespaces are named `{prefix}-{scope key}`.
        timeout: For each attempt at a request. The SDK makes up to four.
    """

    _EXTRA, _MODULE, _MOST_RECORDS, _MOST_BYTES = "pinecone", "pinecone", 1000, 2_000_000

    def __init__(
        self,
        host: str,
        *,
        api_key: str | None = None,
        prefix: str = DEFAULT_PREFIX,
        timeout: timedelta = DEFAULT_TIMEOUT,
    ) -> None:
        super().__init__(
            host if "://" in host else f"https://{host}", api_key=api_key, prefix=prefix, timeout=timeout
        )
        if "." not in self._location and "localhost" not in self._location:
            raise ConfigurationError(
                "host looks like an index's name; pass its host, from Pinecone's console"
            )
        if not self._api_key:
            raise ConfigurationError("Pinecone needs a key; pass api_key= or set PINECONE_API_KEY")

    def clear(self, scope: str) -> None:
        from pinecone import ApiError

        with self._client() as client, _unless_missing():
            try:  # Plans cap the number of namespaces, and emptying one leaves it in place.
                client.namespaces.delete(name=f"{self._prefix}-{scope}")
            except ApiError:  # A pod-based index has no such call.
                client.delete(delete_all=True, namespace=f"{self._prefix}-{scope}")

    def query(self, scope: str, vector: Floats, limit: int) -> list[Match]:
        namespace, limit = f"{self._prefix}-{scope}", min(limit, _MAX_RESULTS)
        with self._client() as client, self._taking(len(vector)):
            found = client.query(vector=_not_zero(vector.tolist()), top_k=limit, namespace=namespace)
        # A euclidean index reports the squared distance, which for unit vectors is 2 - 2 cos.
        is_distance = self._metric == "euclidean"
        return [
            match_of(each.id, 1 - each.score / 2 if is_distance else each.score) for each in found.matches
        ]

    def _put(self, client: Any, scope: str, dimensions: int, batches: Iterable[list[Record]]) -> None:
        with self._taking(dimensions):
            for batch in batches:
                records = [(id, _not_zero(vector), metadata) for id, vector, metadata in batch]
                client.upsert(vectors=records, namespace=f"{self._prefix}-{scope}")

    def _cut(self, client: Any, scope: str, tails: Tails) -> None:
        # One request for all, as a namespace takes only a few filtered deletes a second.
        any_of = [{"key": {"$in": keys}, "passage": {"$gte": first}} for first, keys in tails.items()]
        with _unless_missing():
            client.delete(filter={"$or": any_of}, namespace=f"{self._prefix}-{scope}")

    @contextmanager
    def _taking(self, dimensions: int) -> Iterator[None]:
        """Surrounds a request with vectors. An index that can never take them is a fault of the setup."""
        from pinecone import ApiError

        if dimensions != self._dimensions:
            raise ConfigurationError(
                f"{self.name} takes vectors of {self._dimensions} dimensions and the embedder makes "
                f"{dimensions}; create a dense index of {dimensions}, pass its host, and run reindex"
            )
        try:
            yield
        except ApiError as error:
            if "document schema" not in str(error) and "documents API" not in str(error):
                raise
            raise ConfigurationError(
                f"{self.name} was created with schema=, and takes documents but no vectors; create an index"
                " with dimension= and metric= instead, and pass its host"
            ) from error

    def _open(self) -> Any:
        from pinecone import Index

        client = Index(host=self._location, api_key=self._api_key, timeout=self._timeout)
        try:
            described = client.describe_index_stats()
        except BaseException:
            client.close()
            raise
        self._dimensions, self._metric = described.dimension, described.metric
        return client


def _not_zero(vector: list[float]) -> list[float]:
    """Pinecone refuses a vector of zeros, and one refusal would hold up all that a scope sends after it."""
    return vector if any(vector) else [(-1) ** place / len(vector) ** 0.5 for place in range(len(vector))]


def _unless_missing() -> suppress:
    """A namespace exists only once something has been written to it."""
    from pinecone import NotFoundError

    return suppress(NotFoundError)
