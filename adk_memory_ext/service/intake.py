"""Makes a batch of what a caller sends, in the same way for every service. Nothing is stored here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from google.adk.events.event import Event
from google.adk.memory.memory_entry import MemoryEntry

from ..ingest.drafts import Draft, draft_entries, draft_turns, turn_fields
from ..ingest.events import Transcript, read_events
from ..ingest.secrets import Masker
from ..ledger.decisions import Trace
from ..ledger.off_record import kept_out
from ..ledger.receipt import Receipt
from ..ledger.writing import unseen
from ..model.digests import key_of
from ..model.memory import Memory
from ..options import Config


class Stored(Protocol):
    """What a scope already holds. Sessions are given by key."""

    def digests_in(self, session: int) -> Mapping[int, int]:
        """By key, the digest of each memory and marker."""

    def markers_in(self, session: int) -> Iterable[Trace]: ...

    def memories_in(self, session: int) -> Iterable[Memory]: ...


class Batch(NamedTuple):
    """What one call writes, with the turns that it rewinds and the `private` ones that it keeps out for good."""

    drafts: Sequence[Draft] = ()
    receipt: Receipt | None = None
    session_id: str | None = None
    transcript: Transcript = Transcript([], [], [])
    rewound: Sequence[Memory] = ()
    private: Sequence[Memory] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.drafts or self.transcript.rewinds or self.private)


Prepare = Callable[[Callable[[], Stored]], Batch]
"""Makes a batch, and blocks. It asks what is stored only if it must."""


class Intake:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._masker = Masker() if config.mask_credentials else None

    def of_events(
        self,
        scope: str,
        events: Sequence[Event],
        session_id: str | None,
        metadata: Mapping[str, object] | None,
    ) -> Prepare:
        """A session is sent again at every turn, so only its new turns are drafted, masked and screened."""
        config, now = self._config, self._config.now()
        fields = turn_fields(session_id, metadata, now=now, zone=config.zone)
        session_id = fields.get("session_id")
        draft = partial(draft_turns, now=now)
        if isinstance(events, list):
            events = events.copy()  # The session may grow while another thread reads it.

        def prepare(read_stored: Callable[[], Stored]) -> Batch:
            whole = read_events(events, with_tool_results=config.store_tool_results)
            if not any(whole):
                return Batch()
            stored, session = read_stored(), key_of(session_id or "")
            digests = stored.digests_in(session) if session_id else {}
            turns, rewound, _, private = unseen(whole, digests)
            # A session in which nothing was kept out or destroyed has no request that is still in force.
            markers_in = stored.markers_in if not session_id or 0 in digests.values() else lambda _: ()
            covered, markers = kept_out(events, whole.turns, turns, session_id, markers_in, now)
            turns = [turn for turn in turns if turn.id not in covered]
            drafts = draft(turns, fields, read_pdfs=config.store_pdf_text)

            def earlier() -> list[Memory]:
                return [each for each in stored.memories_in(session) if each.identity == "event"]

            if self._masker:
                drafts = self._masker.mask_drafts(scope, drafts, whole.turns, earlier if digests else tuple)
            return Batch(
                drafts,
                session_id=session_id,
                transcript=whole,
                rewound=[each.memory for each in draft(rewound, fields)],
                private=[each.memory for each in draft(private, fields)] + markers,
            )

        return prepare

    def of_entries(
        self, entries: Sequence[MemoryEntry], metadata: Mapping[str, object] | None, receipt: Receipt
    ) -> Prepare:
        now = self._config.now()

        def prepare(_: Callable[[], Stored]) -> Batch:
            drafts = draft_entries(
                entries, metadata, now=now, zone=self._config.zone, read_pdfs=self._config.store_pdf_text
            )
            receipt.expect(drafts)
            return Batch(drafts, receipt)

        return prepare
