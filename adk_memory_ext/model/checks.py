"""The checks of numeric arguments and options that every part shares."""

from .errors import ConfigurationError, InvalidInputError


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
