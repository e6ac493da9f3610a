"""Takes in what ADK's own SQLite service left in a file, and destroys it there when it is destroyed here."""

import logging
from functools import partial
from itertools import groupby

from google.adk.events.event import Event
from google.genai import types
from pydantic import ValidationError

from ..backends.stores.adk_file import AdkFile, AdkRow
from ..backends.stores.base import State
from ..ingest.drafts import draft_turns, turn_fields
from ..ingest.events import read_events
from ..ledger.database import Database
from ..ledger.writing import locate_turn
from ..model.errors import InvalidInputError
from ..model.scope import Scope
from .intake import Intake
from .writer import WritePath

logger = logging.getLogger(__name__)

_CURSOR = "adk_rows_taken"
_PAGE = 2_000  # Rows copied between two moves of the cursor.


class Adoption:
    """Keeps the copies of ADK's rows, and the rows themselves, in step."""

    def __init__(self, file: AdkFile, database: Database, intake: Intake, writer: WritePath) -> None:
        self._file = file
        self._database = database
        self._intake = intake
        self._writer = writer

    async def take_in(self) -> None:
        """Copies the rows that ADK has added since the last time."""
        database, store = self._database, self._database.store
        taken = int((await database.read("", store.settings)).get(_CURSOR, 0))
        while rows := await database.read("", self._file.rows_after, taken, _PAGE):
            for (app_name, user_id, session_id), group in groupby(sorted(rows, key=_place), key=_place):
                try:
                    scope, events = Scope(app_name, user_id), list(map(_event, group))
                    await self._writer.write(
                        scope, self._intake.of_events(scope.key, events, session_id, None)
                    )
                except InvalidInputError as error:
                    logger.warning("Some of ADK's rows stay where they are, and will not be found: %s", error)
            taken = rows[-1].id
            await database.run_serialized("", partial(store.set_setting, _CURSOR, str(taken), replace=True))

    def destroy_originals(self, scope: Scope) -> None:
        """Destroys ADK's rows whose copies are gone. It is safe to repeat, and blocks."""
        rows = [] if scope.shared else self._file.rows_of(scope.app_name, scope.user_id)
        if not rows:
            return
        gone = []
        with self._database.edit(scope.key) as ledger:
            for row in rows:
                fields = turn_fields(row.session_id, None, now=ledger.now)
                drafts = draft_turns(read_events([_event(row)]).turns, fields, now=ledger.now)
                copy = locate_turn(ledger, drafts[0].memory)[1] if drafts else None
                was_erased = ledger.fence(row.session_id).erased_at >= row.timestamp
                if copy.state == State.GONE if copy else was_erased:
                    gone.append(row.id)
        if gone:
            self._file.destroy(gone)
            self._file.compact()
            self._database.store.scrub()


def _place(row: AdkRow) -> tuple[str, str, str]:
    return row.app_name, row.user_id, row.session_id or ""


def _event(row: AdkRow) -> Event:
    try:
        content = types.Content.model_validate_json(row.content_json)
    except ValidationError:
        content = types.Content(parts=[types.Part(text=row.search_text)])
    return Event(id=row.event_id, author=row.author or "user", timestamp=row.timestamp, content=content)
