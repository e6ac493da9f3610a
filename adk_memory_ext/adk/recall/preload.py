"""The tool that puts recalled memories into each request, with no call by the model."""

from typing import Literal, get_args

from google.adk.agents.context import Context
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool

from ...model.errors import ConfigurationError
from ...model.filter import MemoryFilter
from ...runtime.tracing import span
from ...search.profile import PROFILE_CHARS
from ..compat import CACHES_BEFORE_TURN, ENDS_LIVE_RUNS, chains_requests, invocation_of
from ..conversation import Conversation
from ..failures import reported, warn_once
from ..saving.companion import before_request
from . import placement as place
from .blocks import Block
from .quoting import DEFAULT_CHARS, check_options
from .reading import Options, QueryMaker, Recall
from .run_state import Sent, record_of, record_shown, recorded, state_of

Placement = Literal["turn", "system_instruction"]

_FORGOTTEN = "What was just forgotten may still be quoted earlier in this request. Do not use or repeat it."


class PreloadMemoryTool(BaseTool):
    """Gives the model the user's profile, and the memories that bear on what the run is about.

    It searches once a turn and again after a tool's result, and not at all for small talk. Turns that the
    request already shows are left out, as are rewound ones. Recalled text never reaches the session: only its
    ids and scores do, in the `custom_metadata` of the agent's next event.

    Args:
        max_results: The most hits to show. By default, the service's own limit, with long turns cut short.
        max_chars: The most characters that the quoted lines of a block may take.
        profile_chars: How many of those the profile may take, up to half. With 0 there is no profile.
        min_score: Hits that score less, from 0 to 1, are left out. Other packages' services give no scores.
        filter: Which memories may be shown, in the profile too.
        query: Is given the run's context, and returns the text to search for. It may be async. With None the
            message is searched for as usual, and with "" nothing is.
        placement: "turn" puts them before the latest turn, which keeps the prompt cache intact.
            "system_instruction" puts them at its end, where they always go in a live run.
        raise_errors: End the run on a failed search, instead of logging it.
    """

    def __init__(
        self,
        *,
        max_results: int | None = None,
        max_chars: int = DEFAULT_CHARS,
        profile_chars: int = PROFILE_CHARS,
        min_score: float = 0.0,
        filter: MemoryFilter | None = None,
        query: QueryMaker | None = None,
        placement: Placement = "turn",
        raise_errors: bool = False,
    ) -> None:
        super().__init__(name="preload_memory", description="Adds recalled memories to each request.")
        check_options(max_results, max_chars, filter)
        if type(profile_chars) is not int or profile_chars < 0:
            raise ConfigurationError("profile_chars is not a count; pass a whole number, or 0 for no profile")
        if isinstance(min_score, bool) or not isinstance(min_score, int | float) or not 0 <= min_score <= 1:
            raise ConfigurationError("min_score is not a score; pass a number from 0 to 1")
        if query is not None and not callable(query):
            raise ConfigurationError(
                "query is not a function; pass one that takes the context and returns text"
            )
        if placement not in get_args(Placement):
            raise ConfigurationError('placement is unknown; pass "turn" or "system_instruction"')
        self._options = Options(
            max_results, max_chars, profile_chars, min_score, filter or MemoryFilter(), query
        )
        self._placement = placement
        self._raise_errors = raise_errors

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        with reported("preload memory", raise_errors=self._raise_errors), span("memory.inject") as current:
            await before_request(tool_context)
            invocation = invocation_of(tool_context)
            recalls = Conversation.of(tool_context).controls.recalls
            # With memory off, Claude's thinking may still be bound to the blocks that it was given before.
            if not recalls and not place.binds_thinking(invocation, llm_request):
                return
            # A live model would answer a message that holds the block, and a chained one would keep it for good.
            is_remote = invocation.live_request_queue is not None or chains_requests(invocation)
            recall = Recall(self._options, tool_context, None if is_remote else list(llm_request.contents))
            key = (id(self), invocation.invocation_id, invocation.branch, tool_context.agent_name)
            sent = state_of(tool_context).sent.setdefault(key, Sent())
            if recalls and (is_remote or place.caches_contents(invocation, llm_request)):
                await self._replace(recall, sent, tool_context, llm_request, is_remote=is_remote)
            else:
                await self._extend(recall, sent, tool_context, llm_request, recalls=recalls)
            if any(block.text for block in sent.blocks):
                shown = [(entry.id, 0.0) for block in sent.blocks for entry in block.profile]
                shown += [(hit.memory.id, hit.score) for block in sent.blocks for hit in block.hits]
                current.add_event(
                    "memory_injected",
                    {
                        "memory.count": len(shown),
                        "memory.chars": sum(len(block.text) for block in sent.blocks),
                        "memory.ids": [name or "" for name, _ in shown],
                        "memory.scores": [float(score) for _, score in shown],
                    },
                )
            if recall.error:
                raise recall.error

    async def _replace(
        self, recall: Recall, sent: Sent, context: Context, request: LlmRequest, *, is_remote: bool
    ) -> None:
        """Gives one block, made anew, in a place that the provider does not keep."""
        is_live = invocation_of(context).live_request_queue is not None
        if is_live and not ENDS_LIVE_RUNS:
            warn_once(
                "On ADK before 2.9 a live run is preloaded only as it opens, and save_to_memory never hears that"
                " it closed; save with MemoryPlugin, or upgrade google-adk"
            )
        if not is_remote and not CACHES_BEFORE_TURN:
            warn_once(
                "On ADK before 2.4 preloading keeps Gemini's context cache from being used; upgrade google-adk"
            )
        block = await recall.opening([event.content for event in recall.history.since], is_live=is_live)
        if block.text and [block.text] != [each.text for each in sent.blocks]:
            record_shown(context, block)
        sent.blocks = [block]
        if not block.text:
            return
        # Gemini's cache takes in everything up to the model's last message.
        start = place.turn_start(request, recall.history.message)
        replies = [at for at in range(start, len(request.contents)) if request.contents[at].role != "user"]
        start = replies[-1] + 1 if replies else start
        if is_remote or self._placement == "system_instruction":
            request.append_instructions([block.text])
        elif start < len(request.contents) and place.results_in(request.contents[start]):
            place.add_to_result(request, start, block.text)
        else:
            place.insert_before(request, start, block.text)

    async def _extend(
        self, recall: Recall, sent: Sent, context: Context, request: LlmRequest, *, recalls: bool
    ) -> None:
        """Gives the turn's earlier blocks again, unchanged, and one more for each new batch of tool results."""
        history, agent, contents = recall.history, context.agent_name, request.contents
        start = place.turn_start(request, history.message)
        batches = [at for at in range(start, len(contents)) if place.results_in(contents[at])]
        known = len(sent.blocks)
        if not known:
            others = [event.content for event in history.since if event.author not in (agent, "user")]
            sent.blocks.append(await recall.opening(others) if recalls else Block())
        state = state_of(context)
        for at in batches[len(sent.blocks) - 1 :]:
            names = [result.name or "" for result in place.results_in(contents[at])]
            has_forgotten = state.has_changed and any(name.startswith("forget") for name in names)
            if has_forgotten and any(block.text for block in sent.blocks):
                sent.blocks.append(Block(_FORGOTTEN))
            else:
                sent.blocks.append(await recall.addition(contents[at], sent.blocks) if recalls else Block())
            state.has_changed = False
        if not known and batches:
            # The turn resumes in a new run, as after a confirmation. Its blocks were not kept, but made again.
            known = len(batches)
            again = [record_of(agent, block) for block in sent.blocks[:known] if block.profile or block.hits]
            if _layouts(again) != _layouts(recorded(history.since, agent)):
                known, sent.unbound = 0, len(contents) - start
        for block in sent.blocks[known:]:
            if block.profile or block.hits:
                record_shown(context, block)

        opening, *additions = sent.blocks
        for at, block in zip(batches, additions, strict=False):
            if block.text:
                place.add_to_result(request, at, block.text)
        if opening.text and self._placement == "turn":
            place.insert_before(request, start, opening.text)
            start += 1
        elif opening.text:
            request.append_instructions([opening.text])
        if place.binds_thinking(invocation_of(context), request):
            place.drop_thinking(request, start + sent.unbound)


def drop_recalled(context: Context) -> None:
    """Makes the turn's later reads ask the service again, as memory has changed."""
    state = state_of(context)
    state.reads.clear()
    state.has_changed = True


def _layouts(records: list[dict[str, object]]) -> list[object]:
    """Scores drift with every save, and the model never sees them."""
    return [(record["profile_ids"], record["ids"], record["chars"]) for record in records]


preload_memory = PreloadMemoryTool()
