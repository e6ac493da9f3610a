from tests.ingest.services import any_service  # noqa: F401
from tests.vertex_rag.conftest import one_certificate, rag  # noqa: F401
