from tests.records.services import make_any, one_certificate, rag  # noqa: F401
