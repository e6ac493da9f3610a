"""Marks what each word does in talk of a person or a thing, by the lists in `data/*/subjects.toml`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from more_itertools import map_reduce

from .languages import code_with
from .lexicon import ANY, DATA, ENGLISH, fold, listed, plain_words, table, tables, wording, words_in
from .terms import analyzer_for
from .topics import listed_topics

_LETTERS = r"""[^\s!-/:-@\[-`{-~«»¿¡\u2010-\u2027\u3000-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff1f]+"""
_WORD = re.compile(rf"({_LETTERS}(?:['’.@]{_LETTERS})*[+#]{{0,2}})|[,;:.!?\n，。、！？]")
_FIRST_UNSPACED = "\u3005"
_SOMEWHERE = ("origin", "language", "religion")


class Word(NamedTuple):
    """A word, or a mark of punctuation, whose role is "comma" or "stop".

    Attributes:
        plain: Folded, and without a possessive ending, which gives it the role "whose".
        roles: Those of the lists, with "time" for a word of time, and "common" for one that is not only a name.
        person: Which of the user's people it is a word for, such as "husband" or "ex wife". It then has no terms.
    """

    written: str = ""
    plain: str = ""
    terms: tuple[int, ...] = ()
    roles: frozenset[str] = frozenset({"stop"})
    person: str = ""

    def has(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    @property
    def is_capital(self) -> bool:
        return self.written[:1].isupper() and not self.written.isupper()


class Wording:
    """Reads texts in the languages of a topic and of a service, and in any other whose word for "my" they have."""

    def __init__(self, topic: str, language: str) -> None:
        self._language = language
        self._codes = (*_languages_in(topic), code_with("stemmers", language), ENGLISH)

    def read(self, text: str) -> list[Word]:
        codes = [*_languages_in(text), *self._codes]
        if not text.isascii():  # The languages of other scripts share no words, so their lists always apply.
            codes += [code for code in tables("subjects") if not any(map(str.isascii, _role("own", code)))]
        known, found = _lexicon(tuple(dict.fromkeys(codes)), self._language), list[Word]()
        for match in _WORD.finditer(text):
            if not match[1]:
                if not (found and found[-1].has("title")):
                    found.append(Word(roles=frozenset({"comma" if match[0] in ",，、" else "stop"})))
                continue
            for word in map(known.word, known.pieces(match[1])):
                if word.person and found and (kind := found[-1].roles & {"ex", "step"}):
                    word = word._replace(person=f"{min(kind)} {word.person}")
                    found.pop()
                elif word.has("law") and len(found) > 1 and found[-2].person and found[-1].has("link"):
                    word = word._replace(person=f"law {found[-2].person}", terms=())
                    del found[-2:]
                found.append(word)
        return found

    def terms_for(self, person: str) -> set[int]:
        """A text that has a word for this person has one of these terms."""
        kind, _, base = person.rpartition(" ")
        said = [person]
        for people in (file["people"] for file in tables("subjects").values()):
            said += people.get(person, "").split()
            said += [start + each for start in ("", *_role(kind)) for each in people.get(base, "").split()]
        return set(analyzer_for(self._language).terms(said))


class _Lexicon:
    """Where two languages share a word, the first has it."""

    def __init__(self, codes: Sequence[str], language: str) -> None:
        self._analyzer = analyzer_for(language)
        self._known: dict[str | int, tuple[frozenset[str], str]] = {}
        for file in (tables("subjects").get(code, {}) for code in reversed(codes)):
            roles, people = _by_word(file.get("roles", {})), _by_word(file.get("people", {}))
            for word in roles.keys() | people.keys():
                self._known[word] = frozenset(roles.get(word, ())), people.get(word, [""])[0]
            for word in (each for each in people if max(each) < _FIRST_UNSPACED):
                for term in self._analyzer[word][-1:]:  # So that other forms of the word count.
                    self._known[term] = self._known[word]
        self._common = _role("first_name").union(*map(_common_words, filter(None, codes)))
        self._prefixes = [(each, kind) for kind in ("ex", "step") for each in _role(kind)]

    def pieces(self, run: str) -> Iterator[str]:
        """Where a script has no spaces, the listed words are cut out of a run, the longest first."""
        start = at = 0
        while at < len(run):
            sizes = (4, 3, 2, 1) if run[at] >= _FIRST_UNSPACED else ()
            size = next((each for each in sizes if run[at : at + each] in self._known), 0)
            if size == 1 and "가" <= run[at] <= "힣" and (at or len(run) > 2):
                size = 0  # Korean has spaces, and a syllable inside a word is no word.
            if size:
                yield from filter(None, (run[start:at], run[at : at + size]))
                start = at + size
            at += size or 1
        yield from filter(None, [run[start:]])

    def word(self, written: str) -> Word:
        whole, terms = fold(written), self._analyzer[written]
        plain = whole if whole in self._known else whole.removesuffix("'s")
        none = frozenset[str](), ""
        roles, person = self._known.get(plain) or self._known.get(terms[-1] if terms else "", none)
        for start, kind in self._prefixes if not person else ():
            if plain.startswith(start) and (base := self._known.get(plain.removeprefix(start), none)[1]):
                person = f"{kind} {base}"
        person = person or "ex" * (plain == "ex")
        has_own_sense = roles & {"neuter", "masculine", "feminine", "definite", "naming"}
        more = {
            "whose": plain != whole and not has_own_sense,
            "common": plain in self._common,
            "time": plain in wording("times"),
        }
        roles = roles.union(filter(more.get, more))
        return Word(written, plain, () if person else terms, roles, person)


def may_be_name(word: Word, after: Word) -> bool:
    """For a word that stands where a name might. With no capital, it must be one that the examples do not use."""
    if word.has("first_name"):
        return bool(word.terms) or word.is_capital
    if not word.terms or word.roles - {"whose", "common"} or not word.plain.isalpha():
        return False
    if word.is_capital or word.plain >= _FIRST_UNSPACED:
        return listed_topics([word.plain]).isdisjoint(_SOMEWHERE)
    endings = tuple(listed(ANY, "subjects", "verb_endings"))
    is_verb = word.plain.endswith(endings) and not (
        after.has("copula", "framing") or after.plain.endswith(endings)
    )
    return not is_verb and not word.has("common")


def topics_of(said: Sequence[Word]) -> frozenset[str]:
    """The topics of search that these words plainly belong to."""
    return listed_topics(plain_words(" ".join(each.written for each in said if not each.has("ambiguous"))))


def subject_called(name: str) -> Mapping[str, Any] | None:
    """The entry of `subjects` that has this folded name in some language."""
    for file in tables("subjects").values():
        for key, names in file.get("called", {}).items():
            if name in map(str.strip, fold(names).split(",")):
                return dict(table(ENGLISH, "subjects")["subjects"][key])
    return None


def people_in(section: str, key: str) -> list[str]:
    """One of the lists in `kinds` or `groups`."""
    return list(table(ENGLISH, "subjects")[section].get(key, "").split())


def words_like(plain: str) -> list[str]:
    groups = map(str.split, table(ENGLISH, "subjects")["alike"]["groups"].split(","))
    return next((group for group in groups if plain in group), [])


def is_street(word: Word) -> bool:
    ends = tuple(listed(ANY, "subjects", "street_endings"))
    return word.plain in listed(ANY, "subjects", "streets") or word.plain.endswith(ends)


def asks_to_forget(sentence: str) -> bool:
    said, starts = ["", *fold(sentence).split()], tuple(listed(ANY, "subjects", "forget"))
    unspaced = [each for each in starts if each >= _FIRST_UNSPACED]
    return any(
        (word.lstrip("\"'(").startswith(starts) or any(map(word.__contains__, unspaced)))
        and before not in listed(ANY, "subjects", "not_forget")
        for before, word in pairwise(said)
    )


def _languages_in(text: str) -> list[str]:
    """Those whose word for "my" it has, with English first."""
    said = set(words_in(fold(text)))
    return sorted((code for code in tables("subjects") if said & _role("own", code)), key=ENGLISH.__ne__)


def _by_word(lists: Mapping[str, str]) -> dict[str, list[str]]:
    pairs = [(word, key) for key, some in lists.items() for word in fold(some).split()]
    return map_reduce(pairs, lambda pair: pair[0], lambda pair: pair[1])


def _role(name: str, code: str = ANY) -> frozenset[str]:
    return listed(code, "subjects", name, section="roles")


_lexicon = lru_cache(64)(_Lexicon)


@cache
def _common_words(code: str) -> frozenset[str]:
    """Those that a language's examples write in lower case, in a sentence that has capitals."""
    lines = (line for path in DATA.glob(f"{code}/*.tsv") for line in path.read_text("utf-8").splitlines())
    cased = [said for line in lines if (said := line.partition("\t")[2])[:1].isupper()]
    return frozenset(words_in(fold(" ".join(filter(str.islower, set(" ".join(cased).split()))))))
