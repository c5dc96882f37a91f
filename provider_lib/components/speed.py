"""Two savings of time in a program of many machines."""

import gc
from typing import TypeVar

import pulumi

from provider_lib.compat import at_exit
from provider_lib.garbage import take_all_for_old

_OBJECTS_BETWEEN_COLLECTIONS = 500_000

_Value = TypeVar("_Value")


def known(value: _Value) -> pulumi.Output[_Value]:
    """An Output of a plain value. `Output.from_input` would make one for each of its parts."""
    return pulumi.Output.from_input(None).apply(lambda _: value)


def collect_garbage_seldom() -> None:
    """For the rest of the program. The SDKs' objects live as long as it does, and searching them
    for garbage again and again takes more time than all that vmfit does."""
    usual = gc.get_threshold()

    def resume(_succeeded: bool) -> None:
        take_all_for_old()
        gc.set_threshold(*usual)

    if at_exit(resume) and usual[0]:
        gc.set_threshold(max(usual[0], _OBJECTS_BETWEEN_COLLECTIONS))
