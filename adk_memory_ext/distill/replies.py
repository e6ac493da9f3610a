"""Reads what a chat model has made of the JSON that it was asked for."""

import json
import re
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from ..model.memory import KIND_ALIASES

_THOUGHT_TAGS = [
    case(tag) for tag in ("think", "thinking", "thought", "reasoning") for case in (str, str.upper)
]
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[\]}])')
_MOST_VALUES = 200  # Bounds the work on a reply that is nothing but brackets.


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

    text: str = Field(validation_alias=AliasChoices("text", "fact"), pattern=r"[\p{L}\p{N}]")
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
    if any(text.lstrip().startswith(f"<{tag}>") for tag in _THOUGHT_TAGS):
        return Reply([], None, is_cut_off=True)
    values, is_cut_off = _values_in(text)
    answers = [answer for value in values if (answer := _as_answer(value))]
    is_cut_off |= hit_limit and all(answer.get("is_lone") for answer in answers)
    items, facts = [item for answer in answers for item in answer["facts"]], []
    for item in items:
        with suppress(ValidationError):
            facts.append(StatedFact.model_validate(item))
    summary = answers[-1].get("summary") if answers else None
    summary = summary if isinstance(summary, str) and any(map(str.isalnum, summary)) else None
    return Reply(facts, summary, is_cut_off) if facts or is_cut_off or (answers and not items) else None


def _values_in(text: str) -> tuple[list[Any], bool]:
    """The JSON values in a text, and whether it ends inside one. Of a broken one, the objects that are whole."""
    values: list[Any] = []
    inner: list[Any] = []
    # Models put line breaks in strings.
    decoder = json.JSONDecoder(strict=False, object_hook=partial(_noted, inner))
    openings = ['{"', "[{", "[]"]
    for _ in range(_MOST_VALUES):
        brackets = (at for at, sign in enumerate(text) if sign in "{[")
        starts = (at for at in brackets if text[at] + text[at + 1 : at + 99].lstrip()[:1] in openings)
        if (start := next(starts, None)) is None:
            break
        text = _STRING_OR_TRAILING_COMMA.sub(r"\1", text[start:])
        inner.clear()
        try:
            value, end = decoder.raw_decode(text)
            values.append(value)
        except (ValueError, RecursionError) as error:
            values += inner
            end, openings = getattr(error, "pos", 1), ['{"']  # A list after this may be any field's.
            if {"}", "]"}.isdisjoint(text[end:]) or str(error).startswith("Unterminated"):
                return values, True
        text = text[end:]
    return values, False


def _noted(seen: list[Any], value: Any) -> Any:
    seen.append(value)
    return value


def _as_answer(value: object) -> dict[str, Any] | None:
    match value:
        case [{"facts": _} as answer]:
            return _as_answer(answer)
        case list():
            return {"facts": value}
        case {"facts": facts} if isinstance(value, dict):
            return value | {"facts": facts if isinstance(facts, list) else [facts] if facts else []}
        case {"text": _, "sources": _} | {"text": _, "kind": _}:
            return {"facts": [value], "is_lone": True}
        case {"summary": str() as summary} if isinstance(value, dict) and len(value) == 1:
            return {"facts": [], "summary": summary}
    return None
