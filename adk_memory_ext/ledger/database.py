"""A store together with what holds for all its rows: the analyser, the clock and the way to edit them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ..backends.stores.base import Selection, State, Store
from ..index.analysis import ANALYZER_VERSION
from ..model.errors import ConfigurationError
from ..model.scope import Scope
from ..runtime.timeouts import Allowance
from ..runtime.workers import Workers
from .codec import decode, load
from .ledger import SCOPE_NOTE, Ledger, owner_in, pages

if TYPE_CHECKING:
    from ..service.options import Config

T = TypeVar("T")


class Database:
    """Every method but `run_serialized` blocks. Scopes are given by key."""

    def __init__(self, store: Store, config: "Config") -> None:
        self.store = store
        self.now = config.now
        self._wanted_language = config.language
        self._language: str | None = None
        self._readers = Workers(32, "adk-memory", per_key=4)
        self._writers = Workers(32, "adk-memory-writer")

    async def read(self, scope: str, function: Callable[..., T], *args: object) -> T:
        """Runs a function that reads the store on a worker thread."""
        return await self._readers.run_for(scope, Allowance(float("inf")), partial(function, *args))

    async def run_serialized(self, scope: str, function: Callable[..., T], *args: object) -> T:
        """Runs a function that calls `edit` on a worker thread, after the scope's earlier ones."""
        return await self._writers.run_for(scope, Allowance(float("inf")), partial(function, *args))

    @property
    def language(self) -> str:
        """The stemming language, which the first user of a store chooses. Ask outside a transaction."""
        if self._language is None:
            version, language = self._analyzer()
            if self._wanted_language not in (None, language):
                raise ConfigurationError(
                    f"This database is analysed in {language}, not {self._wanted_language};"
                    " drop language=, or change over with reindex() or `adk-memory reindex`"
                )
            if version != ANALYZER_VERSION:
                self.analyse_again()
            self._language = language
        return self._language

    @contextmanager
    def edit(self, scope: str) -> Iterator[Ledger]:
        """One atomic change to a scope. Text that it destroys has left the store's files when the block ends."""
        with self._ledger(scope, self.language) as ledger:
            yield ledger
        if ledger.destroyed:
            self.store.scrub()

    def named_scope(self, scope: str) -> Scope | None:
        """Whose scope this is, unless it has been erased."""
        for row in self.store.select(scope, Selection(keys=[SCOPE_NOTE])):
            return owner_in(load(row.body))
        return None

    def analyse_again(self) -> int:
        """Makes every row's features anew from its text, and returns how many. If it is cut short, it starts over."""
        language = self._wanted_language or self._analyzer()[1]
        self.store.set_setting("analyzer", f"0:{language}", replace=True)
        count = 0
        for scope in self.store.scopes():
            for page in pages(partial(self.store.select, scope)):
                with self._ledger(scope, language) as ledger:
                    for row in ledger.select(Selection(keys=[row.key for row in page], state=State.CURRENT)):
                        ledger.save(decode(row.body), row)
                        count += 1
        self.store.set_setting("analyzer", f"{ANALYZER_VERSION}:{language}", replace=True)
        self._language = language
        return count

    @contextmanager
    def _ledger(self, scope: str, language: str) -> Iterator[Ledger]:
        with self.store.transaction(scope) as transaction:
            ledger = Ledger(transaction, language=language, now=self.now())
            yield ledger
            ledger.flush()

    def _analyzer(self) -> tuple[int, str]:
        value = self.claim("analyzer", f"{ANALYZER_VERSION}:{self._wanted_language or 'english'}")
        version, _, language = value.partition(":")
        if int(version) > ANALYZER_VERSION:
            raise ConfigurationError(
                "This database was analysed by a newer adk-memory-ext; upgrade the package"
            )
        return int(version), language

    def claim(self, setting: str, value: str) -> str:
        """Sets a setting unless someone else has, and returns the value that stands."""
        if (found := self.store.settings().get(setting)) is not None:
            return found
        self.store.set_setting(setting, value, replace=False)
        return self.store.settings()[setting]
