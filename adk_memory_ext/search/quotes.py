"""Which sentences of a memory are quoted. None is ever cut, and a gap is marked."""

from collections.abc import Collection, Sequence
from string import punctuation
from typing import NamedTuple
from unicodedata import category

from ..index.reading import STATEMENT, to_read
from ..language import (
    LASTING,
    PASSAGE_CHARS,
    passage_spans,
    read_passage,
    read_turn,
    sentences_in,
    terms_of,
    without_blobs,
)
from ..model.memory import Memory

GAP = "…"

_SHORT_TURN, _SHORT_IF_PINNED = 240, 500
_LONGEST_FRAME = 160
_READ_CHARS = 10_000
_SHORTEST_REFERENCE = 5
_NUMBER, _DATE, _REFERENCE = 1, 2, 3


def quote_of(memory: Memory, span: int) -> str:
    """A short turn, or a passage of a fact, whole. Of a long turn, a passage's statements and what frames them."""
    text, voice = to_read(memory)
    if voice == "fact" or memory.kind == "preference":
        return joined(whole := without_blobs(memory.text), [passage_spans(whole)[span]])
    if len(text) <= (_SHORT_IF_PINNED if memory.mark == "pinned" else _SHORT_TURN):
        return text.strip()
    start, end = passage_spans(without_blobs(memory.text))[span]
    sentences = read_turn(text, voice).sentences
    inside = {
        at: max(each.lasting, each.change) for at, each in enumerate(sentences) if start <= each.start < end
    }
    least = max(min(LASTING, max(inside.values(), default=0)), STATEMENT)
    chosen = {at for at, lasting in inside.items() if lasting >= least}
    if not chosen:
        return excerpt(text, (), "english", _SHORT_TURN) if memory.mark == "pinned" else ""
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
    return joined(text, [sentences[at][:2] for at in sorted(chosen)])


def excerpt(text: str, terms: Collection[int], language: str, room: int) -> str:
    """The sentences of a reply that have most of a query's terms, and those with a reference, an amount or a date.

    These may take as much room again, as they are what the agent promised.
    """
    if len(text) <= room:
        return text
    spans = sentences_in(text)
    ranked = _ranked(text, spans, terms, language)
    best = max(ranked, key=lambda each: each.terms, default=None)
    kept = [best.span] if best else []
    used = sum(end - start for start, end in kept)
    for each in ranked:
        size = each.span[1] - each.span[0]
        # However long the best sentence is, the first with a particular is kept too.
        is_due = each.particular and (each is ranked[0] or used + size <= 2 * room)
        may_fill = (each.terms or each.span > kept[0]) and used + size <= room
        if each is not best and ((is_due and size <= PASSAGE_CHARS) or may_fill):
            kept.append(each.span)
            used += size
    return joined(text, sorted(kept))


def with_particulars(text: str, span: int, terms: Collection[int], language: str) -> str:
    """One passage of a long reply, with the references, amounts and dates that stand in the rest of it."""
    start, end = passage_spans(text)[span]
    others = [each for each in sentences_in(text[:_READ_CHARS]) if each[1] <= start or each[0] >= end]
    kept, room = [], _SHORT_TURN
    for each in _ranked(text, others, terms, language):
        size = each.span[1] - each.span[0]
        if (each.particular > _NUMBER or (each.particular and each.terms)) and size <= room:
            kept.append(each.span)
            room -= size
    return joined(text, sorted([(start, end), *kept])) if kept else text[start:end]


class _Weighed(NamedTuple):
    span: tuple[int, int]
    terms: int
    particular: int


def _ranked(
    text: str, spans: Sequence[tuple[int, int]], terms: Collection[int], language: str
) -> list[_Weighed]:
    """Those with particulars first, and among them those with the terms. A reply's conclusion comes at its end."""
    weighed = []
    for start, end in spans:
        sentence = text[start:end]
        held = len(set(terms_of(sentence, language)).intersection(terms))
        weighed.append(_Weighed((start, end), held, _particular(sentence, language)))
    return sorted(
        weighed,
        key=lambda each: (
            not each.particular,
            -each.terms - each.particular,
            -each.span[0] if each.particular else each.span[0],
        ),
    )


def _particular(sentence: str, language: str) -> int:
    """How surely a sentence gives what may be asked for later: a reference, an amount, a date, or any number."""
    words = [word.strip(punctuation) for word in sentence.split()]
    if words and len(words[0]) <= 2 and sentence.startswith((f"{words[0]}.", f"{words[0]})")):
        # That is only an item's number in a list.
        return _particular(sentence[len(words[0]) + 1 :].lstrip(), language) if words[1:] else 0
    digits = sum(map(str.isdigit, sentence))
    is_reference = any(
        len(word) >= _SHORTEST_REFERENCE and (word.isupper() or sum(map(str.isdigit, word)) > 2)
        for word in words
    )
    if is_reference or (digits and "Sc" in map(category, sentence)):
        return _REFERENCE
    passage = read_passage(sentence, language)
    return _DATE if passage.days else _NUMBER if digits or passage.has_number or passage.says_when else 0


def joined(text: str, spans: Sequence[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in [*spans, (len(text), len(text))]:
        between = text[done:start]
        pieces += [f" {GAP} " if between.strip() else between, text[start:end]]
        done = end
    return "".join(pieces).strip()
