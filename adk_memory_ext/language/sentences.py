"""Where the sentences of a text are."""

import re
from collections.abc import Iterator

from .blobs import spans_between_blobs
from .wording import words

QUESTION_MARKS = ("?", "？", "؟")

# A long line that stops in mid-sentence was wrapped by an editor.
_END = re.compile(r"[.!?…؟]++[\"'”’»)]*+(?=\s)|[。！？।]++[」』”）]*+|\n(?!(?<=[^\n]{60}[a-z,]\n)[a-z])")
_PAUSE = re.compile(r"[,;:] | [-–] | \(|[—，、；：]")
_FENCE = "```"
_LONG_SENTENCE, _SHORTEST_CLAUSE = 28, 11  # In bytes, which hold about as much in any script.


def sentences_in(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each sentence, without the space around it. Encoded data is in none."""
    return [span for start, end in spans_between_blobs(text) for span in _split(text, start, end)]


def prose_in(text: str) -> list[tuple[int, int]]:
    """Those of the sentences that are not in a block of code, nor quoted from a mail."""
    spans, is_code = [], False
    for start, end in sentences_in(text):
        fences = text.count(_FENCE, start, end)
        if not is_code and not text.startswith((">", _FENCE), start):
            spans.append((start, end))
        is_code ^= fences % 2 == 1
    return spans


def clauses_in(sentence: str) -> list[str]:
    """The parts of a long sentence between its pauses, none of them a scrap. A short one has none."""
    if len(sentence.encode(errors="replace")) < _LONG_SENTENCE:
        return []
    clauses = [""]
    for piece in _PAUSE.split(sentence):
        if len(clauses[-1].encode(errors="replace")) < _SHORTEST_CLAUSE:
            clauses[-1] += f" {piece}"
        else:
            clauses.append(piece)
    return clauses if len(clauses) > 1 else []


def is_question(sentence: str) -> bool:
    return sentence.rstrip("!\"'”’»)").endswith(QUESTION_MARKS)


def _split(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    ends = [end.end() for end in _END.finditer(text, start, stop) if not _is_abbreviated(text, end)]
    for end in (*ends, stop):
        piece = text[start:end]
        if size := len(piece.strip()):
            start += len(piece) - len(piece.lstrip())
            yield start, start + size
        start = end


def _is_abbreviated(text: str, end: re.Match[str]) -> bool:
    """Whether a full stop belongs to the word before it, as that of an initial does."""
    if end[0] != "." or text[end.end()] == "\n":
        return False
    word = text[max(end.start() - 8, 0) : end.start()].rpartition(" ")[2].lower()
    return (len(word) == 1 and word.isalpha()) or word[-2:-1] == "." or word in words("abbreviations")
