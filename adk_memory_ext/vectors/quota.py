"""Tells an exhausted quota from other failures, whichever SDK or function raised it."""

import re
from collections.abc import Iterator, Sequence

LONGEST_REST_SECONDS = 60.0
"""Providers count by the minute."""

_WORDS = re.compile(r"\b429\b|quota|rate.?limit|too.?many.?requests|resource.?exhausted", re.IGNORECASE)
_GOOGLE_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")


def is_over_quota(error: BaseException, texts: Sequence[str]) -> bool:
    """An error may quote the `texts` that were sent, so its words count only if they are not theirs."""
    for each in _causes(error):
        holders = (each, getattr(each, "response", None))
        if any(
            getattr(it, name, None) == 429 for it in holders for name in ("status_code", "status", "code")
        ):
            return True
        if _WORDS.search(type(each).__name__):
            return True
        if any(all(word not in text for text in texts) for word in _WORDS.findall(str(each))):
            return True
    return False


def retry_after(error: BaseException) -> float | None:
    """The seconds that the provider asks for, in a `Retry-After` header or in Google's `RetryInfo`."""
    for each in _causes(error):
        header = str(getattr(getattr(each, "response", None), "headers", {}).get("retry-after"))
        if found := re.fullmatch(r"(\d+(?:\.\d+)?)", header) or _GOOGLE_DELAY.search(str(each)):
            return min(float(found[1]), LONGEST_REST_SECONDS) or None
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
