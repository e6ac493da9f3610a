"""Reads `data/<code>/words.toml`. An English text needs no file but its own.

| Key | What it holds |
|---|---|
| `stemmers` | The Snowball names by which `language=` chooses the language |
| `script` | The script whose words are stemmed as this language's, with no setting |
| `grammar` | Question words, pronouns and the like. They tell the language, and are stop words in it |
| `stop_words` | Stop words whatever the service's language, and so only for a script other than Latin |
| `stopwords_iso`, `content` | The code of its list in stopwordsiso, and the words on it that a user might ask about |

The other keys are explained where they stand.
"""

import tomllib
import unicodedata
from functools import cache, lru_cache
from typing import Any

from .tables import DATA, tables

ENGLISH = "en"


class _Folding(dict[int, str]):
    """A `str.translate` table that drops accents and optional vowel points, and blanks punctuation."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if code < 0x80:
            folded = character
        elif category == "Cf" or (category == "Mn" and (code < 0x700 or 0xFE00 <= code <= 0xFE0F)):
            folded = ""
        elif category == "Nd":
            folded = str(int(character))
        elif category == "So":
            folded = f" {character} "
        elif category[0] not in "LMN":
            folded = " "
        elif code < 0x400 or 0x600 <= code < 0x700 or 0x1E00 <= code < 0x2000:
            folded = unicodedata.normalize("NFD", character)[0]
        else:
            folded = character
        if code < 0x10000:
            self[code] = folded
        return folded


_FOLDING = _Folding(str.maketrans(dict(zip("’‘ʼ‐‑øłđıёىة", "'''--oldiеيه", strict=True))))
_FOLDING.update({ord("æ"): "ae", ord("œ"): "oe", ord("ـ"): ""})
_SEPARATORS = bytes(code if code >= 0x80 or chr(code).isalnum() else ord(" ") for code in range(256))


def fold(text: str) -> str:
    """Removes differences of case, width and accent. Marks that spell a word, as in Hindi, stay."""
    if text.isascii():
        return text.lower()
    # One ligature can stand for a whole sentence, so a text made of them is cut.
    return unicodedata.normalize("NFKC", text)[: 2 * len(text) + 16].casefold().translate(_FOLDING)


def words_in(folded: str) -> list[str]:
    """A folded text, split at spaces and punctuation."""
    return folded.encode("utf-8", "replace").translate(_SEPARATORS).decode().split()


@lru_cache(4_096)
def script_of(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


@cache
def table(code: str, name: str = "words") -> dict[str, Any]:
    path = DATA / code / f"{name}.toml"
    return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}


@cache
def listed(code: str, key: str, name: str = "words") -> frozenset[str]:
    """One of a language's lists, folded."""
    return frozenset(fold(table(code, name).get(key, "")).split())


@cache
def listed_by_any(key: str, name: str = "words") -> frozenset[str]:
    return frozenset(fold(" ".join(each.get(key, "") for each in tables(name).values())).split())


@cache
def code_with(key: str, value: str) -> str:
    """The language that has this stemmer or script, or "" if there is none."""
    if value in table(ENGLISH).get(key, "").split():
        return ENGLISH
    return next((code for code, each in tables("words").items() if value in each.get(key, "").split()), "")
