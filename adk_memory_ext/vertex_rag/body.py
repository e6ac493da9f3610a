"""A file's body. This is a stored format, so it never changes.

A corpus gives text back only as overlapping chunks, cut anywhere, perhaps with their white space changed. So
a body is made of pieces, `[record,number,"text"]`, each shorter than the overlap and therefore whole in some
chunk. A record's text is in its pieces 1, 2, ..., and its fields, as JSON, are in -1, -2, ...
"""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..ledger.codec import dump
from .corpus import CHUNK_TOKENS, OVERLAP_TOKENS, PAGE

# No token is less than a byte, so sizes in bytes hold for any tokeniser.
_STRIDE_BYTES = CHUNK_TOKENS - OVERLAP_TOKENS
_PIECE_BYTES = 180  # With its brackets and numbers, a piece fits an overlap of 200.
_PART_BYTES = _STRIDE_BYTES * (PAGE - 10)  # So that one reply holds all its chunks, with some to spare.

# With "[" escaped, no text can pose as a piece, wherever a chunk starts.
_FRAGILE = re.compile(r"\[|(?<= ) |[^\S ]|[\x7f-\x9f\ufeff\ufffe\uffff]")
_PIECE = re.compile(r'\[([0-9]{1,6}),(-?[0-9]{1,6}),("(?:[^"\\\[]|\\.)*+")\]')


class Record(NamedTuple):
    """If it is not `whole`, an ellipsis stands for each piece of its text that is missing."""

    text: str
    fields: Mapping[str, Any]
    whole: bool = True


def write(records: Sequence[Record]) -> list[str]:
    """The bodies of a batch's files. One query can fetch all the chunks of any one of them."""
    parts: list[list[str]] = []
    room = 0
    for number, record in enumerate(records):
        texts = list(_pieces(record.text))
        fields = _pieces(dump({**record.fields, "pieces": len(texts)}))
        for at, piece in [*enumerate(texts, 1), *zip(itertools.count(-1, -1), fields)]:
            line = f"[{number},{at},{piece}]\n"
            if room < len(line.encode()):
                parts.append([])
                room = _PART_BYTES
            parts[-1].append(line)
            room -= len(line.encode())
    return ["".join(lines) for lines in parts]


def read(chunks: Iterable[str]) -> dict[int, Record]:
    """The records, by number, whose fields are all in these chunks."""
    found: dict[int, dict[int, str]] = {}
    for chunk in chunks:
        for number, at, text in _scan(chunk):
            found.setdefault(number, {})[at] = text
    records = {}
    for number, pieces in sorted(found.items()):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            places = itertools.takewhile(pieces.__contains__, itertools.count(-1, -1))
            fields = {**json.loads("".join(pieces[at] for at in places))}
            texts = range(1, min(fields.pop("pieces"), 999_999) + 1)
            text = "".join(pieces.get(at, "…") for at in texts)
            records[number] = Record(text, fields, all(at in pieces for at in texts))
    return records


def texts_in(chunk: str) -> dict[int, str]:
    """What a chunk holds of each record's text."""
    texts: dict[int, str] = {}
    for number, at, text in _scan(chunk):
        if at > 0:
            texts[number] = texts.get(number, "") + text
    return texts


def _scan(chunk: str) -> Iterator[tuple[int, int, str]]:
    for number, at, text in _PIECE.findall(chunk):
        with suppress(ValueError):
            yield int(number), int(at), json.loads(text, strict=False)


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        piece = text[start : start + _PIECE_BYTES]
        while (size := len(_quoted(piece).encode())) > _PIECE_BYTES:
            piece = piece[: len(piece) * _PIECE_BYTES // size]
        if start + len(piece) < len(text) and (space := piece.rfind(" ")) > len(piece) // 2:
            piece = piece[: space + 1]  # The embedding model should see whole words.
        yield _quoted(piece)
        start += len(piece)


def _quoted(text: str) -> str:
    return _FRAGILE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False))
