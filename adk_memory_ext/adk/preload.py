"""The tool that puts recalled memories into each request, with no call by the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

from google.adk.agents.context import Context
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from opentelemetry import trace

from ..ingest.events import Turn, read_events
from ..ingest.text import spoken_text
from ..model.digests import digest
from ..model.errors import ConfigurationError
from ..model.filter import MemoryFilter
from ..model.results import SearchHit
from .compat import insert_before_turn
from .conversation import Conversation, outermost
from .failures import reported
from .query import Prompt, build_query
from .quoting import DEFAULT_CHARS, block, check_options, quote_all

Placement = Literal["turn", "system_instruction"]

# Written straight to the run's copy of the session, so that recalled text is in no event's state delta.
_CACHE = "temp:_adk_memory_ext:recalled"
_CACHED_QUERIES = 32

_tracer = trace.get_tracer("adk_memory_ext")


class PreloadMemoryTool(BaseTool):
    """Searches memory for what the run is about, and quotes the result in the model's request.

    It searches once per turn, and again only when the query has changed. Turns that the request already
    shows are left out, as are rewound ones.

    Args:
        max_results: The most memories to show. By default, the service's own limit.
        max_chars: The most characters that their quoted lines may take.
        filter: Which memories may be shown.
        placement: "turn" puts them before the latest turn, which keeps the prompt cache intact.
            "system_instruction" puts them at its end, where they always go in a live run.
        raise_errors: End the run on a failed search, instead of logging it.
    """

    def __init__(
        self,
        *,
        max_results: int | None = None,
        max_chars: int = DEFAULT_CHARS,
        filter: MemoryFilter | None = None,
        placement: Placement = "turn",
        raise_errors: bool = False,
    ) -> None:
        super().__init__(name="preload_memory", description="Adds recalled memories to each request.")
        check_options(max_results, max_chars, filter)
        if placement not in get_args(Placement):
            raise ConfigurationError('placement is unknown; pass "turn" or "system_instruction"')
        self._max_results = max_results
        self._max_chars = max_chars
        self._filter = filter or MemoryFilter()
        self._placement = placement
        self._raise_errors = raise_errors

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        with (
            reported("preload memory", raise_errors=self._raise_errors),
            _tracer.start_as_current_span(
                "memory.inject", record_exception=False, set_status_on_exception=False
            ) as span,
        ):
            try:
                hits = await self._recall(tool_context, Prompt(llm_request.contents))
            except Exception as error:
                span.set_status(trace.StatusCode.ERROR, type(error).__name__)
                raise
            quotes = quote_all([hit.memory for hit in hits], max_chars=self._max_chars, with_ids=False)
            if not quotes:
                return
            text = block(list(quotes.values()))
            # A live model would take a message at the end of its history for the user's turn, and answer it.
            if self._placement == "turn" and not tool_context.get_invocation_context().live_request_queue:
                insert_before_turn(llm_request, text)
            else:
                llm_request.append_instructions([text])
            span.add_event(
                "memory_injected",
                {
                    "memory.count": len(quotes),
                    "memory.chars": len(text),
                    "memory.ids": [hits[position].memory.id or "" for position in quotes],
                    "memory.scores": [float(hits[position].score) for position in quotes],
                },
            )

    async def _recall(self, context: Context, prompt: Prompt) -> list[SearchHit]:
        events = context.session.events
        turns, rewound, _ = read_events(events)
        said = [turn.text for turn in turns if turn.author == "user"]
        latest = spoken_text(context.user_content) or (said[-1] if said else "")
        this_turn = [event for event in events if event.invocation_id == context.invocation_id]
        query = build_query(latest, said[0] if said else "", this_turn)
        # The service learns of a rewind only at the next save.
        hidden = rewound + [turn for turn in turns if prompt.shows(turn)]
        earlier = [turn.id for turn in hidden if turn.invocation_id != context.invocation_id]

        conversation = Conversation.of(context)
        cache = conversation.session.state.setdefault(_CACHE, {})
        key = str(digest(context.invocation_id, query, repr((self._max_results, self._filter)), *earlier))
        if key not in cache:
            if len(cache) >= _CACHED_QUERIES:  # A live run is one long turn.
                cache.clear()
            try:
                found = await self._search(conversation, query, build_query(latest, "", []), hidden)
            except Exception:
                cache[key] = []  # Or every model call of the turn would wait for the same failure.
                raise
            cache[key] = [[hit.memory.model_dump(mode="json", exclude_none=True), hit.score] for hit in found]
        hits = [SearchHit(memory=MemoryEntry.model_validate(data), score=score) for data, score in cache[key]]
        return [hit for hit in hits if not _is_echo(hit.memory, prompt)]

    async def _search(
        self, conversation: Conversation, query: str, latest: str, hidden: Sequence[Turn]
    ) -> list[SearchHit]:
        filter = replace(self._filter, exclude_ids={*self._filter.exclude_ids, *(turn.id for turn in hidden)})
        found = await conversation.search(query, limit=self._max_results, filter=filter)
        matched = [hit.memory.custom_metadata for hit in found if hit.score]
        if query == latest or len(matched) < 2 or not all(metadata.get("type") for metadata in matched):
            return found
        # A record type's name in the opening request puts its records first, where they can take every place.
        own = await conversation.search(latest, limit=self._max_results, filter=filter)
        names = {hit.memory.id for hit in own}
        return own + [hit for hit in found if hit.memory.id not in names][: max(len(found) - len(own), 0)]


def drop_recalled(context: Context) -> None:
    """Makes the next request search again, as memory has changed within the turn."""
    outermost(context).session.state.pop(_CACHE, None)


def _is_echo(entry: MemoryEntry, prompt: Prompt) -> bool:
    """Whether this is a turn whose very words are in the prompt, under another id or none."""
    metadata = entry.custom_metadata
    is_turn = metadata.get("source", "conversation") == "conversation" and not metadata.get("type")
    return is_turn and prompt.has_message(spoken_text(entry.content))


preload_memory = PreloadMemoryTool()
