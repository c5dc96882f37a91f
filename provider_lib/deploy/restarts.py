"""Machines that a run stopped for a change, and that may not have started again."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from provider_lib.clouds import cloud_named
from provider_lib.deploy.driver import Outcome
from provider_lib.placement import Placement
from provider_lib.state.reconcile import Current
from provider_lib.store.keys import name_of


class Restarts:
    """A provider stops a VM, changes it and starts it, and undoes nothing if the start fails."""

    def __init__(self) -> None:
        self.stalled: dict[str, Placement] = {}
        """By key, what each ran as, until it has another type or has been sent back."""
        self.doubted: dict[str, Placement] = {}
        """The same, for all whose restart has failed in this run."""

    def note(
        self,
        applied: Outcome,
        before: Mapping[str, Current],
        after: Mapping[str, Current],
        given_up: Collection[str],
    ) -> None:
        updates = (one for one in applied.errors if not (one.is_creating or one.is_look_up))
        failed = {key for error in updates for key in error.keys}
        for key, one in applied.planned.items():
            was, now = before.get(key), after.get(key)
            if key in failed and key not in given_up:
                if was and one.change.restarts and (key in self.doubted or not was.stopped):
                    self.stalled[key] = self.doubted.setdefault(key, was.placement)
            elif key in failed or not applied.errors or _has_arrived(was, now, one.placement):
                self.stalled.pop(key, None)

    def forget(self, key: str) -> None:
        self.stalled.pop(key, None)
        self.doubted.pop(key, None)

    def outages(self, running: Mapping[str, Current]) -> Iterator[str]:
        """`running` is as the clouds have just shown it."""
        for key, before in self.doubted.items():
            if (now := running.get(key)) and now.stopped:
                yield _outage(key, "did not start again", before, now.placement)
            elif now and now.observed and now.observed.vm and now.observed.vm.stopped is None:
                yield _outage(key, "may not have started again", before, now.placement)

    def possible_outages(self, running: Mapping[str, Current]) -> Iterator[str]:
        for key, before in self.doubted.items():
            if now := running.get(key):
                yield _outage(key, "may not have started again", before, now.placement)


def with_starts_foretold(outcome: Outcome, running: Mapping[str, Current]) -> Outcome:
    """A warning for each stopped machine that the engine will start."""
    warnings = []
    for key, one in outcome.planned.items():
        if not (one.placement and (now := running.get(key)) and now.stopped):
            continue
        if one.change.replaces_vm:
            warnings.append(f"{name_of(key)} is stopped, but its new VM will run.")
        elif (
            one.change.restarts
            and cloud_named(one.placement.cloud).changes.TABLE.starts_what_is_stopped
        ):
            warnings.append(
                f"{name_of(key)} is stopped. The provider starts it for this change, and "
                "`vmfit up` then stops it again."
            )
    return replace(outcome, warnings=(*outcome.warnings, *warnings))


def _has_arrived(was: Current | None, now: Current | None, placed: Placement | None) -> bool:
    """Though another machine has failed in the same attempt."""
    if not (was and now and placed):
        return False
    return was.placement.instance_type != now.placement.instance_type == placed.instance_type


def _outage(key: str, fate: str, before: Placement, now: Placement) -> str:
    way_back = (
        f" If {now.instance_type} is out of stock, first change it back to {before.instance_type}."
        if now.instance_type != before.instance_type
        else ""
    )
    return (
        f"{name_of(key)} was STOPPED for the change, and {fate}. Run `vmfit start "
        f"{name_of(key)}`, since `vmfit up` leaves a stopped machine alone.{way_back}"
    )
