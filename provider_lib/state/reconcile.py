"""`Current`: what a machine already has, with the state beating the lock."""

from dataclasses import dataclass, replace

from provider_lib.clouds import boot
from provider_lib.clouds.state import COMPUTED_IMAGE, HIDDEN_ZONE, UNKNOWN_IMAGE, VmFacts
from provider_lib.errors import VmfitError
from provider_lib.placement import Disk, LocalSsd, Placement
from provider_lib.resolver import Context, describe
from provider_lib.resolver.type_facts import machine_of
from provider_lib.state.observed import Observed, observed_at
from provider_lib.store.lock import LockedFleet, LockedMachine


@dataclass(frozen=True)
class Current:
    placement: Placement
    image: str | None = None
    has_vm: bool = True
    """False where only its data disks are left."""
    observed: Observed | None = None
    """None where no state was read, and the lock is taken for what runs."""
    inferred: bool = False
    """Nothing on record agrees with the VM, so only what its inputs show is known."""
    boot_version: str = boot.FIRST_VERSION

    @property
    def stack(self) -> str:
        return self.observed.stack if self.observed else ""

    @property
    def with_referred_ids(self) -> Placement:
        """For finding its disks in the cloud. A plan compares `placement`."""
        ids = self.observed.referred_ids if self.observed else {}
        disks = (replace(one, id=ids.get(one.slot, one.id)) for one in self.placement.data_disks)
        return replace(self.placement, data_disks=tuple(disks)) if ids else self.placement

    @property
    def count(self) -> int | None:
        """A managed group's size. None for a machine."""
        return self.observed.group.count if self.observed and self.observed.group else None

    @property
    def stopped(self) -> bool:
        return bool(self.observed and self.observed.vm and self.observed.vm.stopped)

    @property
    def drift(self) -> tuple[str, ...]:
        return self.observed.drift if self.observed else ()


def reconcile(
    observed: Observed, entry: LockedMachine | LockedFleet | None, context: Context
) -> Current:
    """A placement for what the state holds. A record that agrees with it adds what inputs lack."""
    records = [record for record in (entry and entry.placement, observed.recorded) if record]
    records = [record for record in records if _same_vm(record, observed)]
    if _place(observed)[1] == HIDDEN_ZONE and not records:
        observed = _in_recorded_zone(observed)
    if _place(observed)[1] == HIDDEN_ZONE:
        records = _with_a_zone(records, observed)
    image = observed.vm.image if observed.vm else UNKNOWN_IMAGE
    if entry and (image == UNKNOWN_IMAGE or (image == COMPUTED_IMAGE and entry.image)):
        image = entry.image
    whole = next((record for record in records if _same_disks(record, observed)), None)
    placement = whole or _rebuilt(observed, records[0] if records else None, context)
    placement = _with_recorded_disks(placement, observed.recorded)
    version = observed.sent.boot_version or (entry.boot_version if entry else boot.FIRST_VERSION)
    return Current(placement, image, observed.has_vm, observed, not records, version)


def _with_recorded_disks(placed: Placement, recorded: Placement | None) -> Placement:
    """No cloud holds a disk's name, and the stack's own record cannot be as stale as the lock."""
    if not recorded or (recorded.cloud, recorded.region) != (placed.cloud, placed.region):
        return placed
    own = {disk.slot: disk for disk in recorded.data_disks}

    def as_recorded(disk: Disk) -> Disk:
        known = own.get(disk.slot, disk)
        restored = known.restored if recorded.zone == placed.zone else disk.restored
        return replace(disk, name=known.name or disk.name, restored=restored)

    disks = tuple(map(as_recorded, placed.data_disks))
    return placed if disks == placed.data_disks else replace(placed, data_disks=disks)


def _in_recorded_zone(observed: Observed) -> Observed:
    """A VM that was resized by hand agrees with no record, but is still where it was."""
    vm, recorded = observed.vm, observed.recorded
    if vm and recorded and (recorded.cloud, recorded.region) == (observed.cloud, vm.region):
        return replace(observed, vm=replace(vm, zone=recorded.zone))
    return observed


def _with_a_zone(records: list[Placement], observed: Observed) -> list[Placement]:
    """Only a record can say where it is, and the stack's own cannot be as stale as the lock."""
    if not records:
        raise VmfitError(
            f"The state does not show the zone of {observed.ids[0]}, and vmfit.lock "
            "does not have this VM, so nothing was changed. Restore the lock with "
            "`git checkout -- vmfit.lock`, or write its entry with `vmfit adopt`."
        )
    return [record for record in records if record.zone == records[-1].zone]


def _place(observed: Observed) -> tuple[str, str | None]:
    return (observed.vm.region, observed.vm.zone) if observed.vm else observed.disks[0][:2]


def _same_vm(record: Placement, observed: Observed) -> bool:
    region, zone = _place(observed)
    zones = observed.group.zones if observed.group else ()
    if (record.cloud, record.region) != (observed.cloud, region):
        return False
    if zone != HIDDEN_ZONE and record.zone not in (zone, *zones):
        return False
    return observed.vm is None or (
        record.instance_type.lower() == observed.vm.instance_type.lower()
        and record.spot == observed.vm.spot
        and observed.vm.accelerator in (None, record.accelerator)
        and (observed.vm.reservation is None) == (record.reservation is None)
    )


def _same_disks(record: Placement, observed: Observed) -> bool:
    if observed.vm and not _same_disk(record.boot_disk, observed.vm.boot_disk):
        return False
    if observed.group:
        return True
    recorded = {disk.slot: disk for disk in record.data_disks if not disk.id}
    return len(recorded) == len(observed.disks) and all(
        (known := recorded.get(disk.slot))
        and _same_disk(known, disk)
        and known.retain == disk.retain
        for *_, disk in observed.disks
    )


def _same_disk(record: Disk | None, fact: Disk | None) -> bool:
    if record is None or fact is None:
        return fact is None
    return (
        fact.type in ("", record.type)
        and fact.size_gib in (0, record.size_gib)
        # A refresh may fill in a speed that we left to the cloud.
        and (record.iops is None or fact.iops in (None, record.iops))
        and (record.throughput is None or fact.throughput in (None, record.throughput))
    )


def _rebuilt(observed: Observed, record: Placement | None, context: Context) -> Placement:
    region, zone = (record.region, record.zone) if record else _place(observed)
    # Where only disks are left, a record is all that is known of the VM.
    vm = observed.vm or (record and observed_at(record).vm) or VmFacts(region, zone, "", spot=False)
    boot_disk = vm.boot_disk and _with_record(vm.boot_disk, record and record.boot_disk)
    described = describe(
        observed.cloud,
        region,
        zone,
        vm.instance_type,
        spot=vm.spot,
        accelerator=record.accelerator if record else vm.accelerator,
        boot_disk=boot_disk,
        data_disks=_data_disks(observed, vm, record),
        context=context,
    )
    if record:
        price = replace(record.price, disks=described.price.disks)
        return replace(
            record, boot_disk=described.boot_disk, data_disks=described.data_disks, price=price
        )
    local_disk = _local_disk(vm, described, context)
    return replace(
        described,
        reservation=vm.reservation,
        network_tier=vm.network_tier,
        fabric=vm.fabric,
        local_disk=local_disk,
    )


def _data_disks(observed: Observed, vm: VmFacts, record: Placement | None) -> tuple[Disk, ...]:
    recorded = {disk.slot or 0: disk for disk in record.data_disks} if record else {}
    disks = {slot: disk for slot, disk in recorded.items() if disk.id or observed.group}
    for *_, disk in observed.disks:
        slot = disk.slot or 0
        restored = bool(observed.disk_sources.get(disk.slot))
        fact = replace(disk, mount=disk.mount or vm.mounts.get(slot), restored=restored)
        disks[slot] = _with_record(fact, recorded.get(slot))
    return tuple(disks[slot] for slot in sorted(disks))


def _with_record(fact: Disk, record: Disk | None) -> Disk:
    if record is None:
        return fact
    if _same_disk(record, fact):
        return replace(record, retain=fact.retain)
    mount = fact.mount or record.mount
    return replace(fact, mount=mount, name=record.name, restored=record.restored)


def _local_disk(vm: VmFacts, placed: Placement, context: Context) -> LocalSsd | None:
    if vm.added_ssd or "local" not in vm.mounts:
        return vm.added_ssd
    machine = machine_of(placed, context)
    return LocalSsd(machine.local_ssd_gib, machine.local_ssd_count, vm.mounts["local"])
