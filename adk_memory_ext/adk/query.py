"""What to search for at this point of a run, and which turns the model need not be shown."""

from collections.abc import Iterator, Sequence
from itertools import islice

from google.adk.events.event import Event
from google.genai import types

from ..ingest.events import Turn
from ..ingest.text import spoken_text, tool_results

SNIPPET_CHARS = 200
SNIPPETS = 3
QUERY_CHARS = 2_000
REPEATS_OVER_OPENING = 16
REPEATS_OVER_RESULTS = 2


def build_query(latest: str, opening: str, events: Sequence[Event]) -> str:
    """Joins the latest message, the session's opening request and recent tool results in `events`.

    The latest message weighs most: a query is only text, so it is repeated. That matters far more against
    the opening, which may be on another topic, than against its own results. Alone, it is the query.
    """
    context = [] if opening in ("", latest) else [opening]
    repeats = REPEATS_OVER_OPENING if context else REPEATS_OVER_RESULTS
    context += islice(_result_texts(events), SNIPPETS)
    tail = "".join(f"\n{text[:SNIPPET_CHARS]}" for text in context)
    room = QUERY_CHARS - len(tail)
    if len(latest) > room:
        # People put the question before or after what they paste.
        latest = f"{latest[: room // 2]} {latest[1 - room // 2 :]}"
    repeats = min(repeats, (room + 1) // (len(latest) + 1)) if context else 1
    return "\n".join([latest] * repeats) + tail


def is_failure(response: object) -> bool:
    """Whether a tool's result reports an error, in ADK's form, MCP's or the `status` convention."""
    return isinstance(response, dict) and (
        any(response.get(key) for key in ("error", "isError", "is_error"))
        or str(response.get("status")).lower() in ("error", "failed", "failure")
    )


class Prompt:
    """The conversation that a request already shows the model."""

    def __init__(self, contents: Sequence[types.Content]) -> None:
        self._texts = {spoken_text(content) for content in contents}
        self._whole = "\n".join(self._texts)

    def has_message(self, text: str) -> bool:
        return text in self._texts

    def shows(self, turn: Turn) -> bool:
        # Another agent's turn is shown inside a sentence that names its author.
        return self.has_message(turn.text) or turn.text in self._whole


def _result_texts(events: Sequence[Event]) -> Iterator[str]:
    """The words of each successful tool result, newest first."""
    for event in reversed(events):
        for result in reversed(tool_results(event.content)):
            own = (result.name or "").startswith("adk_") or result.name == "transfer_to_agent"
            if not own and not is_failure(result.response) and (text := _words(result.response)):
                yield text


def _words(value: object) -> str:
    """The first strings in a result. Its keys, numbers and status would match memories only by accident."""
    words: list[str] = []
    pending = [value]
    for _ in range(SNIPPET_CHARS):
        if not pending:
            break
        item = pending.pop()
        if isinstance(item, str):
            words += item[:SNIPPET_CHARS].split()
        elif isinstance(item, dict):
            pending += [item[key] for key in islice(item, SNIPPET_CHARS) if key != "status"][::-1]
        elif isinstance(item, list | tuple):
            pending += item[:SNIPPET_CHARS][::-1]
    return " ".join(words)
