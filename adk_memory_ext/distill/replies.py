"""Reads what a chat model has made of the JSON that it was asked for."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, Field, ValidationError, field_validator
from pydantic_core import from_json

_THOUGHT_TAG = r"(?:think|thinking|thought|reasoning)>"
# Some chat templates put the opening tag in the prompt. A reply that starts as JSON has no thoughts before it.
_THOUGHTS = re.compile(rf"\A(?!\s*[{{\[`]).*?</{_THOUGHT_TAG}", re.DOTALL | re.IGNORECASE)
_UNENDED_THOUGHT = re.compile(rf"\s*<{_THOUGHT_TAG}", re.IGNORECASE)
_JSON_START = re.compile(r'\{\s*"|\[\s*[{\]]')
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[\]}])')
_MOST_STARTS = 200
"""Bounds the work on a reply that is nothing but brackets."""
_DECODER = json.JSONDecoder(strict=False)  # Models put line breaks in strings.


class StatedFact(BaseModel):
    """One fact, in any form whose meaning is clear. `sources` and `replaces` are labels such as "t1" and "k1"."""

    text: str = Field(validation_alias=AliasChoices("text", "fact"), pattern=r"\w")
    kind: Literal["semantic", "preference"] = "semantic"
    importance: int = 3
    sources: list[str] = Field([], validation_alias=AliasChoices("sources", "source"))
    replaces: str | None = None

    @field_validator("kind", mode="before")
    @classmethod
    def _kind(cls, value: object) -> str:
        kind = str(value or "fact").lower()
        return "semantic" if kind == "fact" else kind

    @field_validator("importance", mode="before")
    @classmethod
    def _importance(cls, value: object) -> int:
        number = re.match(r"\d{1,3}", str(value))
        return min(max(int(number[0]), 1), 5) if number else 3

    @field_validator("sources", mode="before")
    @classmethod
    def _sources(cls, value: object) -> list[str]:
        return _labels("t", value)

    @field_validator("replaces", mode="before")
    @classmethod
    def _replaces(cls, value: object) -> str | None:
        return next(iter(_labels("k", value)), None)


class Reply(NamedTuple):
    """`malformed` counts the items that were left out of `facts`."""

    facts: list[StatedFact]
    summary: str | None
    malformed: int
    is_cut_off: bool


def read_reply(text: str, *, hit_limit: bool) -> Reply | None:
    """Passes over thoughts, remarks and code fences. Returns None if there is no answer among them."""
    text = _THOUGHTS.sub("", text)
    is_thinking = _UNENDED_THOUGHT.match(text)
    if is_thinking or not (found := list(_answers_in(text, hit_limit))):
        return Reply([], None, 0, is_cut_off=True) if is_thinking or hit_limit else None
    items = [item for answer, _ in found for item in answer["facts"]]
    facts = []
    for item in items:
        with suppress(ValidationError):
            facts.append(StatedFact.model_validate(item))
    last, is_cut_off = found[-1]
    summary = last.get("summary")
    summary = summary if isinstance(summary, str) and re.search(r"\w", summary) else None
    return Reply(facts, summary, len(items) - len(facts), is_cut_off)


def _answers_in(text: str, hit_limit: bool) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each answer, and whether more was to come. Of one that is not JSON, the facts that are."""
    position, is_broken = 0, False
    for _ in range(_MOST_STARTS):
        if not (start := _JSON_START.search(text, position)):
            return
        text = _STRING_OR_TRAILING_COMMA.sub(r"\1", text[start.start() :])
        try:
            value, position = _DECODER.raw_decode(text)
        except (ValueError, RecursionError):
            position, is_broken = 1, True
            if answer := _as_answer(_beginning_of(text)):
                is_list_closed = "summary" in answer and next(iter(answer)) == "facts"
                yield {"facts": answer["facts"][: None if is_list_closed else -1]}, True
                return
        else:
            if is_broken and isinstance(value, list):
                position = 1  # It may be any field's, so only its items count.
            elif answer := _as_answer(value):
                yield answer, hit_limit and answer["facts"] == [value]


def _beginning_of(text: str) -> object:
    """The value of JSON whose only fault is that it ends too soon."""
    try:
        from_json(text)
    except ValueError as error:
        if str(error).startswith("EOF"):
            with suppress(ValueError):
                return from_json(text, allow_partial=True)
    return None


def _as_answer(value: object) -> dict[str, Any] | None:
    match value:
        case [{"facts": _} as answer]:
            return _as_answer(answer)
        case list():
            return {"facts": value}
        case {"facts": facts} if isinstance(value, dict):
            return value | {"facts": facts if isinstance(facts, list) else [facts] if facts else []}
        case {"text": _, "sources": _} | {"text": _, "kind": _}:
            return {"facts": [value]}
        case {"summary": str() as summary} if isinstance(value, dict) and len(value) == 1:
            return {"facts": [], "summary": summary}
    return None


def _labels(letter: str, value: object) -> list[str]:
    """Reads ["t1", "t2"], "T1, T2" and [1, 2] alike."""
    return [f"{letter}{number}" for number in re.findall(rf"(?i)\b{letter}?(\d+)\b", str(value))]
