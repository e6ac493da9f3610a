"""An index with the memories behind it, for tests of ranking alone."""

from datetime import UTC, datetime

import numpy as np

from adk_memory_ext.index.features import features_of
from adk_memory_ext.index.reading import embedding_texts
from adk_memory_ext.index.scope_index import ScopeIndex
from adk_memory_ext.language import passages_of
from adk_memory_ext.model.digests import key_of
from adk_memory_ext.model.memory import Memory
from adk_memory_ext.search.query import Query
from adk_memory_ext.search.ranking import rank

DAY = 86_400
NOW = datetime(2025, 6, 11, 12, tzinfo=UTC).timestamp()


def unit(vector):
    vector = np.asarray(vector, np.float32)
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


def change_of(memory, embed=None, language="english"):
    vector = embed and b"tag!" + unit([*map(embed, embedding_texts([memory])[0])]).astype("<f2").tobytes()
    return 0, key_of(memory.id), features_of(memory, language), vector


class Scope:
    def __init__(self, *texts, embed=None, language="english"):
        self.index, self.memories, self.embed, self.language = ScopeIndex(), {}, embed, language
        for text in texts:
            self.say(text)

    def say(self, *texts, **fields):
        """Adds a session in which the user and the agent take turns."""
        session = f"session {len(self.memories)}"
        for number, text in enumerate(texts):
            author, role = ("assistant", "model") if number % 2 else ("user", "user")
            self.add(text, **{"session_id": session, "author": author, "role": role, **fields})

    def add(self, text, **fields):
        count = len(self.memories)
        memory = Memory(
            **{"id": f"m{count}", "text": text, "time": NOW - 90 * DAY + count, "order": count, **fields}
        )
        self.memories[key_of(memory.id)] = memory
        self.index.apply([change_of(memory, self.embed, self.language)])
        return memory

    def rank(self, text, *, limit=10, now=NOW, zone=UTC, **options):
        vector = unit(self.embed(text)) if self.embed else None
        return rank(self.index, Query(text, now, zone, self.language, limit, **{"vector": vector, **options}))

    def ids(self, text, **options):
        return [self.memories[item.key].id for item in self.rank(text, **options)]

    def ask(self, text, **options):
        found = [(self.memories[item.key].text, item.span) for item in self.rank(text, **options)]
        return [passages_of(text)[span] for text, span in found]
