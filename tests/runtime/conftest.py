import time

import pytest


@pytest.fixture
def skip_time(monkeypatch):
    """Moves on the clock by which backends that failed are given a rest."""
    skipped = []
    for module in ("runtime.breaker", "vectors.external"):
        monkeypatch.setattr(f"adk_memory_ext.{module}.monotonic", lambda: time.monotonic() + sum(skipped))
    return skipped.append
