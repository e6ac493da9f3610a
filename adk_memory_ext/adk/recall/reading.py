"""Reads the profile and the hits for one request, leaving out what the model has already."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from google.adk.agents.context import Context
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from ...ingest.calls import event_of
from ...ingest.text import spoken_text
from ...language import LAST_SESSION
from ...model.errors import ConfigurationError
from ...model.filter import MemoryFilter
from ...model.memory import speaker_in
from ...model.profile import Profile
from ...model.query import WeightedQuery
from ...model.results import SearchHit
from ...model.trace import left_out, name_of
from ...runtime.process import awaited
from ...service.base import is_extended
from ..compat import caller_of, events_of, invocation_of, node_path_of
from ..conversation import Conversation
from ..failures import warn_once
from ..history import History, messages_in, recent, rewound_ids
from .blocks import Block, Layout, is_call, is_turn
from .query import build_query
from .quoting import is_standing
from .run_state import state_of

QueryMaker = Callable[[Context], str | Awaitable[str | None] | None]

_NO_RUNS = (
    "cannot look up what earlier runs with the same message found, and is sent no tool calls; search for the"
    " findings with PreloadMemoryTool(query=), or use a service of this package"
)


@dataclass(frozen=True)
class Options:
    """Those of `PreloadMemoryTool`."""

    max_results: int | None
    max_chars: int
    profile_chars: int
    min_score: float
    filter: MemoryFilter
    query: QueryMaker | None


class Recall:
    """Makes the blocks for one request. A read that fails counts as empty, and its error is kept in `error`.

    Args:
        contents: The request's messages, or None if the provider holds the conversation so far.
    """

    def __init__(self, options: Options, context: Context, contents: Sequence[types.Content] | None) -> None:
        self._options = options
        self._context = context
        self._contents = contents
        self._conversation = Conversation.of(context)
        self._state = state_of(context)
        self.history = History(context.session.events, context.user_content)
        self.error: Exception | None = None

    async def opening(self, results: Sequence[types.Content | None], *, is_live: bool = False) -> Block:
        """The profile, and the hits for the user's message and the tool results among `results`."""
        query = await self._query(results)
        if is_live and query is None and is_extended(self._conversation.service):
            query = LAST_SESSION
        profile, (hits, matched) = await asyncio.gather(self._profile(query), self._hits(query))
        if findings := await self._findings_for_step():
            known = {_name(hit.memory) for hit in findings}
            hits = findings + [hit for hit in hits if _name(hit.memory) not in known]
        notes = {hit.memory.id for hit in hits if hit.from_run}
        return self._layout.lay_out(profile.without(lambda entry: entry.id in notes), hits, query, matched)

    async def addition(self, results: types.Content, earlier: Sequence[Block]) -> Block:
        """What a batch of tool results brings up, or has stored, that no earlier block of the turn has."""
        query = await self._query([results])
        if query == await self._query([]) and not self._state.has_changed:
            return Block()
        hits, _ = await self._hits(query)
        shown = {_name(hit.memory) for block in earlier for hit in block.hits}
        shown |= {_name(entry) for block in earlier for entry in block.profile}
        # All of a turn's additions share one budget, so that a long run of tool calls stays bounded.
        room = self._options.max_chars - sum(len(block.text) for block in earlier[1:])
        new = [hit for hit in hits if _name(hit.memory) not in shown]
        return replace(self._layout, max_chars=max(room, 0)).lay_out(Profile(), new, query, 0)

    async def _findings_for_step(self) -> list[SearchHit]:
        """A workflow's node, or an agent inside an `AgentTool`, is not given the message that began the run."""
        conversation, context = self._conversation, self._context
        is_step = "/" in node_path_of(context) or caller_of(invocation_of(context))
        if not is_step or self._options.query or not is_extended(conversation.service):
            return []
        first = History(events_of(conversation.invocation), None).message
        if first == self.history.message:
            return []
        hits, _ = await self._hits(build_query(first, [], [], conversation.language))
        return [hit for hit in hits if hit.from_run]

    async def _query(self, results: Sequence[types.Content | None]) -> WeightedQuery | None:
        if self._options.query:
            try:
                text = await awaited(self._options.query(self._context))
                if text is not None and not isinstance(text, str):
                    raise ConfigurationError(
                        "query did not return a string; return the text to search for, or None"
                    )
            except Exception as error:
                text, self.error = None, self.error or error
            if text is not None:
                return WeightedQuery(text) if text.strip() else None
        return build_query(self.history.message, self.history.earlier, results, self._conversation.language)

    @cached_property
    def _layout(self) -> Layout:
        options = self._options
        return Layout(
            now=self._conversation.now(),
            language=self._conversation.language,
            max_chars=options.max_chars,
            profile_chars=min(options.profile_chars, options.max_chars // 2),
            compact=options.max_results is None,
            controls=self._conversation.controls,
        )

    async def _profile(self, query: WeightedQuery | None) -> Profile:
        conversation, room = self._conversation, self._options.profile_chars
        if not room or not is_extended(service := conversation.service):
            return Profile()
        entries = await self._read(
            ("profile", self.history.message),
            lambda: service.profile(
                **conversation.scope, query=query or "", max_chars=room, filter=self._without(self._rewound)
            ),
        )
        return (entries if isinstance(entries, Profile) else Profile(entries)).without(self._is_shown)

    async def _hits(self, query: WeightedQuery | None) -> tuple[list[SearchHit], int]:
        """The hits, and how many matched in all."""
        if query is None:
            return [], 0
        options = self._options
        # What was said since the user's message differs from agent to agent, and is no reason to search again.
        hidden = None if self._is_whole else self._shown - {event.id for event in self.history.since}
        found = await self._read(
            (query.main, query.context, hidden),
            lambda: self._conversation.search(
                query, limit=options.max_results, filter=self._without(self._shown | self._rewound)
            ),
        )
        hits = [hit for hit in found if not self._is_shown(hit.memory)]
        matched = getattr(found, "matched", 0) - (len(found) - len(hits))
        if not is_extended(self._conversation.service):
            earlier = (hit.memory for hit in found if hit.memory.id not in self._shown)
            if not self.history.earlier and query.main in (spoken_text(each.content) for each in earlier):
                warn_once(f"{type(self._conversation.service).__name__} {_NO_RUNS}")
            return hits, matched
        kept = []
        for hit in found:
            if self._is_shown(hit.memory):
                left_out(name_of(hit.memory), "repeat")
            # The user's own preferences come with the profile, within its budget.
            elif is_standing(hit) and "shared_scope" not in hit.memory.custom_metadata:
                left_out(name_of(hit.memory), "standing")
            elif not is_standing(hit) and hit.score < options.min_score:
                left_out(name_of(hit.memory), "too_weak")
            else:
                kept.append(replace(hit, from_run=False) if self._is_of_this_run(hit) else hit)
        is_floored = any(0 < hit.score < options.min_score for hit in hits)
        return kept, 0 if is_floored else matched

    async def _read(self, key: Hashable, read: Callable[[], Awaitable[Sequence[Any]]]) -> Sequence[Any]:
        state, key = self._state, (id(self._options), self._conversation.controls, key)
        if key in state.reads:
            return state.reads[key]  # type: ignore[no-any-return]
        if state.failed_at == self.history.message and self.error is None:
            return []
        try:
            found = state.reads[key] = await read()
        except Exception as error:
            state.failed_at, self.error = self.history.message, self.error or error
            return []
        return found

    def _without(self, ids: frozenset[str]) -> MemoryFilter:
        filter = self._options.filter
        filter = replace(filter, exclude_ids=ids.union(filter.exclude_ids)) if ids else filter
        return self._conversation.narrowed(filter)

    def _is_of_this_run(self, hit: SearchHit) -> bool:
        """Whether what passes for an earlier run's finding was saved by an earlier step of this one."""
        name, run = event_of(hit.memory.id or ""), self._conversation.invocation.invocation_id
        events = self._conversation.session.events if hit.from_run else ()
        return any(each.id == name and each.invocation_id == run for each in events)

    def _is_shown(self, entry: MemoryEntry) -> bool:
        """Whether the request has this turn, or its very words under another id or none."""
        if speaker_in(entry.custom_metadata):  # The same words in the request may be another's.
            return entry.id in self._shown
        if (is_turn(entry) or is_call(entry)) and event_of(entry.id or "") in self._shown:
            return True
        return is_turn(entry) and spoken_text(entry.content) in self._messages

    @cached_property
    def _is_whole(self) -> bool:
        branch = invocation_of(self._context).branch
        return self._contents is None or self.history.is_whole_in(self._contents, branch)

    @cached_property
    def _shown(self) -> frozenset[str]:
        shown = self.history.all_ids() if self._is_whole else self.history.ids_in(self._contents or ())
        if not self._conversation.controls.speaker:
            return shown
        # The request has a group's earlier messages, but does not say whose they are.
        run, events = self._conversation.invocation.invocation_id, self._context.session.events
        return shown - {event.id for event in events if event.author == "user" and event.invocation_id != run}

    @cached_property
    def _messages(self) -> set[str]:
        # Our services give each turn its event's id, so for them the words are only a second check.
        contents = self._contents or ()
        return messages_in(recent(contents) if is_extended(self._conversation.service) else contents)

    @cached_property
    def _rewound(self) -> frozenset[str]:
        session = self._conversation.session
        return self.history.rewound if session is self._context.session else rewound_ids(session.events)


def _name(entry: MemoryEntry) -> Hashable:
    return entry.custom_metadata.get("shared_scope"), entry.id or spoken_text(entry.content)
