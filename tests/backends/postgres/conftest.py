import contextlib
import uuid

import pytest

from adk_memory_ext import PostgresMemoryService
from tests.backends.postgres.server import throwaway_server


@pytest.fixture(scope="session")
def own_server(postgres_server):
    """A server that tests may stop, and whose roles and socket they know, even when a DSN is given."""
    with throwaway_server() as server:
        yield server


@pytest.fixture
def own_dsn(own_server):
    with own_server.database() as dsn:
        yield dsn


@pytest.fixture
def role(own_server):
    """The name of a role that may log in with the password "s3cret/p@ss", and do nothing else."""
    name = f"role_{uuid.uuid4().hex[:8]}"
    own_server.execute(f"CREATE ROLE {name} LOGIN PASSWORD 's3cret/p@ss'")
    return name


@pytest.fixture
async def replica():
    """Makes services that are closed when the test ends."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda dsn, **options: stack.push_async_exit(PostgresMemoryService(dsn, **options))
