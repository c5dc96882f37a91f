"""Reading a provider's error: what kind of failure it is, and what it rules out."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from provider_lib.catalog.model import MachineType
from provider_lib.clouds import cloud_named
from provider_lib.clouds.scope import Scope

_COLOUR = re.compile(r"\x1b\[[0-9;]*m|<\{%[^%]*%\}>")
_LAYOUT = re.compile(r"\\+[nrt]|[\s│╷╵\\]+")


class Kind(StrEnum):
    STOCKOUT = "stockout"
    QUOTA = "quota"
    NOT_OFFERED = "not-offered"
    INCOMPATIBLE = "incompatible"
    NO_ZONES = "no-zones"
    NOT_SET_UP = "not-set-up"
    AUTH = "auth"
    THROTTLE = "throttle"
    BUSY = "busy"
    POLICY = "policy"
    INVALID = "invalid"
    UNKNOWN = "unknown"


CURED_BY_WAITING = frozenset({Kind.THROTTLE, Kind.BUSY})
UNNAMED = "?"
"""In place of a region or a type that a pasted log does not give."""

_DOUBTFUL_LIFETIME = timedelta(minutes=15)
BLOCK_LIFETIMES = {
    Kind.STOCKOUT: timedelta(minutes=30),
    Kind.QUOTA: timedelta(hours=2),
    Kind.NOT_OFFERED: timedelta(days=30),
    Kind.NO_ZONES: timedelta(days=30),
    Kind.NOT_SET_UP: timedelta(minutes=30),
    Kind.AUTH: timedelta(minutes=10),
    Kind.INCOMPATIBLE: _DOUBTFUL_LIFETIME,
    Kind.UNKNOWN: _DOUBTFUL_LIFETIME,
}


class FailedLaunch(NamedTuple):
    """What the cloud was asked for. A pasted log may say little more than the cloud."""

    cloud: str
    region: str | None = None
    zone: str | None = None
    machine: MachineType | None = None
    spot: bool | None = None
    disk_types: tuple[str, ...] = ()
    """The highest tier first."""
    reservation: str | None = None
    opt_in_region: bool = False

    def lies_in(self, scope: Scope) -> bool:
        return self.machine is not None and scope.covers(
            self.cloud,
            self.machine,
            self.region or "",
            self.zone,
            bool(self.spot),
            self.disk_types,
            self.reservation,
        )


class Row(NamedTuple):
    """One line of a cloud's table of errors. The first that matches decides."""

    kind: Kind
    meaning: str
    pattern: str
    """A regular expression. Spaces count for nothing, here and in the text, so lines may wrap."""
    scope: Callable[[FailedLaunch, str], Scope | list[Scope]] | None = None
    """What to block, given the request and the text without its spaces."""
    wider: Callable[[FailedLaunch, str], Scope] | None = None
    """What to block once the error has come from a second place within it."""
    is_doubtful: bool = False
    """The same words may come of a request that is wrong everywhere."""
    way_out: str | None = None


class Diagnosis(NamedTuple):
    kind: Kind
    meaning: str
    scopes: tuple[Scope, ...] = ()
    wider: Scope | None = None
    is_doubtful: bool = False
    way_out: str | None = None

    @property
    def lifetime(self) -> timedelta:
        return _DOUBTFUL_LIFETIME if self.is_doubtful else BLOCK_LIFETIMES[self.kind]

    def blocking_nothing(self) -> "Diagnosis":
        return self._replace(scopes=(), wider=None)


def diagnose(text: str, request: FailedLaunch) -> Diagnosis:
    squeezed = squeeze(text)
    row = row_for(request.cloud, squeezed) or unknown("")
    scopes, wider = _scopes(row, request, squeezed), row.wider and row.wider(request, squeezed)
    return Diagnosis(row.kind, row.meaning, scopes, wider, row.is_doubtful, row.way_out)


def row_for(cloud: str, squeezed: str) -> Row | None:
    rows = cloud_named(cloud).failures.ROWS
    return next((row for row in rows if find(row.pattern, squeezed)), None)


def is_worded_by(cloud: str, squeezed: str) -> bool:
    return bool(find(cloud_named(cloud).failures.ROWS[-1].pattern, squeezed))


def bad_snapshot(pattern: str) -> Row:
    """No other zone would do better."""
    way_out = "Check its from_snapshot and region, and that its size is at least the snapshot's"
    return Row(Kind.INVALID, "a disk cannot be made from that snapshot", pattern, way_out=way_out)


def unknown(pattern: str) -> Row:
    """A table's last row, which only tells that the words are this cloud's."""
    meaning = "an error that vmfit does not know"
    return Row(Kind.UNKNOWN, meaning, pattern, offering_in_zone, is_doubtful=True)


def incompatible(meaning: str, pattern: str) -> Row:
    """The type refuses something in the request, such as its image or its disks."""
    return Row(Kind.INCOMPATIBLE, meaning, pattern, type_anywhere, is_doubtful=True)


def _scopes(row: Row, request: FailedLaunch, squeezed: str) -> tuple[Scope, ...]:
    if not row.scope:
        return ()
    found = row.scope(request, squeezed)
    scopes = (found,) if isinstance(found, Scope) else tuple(found)
    # Where our tables are behind the cloud, as with a new quota, what failed is still ruled out.
    if request.machine and not any(map(request.lies_in, scopes)):
        return (*scopes, offering_in_region(request, squeezed))
    return scopes


def squeeze(text: str) -> str:
    """The text without colours, frames, escapes or spaces: the same however it was wrapped."""
    return _LAYOUT.sub("", uncoloured(text))


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def find(pattern: str, squeezed: str) -> str | None:
    """What the pattern's first group matches, or the whole pattern if it has none."""
    found = re.search(pattern.replace(" ", ""), squeezed)
    return found and found[found.lastindex or 0]


def whole_cloud(request: FailedLaunch, _: str) -> Scope:
    return Scope(request.cloud)


def whole_region(request: FailedLaunch, _: str) -> Scope:
    return Scope(request.cloud, request.region)


def whole_zone(request: FailedLaunch, _: str) -> Scope:
    return Scope(request.cloud, request.region, request.zone)


def type_in_zone(request: FailedLaunch, _: str) -> Scope:
    """In either market."""
    machine = request.machine
    return Scope(
        request.cloud,
        request.region,
        request.zone,
        instance_type=machine and machine.name,
        accelerator=_attached(machine) if machine else None,
        reservation=request.reservation,
    )


def type_in_region(request: FailedLaunch, text: str) -> Scope:
    return replace(type_in_zone(request, text), zone=None)


def type_anywhere(request: FailedLaunch, text: str) -> Scope:
    scope = type_in_zone(request, text)
    return replace(scope, region=None, zone=None, instance_type=scope.instance_type or UNNAMED)


def named_type(request: FailedLaunch, text: str) -> Scope:
    """Anywhere, if the text names it. A managed group's error may be about another of its types."""
    is_another = request.machine and request.machine.name not in text
    return (type_in_region if is_another else type_anywhere)(request, text)


def all_spot(request: FailedLaunch, _: str) -> Scope:
    return Scope(request.cloud, spot=True)


def offering_in_zone(request: FailedLaunch, text: str) -> Scope:
    """The type, in the market that was asked for."""
    return replace(type_in_zone(request, text), spot=request.spot)


def offering_in_region(request: FailedLaunch, text: str) -> Scope:
    return replace(offering_in_zone(request, text), zone=None)


def disk_in_zone(request: FailedLaunch, text: str) -> Scope:
    """The disk type that the text names, or else the scarcest that was asked for."""
    named = (kind for kind in request.disk_types if kind in text)
    disk_type = next(named, None) or next(iter(request.disk_types), None)
    return Scope(request.cloud, request.region, request.zone, disk_type=disk_type)


def disk_in_region(request: FailedLaunch, text: str) -> Scope:
    return replace(disk_in_zone(request, text), zone=None)


def _attached(machine: MachineType) -> str | None:
    has_own_key = machine.key != machine.name
    return f"{machine.accelerator}:{machine.accelerator_count:g}" if has_own_key else None
