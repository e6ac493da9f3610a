"""Chooses the memories that are about a subject: those that speak of it, and those that go with them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from more_itertools import split_before

from ..index.analysis import fold
from ..index.clauses import clauses_of
from ..index.small_talk import is_assent, is_small_talk
from ..model.memory import Memory
from . import words
from .contents import all_text
from .stated import statements_on
from .subject import Subject, joined
from .values import Values

Reason = Literal["mentions", "meaning", "reply", "follows", "source"]

_PRONOUN_REACH = 3  # For how many exchanges "she" may still mean the subject, if nobody else has come up.
_SPOKEN_CHARS = 5_000  # What is past this in a turn was pasted, and its pronouns and names are its own.
_ANSWER_TERMS = 6  # A turn with more terms than this, and none of the question's, is on something new.
_NAME_ROUNDS = 3  # A name leads to turns that give another. Further than this, it is no longer the subject.

_TOKEN = re.compile(r"彼女|(?<!其)[她他]|[^\W她他]+")
_NEW_SUBJECT = re.compile(
    r"(?i)\b(?:anyway|by the way|btw|unrelated|separately|(?:an)?other (?:thing|news|question|note|topic)"
    r"|different (?:note|topic|question|subject)|chang\w+ (?:the|of) (?:subject|topic)|moving on)\b"
)
_REQUEST = re.compile(
    r"(?i)[?？]|^\W*(?:also|now|please|i|i'm|im|my|we|our|what|how|where|when|who|can|could|book|find|give|help"
    r"|make|order|play|recommend|remind|set|show|suggest|tell|translate|write)\b"
)
_OPEN_QUESTION = re.compile(r"(?i)\b(?:anything else|what else|(?:can|may) I (?:help|do|assist))\b")
_FULL_NAME = re.compile(r"[a-z] [A-Z][a-z]+ [A-Z][a-z]")
_QUESTION = re.compile(r"[^.!?？。\n]{1,300}[?？]")
_LEADING_IT = re.compile(
    r"(?i)^\W*(?:(?:and|but|so|well|yes|yeah|no),? )?(?:it|that|this)(?:['’]s| was| is| has)\b"
)
_THEIR_SOMEONE = re.compile(rf"(?i)\b(?:her|his|their) (?:\w+ )?(?:{'|'.join(sorted(words.RELATIONS))})\b")
_IT = re.compile(r"(?i)\bit\b")
_EMPTY_IT = re.compile(
    r"(?i)\b(?:time|day|date) is it\b|\bis it (?:going to|possible|true)\b|\bit (?:takes?|rain|snow)\b"
    r"|\bit(?:['’]s| is| was) (?:my|raining|snowing|sunny|cold|hot|late|time|an? \w+ (?:day|morning|evening))\b"
)


def about(
    subject: Subject, memories: Sequence[Memory], near: Collection[str] = ()
) -> list[tuple[Memory, Reason]]:
    """The memories on a subject, oldest first, each with the reason that it is chosen.

    Args:
        memories: All that a scope holds, hidden versions too.
        near: The ids of those that are near the topic in meaning.
    """
    selection = _Selection(subject, sorted(memories, key=lambda each: (each.time, each.order)))
    selection.add_statements()
    for _ in range(_NAME_ROUNDS):
        selection.add_mentions(near)
        selection.add_sources()
        selection.add_conversation()
        if not selection.learn_names():
            break
    return [(selection.memories[at], reason) for at, reason in sorted(selection.chosen.items())]


class _Selection:
    """Memories are given by their position, as the versions of one share an id."""

    def __init__(self, subject: Subject, memories: Sequence[Memory]) -> None:
        self.memories = memories
        self.chosen: dict[int, Reason] = {}
        self._subject = subject
        self._texts = [joined(all_text(memory)) for memory in memories]
        self._terms = [
            tuple(subject.terms_of(text)) for text in self._texts
        ]  # Sets would take far more room.
        self._values = Values()
        self._questions: dict[int, str] = {}  # What each turn that follows was asked, if anything.
        self._sessions: dict[str | None, list[int]] = defaultdict(list)
        for at, memory in enumerate(memories):
            if memory.identity == "event" and memory.status != "superseded":
                self._sessions[memory.session_id].append(at)

    def add_statements(self) -> None:
        """Those that tell what the topic asks for, in other words."""
        for at, memory in enumerate(self.memories if self._subject.topics else ()):
            for clause, names in statements_on(memory, self._subject.topics):
                self.chosen[at] = "mentions"
                self._values.add_names(names)
                if self._subject.has_identifier:
                    self._values.add_identifier(clause)

    def add_mentions(self, near: Collection[str]) -> None:
        subject, has_values = self._subject, bool(self._values)
        for at, (memory, text) in enumerate(zip(self.memories, self._texts, strict=True)):
            if subject.is_in(text, set(self._terms[at])) or (has_values and self._has_value(text)):
                self.chosen[at] = "mentions"
            # To an embedder one person is much like another, so people are found by words alone.
            elif memory.id in near and memory.status == "current" and not subject.is_person:
                self.chosen.setdefault(at, "meaning")

    def add_sources(self) -> None:
        """The turns behind a chosen fact say the same in other words. Those behind a summary need not."""
        facts = [self.memories[at] for at in self.chosen if self.memories[at].type is None]
        sources = {name for fact in facts for _, name in fact.evidence}
        for at, memory in enumerate(self.memories):
            if memory.id in sources:
                self.chosen.setdefault(at, "source")

    def add_conversation(self) -> None:
        for turns in self._sessions.values():
            if not self.chosen.keys().isdisjoint(turns):
                self._follow(split_before(turns, lambda at: self.memories[at].role == "user"))

    def learn_names(self) -> bool:
        """An agent's reply may name anyone, so names are learnt from the user's turns and from facts."""
        subject, values, is_new = self._subject, len(self._values), False
        for at, reason in self.chosen.items():
            memory, text = self.memories[at], self._texts[at][:_SPOKEN_CHARS]
            if reason == "meaning" or (memory.role != "user" and memory.identity == "event"):
                continue
            question = self._questions.get(at, "")
            is_new |= subject.learn_names(text, is_answer="name" in question or "called" in question)
            if subject.has_identifier and not memory.type:
                # "It is 555 0100" is on the subject by its key, or by what was asked.
                label = f"{question} {(memory.key or '').replace('_', ' ')}"
                for clause in (text[each.body : each.end] for each in clauses_of(text)):
                    if any(subject.is_in(each, subject.terms_of(each)) for each in (clause, label.strip())):
                        self._values.add_identifier(clause)
        return is_new or len(self._values) > values

    def _has_value(self, text: str) -> bool:
        """Others may live in the user's town, or work for their employer."""
        return self._values.has_identifier(text) or (
            self._values.has_name(text) and self._subject.someone_else_in(text) is None
        )

    def _follow(self, exchanges: Iterator[list[int]]) -> None:
        """Walks one session. An exchange is a turn of the user's and the replies to it."""
        distance, question = _PRONOUN_REACH + 1, ""  # How many exchanges back the subject was last spoken of.
        pronouns = self._subject.pronouns
        for exchange in exchanges:
            first, *replies = exchange
            text = self._texts[first][:_SPOKEN_CHARS]
            if first not in self.chosen and self._goes_on(text, distance, question, pronouns):
                self.chosen[first] = "follows"
                self._questions[first] = question
            if first in self.chosen:
                for at in replies:
                    self.chosen.setdefault(at, "reply")
            if not self.chosen.keys().isdisjoint(exchange):
                distance = 1
                if _THEIR_SOMEONE.search(text):  # After "her lawyer", "he" is on the subject too.
                    pronouns |= words.SHE | words.HE | words.THEY
            elif self._subject.someone_else_in(text) is not None or any(
                _FULL_NAME.search(self._texts[at]) for at in exchange
            ):
                distance = _PRONOUN_REACH + 1
            elif not is_small_talk(text):
                distance += 1
            asked = (
                _QUESTION.findall(self._texts[exchange[-1]][-_SPOKEN_CHARS:])
                if replies and replies[-1] in self.chosen
                else []
            )
            question = " ".join(each for each in asked if not _OPEN_QUESTION.search(each))

    def _goes_on(self, text: str, distance: int, question: str, pronouns: frozenset[str]) -> bool:
        """Whether a user's turn that does not name the subject is still on it.

        Args:
            question: What the turn before asked about the subject, if anything.
        """
        subject = self._subject
        if distance > _PRONOUN_REACH:
            return False
        other = subject.someone_else_in(text)
        has_pronoun = not pronouns.isdisjoint(_TOKEN.findall(fold(text[:other])))
        if has_pronoun and (distance == 1 or (subject.is_person and not _names_someone(text))):
            return subject.is_person or not _NEW_SUBJECT.search(text)
        if other is None and (subject.related_terms & subject.terms_of(text) or subject.is_referred_to(text)):
            return True
        if distance > 1 or other is not None or _NEW_SUBJECT.search(text):
            return False
        if is_small_talk(text):
            return bool(question) and is_assent(text)
        if (_LEADING_IT if subject.is_person else _IT).search(text) and not _EMPTY_IT.search(text):
            return subject.is_person or _is_it_early(text, subject)
        terms = subject.terms_of(text)
        is_brief = len(terms) <= _ANSWER_TERMS and not _REQUEST.search(text)
        return bool(question) and (is_brief or not terms.isdisjoint(subject.terms_of(question)))


def _is_it_early(text: str, subject: Subject) -> bool:
    """After "a" or "my", or after much else, "it" is more likely to mean something in the same turn."""
    before = _IT.split(text, maxsplit=1)[0]
    return len(subject.terms_of(before)) <= _ANSWER_TERMS and not re.search(r"(?i)\b(?:an?|my|our)\b", before)


def _names_someone(text: str) -> bool:
    """Whether a name comes before any pronoun, which may then stand for it."""
    before = re.split(r"(?i)\b(?:s?he|her|him|his|they|them|their)\b", text, maxsplit=1)[0]
    return bool(re.search(r"[a-z] [A-Z][a-z]", before))
