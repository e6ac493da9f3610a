"""The tool that puts recalled memories into each request, with no call by the model."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

from google.adk.agents.context import Context
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.genai import types
from opentelemetry.trace import Span

from ...options import expect
from ...runtime.tracing import span
from ..compat import invocation_of
from ..conversation import Conversation
from ..failures import reported
from ..saving.companion import before_request, note_shown, recorded
from .blocks import Block
from .placement import Prompt, results_in
from .reading import Options, Recall, Sent, state_of

_FORGOTTEN = "What was just forgotten may still be quoted earlier in this request. Do not use or repeat it."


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
        expect(self.placement in ("turn", "system_instruction"), "placement", "turn or system_instruction")

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        with reported("preload memory", raise_errors=self.raise_errors), span("memory.inject") as current:
            await before_request(tool_context)
            invocation, recalls = invocation_of(tool_context), Conversation.of(tool_context).controls.recalls
            prompt = Prompt(invocation, llm_request, in_turn=self.placement == "turn")
            # With memory off, Claude's thinking may still be bound to the blocks that it was given before.
            if not recalls and not prompt.binds_thinking:
                return
            recall = Recall(self, tool_context, None if prompt.is_remote else llm_request.contents)
            key = (id(self), invocation.invocation_id, invocation.branch, tool_context.agent_name)
            sent, start = recall.state.sent.setdefault(key, Sent()), prompt.turn_start(recall.history.message)
            if recalls and (prompt.is_remote or prompt.is_cached):
                await _renew(sent, recall, tool_context)
                prompt.add_unkept(start, sent.blocks[0].text)
            else:
                await _extend(sent, recall, tool_context, llm_request.contents[start:])
                prompt.add_all(start, [block.text for block in sent.blocks], sent.unbound)
            _trace(current, sent.blocks)
            if recall.error:
                raise recall.error


async def _renew(sent: Sent, recall: Recall, context: Context) -> None:
    """Makes one block anew, for the whole turn so far."""
    block = await recall.opening([event.content for event in recall.history.since])
    if block.text and [block.text] != [each.text for each in sent.blocks]:
        note_shown(context, block.record(context.agent_name))
    sent.blocks = [block]


async def _extend(sent: Sent, recall: Recall, context: Context, turn: list[types.Content]) -> None:
    """Keeps the turn's earlier blocks unchanged, and adds one for each new batch of tool results."""
    blocks, state, since, agent = sent.blocks, recall.state, recall.history.since, context.agent_name
    known, batches = len(blocks), list(filter(results_in, turn))
    if not known:
        blocks.append(await recall.opening([e.content for e in since if e.author not in (agent, "user")]))
    for batch in batches[len(blocks) - 1 :]:
        has_forgotten = any((result.name or "").startswith("forget") for result in results_in(batch))
        is_stale = has_forgotten and state.has_changed and any(block.text for block in blocks)
        blocks.append(Block(_FORGOTTEN) if is_stale else await recall.addition(batch, blocks))
        state.has_changed = False
    if not known and batches:
        # The turn resumes in a new run, as after a confirmation. Its blocks were not kept, but made again.
        layout = itemgetter("profile_ids", "ids", "chars")  # Scores drift, and the model never sees them.
        again = [layout(block.record(agent)) for block in blocks[:-1] if block.quotes]
        if again == [layout(record) for record in recorded(since, agent)]:
            known = len(batches)
        else:
            sent.unbound = len(turn)
    for block in blocks[known:]:
        if block.quotes:
            note_shown(context, block.record(agent))


def _trace(current: Span, blocks: list[Block]) -> None:
    if current.is_recording() and (chars := sum(len(block.text) for block in blocks)):
        profile = [entry.id or "" for block in blocks for entry in block.profile]
        hits = [hit for block in blocks for hit in block.hits]
        ids = profile + [hit.memory.id or "" for hit in hits]
        scores = [0.0] * len(profile) + [float(hit.score) for hit in hits]
        current.add_event(
            "memory_injected",
            {"memory.count": len(ids), "memory.chars": chars, "memory.ids": ids, "memory.scores": scores},
        )


def drop_recalled(context: Context) -> None:
    """Makes the turn's later reads ask the service again, as memory has changed."""
    state = state_of(Conversation.of(context))
    state.reads.clear()
    state.has_changed = True


preload_memory = PreloadMemoryTool()
