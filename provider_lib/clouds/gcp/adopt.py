"""Reads `gcloud compute instances list`, and with it `gcloud compute disks list`."""

from collections.abc import Sequence

from provider_lib.catalog.accelerators import ALIASES
from provider_lib.clouds import adopt
from provider_lib.clouds.adopt import (
    Importable,
    Listed,
    Record,
    Unadoptable,
    by_key,
    without_blanks,
)
from provider_lib.clouds.gcp.machines import region_of_zone
from provider_lib.clouds.gcp.names import path_of
from provider_lib.clouds.state import VmFacts, disk_of
from provider_lib.placement import Accelerator, Reserved

COMMAND = "gcloud compute instances list --format=json"
TYPE_FIELD = "machineType"
SETTINGS = {
    "labels": ("effective_labels", "labels"),
    "security_groups": ("tags",),
    "subnet": ("network_interface.subnetwork",),
    "identity": ("service_account.email",),
    "disk_key": ("boot_disk.kms_key_self_link",),
}

# Labels and metadata keys by which a service marks the VMs that it makes and deletes.
# Source: "Organize resources using labels", and gcpdiag's recorded listings.
_SERVICES = {
    "goog-dataproc-cluster-name": "Dataproc",
    "dataproc-role": "Dataproc",
    "goog-gke-node": "GKE",
    "goog-caip-notebook": "Workbench",
    "batch-job-id": "Batch",
    "dataflow_job_id": "Dataflow",
}
_ENGINES = {"goog-terraform-provisioned": "Terraform", "goog-pulumi-provisioned": "Pulumi"}
_NO_DISKS = "With no `gcloud compute disks list`, a GCP entry has no disk_tier."


def records_in(record: Record) -> list[Record] | None:
    return [record] if record.get("kind") in ("compute#instance", "compute#disk") else None


class Listing:
    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self._by_link = by_key(records, "selfLink")

    def vms(self) -> list[Listed]:
        return [_listed(each) for each in self._records if each.get("kind") == "compute#instance"]

    def examine(self, listed: Listed) -> Importable:
        record = listed.record
        _check(record)
        zone = _last(record.text("zone"))
        region = region_of_zone(zone) or ""
        disks = [each for each in record.records("disks") if each.get("type") != "SCRATCH"]
        boot = next((disk for disk in disks if disk.get("boot", bool)), Record({}))
        details = self._by_link.get((boot.get("source") or "").lower(), Record({}))
        card = next(iter(record.records("networkInterfaces")), Record({}))
        network = {
            "subnet": path_of(card.text("subnetwork")),
            "security_groups": record.get("tags.items", list),
            "disk_key": boot.get("diskEncryptionKey.kmsKeyName"),
        }
        accounts = record.records("serviceAccounts")
        section = {
            "identity": accounts[0].get("email") if accounts else None,
            "regions": {region: without_blanks(network)},
            "adopted": {"vm": listed.id},
        }
        spot = record.get("scheduling.provisioningModel") == "SPOT"
        reserved = record.get("reservationAffinity.values", list)
        is_bound = record.get("scheduling.provisioningModel") == "RESERVATION_BOUND"
        kind = "capacity-block" if is_bound else "reservation"
        return Importable(
            VmFacts(
                region,
                zone,
                _last(record.text(TYPE_FIELD)),
                spot=spot or bool(record.get("scheduling.preemptible", bool)),
                boot_disk=disk_of(
                    details.get("type"),
                    boot.get("diskSizeGb", int),
                    details.get("provisionedIops", int),
                    details.get("provisionedThroughput", int),
                ),
                accelerator=_attached_gpu(record),
                reservation=Reserved(str(reserved[0]), kind) if reserved else None,
            ),
            without_blanks(section),
            disk_ids=[path_of(disk.text("source")) for disk in disks if disk is not boot],
            public_ip=bool(card.records("accessConfigs")),
            stops_when_reclaimed=record.get("scheduling.instanceTerminationAction") != "DELETE",
            notes=[*([] if details.value else [_NO_DISKS]), *_other_states(record)],
        )


def _last(link: str) -> str:
    return link.rpartition("/")[2]


def _listed(record: Record) -> Listed:
    labels = record.get("labels", dict) or {}
    labels = {key: value for key, value in labels.items() if not key.startswith("goog-")}
    return Listed("gcp", path_of(record.text("selfLink")), record.text("name"), labels, record)


def _other_states(record: Record) -> list[str]:
    labels = record.get("labels", dict) or {}
    return [
        f"{engine} made {record.text('name')}. Take it out of that state before you deploy."
        for label, engine in _ENGINES.items()
        if label in labels
    ]


def _check(record: Record) -> None:
    keys = [item.get("key") for item in record.records("metadata.items")]
    for field, marks in (("labels", record.get("labels", dict) or {}), ("metadata", keys)):
        adopt.refuse_a_services(field, marks, _SERVICES)
    record.refuse({"scheduling.nodeAffinities": adopt.ON_A_HOST})
    for item in record.records("metadata.items"):
        if item.get("key") == "created-by" and "instanceGroupManagers/" in item.text("value"):
            raise Unadoptable("metadata.created-by", adopt.IN_A_GROUP)
    for disk in record.records("disks"):
        if any("/windows-cloud/" in str(name) for name in disk.get("licenses", list) or ()):
            raise Unadoptable("disks.licenses", adopt.NOT_LINUX)
        if "/regions/" in (disk.get("source") or ""):
            raise Unadoptable("disks.source", "vmfit attaches only zonal disks.")
        is_data_disk = not disk.get("boot", bool) and disk.get("type") != "SCRATCH"
        if is_data_disk and disk.get("autoDelete", bool):
            way_out = "Run `gcloud compute instances set-disk-auto-delete --no-auto-delete` first."
            raise adopt.goes_with_its_vm("disks.autoDelete", _last(disk.text("source")), way_out)
    if len(record.records("networkInterfaces")) > 1:
        raise Unadoptable("networkInterfaces", adopt.MANY_CARDS)


def _attached_gpu(record: Record) -> Accelerator | None:
    """Only N1 has its GPUs added to it. Other series list the ones that come with the type."""
    cards = record.records("guestAccelerators")
    if not cards or not _last(record.text(TYPE_FIELD)).startswith("n1-"):
        return None
    name = _last(cards[0].text("acceleratorType"))
    return Accelerator(ALIASES.get(name, name), cards[0].get("acceleratorCount", int) or 1)
