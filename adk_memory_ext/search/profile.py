"""What is lastingly true of a user now. It is derived from the live memories on reading, and is never stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from google.adk.memory.memory_entry import MemoryEntry
from more_itertools import sliced

from ..index import grammar, layout
from ..index.arrays import Rows
from ..index.blobs import without_blobs
from ..index.clauses import Mood
from ..index.features import features_of
from ..index.layout import flagged
from ..index.passages import passages_of
from ..index.scope_index import ScopeIndex
from ..index.statements import Statement, clauses_by_passage, read_statement
from ..ingest.drafts import draft_entries
from ..ingest.entries import to_entry
from ..model.digests import key_of
from ..model.filter import MemoryFilter, matches
from ..model.memory import Memory, memory_with
from .changes import current_claims

PROFILE_CHARS = 1_500

Read = Callable[[Sequence[int]], Mapping[int, Memory]]
"""Gives the live memories that have these keys."""

# The most values of one subject that are looked at, such as several cars or jobs.
_VALUES_OF_A_SUBJECT = 4
# A longer clause says more than who someone is, and a longer fact more than its one claim.
_LONGEST_QUOTE, _LONGEST_CLAIM = 200, 120
# Even of the shortest facts, a profile of many times the usual size holds no more.
_MOST_READ, _READ_AT_ONCE = 1_000, 40
_ALL_TIME = 1e12  # More than any time, so that a time divided by it only breaks ties.
_PASSING = frozenset({"today", "tonight", "morning", "afternoon", "evening"})


def profile_of(
    index: ScopeIndex, read: Read, *, now: float, filter: MemoryFilter | None, max_chars: int
) -> list[Memory]:
    """Each memory has the words to quote as its text. Health and safety come first, then importance, then recency."""
    index.refresh(now)
    rows = index.lasting
    rows = rows if filter is None else rows[index.allowed(filter)[rows]]
    memo = (rows.tobytes(), max_chars)
    if index.profile is None or index.profile[0] != memo:
        rows = rows[flagged(index.headers["flags"][rows], layout.LASTING) & ~index.in_character(rows)]
        index.profile = memo, _quoted(index, read, _current(index, rows), filter, max_chars)
    return index.profile[1]


def profile_among(entries: Sequence[MemoryEntry], *, now: float, max_chars: int) -> list[MemoryEntry]:
    """For a service that has a listing, newest first, but no index."""
    by_key = {}
    for order, entry in enumerate(reversed(entries)):
        memory = draft_entries([entry], None, now=now)[0].memory
        is_turn = memory.kind == "episodic" and memory.source == "conversation"
        by_key[key_of(memory.id)] = replace(memory, order=order, identity="event" if is_turn else "id")
    index = ScopeIndex()
    index.apply([(0, key, features_of(memory, "english"), None) for key, memory in by_key.items()])
    return [*map(to_entry, profile_of(index, lambda _: by_key, now=now, filter=None, max_chars=max_chars))]


def _current(index: ScopeIndex, rows: Rows) -> dict[int, set[int]]:
    """The rows to quote, in order, each with the subjects on which it is current."""
    flags = index.headers["flags"]
    facts = _foremost(index, rows[flagged(flags[rows], layout.IS_FACT)])
    wanted: dict[int, set[int]] = {row: set() for row in facts.tolist()}
    for subject, claiming in index.latest_claims(rows, _VALUES_OF_A_SUBJECT).items():
        values = set()
        # A stored fact says it better than the turn that it came from.
        for row in sorted(
            current_claims(index, subject, claiming),
            key=lambda row: row not in wanted or not flags[row] & layout.IS_FACT,
        ):
            value = index.claims_of(row)[subject] | layout.REPLACES
            if value not in values or flags[row] & layout.IS_FACT:
                wanted.setdefault(row, set()).add(subject)
            values.add(value)
    return {row: wanted[row] for row in _foremost(index, np.array([*wanted], np.intp)).tolist()}


def _foremost(index: ScopeIndex, rows: Rows) -> Rows:
    headers = index.headers
    priority = headers["importance"][rows] + 5 * flagged(headers["flags"][rows], layout.SAFETY)
    return index.best(rows, priority + headers["time"][rows] / _ALL_TIME, _MOST_READ)


def _quoted(
    index: ScopeIndex, read: Read, wanted: Mapping[int, set[int]], filter: MemoryFilter | None, room: int
) -> list[Memory]:
    quotes: dict[int, Memory] = {}
    seen = set()
    for rows in sliced([*wanted], _READ_AT_ONCE):
        memories, before = read(index.keys[rows].tolist()), room
        for row in rows:
            memory = memories.get(key := int(index.keys[row]))
            if memory is None or (filter and not matches(filter, memory)):
                continue
            span = int(index.headers["span"][row])
            if memory.identity == "event" and memory.kind != "preference":
                if (asked := (row, frozenset(wanted[row]))) not in index.quotes:
                    index.quotes[asked] = _own_words(memory.text, span, wanted[row])
                text = index.quotes[asked]
            else:
                is_replaced = index.claims_of(row) and not wanted[row] and len(memory.text) <= _LONGEST_CLAIM
                text = "" if span or is_replaced else without_blobs(memory.text)
            if key in quotes and text:
                text = f" … {text}"
            if text and len(text) <= room and text.casefold() not in seen:
                seen.add(text.casefold())
                whole = quotes[key].text + text if key in quotes else text
                quotes[key] = memory_with(vars(memory) | {"text": whole})
                room -= len(text)
        if room == before and room < _LONGEST_CLAIM:
            break
    return list(quotes.values())


def _own_words(text: str, span: int, subjects: set[int]) -> str:
    """The clauses of a passage that make the current claims, with "…" where others are left out."""
    passages = clauses_by_passage(text, passages_of(text))
    quoted, end = "", -1
    for clause in passages[span] if span < len(passages) else ():
        if clause.mood is Mood.STATED and (
            said := _lasting_part(text, read_statement(text, clause, {}), subjects)
        ):
            is_whole = said == text[clause.body : clause.end].rstrip(", ")
            follows = is_whole and end >= 0 and not text[end : clause.start].strip(" ,;")
            quoted += text[end : clause.body] + said if follows else " … " * bool(quoted) + said
            end = clause.body + len(said) if is_whole else -1
    return quoted


def _lasting_part(text: str, statement: Statement, subjects: set[int]) -> str:
    said = text[statement.clause.body : statement.clause.end].rstrip(", ")
    claims = [
        claim
        for claim in statement.claims
        if claim.topic
        and claim.topic.profile
        and layout.subject_label(claim.subject) in subjects
        # That something has ended is news only as a state: "I'm no longer vegan", but not "we broke up".
        and (claim.value or not statement.traits & grammar.PAST)
    ]
    words = said.split()
    plain = [word.lower().strip(".,!;:").removesuffix("'s") for word in words]
    if not claims:
        return ""
    if not all(claim.phrase for claim in claims):
        is_passing = any(
            claim.topic and claim.topic.name == "condition" for claim in claims
        ) and _PASSING & set(plain)
        return "" if is_passing or len(said) > _LONGEST_QUOTE else said
    phrases = []
    for claim in claims:
        last = next((at for at, word in enumerate(plain) if claim.phrase and word.endswith(claim.phrase)), 0)
        first = max((at for at, word in enumerate(plain[:last]) if word in ("my", "our")), default=last)
        # "My husband" alone says too little to be worth its place.
        if last - first > 1 or (last > first and claim.topic and claim.topic.safety):
            phrases.append(" ".join(words[first : last + 1]).rstrip(".,!;:"))
    return " … ".join(dict.fromkeys(phrases))
