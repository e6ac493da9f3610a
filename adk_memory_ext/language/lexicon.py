"""Folds text, and reads the word lists in `data/`, which has a folder for each language.

Each language's `words.toml` may have:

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
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZipFile
from zlib import crc32

DATA = Path(__file__).with_name("data")
WEIGHTS = DATA.with_name("weights.npz")
ENGLISH, ANY = "en", "*"
DECIMALS = frozenset("0123456789")

_REMEMBERED_WORDS, _LONGEST_REMEMBERED = 50_000, 32
_WINDOW, _OVERLAP = 32_768, 64
_Answer = TypeVar("_Answer")


class WordCache(dict[str, _Answer]):
    """A function of one word, looked up as in a `dict`, which is twice as quick as `lru_cache`. Safe in threads."""

    def __init__(self, function: Callable[[str], _Answer]) -> None:
        self._function = function

    def __missing__(self, word: str) -> _Answer:
        answer = self._function(word)
        if len(self) >= _REMEMBERED_WORDS:
            self.clear()
        if len(word) <= _LONGEST_REMEMBERED:
            self[word] = answer
        return answer


class Phrases:
    """Lists of phrases that are parted by commas, each list with a name."""

    def __init__(self, lists: Iterable[tuple[str, str]]) -> None:
        self._tree: dict[str, Any] = {}  # By word. Under "" are the names of the phrase that ends there.
        for name, phrases in lists:
            for phrase in phrases.split(","):
                node = self._tree
                for word in phrase.split():
                    node = node.setdefault(word, {})
                node.setdefault("", []).append(name)

    def found_in(self, words: Sequence[str]) -> Iterator[tuple[int, int, list[str]]]:
        """The start, the end and the names of each."""
        for start, word in enumerate(words):
            node, end = self._tree.get(word), start + 1
            while node:
                if "" in node:
                    yield start, end, node[""]
                node, end = node.get(words[end]) if end < len(words) else None, end + 1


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
# A full stop or an apostrophe is a matter of typing. A question mark, a colon or a line of code is not.
_PLAIN = str.maketrans(
    dict.fromkeys("!$%&()*+,-./;^~\0", " ")
    | dict.fromkeys("#<=>[\\]_`{|}", " # ")
    | {mark: f" {mark} " for mark in '?:@"'}
    | dict.fromkeys("123456789", "0")
    | {"'": ""}
)
_plain_words = WordCache(lambda written: tuple(fold(written).translate(_PLAIN).split()))


def fold(text: str) -> str:
    """Removes differences of case, width and accent. Marks that spell a word, as in Hindi, stay."""
    if text.isascii():
        return text.lower()
    # One ligature can stand for a whole sentence, so a text made of them is cut.
    return unicodedata.normalize("NFKC", text)[: 2 * len(text) + 16].casefold().translate(_FOLDING)


def windows_of(text: str) -> Iterator[str]:
    """Pieces that overlap by more than a word. One call on all of a huge text would hold up every other thread."""
    return (text[start : start + _WINDOW + _OVERLAP] for start in range(0, len(text), _WINDOW))


def words_in(folded: str) -> list[str]:
    """A folded text, split at spaces and punctuation."""
    return folded.encode("utf-8", "replace").translate(_SEPARATORS).decode().split()


def plain_words(text: str) -> tuple[str, ...]:
    """Without case, accents and most punctuation, and with 0 for each digit."""
    return (*chain.from_iterable(map(_plain_words.__getitem__, text.split())),)


@cache
def table(code: str, name: str) -> dict[str, Any]:
    path = DATA / code / f"{name}.toml"
    return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}


@cache
def tables(name: str) -> dict[str, dict[str, Any]]:
    """The file `name.toml` of each language that has one, by the language's code."""
    return {folder.name: found for folder in sorted(DATA.iterdir()) if (found := table(folder.name, name))}


@cache
def listed(code: str, name: str, *keys: str, section: str = "") -> frozenset[str]:
    """The folded words of some lists in a file of one language, or of `ANY`."""
    files = tables(name).values() if code == ANY else [table(code, name)]
    lists = [file.get(section, {}) if section else file for file in files]
    return frozenset(fold(" ".join(each.get(key, "") for each in lists for key in keys)).split())


@cache
def wording(*keys: str) -> frozenset[str]:
    return listed(ANY, "wording", *keys)


@cache
def digest() -> int:
    """Changes with the word lists, the weights and the code that reads them, and so with any analysis."""
    with ZipFile(WEIGHTS) as arrays:
        total = sum(each.CRC for each in arrays.infolist()) & 0xFFFF_FFFF
    paths = chain.from_iterable(map(DATA.parent.glob, ("*.py", "dates/*.py", "data/*/*.toml")))
    for path in sorted(paths, key=Path.as_posix):
        total = crc32(path.read_bytes().replace(b"\r", b""), total)  # Git may change the ends of lines.
    return total
