"""The extractor seam: what is asked of a model, and what it may answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from google.adk.memory.memory_entry import MemoryEntry

DEFAULT_TIMEOUT = timedelta(seconds=25)


@dataclass(frozen=True, kw_only=True)
class Fact:
    """Something lasting that was learnt.

    Attributes:
        source_ids: The ids of the turns that say so. A fact that names none of those shown is left out, and one
            that names none of the user's is stored as episodic, and replaces nothing.
        replaces: The id of a known fact that this one makes untrue.
    """

    text: str
    source_ids: Sequence[str]
    kind: Literal["semantic", "preference"] = "semantic"
    importance: int = 3
    categories: Sequence[str] = ()
    replaces: str | None = None


@dataclass(frozen=True, kw_only=True)
class Extraction:
    """`summary` covers the whole session so far. With None, the one before stands."""

    facts: Sequence[Fact] = ()
    summary: str | None = None


class Extractor(ABC):
    """Reads turns and says what is worth keeping. It sees one session of one user, and writes nothing itself.

    Attributes:
        extract_timeout: How long one call of `extract` may take. With None, it is 25 s after a run,
            and as long as it needs elsewhere.
    """

    extract_timeout: timedelta | None = None

    @abstractmethod
    async def extract(
        self, *, turns: Sequence[MemoryEntry], known: Sequence[MemoryEntry], summary: str | None
    ) -> Extraction:
        """Reads new `turns`, oldest first, beside related `known` facts and the `summary` of earlier turns.

        Timestamps are in the service's zone, and each turn's `custom_metadata["today"]` is the date there now.
        A malformed fact is left out. If the call raises, times out or gives only malformed facts, nothing is
        stored and the same turns are offered again later, in smaller groups if that fails too.
        """
