"""Keeps every test on loopback, and offers a service over each store."""

import gc
import ipaddress
import os
import shutil
import socket
import uuid
from datetime import timedelta

os.environ.update(
    NO_GCE_CHECK="true",
    ANONYMIZED_TELEMETRY="False",
    MEM0_TELEMETRY="False",
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
)

import pytest
from hypothesis import settings

from adk_memory_ext import MemoryService
from adk_memory_ext.adk.failures import warn_once
from adk_memory_ext.backends import InMemoryStore, PostgresStore, SqliteStore
from adk_memory_ext.testing import FakeClock
from tests.backends.postgres.server import postgres_dsn, postgres_server  # noqa: F401

_IN_MEMORY = "/dev/shm"

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "downloads: may fetch a model from its hub")
    # The SDKs hold millions of objects, so a full collection takes about a second.
    gc.set_threshold(*gc.get_threshold()[:2], 500)
    # Each SQLite commit waits for the disk, so the tests' files are kept in memory if there is room.
    has_room = os.access(_IN_MEMORY, os.W_OK) and shutil.disk_usage(_IN_MEMORY).free > 2**31
    if has_room and "TMPDIR" not in os.environ:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _IN_MEMORY)


@pytest.fixture(autouse=True)
def loopback_only(request, monkeypatch):
    """Fails a test that opens a Python socket to another machine, before it connects."""
    if request.node.get_closest_marker("downloads"):
        return
    connect = socket.socket.connect

    def guarded(self, address):
        if (
            self.family != socket.AF_UNIX
            and address[0] != "localhost"
            and not ipaddress.ip_address(address[0]).is_loopback
        ):
            pytest.fail(f"The test tried to reach {address[0]}")
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", guarded)


@pytest.fixture(autouse=True)
def warnings_anew():
    warn_once.cache_clear()


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture(scope="session")
def common_dsn(postgres_server):  # noqa: F811
    with postgres_server.database() as dsn:
        yield dsn


@pytest.fixture
def postgres_schema(common_dsn):
    """The `dsn` and `schema` of an empty place in PostgreSQL. It is far quicker to make than a database."""
    return {"dsn": common_dsn, "schema": f"test_{uuid.uuid4().hex}"}


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def make_store(request, tmp_path):
    """Makes stores that share one empty database, as the replicas of an app would."""
    if request.param == "memory":
        shared = InMemoryStore()
        yield lambda: shared
        return
    kind, location = (
        (SqliteStore, {"db_path": tmp_path / "memory.db"})
        if request.param == "sqlite"
        else (PostgresStore, request.getfixturevalue("postgres_schema"))
    )
    made = []

    def make():
        # Queueing counts against the timeout, and some tests queue hundreds of writes on a busy machine.
        made.append(kind(**location, timeout=timedelta(minutes=1)))
        return made[-1]

    yield make
    for store in made:
        store.close()


@pytest.fixture
def make_service(make_store):
    return lambda **options: MemoryService(make_store(), **options)
