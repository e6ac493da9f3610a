"""Long-term memory for agents built on Google's Agent Development Kit.

The public names are those in `__all__`, here and in the `backends` and `testing` modules.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._public import *  # noqa: F403
else:
    # Importing ADK takes seconds, which the command line's help must not wait for.

    def __getattr__(name):
        if name not in ("cli", "backends", "testing", "_public"):
            public = import_module("._public", __name__)
            if name == "__all__" or name in public.__all__:
                return getattr(public, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __getattr__("__all__")
