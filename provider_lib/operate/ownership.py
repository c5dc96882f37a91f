"""`Ownership`: whether a disk or a snapshot is this deployment's, and then which machine's."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from provider_lib.clouds import cloud_named
from provider_lib.clouds.disk_marks import MACHINE, SLOT, Whose
from provider_lib.clouds.names import physical_name
from provider_lib.clouds.storage import CloudDisk
from provider_lib.deploy.rollout import Rollout
from provider_lib.placement import Disk
from provider_lib.store.keys import FLEET_TYPE, fleet_of, key_of, name_of
from provider_lib.store.locked_disk import is_same_id


class Recorded(NamedTuple):
    """A disk that a state or the lock has."""

    id: str
    key: str
    cloud: str
    region: str
    zone: str | None
    disk: Disk
    is_held: bool = False
    is_wanted: bool = True
    """False for one that the user has had the lock forget."""


class Ownership:
    def __init__(self, rollout: Rollout, more_keys: Iterable[str] = ()) -> None:
        self._rollout, manifest = rollout, rollout.manifest
        locked = rollout.project.lock.read(rollout.deployment)
        self._renamed = {
            old: key
            for key, entry in locked.machines.items()
            for old in entry.renamed_from
            if old not in locked.machines
        }
        remembered = (
            Recorded(id_, self._present(it.machine), *place, it.disk, is_wanted=not it.forgotten)
            for id_, it in locked.disks.items()
            for place in [(it.cloud, it.region, it.zone)]
        )
        self.recorded = list({it.id.lower(): it for it in (*remembered, *_held(rollout))}.values())
        """Held ones come with the key of the state that holds them, whatever the lock says."""
        self.attached_by_id = list(_attached_by_id(rollout))
        self._by_id = {it.id.lower(): it for it in self.recorded}
        formers = manifest.former_names.values() if manifest else ()
        self._keys = {
            *more_keys,
            *locked.machines,
            *self._renamed,
            *rollout.anchored(),
            *(it.machine for it in locked.disks.values()),
            *(manifest.names if manifest else ()),
            *(name for names in formers for name in names),
        }
        self._by_digest = {Whose.of("", key).machine: key for key in self._keys}
        self._scopes = {it: rollout.deployment_scopes(it) for it in rollout.clouds(False)}
        scopes = (scope for its in self._scopes.values() for scope in its)
        self._deployments = {Whose.of(scope, "").deployment for scope in scopes}

    def owner_of(self, key: str, cloud: str) -> Whose:
        return Whose.of(self._scopes[cloud][0], key)

    def record_of(self, disk_id: str) -> Recorded | None:
        return self._by_id.get(disk_id.lower())

    def user_of(self, disk: CloudDisk) -> Recorded | None:
        """The entry by which a machine has it attached, though it did not make it."""
        return next((it for it in self.attached_by_id if names_disk(it, disk)), None)

    def key_in(self, labels: Mapping[str, str]) -> str | None:
        """None unless the labels are this deployment's."""
        owner = Whose.read(labels)
        if owner is None or owner.deployment not in self._deployments:
            return None
        if key := self._by_digest.get(owner.machine):
            return self._present(key)
        name = labels.get(MACHINE, "")
        for key in self._keys_named(name):
            if Whose.of("", key).machine == owner.machine:
                return self._present(key)
        # The label may have lost a part of the name, which must not make it another machine's.
        return key_of(name, [owner.machine])

    def key_by_name(self, cloud: str, disk: CloudDisk) -> str | None:
        """Release 0.1.0 named no owner, but on GCP and Azure a disk's name has a digest of one."""
        rules, name = cloud_named(cloud).names.LABELS, disk.labels.get(MACHINE, "")
        role, own_name = f"disk-{disk.labels.get(SLOT)}", disk.id.rpartition("/")[2].lower()
        known = (key for key in self._keys if rules.valid_value(name_of(key)) == name)
        for key in (*known, *self._keys_named(name)):
            fleet, parents = fleet_of(key), key.rpartition("::")[0].split("$")
            places = (
                (scope, fleet and name_of(fleet), disk.region, distinction)
                for start in self._scopes[cloud]
                for scope in (start, "/".join([start, *parents]))
                for distinction in (disk.type, disk.zone)
            )
            if any(physical_name(name_of(key), role, *place) == own_name for place in places):
                return self._present(key)
        return None

    def _keys_named(self, name: str) -> Collection[str]:
        """Those that a label may stand for, of which nothing else has a record."""
        fleet, _, number = name.rpartition("-")
        fleets = (key for key in self._keys if _loosely(key) == _loosely(fleet))
        members = (key_of(f"{one}-{number}", [FLEET_TYPE]) for one in (fleet, *fleets))
        return [name, *(members if number.isdecimal() else ())]

    def _present(self, key: str) -> str:
        key = self._renamed.get(key, key)
        has_parents = "::" in (fleet_of(key) or key)
        return key if has_parents else self._rollout.present_key(key)


def names_disk(given: Recorded, disk: CloudDisk) -> bool:
    """On GCP an entry may have only the disk's name, beside its zone."""
    is_by_name = given.zone == disk.zone and is_same_id(disk.id, given.id)
    return is_same_id(given.id, disk.id) or is_by_name


def _loosely(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _held(rollout: Rollout) -> Iterator[Recorded]:
    for key, one in rollout.copies():
        placed, ids = one.placement, one.observed.disk_ids if one.observed else {}
        for disk in placed.data_disks:
            if not disk.id and disk.slot in ids:
                place = placed.cloud, placed.region, placed.zone
                yield Recorded(ids[disk.slot], key, *place, disk, is_held=True)


def _attached_by_id(rollout: Rollout) -> Iterator[Recorded]:
    for key, one in rollout.running().items():
        place = one.placement.cloud, one.placement.region, one.placement.zone
        given = one.with_referred_ids.data_disks
        yield from (Recorded(disk.id, key, *place, disk) for disk in given if disk.id)
