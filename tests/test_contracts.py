"""The shipped contract suites, on every store."""

import pytest

from adk_memory_ext.testing import MemoryServiceContract, StoreContract


class TestStore(StoreContract):
    @pytest.fixture
    def store(self, make_store):
        return make_store()


class TestService(MemoryServiceContract):
    pass
