"""From the PostgreSQL URLs that people give ADK to libpq's connection parameters."""

from contextlib import suppress
from urllib.parse import quote, unquote

from ...model.errors import ConfigurationError
from ...runtime.process import require

_ASYNCPG_TUNING = ("prepared_statement_cache_size", "statement_cache_size")
_SSL_MODES = {"true": "require", "false": "disable"}


def connection_parameters(dsn: str) -> dict[str, str]:
    """Parses a libpq URL, a SQLAlchemy URL for any PostgreSQL driver, or `key=value` pairs.

    No error repeats any part of `dsn`.
    """
    psycopg = require("psycopg", extra="postgres")
    parameters: dict[str, str] | None = None
    if isinstance(dsn, str) and dsn.strip() and "\0" not in dsn:
        # Not chained, because libpq's complaint quotes what it could not parse.
        with suppress(psycopg.Error, UnicodeError):
            parameters = psycopg.conninfo.conninfo_to_dict(_for_libpq(dsn.strip()))
    if parameters is None or _password_spilled(parameters):
        raise ConfigurationError(
            "dsn is not a PostgreSQL URL, or has a parameter that libpq does not know; pass "
            '"postgresql://user:password@host/database", with any @ / ? or % in the user or password '
            "percent-encoded"
        )
    return parameters


def _for_libpq(dsn: str) -> str:
    scheme, is_url, rest = dsn.partition("://")
    if not is_url or scheme.partition("+")[0].lower() not in ("postgres", "postgresql"):
        return dsn
    address, _, query = rest.partition("?")
    pairs = []
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if name == "ssl":  # asyncpg
            pairs.append(f"sslmode={_SSL_MODES.get(value.lower(), value)}")
        elif name == "unix_sock":  # pg8000 names the socket's file, and libpq its folder
            folder, _, port = unquote(value).partition("/.s.PGSQL.")
            pairs += [f"host={quote(folder)}", f"port={port}"]
        elif name not in _ASYNCPG_TUNING:
            pairs.append(pair)
    return f"postgresql://{address}?{'&'.join(pairs)}".rstrip("?")


def _password_spilled(parameters: dict[str, str]) -> bool:
    """An unescaped @ or / moves part of a password into fields that connection errors show."""
    host = parameters.get("host", "")
    return (
        ("@" in host[1:] and not host.startswith("/"))
        or "@" in parameters.get("dbname", "")
        or not f"0{parameters.get('port', '')}".replace(",", "").isdecimal()
    )
