"""What a topic means in words: which texts speak of it, and which names stand for it."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..index.analysis import analyzer_for, fold
from ..index.blobs import without_blobs
from ..index.claims import Level
from ..index.grammar import TIME, TRAITS
from ..index.lexicon import STOP_WORDS
from ..index.topics import vocabulary
from ..model.errors import InvalidInputError
from . import words
from .stated import topics_named, words_of_treatment
from .values import HOME_ADDRESS, shapes_for

TOPIC_CHARS = 1_000
_MOST_NAMES = 100  # More than this are a list that was pasted, and not people who are spoken of.

_RELATION = "|".join(sorted(words.RELATIONS, key=lambda word: (-len(word), word)))
# An ex-wife is not a wife, nor a mother-in-law a mother, so each becomes one word.
_FORMER = re.compile(
    rf"(?i)\b(?:ex|former)[-‐‑– ]?({_RELATION}|frau|mann|femme|mari|mujer|esposa|marido)(?=s?\b)"
)
_STEP = re.compile(rf"(?i)\b(step|half)[-‐‑ ]({_RELATION})\b")
_IN_LAW = re.compile(rf"(?i)\b({_RELATION})[-‐‑ ]in[-‐‑ ]law\b")
_MAY_BE_COMPOUND = re.compile(r"(?:ex|former|step|half)[-‐‑– ]|in[-‐‑ ]law")  # Far quicker than the three.
_PERSON = rf"(?:ex|step|half)?(?P<relation>{_RELATION})(?:inlaw)?|ex"
_SOMEONE = re.compile(rf"(?i)\b(?:my|our) (?:\w+ )?(?P<who>{_PERSON})\b")

_NOT_NAMES = STOP_WORDS | TRAITS[TIME] | words.RELATIONS
_NOT_NAMED_TOPICS = frozenset({"nationality", "religion"})  # "My wife is German" does not give her name.
_DEFINITE = re.compile(r"(?i)\b(?:the|that) (\w+)\b(?! (?:of|for)\b)")
_AFTER_ANOTHERS = words.DETERMINERS | {"of", "for"}
_WORD = re.compile(r"\S+")
_ENDING = re.compile(r"(?:['’]s)?\W*$")
_LIST = re.compile(r"(?i)[;,]|\b(?:and|or|including)\b")
_NAME = r"[^\W\d_a-z][^\W\d_]+(?:[- ][A-Z][^\W\d_]+)?"
_TITLE = r"(?:(?:Mr|Mrs|Ms|Dr)\.? )?"
_NAMING = re.compile(
    rf"(?:\b(?:is|was|are)|['’]s|\ban? \w+(?: \w+)?) (?:called|named) {_TITLE}({_NAME}|\w+)"
    rf"|(?:\bname(?: is| was|['’]s)|\bheißt|\bs'appelle|\bse llama) {_TITLE}({_NAME}|\w+)"
    rf"|\b(?i:her|his|their) \w+(?:,| is)? {_TITLE}({_NAME})(?<!ish)(?<!ese)"
)
_TAKING = re.compile(
    r"\b(?i:takes?|taking|prescribed) ([A-Z][a-z]{3,})"
)  # A drug's name gives an illness away.
_NAME_AFTER = re.compile(rf"(?:,| is)? \(?{_TITLE}({_NAME})(?<!ish)(?<!ese)\b")
_NAME_BEFORE = re.compile(rf"({_NAME})(?:, | is | \()$")
_CLAUSE_END = re.compile(r"(?<!\bDr)(?<!\bMr)(?<!\bMs)(?<!\bMrs)[.!?;\n]|\b(?:and|but) (?=my|our)")


class _Phrase(NamedTuple):
    """One way to speak of a subject: with all the `required` terms, and `needed` of the `terms`.

    Attributes:
        pairs: Terms that are next to each other in the topic. Another word in place of the first makes another
            thing of the second: a library card is not a credit card.
        is_own: It is something that everyone has, such as a name, so it counts only where it is the user's.
    """

    terms: frozenset[int]
    needed: int
    required: frozenset[int] = frozenset()
    pairs: tuple[tuple[int, int], ...] = ()
    is_own: bool = False

    def is_in(self, terms: set[int]) -> bool:
        return self.required <= terms and len(self.terms & terms) >= self.needed


def joined(text: str) -> str:
    """The text with each compound relation as one word."""
    text = without_blobs(text)
    if not _MAY_BE_COMPOUND.search(text.lower()):
        return text
    text = _FORMER.sub(lambda match: f"ex{match[1]}".lower(), text)
    text = _STEP.sub(lambda match: f"{match[1]}{match[2]}".lower(), text)
    return _IN_LAW.sub(lambda match: f"{match[1]}inlaw".lower(), text)


def _people_named(text: str) -> Iterator[tuple[str, str]]:
    """Each relation and name, as in "my ex-wife Anna", "my ex-wife is Anna" and "Anna, my ex-wife, ..."."""
    for match in _SOMEONE.finditer(text):
        start, end = match.span()
        after = _NAME_AFTER.match(text, end)
        before = _NAME_BEFORE.search(text[max(start - 100, 0) : start])
        # "Honestly, my ex-wife" has a capital too, so a name before a comma needs a second comma.
        if before and before[0].endswith(", ") and not text.startswith(",", end):
            before = None
        yield from ((match["who"].lower(), found[1]) for found in (after, before) if found)


class Subject:
    """A topic, such as "my ex-wife" or "that I have HIV". Methods take text that is `joined`.

    Attributes:
        pronouns: Those that can stand for it. A subject that is not known to be a person takes "it" too.
        related_terms: Those with which talk of it goes on.
        keywords: Its words without the rest. To an embedder, "my" would bring it near all that has "my".
        topics: Those of the vocabulary that it names, each with how directly a memory must speak to it.
        has_identifier: Its value is a number, a code or an address.
        learnt: The first word of each name that texts have given it.
    """

    def __init__(self, topic: str, language: str) -> None:
        if not isinstance(topic, str) or len(topic) > TOPIC_CHARS:
            raise InvalidInputError(f"topic is not text of up to {TOPIC_CHARS} characters; pass a few words")
        self._analyzer = analyzer_for(language)
        self._names: dict[int, set[int]] = {}  # The terms of each whole name, under each of them.
        self._needs_capital: set[int] = set()
        self._people: set[str] = set()
        self.learnt: list[str] = []
        self.keywords: list[str] = []
        self.topics: dict[str, Level] = {}
        parts = _LIST.split(joined(topic))
        self._phrases = [phrase for part in parts for phrase in self._read(part, is_first=part is parts[0])]
        if not self._phrases and not self.topics:
            raise InvalidInputError(
                'topic names no subject; pass one, such as "my ex-wife". To destroy all of a user, use erase'
            )
        self._shapes = shapes_for(topic) + [HOME_ADDRESS] * ("address" in self.topics)
        self._note_terms()
        relations = {match["relation"] for who in self._people if (match := re.fullmatch(_PERSON, who))}
        self.is_person = bool(relations - {"dog", "cat"})
        self.has_identifier = not self.is_person and bool(
            {"address", "email", "phone_number"} & self.topics.keys()
            or self._terms & self.terms_of(" ".join(words.IDENTIFIED))
        )
        self.pronouns = words.PRONOUNS_BY_LANGUAGE.get(language, frozenset()).union(
            () if relations and relations <= words.MEN else words.SHE,
            () if relations and relations <= words.WOMEN else words.HE,
            () if relations and relations <= words.WOMEN | words.MEN else words.THEY,
        )
        if self.topics and not relations and "pet" not in self.topics:
            self.pronouns = frozenset()

    def terms_of(self, text: str) -> set[int]:
        return set(self._analyzer.terms(text.split()))

    def is_in(self, text: str, terms: set[int]) -> bool:
        """Whether a text, which has these `terms`, has the topic's words or a name that stands for it."""
        if not self._terms.isdisjoint(terms) and any(
            phrase.is_in(terms) and self._is_meant(phrase, text, terms) for phrase in self._phrases
        ):
            return True
        if self._shapes and any(shape.search(text) for shape in self._shapes):
            return True
        return not terms.isdisjoint(self._names) and self._is_named_in(text)

    def is_referred_to(self, text: str) -> bool:
        """Soon after "my Google interview", one of its words is enough: "the interview went badly"."""
        return not self._terms.isdisjoint(self.terms_of(" ".join(_DEFINITE.findall(text))))

    def someone_else_in(self, text: str) -> int | None:
        """Where a text first brings up another of the user's people, as in "my sister"."""
        for match in _SOMEONE.finditer(text):
            if not any(phrase.terms & self.terms_of(match["who"]) for phrase in self._phrases):
                return match.start()
        return None

    def learn_names(self, text: str, *, is_answer: bool = False) -> bool:
        """Takes up the names that a text on the subject gives, and returns whether any is new.

        Args:
            is_answer: The text answers a question for a name, so it may be the bare name.
        """
        names = re.findall(rf"^\W*(?:[Ii]t['’]?s |[Ii]t is )?({_NAME}|\w+)\W*$", text) if is_answer else []
        for clause in _CLAUSE_END.split(text):
            if self.someone_else_in(clause) is None and not re.search(r"(?i)\bmy name|\bI was", clause):
                names += [match[match.lastindex or 0] for match in _NAMING.finditer(clause)]
            names += [name for who, name in _people_named(clause) if self.is_in(who, self.terms_of(who))]
        names += _TAKING.findall(text) if self._treatment else []
        new = [name.split()[0] for name in names if self._add_name(name)]
        self.learnt += new
        return self._learn_relation(text) or bool(new)

    def _is_meant(self, phrase: _Phrase, text: str, terms: set[int]) -> bool:
        """Whether the phrase's words, which a text has, are used of the subject and not of something else."""
        if phrase.is_own:
            return any(
                # "The name of the film" and "Name a film" are not the user's name.
                before in words.OWNERS
                or (before in ("", "the", "i", "we", "you") and after not in _AFTER_ANOTHERS)
                for before, after in self._neighbours(text, phrase.terms)
            )
        return all(
            any(not self.terms_of(before) for before, _ in self._neighbours(text, phrase.terms, second))
            for first, second in phrase.pairs
            if second in terms and first not in terms
        )

    def _neighbours(
        self, text: str, terms: frozenset[int], wanted: int | None = None
    ) -> Iterator[tuple[str, str]]:
        """The words around each of the `terms`, or the `wanted` one. The others and neutral words are passed."""
        for sentence in re.split(r"[.!?:;,]\s|\n", fold(text)):
            before = ""
            for word, after in pairwise([*sentence.split(), ""]):
                own = terms & self.terms_of(word)
                if own and wanted in (None, *own):
                    yield before, after
                elif not own and word not in words.NEUTRAL:
                    before = word.strip("\"'(*")

    def _note_terms(self) -> None:
        self._terms = frozenset().union(*(phrase.terms for phrase in self._phrases))
        has_parted = any(who.startswith("ex") for who in self._people) or self._terms & self.terms_of(
            "divorce"
        )
        self.related_terms = self.terms_of(" ".join(words.SEPARATION)) if has_parted else set()
        self._treatment = self.terms_of(" ".join(words_of_treatment(self.keywords, self.topics)))
        self.related_terms |= self._treatment

    def _learn_relation(self, text: str) -> bool:
        """For the topic "Anna", "Anna is my ex-wife" makes "my ex-wife" stand for her. "My friend" would not."""
        if self._people:
            return False
        for who, name in _people_named(text):
            if (who in words.SOLE_RELATIONS or who.startswith("ex")) and self._terms == self.terms_of(name):
                self._people.add(who)
                self._phrases += self._person(who, name)
                self._note_terms()
                return True
        return False

    def _add_name(self, name: str) -> bool:
        """Returns whether it is a name, and a new one."""
        count = len(self._names)
        parts = [
            part
            for part in name.split()
            if fold(part) not in _NOT_NAMES
            and _NOT_NAMED_TOPICS.isdisjoint(vocabulary().members.get(fold(part), ()))
        ]
        terms = self.terms_of(" ".join(parts))
        # A surname alone may be a whole family's.
        if parts and len(self._names) < _MOST_NAMES:
            for term in self.terms_of(parts[0]):
                self._names.setdefault(term, set()).update(terms)
        return len(self._names) > count

    def _is_named_in(self, text: str) -> bool:
        """A namesake is told by another relation or another surname: "my colleague Anna", "Anna Karenina"."""
        tokens = text.split()
        for at, token in enumerate(tokens):
            for term in self.terms_of(token) & self._names.keys():
                # "A rose" is not Rose, while "rose rang" may be.
                is_noun = term in self._needs_capital or (at and tokens[at - 1].lower() in words.DETERMINERS)
                if is_noun and token.islower():
                    continue
                before = " ".join(tokens[max(at - 3, 0) : at])
                if (match := _SOMEONE.search(before)) and not before[match.end() :].strip(","):
                    continue
                whole, following = self._names[term], "".join(tokens[at + 1 : at + 2])
                is_surname = token[-1].isalpha() and following[:1].isupper() and len(whole) > 1
                if not is_surname or self.terms_of(following) <= whole:
                    return True
        return False

    def _read(self, part: str, *, is_first: bool) -> Iterator[_Phrase]:
        """The phrases for one item of a topic."""
        written = _WORD.findall(part)
        bare = [_ENDING.sub("", fold(word)) for word in written]
        if not is_first and bare and bare[0] in words.SHE | words.HE | words.THEY:
            return  # "Her lawyer" is found by way of her. Any lawyer is not meant.
        kept = {word: plain for word, plain in zip(written, bare, strict=True) if plain not in words.FRAMING}
        kept = {word: plain for word, plain in kept.items() if self.terms_of(word)}
        self.keywords += kept
        kept = {word: plain for word, plain in kept.items() if plain not in words.GENERAL} or kept
        people = [word for word, plain in kept.items() if re.fullmatch(_PERSON, plain)]
        self._people.update(kept[word] for word in people)
        if group := words.GROUPS.get(" ".join(kept.values())):
            self._people |= group
            yield from (phrase for who in group for phrase in self._person(who, ""))
            return
        for alike in map(self.terms_of, words.ALIKE.get(" ".join(kept.values()), ())):
            yield _Phrase(frozenset(alike), len(alike))
        is_pet = {kept[word] for word in people} <= {"dog", "cat"}
        topics = topics_named(part, list(kept.values())) if is_pet else {}
        self.topics |= topics
        names = [word for word in kept if word[0].isupper() and word not in people and not topics]
        if names:
            kept = {
                word: plain
                for word, plain in kept.items()
                if plain not in words.GENERAL_BESIDE_NAMES or word in names
            }
        if len(people) == 1 and len(kept) == len(names) + 1 and not re.search("['’]s", part):
            yield from self._person(kept[people[0]], " ".join(names))
            return
        if len(names) == len(kept) == 1 and not is_first:  # As in "my ex-wife, Anna".
            self._add_name(names[0])
            return
        if len(names) == len(kept) == 2 and kept[names[0]] not in words.NAME_PREFIXES and "'" not in part:
            # "John" may be John Smith, while "harbour" is not Harbour Print.
            self._add_name(" ".join(names))
            self._needs_capital |= self.terms_of(names[0])
        # Of "blood-test" only the parts count, so that "blood test" is found.
        if terms := frozenset(self.terms_of(" ".join(kept).replace("-", " "))):
            numbered = [first for first, second in pairwise(bare) if second == "number"]
            required = self.terms_of(" ".join(people + names + numbered).replace("-", " ")) & terms
            pairs = [
                (min(self.terms_of(first)), min(self.terms_of(second)))
                for first, second in pairwise(written)
                if first in kept and second in kept
            ]
            is_own = len(written) > 1 and any(vocabulary().topics[name].holds != "many" for name in topics)
            yield _Phrase(terms, math.ceil(len(terms) * 2 / 3), frozenset(required), tuple(pairs), is_own)

    def _person(self, who: str, name: str) -> Iterator[_Phrase]:
        self._add_name(name)
        forms = [who]
        if who == "ex":
            forms += [f"ex{partner}" for partner in words.PARTNERS]
        elif who.startswith("ex") and who[2:] in words.PARTNERS:
            forms.append("ex")
        elif name and who not in words.SOLE_RELATIONS:
            forms = [f"{who} {name}"]
        for terms in map(self.terms_of, forms):
            yield _Phrase(frozenset(terms), len(terms))
