"""A service from a URI, which is how ADK's servers and the command line are told of one."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches
from functools import cache
from typing import Any, get_args, get_type_hints
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit
from urllib.request import url2pathname

from pydantic import TypeAdapter

from .backends.rerankers import CrossEncoderReranker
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
        make: Callable[..., ExtendedMemoryService] = _SERVICES[self.backend]
        return make(*filter(None, [self.target]), **{**self.options, **overrides})


_SERVICES: dict[str, type[ExtendedMemoryService]] = {
    "memory": InMemoryMemoryService,
    "sqlite": SqliteMemoryService,
    "postgresql": PostgresMemoryService,
    "rag": VertexAiRagMemoryService,
}
_SCHEMES = {name: name for name in _SERVICES} | {"postgres": "postgresql"}


def _duration(text: str) -> timedelta:
    return timedelta(seconds=0 if text in ("0", "0s") else parse_duration("", text))


def _names(text: str) -> list[str]:
    return [each.strip() for each in text.split(",")]


def _tools(text: str) -> object:
    with suppress(ValueError):
        return _flag(text)
    return _names(text)


def _reranker(text: str) -> CrossEncoderReranker:
    kind, _, model = text.partition(":")
    return {"cross-encoder": CrossEncoderReranker}[kind](*filter(None, [model]))


_flag = TypeAdapter(bool).validate_python

_Reader = tuple[Callable[[str], object], str]
"""How an option's text is read, and what to write if that raises `ValueError` or `KeyError`."""


def _one_of(**choices: object) -> _Reader:
    return lambda text: choices[text.lower()], f"known; write {' or '.join(choices)}"


_READERS: dict[object, _Reader] = {
    "store_tool_results": (_tools, "known; write true or false, or the names of tools"),
    "shared": (lambda text: [*map(SharedScope, _names(text))], "a list of names; write one like faq,rules"),
    "reranker": (_reranker, "known; write cross-encoder or cross-encoder:MODEL"),
    "write_policy": _one_of(redact_secrets=redact_secrets),
    "mode": _one_of(ro="ro", rw="rw", rwc="rwc"),
    str: (str, "text"),
    int: (int, "a whole number; write one, such as 10"),
    float: (float, "a number; write one, such as 0.5"),
    bool: (_flag, "known; write true or false"),
    timedelta: (_duration, "a duration; write one such as 30s or 2m"),
}
"""By an option's name, or else by its type."""


@cache
def _options_of(backend: str) -> dict[str, _Reader]:
    """The arguments of the backend's constructor that text can stand for."""
    hints = get_type_hints(_SERVICES[backend].__init__)
    hints |= get_type_hints(get_args(hints.pop("options"))[0])
    if backend == "sqlite":
        hints["mode"] = str  # SQLite's own, which stays in the path.
    return {
        name: _READERS[keys[0]]
        for name, hint in hints.items()
        if name not in ("db_path", "dsn", "rag_corpus")
        and (keys := [key for key in _READERS if key in (name, hint, *get_args(hint))])
    }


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
    known = _options_of(backend)
    if backend == "postgresql":
        connection_parameters(_dsn(address, {}))  # A password with a bare ? fails here, unnamed.
    options, for_libpq = {}, {}
    for name, value in given.items():
        if name in known:
            options[name] = _read(name, value, *known[name])
        elif backend == "postgresql" and _suits_libpq(name, value):
            for_libpq[name] = value
        else:
            close = get_close_matches(name, [*known, "backend"], n=1, cutoff=_MISSPELT)
            advice = f"did you mean {close[0]}?" if close else f"use {', '.join(sorted(known))}"
            raise ConfigurationError(
                f"{_label(name, query)} in the URI is not an option of {backend}; {advice}"
            )
    if backend == "postgresql":
        return Location(backend, _dsn(address, for_libpq), options)
    if backend == "sqlite":
        return _sqlite(address, options)
    if backend == "memory" and address.strip("/"):
        raise ConfigurationError("memory:// takes no host or path; for a file, write sqlite:///memory.db")
    if backend == "rag" and not address.strip("/"):
        raise ConfigurationError("The URI names no corpus; write rag://CORPUS")
    return Location(backend, unquote(address).strip("/"), options)


def _read(name: str, value: str, read: Callable[[str], object], expected: str) -> object:
    if not value:
        raise ConfigurationError(f"{name} in the URI has no value; give it one, or leave it out")
    try:
        return read(value)
    except (ValueError, KeyError):
        raise ConfigurationError(f"{name} in the URI is not {expected}") from None


def _sqlite(address: str, options: dict[str, object]) -> Location:
    if not address.startswith("/") or address == "/":
        raise ConfigurationError(
            "The URI names no SQLite file; write SCHEME:///relative.db or SCHEME:////absolute.db,"
            " or add backend=postgresql, backend=rag or backend=memory"
        )
    if unquote(address) == "/:memory:":
        kept = options.keys() & _options_of("memory")
        return Location("memory", "", {name: options[name] for name in kept})
    mode = options.pop("mode", None)
    return Location("sqlite", f"sqlite://{address}" + (f"?mode={mode}" if mode else ""), options)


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
            f"backend in the URI is unknown, or not the scheme's; write one of {', '.join(_SERVICES)}"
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
    is_familiar = any(get_close_matches(name, _options_of(each), cutoff=_MISSPELT) for each in _SERVICES)
    is_safe = is_familiar or not ("@" in query or "password" in query)
    return name if is_safe and is_plain_name(name, 40) else "A parameter"
