"""Where the sentences of a text are."""

import re
from collections.abc import Sequence

from .blobs import spans_between_blobs
from .lexicon import wording

QUESTION_MARKS = ("?", "？", "؟")

# Each begins with one set of characters, which `re` finds several times as fast as it does a choice.
# A long line that stops in mid-sentence was wrapped by an editor.
_END = re.compile(
    r"[.!?…؟。！？।\n](?:(?<=[.!?…؟])[.!?…؟]*+[\"'”’»)]*+(?=\s)|(?<=[。！？।])[。！？।]*+[」』”）]*+"
    r"|(?<=\n)(?!(?<=[^\n]{60}[a-z,]\n)[a-z]))"
)
_PAUSE = re.compile(r"[,;: —，、；：](?:(?<=[,;:]) |(?<= )(?:[-–] |\()|(?<![,;: ]))")
_FENCE = "```"
_LONG_SENTENCE, _SHORTEST_CLAUSE = 28, 11  # In bytes, which hold about as much in any script.


def sentences_in(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each sentence, without the space around it. Encoded data is in none."""
    spans = []
    for start, stop in spans_between_blobs(text):
        ends = [
            end.end()
            for end in _END.finditer(text, start, stop)
            if end[0] != "." or _is_full_stop(text, end.start())
        ]
        for end in (*ends, stop):
            if piece := text[start:end].lstrip():
                spans.append((end - len(piece), end - len(piece) + len(piece.rstrip())))
            start = end
    return spans


def prose_in(text: str) -> list[tuple[int, int]]:
    """Those of the sentences that are not in a block of code, nor quoted from a mail."""
    if _FENCE not in text and ">" not in text:
        return sentences_in(text)
    spans, is_code = [], False
    for start, end in sentences_in(text):
        if not is_code and not text.startswith((">", _FENCE), start):
            spans.append((start, end))
        is_code ^= text.count(_FENCE, start, end) % 2 == 1
    return spans


def clauses_in(sentence: str) -> Sequence[str]:
    """The parts of a long sentence between its pauses, none of them a scrap. A short one has none."""
    if len(pieces := _PAUSE.split(sentence)) == 1 or len(sentence.encode(errors="replace")) < _LONG_SENTENCE:
        return ()
    clauses = [""]
    for piece in pieces:
        if len(clauses[-1].encode(errors="replace")) < _SHORTEST_CLAUSE:
            clauses[-1] += f" {piece}"
        else:
            clauses.append(piece)
    return clauses if len(clauses) > 1 else ()


def is_question(sentence: str) -> bool:
    return sentence.rstrip("!\"'”’»)").endswith(QUESTION_MARKS)


def _is_full_stop(text: str, at: int) -> bool:
    """It is not if it belongs to the word before it, as that of an initial does."""
    word = text[max(at - 8, 0) : at].rpartition(" ")[2].lower()
    is_abbreviated = (
        (len(word) == 1 and word.isalpha()) or word[-2:-1] == "." or word in wording("abbreviations")
    )
    return not is_abbreviated or text[at + 1] == "\n"
