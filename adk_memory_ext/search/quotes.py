"""Which sentences of a memory are quoted. None is ever cut, and a gap is marked."""

from collections.abc import Collection, Sequence

from ..index.reading import STATEMENT, to_read
from ..language import LASTING, passage_spans, read_turn, sentences_in, terms_of, without_blobs
from ..model.memory import Memory

GAP = "…"

_SHORT_TURN = 240
_LONGEST_FRAME = 160


def quote_of(memory: Memory, span: int) -> str:
    """A stored fact or a short turn whole. Of a long turn, one passage's statements with the words that frame them."""
    text, voice = to_read(memory)
    if voice == "fact" or memory.kind == "preference":
        return "" if span else without_blobs(memory.text)
    if len(text) <= _SHORT_TURN:
        return text.strip()
    start, end = passage_spans(without_blobs(memory.text))[span]
    sentences = read_turn(text, voice).sentences
    inside = {
        at: max(each.lasting, each.change) for at, each in enumerate(sentences) if start <= each.start < end
    }
    least = max(min(LASTING, max(inside.values(), default=0)), STATEMENT)
    chosen = {at for at, lasting in inside.items() if lasting >= least}
    if not chosen:
        return ""
    # Whom a sentence is about may be said at the start of the turn, or in those that lead up to it.
    frames = [at for at in range(min(chosen)) if not sentences[at].is_small_talk][:1]
    for at in chosen:
        while at and at - 1 not in chosen:
            at -= 1
            frames.append(at)
            if sentences[at].lasting < STATEMENT:
                break
    for at in frames:
        if not sentences[at].is_small_talk and sentences[at].end - sentences[at].start <= _LONGEST_FRAME:
            chosen.add(at)
    return _joined(text, [sentences[at][:2] for at in sorted(chosen)])


def excerpt(text: str, terms: Collection[int], language: str, room: int) -> str:
    """The sentences of a reply that have most of a query's terms, and those with a reference, an amount or a date."""
    if len(text) <= room:
        return text
    spans = sentences_in(text)
    held = [len(set(terms_of(text[start:end], language)).intersection(terms)) for start, end in spans]
    # A digit at the very start only numbers a list.
    exact = [any(map(str.isdigit, text[start + 2 : end])) for start, end in spans]
    best = max(range(len(spans)), key=lambda at: (held[at], exact[at]), default=0)
    kept: list[tuple[int, int]] = []
    for at in sorted(range(len(spans)), key=lambda at: (at != best, not exact[at], -held[at], at < best, at)):
        size = spans[at][1] - spans[at][0]
        if not kept or size <= room * (1 + exact[at]) - sum(end - start for start, end in kept):
            kept.append(spans[at])
    return _joined(text, sorted(kept))


def _joined(text: str, spans: Sequence[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in [*spans, (len(text), len(text))]:
        between = text[done:start]
        pieces += [f" {GAP} " if between.strip() else between, text[start:end]]
        done = end
    return "".join(pieces).strip()
