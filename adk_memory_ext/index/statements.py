"""Reads a memory clause by clause, for what its speaker states about themselves, their people and their things."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..ingest.attachments import without_attachments
from ..model.memory import Memory
from . import grammar
from .claims import Claim, Level, claims_in
from .clauses import Clause, Mood, clauses_of
from .passages import passages_of
from .small_talk import is_small_talk
from .tokens import NAMES_DAY, tokenizer

MOST_STATEMENTS = 7
"""The most statements of one passage that have a vector of their own. The count is stored in three bits."""

# People put what is theirs before or after what they paste, so the middle of a long text is only indexed.
_READ_CHARS = 20_000
# A model's long answer is found through the user's turn and by its words. Embedding it all would take most of the time.
_AGENT_CHARS = 400
_SHORTEST_STATEMENT = 3
_TRAITS = (1 << grammar.BITS) - 1 | NAMES_DAY
_OF_ANOTHER = re.compile(r"my#\S* (?:\S*#modifier#\S* )?\S*#relation#")
_THE_USER = re.compile(r"\b(?:the )?user(?P<owns>['’]s)?\b|^(?:their|his|her)\b(?P<their>)", re.IGNORECASE)
_PREDICATE = re.compile(
    r"(?i)(?:is|has|was|does\S*|can\S*|lives|works|drives|speaks|owns|uses|takes|eats|plays)\b"
)


class Statement(NamedTuple):
    """A stated clause.

    Attributes:
        traits: Its bits of `grammar`, and `NAMES_DAY`.
        is_own: It is about the speaker, or something of theirs, and not about another person.
    """

    clause: Clause
    traits: int
    is_own: bool
    claims: Sequence[Claim]


def is_users_turn(memory: Memory) -> bool:
    return memory.identity == "event" and memory.role == "user"


def is_personal_fact(memory: Memory) -> bool:
    """It was stored as true of the user, as a record, a summary or a document's section is not."""
    return memory.identity != "event" and not memory.type and "document" not in memory.metadata


def clauses_by_passage(text: str, spans: Sequence[tuple[int, int]]) -> list[list[Clause]]:
    """The clauses that begin in each passage, cut at its end. Quoted text may go on through several."""
    said = without_attachments(text)
    if len(spans) == 1 and spans[0] == (0, len(said)):
        return [clauses_of(text)]
    head = clauses_of(said[:_READ_CHARS])
    if len(said) < len(text):
        head.append(Clause(len(said), len(said), len(text), Mood.QUOTED))
    found = []
    for start, end in spans:
        if end <= _READ_CHARS:
            clauses = [each for each in head if each.start < end and start < each.end]
        elif end == spans[-1][1] and head and head[-1].mood is not Mood.QUOTED:
            clauses = [
                Clause(a + start, b + start, c + start, mood, implied)
                for a, b, c, mood, implied in clauses_of(text[start:end])
            ]
        else:
            clauses = [Clause(start, start, end, Mood.QUOTED)]
        found.append(
            [
                each._replace(
                    start=max(each.start, start), body=max(each.body, start), end=min(each.end, end)
                )
                for each in clauses
            ]
        )
    return found


def read_statement(
    text: str, clause: Clause, levels: dict[str, Level], *, is_fact: bool = False
) -> Statement:
    """Also raises the `levels` of the topics that it speaks to."""
    reader = tokenizer()
    said = text[clause.body : clause.end]
    words = (_in_first_person(said) if is_fact else said).split()
    if clause.implied:
        words.insert(0, "i")
    mask = reader.mask_of(words)
    is_own, claims = bool(mask & grammar.SELF) or is_fact, []
    if mask & grammar.OWNS or reader.rules_for(mask) or (mask & grammar.NUMBER and words[0].lower() == "the"):
        tokens = reader.tokens_of(words, mask)
        if " i#" not in tokens and " me#" not in tokens and _OF_ANOTHER.match(tokens):
            is_own = False
        claims = claims_in(tokens, mask, levels)
    level = Level.OWN if is_own else Level.MENTIONED
    for topic in reader.topics_in(mask):
        if levels.setdefault(topic, level) < level:
            levels[topic] = level
    return Statement(clause, mask & _TRAITS, is_own, claims)


def stands_out(text: str, clause: Clause, traits: int) -> bool:
    """Whether a statement with these traits gets a vector of its own, so that other clauses do not blur it."""
    is_telling = clause.implied or bool(traits & (grammar.SELF | grammar.NUMBER))
    return (
        is_telling
        and len(text[clause.body : clause.end].split(maxsplit=_SHORTEST_STATEMENT)) >= _SHORTEST_STATEMENT
    )


def _singled_out(text: str, clauses: Sequence[Clause]) -> list[Clause]:
    reader = tokenizer()
    stated = [each for each in clauses if each.mood is Mood.STATED] if len(clauses) > 1 else []
    return [
        each for each in stated if stands_out(text, each, reader.mask_of(text[each.body : each.end].split()))
    ][:MOST_STATEMENTS]


def embedding_texts(memory: Memory) -> list[str]:
    """What an embedder is given for a memory: its passages, or the first of them, and then single statements."""
    text = memory.text
    spans = passages_of(text)
    passages = [text[start:end] for start, end in spans]
    if not text[spans[0][0] : spans[-1][1]].strip():
        return []
    if memory.identity != "event" or memory.source == "tool" or memory.role is None:
        return passages
    if is_small_talk(text):
        return []
    if memory.role != "user":
        return [passages[0][:_AGENT_CHARS]]
    return passages + [
        text[each.body : each.end]
        for clauses in clauses_by_passage(text, spans)
        for each in _singled_out(text, clauses)
    ]


def _in_first_person(fact: str) -> str:
    """A fact is written as "The user lives in Oslo", "Lives in Oslo" or "Allergic to nuts"."""
    said, count = _THE_USER.subn(lambda match: "my" if match.lastgroup else "i", fact)
    if count or tokenizer().mask_of(fact.split()[:1]) & grammar.SELF:
        return said
    plain = fact[:1].lower() + fact[1:]  # Its capital does not make it a name.
    return f"i {fact}" if _PREDICATE.match(fact) else f"{fact} , i be {plain} , i have {plain} , my {plain}"
