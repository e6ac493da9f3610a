"""What a user has lastingly said of themselves. It is derived from the live memories on reading, and never stored."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from operator import attrgetter

import numpy as np
from more_itertools import sliced

from ..index import layout
from ..index.arrays import Floats, Mask, Rows
from ..index.layout import CERTAIN, flagged
from ..index.scope_index import ScopeIndex
from ..index.windows import BEFORE
from ..ingest.entries import to_entry
from ..language import LASTING
from ..model.filter import matches
from ..model.memory import Memory, memory_with
from ..model.profile import Group, Line, Profile, Tier, choose
from .budget import closing_question
from .candidates import Evidence
from .changes import LIKELY_CHANGE, SAME_SUBJECT, frame_of, later_statements
from .query import Query
from .quotes import quote_of

PROFILE_CHARS = 2_000

Read = Callable[[Sequence[int]], Mapping[int, Memory]]
"""Gives the live memories that have these keys."""

_SHORTEST_LINE = 40  # Of those that are common. It bounds how many rows are read.
_ANSWER = 0.9  # How lasting an answer to a question about the user's life is taken to be.
# What a row's worth is made of, beside its chance of being lasting.
_STORED, _IMPORTANCE, _BEARING, _HEALTH, _ALLERGY, _LENGTH, _NEWEST = 0.3, 0.3, 1.5, 1.0, 0.5, 0.12, 0.05
_ANOTHERS = 10.0  # More than all of those together.


def profile_of(index: ScopeIndex, read: Read, query: Query, max_chars: int) -> Profile:
    """The statements that are worth most and fit, each with the later ones on its subject."""
    index.refresh(query.now)
    allowed = index.allowed(query.filter)
    rows, questions = _candidates(index, allowed)
    if not len(rows) or not max_chars:
        return Profile()
    tiers, worth = _worth(index, rows, questions)
    # In a group, only the health and safety of others come before the lines of the one who asks.
    is_anothers = index.is_anothers(rows, query.filter)
    tiers[is_anothers & (tiers != Tier.SAFETY)] = Tier.OTHER
    worth -= _ANOTHERS * is_anothers
    most = max_chars // _SHORTEST_LINE + 1
    if query.text.strip() and 2 * len(rows) > most:
        worth += _BEARING * np.minimum(Evidence(index, query, query.read(), allowed).strengths[rows], 1)
    leaders = [
        (tier, row)
        for tier in Tier
        for row in index.best(rows[tiers == tier], worth[tiers == tier], most).tolist()
    ]
    members = _with_companions(index, leaders, allowed)
    asked = {
        row: question for row, question in zip(rows.tolist(), questions.tolist(), strict=True) if question
    }
    entries = _entries(
        index, read, query, {row for group in members for part in group for row in part}, asked
    )
    groups = [
        Group(tier, [[entries[row] for row in part if row in entries] for part in group])
        for (tier, row), group in zip(leaders, members, strict=True)
        if row in entries
    ]
    return choose(groups, max_chars, unread=len(rows) - len(leaders))


def _candidates(index: ScopeIndex, allowed: Mask) -> tuple[Rows, Rows]:
    """The rows that may be quoted, and for each the row of the question that it answers, or 0."""
    listed = index.lasting
    flags, said = index.flags[listed], index.headers["digest"][listed] ^ index.headers["author"][listed]
    # The same words, said another time, would take an excluded line's place.
    is_excluded = np.isin(said, said[flagged(flags, layout.EXCLUDED)])
    is_wanted = flagged(flags, layout.LASTING) | (index.spans[listed] == 0)
    listed = listed[is_wanted & (flagged(flags, layout.PINNED) | ~is_excluded)]
    inquires = flagged(index.flags[listed], layout.INQUIRES)
    inquiries = listed[inquires & (index.spans[listed] == 0) & allowed[listed]]
    answers = index.window[inquiries, BEFORE + 1]
    is_answer = flagged(index.flags[answers], layout.MAY_ANSWER)
    rows, firsts = np.unique(np.concatenate([answers[is_answer], listed[~inquires]]), return_index=True)
    questions = np.concatenate([inquiries[is_answer], np.zeros(np.count_nonzero(~inquires), np.intp)])[firsts]
    return rows[allowed[rows]], questions[allowed[rows]]


def _worth(index: ScopeIndex, rows: Rows, questions: Rows) -> tuple[Rows, Floats]:
    headers, flags = index.headers, index.flags[rows]
    lasting = np.maximum(headers["lasting"][rows] / CERTAIN, _ANSWER * (questions > 0))
    health = np.maximum(headers["health"][rows], headers["health"][questions]) / CERTAIN
    is_safety = flagged(flags, layout.SAFETY) | ((questions > 0) & (health >= LASTING))
    tiers = np.where(is_safety, Tier.SAFETY, np.where(flags & layout.STANDING, Tier.STANDING, Tier.OTHER))
    tiers[flagged(flags, layout.PINNED)] = Tier.PINNED
    times = index.times[rows]
    worth = lasting + _STORED * flagged(flags, layout.IS_FACT) + _IMPORTANCE * headers["importance"][rows]
    worth += _NEWEST * (times - times.min()) / (np.ptp(times) or 1)
    worth -= _LENGTH * np.log1p(headers["terms"][rows] * ~flagged(flags, layout.IS_FACT))
    if is_safety.any():
        allergies = index.postings.find([layout.topic_label("allergy") | layout.STATED], width=2).rows
        worth += is_safety * (_HEALTH * health + _ALLERGY * np.isin(rows, allergies))
    return tiers, worth


def _with_companions(
    index: ScopeIndex, leaders: Sequence[tuple[Tier, int]], allowed: Mask
) -> list[list[list[int]]]:
    """Each leader after the closest and the newest later statement on its subject, newest first, with their frames."""
    rows = [row for _, row in leaders]
    later = {
        row: {tie.row for tie in (*ties[:1], *sorted(ties, key=attrgetter("place"))[-1:])}
        for row, ties in zip(rows, later_statements(index, rows, allowed, SAME_SUBJECT), strict=True)
    }
    riders = list(set().union(*later.values()))
    changes = dict(zip(riders, later_statements(index, riders, allowed, LIKELY_CHANGE), strict=True))
    groups, frames = [], cache(partial(frame_of, index))
    for row in rows:
        members = {row, *later[row], *(tie.row for rider in later[row] for tie in changes[rider][:1])}
        newest = sorted(members, key=index.place_in_time, reverse=True)
        groups.append([[each, *frames(each)] for each in newest])
    return groups


def _entries(
    index: ScopeIndex, read: Read, query: Query, rows: set[int], asked: Mapping[int, int]
) -> dict[int, Line]:
    """Each row's place in time, and its quotation."""
    quotes = index.quotes
    unread = [row for row in {*rows, *(asked[row] for row in rows & asked.keys())} if row not in quotes]
    for some in sliced(unread, 500):
        memories = read(index.keys[some].tolist())
        for row in some:
            if memory := memories.get(index.keys.item(row)):
                inquires = index.flags.item(row) & layout.INQUIRES
                text = closing_question(memory.text) if inquires else quote_of(memory, index.spans.item(row))
                quotes[row] = memory_with(vars(memory) | {"text": text}) if text else None
    entries: dict[int, Line] = {}
    for row in rows:
        if (memory := quotes.get(row)) and (query.filter is None or matches(query.filter, memory)):
            entry = to_entry(memory)
            if question := quotes.get(asked.get(row, 0)):
                entry.custom_metadata["in_answer_to"] = question.text
            asker = query.filter.asked_by if query.filter else None
            is_behind = bool(asker) and memory.speaker != asker
            entries[row] = (is_behind, *index.place_in_time(row)), entry
    return entries
