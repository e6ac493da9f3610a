"""The tool that puts recalled memories into each request, with no call by the model."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

from google.adk.agents.context import Context
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool

from ...options import expect
from ...runtime.tracing import span
from ..compat import CACHES_BEFORE_TURN, ENDS_LIVE_RUNS, chains_requests, invocation_of, model_names
from ..conversation import Conversation
from ..failures import reported, warn_once
from ..saving.companion import before_request, note_shown, recorded
from . import placement as place
from .blocks import Block
from .reading import Options, Recall, state_of

_FORGOTTEN = "What was just forgotten may still be quoted earlier in this request. Do not use or repeat it."
_OLD_LIVE = (
    "On ADK before 2.9 a live run is preloaded only as it opens, and save_to_memory never hears that it closed;"
    " save with MemoryPlugin, or upgrade google-adk"
)
_OLD_CACHE = "On ADK before 2.4 preloading keeps Gemini's context cache from being used; upgrade google-adk"


@dataclass(kw_only=True, eq=False)
class PreloadMemoryTool(Options, BaseTool):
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

    placement: Literal["turn", "system_instruction"] = "turn"

    def __post_init__(self) -> None:
        super().__post_init__()
        BaseTool.__init__(self, name="preload_memory", description="Adds recalled memories to each request.")
        expect(
            self.placement in ("turn", "system_instruction"), "placement", '"turn" or "system_instruction"'
        )

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        with reported("preload memory", raise_errors=self.raise_errors), span("memory.inject") as current:
            await before_request(tool_context)
            invocation, recalls = invocation_of(tool_context), Conversation.of(tool_context).controls.recalls
            models = model_names(invocation, llm_request)
            binds_thinking = "claude" in models or "anthropic" in models
            # With memory off, Claude's thinking may still be bound to the blocks that it was given before.
            if not recalls and not binds_thinking:
                return
            # A live model would answer a message that holds the block, and a chained one would keep it for good.
            is_remote = invocation.live_request_queue is not None or chains_requests(invocation)
            # ADK may put all but the last user messages of such a request in a Gemini context cache.
            is_cached = (
                llm_request.cache_config is not None and "gemini" in models and "litellm" not in models
            )
            recall = Recall(self, tool_context, None if is_remote else llm_request.contents)
            key = (id(self), invocation.invocation_id, invocation.branch, tool_context.agent_name)
            blocks = recall.state.blocks.setdefault(key, [])
            if recalls and (is_remote or is_cached):
                await self._replace(recall, blocks, tool_context, llm_request, is_remote=is_remote)
            else:
                start = place.turn_start(llm_request, recall.history.message)
                if not await _extend(recall, blocks, tool_context, llm_request, start):
                    recall.state.unbound[key] = len(llm_request.contents) - start
                start = place.insert(
                    llm_request, start, [each.text for each in blocks], self.placement == "turn"
                )
                if binds_thinking:
                    place.drop_thinking(llm_request, start + recall.state.unbound.get(key, 0))
            if current.is_recording() and (chars := sum(len(block.text) for block in blocks)):
                shown = [(entry.id or "", 0.0) for block in blocks for entry in block.profile]
                shown += [(hit.memory.id or "", float(hit.score)) for block in blocks for hit in block.hits]
                ids, scores = [name for name, _ in shown], [score for _, score in shown]
                event = {"count": len(ids), "chars": chars, "ids": ids, "scores": scores}
                current.add_event("memory_injected", {f"memory.{name}": each for name, each in event.items()})
            if recall.error:
                raise recall.error

    async def _replace(
        self, recall: Recall, blocks: list[Block], context: Context, request: LlmRequest, *, is_remote: bool
    ) -> None:
        """Gives one block, made anew, in a place that the provider does not keep."""
        if invocation_of(context).live_request_queue and not ENDS_LIVE_RUNS:
            warn_once(_OLD_LIVE)
        if not is_remote and not CACHES_BEFORE_TURN:
            warn_once(_OLD_CACHE)
        block = await recall.opening([event.content for event in recall.history.since])
        if block.text and [block.text] != [each.text for each in blocks]:
            note_shown(context, block.record(context.agent_name))
        blocks[:] = [block]
        if block.text and (is_remote or self.placement == "system_instruction"):
            request.append_instructions([block.text])
        elif block.text:
            place.insert_after_replies(request, recall.history.message, block.text)


async def _extend(
    recall: Recall, blocks: list[Block], context: Context, request: LlmRequest, start: int
) -> bool:
    """Adds to the turn's blocks one for each new batch of tool results.

    Returns False if the turn has resumed in a new run, as after a confirmation, and its blocks came out otherwise.
    """
    history, state, agent, known = recall.history, recall.state, context.agent_name, len(blocks)
    batches = [content for content in request.contents[start:] if place.results_in(content)]
    if not known:
        blocks.append(
            await recall.opening([e.content for e in history.since if e.author not in (agent, "user")])
        )
    for batch in batches[len(blocks) - 1 :]:
        has_forgotten = any((result.name or "").startswith("forget") for result in place.results_in(batch))
        if has_forgotten and state.has_changed and any(block.text for block in blocks):
            blocks.append(Block(_FORGOTTEN))
        else:
            blocks.append(await recall.addition(batch, blocks))
        state.has_changed = False

    def records(some: list[Block]) -> list[dict[str, object]]:
        return [block.record(agent) for block in some if block.profile or block.hits]

    is_same = True
    if not known and batches:
        # Scores drift with every save, and the model never sees them.
        layout = itemgetter("profile_ids", "ids", "chars")
        is_same = [*map(layout, records(blocks[:-1]))] == [*map(layout, recorded(history.since, agent))]
        known = len(batches) if is_same else 0
    for record in records(blocks[known:]):
        note_shown(context, record)
    return is_same


def drop_recalled(context: Context) -> None:
    """Makes the turn's later reads ask the service again, as memory has changed."""
    state = state_of(Conversation.of(context))
    state.reads.clear()
    state.has_changed = True


preload_memory = PreloadMemoryTool()
