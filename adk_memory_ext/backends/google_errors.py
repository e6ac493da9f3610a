"""Says what a failed call to a Google API means, without the server's words, which may quote a text."""

from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai.errors import APIError

from ..model.errors import BackendError, ConfigurationError, MemoryServiceError


def status_of(error: BaseException | None) -> int | None:
    return error.code if isinstance(error, APIError) else None


def translate(error: Exception, *, service: str, denied: str, missing: str) -> MemoryServiceError:
    """`denied` and `missing` say what to do about a 403 and a 404."""
    status = status_of(error)
    if status == 401 or (isinstance(error, GoogleAuthError) and not isinstance(error, TransportError)):
        return ConfigurationError(
            f"{service} has no valid credentials; pass credentials=, set GOOGLE_APPLICATION_CREDENTIALS,"
            " or run: gcloud auth application-default login"
        )
    if status == 403:
        return ConfigurationError(f"{service} denied permission; {denied}")
    if status == 404:
        return ConfigurationError(f"{service} was not found; {missing}")
    if status == 429:
        return BackendError(f"{service} is over its quota (HTTP 429); send less, or have the quota raised")
    if status is not None and 400 <= status < 500 and status != 408:
        return BackendError(f"{service} refused the request (HTTP {status}); this error's cause says why")
    reason = f"HTTP {status}" if status else type(error).__name__
    return BackendError(f"{service} failed ({reason}); try again")
