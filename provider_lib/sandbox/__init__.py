"""Stand-in providers under the real Pulumi engine, and mocks for a team's own tests."""

import lazy_loader

# The names of __init__.pyi load on first use, so a plugin starts without them, in half the time.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
