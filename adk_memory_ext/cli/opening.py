"""From the DATABASE argument to a service, creating nothing by accident."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import cast
from urllib.parse import quote

from ..backends.embedders.gemini import GeminiEmbedder
from ..backends.embedders.litellm import LiteLlmEmbedder
from ..backends.embedders.resolve import EmbedderLike
from ..backends.stores.postgres_pool import DEFAULT_SCHEMA, PostgresPool
from ..backends.stores.postgres_url import connection_parameters
from ..backends.stores.sqlite import split_location
from ..model.errors import BackendError, ConfigurationError
from ..runtime.timeouts import DEFAULT_TIMEOUT
from ..service.base import ExtendedMemoryService
from ..service.core import MemoryService
from ..uri import Location, parse_uri
from ..vectors.embedding import MODEL_SETTING
from .output import note

_NO_VECTORS = {"embedder": None, "vector_store": None}
_NOT_TAKEN_IN = (
    "That file has memories of ADK's own service, or of an older release, and taking them in is a write;"
    " open it once without --read-only, or open a copy"
)


@asynccontextmanager
async def open_service(
    database: str,
    *,
    needs_store: bool = False,
    create: bool | None = None,
    searches: bool = False,
    embedder: str | None = None,
    language: str | None = None,
    read_only: bool = False,
    if_missing: str = "check it",
) -> AsyncIterator[ExtendedMemoryService]:
    """The service for a database that exists, or raises `ConfigurationError`.

    Args:
        needs_store: Whether the command asks what a RAG corpus does not offer.
        create: The command's `--create`, or None if it has no such flag.
        searches: Whether to use the database's local model unasked. It sends the query nowhere.
        read_only: Have the database itself refuse every write.
        if_missing: What to advise if there is no such database.
    """
    location = _read_only(parse_uri(database)) if read_only else parse_uri(database)
    if needs_store and location.backend == "rag":
        raise ConfigurationError("This command needs SQLite or PostgreSQL; a RAG corpus does not offer it")
    if not create:
        _check_exists(location, if_missing if create is None else "check it, or pass --create")
    try:
        options = _embedder_options(location, embedder, guess=searches)
        async with location.service(**options, **({"language": language} if language else {})) as service:
            yield service
    except BackendError as error:
        if read_only and getattr(error.__cause__, "sqlite_errorname", "") == "SQLITE_READONLY":
            raise ConfigurationError(_NOT_TAKEN_IN) from None
        raise


def label_of(database: str) -> str:
    """A name for the database that holds no credential."""
    location = parse_uri(database)
    if location.backend == "postgresql":
        return f"PostgreSQL {connection_parameters(location.target).get('dbname', '')}".strip()
    return Path(split_location(location.target)[0]).name if location.target else "In memory"


def _read_only(location: Location) -> Location:
    """A search sends a vector store what it lacks, so the database's own vectors are searched instead."""
    target = location.target
    if location.backend == "sqlite":
        target = f"{target.partition('?')[0]}?mode=ro"
    elif location.backend == "postgresql":
        options = f"{connection_parameters(target).get('options', '')} -c default_transaction_read_only=on"
        target += f"{'&' if '?' in target else '?'}options={quote(options)}"  # The last one counts.
    return replace(location, target=target, options={**location.options, "vector_store": None})


def _check_exists(location: Location, advice: str) -> None:
    if location.backend == "sqlite":
        path = Path(split_location(location.target)[0]).expanduser()
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            raise ConfigurationError(f"There is no database at {path}; {advice}")
    elif location.backend == "postgresql":
        schema = location.options.get("schema", DEFAULT_SCHEMA)
        timeout = location.options.get("timeout", DEFAULT_TIMEOUT)
        with closing(
            PostgresPool(location.target, schema=schema, max_connections=1, timeout=timeout)
        ) as pool:
            if not pool.has("amx_settings"):
                raise ConfigurationError(f"There is no memory database in {pool.name}; {advice}")


def _embedder_options(location: Location, asked: str | None, *, guess: bool) -> Mapping[str, object]:
    if location.backend == "rag":
        if asked and asked != "none":
            raise ConfigurationError("A RAG corpus has its own embedder; leave out --embedder")
        return {}
    if asked == "none":
        return _NO_VECTORS
    if asked:
        return {"embedder": _rebuilt(_stored_model(location)) if asked == "stored" else asked}
    if guess and "embedder" not in location.options and (name := _stored_model(location)):
        if name.startswith("local:") and find_spec("fastembed"):
            return {"embedder": name}
        note(f"Searching by keyword only. The vectors are of {name}; --embedder stored would use them.")
    return {}


def _stored_model(location: Location) -> str | None:
    with closing(cast(MemoryService, location.service(**_NO_VECTORS)).store) as store:
        return store.settings().get(MODEL_SETTING)


def _rebuilt(name: str | None) -> EmbedderLike:
    if name is None:
        raise ConfigurationError("This database has no vectors; name an embedder, as in --embedder local")
    if name.startswith("local:"):
        return name
    kind, _, rest = name.partition(":")
    model, _, size = rest.rpartition(":")
    if kind in ("gemini", "litellm") and model and (size == "full" or size.isdecimal()):
        embedder = GeminiEmbedder if kind == "gemini" else LiteLlmEmbedder
        return embedder(model, dimensions=None if size == "full" else int(size))
    raise ConfigurationError(
        f"The vectors are of {name}, which only your code can set up; use --embedder none"
    )
