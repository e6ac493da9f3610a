"""Reads what a chat model has made of the JSON that it was asked for."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import from_json

from ..model.memory import KIND_ALIASES

_THOUGHT_TAGS = [
    case(tag) for tag in ("think", "thinking", "thought", "reasoning") for case in (str, str.upper)
]
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[\]}])')
_OPENINGS = ('{"', "[{", "[]")
_MOST_STARTS = 200
"""Bounds the work on a reply that is nothing but brackets."""
_DECODER = json.JSONDecoder(strict=False)  # Models put line breaks in strings.


def _kind(value: object) -> str:
    return KIND_ALIASES.get(kind := str(value or "fact").lower(), kind)


def _importance(value: object) -> int:
    return min(max(int("".join(takewhile(str.isdecimal, str(value)[:3])) or 3), 1), 5)


def _labels(letter: str, value: object) -> list[str]:
    """Reads ["t1", "t2"], "T1, T2" and [1, 2] alike."""
    words = "".join(each if each.isalnum() else " " for each in str(value).lower()).split()
    return [letter + number for word in words if (number := word.removeprefix(letter)).isdecimal()]


class StatedFact(BaseModel):
    """One fact, in any form whose meaning is clear. `sources` and `replaces` are labels such as "t1" and "k1"."""

    text: str = Field(validation_alias=AliasChoices("text", "fact"))
    kind: Annotated[Literal["semantic", "preference"], BeforeValidator(_kind)] = "semantic"
    importance: Annotated[int, BeforeValidator(_importance)] = 3
    sources: Annotated[list[str], BeforeValidator(partial(_labels, "t"))] = Field(
        [], validation_alias=AliasChoices("sources", "source")
    )
    replaces: Annotated[list[str], BeforeValidator(partial(_labels, "k"))] = []


class Reply(NamedTuple):
    facts: list[StatedFact]
    summary: str | None
    is_cut_off: bool


def read_reply(text: str, *, hit_limit: bool) -> Reply | None:
    """Passes over thoughts, remarks and code fences. Returns None if they hold no answer, or only bad facts."""
    # Some chat templates put the opening tag in the prompt. A reply that starts as JSON has no thoughts before it.
    for tag in _THOUGHT_TAGS:
        text = text if text.lstrip().startswith(("{", "[", "`")) else text.split(f"</{tag}>", 1)[-1]
    is_thinking = any(text.lstrip().startswith(f"<{tag}>") for tag in _THOUGHT_TAGS)
    if is_thinking or not (found := list(_answers_in(text, hit_limit))):
        return Reply([], None, is_cut_off=True) if is_thinking or hit_limit else None
    items = [item for answer, _ in found for item in answer["facts"]]
    facts = []
    for item in items:
        with suppress(ValidationError):
            facts.append(StatedFact.model_validate(item))
    facts = [fact for fact in facts if any(map(str.isalnum, fact.text))]
    last, is_cut_off = found[-1]
    summary = last.get("summary")
    summary = summary if isinstance(summary, str) and any(map(str.isalnum, summary)) else None
    return Reply(facts, summary, is_cut_off) if facts or is_cut_off or not items else None


def _answers_in(text: str, hit_limit: bool) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each answer, and whether more was to come. Of one that is not JSON, the facts that are."""
    position, is_broken = 0, False
    for _ in range(_MOST_STARTS):
        starts = (at for at in range(position, len(text)) if text[at] in "{[")
        start = next(
            (at for at in starts if text[at] + text[at + 1 : at + 99].lstrip()[:1] in _OPENINGS), None
        )
        if start is None:
            return
        text = _STRING_OR_TRAILING_COMMA.sub(r"\1", text[start:])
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
