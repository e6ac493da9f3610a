"""Which rows of a scope speak to the topics of a query."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..index.arrays import Floats, Rows
from ..index.claims import Level
from ..index.layout import TOPIC_LEVELS, topic_label
from ..index.scope_index import ScopeIndex
from .intent import Intent
from .wording import Asks
from .words import TermSets, WordMatches

# A topic that is a small part of a query counts for still less: the rest says what is wanted more exactly.
_FOCUS = 1.5
_label_of = cache(topic_label)


class TopicScores(NamedTuple):
    """For some rows, the best that each has of any topic.

    Attributes:
        named: The weight and rarity of a topic asked for, if it has a word of it.
        told: That weight once for a hint, and twice for giving the speaker's value.
        own: The rarity of a topic, asked for or related, in a statement about the speaker.
        touched: Likewise anywhere in it.
    """

    named: Floats
    told: Floats
    own: Floats
    touched: Floats


class TopicMatches:
    """A topic that a query asks for weighs as much as the terms that ask.

    Attributes:
        strengths: For every row, how much it has in common with the query by its topics, from 0 to about 1.
            It is None if the query only touches on them.
    """

    def __init__(self, index: ScopeIndex, intent: Intent, words: WordMatches) -> None:
        names = list(dict.fromkeys([*intent.topics, *intent.related]))
        asking = [set(intent.topics.get(name, ())) for name in names]
        self._bits = [sum([words.bits.get(term, 0) for term in terms]) if terms else 0 for terms in asking]
        rows, topics, entries = index.postings.find([*map(_label_of, names)], width=TOPIC_LEVELS)
        counts = np.bincount(topics, index.weights[rows], len(names)).tolist()
        if intent.others:
            # The user's job is not their sister's. Only passages that name her, or the topic "sister", count.
            has_name = words.held_by(rows) & sum(words.bits.get(term, 0) for term in set(intent.others)) > 0
            kept = has_name | np.array([not terms.isdisjoint(intent.others) for terms in asking])[topics]
            rows, topics, entries = rows[kept], topics[kept], entries[kept]
        # The table has a line for each topic at each level, after one for "none".
        table = [0.0] * 5
        is_advice, rarest = bool(intent.asks & Asks.ADVICE), math.log(2 * index.weight + 21)
        for terms, count in zip(asking, counts, strict=True):
            weight = sum([words.parts[term] for term in terms]) ** _FOCUS if terms else 0.0
            rarity = math.log((index.weight + 10.5) / (count + 0.5)) / rarest
            named, bearing = weight * rarity, 0.3 * rarity * is_advice
            table += (named, 0.0, 0.0, rarity, named / 2)
            table += (named, 0.0, rarity, rarity, named / 2 + bearing)
            table += (named, weight, rarity, rarity, named / 2 + bearing + weight)
            table += (named, 2 * weight, rarity, rarity, named / 2 + bearing + weight)
        self._table = np.array(table).reshape(-1, 5)
        lines = topics * TOPIC_LEVELS + (entries & TOPIC_LEVELS - 1) + 1
        self._lines = np.zeros((len(names), index.size), np.int16)
        self._lines.ravel()[topics * index.size + rows] = lines.astype(np.int16)
        self.strengths: Floats | None = None
        if intent.topics or is_advice:
            self.strengths = np.zeros(index.size)
            np.maximum.at(self.strengths, rows, self._table[:, 4][lines])

    def scores_of(self, rows: Rows) -> TopicScores:
        best = np.maximum.reduce(self._table.take(self._lines.take(rows, axis=1), axis=0))
        return TopicScores(best[:, 0], best[:, 1], best[:, 2], best[:, 3])

    def terms_met(self, rows: Rows) -> TermSets:
        """For each row, the query's terms whose topic it tells of."""
        lines = self._lines.take(rows, axis=1)
        is_told = (lines > 0) & ((lines - 1) % TOPIC_LEVELS >= Level.HINTED)
        return np.asarray(np.bitwise_or.reduce(is_told * np.array(self._bits, np.int64)[:, None], axis=0))
