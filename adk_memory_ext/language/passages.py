"""Long texts are stored whole and searched by passage."""

import re

from .blobs import spans_between_blobs

PASSAGE_CHARS = 1_000
_BREAKS = (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ", "\t"), (",", ";", "，", "、"))
_OVERLAP = 100
_WORD = re.compile(r"\w")


def passages_of(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each passage. They cover the text but for its blobs, and there is at least one."""
    parts = spans_between_blobs(text)
    if len(parts) == 1 and len(text) <= PASSAGE_CHARS:
        return parts
    if len(parts) > 1:
        parts = [(start, end) for start, end in parts if _WORD.search(text, start, end)] or [(0, 0)]
    return [span for start, end in parts for span in _split(text, start, end)]


def _split(text: str, start: int, stop: int) -> list[tuple[int, int]]:
    spans = []
    while stop - start > PASSAGE_CHARS:
        # The last two passages share what is left, so that neither is a scrap.
        longest = min(PASSAGE_CHARS, (stop - start) * 2 // 3)
        end = _last_break(text, start + longest // 2, start + longest)
        spans.append((start, end or start + longest))
        # A cut that found no break may split a word, which the next passage then holds whole.
        start = end or start + longest - _OVERLAP
    return [*spans, (start, stop)]


def _last_break(text: str, start: int, end: int) -> int | None:
    for marks in _BREAKS:
        if ends := [at + len(mark) for mark in marks if (at := text.rfind(mark, start, end)) >= 0]:
            return max(ends)
    return None
