"""Keyword search on every store."""

import pytest

from adk_memory_ext.testing.actors import User
from tests.search.keyword_cases import KeywordCases


@pytest.fixture
def ann(make_service, clock):
    return User(make_service(clock=clock))


class TestKeywords(KeywordCases):
    pass
