import contextlib
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest

from adk_memory_ext.backends.vector_stores.resolve import resolve_vector_store
from tests.backends.postgres.server import free_port, require_pgvector, wait_until_listening
from tests.backends.vector_stores.fake_pinecone import API_KEY, FakePinecone
from tests.runtime.conftest import skip_time  # noqa: F401

SDKS = {"qdrant": "qdrant_client", "chroma": "chromadb", "pinecone": "pinecone"}
# Local Qdrant waits for the disk once for each point.
FAST_DISK = "/dev/shm" if Path("/dev/shm").is_dir() else None


@pytest.fixture
def pgvector_dsn(postgres_dsn):
    require_pgvector(postgres_dsn)
    return postgres_dsn


@pytest.fixture(scope="session")
def chroma_url(tmp_path_factory):
    pytest.importorskip("chromadb")
    folder, port = tmp_path_factory.mktemp("chroma"), free_port()
    program = shutil.which("chroma", path=sysconfig.get_path("scripts"))
    command = [program, "run", "--path", folder, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until_listening(port, server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def make_vector_store(request, monkeypatch):
    """Makes an empty vector store from its string, as a URI would."""

    def make(kind, dimensions=16):
        if kind in SDKS:
            pytest.importorskip(SDKS[kind])
        if kind == "pgvector":
            location = request.getfixturevalue("pgvector_dsn")
        elif kind == "pinecone":
            monkeypatch.setenv("PINECONE_API_KEY", API_KEY)
            location = stack.enter_context(FakePinecone(dimensions)).url
        else:
            location = stack.enter_context(tempfile.TemporaryDirectory(dir=FAST_DISK))
        return stack.enter_context(contextlib.closing(resolve_vector_store(f"{kind}:{location}")))

    with contextlib.ExitStack() as stack:
        yield make
