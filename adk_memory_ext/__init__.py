"""Long-term memory for agents built on Google's Agent Development Kit.

The public names are those in `__all__`, here and in the `backends` and `testing` modules. Each is a promise for
good. They are listed in `__init__.pyi` and imported one by one on first use, so that trouble in one part of the
package breaks no other, and the command line's help does not wait for ADK to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
