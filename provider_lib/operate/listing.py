"""What the clouds hold that has our labels, whichever deployment it belongs to."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from provider_lib.clouds import cloud_named
from provider_lib.clouds.asking import NoAnswer
from provider_lib.clouds.disk_marks import RETAIN, SLOT
from provider_lib.clouds.storage import CloudDisk, Snapshot, Storage
from provider_lib.errors import some_of
from provider_lib.operate.controls import in_words
from provider_lib.operate.ownership import Recorded, names_disk
from provider_lib.operate.storages import Storages

Places = Mapping[str, Collection[str] | None]
"""By cloud, its regions, or None for all."""


class Gap(NamedTuple):
    """A part of a cloud that gave no answer."""

    cloud: str
    areas: tuple[str, ...]
    """Empty for all of it."""
    why: str
    matters: bool
    """False where this login can have made nothing, and no record says otherwise."""

    def __str__(self) -> str:
        where = f" ({some_of(self.areas, 6)})" if self.areas else ""
        return f"Could not list {cloud_named(self.cloud).names.LABELS.title}{where}: {self.why}"


@dataclass
class Listing:
    disks: list[tuple[str, CloudDisk]] = field(default_factory=list)
    snapshots: list[tuple[str, Snapshot]] = field(default_factory=list)
    """Each with its cloud."""
    gaps: list[Gap] = field(default_factory=list)
    missing: list[Recorded] = field(default_factory=list)


def list_all(
    storages: Storages, places: Places, recorded: Collection[Recorded], used: Places
) -> Listing:
    """The `recorded` disks are looked for even if they lack the labels. `used` must answer."""
    listing, areas = Listing(), []

    def areas_of(storage: Storage, cloud: str) -> list[str]:
        holding = cloud_named(cloud).account.holding
        accounts = {holding(it.id, {}) for it in recorded if it.cloud == cloud}
        accounts |= storages.acting(cloud).accounts
        return storage.areas(places[cloud], sorted(filter(None, accounts)))

    def contents(storage: Storage, area: str) -> tuple[list[CloudDisk], list[Snapshot]]:
        return storage.disks(area, SLOT), storage.snapshots(area, RETAIN)

    answers = storages.on_each(((cloud, cloud) for cloud in places), areas_of)
    has_a_login = not all(isinstance(answer, NoAnswer) for answer in answers)
    for cloud, answer in zip(places, answers, strict=True):
        if isinstance(answer, NoAnswer):
            has_no_login = answer.unknown.reason in ("no-sdk", "no-credentials")
            matters = cloud in used or not has_no_login or not has_a_login
            listing.gaps.append(Gap(cloud, (), in_words(answer), matters))
        else:
            areas += ((cloud, area) for area in answer)
    found = dict(zip(areas, storages.on_each(areas, contents), strict=True))
    answering = {cloud for (cloud, _), it in found.items() if not isinstance(it, NoAnswer)}
    silent: dict[tuple[str, str, bool], list[str]] = {}
    for (cloud, area), answer in found.items():
        if not isinstance(answer, NoAnswer):
            listing.disks += ((cloud, one) for one in answer[0])
            listing.snapshots += ((cloud, one) for one in answer[1])
            continue
        # Many organizations deny every call in the regions that they do not use.
        is_closed = answer.unknown.reason == "denied" and cloud in answering
        is_used = cloud_named(cloud).account.IS_IN_IDS or area in (used.get(cloud) or ())
        silent.setdefault((cloud, in_words(answer), is_used or not is_closed), []).append(area)
    listing.gaps += (Gap(it[0], tuple(its), *it[1:]) for it, its in silent.items())
    _add_the_unlabelled(listing, storages, [it for it in recorded if it.cloud in answering])
    return listing


def _add_the_unlabelled(
    listing: Listing, storages: Storages, recorded: Collection[Recorded]
) -> None:
    listed = {disk.id.lower() for _, disk in listing.disks}
    silent = {area for gap in listing.gaps for area in gap.areas}
    missing = [
        it
        for it in recorded
        if it.id.lower() not in listed and it.region not in silent
        if not any(names_disk(it, disk) for _, disk in listing.disks)
    ]
    answers = storages.on_each(
        ((it.cloud, it) for it in missing),
        lambda storage, it: storage.disk(it.id, it.region, it.zone),
    )
    for one, answer in zip(missing, answers, strict=True):
        if isinstance(answer, NoAnswer):
            listing.gaps.append(Gap(one.cloud, (one.id,), in_words(answer), matters=True))
        elif answer is None:
            listing.missing.append(one)
        elif answer.id.lower() not in listed:
            listed.add(answer.id.lower())
            listing.disks.append((one.cloud, answer))
