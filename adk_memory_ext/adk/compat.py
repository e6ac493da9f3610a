"""Every difference between ADK's releases, and every use of its private names.

A private name is looked up with a default, so that a release which lacks it never breaks an import.
"""

import asyncio
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import takewhile

import google.adk
from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.models.llm_request import LlmRequest
from google.genai import types

from ..model.errors import ConfigurationError

ADK_VERSION = tuple(map(int, re.findall(r"\d+", google.adk.__version__)[:2]))

REPORTS_EVERY_END = ADK_VERSION >= (2, 10)
"""Whether a plugin hears of a run that raises, is cancelled, or whose caller stops early."""

ENDS_LIVE_RUNS = ADK_VERSION >= (2, 9)
"""Whether a live run that is closed reaches its last callbacks. Before, the closed socket raises past them."""

CACHES_BEFORE_TURN = ADK_VERSION >= (2, 4)
"""Whether Gemini's context cache leaves out the latest messages. Before, a request had to recur whole."""


def invocation_of(context: Context) -> InvocationContext:
    """ADK 1 has no `get_invocation_context`, and ADK 2 makes a copy at each call of it."""
    return getattr(context, "_invocation_context", None) or context.get_invocation_context()


def node_path_of(context: Context) -> str:
    """Where in a workflow this runs. ADK 1 has no workflows."""
    return getattr(context, "node_path", "")


def caller_of(invocation: InvocationContext) -> Context | None:
    """The context of the `AgentTool` call that this invocation runs inside, if it runs inside one."""
    # An `AgentTool` forwards artifacts to its caller. `_parent_invocation_id` is set only when plugins are
    # shared, and does not lead to the caller.
    caller = getattr(invocation.artifact_service, "tool_context", None)
    return caller if isinstance(caller, Context) else None


def events_of(invocation: InvocationContext) -> list[Event]:
    """The session's events. ADK 2 before 2.11 adds a workflow's input to a node as a user's turn with no mark."""
    events = invocation.session.events
    if not (2, 0) <= ADK_VERSION < (2, 11):
        return events
    # Such an input is only in this run's copy of the session, and has no invocation id.
    earlier = list(takewhile(lambda event: event.invocation_id != invocation.invocation_id, events))
    return earlier + [
        event for event in events[len(earlier) :] if event.invocation_id or event.author != "user"
    ]


def is_blocking_run() -> bool:
    """Whether this is inside `Runner.run`, whose event loop ends with the run."""
    return "_asyncio_thread_main" in threading.current_thread().name


def is_cancelled() -> bool:
    """ADK does not tell an after-agent callback that its run was cancelled."""
    return bool((task := asyncio.current_task()) and task.cancelling())


def close_timeout_of(invocation: InvocationContext) -> float:
    """The seconds after which a runner that closes gives up on a plugin, and raises."""
    return getattr(invocation.plugin_manager, "_close_timeout", 5.0)


def is_memory_bank(service: BaseMemoryService) -> bool:
    """Importing the class would load its SDK on some releases."""
    return any(each.__name__ == "VertexAiMemoryBankService" for each in type(service).__mro__)


def transient_contents(request: LlmRequest) -> list[types.Content]:
    """The messages that this request alone has. ADK puts Claude's cache breakpoint before them."""
    return getattr(request, "_transient_user_contents", [])


def replace_eval_memory(make: Callable[[], BaseMemoryService]) -> Callable[[], None]:
    """ADK's evaluation makes each case's memory service by calling this name. Returns a way to undo the change."""
    module, name = import_module("google.adk.evaluation.evaluation_generator"), "InMemoryMemoryService"
    if not hasattr(module, name):
        raise ConfigurationError(
            "this release of ADK makes its evaluations' memory in an unknown way; pass yours to LocalEvalService"
        )
    undo = partial(setattr, module, name, getattr(module, name))
    setattr(module, name, make)
    return undo


def model_names(invocation: InvocationContext, request: LlmRequest) -> str:
    """The names, classes and providers of the models that may be sent this request, in lower case."""
    names: list[object] = [request.model]
    for model in _models(invocation):
        names += [getattr(model, "model", model), *(each.__name__ for each in type(model).__mro__)]
        names.append(getattr(model, "_additional_args", {}).get("custom_llm_provider"))
    return " ".join(map(str, names)).lower()


def chains_requests(invocation: InvocationContext) -> bool:
    """Whether the provider stores the messages that it is sent, and adds them to later requests."""
    return any(getattr(model, "use_interactions_api", False) for model in _models(invocation))


def _models(invocation: InvocationContext) -> list[object]:
    with suppress(AttributeError, ValueError):  # The agent has no model, or picks one for each request.
        model = invocation.agent.canonical_model  # type: ignore[union-attr]
        return [model, *getattr(model, "models", ())]  # A `FallbackModel` holds several.
    return []
