"""The text that an event or an entry holds."""

import re

from google.genai import types

RECALL_TOOLS = frozenset(
    {"load_memory", "preload_memory", "remember", "remember_shared", "forget", "forget_shared"}
)
"""Tools whose output is about memory. Storing it would let recall feed on itself."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def clean(text: str) -> str:
    """Replaces lone surrogates, which no database or model API accepts."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def spoken_text(content: types.Content | None) -> str:
    """The text parts of a content, without the model's thoughts."""
    parts = (content and content.parts) or ()
    return "\n".join([part.text for part in parts if part.text and not part.thought])


def tool_results(content: types.Content | None) -> list[types.FunctionResponse]:
    """The results in a content, other than those of the memory tools."""
    parts = (content and content.parts) or ()
    results = [part.function_response for part in parts if part.function_response]
    return [result for result in results if result.response is not None and not _is_from_memory(result)]


def _is_from_memory(result: types.FunctionResponse) -> bool:
    """A record type's query tool is named after the type, so it is known by the shape of its reply."""
    name, keys = result.name or "", (result.response or {}).keys()
    return name in RECALL_TOOLS or (name.startswith("query_") and {"count", "totals", "records"} <= keys)
