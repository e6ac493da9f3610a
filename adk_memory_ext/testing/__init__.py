"""A conformance kit: contract suites to subclass in pytest, and stand-ins for time and for models.

The names are listed in `__init__.pyi`. Only the suites need pytest.
"""

import sys
from pkgutil import iter_modules

import lazy_loader

from ..runtime.process import require

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name.endswith("Contract"):
        require("pytest_asyncio", extra="testing")
        # So that a failed assertion in a suite shows its values.
        modules = {f"{__name__}.{module.name}" for module in iter_modules(__path__)}
        require("pytest", extra="testing").register_assert_rewrite(*modules - sys.modules.keys())
    return _load(name)
