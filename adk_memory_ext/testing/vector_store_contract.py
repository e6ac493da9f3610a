"""What every `VectorStore` must do, as tests to inherit."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.typing import NDArray

from ..backends.vector_stores.base import VectorStore

_ANA, _BEN = "a" * 32, "0123456789abcdef" * 2


def _units(count: int, *, seed: int = 0) -> NDArray[np.float32]:
    return _normalised(np.random.default_rng(seed).normal(size=(count, 16)))


def _normalised(rows: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)


def _held(vector_store: VectorStore, scope: str) -> list[tuple[int, int]]:
    return sorted((match.key, match.passage) for match in vector_store.query(scope, _units(1)[0], 100))


class VectorStoreContract:
    """Subclass it as `TestSomething`, and give it a `vector_store` fixture.

    The store must start empty, take vectors of 16 dimensions, and show each write to the next query.
    """

    def test_every_call_works_before_the_first_upsert(self, vector_store: VectorStore) -> None:
        vector_store.upsert(_ANA, {})
        vector_store.delete(_ANA, [1])
        vector_store.clear(_ANA)
        assert _held(vector_store, _ANA) == []

    def test_similarity_is_the_cosine_and_the_nearest_comes_first(self, vector_store: VectorStore) -> None:
        rows = np.vstack([_units(20), -_units(1)])
        vector_store.upsert(_ANA, {key: row[None] for key, row in enumerate(rows)})
        cosines = rows @ rows[0]
        matches = vector_store.query(_ANA, rows[0], 50)
        assert [match.key for match in matches] == np.argsort(-cosines).tolist()
        assert [match.similarity for match in matches] == pytest.approx(np.sort(cosines)[::-1], abs=1e-3)
        assert [match.key for match in vector_store.query(_ANA, rows[0], 3)] == [m.key for m in matches[:3]]

    def test_keys_keep_all_64_bits(self, vector_store: VectorStore) -> None:
        keys = [-(2**63), -1, 0, 2**63 - 2, 2**63 - 1]
        vector_store.upsert(_ANA, {key: _units(1, seed=seed) for seed, key in enumerate(keys)})
        vector_store.delete(_ANA, {2**63 - 1})
        assert _held(vector_store, _ANA) == [(key, 0) for key in keys[:-1]]

    def test_a_vector_of_zeros_spoils_nothing(self, vector_store: VectorStore) -> None:
        zeros = np.zeros_like(_units(1))
        vector_store.upsert(_ANA, {1: zeros, 2: _units(1)})
        assert vector_store.query(_ANA, _units(1)[0], 5)[0].key == 2
        assert all(abs(match.similarity) <= 1 for match in vector_store.query(_ANA, zeros[0], 5))

    def test_a_new_version_replaces_every_passage(self, vector_store: VectorStore) -> None:
        vector_store.upsert(_ANA, {1: _units(4, seed=1), 2: _units(4, seed=2), 3: _units(3, seed=3)})
        for _ in range(2):
            vector_store.upsert(_ANA, {1: _units(1, seed=4), 2: _units(2, seed=5)})
        assert _held(vector_store, _ANA) == [(1, 0), (2, 0), (2, 1), (3, 0), (3, 1), (3, 2)]
        [best] = vector_store.query(_ANA, _units(2, seed=5)[1], 1)
        assert (best.key, best.passage, round(best.similarity, 2)) == (2, 1, 1)

    def test_a_memory_may_have_more_passages_than_fit_in_one_request(self, vector_store: VectorStore) -> None:
        rows = _units(1500)
        vector_store.upsert(_ANA, {1: rows})
        assert vector_store.query(_ANA, rows[-1], 10)[0][:2] == (1, 1499)
        assert len(vector_store.query(_ANA, rows[0], 300)) == 300
        vector_store.upsert(_ANA, {1: rows[:2]})
        assert _held(vector_store, _ANA) == [(1, 0), (1, 1)]

    def test_delete_removes_every_passage_and_ignores_unknown_keys(self, vector_store: VectorStore) -> None:
        vector_store.upsert(_ANA, {1: _units(3), 12: _units(1, seed=1)})
        vector_store.delete(_ANA, [])
        vector_store.delete(_ANA, [*range(100, 12_000), 1])
        assert _held(vector_store, _ANA) == [(12, 0)]

    def test_scopes_are_apart_and_a_cleared_one_fills_again(self, vector_store: VectorStore) -> None:
        vector_store.upsert(_BEN, {1: _units(2), 2: _units(1, seed=1)})
        assert _held(vector_store, _ANA) == []
        vector_store.upsert(_ANA, {1: _units(1, seed=2)})
        vector_store.delete(_ANA, [2])
        assert _held(vector_store, _ANA) == [(1, 0)]
        vector_store.clear(_ANA)
        assert _held(vector_store, _ANA) == []
        assert _held(vector_store, _BEN) == [(1, 0), (1, 1), (2, 0)]
        vector_store.upsert(_ANA, {2: _units(1)})
        assert _held(vector_store, _ANA) == [(2, 0)]

    def test_a_small_scope_gets_full_results_beside_a_huge_one(self, vector_store: VectorStore) -> None:
        # The neighbour's vectors crowd around the query, so filtering after the search would find none.
        vector_store.upsert(_ANA, {1: _units(3, seed=1)})
        crowd = _normalised(_units(1) + 0.05 * _units(1200, seed=2))
        vector_store.upsert(_BEN, {key: row[None] for key, row in enumerate(crowd)})
        vector_store.upsert(_ANA, {2: _units(2, seed=3)})
        assert _held(vector_store, _ANA) == [(1, 0), (1, 1), (1, 2), (2, 0), (2, 1)]

    def test_threads_may_make_the_first_call_at_once(self, vector_store: VectorStore) -> None:
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(lambda key: vector_store.upsert(_ANA, {key: _units(1, seed=key)}), range(12)))
        assert _held(vector_store, _ANA) == [(key, 0) for key in range(12)]

    def test_vectors_and_name_outlast_copying_and_closing(self, vector_store: VectorStore) -> None:
        vector_store.upsert(_ANA, {1: _units(1)})
        for twin in copy.deepcopy(vector_store), pickle.loads(pickle.dumps(vector_store)):
            assert (twin.name, _held(twin, _ANA)) == (vector_store.name, [(1, 0)])
            twin.close()
            vector_store.close()
        assert _held(vector_store, _ANA) == [(1, 0)]
