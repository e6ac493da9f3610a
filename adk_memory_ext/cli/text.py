"""Keeps stored text from acting on the terminal."""

import unicodedata

# Emoji and several scripts cannot be written without these two.
_JOINERS = "\u200c\u200d"


def printable(text: str) -> str:
    """Spells out escape codes, line breaks, bidi controls and other invisible characters, as Python would."""
    if text.isprintable():
        return text
    return "".join(
        each.encode("unicode_escape").decode()
        if unicodedata.category(each) in ("Cc", "Cf", "Cs", "Zl", "Zp") and each not in _JOINERS
        else each
        for each in text
    )
