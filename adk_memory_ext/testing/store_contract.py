"""What the core asks of a `Store`."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from ..backends.stores.base import RECENT_CHANGES, Row, Selection, State, Store

_ANN, _BOB = "a" * 32, "b" * 32


def _put(store: Store, *rows: Row) -> None:
    with store.transaction(_ANN) as transaction:
        transaction.put(rows)


def _row(key: int, state: State = State.CURRENT, **fields: Any) -> Row:
    return Row(key, state, **{"body": "{}", "features": b"f", **fields})


def _keys(store: Store, **conditions: Any) -> list[int]:
    return sorted(row.key for row in store.select(_ANN, Selection(**conditions)))


class StoreContract:
    """Subclass it under a name that starts with `Test`, and give it a `store` fixture that starts empty."""

    def test_row_comes_back_exactly(self, store: Store) -> None:
        row = Row(-(2**63), State.RETIRED, '{"é":"\\u0000 台北"}', 2**63 - 1, -1, True, 1_746_280_800.123456)
        row = row._replace(digest=7, features=b"\0f", vector=b"\xffv")
        _put(store, row)
        assert store.select(_ANN, Selection()) == [row]

    def test_scopes_are_apart(self, store: Store) -> None:
        _put(store, _row(1, session=5))
        assert (store.select(_BOB, Selection(keys=[1])), store.digests(_BOB, 5)) == ([], {})
        assert store.changes(_BOB, 0, vectors=True) == []
        assert store.scopes() == [_ANN]

    def test_each_condition_selects(self, store: Store) -> None:
        _put(store, _row(1, session=5, digest=9), _row(2, family=6), _row(3, State.RETIRED, family=6))
        _put(store, _row(4, derived=True), _row(5, expires_at=10.0), _row(6, expires_at=11.0))
        assert (_keys(store, keys=[2, 99]), _keys(store, keys=[]), _keys(store, session=5)) == ([2], [], [1])
        assert _keys(store, families=[6, 7]) == [2, 3]
        assert _keys(store, families=[6], state=State.CURRENT) == [2]
        assert (_keys(store, derived=True), _keys(store, expired_by=10.0)) == ([4], [5])
        assert store.digests(_ANN, 5) == {1: 9}

    def test_many_rows_page_in_order_of_key(self, store: Store) -> None:
        _put(store, *(_row(key) for key in range(1_500, -1_500, -1)))
        assert [row.key for row in store.select(_ANN, Selection(after_key=-2, limit=3))] == [-1, 0, 1]
        assert len(_keys(store, keys=range(-5_000, 5_000))) == 3_000

    def test_put_replaces_the_whole_row(self, store: Store) -> None:
        _put(store, _row(1, session=5, family=6, derived=True, expires_at=1.0, vector=b"v"))
        _put(store, marker := Row(1, State.GONE, "{}"))
        assert store.select(_ANN, Selection()) == [marker]
        assert _keys(store, session=5) == _keys(store, families=[6]) == _keys(store, expired_by=2.0) == []

    def test_changes_come_in_order_without_notes_and_poll_adds_settings(self, store: Store) -> None:
        store.set_setting("model", "first", replace=True)
        assert store.poll(_ANN, 0, seen=0, vectors=True) == ([], {"model": "first"})
        _put(store, _row(1), _row(2, vector=b"v"), _row(3, State.NOTE))
        seen = store.changes(_ANN, 0, vectors=True)
        assert [change[1:] for change in seen] == [(1, b"f", None), (2, b"f", b"v")]
        (first, *rest), settings = store.poll(_ANN, 0, seen=seen[0][0], vectors=True)
        assert (first[:2], rest, settings) == (seen[0][:2], seen[1:], {"model": "first"})
        _put(store, Row(1, State.GONE, "{}"))
        assert [change[1:] for change in store.changes(_ANN, seen[-1][0], vectors=True)] == [(1, None, None)]
        assert store.changes(_ANN, 0, vectors=False, limit=1) == [(*seen[1][:3], None)]

    def test_load_gives_all_that_is_findable_and_all_that_is_recent(self, store: Store) -> None:
        _put(store, *(Row(key, State.GONE, "{}") if key % 3 else _row(key) for key in range(200)))
        changes = store.changes(_ANN, 0, vectors=True)
        loaded = [change for page in store.load(_ANN, 0, vectors=True, limit=20) for change in page]
        assert loaded[-RECENT_CHANGES:] == changes[-RECENT_CHANGES:]
        assert [key for _, key, features, _ in loaded if features] == list(range(0, 200, 3))

    def test_scan_gives_the_body_of_each_current_row_once(self, store: Store) -> None:
        _put(store, *(_row(key, State(key % 4), body=str(key)) for key in range(4_400)))
        bodies: list[str] = []
        store.scan(_ANN, bodies.extend)
        assert sorted(map(int, bodies)) == list(range(0, 4_400, 4))

    def test_row_that_is_put_quietly_is_replaced(self, store: Store) -> None:
        _put(store, _row(1, vector=b"v"))
        with store.transaction(_ANN) as transaction:
            transaction.put_quietly([row := _row(1, features=b"new", vector=b"v")])
        assert store.select(_ANN, Selection()) == [row]

    def test_failed_transaction_leaves_nothing(self, store: Store) -> None:
        _put(store, _row(1), _row(2))
        before = store.changes(_ANN, 0, vectors=True)
        with pytest.raises(ZeroDivisionError), store.transaction(_ANN) as transaction:
            transaction.put([_row(1, features=b"new"), _row(3)])
            assert len(transaction.select(Selection())) == 3
            raise ZeroDivisionError
        assert store.changes(_ANN, 0, vectors=True) == before

    def test_transactions_on_one_scope_take_turns(self, store: Store) -> None:
        def count_up(_: int) -> None:
            with store.transaction(_ANN) as transaction:
                rows = transaction.select(Selection(keys=[1]))
                transaction.put([_row(1, digest=rows[0].digest + 1 if rows else 1)])

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(count_up, range(40)))
        assert store.select(_ANN, Selection())[0].digest == 40

    def test_setting_is_replaced_only_on_request(self, store: Store) -> None:
        store.set_setting("model", "first", replace=False)
        store.set_setting("model", "second", replace=False)
        assert store.settings() == {"model": "first"}
        store.set_setting("model", "third", replace=True)
        assert store.settings() == {"model": "third"}

    def test_rows_outlast_scrub_close_and_copying(self, store: Store) -> None:
        _put(store, _row(1))
        store.scrub()
        store.close()
        twin = pickle.loads(pickle.dumps(copy.deepcopy(store)))
        assert _keys(store) == _keys(twin) == [1]
        twin.close()
