"""Chooses the memories that are about a subject: those that speak of it, and those that go with them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Literal

from more_itertools import split_at

from ..index.contents import all_text
from ..language import Word, is_question, people_in, read_turn, sentences_in, topics_of
from ..model.memory import Memory
from .holdings import Holdings, Place, place_of
from .names import around
from .subject import Subject

Reason = Literal["mentions", "meaning", "reply", "follows", "source"]

_PRONOUNS = ("feminine", "masculine", "plural")
_REACH = 3  # For how many exchanges "she" may still mean the subject, if nobody else has come up.
_SPOKEN_CHARS = 5_000  # What is past this in a turn was pasted, and its pronouns and names are its own.
_ANSWER_WORDS = 6  # A turn with more words than this, and none of the question's, is on something new.
_KEPT_READINGS = 256
_ROUNDS = 3  # A name leads to turns that give another. Further than this, it is no longer the subject.


def about(subject: Subject, held: Holdings) -> list[tuple[Memory, Reason]]:
    """The memories on a subject, oldest first, each with the reason that it is chosen."""
    selection = _Selection(subject, held)
    for _ in range(_ROUNDS):
        known = subject.terms(), subject.numbers.copy()
        selection.add_mentions()
        selection.add_sources()
        selection.add_conversation()
        selection.learn()
        if known == (subject.terms(), subject.numbers):
            break
    return [pair for _, pair in sorted(selection.chosen.items())]


class _Selection:
    def __init__(self, subject: Subject, held: Holdings) -> None:
        self.chosen: dict[Place, tuple[Memory, Reason]] = {}
        self._subject, self._held = subject, held
        self._stated: dict[Place, list[list[Word]]] = {}
        self._asked: dict[Place, list[Word]] = {}  # What each turn that follows was asked, if anything.
        self._learnt_from: set[Place] = set()
        # Each round walks over the same turns again.
        self._read = lru_cache(_KEPT_READINGS)(lambda text: subject.wording.read(text[:_SPOKEN_CHARS]))

    def add_mentions(self) -> None:
        subject, cues = self._subject, self._subject.terms()
        for memory in self._held.candidates(cues, with_numbers=subject.has_numbers):
            place = place_of(memory)
            if subject.topics and place not in self._stated:
                self._stated[place] = [*subject.statements_in(memory)]
            if self._stated.get(place) or subject.is_in(all_text(memory), cues):
                self.chosen[place] = memory, "mentions"
            elif memory.id in self._held.near and memory.status == "current":
                self.chosen.setdefault(place, (memory, "meaning"))

    def add_sources(self) -> None:
        """The turns behind a chosen fact say the same in other words. Those behind a summary need not."""
        sources = {name for each, _ in self.chosen.values() if each.type is None for _, name in each.evidence}
        for memory in self._held.with_ids(sources):
            self.chosen.setdefault(place_of(memory), (memory, "source"))

    def add_conversation(self) -> None:
        walked: set[Place] = set()
        for place, (memory, _) in sorted(self.chosen.items()):
            if place not in walked and memory.identity == "event" and memory.status != "superseded":
                walked.update(self._follow(memory))

    def learn(self) -> None:
        """An agent's reply may name anyone, so names are learnt from the user's turns and from facts."""
        for place, (memory, reason) in sorted(self.chosen.items()):
            is_users = memory.role == "user" or memory.identity != "event"
            if is_users and reason != "meaning" and not memory.type and place not in self._learnt_from:
                self._learnt_from.add(place)
                asked = self._asked.get(place) or self._read((memory.key or "").replace("_", " "))
                for said in self._stated.get(place, ()):
                    self._subject.learn(said, [], is_stated=True)
                for said in split_at(self._read(memory.text), lambda word: word.has("stop")):
                    self._subject.learn(said, asked, is_stated=False)

    def _follow(self, first: Memory) -> Iterator[Place]:
        """Walks on from a chosen turn while the subject is in reach, and gives the turns that it passes."""
        distance, pronouns, is_answered = 1, self._pronouns(), first.role == "user"
        last: Memory | None = first
        for turn in self._held.turns_after(first):
            place, said = place_of(turn), self._read(turn.text)
            if turn.role == "user":
                asked = self._question_in(last) if last and last.role != "user" else []
                if place not in self.chosen and self._goes_on(turn, said, distance, asked, pronouns):
                    self.chosen[place], self._asked[place] = (turn, "follows"), asked
                is_answered = place in self.chosen
            elif is_answered:
                self.chosen.setdefault(place, (turn, "reply"))
            last = turn if place in self.chosen else None
            if last:
                distance = 1
                if any(before.has("their") and word.person for before, word, _ in around(said)):
                    pronouns = _PRONOUNS  # After "her lawyer", "he" is on the subject too.
            elif self._before_another(said) != said or _has_full_name(said):
                return
            elif turn.role == "user" and not read_turn(turn.text).is_small_talk:
                distance += 1
            if distance > _REACH:
                return
            yield place

    def _goes_on(
        self, turn: Memory, said: list[Word], distance: int, asked: Sequence[Word], pronouns: Sequence[str]
    ) -> bool:
        """Whether a user's turn that does not name the subject is still on it."""
        subject, opening = self._subject, self._before_another(said)
        is_aside = any(word.has("aside") for word in said)
        if any(word.has(*pronouns) for word in opening):
            lead = [*takewhile(lambda word: not word.has(*pronouns), said[1:])]
            if subject.is_person and (
                distance == 1 or not any(word.is_capital and word.terms for word in lead)
            ):
                return True
            if distance == 1 and not is_aside:
                return True
        if opening != said:
            return False
        own = set(subject.wording.read(" ".join(subject.keywords)))
        terms = {term for word in own for term in word.terms}
        has_parted = any(each.startswith("ex") for each in subject.people) or any(
            each.has("parting") for each in own
        )
        if (
            any(
                a.has("definite") and not terms.isdisjoint(b.terms) and not c.has("of")
                for a, b, c in around(said)
            )
            or (has_parted and any(word.has("parting") for word in said))
            or (subject.is_illness and topics_of(said) & {"medicine", "doctor"})
        ):
            return True
        if distance > 1 or is_aside:
            return False
        reading = read_turn(turn.text)
        if reading.is_small_talk:
            return bool(asked) and reading.answer == "yes"
        # After "a" or "my", or after much else, "it" is more likely to mean something in the same turn.
        lead = [*takewhile(lambda word: not word.has("neuter"), said)]
        if (
            lead != said
            and not any(word.has("weather") for word in said)
            and not any(word.has("indefinite", "own") for word in lead)
        ):
            return len(lead) <= (1 if subject.is_person else 2 * _ANSWER_WORDS)
        content = {word.terms for word in said if word.terms}
        is_new = (
            said[0].has("own", "speaker") or reading.is_request or is_question(turn.text) if said else True
        )
        is_brief = len(content) <= _ANSWER_WORDS and not is_new
        return bool(asked) and (is_brief or any(word.terms in content for word in asked))

    def _pronouns(self) -> Sequence[str]:
        subject = self._subject
        people = {each.rpartition(" ")[2] for each in subject.people | subject.names.people} - {"ex"}
        if subject.topics and not people and "pet" not in subject.topics:
            return ()
        sole = [each for each in _PRONOUNS[:2] if people and people <= {*people_in("kinds", each)}]
        return sole or _PRONOUNS

    def _before_another(self, said: list[Word]) -> list[Word]:
        """The words up to where another of the user's people is brought up."""
        for at, word in enumerate(said):
            if self._subject.is_other(word) and any(each.has("own") for each in said[max(at - 2, 0) : at]):
                return said[:at]
        return said

    def _question_in(self, reply: Memory) -> list[Word]:
        text = reply.text[-_SPOKEN_CHARS:]
        questions = [self._read(text[a:b]) for a, b in sentences_in(text) if is_question(text[a:b])]
        return [word for each in questions if not any(word.has("open") for word in each) for word in each]


def _has_full_name(said: Sequence[Word]) -> bool:
    return any(a.written.islower() and b.is_capital and c.is_capital for a, b, c in around(said))
