"""Reads `az vm list`, and with it `az network nic list`."""

import re
from collections.abc import Sequence

from provider_lib.clouds import adopt
from provider_lib.clouds.adopt import (
    Importable,
    Listed,
    Record,
    Unadoptable,
    by_key,
    without_blanks,
)
from provider_lib.clouds.state import VmFacts, disk_of
from provider_lib.placement import Reserved

COMMAND = "az vm list"
TYPE_FIELD = "hardwareProfile.vmSize"
SETTINGS = {
    "labels": ("tags",),
    "security_groups": ("nic.network_security_group.id",),
    "subnet": ("nic.ip_configuration.subnet.id",),
    "identity": ("identity.user_assigned_identities", "identity.identity_ids"),
    "disk_key": (
        "storage_profile.os_disk.managed_disk.disk_encryption_set.id",
        "os_disk.disk_encryption_set_id",
    ),
}

_ID = re.compile(
    r"/subscriptions/[^/]+/resourceGroups/(?P<group>[^/]+)/providers/"
    r"Microsoft\.(?:(?P<vm>Compute/virtualMachines)|Network/networkInterfaces)/[^/]+",
    re.IGNORECASE,
)
_OS_DISK = "storageProfile.osDisk"
_NO_CARDS = "With no `az network nic list`, an Azure entry has no subnet or security group."
_STOPPED = "Azure lists no type or size for a deallocated VM's disk, so it is not priced."


def records_in(record: Record) -> list[Record] | None:
    return [record] if _ID.fullmatch(str(record.get("id", object))) else None


class Listing:
    def __init__(self, records: Sequence[Record]) -> None:
        self._by_id = by_key(records, "id")

    def vms(self) -> list[Listed]:
        return [_listed(each) for each in self._by_id.values() if _parts(each.text("id"))["vm"]]

    def examine(self, listed: Listed) -> Importable:
        record = listed.record
        _check(record)
        region = record.text("location").lower().replace(" ", "")
        cards = record.records("networkProfile.networkInterfaces") or [Record({})]
        card_id = cards[0].text("id")
        card = self._by_id.get(card_id.lower(), Record({}))
        address = next(iter(card.records("ipConfigurations")), Record({}))
        network = {
            "subnet": address.get("subnet.id"),
            "security_groups": card.get("networkSecurityGroup.id"),
        }
        section = {
            "resource_group": _parts(listed.id)["group"],
            "identity": next(iter(record.get("identity.userAssignedIdentities", dict) or ()), None),
            "ssh_user": record.get("osProfile.adminUsername"),
            "disk_key": record.get(f"{_OS_DISK}.managedDisk.diskEncryptionSet.id"),
            "regions": {region: without_blanks(network)} if network["subnet"] else None,
            "adopted": {"vm": listed.id, "nic": card_id},
        }
        boot_disk = disk_of(
            record.get(f"{_OS_DISK}.managedDisk.storageAccountType"),
            record.get(f"{_OS_DISK}.diskSizeGb", int),
        )
        disks = record.records("storageProfile.dataDisks")
        disks.sort(key=lambda disk: disk.get("lun", int) or 0)
        reserved = record.get("capacityReservation.capacityReservationGroup.id")
        return Importable(
            VmFacts(
                region,
                next(map(str, record.get("zones", list) or ()), None),
                record.text(TYPE_FIELD),
                spot=record.get("priority") in ("Spot", "Low"),
                boot_disk=boot_disk,
                reservation=Reserved(reserved) if reserved else None,
            ),
            without_blanks(section),
            disk_ids=[disk.text("managedDisk.id") for disk in disks],
            public_ip=bool(address.get("publicIPAddress.id")) if card.value else None,
            stops_when_reclaimed=record.get("evictionPolicy") == "Deallocate",
            notes=[*([] if card.value else [_NO_CARDS]), *([] if boot_disk.type else [_STOPPED])],
        )


def _parts(resource_id: str) -> dict[str, str | None]:
    match = _ID.fullmatch(resource_id)
    return match.groupdict() if match else {}


def _listed(record: Record) -> Listed:
    tags = record.get("tags", dict) or {}
    return Listed("azure", record.text("id"), record.text("name"), tags, record)


def _check(record: Record) -> None:
    record.refuse(
        {
            "virtualMachineScaleSet": adopt.IN_A_GROUP,
            "host": adopt.ON_A_HOST,
            "hostGroup": adopt.ON_A_HOST,
            f"{_OS_DISK}.vhd": "vmfit uses only managed disks. Convert it with `az vm convert`.",
        }
    )
    if (record.get(f"{_OS_DISK}.osType") or "").lower() == "windows":
        raise Unadoptable(f"{_OS_DISK}.osType", adopt.NOT_LINUX)
    for disk in record.records("storageProfile.dataDisks"):
        if (disk.get("deleteOption") or "").lower() == "delete":
            raise adopt.goes_with_its_vm(
                "storageProfile.dataDisks.deleteOption",
                disk.text("managedDisk.id").rpartition("/")[2],
                "Set that to Detach first, with `az vm update`.",
            )
    if len(record.records("networkProfile.networkInterfaces")) > 1:
        raise Unadoptable("networkProfile.networkInterfaces", adopt.MANY_CARDS)
