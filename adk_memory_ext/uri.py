"""A service from a URI, which is how ADK's servers and the command line are told of one."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit
from urllib.request import url2pathname

from .backends.rerankers.cross_encoder import CrossEncoderReranker
from .backends.stores.postgres_url import connection_parameters
from .ingest.secrets import redact_secrets
from .model.checks import is_plain_name
from .model.errors import ConfigurationError
from .model.scope import SharedScope
from .model.times import parse_duration
from .service.base import ExtendedMemoryService
from .service.presets import InMemoryMemoryService, PostgresMemoryService, SqliteMemoryService
from .vertex_rag.service import VertexAiRagMemoryService


def from_uri(uri: str | os.PathLike[str], **ignored: object) -> ExtendedMemoryService:
    """Makes the service that a path or a URI names, with the options in its query. It opens nothing.

    `sqlite:///memory.db`, `postgresql://host/database`, `rag://CORPUS` and `memory://` name their backend.
    Any other scheme means SQLite, unless the query has `backend=`. A relative path starts at the working
    directory. A bad URI raises `ConfigurationError`, which repeats no value from it.

    Args:
        ignored: What ADK passes to every factory, such as `agents_dir`.
    """
    return parse_uri(uri).service()


@dataclass(frozen=True)
class Location:
    """What a URI says. `target` is the first argument of the backend's service, and may hold a password."""

    backend: str
    target: str = field(repr=False)
    options: Mapping[str, Any] = field(repr=False)

    def service(self, **overrides: object) -> ExtendedMemoryService:
        options: dict[str, Any] = {**self.options, **overrides}
        return _BACKENDS[self.backend].service(*filter(None, [self.target]), **options)


class _Kind(NamedTuple):
    """How an option's text is read, and what to write if that raises `ValueError` or `KeyError`."""

    read: Callable[[str], object]
    expected: str


def _one_of(choices: Mapping[str, object]) -> _Kind:
    return _Kind(lambda text: choices[text.lower()], f"known; write {' or '.join(choices)}")


def _read_duration(text: str) -> timedelta:
    return timedelta(seconds=0 if text in ("0", "0s") else parse_duration("", text))


def _read_names(text: str) -> list[str]:
    return [each.strip() for each in text.split(",")]


def _read_tools(text: str) -> object:
    is_flag = text.lower() in ("true", "false", "1", "0", "yes", "no", "on", "off")
    return _flag.read(text) if is_flag else _read_names(text)


def _read_reranker(text: str) -> CrossEncoderReranker:
    kind, _, model = text.partition(":")
    return {"cross-encoder": CrossEncoderReranker}[kind](*filter(None, [model]))


_text = _Kind(str, "text")
_whole = _Kind(int, "a whole number; write one, such as 10")
_number = _Kind(float, "a number; write one, such as 0.5")
_duration = _Kind(_read_duration, "a duration; write one such as 30s or 2m")
_flag = _one_of({"true": True, "false": False, "1": True, "0": False})
_tools = _Kind(_read_tools, "known; write true or false, or the names of tools")
_shared = _Kind(
    lambda text: [*map(SharedScope, _read_names(text))], "a list of names; write one such as faq,rules"
)
_reranker = _Kind(_read_reranker, "known; write cross-encoder or cross-encoder:MODEL")
_EVERY = {
    "max_chars": _whole,
    "write_policy": _one_of({"redact_secrets": redact_secrets}),
    "mask_credentials": _flag,
    "store_tool_results": _tools,
    "store_pdf_text": _flag,
    "language": _text,
    "timezone": _text,
}
_CORE = _EVERY | {
    "max_results": _whole,
    "embedder": _text,
    "embed_timeout": _duration,
    "vector_store": _text,
    "reranker": _reranker,
    "shared": _shared,
    "cache_bytes": _whole,
}
_SQLITE = _CORE | {"timeout": _duration, "mode": _one_of({mode: mode for mode in ("ro", "rw", "rwc")})}
_POSTGRESQL = _CORE | {"timeout": _duration, "schema": _text, "max_connections": _whole}
_RAG = _EVERY | {
    "similarity_top_k": _whole,
    "vector_distance_threshold": _number,
    "project": _text,
    "location": _text,
    "requests_per_minute": _whole,
    "refresh_interval": _duration,
    "legacy_names": _flag,
}


def _memory(address: str, options: dict[str, object]) -> Location:
    if address.strip("/"):
        raise ConfigurationError("memory:// takes no host or path; for a file, write sqlite:///memory.db")
    return Location("memory", "", options)


def _sqlite(address: str, options: dict[str, object]) -> Location:
    if not address.startswith("/") or address == "/":
        raise ConfigurationError(
            "The URI names no SQLite file; write SCHEME:///relative.db or SCHEME:////absolute.db,"
            " or add backend=postgresql, backend=rag or backend=memory"
        )
    if unquote(address) == "/:memory:":
        return _memory("", {name: value for name, value in options.items() if name in _CORE})
    mode = options.pop("mode", None)
    return Location("sqlite", f"sqlite://{address}" + (f"?mode={mode}" if mode else ""), options)


def _postgresql(address: str, options: dict[str, object]) -> Location:
    for_libpq = {name: options.pop(name) for name in list(options) if name not in _POSTGRESQL}
    return Location("postgresql", _dsn(address, for_libpq), options)


def _rag(address: str, options: dict[str, object]) -> Location:
    if not address.strip("/"):
        raise ConfigurationError("The URI names no corpus; write rag://CORPUS")
    return Location("rag", unquote(address).strip("/"), options)


class _Backend(NamedTuple):
    service: Callable[..., ExtendedMemoryService]
    options: Mapping[str, _Kind]
    locate: Callable[[str, dict[str, object]], Location]


_BACKENDS = {
    "memory": _Backend(InMemoryMemoryService, _CORE, _memory),
    "sqlite": _Backend(SqliteMemoryService, _SQLITE, _sqlite),
    "postgresql": _Backend(PostgresMemoryService, _POSTGRESQL, _postgresql),
    "rag": _Backend(VertexAiRagMemoryService, _RAG, _rag),
}
_SCHEMES = {name: name for name in _BACKENDS} | {"postgres": "postgresql"}

# A ? in a path begins the options only if one follows it.
_PATH_QUERY = re.compile(r"\?(?=\w+=)")
# Taken for a path, each of these would make a file with an odd name, which may even hold a password.
_NEARLY_A_URI = re.compile(r"://|^[A-Za-z][\w+.-]+:|:[^/\\]*@|(?:^|\s)(?:host|dbname|password)=")
_MISSPELT = 0.75  # difflib's ratio for one wrong letter in four.


def parse_uri(uri: str | os.PathLike[str]) -> Location:
    scheme, address, query = _split(uri)
    given: dict[str, str] = {}
    # A + is itself, as in Etc/GMT+1, and not the space of a web form.
    for name, value in parse_qsl(query.replace("+", "%2B"), keep_blank_values=True, errors="surrogateescape"):
        if name in given:
            raise ConfigurationError(f"{_label(name, query)} is in the URI twice; keep one")
        given[name] = value
    backend = _backend(scheme, given.pop("backend", None))
    _, known, locate = _BACKENDS[backend]
    if backend == "postgresql":
        connection_parameters(_dsn(address, {}))  # A password with a bare ? fails here, unnamed.
    options: dict[str, object] = {}
    for name, value in given.items():
        if name in known:
            if not value:
                raise ConfigurationError(f"{name} in the URI has no value; give it one, or leave it out")
            try:
                options[name] = known[name].read(value)
            except (ValueError, KeyError):
                raise ConfigurationError(f"{name} in the URI is not {known[name].expected}") from None
        elif backend == "postgresql" and _suits_libpq(name, value):
            options[name] = value
        else:
            close = get_close_matches(name, [*known, "backend"], n=1, cutoff=_MISSPELT)
            advice = f"did you mean {close[0]}?" if close else f"use {', '.join(sorted(known))}"
            raise ConfigurationError(
                f"{_label(name, query)} in the URI is not an option of {backend}; {advice}"
            )
    return locate(address, options)


def _split(uri: str | os.PathLike[str]) -> tuple[str, str, str]:
    """The scheme, the address and the query, still percent-encoded."""
    text = os.fspath(uri).strip() if isinstance(uri, str | os.PathLike) else ""
    if not text or "\0" in text:
        raise ConfigurationError('uri is empty or not text; pass one such as "sqlite:///memory.db"')
    if not isinstance(uri, str):
        return "sqlite", "/" + _quoted(text), ""
    # Hidden from urlsplit, a # or a bracket in a path or a password is neither cut off nor refused.
    parts = urlsplit(quote(text, safe=":/?+", errors="surrogatepass"))
    scheme, host, path, query, _ = (unquote(part, errors="surrogatepass") for part in parts)
    if len(scheme) > 1 and text.startswith("://", len(scheme)):  # One letter is a Windows drive.
        is_file = scheme == "file" and path and not host
        return scheme, "/" + _quoted(url2pathname(path)) if is_file else host + path, query
    path, *options = _PATH_QUERY.split(text, maxsplit=1)
    if _NEARLY_A_URI.search(path):
        raise ConfigurationError(
            "uri is neither a path nor a URI; write memory.db, sqlite:///memory.db or postgresql://host/database"
        )
    return "sqlite", "/" + _quoted(path), "".join(options)


def _backend(scheme: str, asked: str | None) -> str:
    named = next((_SCHEMES[part] for part in scheme.split("+") if part in _SCHEMES), None)
    if asked is None:
        return named or "sqlite"
    if asked not in _SCHEMES or named not in (None, _SCHEMES[asked]):
        raise ConfigurationError(
            f"backend in the URI is unknown, or not the scheme's; write one of {', '.join(_BACKENDS)}"
        )
    return _SCHEMES[asked]


def _dsn(address: str, parameters: Mapping[str, object]) -> str:
    query = urlencode(parameters, quote_via=quote, errors="surrogateescape")
    return f"postgresql://{address}?{query}".removesuffix("?")


def _quoted(path: str) -> str:
    return quote(path, errors="surrogateescape")


def _suits_libpq(name: str, value: str) -> bool:
    try:
        connection_parameters(_dsn("", {name: value}))
    except ConfigurationError:
        return False
    return True


def _label(name: str, query: str) -> str:
    """Names a parameter, unless it may be part of a password whose ? or & was not percent-encoded."""
    is_familiar = any(get_close_matches(name, each.options, cutoff=_MISSPELT) for each in _BACKENDS.values())
    is_safe = is_familiar or not ("@" in query or "password" in query)
    return name if is_safe and is_plain_name(name, 40) else "A parameter"
