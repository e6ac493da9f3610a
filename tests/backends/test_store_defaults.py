"""A store that has only the abstract methods, as a user's may."""

import copy

import pytest

from adk_memory_ext import MemoryService
from adk_memory_ext.backends import InMemoryStore, Row, Selection, State
from adk_memory_ext.testing import StoreContract
from adk_memory_ext.testing.actors import User


class Minimal(InMemoryStore):
    def select(self, scope, selection):  # With this, it has none of the SQL shortcuts.
        return super().select(scope, selection)


class TestMinimalStore(StoreContract):
    @pytest.fixture
    def store(self):
        return Minimal()


def test_subclass_that_reads_rows_its_own_way_is_not_bypassed():
    class Decrypting(InMemoryStore):
        def select(self, scope, selection):
            return [row._replace(body=row.body[::-1]) for row in super().select(scope, selection)]

    store, bodies = Decrypting(), []
    with store.transaction("0" * 32) as transaction:
        transaction.put([Row(1, State.CURRENT, "21")])
    store.scan("0" * 32, bodies.extend)
    assert bodies == ["12"]


async def test_service_searches_and_counts_through_the_defaults():
    ann = User(MemoryService(Minimal()))
    await ann.add("I keep bees")
    assert await ann.found("bees") == ["I keep bees"]
    assert [(each.user_id, each.memories) for each in await ann.service.overview()] == [("ann", 1)]


def test_copy_of_the_in_memory_store_has_the_same_rows_and_then_its_own():
    store, scope = InMemoryStore(), "0" * 32
    row = Row(-(2**63), State.CURRENT, '"it\'s é"', expires_at=1e9 + 1 / 3, features=b"\0", vector=b"\xff\0")
    with store.transaction(scope) as transaction:
        transaction.put([row])
    twin = copy.deepcopy(store)
    with store.transaction(scope) as transaction:
        transaction.put([row._replace(body="{}")])
    assert twin.select(scope, Selection()) == [row]
