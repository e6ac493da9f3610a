"""The names and values that stand for a subject. They give it away wherever they are repeated."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import dropwhile, takewhile

from ..language import Word, is_street, may_be_name, terms_of

_MOST_NAMES = 100  # More than this are a list that was pasted, and not people who are spoken of.
_BEFORE_A_NAME = ("comma", "copula", "naming", "calling", "title")
_AFTER_A_VERB = ("neuter", "addressee", "speaker", "definite", "indefinite", "own")
_LONGEST_UNSPACED = 4


def around(said: Sequence[Word]) -> Iterator[tuple[Word, Word, Word]]:
    """Each word between the one before it and the one after."""
    return zip([Word(), *said], said, [*said[1:], Word()], strict=False)


class Names:
    """
    Attributes:
        people: Relations that the subject has, and shares with others: one friend among many.
        learnt: The first word of each name that texts have given.
    """

    def __init__(self) -> None:
        self.people: set[str] = set()
        self.learnt: list[str] = []
        self._names: dict[str, list[Word]] = {}
        self._own: set[str] = set()
        self._values: set[str] = set()

    def __len__(self) -> int:
        return len(self._names)

    def add(self, name: Sequence[Word], *, is_subject: bool = False) -> bool:
        """A name is found by its first word, as a surname alone may be a whole family's. Returns whether it is new."""
        if not name or name[0].plain in self._names or len(self._names) >= _MOST_NAMES:
            return False
        self._names[name[0].plain] = list(name)
        self._own.update([name[0].plain] * is_subject)
        return True

    def terms(self, language: str) -> set[int]:
        return {
            term for first, *_ in self._names.values() for term in terms_of(first.plain.title(), language)
        }

    def are_in(self, said: Sequence[Word], is_other: Callable[[Word], bool]) -> bool:
        """A namesake is told by another relation or another surname, and an ordinary word by its small letter."""
        has_capitals = any(each.is_capital for each in said)
        for before, word, after in around(said):
            for first in (each for each, (own, *_) in self._names.items() if _is_form_of(word, own)):
                whole, is_value = [each.plain for each in self._names[first]], first in self._values
                if first not in self._own and (any(map(is_other, said)) if is_value else is_other(before)):
                    continue
                if after.is_capital and after.plain not in whole and (is_value or len(whole) > 1):
                    continue
                is_verb = before.has("stop") and after.has(*_AFTER_A_VERB)
                if word.has("first_name") and (is_verb or before.has("indefinite")):
                    continue
                is_placed = before.has("stop", "comma", "link", "and", "framing", "copula") or before.person
                if (
                    word.written.islower()
                    and self._names[first][0].has("common")
                    and (has_capitals or not is_placed)
                ):
                    continue
                return True
        return False

    def learn(
        self,
        said: Sequence[Word],
        people: Collection[str],
        is_other: Callable[[Word], bool],
        *,
        is_answer: bool,
    ) -> None:
        """Takes up the names in a sentence on the subject: beside its relation, or after a word that brings one in."""
        found = [_name_at([*dropwhile(lambda each: not each.terms, said)])] if is_answer else []
        is_of_another = False
        for at, (before, word, _) in enumerate(around(said)):
            if word.person or word.has("naming"):
                is_of_another = (
                    before.has("own") and word.person not in people
                    if word.person or before.has("own")
                    else is_of_another
                )
            is_named = word.has("naming") or (
                word.has("calling")
                and any(each.has("copula", "indefinite") for each in said[max(at - 3, 0) : at])
            )
            if (
                word.person in people
                or (before.has("their") and word.person)
                or (is_named and not is_of_another)
            ):
                found.append(_name_after(said[at + 1 :]))
            if word.person in people:
                found.append(_name_before(said, at))
        self.learnt += [name[0].written for name in found if self.add(name)]

    def learn_values(self, said: Sequence[Word]) -> None:
        """Takes up every name in a sentence, such as that of a town, a firm or a drug."""
        has_capitals = any(each.written != each.written.lower() for each in said)
        for at, (before, word, _) in enumerate(around(said)):
            is_placed = word.is_capital if has_capitals else before.has("link", "speaker", "copula")
            if (
                at
                and is_placed
                and not before.is_capital > before.has("title", "speaker")
                and self.add(name := _name_at(said[at:]))
            ):
                self._values.add(name[0].plain)

    def people_of(self, said: Sequence[Word]) -> Iterator[str]:
        """What a sentence says that the subject, which is a name, is to the user."""
        for at, (before, word, _) in enumerate(around(said)):
            names = (
                (_name_after(said[at + 1 :]), _name_before(said, at))
                if word.person and before.has("own")
                else ()
            )
            if any(name and name[0].plain in self._own for name in names):
                yield word.person


def identifiers_in(said: Sequence[Word]) -> Iterator[list[Word]]:
    """The words of the first code, email address or street address. A later one is often of something else."""
    for at, (before, word, after) in enumerate(around(said)):
        digits = sum(map(str.isdigit, word.plain))
        if "@" in word.plain or (digits > 1 and word.written.isupper() and len(word.plain) > 4):
            yield [word._replace(terms=word.terms[-1:])]
        elif digits and any(map(is_street, ahead := said[at + 1 : at + 4])):
            yield [word, next((each for each in ahead if each.terms and not is_street(each)), after)]
        elif digits and before.terms and any(map(is_street, said[max(at - 3, 0) : at])):
            yield [before, word]
        elif (
            digits == 4 and not after.plain.isdigit() and (before.plain.isdigit() and len(before.plain) == 4)
        ):
            yield [word]  # A card is known by its last digits.
        else:
            continue
        return


def _is_form_of(word: Word, name: Word) -> bool:
    """Beyond ASCII a name may be inflected, or stand in a run of characters."""
    if name.plain.isascii() or not name.terms:
        return word.plain == name.plain
    return set(name.terms) <= set(word.terms)


def _name_at(said: Sequence[Word]) -> list[Word]:
    first, after, *_ = *said[:2], Word(), Word()
    if not may_be_name(first, after):
        return []
    if not (first.written.islower() or first.written[0].isupper()) and len(first.written) > _LONGEST_UNSPACED:
        return []
    return [first, after] if after.is_capital and after.terms and not first.has("whose") else [first]


def _name_after(said: Sequence[Word]) -> list[Word]:
    """After "is" or a comma, a word in lower case is seldom a name. Nor is one that no space sets apart."""
    lead = [*takewhile(lambda each: each.has(*_BEFORE_A_NAME), said)]
    name = _name_at(said[len(lead) :])
    is_brought_in = any(each.has("naming", "title") for each in lead) or (
        len(lead) > 1 and lead[-1].has("calling")
    )
    if name and not name[0].is_capital and not is_brought_in and (lead or not name[0].written.islower()):
        return []
    return [] if [each.has("calling") for each in lead] == [True] else name


def _name_before(said: Sequence[Word], at: int) -> list[Word]:
    """As in "Anna is my wife" and "Anna, my wife, ...". With one comma it may be any word that opens a sentence."""
    name, link, own, _, after = [*[Word()] * 3, *said, Word()][at : at + 5]
    is_given = own.has("own") and (link.has("copula") or (link.has("comma") and after.has("comma")))
    return _name_at([name]) if is_given and (name.has("first_name") or not name.has("common")) else []
