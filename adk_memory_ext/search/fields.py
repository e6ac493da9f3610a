"""Which fields of a large tool call are quoted. What is kept stays in its place in the JSON."""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from ..ingest.calls import as_json, split_call
from ..language import sentences_in, terms_of, without_blobs
from .quotes import GAP, joined

Path = tuple[str | int, ...]

MOST_CHARS = 200_000
"""A longer call takes too long to weigh field by field, so its best passage stands for its result."""

_MOST_DEPTH = 12
_MOST_MISFITS = 8


def call_excerpt(text: str, terms: Collection[int], language: str, room: int) -> str:
    """A call in about `room` characters: its name and outcome, and the fields that are nearest to `terms`."""
    if len(text) <= room:
        return text
    head, result, _ = split_call(without_blobs(text))
    if len(head) > room // 2 and "(" in head:
        name, _, rest = head.partition("(")
        arguments, _, outcome = rest.rpartition(")")
        head = f"{name}({_shortened(arguments, terms, language, room // 3)}){outcome}"
    return head + _shortened(result, terms, language, max(room - len(head), room // 2))


def _shortened(text: str, terms: Collection[int], language: str, room: int) -> str:
    if len(text) <= room:
        return text
    try:
        value = json.loads(text.removesuffix(GAP))
    except (ValueError, RecursionError):
        return _lines(text.replace("\\n", "\n"), terms, language, room)
    if isinstance(value, dict) and value.keys() == {"result"}:
        value = value["result"]  # ADK's wrapping of what is no dict.
    leaves = dict(_leaves(value, ()))
    for path, leaf in leaves.items():
        if isinstance(leaf, str):
            leaves[path] = _lines(leaf, terms, language, room * 3 // 4)
    kept: dict[Path, Any] = {}
    misfits, order = 0, {path: at for at, path in enumerate(leaves)}

    def written(chosen: dict[Path, Any]) -> str:
        return as_json(_nested(sorted(chosen.items(), key=lambda item: order[item[0]])))

    for path in _nearest_first(leaves, terms, language):
        if not kept or len(written(kept | {path: leaves[path]})) <= room:
            kept[path] = leaves[path]
        elif (misfits := misfits + 1) == _MOST_MISFITS:
            break
    return written(kept) + f" {GAP}" * (len(kept) < len(leaves) or text.endswith(GAP))


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # Many tools, MCP's among them, return JSON as text.
            value = json.loads(value)
    if not value or not isinstance(value, dict | list):
        yield path, value
    elif len(path) == _MOST_DEPTH:
        yield path, as_json(value)
    else:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, key))


def _nested(leaves: list[tuple[Path, Any]]) -> Any:
    if not leaves[0][0]:
        return leaves[0][1]
    groups: dict[str | int, list[tuple[Path, Any]]] = {}
    for path, leaf in leaves:
        groups.setdefault(path[0], []).append((path[1:], leaf))
    items = {key: _nested(group) for key, group in groups.items()}
    return [*items.values()] if isinstance(leaves[0][0][0], int) else items


def _nearest_first(leaves: dict[Path, Any], terms: Collection[int], language: str) -> list[Path]:
    """A term counts in full in a field's own name or value, and half as much for each level up to one that has it.

    So a question that names an item and a field gets that field of that item. Rare terms count most.
    """
    held = cache(lambda text: set(terms_of(text, language)).intersection(terms))
    around: dict[Path, set[int]] = {}
    counts: Counter[int] = Counter()
    for path, leaf in leaves.items():
        own = held(str(leaf)).union(*(held(key) for key in path if isinstance(key, str)))
        counts.update(own)
        for depth in range(len(path) + 1) if own else ():
            around.setdefault(path[:depth], set()).update(own)
    weights = {term: 1 / (1 + math.log(count)) for term, count in counts.items()}

    def place(path: Path) -> tuple[float, bool, int]:
        # The items of a list, like the fields at the top, have nothing to do with each other.
        ups = [up for up in range(len(path)) if not up or isinstance(path[-up], str)]
        near = {
            term: weights[term] / 2**up for up in ups[::-1] for term in around.get(path[: len(path) - up], ())
        }
        return -math.fsum(near.values()), not (path and held(str(path[-1]))), len(path)

    return sorted(leaves, key=place)


def _lines(text: str, terms: Collection[int], language: str, room: int) -> str:
    """Of a log or a page, the lines that have most of the terms, and then those at either end."""
    if len(text) <= room:
        return text
    spans = [(start, min(end, start + room)) for start, end in sentences_in(text)]
    kept: list[tuple[int, int]] = []
    held = [len(set(terms_of(text[start:end], language)).intersection(terms)) for start, end in spans]
    for at in sorted(range(len(spans)), key=lambda at: (-held[at], min(at, len(spans) - 1 - at))):
        if not kept or spans[at][1] - spans[at][0] <= room:
            kept.append(spans[at])
            room -= spans[at][1] - spans[at][0] + len(GAP) + 2
    return joined(text, sorted(kept))
