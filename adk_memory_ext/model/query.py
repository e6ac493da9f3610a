"""A query of several parts, and a result that knows how much was left out of it.

Both are plain `str` and `list` to code that does not know them.
"""

from collections.abc import Iterable, Sequence
from typing import Self

from .results import SearchHit


class WeightedQuery(str):
    """A main text with context, which only adds words. As a string it is all of them, a line each.

    Attributes:
        main: What is asked. Dates, authors and the sort of answer are read from it alone.
        context: Other texts, each with the weight of its words. Those of `main` weigh 1.
    """

    main: str
    context: tuple[tuple[str, float], ...]

    def __new__(cls, main: str, context: Sequence[tuple[str, float]] = ()) -> Self:
        query = super().__new__(cls, "\n".join([main, *(text for text, _ in context)]))
        query.main, query.context = main, tuple(context)
        return query

    def __getnewargs__(self) -> tuple[str, tuple[tuple[str, float], ...]]:  # type: ignore[override]
        return self.main, self.context


class Hits(list[SearchHit]):
    """A search's result.

    Attributes:
        matched: How many memories match as fully as the best hits do, shown or not. It is 0 if that is unknown.
    """

    def __init__(self, hits: Iterable[SearchHit] = (), matched: int = 0) -> None:
        super().__init__(hits)
        self.matched = matched
