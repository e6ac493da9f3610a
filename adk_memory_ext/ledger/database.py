"""A store together with what holds for all its rows: the threads that reach it, its language, and edits."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from ..backends.stores.base import Selection, Store, Transaction
from ..index.features import features_of, features_of_all
from ..index.layout import FEATURES_FORMAT
from ..model.errors import BackendError, ConfigurationError
from ..model.memory import Memory
from ..model.scope import Scope
from ..options import Config
from ..runtime.dispatcher import Dispatcher
from . import packs
from .codec import load
from .ledger import SCOPE_NOTE, Ledger, owner_in

logger = logging.getLogger(__name__)

T = TypeVar("T")

_ANALYZER = "analyzer"
"""The setting `VERSION:LANGUAGE`. The version is the latest format of features to be written, or 0 during a reindex."""


class Database(Dispatcher):
    """Scopes are given by key. Methods that are not `async` block, and belong in `read` or `run_serialized`.

    Attributes:
        settings: The store's settings, as of the latest search or write.
        is_reindexing: Whether a reindex is under way or was cut short, so that any row may be in another language.
    """

    def __init__(self, store: Store, config: Config) -> None:
        super().__init__(store.wait_seconds)
        self.store = store
        self.now = config.now
        self.settings: dict[str, str] = {}
        self.is_reindexing = False
        self._wanted_language = config.language
        self._language = ""
        self._transactions_bring_settings = False

    def close(self) -> None:
        super().close()
        self.store.close()

    @property
    def language(self) -> str:
        """The stemming language, which the first user of a store chooses. It blocks only the first time."""
        return self._language or self._claim_analyzer()

    def notice(self, settings: dict[str, str]) -> None:
        """Follows the store's settings, which another process or a restore may have changed."""
        if settings == self.settings:
            return
        if _ANALYZER in settings:
            version, language = _analyzer_in(settings[_ANALYZER])
            if not self._language and self._wanted_language not in (None, language):
                raise ConfigurationError(
                    f"This database is analysed in {language}, not {self._wanted_language};"
                    " drop language=, or change over with reindex() or `adk-memory reindex`"
                )
            if self._language not in ("", language):
                logger.warning("The database is now analysed in %s, and this service follows it", language)
            self._language, self.is_reindexing = language, version == 0
        self.settings = settings

    async def change(self, scope: str, rule: Callable[[Ledger], T], memories: Iterable[Memory] = ()) -> T:
        """Applies `rule` in an `edit`, after the scope's earlier writes."""

        def commit() -> T:
            with self.edit(scope, memories) as ledger:
                return rule(ledger)

        return await self.run_serialized(scope, commit)

    @contextmanager
    def edit(self, scope: str, memories: Iterable[Memory] = ()) -> Iterator[Ledger]:
        """One atomic change to a scope. Text that it destroys has left the store's files when the block ends.

        The `memories` that it is likely to save are analysed first, so that no lock is held for that.
        """
        known, language = [*memories], self.language
        places, features = {each.order: at for at, each in enumerate(known)}, features_of_all(known, language)

        def analyse(memory: Memory) -> bytes:
            at = places.get(memory.order) if self.language == language else None
            # A write may give a memory its id and version, neither of which is in its features.
            if at is not None and (
                memory is known[at] or memory == replace(known[at], id=memory.id, version=memory.version)
            ):
                return features[at]
            return features_of(memory, self.language)

        with self.transaction(scope) as transaction:
            ledger = Ledger(transaction, self.now(), analyse)
            yield ledger
            ledger.flush()
            if ledger.unindexed:
                packs.drop(transaction)
        if ledger.destroyed:
            self.store.scrub()

    @contextmanager
    def transaction(self, scope: str) -> Iterator[Transaction]:
        """The store's own, within which `language` is up to date."""
        while True:
            if not (self._transactions_bring_settings and self._is_claimed()):
                self._claim_analyzer()
                if not self._is_claimed():
                    # An older release, which would misread the new features, then says to upgrade.
                    self._set_analyzer(FEATURES_FORMAT, self.language)
            with self.store.transaction(scope) as transaction:
                if (settings := transaction.settings()) is not None:
                    self._transactions_bring_settings = True
                    self.notice(settings)
                if _ANALYZER in self.settings:  # Or the database has been replaced by an empty one.
                    yield transaction
                    return

    def named_scope(self, scope: str) -> Scope | None:
        """Whose scope this is, unless it has been erased."""
        for row in self.store.select(scope, Selection(keys=[SCOPE_NOTE])):
            return owner_in(load(row.body))
        return None

    def begin_reindex(self) -> None:
        """Changes the database over to this service's language, if it was given one."""
        _, language = _analyzer_in(self._settings_with_analyzer()[_ANALYZER])
        self._set_analyzer(0, self._wanted_language or language)

    def end_reindex(self, language: str) -> None:
        if self._claim_analyzer() == language:  # Or another process has begun to reindex meanwhile.
            self._set_analyzer(FEATURES_FORMAT, language)

    def _is_claimed(self) -> bool:
        return self.settings.get(_ANALYZER, "").startswith(("0:", f"{FEATURES_FORMAT}:"))

    def _claim_analyzer(self) -> str:
        self.notice(self._settings_with_analyzer())
        return self._language

    def _settings_with_analyzer(self) -> dict[str, str]:
        if _ANALYZER in (settings := self.store.settings()):
            return settings
        language = self._wanted_language or self._language or "english"
        self.store.set_setting(_ANALYZER, f"{FEATURES_FORMAT}:{language}", replace=False)
        return self.store.settings()

    def _set_analyzer(self, version: int, language: str) -> None:
        self.store.set_setting(_ANALYZER, f"{version}:{language}", replace=True)
        self._language = language
        self.notice(self.store.settings())


def _analyzer_in(setting: str) -> tuple[int, str]:
    version, _, language = setting.partition(":")
    if not version.isdecimal():
        raise BackendError("The database's settings are damaged; restore it from a backup")
    if int(version) > FEATURES_FORMAT:
        raise ConfigurationError("This database was analysed by a newer adk-memory-ext; upgrade the package")
    return int(version), language
