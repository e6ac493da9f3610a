"""Which rows of a scope speak to the topics of a query."""

import math
from typing import NamedTuple

import numpy as np

from ..index.arrays import Floats, Rows
from ..index.layout import TOPIC_LEVELS, topic_label
from ..index.scope_index import ScopeIndex
from ..language import Asks, QueryReading
from .words import WordMatches

# A topic that is a small part of a query counts for still less: the rest says what is wanted more exactly.
_FOCUS = 1.5
_LEVELS = len(TOPIC_LEVELS)
_TOLD = (0.0, 0.5, 1.0, 1.0)  # By level.
_BEARING = 0.3


class TopicScores(NamedTuple):
    """For some rows, the best that each has of any topic.

    Attributes:
        named: The weight and rarity of a topic asked for, if it has a word of it.
        told: That weight, if the speaker tells of their own.
        touched: The rarity of any topic that the query touches on, if it has a word of it.
    """

    named: Floats
    told: Floats
    touched: Floats


class TopicMatches:
    """A topic that a query asks for weighs as much as the terms that ask, and a guessed one as much as one term.

    Attributes:
        strengths: For every row, how much it has in common with the query by its topics, from 0 to about 1.
    """

    def __init__(self, index: ScopeIndex, query: QueryReading, words: WordMatches) -> None:
        names = query.related
        rows, topics, entries = index.postings.find([*map(topic_label, names)], width=_LEVELS)
        counts = np.bincount(topics, index.weights[rows], len(names)).tolist()
        bearing, rarest = _BEARING * bool(query.asks & Asks.ADVICE), math.log(2 * index.weight + 21)
        table = []
        for name, count in zip(names, counts, strict=True):
            weight = 0.0
            if terms := query.topics.get(name):
                weight = sum([words.parts[term] for term in set(terms)]) ** _FOCUS
            elif name in query.topics or name in query.guessed:
                weight = 1 / (1 + len(query.terms))
            rarity = math.log((index.weight + 10.5) / (count + 0.5)) / rarest
            for told in _TOLD:
                named, related = weight * rarity, told * rarity
                table.append((named, weight * told, rarity, named / 2 + weight * told + bearing * related))
        self._table = np.array(table)
        self._rows, self._lines = rows, topics * _LEVELS + (entries & _LEVELS - 1)
        self.strengths: Floats = np.zeros(index.size)
        np.maximum.at(self.strengths, rows, self._table[:, -1][self._lines])

    def scores_of(self, rows: Rows) -> TopicScores:
        places = np.full(len(self.strengths), -1, np.int32)
        places[rows] = np.arange(len(rows))
        found = (places[self._rows] >= 0).nonzero()[0]
        best = np.zeros((3, len(rows)))
        at, lines = places[self._rows[found]], self._lines[found]
        for column, values in enumerate(best):
            np.maximum.at(values, at, self._table[lines, column])
        return TopicScores(*best)
