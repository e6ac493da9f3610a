"""What goes into ranking, and what comes out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from ..backends.vector_stores.base import Match
from ..language import QueryReading, read_query
from ..model.filter import MemoryFilter
from ..model.trace import Reason


@dataclass(frozen=True)
class Query:
    """One search of one index.

    Attributes:
        vector: The text's embedding, of unit length.
        suggestions: An external vector store's nearest passages, which stand in for the index's own vectors.
        why: Whether to report what each signal added.
    """

    text: str
    now: float
    zone: tzinfo
    language: str
    limit: int
    filter: MemoryFilter | None = None
    vector: NDArray[np.float32] | None = None
    suggestions: Sequence[Match] | None = None
    why: bool = False

    def read(self) -> QueryReading:
        return read_query(self.text, self.language, datetime.fromtimestamp(self.now, self.zone))


@dataclass(slots=True)
class Ranked:
    """One memory in a ranking.

    Attributes:
        span: Which of its passages matched best.
        standing: It is a preference that is offered whatever the query.
        later: The keys of the later statements on its subject, which are ranked too.
        question: The key of the turn that asked, if it is a short answer.
        from_run: It is from an earlier run that began with the same message.
        row: Of the passage that was scored. `place` is its place among the candidates, if it is one.
    """

    key: int
    span: int = 0
    score: float = 0.0
    signals: dict[str, float] = field(default_factory=dict)
    standing: bool = False
    later: Sequence[int] = ()
    question: int | None = None
    from_run: bool = False
    row: int = field(default=0, compare=False)
    place: int | None = field(default=None, compare=False)

    def move(self, rule: str, score: float) -> "Ranked":
        self.signals[rule] = self.signals.get(rule, 0) + score - self.score
        self.score = score
        return self


class Ranking(list[Ranked]):
    """
    Attributes:
        matched: How many memories match as fully as the best of these, shown or not.
        passed: Under a `Trace`, every memory that was scored, with why it is left out if it is.
    """

    def __init__(self, ranked: Iterable[Ranked] = (), matched: int = 0) -> None:
        super().__init__(ranked)
        self.matched = matched
        self.passed: list[tuple[Ranked, Reason]] = []
