"""Long texts are stored whole and searched by passage."""

from ..model.memory import Memory

PASSAGE_CHARS = 1_000
_BREAKS = (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ", "\t"), (",", ";", "，", "、"))
_OVERLAP = 100


def passages_of(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each passage. There is at least one, and together they cover the text."""
    spans, start = [], 0
    while len(text) - start > PASSAGE_CHARS:
        # The last two passages share what is left, so that neither is a scrap.
        longest = min(PASSAGE_CHARS, (len(text) - start) * 2 // 3)
        end = _last_break(text, start + longest // 2, start + longest)
        spans.append((start, end or start + longest))
        # A cut that found no break may split a word, which the next passage then holds whole.
        start = end or start + longest - _OVERLAP
    return [*spans, (start, len(text))]


def embedding_texts(memory: Memory) -> list[str]:
    """What an embedder is given for a memory: one text for each passage."""
    return [memory.text[start:end] for start, end in passages_of(memory.text)]


def _last_break(text: str, start: int, end: int) -> int | None:
    for marks in _BREAKS:
        if ends := [at + len(mark) for mark in marks if (at := text.rfind(mark, start, end)) >= 0]:
            return max(ends)
    return None
