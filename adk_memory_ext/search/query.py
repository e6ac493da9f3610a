"""What goes into ranking, and what comes out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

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
        passed: If it is given, ranking adds the memories that it passes over, each with the reason.
        wanted: The key of a memory that belongs among those if it has anything in common with the text.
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
    passed: "list[tuple[Ranked, Reason]] | None" = None
    wanted: int | None = None

    def read(self) -> QueryReading:
        return read_query(self.text, self.language, datetime.fromtimestamp(self.now, self.zone))


class Ranked(NamedTuple):
    """One memory in a ranking.

    Attributes:
        span: Which of its passages matched best.
        standing: It is a preference that is offered whatever the query.
        later: The keys of the later statements on its subject, which are ranked too.
        question: The key of the turn that asked, if it is a short answer.
        from_run: It is from an earlier run that began with the same message.
    """

    key: int
    span: int
    score: float
    signals: Mapping[str, float]
    standing: bool = False
    later: Sequence[int] = ()
    question: int | None = None
    from_run: bool = False


class Ranking(list[Ranked]):
    """`matched` is how many memories match as fully as the best of these, shown or not."""

    def __init__(self, ranked: Iterable[Ranked] = (), matched: int = 0) -> None:
        super().__init__(ranked)
        self.matched = matched
