"""Changes one tenant's files. What replaces or marks a memory is uploaded before the memory is deleted."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence

from ..ingest.drafts import Draft
from ..ledger.decisions import optional_key
from ..ledger.receipt import Receipt
from ..model.errors import BackendError
from ..service.intake import Batch
from . import batches
from .batches import NO_SESSION, FileKind, Marker, Name, Parsed, Upload, micros
from .corpus import Corpus, RagFile
from .replay import Replay
from .tenant_files import LISTING_LAG, KnownFile, TenantFiles

logger = logging.getLogger(__name__)


def may_need_sweep(files: Sequence[KnownFile], now: float) -> bool:
    """False for a lone, sound file, which is not worth the query that reading it may take."""
    return len(files) > 1 or any(
        file.failed or parsed.name.parts > 1 or parsed.name.is_expired(now) for parsed, file, _ in files
    )


class TenantWriter:
    """The caller holds `files.writing`. Any method may fail halfway and be called again."""

    def __init__(self, corpus: Corpus, files: TenantFiles, tenant: str, now: float) -> None:
        self._corpus = corpus
        self._files = files
        self._tenant = tenant
        self._now = now

    def write(self, batch: Batch) -> list[str]:
        """Stores what is new in a batch, and returns its ids."""
        drafts, transcript = batch.drafts, batch.transcript
        if batch.private:
            self._end(lambda replay: replay.bar(batch.private))
        if not transcript.rewinds:
            return self._add(drafts, batch.receipt)
        # A rewind whose invocation is not in the batch may also cover the turns that come before it.
        before = {turn.id for turn in transcript.turns[: max(each.spared for each in transcript.rewinds)]}
        written = self._add([draft for draft in drafts if draft.memory.id in before])
        self._end(lambda replay: replay.rewind(batch.session_id, transcript, batch.rewound))
        return written + self._add([draft for draft in drafts if draft.memory.id not in before])

    def delete(self, memory_ids: Sequence[str]) -> int:
        """One batch of markers hides them all before any file is rewritten. Returns how many were live."""
        replay = self._replay()
        count = sum(map(replay.delete, memory_ids))
        if not self._mark_and_purge(replay) or self._files.unread():
            logger.warning(
                "A deleted memory is hidden, but may remain in a file that cannot be rewritten. A later sweep"
                " destroys it once the file is indexed; if ADK's own class wrote it, erase its session"
            )
        return count

    def erase(self, session_id: str | None) -> int:
        replay, session = self._replay(), optional_key(session_id)

        def is_covered(name: Name) -> bool:
            return session == NO_SESSION or (name.session == session and name.kind != FileKind.MARKERS)

        count = sum(session in (NO_SESSION, optional_key(memory.session_id)) for memory in replay.live())
        count += sum(
            name.records - len(contents.memories)
            for name, _, contents in self._files.batches()
            if name.kind == FileKind.MEMORIES and is_covered(name) and not name.is_expired(self._now)
        )
        files = [known.file for known in self._files.all() if is_covered(known.parsed.name)]
        # An earlier erasure's file goes too, so the new one takes over its markers and its moment.
        moment = replay.erasure_moment(session)
        replay.erase(session, moment)
        markers = replay.markers(session)
        name = Name(self._tenant, FileKind.ERASURE, session, replay.stamp, moment)
        self._upload(batches.of_markers(name, markers))
        self._delete(files)
        if session != NO_SESSION:
            self._mark_and_purge(self._replay())
        return count

    def sweep(self) -> int:
        replay = self._replay()
        count = replay.expire()
        # Markers are gathered in one file, so that they do not fill the listing.
        old = [
            each
            for each in self._files.batches()
            if each.name.kind == FileKind.MARKERS and each.contents.whole
        ]
        if replay.new_markers or len(old) > 1:
            self._mark(
                replay, [marker for each in old for marker in each.contents.markers] + replay.new_markers
            )
            self._delete(file for each in old for file in each.files)
        self._purge(replay)
        for name, files, contents in self._files.batches():
            if name.is_expired(self._now):
                count += name.records - len(contents.memories)
                self._delete(files)
        self._delete(self._orphan_files())
        return count

    def _add(self, drafts: Sequence[Draft], receipt: Receipt | None = None) -> list[str]:
        if not drafts:
            return []
        replay = self._replay()
        pending = replay.pending()
        new = replay.admit(drafts, receipt)
        for upload in batches.of_memories(self._tenant, replay.stamp, new):
            self._upload(upload)
        if replay.pending() > pending:
            try:
                self._mark_and_purge(self._replay())
            except BackendError as error:
                logger.warning(
                    "A replaced memory is hidden, but stays in the corpus until a sweep: %s", error
                )
        return [memory.id for memory in new]

    def _end(self, change: Callable[[Replay], None]) -> None:
        """Marks and destroys whatever a change ends."""
        replay = self._replay()
        pending = replay.pending()
        change(replay)
        if replay.pending() > pending:
            self._mark_and_purge(replay)

    def _orphan_files(self) -> list[RagFile]:
        """Files that serve nothing: second copies, failed uploads, and parts of a write that was given up."""
        whole = {batch.name for batch in self._files.batches()}
        kept: set[str] = set()
        orphans = []
        by_id = sorted(self._files.all(), key=lambda known: known.file.id or "")
        for (name, _, _), file, unlisted_since in by_id:
            if name.kind == FileKind.ADK or unlisted_since is not None:
                continue
            abandoned = name not in whole and name.stamp < micros(self._now - LISTING_LAG)
            if file.failed or abandoned or file.name in kept:
                orphans.append(file)
            else:
                kept.add(file.name)
        return orphans

    def _replay(self) -> Replay:
        return Replay(self._files.batches(), self._now)

    def _mark_and_purge(self, replay: Replay) -> bool:
        if replay.new_markers:
            self._mark(replay, replay.new_markers)
        return self._purge(replay)

    def _mark(self, replay: Replay, markers: Collection[Marker]) -> None:
        name = Name(self._tenant, FileKind.MARKERS, NO_SESSION, replay.stamp)
        self._upload(batches.of_markers(name, dict.fromkeys(markers)))

    def _purge(self, replay: Replay) -> bool:
        """Destroys ended memories, and returns whether it could reach them all.

        The oldest go first, since deleting what replaced a memory would bring that memory back.
        """
        reached = True
        for name, files, contents in self._files.batches():
            if not (ended := replay.ended.get(name)):
                continue
            if name.kind == FileKind.ADK or not (contents.whole or len(ended) == name.records):
                reached = False
                continue
            rest = [memory for number, memory in contents.memories.items() if number not in ended]
            for upload in batches.of_memories(self._tenant, name.stamp, rest, revision=name.revision + 1):
                if all(upload.name != batch.name for batch in self._files.batches()):
                    self._upload(upload)
            self._delete(files)
        return reached

    def _upload(self, upload: Upload) -> None:
        stored = []
        try:
            for part, body in enumerate(upload.bodies):
                file = self._corpus.upload(upload.name.of_part(part), body)
                stored.append((Parsed(upload.name, part), file, body))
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
