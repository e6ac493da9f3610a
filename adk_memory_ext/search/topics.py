"""Which rows of a scope speak to the topics of a query."""

import math

import numpy as np

from ..index.arrays import Floats, Rows
from ..index.claims import Level
from ..index.layout import TOPIC_LEVELS, topic_label
from ..index.scope_index import ScopeIndex
from .intent import Intent
from .words import TermSets, WordMatches

# A topic that is a small part of a query counts for still less: the rest says what is wanted more exactly.
_FOCUS = 1.5


class TopicMatches:
    """A topic that a query asks for weighs as much as the terms that ask.

    Attributes:
        levels: For each topic and each row, 0 if the row does not speak to it, and else its `Level` plus one.
            The topics that are asked for come first, and then the related ones.
        rarities: How rare each is in the scope, from 0 to 1.
    """

    def __init__(self, index: ScopeIndex, intent: Intent, words: WordMatches) -> None:
        names = list(dict.fromkeys([*intent.topics, *intent.related]))
        self.asked = len(intent.topics)
        rows, topics, entries = index.postings.find([*map(topic_label, names)], width=TOPIC_LEVELS)
        self.levels = np.zeros((len(names), index.size), np.uint8)
        self.levels[topics, rows] = (entries % TOPIC_LEVELS + 1) * index.live[rows]
        if intent.others:
            # The user's job is not their sister's. Only passages that name her, or the topic "sister", count.
            unnamed = (
                words.held_by(slice(None)) & sum(words.bits.get(term, 0) for term in set(intent.others)) == 0
            )
            for at, name in enumerate(names):
                if set(intent.others).isdisjoint(intent.topics.get(name, ())):
                    self.levels[at, unnamed] = 0
        counts = np.bincount(topics, index.weights[rows], len(names))
        self.rarities = np.log((index.weight + 10.5) / (counts + 0.5)) / math.log(2 * index.weight + 21)
        self.weights = np.array(
            [sum(words.parts[term] for term in set(terms)) for terms in intent.topics.values()]
        )
        self.weights **= _FOCUS
        self.bits = [sum(words.bits.get(term, 0) for term in set(terms)) for terms in intent.topics.values()]

    def reaching(self, level: Level, rows: Rows | slice) -> Floats:
        """For each row, the weight of the weightiest topic asked for that it speaks to at this level or above."""
        weights = self.weights if level >= Level.HINTED else self.weights * self.rarities[: self.asked]
        return np.asarray(
            ((self.levels[: self.asked, rows] > level) * weights[:, None]).max(axis=0, initial=0)
        )

    def terms_met(self, rows: Rows) -> TermSets:
        """For each row, the query's terms whose topic it tells of."""
        met = (self.levels[: self.asked, rows] > Level.OWN) * np.array(self.bits, np.int64)[:, None]
        return np.asarray(np.bitwise_or.reduce(met, axis=0))

    def related(self, level: Level, rows: Rows | slice) -> Floats:
        """Likewise the rarity of the rarest topic, asked for or related."""
        return np.asarray(((self.levels[:, rows] > level) * self.rarities[:, None]).max(axis=0, initial=0))
