"""What this process knows of one tenant's files: which there are, and as much of each as it has read."""

import threading
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.memory import Memory
from ..search.budget import Found
from ..search.query import Query
from . import batches
from .batches import Batch, Contents
from .corpus import Chunk, RagFile
from .names import Holds, Name, Parsed
from .recall import Recall

LISTING_LAG = 600.0
"""For how many seconds a listing is not believed about a file that was just stored or deleted."""
_IDLE = 3_600.0

_FileKey = tuple[str, str | None]


class Seen(NamedTuple):
    """`unlisted_since` is when a file became known other than by a listing, until one shows it."""

    parsed: Parsed
    file: RagFile
    unlisted_since: float | None = None


@dataclass
class _Reading:
    contents: Contents = field(default_factory=Contents)
    chunks: set[str] = field(default_factory=set)
    fetched: set[str | None] = field(default_factory=set)


class Shelf:
    """Thread-safe. `writing` is for its users to hold from a decision until its last request."""

    def __init__(self) -> None:
        self.writing = threading.Lock()
        self._lock = threading.Lock()
        self._files: dict[_FileKey, Seen] = {}
        self._deleted: dict[_FileKey, float] = {}
        self._readings: dict[Name, _Reading] = {}
        self._recall: Recall | None = None
        self._used = time.monotonic()

    def relist(self, listed: Sequence[Seen]) -> None:
        """Takes in a complete listing. If the tenant has been idle, its text is let go."""
        now = time.monotonic()
        with self._lock:
            self._deleted = {key: at for key, at in self._deleted.items() if now - at < LISTING_LAG}
            names = {seen.file.name for seen in listed}
            self._files = {
                key: seen
                for key, seen in self._files.items()
                if seen.unlisted_since is not None
                and now - seen.unlisted_since < LISTING_LAG
                and (seen.file.id or seen.file.name not in names)
            } | {_key(seen.file): seen for seen in listed if _key(seen.file) not in self._deleted}
            self._drop_readings(keep=now - self._used < _IDLE)

    def learn(self, found: Iterable[tuple[Parsed, RagFile, str]]) -> None:
        """Takes in files that were just uploaded or retrieved, each with some of its text."""
        with self._lock:
            names = {name for name, _ in self._files}
            texts: dict[Parsed, set[str]] = {}
            for parsed, file, text in found:
                if _key(file) in self._deleted:
                    continue
                if file.id or file.name not in names:
                    self._files.setdefault(_key(file), Seen(parsed, file, time.monotonic()))
                texts.setdefault(parsed._replace(part=0), set()).add(text)
            for parsed, chunks in texts.items():
                self._read(parsed, chunks)

    def fetched(self, file_ids: Collection[str]) -> None:
        """Nothing in an ADK transcript shows that it has been read to its end, so each is fetched once."""
        with self._lock:
            for parsed, file, _ in self._files.values():
                if parsed.name.holds == Holds.ADK and file.id in file_ids and parsed.name in self._readings:
                    self._readings[parsed.name].fetched.add(file.id)

    def forget(self, file: RagFile) -> None:
        with self._lock:
            for key in (_key(file), (file.name, None)):
                self._files.pop(key, None)
                self._deleted[key] = time.monotonic()
            self._drop_readings(keep=True)

    def files(self) -> list[Seen]:
        with self._lock:
            return list(self._files.values())

    def batches(self) -> list[Batch]:
        """The batches that have all their parts, oldest first. One that was left half written is none."""
        with self._lock:
            self._used = time.monotonic()
            groups: dict[Name, list[Seen]] = {}
            for seen in self._files.values():
                if not seen.file.failed:
                    groups.setdefault(seen.parsed.name, []).append(seen)
            found = []
            for name, group in groups.items():
                if len({seen.parsed.part for seen in group}) == name.parts:
                    reading = self._read(group[0].parsed, {seen.file.description for seen in group} - {""})
                    found.append(Batch(name, [seen.file for seen in group], reading.contents))
        return sorted(found, key=lambda batch: batch.name.stamp)

    def unread(self) -> list[RagFile]:
        found = self.batches()
        with self._lock:
            return [
                file
                for name, files, contents in found
                if not contents.whole and name in self._readings
                for file in files
                if file.id not in self._readings[name].fetched
            ]

    def rank(
        self, live: Sequence[Memory], query: Query, chunks: Sequence[tuple[Parsed, Chunk]]
    ) -> list[Found]:
        with self._lock:
            near: list[Mapping[str, str]] = [
                batches.passages_in(parsed, self._readings[parsed.name].contents, chunk.text)
                for parsed, chunk in chunks
                if parsed.name in self._readings
            ]
            self._recall = self._recall or Recall()
            return self._recall.search(live, query, near)

    def _read(self, parsed: Parsed, chunks: set[str]) -> _Reading:
        reading = self._readings.setdefault(parsed.name, _Reading())
        if not reading.contents.whole and not chunks <= reading.chunks:
            reading.chunks |= chunks
            reading.contents = batches.read(parsed, reading.chunks)
            if reading.contents.whole:
                reading.chunks.clear()
        return reading

    def _drop_readings(self, *, keep: bool) -> None:
        names = {seen.parsed.name for seen in self._files.values()} if keep else set()
        if not keep or self._readings.keys() - names:
            self._readings = {name: each for name, each in self._readings.items() if name in names}
            self._recall = None  # It holds the text too.


def _key(file: RagFile) -> _FileKey:
    return file.name, file.id
