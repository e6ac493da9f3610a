"""What this process knows of one tenant's files: which there are, and as much of each as it has read."""

import math
import threading
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachetools import TTLCache

from ..model.times import EARLIEST
from . import batches
from .batches import Batch, Contents, Name
from .corpus import RagFile
from .index import TenantIndex
from .replay import Replay

LISTING_LAG = 600.0
"""For how many seconds a listing is not believed about a file that was just stored or deleted."""
_IDLE = 3_600.0  # Seconds after which a conversation is over, and its text not worth holding.

_FileKey = tuple[str, str | None]


class KnownFile(NamedTuple):
    """A file of a batch. `unlisted_since` is when it became known other than by a listing, until one shows it."""

    batch: Name
    file: RagFile
    unlisted_since: float | None = None


class _Reading(NamedTuple):
    """Its `chunks` are kept until the batch has been read whole."""

    contents: Contents = Contents()
    chunks: frozenset[str] = frozenset()


class TenantFiles:
    """Thread-safe.

    Attributes:
        writing: For its users to hold from a decision until its last request.
        fetched: The ids of ADK's files that were asked for whole, as nothing in one shows where it ends.
    """

    def __init__(self) -> None:
        self.writing = threading.Lock()
        self.index = TenantIndex()
        self.fetched: set[str | None] = set()
        self._lock = threading.Lock()
        self._files: dict[_FileKey, KnownFile] = {}
        self._deleted: TTLCache[_FileKey, None] = TTLCache(math.inf, LISTING_LAG)
        self._readings: dict[Name, _Reading] = {}
        self._replay: Replay | None = None
        self._used = time.monotonic()

    def relist(self, listed: Sequence[KnownFile]) -> None:
        """Takes in a complete listing. If the tenant has been idle, its text is let go."""
        now = time.monotonic()
        with self._lock:
            names = {known.file.name for known in listed}
            self._files = {
                key: known
                for key, known in self._files.items()
                if known.unlisted_since is not None
                and now - known.unlisted_since < LISTING_LAG
                and (known.file.id or known.file.name not in names)
            } | {_key(known.file): known for known in listed if _key(known.file) not in self._deleted}
            self._drop_readings(keep=now - self._used < _IDLE)

    def learn(self, found: Iterable[tuple[Name, RagFile, str]]) -> None:
        """Takes in files that were just uploaded or retrieved, each with some of its text."""
        with self._lock:
            names = {display_name for display_name, _ in self._files}
            texts: dict[Name, set[str]] = {}
            for name, file, text in found:
                if _key(file) in self._deleted:
                    continue
                if file.id or file.name not in names:
                    self._files.setdefault(_key(file), KnownFile(name, file, time.monotonic()))
                texts.setdefault(name, set()).add(text)
            for name, chunks in texts.items():
                self._read(name, chunks)

    def forget(self, file: RagFile) -> None:
        with self._lock:
            for key in (_key(file), (file.name, None)):
                self._files.pop(key, None)
                self._deleted[key] = None
            self._drop_readings(keep=True)

    def all(self) -> list[KnownFile]:
        with self._lock:
            return list(self._files.values())

    def may_need_sweep(self, now: float) -> bool:
        """False for a lone, sound file, which is not worth the query that reading it may take."""
        files = self.all()
        return len(files) > 1 or any(
            file.failed or name.parts > 1 or name.is_expired(now) for name, file, _ in files
        )

    def batches(self) -> list[Batch]:
        """The batches that have all their parts, oldest first. One that was left half written is none."""
        with self._lock:
            self._used = time.monotonic()
            groups: dict[Name, list[KnownFile]] = {}
            for known in self._files.values():
                if not known.file.failed:
                    groups.setdefault(known.batch, []).append(known)
            found = []
            for name, group in groups.items():
                if len({known.file.name for known in group}) == name.parts:
                    contents = self._read(name, {known.file.description for known in group} - {""})
                    found.append(Batch(name, [known.file for known in group], contents))
        return sorted(found, key=lambda batch: (batch.name.stamp, batch.name))

    def replay(self) -> Replay:
        """For reading only: it is kept until the files change."""
        batches, replay = self.batches(), self._replay
        if replay is None or replay.batches != batches:
            self._replay = replay = Replay(batches, EARLIEST)
        return replay

    def unread(self) -> list[RagFile]:
        files = (file for batch in self.batches() if not batch.contents.whole for file in batch.files)
        return [file for file in files if file.id not in self.fetched]

    def _read(self, name: Name, chunks: set[str]) -> Contents:
        contents, known = self._readings.get(name) or _Reading()
        if not contents.whole and not chunks <= known:
            contents = batches.read(name, known := known | chunks)
            self._readings[name] = _Reading(contents, frozenset() if contents.whole else known)
        return contents

    def _drop_readings(self, *, keep: bool) -> None:
        """Lets go of the text of files that are gone or, without `keep`, of all."""
        names = {known.batch for known in self._files.values()} if keep else set()
        if self._readings.keys() - names:
            self._readings = {name: each for name, each in self._readings.items() if name in names}
            self.index, self._replay = TenantIndex(), None
        if not keep:
            self.fetched.clear()


def _key(file: RagFile) -> _FileKey:
    return file.name, file.id
