"""The plugin that joins a runner unasked, since a tool or a callback has no other way to hear of a run's course."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import takewhile
from typing import Any

from google.adk.agents.base_agent import BaseAgent
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.llm_agent import LlmAgent
from google.adk.events.event import Event
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.tools.agent_tool import AgentTool

from ...ingest.calls import AGENT_TOOLS, raised
from ...ingest.controls import mark_private
from ...runtime import backlog
from ...runtime.process import Recent
from ...service.base import is_extended
from ..compat import REPORTS_EVERY_END, close_timeout_of, invocation_of
from ..conversation import Conversation, outermost
from ..failures import reported
from .outgoing import stand_in

SHOWN_KEY = "adk_memory_ext:shown"
"""The key in an event's `custom_metadata` that lists the blocks which the model was given before it."""

_NAME = "adk_memory_ext:companion"
_RUNS = 10_000


class Saver:
    """An after-agent callback that also stands for the agents to which its own agent transfers."""

    __call__: Callable[..., Awaitable[None]]
    save: Callable[..., Awaitable[None]]


class Companion(BasePlugin):
    """Marks events, saves where ADK skips the after-agent callback, and finishes what waits when the runner closes.

    It saves only through an agent's own `Saver`. `MemoryPlugin` is what saves every run.
    """

    def __init__(self, service: object, close_timeout: float) -> None:
        super().__init__(_NAME)
        self._service = service
        self._seconds = max(close_timeout - 0.5, close_timeout / 2)
        self._raising: Recent[list[Saver]] = Recent(_RUNS)
        self.shown: Recent[list[object]] = Recent(_RUNS)

    @classmethod
    def join(cls, invocation: InvocationContext) -> "Companion":
        plugin = invocation.plugin_manager.get_plugin(_NAME)
        if not isinstance(plugin, Companion):
            plugin = cls(invocation.memory_service, close_timeout_of(invocation))
            invocation.plugin_manager.register_plugin(plugin)
        return plugin

    async def after_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        # Any other kind of parent runs its children itself, and so reaches its own callback.
        callbacks = agent.canonical_after_agent_callbacks
        if isinstance(agent.parent_agent, LlmAgent) and not any(isinstance(e, Saver) for e in callbacks):
            for saver in _savers_for(agent):
                await saver(callback_context)

    async def on_tool_error_callback(self, *, tool_context: Context, error: Exception, **_: Any) -> None:
        invocation = invocation_of(tool_context)
        savers = _savers_for(invocation.agent)
        if ending := ending_by(error, tool_context):
            for saver in savers:
                await saver.save(invocation, distill=False, coming=ending)
        else:
            self._raising.put(invocation.invocation_id, savers)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        """A tool that raises ends the run before any after-agent callback."""
        for saver in self._raising.take(invocation_context.invocation_id) or ():
            await saver.save(invocation_context, distill=False)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        if event.partial:
            return
        # The app may send a few events by itself, without the state or the event that switched memory off.
        if not Conversation(invocation_context).controls.saves:
            mark_private(event)
        mark_answers([event], invocation_context)
        # A live run's audio is not kept in the session, so a record on it would be lost.
        parts = (event.content and event.content.parts) or ()
        is_audio = invocation_context.live_request_queue and any(part.inline_data for part in parts)
        if not is_audio and (shown := self.shown.take((invocation_context.invocation_id, event.author))):
            event.custom_metadata = {**(event.custom_metadata or {}), SHOWN_KEY: shown}

    async def close(self) -> None:
        await backlog.drain(self._service, self._seconds)


def note_shown(context: Context, record: object) -> None:
    """Has a block's record put on the next event that its agent adds to the user's session."""
    outer = outermost(context)
    shown, key = Companion.join(invocation_of(outer)).shown, (outer.invocation_id, outer.agent_name)
    shown.put(key, [*(shown.get(key) or ()), record])


def recorded(events: Iterable[Event], agent: str) -> list[dict[str, Any]]:
    """The records of the blocks that an agent was shown."""
    records = (record for event in events for record in (event.custom_metadata or {}).get(SHOWN_KEY, ()))
    return [record for record in records if record["agent"] == agent]


async def before_request(context: Context) -> None:
    """Every tool calls this before a model is asked. It never raises.

    A rewind is no run, so nothing has heard of it yet. What it took back must not be recalled, or count as stored.
    """
    with reported("apply a rewind", raise_errors=False):
        conversation = Conversation.of(context)
        Companion.join(conversation.invocation)
        events = conversation.session.events
        if events and events[-1].author == "user" and not conversation.controls.saves:
            mark_private(events[-1])  # This is the run's own copy, which a callback may send alone.
        since_reply = takewhile(lambda event: event.author == "user" or not event.content, reversed(events))
        has_rewind = any(event.actions.rewind_before_invocation_id for event in since_reply)
        if has_rewind and is_extended(conversation.service):
            await conversation.add_events([stand_in(event) for event in events], conversation.session.id)


def ending_by(error: Exception, context: Context) -> list[Event]:
    """The event that tells of a tool's error, if that ends the run and this release of ADK will not report it."""
    invocation = invocation_of(context)
    if REPORTS_EVERY_END or getattr(invocation.agent, "on_tool_error_callback", None):
        return []
    return [raised(error, context.agent_name, invocation.invocation_id)]


def mark_answers(events: Iterable[Event], invocation: InvocationContext) -> None:
    """An event does not tell an `AgentTool`'s answer from any other result, so it is marked."""
    for event in events:
        if results := {result.name for result in event.get_function_responses()}:
            tools = _agent_tools(getattr(invocation.agent, "root_agent", invocation.agent))
            if names := sorted(results.intersection(tools), key=str):
                event.custom_metadata = {**(event.custom_metadata or {}), AGENT_TOOLS: names}


def _agent_tools(agent: object) -> Iterator[str]:
    """A sub-agent that is called as a tool is left out, as it speaks in the session itself."""
    for tool in getattr(agent, "tools", ()):
        if isinstance(tool, AgentTool) and tool.agent.parent_agent is not agent:
            yield tool.name
    for child in getattr(agent, "sub_agents", ()):
        yield from _agent_tools(child)


def _savers_for(agent: object) -> list[Saver]:
    """Its own, or else those of the nearest agent above it that has any."""
    if not isinstance(agent, BaseAgent):
        return []
    callbacks: list[object] = [*agent.canonical_after_agent_callbacks]
    return [each for each in callbacks if isinstance(each, Saver)] or _savers_for(agent.parent_agent)
