"""Tells an exhausted quota from other failures, whichever SDK or function raised it."""

import re
from collections.abc import Iterator, Sequence

_WORDS = re.compile(r"\b429\b|quota|rate.?limit|too.?many.?requests|resource.?exhausted", re.IGNORECASE)


def is_over_quota(error: BaseException, texts: Sequence[str]) -> bool:
    """An error may quote the `texts` that were sent, so its words count only if they are not theirs."""
    for each in _causes(error):
        holders = (each, getattr(each, "response", None))
        statuses = [getattr(it, name, None) for it in holders for name in ("status_code", "status", "code")]
        words = _WORDS.findall(f"{type(each).__name__}: {each}")
        if 429 in statuses or any(all(word not in text for text in texts) for word in words):
            return True
    return False


def retry_after(error: BaseException) -> float | None:
    """The seconds that the provider asks for, in a `Retry-After` header or in Google's `RetryInfo`."""
    for each in _causes(error):
        header = getattr(getattr(each, "response", None), "headers", {}).get("retry-after")
        seconds = str(header or str(each).partition("retryDelay")[2].partition("s")[0].lstrip("'\": "))
        if seconds.replace(".", "", 1).isdecimal():
            return float(seconds)
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
