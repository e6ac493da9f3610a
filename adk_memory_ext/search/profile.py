"""What a user has lastingly said of themselves. It is derived from the live memories on reading, and never stored."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import ceil

import numpy as np
from google.adk.memory.memory_entry import MemoryEntry
from more_itertools import sliced

from ..index import layout
from ..index.arrays import Floats, Mask, Rows
from ..index.layout import CERTAIN, flagged
from ..index.scope_index import BEFORE, ScopeIndex
from ..ingest.entries import to_entry
from ..language import LASTING, PASSAGE_CHARS
from ..model.filter import matches
from ..model.memory import Memory, memory_with
from ..model.profile import Group, Line, Profile, Tier
from .budget import closing_question
from .changes import LIKELY_CHANGE, SAME_SUBJECT, later_statements
from .evidence import Evidence
from .query import Query
from .quotes import quote_of

PROFILE_CHARS = 2_000

Read = Callable[[Sequence[int]], Mapping[int, Memory]]
"""Gives the live memories that have these keys."""

_LISTED = layout.LASTING | layout.INQUIRES | layout.PINNED | layout.EXCLUDED
_URGENT = layout.PINNED | layout.SAFETY | layout.STANDING
_SHORTEST_LINE = 40  # Of those that are common. It bounds how many rows are read.
_ANSWER = 0.9  # How lasting an answer to a question about the user's life is taken to be.
# What a row's worth is made of, beside its chance of being lasting.
_STORED, _IMPORTANCE, _BEARING, _HEALTH, _ALLERGY, _LENGTH, _NEWEST = 0.3, 0.3, 1.5, 1.0, 0.5, 0.12, 0.05
_ANOTHERS = 10.0  # More than all of those together.


def profile_of(index: ScopeIndex, read: Read, query: Query, max_chars: int) -> Profile:
    """The statements that are worth most and fit, each with the later ones on its subject."""
    index.refresh(query.now)
    if not index.flags_seen & _LISTED:
        return Profile()
    allowed = index.allowed(query.filter)
    rows, questions = _candidates(index, allowed, max_chars)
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
        for tier in map(Tier, sorted(set(tiers.tolist())))
        for row in index.best(rows[tiers == tier], worth[tiers == tier], most).tolist()
    ]
    members = _with_companions(index, leaders, allowed)
    answers = questions.nonzero()
    asked = dict(zip(rows[answers].tolist(), questions[answers].tolist(), strict=True))
    lines = _lines(index, read, query, {row for group in members for part in group for row in part}, asked)
    groups = [
        Group(tier, [[lines[row] for row in part if row in lines] for part in group])
        for (tier, row), group in zip(leaders, members, strict=True)
        if row in lines
    ]
    return Profile((), groups, unread=len(rows) - len(leaders)).fitted(max_chars)


def _candidates(index: ScopeIndex, allowed: Mask, max_chars: int) -> tuple[Rows, Rows]:
    """The rows that may be quoted, and for each the row of the question that it answers, or 0."""
    listed = index.flagged(_LISTED)
    if index.flags_seen & layout.EXCLUDED:
        # The same words, said another time, would take an excluded line's place.
        flags, said = index.flags[listed], index.headers["digest"][listed] ^ index.headers["author"][listed]
        listed = listed[flagged(flags, layout.PINNED) | ~np.isin(said, said[flagged(flags, layout.EXCLUDED)])]
    flags, is_first = index.flags[listed], index.spans[listed] == 0
    inquires = flagged(flags, layout.INQUIRES)
    inquiries = listed[inquires & is_first & allowed[listed]]
    answers = index.window[inquiries, BEFORE + 1]
    questions = np.full(index.size, -1)
    # All of a fact counts as lasting, so one that is longer than the room would fill it.
    is_fact = flagged(flags, layout.IS_FACT)
    is_long = is_fact & (index.headers["passages"][listed] > ceil(max_chars / PASSAGE_CHARS))
    is_wanted = (is_first | is_fact | flagged(flags, layout.LASTING)) & (~is_long | flagged(flags, _URGENT))
    questions[listed[is_wanted & ~inquires]] = 0
    is_answer = flagged(index.flags[answers], layout.MAY_ANSWER)
    questions[answers[is_answer]] = inquiries[is_answer]
    rows = ((questions >= 0) & allowed).nonzero()[0]
    return rows, questions[rows]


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
        allergy = layout.topic_label("allergy")
        allergies, _ = index.postings.find([allergy | layout.STATED, allergy | layout.CHANGED])
        worth += is_safety * (_HEALTH * health + _ALLERGY * np.isin(rows, allergies))
    return tiers, worth


def _with_companions(
    index: ScopeIndex, leaders: Sequence[tuple[Tier, int]], allowed: Mask
) -> list[list[list[int]]]:
    """Each leader after the closest and the newest later statement on its subject, newest first, with their frames."""
    rows = [row for _, row in leaders]
    ties = later_statements(index, np.array(rows), allowed, np.full(len(rows), SAME_SUBJECT))
    closest, newest = ties.closest(), ties.newest()
    riders = [*{*closest.values(), *newest.values()}]
    ties = later_statements(index, np.array(riders, np.intp), allowed, np.full(len(riders), LIKELY_CHANGE))
    changes = {riders[at]: row for at, row in ties.closest().items()}
    frames, groups = _frames_of(index, np.array([*{*rows, *riders, *changes.values()}])), []
    for at, row in enumerate(rows):
        later = {closest[at], newest[at]} if at in closest else set()
        members = sorted({row, *later, *(changes.get(each, row) for each in later)}, key=index.sequence.item)
        groups.append([[each, frames[each]] if each in frames else [each] for each in reversed(members)])
    return groups


def _frames_of(index: ScopeIndex, rows: Rows) -> dict[int, int]:
    """The latest earlier turn of each one's session that asked for a role to be played, or announced a text."""
    frames = index.latest_first(index.flagged(layout.FRAMES))[::-1]
    framed, which = (index.sessions[rows, None] == index.sessions[frames]).nonzero()
    rows, frames = rows[framed], frames[which]
    is_frame = (index.times[frames] < index.times[rows]) & (index.speakers[frames] == index.speakers[rows])
    return dict(zip(rows[is_frame].tolist(), frames[is_frame].tolist(), strict=True))


def _lines(
    index: ScopeIndex, read: Read, query: Query, rows: set[int], asked: Mapping[int, int]
) -> dict[int, Line]:
    """Each row's quotation, if it has one. The newest of identical ones stands for them all."""
    quotes, filter = index.quotes, query.filter
    for some in sliced([*{*rows, *(asked[row] for row in rows & asked.keys())} - quotes.keys()], 500):
        memories = read(index.keys[some].tolist())
        for row in some:
            if memory := memories.get(index.keys.item(row)):
                inquires = index.flags.item(row) & layout.INQUIRES
                text = closing_question(memory.text) if inquires else quote_of(memory, index.spans.item(row))
                quotes[row] = memory_with(vars(memory) | {"text": text}) if text else None
    lines: dict[int, Line] = {}
    newest: dict[object, Line] = {}
    for row in sorted(rows, key=index.sequence.item, reverse=True):
        if (memory := quotes.get(row)) and (filter is None or matches(filter, memory)):
            question, speaker = quotes.get(asked.get(row, 0)), memory.speaker
            is_behind = bool(filter and filter.asked_by and speaker != filter.asked_by)
            place = (is_behind, memory.time, memory.order, index.keys.item(row), row)
            line = Line(place, len(memory.text), partial(_entry, memory, question))
            # A frame speaks only for what follows it in its own session.
            framed = index.flags.item(row) & layout.FRAMES and memory.session_id
            name = memory.text, memory.author, speaker, question and question.text, framed
            lines[row] = newest.setdefault(name, line)
    return lines


def _entry(memory: Memory, question: Memory | None) -> MemoryEntry:
    entry = to_entry(memory)
    if question:
        entry.custom_metadata["in_answer_to"] = question.text
    return entry
