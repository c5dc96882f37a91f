"""How a Compute Engine instance, or a TPU VM, is reached."""

from collections.abc import Mapping
from typing import Any

from provider_lib.clouds.boot import TABLE_KEY
from provider_lib.clouds.control import STOPPED_LABEL
from provider_lib.clouds.reach import (
    SSH_PORT,
    Parts,
    Reach,
    covers_ssh,
    entries_at,
    first_at,
    labels_at,
)

TUNNEL = "IAP"
# Source: Identity-Aware Proxy's "Using IAP for TCP forwarding".
TUNNEL_SOURCE = "35.235.240.0/20"
FOLLOWS_POWER = ("current_status", "nat_ip", "cpu_platform", "label_fingerprint", STOPPED_LABEL)
FOLLOWS_POWER += ("last_attach_timestamp", "last_detach_timestamp")
SHOWS_POWER = True

_PUBLIC = "networkInterfaces.0.accessConfigs.0.natIp network_interface.0.access_config.0.nat_ip "
_PUBLIC += "networkEndpoints.0.accessConfigs.0.externalIp "
_PUBLIC += "network_endpoints.0.access_config.0.external_ip"
_PRIVATE = "networkInterfaces.0.networkIp network_interface.0.network_ip "
_PRIVATE += "networkEndpoints.0.ipAddress network_endpoints.0.ip_address"


def read(parts: Parts) -> Reach:
    sources = (
        source
        for rule in parts.others
        for allowed in entries_at([rule], "allows allow")
        if allowed.get("protocol") == "tcp" and covers_ssh(entries_at([allowed], "ports"))
        for source in entries_at([rule], "sourceRanges source_ranges")
    )
    is_tpu = first_at([parts.vm], "runtimeVersion runtime_version")
    return Reach(
        first_at([parts.vm], _PUBLIC) or first_at(parts.others, "address"),
        first_at([parts.vm], _PRIVATE),
        labels_at(parts.vm, "labels"),
        tuple(sources),
        first_at([parts.vm], f"metadata.{TABLE_KEY}") or "",
        "it is a TPU VM. For one that can stop, use `gcloud compute tpus tpu-vm`"
        if is_tpu
        else None,
    )


def tunnel(vm_id: str, _region: str, _provider_settings: Mapping[str, Any]) -> list[str] | None:
    match vm_id.split("/"):
        case [*_, "projects", project, "zones", zone, "instances", name]:
            command = ["gcloud", "compute", "start-iap-tunnel", name, str(SSH_PORT)]
            place = [f"--project={project}", f"--zone={zone}"]
            return [*command, "--listen-on-stdin", *place, "--verbosity=warning"]
    return None
