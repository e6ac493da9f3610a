"""A call as one text: the tool, its arguments and the outcome on one line, and the result on the next."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from google.adk.events.event import Event
from google.genai import types

from .text import RECALL_TOOLS, tool_results

Tools = bool | Collection[str]
"""All tools, none, or those with these names."""

AGENT_TOOLS = "adk_memory_ext:agent_tools"
"""The key in an event's `custom_metadata` that names those of its results which are agents' answers."""

_FURTHER = "#call"
_RETURNED, _FAILED = " returned:", " failed:"
# ADK keeps no result of any call that it made together with one that raised.
_UNKNOWN = " has no known outcome, as it or a call beside it raised:"
_EXIT_CODES = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")


class Outcome(NamedTuple):
    """What one call leaves to store. An agent's answer to its caller is that agent's turn, and no call."""

    id: str
    text: str
    author: str
    is_call: bool = True


class CallReader:
    """Joins each result in a batch of events, or the error that came in its place, to its call."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        # The latest call with each id or tool's name, and each tool's calls that have had no result.
        self._calls: dict[str | None, tuple[types.FunctionCall | None, str]] = {}
        self._open: dict[str | None, dict[object, tuple[types.FunctionCall, str]]] = defaultdict(dict)
        self._latest: dict[str, Event] = {}

    def read(self, event: Event, *, is_turn: bool) -> list[Outcome]:
        """The first result of an event takes the event's id, under which version 1.1 stored all of them."""
        if not self._tools and not event.custom_metadata:
            return []
        found, name = list(self._results(event)), f"{event.id}:result" if is_turn else event.id
        before, self._latest[event.author] = self._latest.get(event.author), event
        if event.error_code and before and before.invocation_id == event.invocation_id:
            found, name = list(self._raised(before, event)), f"{before.id}:raised"
        for call in event.get_function_calls():
            made = self._open[call.name][call.id or object()] = call, event.author
            self._calls[call.id] = self._calls[call.name] = made
        return [each._replace(id=f"{name}{_FURTHER}{at}" if at else name) for at, each in enumerate(found)]

    def _results(self, event: Event) -> Iterator[Outcome]:
        for result in finished_results(event):
            # With no id, it answers the oldest open call. A call may be answered again, as a long-running tool's is.
            waiting = self._open[result.name]
            made = waiting.pop(result.id or next(iter(waiting), None), None)
            call, author = made or self._calls.get(result.id or result.name, (None, event.author))
            name, body = result.name or "", as_json(result.response)
            if is_stored(name, self._tools):
                outcome = _FAILED if has_failed(result.response) else _RETURNED
                is_plain = call is None and outcome == _RETURNED
                yield Outcome("", f"{name}: {body}" if is_plain else _text(name, call, outcome, body), author)
            elif answer := answer_in(event, result):
                yield Outcome("", answer, name, is_call=False)

    def _raised(self, asking: Event, error: Event) -> Iterator[Outcome]:
        calls = asking.get_function_calls()
        body = as_json({"raised": error.error_code, "message": error.error_message})
        for call in calls if not asking.error_code else ():
            if is_stored(name := call.name or "", self._tools):
                yield Outcome("", _text(name, call, _UNKNOWN if calls[1:] else _FAILED, body), asking.author)


def is_stored(name: str, tools: Tools) -> bool:
    is_chosen = tools if isinstance(tools, bool) else name in tools
    return is_chosen and name not in RECALL_TOOLS and not is_adks(name)


def finished_results(event: Event) -> list[types.FunctionResponse]:
    """Those that do not merely say that the call waits for the user."""
    asked = event.actions.requested_tool_confirmations, event.actions.requested_auth_configs
    return [each for each in tool_results(event.content) if not any(each.id in ids for ids in asked)]


def with_their_calls(new: list[Event], events: list[Event]) -> list[Event]:
    """`new`, led by those of the session's other `events` that hold the calls which it answers or ends.

    A result with no id is matched by its place, so it takes all its tool's calls and results.
    """
    ids, tools = set[str | None](), set[str | None]()
    for event in reversed(
        new
    ):  # Some models use one id again, so a call answers only for the results after it.
        ids -= {call.id for call in event.get_function_calls()}
        ids |= {result.id for result in event.get_function_responses() if result.id}
        tools |= {result.name for result in event.get_function_responses() if not result.id}
    failed, known = {event.invocation_id for event in new if event.error_code}, {event.id for event in new}
    return [
        event
        for event in (events if ids or tools or failed else new)
        if event.id in known
        or event.invocation_id in failed
        or any(call.id in ids or call.name in tools for call in event.get_function_calls())
        or any(result.name in tools for result in event.get_function_responses())
    ]


def answer_in(event: Event, result: types.FunctionResponse) -> str:
    """What an `AgentTool` answered, if this is its result."""
    if result.name not in (event.custom_metadata or {}).get(AGENT_TOOLS, ()) or not result.response:
        return ""
    answer = result.response.get("result") if len(result.response) == 1 else None
    return answer.strip() if isinstance(answer, str) else as_json(result.response)


def raised(error: Exception, author: str, invocation_id: str) -> Event:
    """The event that ADK 2 adds when a tool raises."""
    code, message = type(error).__name__, str(error)
    return Event(author=author, invocation_id=invocation_id, error_code=code, error_message=message)


def event_of(memory_id: str) -> str:
    """The id of the event that a turn or a call came from."""
    return memory_id.partition(_FURTHER)[0]


def split_call(text: str) -> tuple[str, str, bool]:
    """A stored call's head, its result, and whether it failed. A result whose call is unknown is one line."""
    head, _, result = text.partition("\n")
    if head.endswith((_RETURNED, _FAILED, _UNKNOWN)):
        return f"{head}\n", result, not head.endswith(_RETURNED)
    name, colon, result = text.partition(": ")
    return name + colon, result, False


def is_adks(name: str) -> bool:
    """Whether ADK steers a run with this tool, as against doing the agent's work."""
    return name.startswith("adk_") or name == "transfer_to_agent"


def is_failure(response: object) -> bool:
    """Whether a tool's result reports an error, in ADK's form, MCP's or the `status` convention."""
    return isinstance(response, dict) and (
        any(response.get(key) for key in ("error", "isError", "is_error"))
        or str(response.get("status")).lower() in ("error", "failed", "failure")
    )


def has_failed(response: object) -> bool:
    """`is_failure`, or what a process, an HTTP request or a tool that returns text reports in its own way."""
    if not isinstance(response, dict):
        return isinstance(response, str) and response.startswith(("Error:", "ERROR", "error:", "Traceback ("))
    status = response.get("status_code")
    return (
        is_failure(response)
        or any(response.get(key) is False for key in ("ok", "success"))
        or any(response.get(key) not in (None, 0, "0") for key in _EXIT_CODES)
        or (isinstance(status, int) and status >= 400)
        or (len(response) == 1 and has_failed(response.get("result")))
    )


def as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        return "(a value that is not JSON)"


def _text(name: str, call: types.FunctionCall | None, outcome: str, body: str) -> str:
    return f"{name}({as_json(call.args) if call and call.args else ''}){outcome}\n{body}"
