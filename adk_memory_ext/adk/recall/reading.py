"""Reads the profile and the hits for one request, leaving out what the model has already."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from cachetools import LRUCache
from google.adk.agents.context import Context
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from ...ingest.calls import event_of
from ...ingest.events import read_event
from ...ingest.text import spoken_text
from ...language import LAST_SESSION
from ...model.errors import ConfigurationError
from ...model.profile import Profile
from ...model.query import WeightedQuery
from ...model.results import SearchHit
from ...model.trace import Reason, left_out, name_of
from ...options import expect
from ...runtime.process import awaited
from ...search.profile import PROFILE_CHARS
from ...service.base import is_extended
from ..compat import caller_of, events_of, invocation_of, node_path_of
from ..conversation import Conversation
from ..failures import warn_once
from ..history import History
from .blocks import Block, Layout, Limits, is_standing
from .query import build_query

_CACHED_READS = 32  # A live run is one long turn.
_NO_RUNS = (
    "cannot look up what earlier runs with the same message found, and is sent no tool calls; search for the"
    " findings with PreloadMemoryTool(query=), or use a service of this package"
)


@dataclass(kw_only=True, eq=False)
class Options(Limits):
    """Those of `PreloadMemoryTool` that say what goes into a block."""

    profile_chars: int = PROFILE_CHARS
    min_score: float = 0.0
    query: Callable[[Context], str | Awaitable[str | None] | None] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        chars, score = self.profile_chars, self.min_score
        expect(type(chars) is int and chars >= 0, "profile_chars", "a whole number, or 0 for no profile")
        is_number = isinstance(score, int | float) and not isinstance(score, bool)
        expect(is_number and 0 <= score <= 1, "min_score", "a number from 0 to 1")
        expect(self.query is None or callable(self.query), "query", "a function from the context to a text")


@dataclass
class Sent:
    """What one agent's requests have carried in this turn, which its next request must carry again.

    Attributes:
        blocks: The opening block, and then one for each batch of tool results. Most of those are empty.
        unbound: How many of the turn's contents lose their thinking, as its blocks could not be made again.
    """

    blocks: list[Block] = field(default_factory=list)
    unbound: int = 0


@dataclass
class RunState:
    """It holds recalled text, so it is kept beside the run's copy of the session, and ends with it.

    Attributes:
        reads: The service's answers, so that no question is put twice.
        has_changed: A tool changed memory since the last block was made.
        failed_at: The message at which a read failed. No more are tried for it, or each would wait as long.
    """

    invocation_id: str
    reads: LRUCache[Hashable, Sequence[Any]] = field(default_factory=lambda: LRUCache(_CACHED_READS))
    sent: dict[Hashable, Sent] = field(default_factory=dict)
    has_changed: bool = False
    failed_at: str | None = None


_states: dict[int, RunState] = {}


def state_of(conversation: Conversation) -> RunState:
    key, run = id(conversation.session), conversation.invocation.invocation_id
    if key not in _states:
        weakref.finalize(conversation.session, _states.pop, key, None)
    if key not in _states or _states[key].invocation_id != run:
        _states[key] = RunState(run)
    return _states[key]


async def first_block(options: Options, context: Context) -> Block:
    """What a new session is given for the context's message, if it has one. A failed read raises."""
    recall = Recall(options, context, [context.user_content] if context.user_content else [])
    block = await recall.opening([])
    if recall.error:
        raise recall.error
    return block


class Recall:
    """Makes the blocks for one request. A read that fails counts as empty, and its error is kept in `error`."""

    def __init__(self, options: Options, context: Context, contents: Sequence[types.Content] | None) -> None:
        self._options, self._context, self._conversation = options, context, Conversation.of(context)
        self._controls = self._conversation.controls
        self.state = state_of(self._conversation)
        self.history = History(context, contents)
        self.error: Exception | None = None

    async def opening(self, results: Sequence[types.Content | None]) -> Block:
        """The profile, and the hits for the user's message and the tool results among `results`."""
        if not self._controls.recalls:
            return Block()
        query, is_live = await self._query(results), invocation_of(self._context).live_request_queue
        if is_live and query is None and is_extended(self._conversation.service):
            query = LAST_SESSION
        profile, (hits, matched) = await asyncio.gather(self._profile(query), self._hits(query))
        if findings := await self._findings_for_step():
            known = {_name(hit.memory) for hit in findings}
            hits = findings + [hit for hit in hits if _name(hit.memory) not in known]
        notes = {hit.memory.id for hit in hits if hit.from_run}
        profile = profile.without(lambda entry: entry.id in notes or self.history.shows(entry))
        return self._lay_out(query, self._options.max_chars, profile, hits, matched)

    async def addition(self, results: types.Content, earlier: Sequence[Block]) -> Block:
        """What a batch of tool results brings up, or has stored, that no earlier block of the turn has."""
        if not self._controls.recalls:
            return Block()
        query = await self._query([results])
        if query == await self._query([]) and not self.state.has_changed:
            return Block()
        hits, _ = await self._hits(query)
        shown = {_name(hit.memory) for block in earlier for hit in block.hits}
        shown |= {_name(entry) for block in earlier for entry in block.profile}
        # All of a turn's additions share one budget, so that a long run of tool calls stays bounded.
        room = max(self._options.max_chars - sum(len(block.text) for block in earlier[1:]), 0)
        return self._lay_out(
            query, room, Profile(), [hit for hit in hits if _name(hit.memory) not in shown], 0
        )

    def _lay_out(
        self, query: str | None, room: int, profile: Profile, hits: list[SearchHit], matched: int
    ) -> Block:
        layout = Layout(self._conversation, query, room, compact=self._options.max_results is None)
        return layout.block(profile, self._options.profile_chars, hits, matched)

    async def _findings_for_step(self) -> list[SearchHit]:
        """A workflow's node, or an agent inside an `AgentTool`, is not given the message that began the run."""
        conversation, context = self._conversation, self._context
        is_step = "/" in node_path_of(context) or caller_of(invocation_of(context))
        if not is_step or self._options.query or not is_extended(conversation.service):
            return []
        turns = map(read_event, reversed(events_of(conversation.invocation)))
        first = next((turn.text for turn in turns if turn and turn.author == "user"), "")
        if first == self.history.message:
            return []
        hits, _ = await self._hits(build_query(first, [], [], conversation.language))
        return [hit for hit in hits if hit.from_run]

    async def _query(self, results: Sequence[types.Content | None]) -> WeightedQuery | None:
        try:
            text = await awaited(self._options.query(self._context)) if self._options.query else None
            if not isinstance(text, str | None):
                raise ConfigurationError("query did not return a string; return what to search for, or None")
        except Exception as error:
            text, self.error = None, self.error or error
        if text is not None:
            return WeightedQuery(text) if text.strip() else None
        return build_query(self.history.message, self.history.earlier, results, self._conversation.language)

    async def _profile(self, query: WeightedQuery | None) -> Profile:
        conversation, room = self._conversation, self._options.profile_chars
        if not room or not is_extended(service := conversation.service):
            return Profile()
        read = partial(service.profile, **conversation.scope, query=query or "", max_chars=room)
        # An agent's question stays in reach, as in a group its answer is quoted to say whose it is.
        said = {event.id for event in self._context.session.events if event.author == "user"}
        entries = await self._read(("profile", self.history.message), read, self.history.shown & said)
        return entries if isinstance(entries, Profile) else Profile(entries)

    async def _hits(self, query: WeightedQuery | None) -> tuple[list[SearchHit], int]:
        """The hits, and how many matched in all."""
        if query is None:
            return [], 0
        conversation, options, history = self._conversation, self._options, self.history
        read = partial(conversation.search, query, limit=options.max_results)
        found = await self._read((query.main, query.context), read, history.shown)
        if not is_extended(conversation.service) and not history.earlier:
            earlier = (hit.memory for hit in found if hit.memory.id not in history.shown)
            if query.main in (spoken_text(each.content) for each in earlier):
                warn_once(f"{type(conversation.service).__name__} {_NO_RUNS}")
        kept, reasons = [], []
        for hit in found:
            if reason := self._reason_against(hit):
                left_out(name_of(hit.memory), reason)
                reasons.append(reason)
            else:
                kept.append(
                    replace(hit, from_run=False) if hit.from_run and self._is_of_this_run(hit) else hit
                )
        return kept, 0 if "too_weak" in reasons else getattr(found, "matched", 0) - reasons.count("repeat")

    def _reason_against(self, hit: SearchHit) -> Reason | None:
        if self.history.shows(hit.memory):
            return "repeat"
        if not is_extended(self._conversation.service):
            return None
        if is_standing(hit):  # The user's own preferences come with the profile, within its budget.
            return None if "shared_scope" in hit.memory.custom_metadata else "standing"
        return "too_weak" if hit.score < self._options.min_score else None

    def _is_of_this_run(self, hit: SearchHit) -> bool:
        """Whether what passes for an earlier run's finding was saved by an earlier step of this one."""
        name, events = event_of(hit.memory.id or ""), self._conversation.session.events
        return any(each.id == name and each.invocation_id == self.state.invocation_id for each in events)

    async def _read(
        self, key: Hashable, read: Callable[..., Awaitable[Sequence[Any]]], shown: frozenset[str]
    ) -> Sequence[Any]:
        """Leaves out the turns that are `shown` already, or a long session would take all the places."""
        state, history = self.state, self.history
        # What was said since the user's message differs from agent to agent, and is no reason to read again.
        hidden = None if history.is_whole else shown - {event.id for event in history.since}
        key = id(self._options), self._controls, hidden, key
        if key not in state.reads and (state.failed_at != history.message or self.error):
            try:
                filter = self._conversation.narrowed(self._options.filter, shown | history.rewound)
                state.reads[key] = await read(filter=filter)
            except Exception as error:
                state.failed_at, self.error = history.message, self.error or error
        return state.reads.get(key, [])


def _name(entry: MemoryEntry) -> Hashable:
    return entry.custom_metadata.get("shared_scope"), entry.id or spoken_text(entry.content)
