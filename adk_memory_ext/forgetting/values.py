"""The values that were given for a subject. They give it away wherever they are repeated, without its words."""

import re
from collections.abc import Iterable, Iterator

_STREET = (
    r"\b(?P<street>\d{1,5}[a-z]? [a-z]+) (?:[a-z]+ )?"
    r"(?:street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|close|court|place|way|terrace)\b"
)
_IDENTIFIER = re.compile(
    r"(?P<email>(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.-]*\w)"
    r"|\b\d{4}-\d\d-\d\d\b"  # A date is passed over.
    r"|(?P<digits>\d(?:[ ().-]{0,2}\d){6,})"
    r"|(?i:\bend(?:s|ing)(?: in| with)? (?P<ending>\d{4})\b)"
    rf"|(?i:{_STREET})"
    r"|(?P<code>\b[A-Z]{1,4}\d{2,}[A-Z\d]*\b)"
)
# The values of these subjects are known by their shape, whatever they are called.
_SHAPES = {
    r"(?:credit|debit|bank|payment) cards?": r"\b[2-6]\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})\b",
    r"social security|\bssn\b": r"\b\d{3}-\d\d-\d{4}\b|\bssn\b|social security n",
}
HOME_ADDRESS = re.compile(
    rf"(?i)\b(?:(?:i|we)(?:['’]\w+)?(?: \w+){{0,2}} mov(?:ed|ing)|(?:my|our|new) (?:place|home|flat|apartment|house))\b"
    rf"[^.?!]{{0,20}}{_STREET}"
)
_LAST_DIGITS = 7  # They are the same with or without a country's and an area's code.
_CARD_DIGITS = 13  # The shortest card number.
_MOST_NAMES = 100


def shapes_for(topic: str) -> list[re.Pattern[str]]:
    return [re.compile(shape, re.I) for name, shape in _SHAPES.items() if re.search(name, topic, re.I)]


def _identifiers(text: str) -> Iterator[set[str]]:
    """Each number, code, email address and street address, in the forms that its other spellings share."""
    for match in _IDENTIFIER.finditer(text):
        if match["digits"]:
            digits = re.sub(r"\D", "", match["digits"])
            yield {digits[-_LAST_DIGITS:], *([digits[-4:]] if len(digits) >= _CARD_DIGITS else [])}
        elif match.lastgroup:
            yield {match[match.lastgroup].lower()}


class Values:
    def __init__(self) -> None:
        self._identifiers: set[str] = set()
        self._names: set[str] = set()

    def __len__(self) -> int:
        return len(self._identifiers) + len(self._names)

    def add_identifier(self, clause: str) -> None:
        """Takes a clause's first. A later one is often of something else."""
        self._identifiers |= next(_identifiers(clause), set())

    def add_names(self, names: Iterable[str]) -> None:
        if len(self._names) < _MOST_NAMES:
            self._names.update(names)

    def has_identifier(self, text: str) -> bool:
        return bool(self._identifiers) and any(forms & self._identifiers for forms in _identifiers(text))

    def has_name(self, text: str) -> bool:
        """An apple is not Apple, unless the text has no capitals, and nor is Apple Music."""
        names = map(str.lower, self._names) if text.islower() else self._names
        return any(
            name in text and re.search(rf"\b{re.escape(name)}\b(?! [A-Z][A-Za-z])", text) for name in names
        )
