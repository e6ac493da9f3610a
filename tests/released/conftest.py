from datetime import UTC, datetime

import pytest

from adk_memory_ext.testing import FakeClock


@pytest.fixture
def clock():
    """The day after the fixtures were written."""
    return FakeClock(datetime(2025, 5, 4, tzinfo=UTC))
