"""How long a backend waits for a server."""

from datetime import timedelta

from ..model.errors import ConfigurationError

DEFAULT_TIMEOUT = timedelta(seconds=10)


def timeout_seconds(timeout: timedelta) -> float:
    if not isinstance(timeout, timedelta) or not timedelta(0) < timeout <= timedelta(days=1):
        raise ConfigurationError("timeout is not a positive timedelta of at most a day; pass one")
    return timeout.total_seconds()
