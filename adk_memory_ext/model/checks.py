"""The checks of arguments and options that every part shares."""

from collections.abc import Collection
from string import ascii_letters, digits

from . import limits
from .errors import ConfigurationError, InvalidInputError

_NAME_CHARACTERS = frozenset(ascii_letters + digits + "_-")


def check_count(field: str, value: int) -> int:
    """For an argument of a call, which may be 0."""
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise InvalidInputError(f"{field} is not a count; pass a whole number, 0 or more")
    return value


def check_positive(option: str, value: int) -> int:
    """For an option of a constructor."""
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise ConfigurationError(f"{option} is not a positive whole number; pass one")
    return value


def check_batch(field: str, items: object, of: str, kind: type = Collection) -> None:
    if isinstance(items, str) or not isinstance(items, kind):
        raise InvalidInputError(f"{field} is not a list; pass a list of {of}")
    if len(items) > limits.BATCH_ENTRIES:  # type: ignore[arg-type]
        raise InvalidInputError(f"{field} has over {limits.BATCH_ENTRIES} items; send it in several calls")


def is_list_of(kind: type, items: object) -> bool:
    if isinstance(items, str) or not isinstance(items, Collection):
        return False
    return all(isinstance(each, kind) for each in items)


def is_plain_name(value: object, longest: int) -> bool:
    """Whether it is 1 to `longest` ASCII letters, digits, _ or -."""
    return isinstance(value, str) and 0 < len(value) <= longest and set(value) <= _NAME_CHARACTERS
