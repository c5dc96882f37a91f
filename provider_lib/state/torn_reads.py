"""Reads a Pulumi state that a run may be saving, as a program's own run is.

With each save, a backend in a folder empties the state's `.attrs` file and then fills it, and
a read in between fails. Source: setAttrs, in gocloud.dev's fileblob.
"""

import re
import time
from collections.abc import Callable
from typing import Protocol, TypeVar

_TORN = re.compile(r"^error: (failed to load checkpoint: )?EOF$", re.MULTILINE)
_PAUSES_SECONDS = (0.05, 0.2, 0.5, 1, 2)


class _Finished(Protocol):
    @property
    def stderr(self) -> str: ...


_Read = TypeVar("_Read", bound=_Finished)


def between_saves(read: Callable[[], _Read]) -> _Read:
    """`read` runs a `pulumi` command. One that cannot load the state has changed nothing."""
    for pause in _PAUSES_SECONDS:
        if not _TORN.search((finished := read()).stderr):
            return finished
        time.sleep(pause)
    return read()
