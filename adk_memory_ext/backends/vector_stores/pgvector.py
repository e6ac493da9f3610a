"""pgvector: an exact scan for a small scope, and an HNSW index for a large one."""

import json
import logging
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta

from more_itertools import chunked

from ...model.digests import digest
from ...model.errors import ConfigurationError
from ...runtime.timeouts import DEFAULT_TIMEOUT
from ..stores.postgres_pool import DEFAULT_MAX_CONNECTIONS, DEFAULT_SCHEMA, PostgresPool
from .base import Floats, Match, VectorStore

logger = logging.getLogger(__name__)

# The graph is shared by all scopes, so a search for a small one would mostly visit its neighbours.
_EXACT_UP_TO = 5000
_MAX_INDEXED_DIMENSIONS = 4000  # pgvector's limit for an index of half-precision vectors.
_MIN_SEARCH_WIDTH, _MAX_SEARCH_WIDTH = 200, 1000
_ROWS_PER_INSERT = 100

_EXTENSION = """
    SELECT extnamespace::regnamespace::text, string_to_array(extversion, '.')::int[] >= '{0,8}'
    FROM pg_extension WHERE extname = 'vector'"""
_CREATE_TABLE = """
    CREATE TABLE IF NOT EXISTS {table} (
        scope text COLLATE "C" NOT NULL,
        key bigint NOT NULL,
        passage integer NOT NULL,
        dimensions integer NOT NULL,
        embedding {extension}.vector NOT NULL,
        PRIMARY KEY (scope, key, passage)
    );
    ALTER TABLE {table} ALTER embedding SET STATISTICS 0"""
# With sorting ruled out, the planner takes the index even when its statistics are out of date.
_GRAPH_SETTINGS = """
    SET LOCAL hnsw.ef_search = {width}; SET LOCAL hnsw.iterative_scan = relaxed_order;
    SET LOCAL enable_sort = off; SET LOCAL jit = off"""


class PgVectorStore(VectorStore):
    """Keeps vectors in the table `amx_vectors` of a PostgreSQL that has pgvector 0.8 or later.

    The extension, the table and an index for each dimension are made as needed. The arguments are
    those of `PostgresStore`.
    """

    def __init__(
        self,
        dsn: str,
        *,
        schema: str = DEFAULT_SCHEMA,
        max_connections: int = DEFAULT_MAX_CONNECTIONS,
        timeout: timedelta = DEFAULT_TIMEOUT,
    ) -> None:
        self._pool = PostgresPool(dsn, schema=schema, max_connections=max_connections, timeout=timeout)
        self._table = f"{self._pool.schema}.amx_vectors"
        self._extension = ""
        self._indexed: set[int] = set()
        self.name = f"pgvector:{self._pool.name}"

    def upsert(self, scope: str, vectors: Mapping[int, Floats]) -> None:
        if vectors:
            self._index(next(iter(vectors.values())).shape[1])
            rows = (
                (key, n, json.dumps(row.tolist())) for key in vectors for n, row in enumerate(vectors[key])
            )
            self._replace(scope, list(vectors), rows)

    def delete(self, scope: str, keys: Collection[int]) -> None:
        self._replace(scope, list(keys))

    def clear(self, scope: str) -> None:
        self._replace(scope, None)

    def query(self, scope: str, vector: Floats, limit: int) -> list[Match]:
        extension, dimensions = self._prepare(), len(vector)
        values = (scope, json.dumps(vector.tolist()), limit)
        # <#> is the negated inner product, which for unit vectors is the negated cosine.
        to_query = f"OPERATOR({extension}.<#>) $2::{extension}.vector"
        scan = f"""
            SELECT key, passage, -(embedding {to_query}) FROM {self._table}
            WHERE scope = $1 AND dimensions = {dimensions}"""
        exactly = f"ORDER BY embedding {to_query} LIMIT $3"
        # A small scope is answered at once. A large one gives a single row of nulls.
        small_or_nulls = f"""
            WITH size AS (
                SELECT count(*) > {_EXACT_UP_TO} AS large
                FROM (SELECT FROM {self._table} WHERE scope = $1 ORDER BY key LIMIT {_EXACT_UP_TO + 1}) few
            )
            ({scan} AND NOT (SELECT large FROM size) {exactly})
            UNION ALL SELECT NULL, NULL, NULL FROM size WHERE large"""
        rows = self._pool.read(small_or_nulls, *values)
        if rows == [(None, None, None)]:
            half = f"{extension}.halfvec({dimensions})"
            width = min(max(limit, _MIN_SEARCH_WIDTH), _MAX_SEARCH_WIDTH)
            with self._pool.transaction(_GRAPH_SETTINGS.format(width=width)) as (execute, _):
                rows = execute(f"{scan} ORDER BY embedding::{half} {to_query}::{half} LIMIT $3", *values)
            if len(rows) < limit:  # The walk through the graph ended among other scopes.
                rows = self._pool.read(f"{scan} {exactly}", *values)
        return sorted((Match(*row) for row in rows), key=lambda match: -match.similarity)

    def close(self) -> None:
        self._pool.close()

    def _replace(self, scope: str, keys: list[int] | None, rows: Iterable[tuple[int, int, str]] = ()) -> None:
        """Puts `rows` in the place of these keys' vectors, or with None of all the scope's."""
        extension = self._prepare()
        delete = f"DELETE FROM {self._table} WHERE scope = $1 AND ($2::bigint[] IS NULL OR key = ANY($2))"
        insert = f"""
            INSERT INTO {self._table} (scope, key, passage, dimensions, embedding)
            SELECT $1, key, passage, {extension}.vector_dims(embedding), embedding
            FROM unnest($2::bigint[], $3::int[], string_to_array($4, ';')::{extension}.vector[])
                AS sent (key, passage, embedding)"""
        with self._pool.transaction() as (execute, _):
            # One writer for a scope at a time, so that two replicas neither deadlock nor mix their passages.
            execute("SELECT pg_advisory_xact_lock($1)", digest(self._table, scope))
            execute(delete, scope, keys)
            for batch in chunked(rows, _ROWS_PER_INSERT):
                owners, passages, texts = map(list, zip(*batch, strict=True))
                execute(insert, scope, owners, passages, ";".join(texts))

    def _prepare(self) -> str:
        """Makes what is missing, and returns the quoted name of the schema that holds the extension."""
        if self._extension:
            return self._extension
        where = f"PostgreSQL at {self._pool.name}"
        if not self._pool.has("amx_vectors"):
            if not self._pool.read("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
                raise ConfigurationError(f"{where} has no pgvector; install it, or leave out vector_store=")
            with self._pool.schema_change() as execute:
                execute("CREATE EXTENSION IF NOT EXISTS vector")
                execute(_CREATE_TABLE.format(table=self._table, extension=execute(_EXTENSION)[0][0]))
        [(extension, recent)] = self._pool.read(_EXTENSION) or [("", False)]
        if not recent:
            raise ConfigurationError(
                f"{where} needs pgvector 0.8 or later; run ALTER EXTENSION vector UPDATE"
            )
        self._extension = str(extension)
        return self._extension

    def _index(self, dimensions: int) -> None:
        if dimensions in self._indexed or dimensions > _MAX_INDEXED_DIMENSIONS:
            return
        name, extension = f"amx_vectors_hnsw_{dimensions}", self._prepare()
        create = (
            f"CREATE INDEX IF NOT EXISTS {name} ON {self._table} USING hnsw "
            f"((embedding::{extension}.halfvec({dimensions})) {extension}.halfvec_ip_ops) "
            f"WHERE dimensions = {dimensions}"
        )
        if not self._pool.has(name):
            try:
                with self._pool.schema_change() as execute:
                    execute(create)
            except ConfigurationError:
                logger.warning("Large scopes are scanned in full until the table's owner runs: %s", create)
        self._indexed.add(dimensions)
