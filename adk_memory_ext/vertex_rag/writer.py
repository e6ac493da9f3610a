"""Changes one tenant's files. What replaces or marks a memory is uploaded before the memory is deleted."""

import logging
from collections.abc import Iterable, Sequence

from ..ledger.decisions import optional_key
from ..model.errors import BackendError
from ..model.scope import Scope
from ..service.intake import Batch
from . import batches
from .batches import NO_SESSION, FileKind, Marker, Name, Upload, micros
from .corpus import RagFile
from .reader import TenantReader
from .replay import Replay
from .tenant_files import LISTING_LAG

logger = logging.getLogger(__name__)


class TenantWriter:
    """Makes one change, while the caller holds `files.writing`. One that fails halfway can be made again."""

    def __init__(self, reader: TenantReader, now: float) -> None:
        self._corpus, self._files, self._tenant, self._now = reader.corpus, reader.files, reader.tenant, now
        self._replay = Replay(self._files.batches(), now)

    def write(self, scope: Scope, batch: Batch) -> list[str]:
        """Stores what is new in a batch, and returns its ids."""
        replay, takes_back = self._replay, batch.private or batch.transcript.rewinds
        written = replay.write(scope, batch)
        has_ended = replay.has_ended
        if takes_back and has_ended:
            self._mark()
        for upload in batches.of_memories(self._tenant, replay.stamp, replay.new_memories()):
            self._upload(upload)
        try:
            if has_ended:
                self._purge()
        except BackendError as error:
            if takes_back:
                raise
            logger.warning("A replaced memory is hidden, but stays in the corpus until a sweep: %s", error)
        return written

    def delete(self, memory_ids: Sequence[str]) -> int:
        """One batch of markers hides them all before any file is rewritten. Returns how many were live."""
        count = self._replay.delete(memory_ids)
        if not self._purge() or self._files.unread():
            logger.warning(
                "A deleted memory is hidden, but may remain in a file that cannot be rewritten. A later sweep"
                " destroys it once the file is indexed; if ADK's own class wrote it, erase its session"
            )
        return count

    def erase(self, session_id: str | None) -> int:
        replay, session = self._replay, optional_key(session_id)

        def is_covered(name: Name) -> bool:
            return session == NO_SESSION or (name.session == session and name.kind != FileKind.MARKERS)

        count = sum(session_id in (None, memory.session_id) for memory in replay.live(self._now))
        count += sum(
            b.unread for b in replay.batches if is_covered(b.name) and not b.name.is_expired(self._now)
        )
        files = [known.file for known in self._files.all() if is_covered(known.batch)]
        # An earlier erasure's file goes too, so the new one takes over its markers and its moment.
        moment, markers = replay.erase(session)
        name = Name(self._tenant, FileKind.ERASURE, session, replay.stamp, moment)
        self._upload(batches.of_markers(name, markers))
        self._delete(files)
        if session != NO_SESSION:
            self._replay = Replay(self._files.batches(), self._now)
            self._purge()
        return count

    def sweep(self) -> int:
        count, new = self._replay.expire(), self._replay.take_markers()
        # Markers are gathered in one file, so that they do not fill the listing.
        old = [b for b in self._replay.batches if b.name.kind == FileKind.MARKERS and b.contents.whole]
        if new or len(old) > 1:
            self._mark([*(marker for each in old for marker in each.contents.markers), *new])
            self._delete(file for each in old for file in each.files)
        self._purge()
        expired = [each for each in self._files.batches() if each.name.is_expired(self._now)]
        self._delete(file for each in expired for file in each.files)
        self._delete(self._orphan_files())
        return count + sum(each.unread for each in expired)

    def _orphan_files(self) -> list[RagFile]:
        """Files that serve nothing: second copies, failed uploads, and parts of a write that was given up."""
        whole = {batch.name for batch in self._files.batches()}
        kept: set[str] = set()
        orphans = []
        by_id = sorted(self._files.all(), key=lambda known: known.file.id or "")
        for name, file, unlisted_since in by_id:
            if name.kind == FileKind.ADK or unlisted_since is not None:
                continue
            abandoned = name not in whole and name.stamp < micros(self._now - LISTING_LAG)
            if file.failed or abandoned or file.name in kept:
                orphans.append(file)
            else:
                kept.add(file.name)
        return orphans

    def _mark(self, others: Sequence[Marker] = ()) -> None:
        if markers := [*others, *self._replay.take_markers()]:
            name = Name(self._tenant, FileKind.MARKERS, NO_SESSION, self._replay.stamp)
            self._upload(batches.of_markers(name, markers))

    def _purge(self) -> bool:
        """Marks and destroys what has ended, and returns whether it could reach it all.

        The oldest goes first, since deleting what replaced a memory would bring that memory back.
        """
        self._mark()
        reached = True
        for batch, rest in self._replay.survivors():
            name = batch.name
            if name.kind == FileKind.ADK or batch.unread or (rest and not batch.contents.whole):
                reached = False
                continue
            for upload in batches.of_memories(self._tenant, name.stamp, rest, revision=name.revision + 1):
                if all(upload.name != each.name for each in self._files.batches()):
                    self._upload(upload)
            self._delete(batch.files)
        return reached

    def _upload(self, upload: Upload) -> None:
        stored = []
        try:
            for part, body in enumerate(upload.bodies):
                file = self._corpus.upload(upload.name.of_part(part), body)
                stored.append((upload.name, file, body))
        finally:
            self._files.learn(stored)

    def _delete(self, files: Iterable[RagFile]) -> None:
        waiting = 0
        for file in files:
            if file.id:
                self._corpus.delete(file.id)
                self._files.forget(file)
            else:
                waiting += 1
        if waiting:
            raise BackendError(
                f"{waiting} files are hidden, but cannot be deleted until the corpus lists them; call again"
            )
