"""vmfit: from what a machine must have to a VM on AWS, GCP or Azure."""

import lazy_loader

from provider_lib.garbage import making_no_garbage

# The names of __init__.pyi load on first use, which keeps Pulumi off the path of `resolve`.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = making_no_garbage()(_load)
