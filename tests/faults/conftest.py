import signal

import pytest

from tests.faults.strain import PATIENCE_SECONDS


@pytest.fixture(autouse=True)
def never_hangs():
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(PATIENCE_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"
