from datetime import UTC
from zlib import crc32

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext.index.scope_index import ScopeIndex
from adk_memory_ext.model.digests import key_of
from adk_memory_ext.model.filter import MemoryFilter, matches
from adk_memory_ext.model.memory import Memory
from adk_memory_ext.search.query import Query
from adk_memory_ext.search.ranking import rank
from tests.search.scopes import NOW, change_of, unit

WORDS = [
    "I",
    "my",
    "you",
    "tea",
    "Oslo",
    "bees",
    "trade",
    "trade?",
    "Ana",
    "today",
    "when",
    "like",
    "green?",
    "hot.",
]
FILTERS = [
    None,
    MemoryFilter(kind="episodic"),
    MemoryFilter(exclude_ids=["m1", "m2"], min_importance=3),
    MemoryFilter(since=NOW - 2, namespace="a"),
]


def embed(text):
    return sum(
        np.random.default_rng(crc32(word.encode())).normal(size=24) for word in ["", *text.split()[:9]]
    )


def random_memory(rng, order):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    return Memory(
        id=f"m{rng.integers(150)}",
        text=" ".join(rng.choice(WORDS, pick(1, 2, 2, 5, 5, 9, 9, 400))),
        time=NOW - pick(0, 1, 2, 3, 90_000),
        order=order,
        identity=pick("event", "event", "event", "id", "content"),
        author=pick("user", "Ana", None),
        role=pick("user", "model"),
        kind=pick("episodic", "episodic", "preference"),
        importance=pick(1, 3, 3, 5),
        type=pick(None, None, None, "trade"),
        namespace=pick(None, "a", "a/b"),
        session_id=pick(None, "s1", "s2", "s3"),
        expires_at=pick(None, None, NOW + 1, NOW + 2),
    )


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10_000), st.booleans())
def test_a_warm_index_ranks_exactly_as_a_cold_one(seed, with_vectors):
    rng = np.random.default_rng(seed)
    warm, held = ScopeIndex(), {}
    for step in range(12):
        changes = []
        for number in range(rng.choice([1, 3, 60])):
            memory = random_memory(rng, step * 100 + number)
            change = change_of(memory, embed if with_vectors and rng.random() < 0.8 else None)
            held[change[1]] = memory, change
            if rng.random() < 0.25:
                del held[change[1]]
                change = (0, change[1], None, None)
            changes.append(change)
        warm.apply(changes)
        now, filter = NOW + rng.integers(3), FILTERS[rng.integers(len(FILTERS))]
        live = [(memory, change) for memory, change in held.values() if memory.is_live(now)]
        cold = ScopeIndex()
        cold.apply([live[at][1] for at in rng.permutation(len(live))])
        text = " ".join(rng.choice(WORDS, rng.integers(5)))
        query = Query(
            text, now, UTC, "english", 5, filter, unit(embed(text)) if with_vectors else None, why=True
        )
        ranked = rank(warm, query)
        assert ranked == rank(cold, query)
        wanted = [memory for memory, _ in live if filter is None or matches(filter, memory)]
        wanted.sort(key=lambda memory: (memory.time, memory.order), reverse=True)
        keys = [key_of(memory.id) for memory in wanted]
        assert warm.newest(filter, now, before=None, limit=None) == keys
        assert {item.key for item in ranked} <= set(keys)
        scores = [item.score for item in ranked]
        assert [1, *scores, 0] == sorted([1, *scores, 0], reverse=True)
        if wanted:
            assert warm.newest(filter, now, before=(wanted[0].time, wanted[0].order), limit=2) == keys[1:3]


def test_replaced_rows_do_not_make_the_index_grow():
    index = ScopeIndex()
    sizes = []
    for number in range(600):
        index.apply(
            [change_of(Memory(id="one", text=f"count {number}", time=NOW, session_id=f"s{number}"), embed)]
        )
        sizes.append(index.nbytes)
    assert max(sizes[300:]) <= max(sizes[:100])


def test_changes_inside_a_long_session_leave_every_turn_its_neighbours():
    rng = np.random.default_rng(0)
    warm, held = ScopeIndex(), {}
    for order in range(500):
        memory = Memory(id=f"m{rng.integers(400)}", text="tea", time=NOW - rng.integers(200), order=order)
        held[memory.id] = change = change_of(memory)
        if rng.random() < 0.2:
            change = (0, held.pop(memory.id)[1], None, None)
        warm.apply([change])
        warm.refresh(NOW)
    cold = ScopeIndex()
    cold.apply(list(held.values()))
    cold.refresh(NOW)
    windows = [sorted(index.keys[index.window[index.live]].tolist()) for index in (warm, cold)]
    assert windows[0] == windows[1]
