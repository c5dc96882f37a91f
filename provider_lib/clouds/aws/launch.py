"""What EC2 is sent for a machine, by role, under the providers' own argument names."""

from typing import Any

from provider_lib.catalog.model import Trait
from provider_lib.clouds import boot
from provider_lib.clouds.aws.fabric import further_interfaces, why_no_placement_group
from provider_lib.clouds.aws.names import device_of, key_material, profile_name, volume_key
from provider_lib.clouds.extra import check_extra, extra_at
from provider_lib.clouds.images import OWN
from provider_lib.clouds.request import LaunchRequest, Settings, check_stops_and_address
from provider_lib.errors import SpecError
from provider_lib.placement import Disk
from provider_lib.spec.access import bare_keys, split_ports
from provider_lib.spec.form import is_deferred
from provider_lib.spec.inputs import is_given, on_arrival, then, unsecret
from provider_lib.spec.references import followed

MOST_USER_DATA_BYTES = 16_384
# A second hop lets a container on the machine reach the metadata service.
IMDS_V2 = {"http_endpoint": "enabled", "http_tokens": "required", "http_put_response_hop_limit": 2}

# Source: EC2's user guide, "Use Capacity Reservations with cluster placement groups".
_OWN_PLACEMENT_GROUP = (
    "If the reservation was made in a placement group, name that in aws.extra.vm.placement_group."
)
_TYPE_AND_MARKET = (
    "region",
    "instance_type",
    "instance_market_options",
    "capacity_reservation_specification",
)
_DECIDED = {
    "vm": (
        *_TYPE_AND_MARKET,
        *("ami", "availability_zone", "subnet_id", "ebs_block_devices"),
        *(
            f"root_block_device.{name}"
            for name in ("volume_type", "volume_size", "iops", "throughput")
        ),
    ),
    "disk": ("region", "availability_zone", "type", "size", "iops", "throughput"),
    "attachment": ("region", "device_name", "instance_id", "volume_id"),
    "template": (*_TYPE_AND_MARKET, "image_id", "block_device_mappings"),
    "group": (
        *("region", "availability_zones", "vpc_zone_identifiers", "desired_capacity"),
        "mixed_instances_policy.launch_template",
    ),
    **dict.fromkeys(("firewall", "key", "placement", "address"), ("region",)),
}


def shared(request: LaunchRequest) -> Settings:
    check_extra(request, _DECIDED)
    settings: Settings = {"firewall": None, "key": None, "placement": None, "notes": []}
    if request.is_adopted:
        return settings
    tags = request.labels()
    has_peers = request.cluster or has_efa(request)
    if request.opens_ports or has_peers or not is_given(request.region.security_groups):
        settings["firewall"] = _firewall(request, has_peers) | {"tags": tags}
    if (key := request.options.ssh_public_key) is not None:
        name = then(key, lambda text: request.name_of("key", text))
        settings["key"] = {"key_name": name, "public_key": then(key, key_material), "tags": tags}
    if request.cluster and (reason := _why_no_placement_group(request)):
        settings["notes"].append(f"The members share a zone, but no placement group: {reason}.")
    elif request.cluster:
        name = request.name_of("placement", request.placement.zone)
        settings["placement"] = {"name": name, "strategy": "cluster", "tags": tags}
        if request.placement.reservation:
            settings["notes"].append(_OWN_PLACEMENT_GROUP)
    return settings


def machine(request: LaunchRequest) -> Settings:
    placement, tags = request.placement, vm_tags(request, request.placement.zone)
    assert placement.boot_disk
    check_stops_and_address(request)
    _check_shutdown(request)
    efa, in_place = has_efa(request), takes_new_keys(request)
    return {
        "image": image(request),
        "zone_id": placement.zone,
        "security_groups": request.region.security_groups,
        "takes_default_subnet": _takes_default_subnet(request),
        "takes_new_keys": in_place,
        "key_login": key_login(request),
        # Terraform's provider plans nothing when a placement group is taken away.
        "also_fixed": ["cluster"]
        if request.cluster and not _why_no_placement_group(request)
        else [],
        # The team's ids whose change needs a new VM. Terraform's plan cannot be trusted with them.
        "fixed_references": [
            "disk_key",
            f"subnet/{placement.zone}" if placement.zone else "subnet",
            *(["security_groups"] if efa else []),
        ],
        "vm": {
            "instance_type": placement.instance_type,
            # Only a launch template can ask for EFA, and it then holds the network settings.
            "subnet_id": None if efa else request.subnet,
            "associate_public_ip_address": None if efa else request.options.has_public_ip,
            "iam_instance_profile": instance_profile(request),
            "root_block_device": ebs(request, placement.boot_disk),
            "metadata_options": IMDS_V2,
            "instance_market_options": market(request),
            "capacity_reservation_specification": reservation(request),
            "user_data": user_data(request, follows_keys=in_place),
            # New user data needs a stop, and a one-time spot instance cannot be stopped.
            "user_data_replace_on_change": not _can_stop(request),
            "tags": tags,
            # Unlike the root device's own tags, these go in the call that launches the instance.
            "volume_tags": request.labels(_name_tag(request)),
        },
        "template": _efa_template(request) if efa and not request.is_adopted else None,
        # EC2 also gives no address of its own to a machine with several interfaces.
        "address": {"domain": "vpc", "tags": request.labels(_name_tag(request))}
        if request.options.static_ip or (placement.fabric and request.options.has_public_ip)
        else None,
        "disks": {
            role: _volume(request, role, disk)
            for role, disk in request.disks.items()
            if not disk.id
        },
        "attachments": {
            role: {"device_name": device_of(disk), "volume_id": followed(disk.id)}
            for role, disk in request.disks.items()
        },
        "detaching": {role: _detaching(request, disk) for role, disk in request.disks.items()},
        "ssh_user": request.ssh_user,
        "notes": request.notes(),
    }


def has_efa(request: LaunchRequest) -> bool:
    return request.placement.network_tier == "best" and Trait.EFA in request.placement.traits


def takes_new_keys(request: LaunchRequest) -> bool:
    """Through its user data, at a restart. A key pair of the team's own is theirs to change."""
    has_own_pair = extra_at(request.section.extra, "vm", ["key_name"])
    return request.has_key_service and _can_stop(request) and not has_own_pair


def instance_profile(request: LaunchRequest) -> Any:
    return then(request.section.identity, lambda given: given and profile_name(given))


def image(request: LaunchRequest) -> Settings:
    is_own, source = request.image.kind == OWN, request.image.source
    return {"ami": source if is_own else None, "ssm_parameter": None if is_own else source}


def vm_tags(request: LaunchRequest, zone: str | None) -> Any:
    return request.vm_labels(
        {
            "vmfit-zone": zone,
            "vmfit-public-ip": str(request.options.has_public_ip).lower(),
            **_name_tag(request),
        }
    )


def ebs(request: LaunchRequest, disk: Disk) -> Settings:
    """A volume that is made, and deleted, with its instance."""
    return {
        "volume_type": disk.type,
        "volume_size": disk.size_gib,
        **_speed_and_key(request, disk),
        "delete_on_termination": True,
    }


def market(request: LaunchRequest) -> Settings | None:
    if request.placement.is_in_capacity_block:
        return {"market_type": "capacity-block", "spot_options": None}
    if not request.placement.spot:
        return None
    stops = request.stops_when_reclaimed
    return {
        "market_type": "spot",
        "spot_options": {
            "spot_instance_type": "persistent" if stops else "one-time",
            "instance_interruption_behavior": "stop" if stops else "terminate",
        },
    }


def reservation(request: LaunchRequest) -> Settings | None:
    reserved = request.placement.reservation
    return reserved and {"capacity_reservation_target": {"capacity_reservation_id": reserved.id}}


def network_interfaces(request: LaunchRequest, subnet: Any) -> list[Settings]:
    """As a launch template takes them, with their flags as text."""
    others, is_public = further_interfaces(request.placement, subnet), request.options.has_public_ip
    primary = {
        "device_index": 0,
        "interface_type": "efa" if has_efa(request) and not others else None,
        "subnet_id": subnet,
        "associate_public_ip_address": None if others else str(is_public).lower(),
        "delete_on_termination": "true",
    }
    return [primary, *others]


def user_data(request: LaunchRequest, *, follows_keys: bool = False) -> Any:
    table = request.table(device_of)

    def sent(given: list[str | None]) -> str | None:
        text, keys = given[0], bare_keys(given[1]) if given[1] else []
        script = request.installer(table) if table else None
        if len(keys) > 1 or (keys and follows_keys):
            lines = "".join(f"{line}\n" for line in (key_login(request), *keys))
            script = (script or "#!/bin/bash\n") + boot.key_installer(lines)
        if len(boot.cloud_init(script, None) or "") > MOST_USER_DATA_BYTES:
            problem = "AWS has no room for these in a machine's user data. Give fewer, or ED25519."
            raise SpecError(problem, ("ssh_public_key",))
        return boot.within(boot.cloud_init(script, text), MOST_USER_DATA_BYTES, text, "AWS")

    keys = request.options.ssh_public_key
    # Keys are public, and a state that hid the user data could not show what an edit changes.
    return then([request.options.user_data, unsecret(keys)], sent)


def key_login(request: LaunchRequest) -> str:
    """The account that gets the key pair."""
    return request.ssh_user if request.image.kind == OWN else "ubuntu"


def _check_shutdown(request: LaunchRequest) -> None:
    behaviors = extra_at(request.section.extra, "vm", ["instance_initiated_shutdown_behavior"])
    if request.options.autostop and any(is_deferred(one) or one != "stop" for one in behaviors):
        problem = "with this instance_initiated_shutdown_behavior, a stop would delete the VM."
        raise SpecError(f"{problem} Take that out of aws.extra.", ("autostop",))


def _takes_default_subnet(request: LaunchRequest) -> bool:
    """The provider sends `associate_public_ip_address` only beside a subnet (buildInstanceOpts).

    A subnet also fixes the zone, which EC2 should choose where the catalog has none.
    """
    has_lone_efa = has_efa(request) and not request.placement.fabric
    if request.subnet is not None or has_lone_efa or request.is_adopted:
        return False
    return request.placement.zone is not None or not request.options.has_public_ip


def _can_stop(request: LaunchRequest) -> bool:
    return not request.placement.spot or request.stops_when_reclaimed


def _detaching(request: LaunchRequest, disk: Disk) -> str:
    """How Terraform, which always detaches first, gets a mounted volume off a VM.

    DetachVolume may hang on one. If the VM stays, its new mounts restart it after the stop. One
    that cannot stop is replaced for any new mount, so its shutdown can free the volume, unless
    Terraform deletes that first.
    """
    if not disk.mount or request.is_adopted:
        return "plain"
    if _can_stop(request):
        return "stop"
    return "skip" if disk.retain or disk.id else "force"


def _name_tag(request: LaunchRequest, suffix: str = "") -> dict[str, str]:
    return {"Name": request.name + suffix}


def _speed_and_key(request: LaunchRequest, disk: Disk) -> Settings:
    return {
        "iops": disk.iops,
        "throughput": disk.throughput,
        "encrypted": True,
        "kms_key_id": request.own("disk_key"),
    }


def _volume(request: LaunchRequest, role: str, disk: Disk) -> Settings:
    marks = {"vmfit-zone": request.placement.zone, **request.disk_marks(disk)}
    return {
        "type": disk.type,
        "size": disk.size_gib,
        **_speed_and_key(request, disk),
        # EC2 takes no ARN here.
        "snapshot_id": then(followed(disk.from_snapshot), lambda it: it and it.rpartition("/")[2]),
        "kms_key_id": on_arrival(request.own("disk_key"), volume_key),
        "tags": request.labels(marks | _name_tag(request, f"-{role}")),
    }


def _efa_template(request: LaunchRequest) -> Settings:
    return {
        "name": request.name_of("template"),
        "network_interfaces": network_interfaces(request, request.subnet),
        "update_default_version": True,
        "tags": request.labels(),
    }


def _firewall(request: LaunchRequest, has_peers: bool) -> Settings:
    def rule(protocol: str, first: int, last: int, sources: Any = None) -> Settings:
        ports = {"protocol": protocol, "from_port": first, "to_port": last}
        return ports | {"cidr_blocks": sources, "self": sources is None}

    # EFA's traffic is not IP, so only a rule that names the group itself lets it in or out.
    peers = [rule("-1", 0, 0)] if has_peers else []
    openings = request.options.openings()

    def ingress(ports: list[tuple[str, ...]]) -> list[Settings]:
        pairs = zip(ports, openings, strict=True)
        opened = (rule(*split_ports(text), one.sources) for its, one in pairs for text in its)
        return [*opened, *peers]

    return {
        "name": request.name_of("firewall"),
        "description": "Made by vmfit",
        "ingress": then([one.ports for one in openings], ingress),
        "egress": [rule("-1", 0, 0, ["0.0.0.0/0"]), *peers],
    }


def _why_no_placement_group(request: LaunchRequest) -> str | None:
    return why_no_placement_group(request.placement, request.stops_when_reclaimed)
