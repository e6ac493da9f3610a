"""The seams and their implementations, listed in `__init__.pyi`. Importing them loads no optional SDK."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
