"""What a topic means in words, and which texts speak of it."""

from collections.abc import Iterator, Sequence, Sized
from itertools import dropwhile, pairwise
from typing import NamedTuple

from more_itertools import split_at

from ..index.contents import numbers_in
from ..index.reading import to_read
from ..language import (
    LASTING,
    Word,
    Wording,
    may_be_name,
    people_in,
    read_turn,
    subject_called,
    terms_of,
    topic_names,
    topics_of,
    topics_that_are,
    words_like,
)
from ..model.errors import InvalidInputError
from ..model.memory import Memory
from .names import Names, around, identifiers_in

TOPIC_CHARS = 1_000
_GRAMMAR = ("own", "speaker", "definite", "indefinite", "copula", "framing")
_OWNED_WORDS = 4  # How far after "my" or "you" a word is still said of the user.


class _Phrase(NamedTuple):
    """Words that a text must have: two thirds of them, with every name, and one from each side of a preposition.

    Attributes:
        is_common: Everyone has one, as with a name, so it counts only where it is the user's.
    """

    parts: Sequence[Sequence[Word]]
    is_common: bool = False

    def is_in(self, said: Sequence[Word], terms: set[int]) -> bool:
        people = {each.person for each in said}

        def has(word: Word) -> bool:
            if word.has("time") and len(self.parts) > 1 and not any(each.has("time") for each in said):
                return True  # A thing is often told of without its date.
            if word.person:
                return word.person in people
            return _is_most(terms.intersection(word.terms), set(word.terms))

        wanted = [word for part in self.parts for word in part]
        missing = [word for word in wanted if not has(word)]
        is_most = _is_most(set(wanted) - set(missing), set(wanted))
        if not is_most or not all(any(map(has, part)) for part in self.parts):
            return False
        if any(word.is_capital or word.person or self.is_common for word in missing):
            return False
        # Another word in place of the first makes another thing of the second: a library card is no credit card.
        seconds = [b for part in self.parts for a, b in pairwise(part) if a in missing]
        if not all(any(not before.terms for before, _ in _beside(said, [each])) for each in seconds):
            return False
        return not self.is_common or any(
            before.has("own", "your")
            or (
                before.has("stop", "definite", "speaker", "addressee")
                and not after.has("of", "indefinite", "own")
            )
            for before, after in _beside(said, wanted)
        )


class Subject:
    """A topic, such as "my ex-wife" or "that I have HIV", with what has been learnt of it.

    Attributes:
        keywords: Its words without the rest. To an embedder, "my" would bring it near all that has "my".
        topics: Those of search on which a statement tells of it. On the `numbered`, one with a number does.
    """

    def __init__(self, topic: str, language: str) -> None:
        if not isinstance(topic, str) or len(topic) > TOPIC_CHARS:
            raise InvalidInputError(f"topic is not text of up to {TOPIC_CHARS} characters; pass a few words")
        self.language, self.wording, self.names = language, Wording(topic, language), Names()
        self.keywords: list[str] = []
        self.people: set[str] = set()
        self.topics: set[str] = set()
        self.numbered: set[str] = set()
        self._phrases: list[_Phrase] = []
        self._shapes: set[str] = set()
        self.numbers: set[str] = set()
        self._is_identified = self._is_named = self.is_person = False
        items = split_at(self.wording.read(topic), lambda word: word.has("comma", "stop", "and"))
        for number, item in enumerate(filter(None, items)):
            # "Her lawyer" is found by way of her. Any lawyer is not meant.
            if not (number and item[0].has("their")):
                self._read(item, is_first=not number)
        if not (self._phrases or self.topics or self.people or self.names):
            raise InvalidInputError(
                'topic names no subject; pass one, such as "my ex-wife". To destroy all of a user, use erase'
            )
        named = self.topics | topics_of(self.wording.read(" ".join(self.keywords)))
        self.is_illness = not named.isdisjoint(("condition", "therapy"))

    @property
    def has_numbers(self) -> bool:
        return bool(self._shapes or self.numbers)

    @property
    def has_value(self) -> bool:
        """Whether it has one value at a time, as an address or an employer does."""
        return (self._is_named or self._is_identified) and not self.is_person

    def terms(self) -> set[int]:
        """A text that `is_in` finds has one of these, or else a number."""
        said = [word for phrase in self._phrases for part in phrase.parts for word in part]
        people = self.people | {word.person for word in said if word.person}
        terms = {term for word in said for term in word.terms} | self.names.terms(self.language)
        return terms.union(
            terms_of(" ".join(self.numbered), self.language), *map(self.wording.terms_for, people)
        )

    def is_in(self, text: str, cues: set[int]) -> bool:
        """Whether a text has the topic's words, or a name or a value that stands for it. `cues` are its `terms`."""
        for groups in numbers_in(text) if self.has_numbers else ():
            shape = " ".join(str(len(each)) for each in groups)
            if shape in self._shapes or _last_digits(groups) in self.numbers:
                return True
        if cues.isdisjoint(terms := set(terms_of(text, self.language))):
            return False
        said = self.wording.read(text)
        if any(word.person in self.people and not before.has("whose") for before, word, _ in around(said)):
            return True
        return any(each.is_in(said, terms) for each in self._phrases) or self.names.are_in(
            said, self.is_other
        )

    def statements_in(self, memory: Memory) -> Iterator[list[Word]]:
        """The sentences that tell of the user on one of its topics."""
        text, voice = to_read(memory) if self.topics else ("", "fact")
        for sentence in read_turn(text, "fact" if voice == "agent" else voice).sentences if text else ():
            said = self.wording.read(text[sentence.start : sentence.end])
            listed, has_number = topics_of(said), any(word.plain[:1].isdigit() for word in said)
            owners = ("your", "addressee") if voice == "agent" else ("own",)
            owned = [
                said[at : at + _OWNED_WORDS]
                for at, (before, word, _) in enumerate(around(said))
                if word.has(*owners) and not before.has("if")
            ]
            is_on = any(self.topics & topics_of(each) for each in owned)
            if voice != "agent" and sentence.lasting >= LASTING:
                # The classifier is misled by ambiguous words, and by a verb that it knows from talk of health.
                unsure = topics_that_are("safety") if sentence.health < LASTING else set()
                is_ambiguous = any(word.has("ambiguous") for word in said)
                told = listed if is_ambiguous else listed | sentence.topics - unsure
                numbered = self.numbered & {*told, *(word.plain for word in said)}
                is_on |= bool(self.topics & told or (has_number and numbered))
            is_anothers = any(map(self.is_other, said[:_OWNED_WORDS]))
            if is_on and (not is_anothers or any(word.has("speaker") for word in said)):
                yield said

    def is_other(self, word: Word) -> bool:
        """Whether it is a word for another of the user's people."""
        return bool(word.person) and word.person not in self.people | self.names.people

    def learn(self, said: Sequence[Word], asked: Sequence[Word], *, is_stated: bool) -> None:
        """Takes up the names and values in the user's sentence on the subject, which may answer what was `asked`."""
        self.names.learn(
            said, self.people, self.is_other, is_answer=any(each.has("naming", "calling") for each in asked)
        )
        for person in self.names.people_of(said) if not self.is_person else ():
            if person.startswith("ex") or person in people_in("kinds", "sole"):
                self._add_person(person)
        if (self._is_named and is_stated) or self.is_illness:
            self.names.learn_values(said)
        texts = (" ".join(each.written for each in some) for some in (said, asked))
        if self._is_identified and (is_stated or any(self.is_in(each, self.terms()) for each in texts)):
            text = " ".join(each.written or ";" for each in said)
            self.numbers.update([*map(_last_digits, numbers_in(text))][:1])
            self._phrases += [
                each for some in identifiers_in(said) if (each := _Phrase([some])) not in self._phrases
            ]

    def _read(self, written: Sequence[Word], *, is_first: bool) -> None:
        # Capitals make an acronym of a word such as "it".
        item = [
            word for word in written if not word.has(*_GRAMMAR) or (word.written.isupper() and word.terms)
        ]
        kept = [
            word for word in item if word.person or (word.terms and not word.has("link", "title", "their"))
        ]
        self.keywords += [word.written for word in kept]
        leading = [a for a, b in pairwise(written) if a.has("incidental") and b.has("link")]
        kept = [word for word in kept if not word.has("general") and word not in leading] or kept
        self._is_identified |= any(word.has("identified") for word in kept)
        if self._read_listed(item, kept):
            return
        names = [word for word in kept if word.is_capital and not word.person]
        if names:
            kept = [word for word in kept if word in names or not word.has("incidental")]
        people = [word for word in kept if word.person]
        if len(people) == 1 and not any(word.has("whose") for word in kept):
            # In lower case, a name is told by its place after the relation.
            names = names or [each for each in kept[kept.index(people[0]) + 1 :] if may_be_name(each, Word())]
            if len(kept) == len(names) + 1:
                self._add_person(people[0].person, names)
                return
        if (
            kept == names
            and len(names) < 3
            and any(written[at : at + len(names)] == names for at in range(len(written)))
        ):
            # "John" may be John Smith, while "new" is not New York.
            name = [
                *dropwhile(lambda each: is_first and each.has("common") and not each.has("first_name"), names)
            ]
            if name and may_be_name(name[0], Word()):
                self.names.add(name, is_subject=True)
                if len(names) == 1:
                    return
        parts = [
            [each for each in part if each in kept] for part in split_at(item, lambda word: word.has("link"))
        ]
        self._phrases += [_Phrase([*filter(None, parts)])] if kept else []
        self._add_words(words_like(kept[0].plain) if len(kept) == 1 else ())

    def _read_listed(self, item: Sequence[Word], kept: Sequence[Word]) -> bool:
        """Whether it names the whole of an everyday subject, as "my allergies" does and "my peanut allergy" not."""
        bare = [word for word in item if not word.has("general", "neutral")]
        spellings = (" ".join(each.plain for each in some) for some in (item, bare))
        entry = next(filter(None, map(subject_called, spellings)), None)
        if entry is None and len(kept) == 1 and not kept[0].person:
            topics = [name for name in topic_names() if terms_of(name, self.language) == [*kept[0].terms]]
            entry = {"topics": topics[0]} if topics else None
        if entry is None:
            return False
        self.topics.update(entry.get("topics", "").split())
        self.numbered.update(entry.get("numbered", "").split())
        self._shapes.update(filter(None, map(str.strip, entry.get("shapes", "").split(","))))
        self._is_identified |= "identified" in entry
        self._is_named |= "named" in entry
        self._phrases += [_Phrase([kept], "common" in entry)] if kept else []
        self._add_words(entry.get("words", "").split(","))
        return True

    def _add_words(self, phrases: Sequence[str]) -> None:
        self._phrases += [_Phrase([self.wording.read(each)]) for each in phrases if each]

    def _add_person(self, person: str, name: Sequence[Word] = ()) -> None:
        partners = ["partner", *people_in("groups", "partner")]
        people = {person, *people_in("groups", person)}
        if person == "ex":
            people.update(f"ex {each}" for each in partners)
        elif person.startswith("ex ") and person[3:] in partners:
            people.add("ex")
        is_sole = person.rpartition(" ")[2] in ("ex", *people_in("kinds", "sole"))
        (self.people if is_sole or not name else self.names.people).update(people)
        self.names.add(name)
        if person in people_in("kinds", "pet"):
            self.topics.add(person)
        else:
            self.is_person = True


def _is_most(some: Sized, of: Sized) -> bool:
    return 3 * len(some) >= 2 * len(of)


def _beside(said: Sequence[Word], wanted: Sequence[Word]) -> Iterator[tuple[Word, Word]]:
    """The words around each of the `wanted`. The others of those, and neutral words, are passed over."""
    terms, before = {term for each in wanted for term in each.terms}, Word()
    for _, word, after in around(said):
        if not terms.isdisjoint(word.terms):
            yield before, after
        elif not word.has("neutral"):
            before = word


def _last_digits(groups: Sequence[str]) -> str:
    """They are the same with or without a country's and an area's code."""
    return "".join(groups)[-7:]
