"""Python's search for garbage, which is half the time of imports and of reading large files."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def making_no_garbage() -> Iterator[None]:
    """For work that makes many objects, all of which live on."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def take_all_for_old() -> None:
    """Spares what exists the two searches that each new object gets. Old ones get few."""
    if not gc.get_freeze_count():  # What the user's program froze stays so.
        gc.freeze()
        gc.unfreeze()
