"""Calls to an embedder, made safe: timed, checked, normalised, and of the model that the store knows."""

import asyncio
import json
import logging
import math
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial

import numpy as np

from ..backends.embedders.base import Embedder, Vector
from ..backends.embedders.resolve import FUNCTION
from ..backends.vector_stores.base import Floats
from ..ingest.secrets import masked
from ..ledger.database import Database
from ..model.errors import BackendError, ConfigurationError
from ..runtime.background import Loop, on_loop
from ..runtime.breaker import CircuitBreaker
from ..runtime.process import PerProcess
from ..runtime.workers import Workers
from . import blobs, quota

logger = logging.getLogger(__name__)

MODEL_SETTING, DIMENSION_SETTING = "embedder", "embedder_dimension"
PREFIX_SETTING = "vector_prefix"
"""Sets a database's vectors apart in a vector store. One that had vectors before there was such a setting has none."""
WAIT_SECONDS = 1.5
"""The longest that a search or a save waits for background work, so that the whole call ends within 2 s."""

_BATCHES_AT_ONCE = 8
_LONGEST_QUOTA_REST_SECONDS = 60.0
"""Providers count by the minute."""
_MOST_QUOTA_RESTS = 10
"""About five minutes with no batch answered. The quota is then probably the day's, and a later call resumes."""
_LOAD_SECONDS = 10.0
"""Searches wait this long in all for a model that is being loaded, which is enough to download a small one."""
_PROBE_TEXT = "hello"
_SAMPLE_SETTING = "embedder_sample"
"""A function's vector for `_PROBE_TEXT`, summed into a few numbers, as settings are read with every search."""
_SAMPLE_NUMBERS = 32
_SAME_MODEL_DISTANCE = 0.35
"""Rounding and quantised batches move a sample by up to 0.2, and two models' samples are about 1.4 apart."""


class EmbedderError(BackendError):
    """The embedder failed, and not the store."""


class EmbedderTimeoutError(EmbedderError):
    """One call took longer than `embed_timeout`."""


class QuotaError(EmbedderError):
    """The provider takes no more texts for now."""


class Embedding:
    """Methods raise `ConfigurationError` for a setup that cannot work, and `BackendError` for any other failure.

    Attributes:
        tag: Starts the vectors that are written, so that those of another model are never used.
        tags: Start the vectors that are read: `tag`, then the model's earlier ones, with that of release 1 last.
        english_only: Whether the model knows no other language.
    """

    def __init__(
        self, embedder: Embedder, database: Database, timeout: timedelta, *, mask: bool = True
    ) -> None:
        earlier = embedder.earlier_form() or embedder
        self.tag = blobs.tag_of(embedder.name + embedder.vector_revision)
        unrevised = [blobs.tag_of(embedder.name)] if embedder.vector_revision else []
        self.tags: tuple[bytes, ...] = (self.tag, *unrevised, blobs.release_1_tag_of(earlier.name))
        self.english_only = embedder.english_only
        self._wanted = self._embedder = embedder
        self._earlier = earlier
        self._mask = mask
        self._database = database
        self._timeout = timeout.total_seconds()
        self._hang = CircuitBreaker()
        self._quota = CircuitBreaker()  # For documents. Queries are small, and still try.
        self._quota_rests = 0
        self._batch_size = embedder.batch_size
        self._slots = PerProcess(partial(asyncio.Semaphore, _BATCHES_AT_ONCE))
        self._spare_threads = Workers(_BATCHES_AT_ONCE, "adk-memory-embedder")
        self._first_query_at = PerProcess(time.monotonic)
        self._reported = ""
        self._is_function = embedder.name.startswith(FUNCTION)
        self._sample: list[float] = []

    @property
    def batch_size(self) -> int:
        """The embedder's own, or less after a batch has failed."""
        return min(self._batch_size, self._embedder.batch_size)

    def check_model(self, dimension: int | None = None) -> int | None:
        """Raises if the store holds, or has changed over to, another model's vectors. Returns their length. Blocks."""
        settings = self._database.store.settings()
        self._embedder = self._earlier if settings.get(MODEL_SETTING) == self._earlier.name else self._wanted
        for name, ours in _settings_of(self._embedder, dimension).items():
            if settings.get(name, ours) != ours:
                raise ConfigurationError(
                    f"This database's vectors have the {name} {settings[name]}, but the embedder's have {ours};"
                    " use the same embedder, or re-embed with reindex() or `adk-memory reindex`"
                )
        if self._is_other_function(settings):
            raise ConfigurationError(
                f"This database's vectors are from another {self._wanted.name}, whose output differs;"
                " use the same function, or re-embed with reindex()"
            )
        return int(settings.get(DIMENSION_SETTING, 0)) or None

    def claim(self, dimension: int, *, replace: bool = False) -> None:
        """`check_model`, after which a store that had no model has this one. With `replace`, any store has. Blocks."""
        store = self._database.store
        lacks_sample = self._sample and _SAMPLE_SETTING not in self._database.settings
        if replace or self.check_model(dimension) is None or lacks_sample:
            if MODEL_SETTING not in store.settings():
                store.set_setting(PREFIX_SETTING, uuid.uuid4().hex, replace=False)
            for name, value in _settings_of(self._wanted, dimension).items():
                store.set_setting(name, value, replace=replace)
            if self._sample:
                store.set_setting(_SAMPLE_SETTING, json.dumps(self._sample), replace=replace)
            self.check_model(dimension)

    def is_in_use(self, dimension: int) -> bool:
        """Whether the stored vectors are this model's, in its present form. Blocks."""
        return self._is_recorded(self._wanted, dimension, self._database.store.settings())

    def report(self, error: EmbedderError) -> None:
        """Logs a failure once, until the embedder has answered again."""
        if self._reported != str(error):
            self._reported = str(error)
            logger.warning("Searching by keyword alone where vectors are missing: %s", error)

    def end_rest(self) -> None:
        """Has the next call go to the model, even if it hung or was over its quota a moment ago."""
        self._hang.close()
        self._quota.close()

    def seconds_to_retry(self) -> float | None:
        """When documents that the quota stopped are to be tried again, or None if they have been too often."""
        return self._quota.seconds_to_probe() if self._quota_rests <= _MOST_QUOTA_RESTS else None

    async def measure(self) -> int:
        """The length of the model's vectors."""
        self.end_rest()
        await self._load()
        vector = await self._probe(asyncio.get_running_loop())
        self._sample = _sample_of(vector) if self._is_function else []
        return len(vector)

    async def try_query(self, text: str) -> Floats | None:
        """The query's vector, or None, with the embedder's failure reported."""
        loaded_by = self._first_query_at.get() + min(self._timeout, _LOAD_SECONDS)
        try:
            await self._load(loaded_by - time.monotonic())
            await self._hang.check()
            vector = await self._query(masked(text) if self._mask else text)
            await self._take_sample(partial(self._query, _PROBE_TEXT))
        except EmbedderError as error:
            self.report(error)
            return None
        # What another process's `reindex` has changed shows in the settings that the last call brought back.
        if not self._is_recorded(self._embedder, len(vector), self._database.settings):
            await self._database.read("", self.check_model, len(vector))
        return vector

    async def documents(self, texts: Sequence[str], loop: Loop) -> Floats | None:
        """Embeds one batch, on the background loop, for a caller that was on `loop`.

        Returns None if the model works but failed on this batch. `batch_size` is then lower, if it can be.
        """
        await self._load()
        async with self._slots.get():
            await self._hang.check()
            await self._take_sample(partial(self._probe, loop))
            began = time.monotonic()
            try:
                vectors = await self._documents(texts, loop)
            except QuotaError:
                raise
            except EmbedderError as error:
                await self._probe(loop)
                if len(texts) > 1:
                    self._batch_size = 1 if isinstance(error, EmbedderTimeoutError) else len(texts) // 2
                return None
        self._quota_rests = 0
        if time.monotonic() - began < self._timeout / 4:  # Twice as many will be well in time too.
            self._batch_size = max(self._batch_size, 2 * len(texts))
        return vectors

    async def _query(self, text: str) -> Floats:
        async def embed() -> list[Vector]:
            return [await self._embedder.embed_query(text)]

        return await self._single(self._call(embed, [text]), asyncio.get_running_loop())

    async def _documents(self, texts: Sequence[str], loop: Loop) -> Floats:
        call = partial(self._call, partial(self._embedder.embed_documents, texts), texts)
        await self._quota.check()
        try:
            if self._embedder.runs_on_any_loop or loop is asyncio.get_running_loop():
                return await call()
            return await on_loop(loop, call, self._spare_threads)
        except QuotaError as error:
            rest = min(quota.retry_after(error) or 2**self._quota_rests, _LONGEST_QUOTA_REST_SECONDS)
            self._quota_rests += self._quota.open(error, rest=rest)
            self._batch_size = max(1, len(texts) // 2)  # A whole window may hold less than a batch.
            raise

    async def _probe(self, loop: Loop) -> Floats:
        """Embeds a text that no model refuses."""
        return await self._single(self._documents([_PROBE_TEXT], loop), loop)

    async def _take_sample(self, probe: Callable[[], Awaitable[Floats]]) -> None:
        """Learns which function this is. One that refuses the text, as a table of vectors may, is known by name."""
        if self._is_function and not self._sample:
            try:
                self._sample = _sample_of(await probe())
            except EmbedderError as error:
                if isinstance(error, EmbedderTimeoutError | QuotaError):
                    raise

    def _is_other_function(self, settings: Mapping[str, str]) -> bool:
        stored = self._sample and settings.get(_SAMPLE_SETTING)
        return bool(stored and math.dist(json.loads(stored), self._sample) > _SAME_MODEL_DISTANCE)

    def _is_recorded(self, embedder: Embedder, dimension: int, settings: Mapping[str, str]) -> bool:
        is_named = _settings_of(embedder, dimension).items() <= settings.items()
        return is_named and not self._is_other_function(settings)

    async def _single(self, call: Awaitable[Floats], loop: Loop) -> Floats:
        """The vector of one short text. If that times out, the model is at fault."""
        try:
            return (await call).ravel()
        except EmbedderTimeoutError as error:
            # Each probe of a function that hangs costs a thread, so there are rests between them.
            self._hang.open(error, lambda: asyncio.run(self._probe(loop)), rest=self._timeout)
            raise

    async def _load(self, seconds: float | None = None) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self._embedder.wait_until_loaded()
        except TimeoutError:
            raise EmbedderError("the embedding model is still being downloaded or loaded") from None
        except BackendError as error:
            raise EmbedderError(str(error)) from error

    async def _call(self, embed: Callable[[], Awaitable[Sequence[Vector]]], texts: Sequence[str]) -> Floats:
        """The one place where the embedder is called. Its errors' own words may quote a text, and stay in the cause."""
        try:
            async with asyncio.timeout(self._timeout):
                vectors = np.array(await embed(), dtype=np.float32)
        except ConfigurationError:
            raise
        except TimeoutError:
            raise EmbedderTimeoutError("the embedder timed out; check it, or raise embed_timeout") from None
        except Exception as error:
            if quota.is_over_quota(error, texts):
                raise QuotaError("the embedder is over its quota; send less, or have it raised") from error
            if isinstance(error, BackendError):
                raise EmbedderError(str(error)) from error
            raise EmbedderError(f"the embedder raised {type(error).__name__}") from error
        if vectors.shape[:-1] != (len(texts),) or not vectors.size or not np.isfinite(vectors).all():
            raise EmbedderError("the embedder did not return one vector of finite numbers for each text")
        self._reported = ""
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        np.divide(vectors, lengths, out=vectors, where=lengths > 0)
        return vectors


def _sample_of(vector: Floats) -> list[float]:
    return [round(float(vector[start::_SAMPLE_NUMBERS].sum()), 2) for start in range(_SAMPLE_NUMBERS)]


def _settings_of(embedder: Embedder, dimension: int | None) -> dict[str, str]:
    """How a store records a model."""
    return {MODEL_SETTING: embedder.name} | ({DIMENSION_SETTING: str(dimension)} if dimension else {})
