"""The App plugin, which saves in the runs where no after-agent callback fires."""

import asyncio
import logging
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from google.adk.agents.base_agent import BaseAgent
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins.base_plugin import BasePlugin

from ..ingest.calls import is_adks
from ..options import expect
from .compat import REPORTS_EVERY_END, invocation_of, is_cancelled
from .failures import warn_once
from .recall.preload import PreloadMemoryTool
from .saving.callback import SaveToMemory
from .saving.companion import Companion, ending_by, mark_answers

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class MemoryPlugin(SaveToMemory, BasePlugin):
    """Saves every run of an app: after a transfer, an early stop, an error or a cancellation too.

    A live run is saved turn by turn. The saving options are those of `SaveToMemory`.

    Args:
        preload: Also preloads memory for every agent that has no preload tool of its own. Pass a
            `PreloadMemoryTool` to set its options. ADK lets no plugin change a live run's prompt, so
            there it logs a warning, once.
    """

    name: str = "memory"
    preload: bool | PreloadMemoryTool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        BasePlugin.__init__(self, name=self.name)
        expect(isinstance(self.preload, bool | PreloadMemoryTool), "preload", "True or our PreloadMemoryTool")
        if self.preload is True:
            self.preload = PreloadMemoryTool(raise_errors=self.raise_errors)

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        if not REPORTS_EVERY_END and (task := asyncio.current_task()):
            task.remove_done_callback(_warn_if_cancelled)
            task.add_done_callback(_warn_if_cancelled)
        if self.preload and invocation_of(callback_context).live_request_queue and _lacks_preload(agent):
            warn_once(
                f"MemoryPlugin cannot preload in a live run; add preload_memory to the tools of {agent.name}"
            )

    async def before_model_callback(self, *, callback_context: Context, llm_request: LlmRequest) -> None:
        invocation = invocation_of(callback_context)
        _mark_answers(invocation)  # An older ADK has the reply saved before its agent ends.
        is_due = _lacks_preload(invocation.agent) and not invocation.live_request_queue
        if is_due and isinstance(self.preload, PreloadMemoryTool):
            await self.preload.process_llm_request(tool_context=callback_context, llm_request=llm_request)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        if invocation_context.live_request_queue:
            is_due = bool(event.turn_complete or event.interrupted)
        else:
            # The caller may stop here. But ADK asks for a confirmation before it adds the result of `forget`,
            # which tells what must not be saved.
            is_asking = any(is_adks(call.name or "") for call in event.get_function_calls())
            is_due = not REPORTS_EVERY_END and event.is_final_response() and not is_asking
        if is_due:
            # The event is not in the session yet, and a later plugin may still rewrite it.
            *_, last = (p for p in invocation_context.plugin_manager.plugins if not isinstance(p, Companion))
            await self.save(invocation_context, distill=False, coming=[event] if last is self else [])

    async def after_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        if not REPORTS_EVERY_END and (task := asyncio.current_task()):
            task.remove_done_callback(_warn_if_cancelled)
        _mark_answers(invocation_of(callback_context))
        if is_cancelled():  # This is the only hook that a cancelled run reaches.
            await self.save(invocation_of(callback_context), distill=False)

    async def on_model_error_callback(self, *, callback_context: Context, **_: Any) -> None:
        if not REPORTS_EVERY_END:
            await self.save(invocation_of(callback_context), distill=False)

    async def on_tool_error_callback(self, *, tool_context: Context, **given: Any) -> None:
        if not REPORTS_EVERY_END:
            coming = ending_by(given["error"], tool_context)
            await self.save(invocation_of(tool_context), distill=False, coming=coming)

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        await self.save(invocation_context, distill=True)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        await self.save(invocation_context, distill=False)


def _mark_answers(invocation: InvocationContext) -> None:
    """At the end of a workflow's run, its agents can no longer be reached."""
    run, events = invocation.invocation_id, reversed(invocation.session.events)
    mark_answers(takewhile(lambda event: event.invocation_id == run, events), invocation)


def _lacks_preload(agent: object) -> bool:
    """Whether this is an agent with a model, and with neither our preload tool nor ADK's."""
    tools = getattr(agent, "tools", None)
    return tools is not None and all(getattr(tool, "name", None) != "preload_memory" for tool in tools)


def _warn_if_cancelled(task: asyncio.Task[Any]) -> None:
    if task.cancelled():
        logger.warning(
            "A run was cancelled, which ADK before 2.10 may not report; any unsaved turns go with the next run"
        )
