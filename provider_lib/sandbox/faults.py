"""Failures to inject, and which calls they strike."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, Self

from provider_lib.clouds import CLOUDS
from provider_lib.errors import FieldPath, SpecError, did_you_mean, quoted
from provider_lib.sandbox.store import Resource, Store

FLAG_KINDS = ("stockout", "quota", "auth", "policy", "throttle", "invalid", "unknown")
KINDS = (*FLAG_KINDS, "unoffered", "pause")
_FLAG = ("--fail",)
FAULTS_VARIABLE = "VMFIT_SANDBOX_FAULTS"


@dataclass(frozen=True)
class Fault:
    """Makes the calls that match fail with the cloud's own text, or hang if `kind` is `pause`."""

    kind: str
    place: str = "*"
    """`cloud[/region[/zone]]`; each part may be a glob."""
    instance_type: str = "*"
    spot: bool | None = None
    name: str = "*"
    """A glob of the resource's name in the program."""
    type: str | None = None
    """A glob of the resource's type token. Without it, only VMs fail."""
    operation: Literal["create", "update", "start", "delete", "look-up"] = "create"
    """`start` ends an update that restarts a VM. The change is then made, and the VM is down.

    For a `look-up`, `type` is a glob of the function's token."""
    after: int = 0
    """This many matching calls succeed first."""
    times: int | None = None
    """How often it strikes. Without it, always."""
    leaves: Literal["nothing", "tracked", "untracked"] = "nothing"
    """Whether a create that is struck still makes the resource, and if the engine is told."""
    text: str | None = None
    """In place of the cloud's usual text."""

    def __post_init__(self) -> None:
        _require_among("kind of failure", self.kind, KINDS)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads the `PLACE=KIND` of `--fail`."""
        place, equals, kind = text.lower().partition("=")
        parts = [part.strip() for part in place.strip().rstrip("/").split("/")]
        if not equals or len(parts) > 3 or not all(parts):
            raise SpecError(
                f"--fail {quoted(text)} is not cloud[/region[/zone]]=KIND."
                " Write it as in aws/us-east-1=stockout."
            )
        _require_among("cloud", parts[0], CLOUDS, _FLAG)
        _require_among("kind of failure", kind.strip(), FLAG_KINDS, _FLAG)
        _check_place(*parts)
        return cls(kind.strip(), "/".join(parts))

    def matches(self, operation: str, resource: Resource) -> bool:
        where = (resource.cloud, resource.region or "", resource.zone or "")
        return (
            operation == self.operation
            and (fnmatchcase(resource.type, self.type) if self.type else resource.is_vm)
            and all(map(fnmatchcase, where, self.place.split("/")))
            and fnmatchcase((resource.instance_type or "").lower(), self.instance_type.lower())
            and fnmatchcase(resource.name, self.name)
            and self.spot in (None, resource.spot)
        )


def striking(
    store: Store, of_this_run: Sequence[Fault], operation: str, resource: Resource
) -> Fault | None:
    """The first fault that strikes this call. Each one that matches counts the call."""
    injected = [Fault(**plain) for plain in store.value("faults", [])]
    seen: dict[str, int] = store.value("faults seen", {})
    struck = None
    for fault in dict.fromkeys([*injected, *of_this_run]):
        if fault.matches(operation, resource):
            seen[repr(fault)] = count = seen.get(repr(fault), 0) + 1
            store.set_value("faults seen", seen)
            if count > fault.after and (fault.times is None or count <= fault.after + fault.times):
                struck = struck or fault
    return struck


def hang(store: Store) -> None:
    """What a `pause` does, until the faults are cleared."""
    with store.transaction():
        store.set_value("paused", True)
    while True:
        time.sleep(0.1)
        with store.transaction():
            if not store.value("paused", False):
                return


def _check_place(cloud: str, region: str = "*", zone: str = "*") -> None:
    """A place that does not exist would fail nothing, and the run would seem to have coped."""
    from provider_lib.catalog import default_catalog

    regions = default_catalog().cloud(cloud).regions
    if not (named := [regions[name] for name in regions if fnmatchcase(name, region)]):
        raise SpecError(
            f"{cloud} has no region {quoted(region)}.{did_you_mean(region, regions)}"
            " `vmfit catalog regions` lists them.",
            _FLAG,
        )
    zones = [name for each in named for name in each.zones]
    if zone != "*" and not any(fnmatchcase(name, zone) for name in zones):
        choice = f"Choose from {', '.join(zones[:12])}" if zones else "Name the region alone"
        raise SpecError(f"{region} has no zone {quoted(zone)}. {choice}.", _FLAG)


def _require_among(what: str, value: str, known: Sequence[str], path: FieldPath = ()) -> None:
    if value not in known:
        raise SpecError(
            f"{quoted(value)} is not a {what}.{did_you_mean(value, known)}"
            f" Choose from {', '.join(known)}.",
            path,
        )
