from tests.runtime.conftest import skip_time  # noqa: F401
