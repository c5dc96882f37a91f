"""One spec to ranked placements. It reads only the catalog, and knows no cloud by name."""

import lazy_loader

# The names of __init__.pyi load on first use: `resolve` needs nothing of machines that run.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
