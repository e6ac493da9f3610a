"""The shipped contracts, on two corpora that between them have every harsh setting."""

import pytest

from adk_memory_ext.testing import ExtendedServiceContract
from tests.search.keyword_cases import KeywordCases


class TestOnAnUnreliableCorpus(ExtendedServiceContract, KeywordCases):
    @pytest.fixture(autouse=True)
    def harsh(self, rag):
        rag.delay_listing = rag.drop_description = True
        rag.fault_every = 3


class TestOnACorpusThatNeverIndexes(ExtendedServiceContract):
    @pytest.fixture(autouse=True)
    def harsh(self, rag):
        rag.delay_indexing = rag.ignore_ids = True
        rag.show_file_ids = False
