"""Numbers, each with its error and method, at sizes where no formula is readable."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
