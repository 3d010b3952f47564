"""Models, records and the other types that every layer shares."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["clocks", "graphs", "laws", "symbols"])
