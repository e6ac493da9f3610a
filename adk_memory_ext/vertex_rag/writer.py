"""Changes one tenant's files. What replaces or marks a memory is uploaded before the memory is deleted."""

import logging
from collections.abc import Collection, Iterable, Sequence

from ..ingest.drafts import Draft
from ..ingest.events import Transcript
from ..model.errors import BackendError
from ..model.memory import Memory
from . import batches
from .batches import Mark, Upload
from .corpus import Corpus, RagFile
from .names import NO_SESSION, Holds, Name, Parsed, key, micros
from .replay import Replay
from .tenant_files import LISTING_LAG, Seen, Shelf

logger = logging.getLogger(__name__)


def may_need_sweep(files: Sequence[Seen], now: float) -> bool:
    """False for a lone, sound file, which is not worth the query that reading it may take."""
    return len(files) > 1 or any(
        file.failed or parsed.name.parts > 1 or parsed.name.is_expired(now) for parsed, file, _ in files
    )


class Writer:
    """Its user holds `shelf.writing`. Any method may fail halfway and be called again."""

    def __init__(self, corpus: Corpus, shelf: Shelf, tenant: str, now: float) -> None:
        self._corpus = corpus
        self._shelf = shelf
        self._tenant = tenant
        self._now = now

    def unseen(self, drafts: Sequence[Draft]) -> list[Draft]:
        """The drafts that `add` would store."""
        return [draft for draft, _ in self._replay().admit(drafts)]

    def add(self, drafts: Sequence[Draft]) -> list[str]:
        """Stores what is new among `drafts`, and returns its ids."""
        if not drafts:
            return []
        replay = self._replay()
        unsettled = replay.unsettled()
        new = [memory for _, memory in replay.admit(drafts)]
        for upload in batches.of_memories(self._tenant, replay.stamp, new):
            self._upload(upload)
        if replay.unsettled() > unsettled:
            try:
                self._settle(self._replay())
            except BackendError as error:
                logger.warning(
                    "A replaced memory is hidden, but stays in the corpus until a sweep: %s", error
                )
        return [memory.id for memory in new]

    def add_rewound(
        self,
        drafts: Sequence[Draft],
        session_id: str | None,
        transcript: Transcript,
        rewound: Sequence[Memory],
    ) -> list[str]:
        """`add` for a batch with rewinds. `rewound` are those of its own turns that they take back."""
        # A rewind whose invocation is not in the batch may also take back the turns that come before it.
        before = {turn.id for turn in transcript.turns[: max(each.spared for each in transcript.rewinds)]}
        written = self.add([draft for draft in drafts if draft.memory.id in before])
        replay = self._replay()
        unsettled = replay.unsettled()
        replay.rewind(session_id, transcript, rewound)
        if replay.unsettled() > unsettled:
            self._settle(replay)
        return written + self.add([draft for draft in drafts if draft.memory.id not in before])

    def delete(self, memory_id: str) -> None:
        replay = self._replay()
        replay.delete(memory_id)
        if not self._settle(replay) or self._shelf.unread():
            logger.warning(
                "A deleted memory is hidden, but may remain in a file that cannot be rewritten. A later sweep"
                " destroys it once the file is indexed; if ADK's own class wrote it, erase its session"
            )

    def erase(self, session_id: str | None) -> int:
        replay, session = self._replay(), key(session_id)

        def is_covered(name: Name) -> bool:
            return session == NO_SESSION or (name.session == session and name.holds != Holds.MARKS)

        count = sum(session in (NO_SESSION, key(memory.session_id)) for memory in replay.live())
        count += sum(
            name.records - len(contents.memories)
            for name, _, contents in self._shelf.batches()
            if name.holds == Holds.MEMORIES and is_covered(name) and not name.is_expired(self._now)
        )
        files = [seen.file for seen in self._shelf.files() if is_covered(seen.parsed.name)]
        # An earlier erasure's file goes too, so the new one takes over its marks and its moment.
        moments = [
            name.moment
            for name, _, _ in self._shelf.batches()
            if name.holds == Holds.ERASURE and is_covered(name)
        ]
        moment = max([micros(self._now), *moments])
        replay.erase(session, moment)
        marks = [mark for mark in replay.marks() if session in (NO_SESSION, mark.session)]
        name = Name(self._tenant, Holds.ERASURE, session, replay.stamp, moment)
        self._upload(batches.of_marks(name, marks))
        self._delete(files)
        if session != NO_SESSION:
            self._settle(self._replay())
        return count

    def sweep(self) -> int:
        replay = self._replay()
        count = replay.expire()
        found = self._shelf.batches()
        marked = [batch for batch in found if batch.name.holds == Holds.MARKS and batch.contents.whole]
        # Marks are gathered in one file, so that they do not fill the listing.
        if replay.unmarked or len(marked) > 1:
            self._mark(
                replay, [*(mark for batch in marked for mark in batch.contents.marks), *replay.unmarked]
            )
            self._delete(file for batch in marked for file in batch.files)
        self._purge(replay)
        for name, files, contents in self._shelf.batches():
            if name.is_expired(self._now):
                count += name.records - len(contents.memories)
                self._delete(files)
        self._delete(self._litter())
        return count

    def _litter(self) -> list[RagFile]:
        """Files that serve nothing: second copies, failed uploads, and parts of a write that was given up."""
        whole = {batch.name for batch in self._shelf.batches()}
        kept: set[str] = set()
        litter = []
        for (name, _, _), file, unlisted_since in sorted(
            self._shelf.files(), key=lambda seen: seen.file.id or ""
        ):
            if name.holds == Holds.ADK or unlisted_since is not None:
                continue
            abandoned = name not in whole and name.stamp < micros(self._now - LISTING_LAG)
            if file.failed or abandoned or file.name in kept:
                litter.append(file)
            else:
                kept.add(file.name)
        return litter

    def _replay(self) -> Replay:
        return Replay(self._shelf.batches(), self._now)

    def _settle(self, replay: Replay) -> bool:
        if replay.unmarked:
            self._mark(replay, replay.unmarked)
        return self._purge(replay)

    def _mark(self, replay: Replay, marks: Collection[Mark]) -> None:
        name = Name(self._tenant, Holds.MARKS, NO_SESSION, replay.stamp)
        self._upload(batches.of_marks(name, dict.fromkeys(marks)))

    def _purge(self, replay: Replay) -> bool:
        """Destroys dead memories, and returns whether it could reach them all.

        The oldest go first, since deleting what replaced a memory would bring that memory back.
        """
        reached = True
        for name, files, contents in self._shelf.batches():
            if not (dead := replay.dead.get(name)):
                continue
            if name.holds == Holds.ADK or not (contents.whole or len(dead) == name.records):
                reached = False
                continue
            rest = [memory for number, memory in contents.memories.items() if number not in dead]
            for upload in batches.of_memories(self._tenant, name.stamp, rest, revision=name.revision + 1):
                if all(upload.name != batch.name for batch in self._shelf.batches()):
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
            self._shelf.learn(stored)

    def _delete(self, files: Iterable[RagFile]) -> None:
        waiting = 0
        for file in files:
            if file.id:
                self._corpus.delete(file.id)
                self._shelf.forget(file)
            else:
                waiting += 1
        if waiting:
            raise BackendError(
                f"{waiting} files are hidden, but cannot be deleted until the corpus lists them; call again"
            )
