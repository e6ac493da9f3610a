"""A conformance kit: contract suites to subclass in pytest, and stand-ins for time and for models."""

from pkgutil import iter_modules

from ..runtime.process import require

require("pytest_asyncio", extra="testing")
# So that a failed assertion in a suite shows its values.
require("pytest", extra="testing").register_assert_rewrite(
    *(f"{__name__}.{module.name}" for module in iter_modules(__path__))
)

from .basic_contract import BasicServiceContract  # noqa: E402
from .extended_contract import ExtendedServiceContract  # noqa: E402
from .fakes import FakeClock, HashEmbedder, ScriptedModel  # noqa: E402
from .full_contract import MemoryServiceContract  # noqa: E402
from .store_contract import StoreContract  # noqa: E402
from .vector_store_contract import VectorStoreContract  # noqa: E402

__all__ = [
    "BasicServiceContract",
    "ExtendedServiceContract",
    "FakeClock",
    "HashEmbedder",
    "MemoryServiceContract",
    "ScriptedModel",
    "StoreContract",
    "VectorStoreContract",
]
