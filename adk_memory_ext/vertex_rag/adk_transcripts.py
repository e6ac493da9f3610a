"""Reads the files of ADK's own class, whose lines are JSON objects that a chunk may cut anywhere."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from ..ingest.events import content_id
from ..ingest.text import clean
from ..model.memory import Memory
from ..model.times import parse_moment

_STRING = r'(?:[^"\\]|\\u[0-9a-f]{4}|\\[^u])*+'
_LINE = re.compile(rf'\{{"author": "({_STRING})", "timestamp": ([-+.e0-9]+), "text": "({_STRING})("?)')
_LEAST_OVERLAP = 32  # Characters. Fewer could match by chance.


def turn_id(session_id: str | None, author: str | None, time: float) -> str:
    """ADK stores no ids. This one leaves out the text, of which a chunk may hold only the start."""
    return content_id(session_id or "", author, float(time), "adk")


def read(chunks: Collection[str], session_id: str | None) -> list[Memory]:
    """Each turn once, oldest first. A cut turn is followed into the next chunks, as far as they are here."""
    lines = [(chunk, *line) for chunk in sorted(chunks) for line in _scan(chunk)]
    texts = {(time, author): text for _, time, author, text, cut in lines if not cut}
    for chunk, time, author, _, _ in lines:
        if (time, author) not in texts:
            texts[time, author] = _follow(chunk, (time, author), set(chunks) - {chunk})
    return [
        Memory(
            id=turn_id(session_id, author, time),
            text=text,
            time=time,
            author=author,
            role="user" if author == "user" else "model",
            agent=None if author == "user" else author,
            session_id=session_id,
        )
        for (time, author), text in sorted(texts.items())
        if text.strip()
    ]


def texts_in(chunk: str, turns: Iterable[Memory], session_id: str | None) -> dict[str, str]:
    """What a chunk holds of each turn's text, by id. For a turn that began before it, that is an estimate."""
    texts = {turn_id(session_id, author, time): text for time, author, text, _ in _scan(chunk)}
    lead = chunk.partition('{"author"')[0].rstrip().removesuffix('"}')
    for turn in turns if len(lead) >= _LEAST_OVERLAP else ():
        escaped = json.dumps(turn.text)
        if (at := escaped.find(lead)) >= 0:
            start, end = (place * len(turn.text) // len(escaped) for place in (at, at + len(lead)))
            texts.setdefault(turn.id, turn.text[start:end])
    return texts


def _scan(chunk: str) -> Iterator[tuple[float, str, str, bool]]:
    for match in _LINE.finditer(chunk):
        author, timestamp, text, closing_quote = match.groups()
        with suppress(ValueError):
            author, text = (clean(json.loads(f'"{each}"', strict=False)) for each in (author, text))
            parse_moment("timestamp", float(timestamp))
            yield float(timestamp), author, text, not closing_quote


def _follow(joined: str, turn: tuple[float, str], others: set[str]) -> str:
    while True:
        text, cut = next((text, cut) for time, author, text, cut in _scan(joined) if (time, author) == turn)
        if not cut:
            return text
        overlap, chunk = max(((_overlap(joined, chunk), chunk) for chunk in others), default=(0, ""))
        if not overlap:
            return text + "…"
        others.remove(chunk)
        joined += chunk[overlap:]


def _overlap(first: str, second: str) -> int:
    """How much of the end of `first` starts `second`."""
    start = second[:_LEAST_OVERLAP]
    at = first.find(start, max(0, len(first) - len(second) + 1))
    while at >= 0 and not second.startswith(first[at:]):
        at = first.find(start, at + 1)
    return len(first) - at if at >= 0 else 0
