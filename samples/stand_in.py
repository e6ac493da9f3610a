"""Chooses the samples' model: Gemini if a key is set, and otherwise an offline stand-in."""

import json
import os
import re
from collections.abc import Callable

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from pydantic import Field

GEMINI = "gemini-flash-latest"


def has_gemini():
    flags = (os.getenv(name, "") for name in ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"))
    on_vertex = any(flag.lower() in ("1", "true") for flag in flags)
    return bool(on_vertex or os.getenv("GOOGLE_API_KEY") or os.getenv("GEMINI_API_KEY"))


def pick_model(next_step=None, **calls):
    """`calls` tells the stand-in when to call each tool: a pattern, whose named groups are the arguments.

    `next_step` is asked first, with the message, the last result and the memories. It returns a part or None.
    """
    return GEMINI if has_gemini() else StandInModel(calls=calls, next_step=next_step)


class StandInModel(BaseLlm):
    """A few patterns, not a language model. It knows only its prompt, so what it repeats was recalled."""

    model: str = "offline-stand-in"
    calls: dict[str, str]
    next_step: Callable | None = Field(None, exclude=True)  # `adk web` draws the agent from its JSON.

    async def generate_content_async(self, llm_request, stream=False):
        yield LlmResponse(content=types.Content(role="model", parts=[self._reply(llm_request)]))

    def _reply(self, request):
        parts = [part for content in request.contents for part in content.parts]
        blocks = [part.text for part in parts if "<PAST_CONVERSATIONS>\n" in (part.text or "")]
        latest = [part for part in parts if part.text not in blocks][-1]
        if request.config.response_schema:
            return types.Part(text=_distil(json.loads(latest.text)))
        lines = [line for block in blocks for line in block.splitlines() if line.startswith("{")]
        memories, message = [json.loads(line) for line in lines], latest.text or ""
        result = latest.function_response and latest.function_response.response
        if self.next_step and (part := self.next_step(message, result, memories)):
            return part
        if latest.function_response:
            return say(_report(latest.function_response))
        for name, pattern in self.calls.items():
            if match := re.search(pattern, message, re.IGNORECASE):
                return types.Part.from_function_call(name=name, args=match.groupdict())
        if "?" not in message:
            return say("Noted.")
        return say(_recite(_ranked(memories)))


def say(text):
    return types.Part(text=f"[stand-in] {text}")


def _ranked(memories):
    """The hits in order, among them the profile's lines that matched, and then its preferences."""
    profile = [each for each in memories if "T" not in each.get("time", "T")]
    hits = [each for each in memories if each not in profile]
    for each in sorted((each for each in profile if "match" in each), key=lambda each: each["match"]):
        hits.insert(each["match"] - 1, each)
    return hits + [each for each in profile if each.get("kind") == "preference" and each not in hits]


def _report(result):
    if "memories" in result.response:
        return _recite(result.response["memories"])
    own = {key: value for key, value in result.response.items() if key != "recalled_memories"}
    return f"{result.name} returned {json.dumps(own)}"


def _recite(memories):
    """Repeats the best match, or all the records if that is one, and then any preferences."""
    told = [
        each for each in memories if not each["text"].startswith("[stand-in]") and "?" not in each["text"]
    ]
    matches = [each for each in told if each.get("kind") != "preference"]
    best = [each for each in matches if each.get("type") == matches[0].get("type")]
    shown = best if best and "type" in best[0] else best[:1]
    shown += [each for each in told if each.get("kind") == "preference"]
    return "I recall: " + "; ".join(map(_quote, shown)) if shown else "I recall nothing."


def _quote(memory):
    """A section of a document is quoted without its heading, and cited."""
    if "file" not in memory:
        return f'"{memory["text"]}"'
    text = " ".join(line for line in memory["text"].splitlines() if line and not line.startswith("#"))
    return f'"{text}" ({memory["file"]}, {memory.get("heading", "top")})'


def _distil(material):
    """Answers `LlmExtractor`: a user's "I prefer ..." is a preference, and "I have ..." a fact."""
    facts = [
        {"text": f"The user {verb} {match[1]}.", "kind": kind, "sources": [turn["id"]]}
        for turn in material["turns"]
        for said, verb, kind in (("prefer", "prefers", "preference"), ("have", "has", "semantic"))
        if turn["author"] == "user" and (match := re.search(rf"\bI {said} ([^.?]+)\.", turn["text"]))
    ]
    return json.dumps({"facts": facts})
