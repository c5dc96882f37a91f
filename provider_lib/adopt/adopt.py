"""From the VMs in the clouds' listings to the entries under which nothing about them changes."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

from provider_lib.adopt.listings import Listings
from provider_lib.clouds import cloud_named
from provider_lib.clouds.adopt import Importable, Listed, Unadoptable, without_blanks
from provider_lib.clouds.request import LaunchRequest, check
from provider_lib.clouds.state import DiskFacts
from provider_lib.errors import SpecError, VmfitError, did_you_mean, quoted
from provider_lib.placement import Disk, Placement
from provider_lib.planner.adopted import vm_identity
from provider_lib.planner.adopted_options import digests_of
from provider_lib.planner.planner import Planner
from provider_lib.resolver import Context, satisfies
from provider_lib.spec.entries import MOST_NAME_LENGTH, MachineEntry
from provider_lib.state.observed import Observed, State
from provider_lib.state.reconcile import reconcile
from provider_lib.store.lock import Locked, LockedMachine


@dataclass(frozen=True)
class Adopted:
    id: str
    fields: dict[str, Any]
    """Its entry in a manifest, and so also the arguments of its `Machine`."""
    entry: LockedMachine
    notes: Sequence[str]


@dataclass(frozen=True)
class LeftOut:
    name: str
    id: str
    field: str | None
    """The field of the listing, or of the entry, that stands in the way."""
    reason: str


@dataclass
class Adoption:
    machines: dict[str, Adopted] = field(default_factory=dict)
    refused: list[LeftOut] = field(default_factory=list)
    skipped: list[LeftOut] = field(default_factory=list)
    """Those that need no adopting."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "machines": {
                name: {
                    "id": adopted.id,
                    "entry": adopted.fields,
                    "placement": adopted.entry.placement.to_dict(),
                    "notes": list(adopted.notes),
                }
                for name, adopted in self.machines.items()
            },
            "refused": [vars(vm) for vm in self.refused],
            "skipped": [vars(vm) for vm in self.skipped],
        }


def adopt(
    listings: Listings,
    context: Context,
    taken_names: Collection[str],
    adopted_ids: Mapping[str, str],
    only: Sequence[str] = (),
) -> Adoption:
    """`adopted_ids` gives the entry's name for each `vm_identity` that has one already."""
    adoption, wanted = Adoption(), []
    for vm in _chosen(listings.vms, only):
        if reason := _why_skipped(vm, adopted_ids):
            adoption.skipped.append(LeftOut(vm.name, vm.id, None, reason))
        else:
            wanted.append(vm)
    for name, vm in _named(wanted, taken_names).items():
        try:
            adoption.machines[name] = _adopted(name, vm, listings.examine(vm), context)
        except Unadoptable as error:
            adoption.refused.append(LeftOut(vm.name, vm.id, error.field, error.reason))
        except SpecError as error:
            blamed = ".".join(map(str, error.path)) or None
            adoption.refused.append(LeftOut(vm.name, vm.id, blamed, error.problem))
        except VmfitError as error:
            adoption.refused.append(LeftOut(vm.name, vm.id, None, str(error)))
    return adoption


def _chosen(vms: Sequence[Listed], only: Sequence[str]) -> list[Listed]:
    def words(vm: Listed) -> set[str]:
        return {vm.name.lower(), vm.id.lower()}

    wanted = {word.strip().lower() for word in only}
    for word in sorted(wanted.difference(*map(words, vms))):
        hint = did_you_mean(word, (vm.name for vm in vms))
        raise SpecError(f"no listed VM has the name or id {quoted(word)}.{hint}", ("--only",))
    return [vm for vm in vms if not wanted or wanted & words(vm)]


def _why_skipped(vm: Listed, adopted_ids: Mapping[str, str]) -> str | None:
    if name := adopted_ids.get(vm_identity(vm.id)):
        return f"It is adopted already, as {name}."
    if "vmfit-machine" in vm.labels:
        return "vmfit made it."
    return "It is terminated." if vm.is_gone else None


def _named(vms: Sequence[Listed], taken: Collection[str]) -> dict[str, Listed]:
    """Each VM under its own name, or where that is not free, with a digest of its id added."""

    def own_name(vm: Listed) -> str:
        return " ".join(vm.name.replace("::", "-").split())[: MOST_NAME_LENGTH - 10]

    counts = Counter(map(own_name, vms))
    named = {}
    for vm in vms:
        name = own_name(vm)
        fleet, _, number = name.rpartition("-")
        if counts[name] > 1 or name in taken or (fleet in taken and number.isdecimal()):
            name += f"-vm{sha256(vm.id.encode(errors='replace')).hexdigest()[:6]}"
        named[name] = vm
    return dict(sorted(named.items()))


def _adopted(name: str, listed: Listed, importable: Importable, context: Context) -> Adopted:
    placement = _placement(listed.cloud, importable, context)
    fields = _fields(listed, importable, placement)
    parsed = MachineEntry.parse(fields)
    verdict = satisfies(placement, parsed.spec, replace(context, places=parsed.options.places()))
    if not verdict:
        raise VmfitError(str(verdict))
    # What the next preview will decide, with this entry in the lock and nothing in the state.
    entry = LockedMachine(placement, adopted_with=digests_of(parsed.options, placement))
    planner = Planner(context, Locked({name: entry}), State())
    decision = planner.machine(name, parsed.spec, parsed.options)
    check(LaunchRequest(name, "", decision.placement, decision.options))
    return Adopted(listed.id, fields, decision.entry, importable.notes)


def _placement(cloud: str, importable: Importable, context: Context) -> Placement:
    vm = importable.vm
    disks = tuple(
        DiskFacts(vm.region, vm.zone, Disk("", "", 0, slot=slot, id=disk_id))
        for slot, disk_id in enumerate(importable.disk_ids)
    )
    placement = reconcile(Observed(cloud, vm, disks), None, context).placement
    if placement.vcpus is None:
        raise Unadoptable(
            cloud_named(cloud).adopt.TYPE_FIELD,
            f"the catalog has no {vm.instance_type}, so it could not be priced or resized. "
            "Change it to a predefined type, or run `vmfit catalog refresh` if it is a new one.",
        )
    return placement


def _fields(listed: Listed, importable: Importable, placed: Placement) -> dict[str, Any]:
    vm, boot = importable.vm, placed.boot_disk
    where = without_blanks({"region": placed.region, "zone": placed.zone})
    reservation = placed.reservation and {
        "cloud": placed.cloud,
        "id": placed.reservation.id,
        "kind": placed.reservation.kind,
        "instance_type": placed.instance_type,
        **where,
    }
    return without_blanks(
        {
            "clouds": placed.cloud,
            "regions": placed.region,
            "zones": placed.zone,
            "instance_type": placed.instance_type,
            "accelerators": vm.accelerator and str(vm.accelerator),
            "spot": placed.spot or None,
            "on_interruption": "stop" if placed.spot and importable.stops_when_reclaimed else None,
            "reservation": reservation,
            "disk_tier": boot.tier if boot and boot.type else None,
            "disk_size": boot.size_gib or None if boot else None,
            "data_disks": [{"id": disk_id, **where} for disk_id in importable.disk_ids],
            "public_ip": importable.public_ip,
            "labels": dict(listed.labels),
            placed.cloud: importable.section,
        }
    )
