"""What saving needs from a run besides the after-agent callback, which ADK skips after a transfer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from cachetools import LRUCache
from google.adk.agents.base_agent import BaseAgent
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.llm_agent import LlmAgent
from google.adk.events.event import Event
from google.adk.plugins.base_plugin import BasePlugin

from ...ingest.calls import raised
from ...ingest.controls import mark_private
from ...runtime import backlog
from ...service.base import is_extended
from ..compat import REPORTS_EVERY_END, close_timeout_of, invocation_of
from ..conversation import Conversation
from ..failures import reported
from .agent_tools import mark_answers
from .outgoing import stand_in

_NAME = "adk_memory_ext:saving"
_RUNS = 1_024


class Saver(ABC):
    """An after-agent callback that also stands for the agents to which its own agent transfers."""

    @abstractmethod
    async def __call__(self, callback_context: Context) -> None: ...

    @abstractmethod
    async def save(
        self, invocation: InvocationContext, *, distill: bool, coming: Sequence[Event] = ()
    ) -> None: ...


class Companion(BasePlugin):
    """Saves for sub-agents, marks private events, and finishes what still waits when the runner closes.

    It joins a runner unasked, as that is the only way for a tool or a callback to hear of these.
    """

    def __init__(self, service: object, close_timeout: float) -> None:
        super().__init__(_NAME)
        self._service = service
        self._seconds = max(close_timeout - 0.5, close_timeout / 2)
        self._raising: LRUCache[str, list[Saver]] = LRUCache(_RUNS)

    @classmethod
    def join(cls, invocation: InvocationContext) -> None:
        if invocation.plugin_manager.get_plugin(_NAME) is None:
            invocation.plugin_manager.register_plugin(
                cls(invocation.memory_service, close_timeout_of(invocation))
            )

    async def after_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        # Any other kind of parent runs its children itself, and so reaches its own callback.
        if isinstance(agent.parent_agent, LlmAgent) and not _savers_of(agent):
            for saver in _nearest_savers(agent):
                await saver(callback_context)

    async def on_tool_error_callback(self, *, tool_context: Context, error: Exception, **_: Any) -> None:
        invocation = invocation_of(tool_context)
        self._raising[invocation.invocation_id] = _nearest_savers(invocation.agent)
        if ending := ending_by(error, tool_context):
            for saver in self._raising.pop(invocation.invocation_id):
                await saver.save(invocation, distill=False, coming=ending)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        """A tool that raises ends the run before any after-agent callback."""
        for saver in self._raising.pop(invocation_context.invocation_id, ()):
            await saver.save(invocation_context, distill=False)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        # The app may send a few events by itself, without the state or the event that switched memory off.
        if not event.partial and not Conversation(invocation_context).controls.saves:
            mark_private(event)
        mark_answers(event, invocation_context)

    async def close(self) -> None:
        await backlog.drain(self._service, self._seconds)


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


def _nearest_savers(agent: object) -> list[Saver]:
    if not isinstance(agent, BaseAgent):
        return []
    return _savers_of(agent) or _nearest_savers(agent.parent_agent)


def _savers_of(agent: BaseAgent) -> list[Saver]:
    return [each for each in agent.canonical_after_agent_callbacks if isinstance(each, Saver)]
