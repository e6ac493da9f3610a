from pathlib import Path

import certifi
import pytest

from adk_memory_ext import VertexAiRagMemoryService
from adk_memory_ext.adk.compat import ADK_VERSION
from adk_memory_ext.testing.actors import User
from tests.vertex_rag.fake_rag import CORPUS, FakeRag


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """Loading all the roots for each new client would take most of these tests' time."""
    path, end = tmp_path_factory.mktemp("tls") / "root.pem", "-----END CERTIFICATE-----\n"
    path.write_text(Path(certifi.where()).read_text("utf-8").partition(end)[0] + end, "utf-8")
    return str(path)


@pytest.fixture
def rag(monkeypatch, one_certificate):
    monkeypatch.setenv("SSL_CERT_FILE", one_certificate)
    pytest.importorskip("agentplatform")
    if ADK_VERSION < (2, 0):
        pytest.skip("ADK 1 pins an older Vertex SDK than the extra needs")
    with FakeRag() as fake:
        yield fake


@pytest.fixture
def make_service(rag, clock):
    """Makes services on one corpus that share nothing else, as separate processes would."""
    # To the fake, a distance under 1 means a word in common.
    defaults = {"vector_distance_threshold": 1, "requests_per_minute": 100_000, "clock": clock}
    return lambda rag_corpus=CORPUS, **options: VertexAiRagMemoryService(
        rag_corpus, **{**rag.client_options(), **defaults, **options}
    )


@pytest.fixture
def ann(make_service):
    return User(make_service())


@pytest.fixture
def elsewhere(make_service):
    """Ann, in a new process at each call."""
    return lambda **options: User(make_service(**options))
