"""Where what Pulumi's provider reads back, or foresees, would replace a VM that nobody changed.

The Terraform module ignores these arguments instead, and its pin tells of a real change.
"""

from typing import Any

import pulumi

from provider_lib.clouds.children import Owner
from provider_lib.clouds.extra import extra_at
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.clouds.state import at, is_hidden
from provider_lib.errors import SpecError
from provider_lib.spec.inputs import on_arrival

_KEY = ("rootBlockDevice", "kmsKeyId")


def boot_disk_key(owner: Owner, asked: Any) -> Any:
    """EC2 reads an alias or a bare id back as the key's ARN (terraform-provider-aws issue 13860).

    So that ARN is sent for as long as the same is asked, even if the alias has moved on since.
    """
    vm = owner.stored.get("vm")
    sent, held = (at(vm, side, *_KEY) for side in ("inputs", "outputs"))
    if asked is None or owner.is_replaced:
        return asked
    if is_hidden(vm, "inputs", *_KEY) or is_hidden(vm, "outputs", *_KEY):
        return on_arrival(asked, _require_an_arn)
    if not (sent and held):
        return asked

    def as_held(key: str) -> str:
        if "alias/" not in key:
            return held if held.endswith(f"/{key}") else key
        # Release 0.1.0 recorded none, and a refresh has since put the ARN among the inputs.
        was = owner.disk_key or (sent if "alias/" in sent else key)
        return held if was.endswith(key) or key.endswith(was) else key

    return on_arrival(asked, as_held)


def _require_an_arn(key: str) -> str:
    if ":key/" not in key:
        raise SpecError(
            "a secret alias or id cannot be compared with the boot disk's key, so every run would "
            "replace the VM. Give the key's ARN.",
            ("aws", "disk_key"),
        )
    return key


def unread_market(request: LaunchRequest, owner: Owner) -> list[str]:
    """Until terraform-provider-aws PR 48701, a Capacity Block's market was not read back."""
    stays = all(one.is_in_capacity_block for one in (request.placement, owner.before) if one)
    return ["instanceMarketOptions"] if stays else []


def template_version(
    request: LaunchRequest, owner: Owner, template: Settings, latest: pulumi.Output[Any]
) -> pulumi.Output[Any]:
    """A preview of any change to a template has its version unknown, though tags make none."""
    stored = owner.stored.get("template")
    version = at(stored, "outputs", "latestVersion")
    if not version or "template" in request.section.extra:
        return latest
    was = at(stored, "inputs", "networkInterfaces", 0)

    def chosen(card: Settings) -> Any:
        is_same = (
            (at(was, "subnetId") or None) == card["subnet_id"]
            and at(was, "associatePublicIpAddress") == card["associate_public_ip_address"]
            and sorted(map(str, at(was, "securityGroups") or ())) == sorted(card["security_groups"])
        )
        return version if is_same else latest

    return pulumi.Output.from_input(template["network_interfaces"][0]).apply(chosen)


def has_lost_a_fixed_argument(
    request: LaunchRequest, owner: Owner, vm: Settings, keeps_its_pair: bool
) -> bool:
    """The provider plans nothing for one that is left out, since EC2 could have chosen it."""
    now = {
        _KEY: vm["root_block_device"]["kms_key_id"],
        ("placementGroup",): vm["placement_group"],
        ("instanceMarketOptions",): vm["instance_market_options"],
    }
    now |= {} if keeps_its_pair else {("keyName",): vm["key_name"]}
    return any(_is_dropped(request, owner, path, value) for path, value in now.items())


def leaving_a_reservation(request: LaunchRequest, owner: Owner, vm: Settings) -> Settings:
    """For the same reason, EC2's default is then spelt out."""
    name = "capacity_reservation_specification"
    is_dropped = _is_dropped(request, owner, ("capacityReservationSpecification",), vm[name])
    return {name: {"capacity_reservation_preference": "open"}} if is_dropped else {}


def check_identity(request: LaunchRequest, owner: Owner, vm: Settings) -> None:
    """The provider cannot be told to take a profile away, and the VM would keep its rights."""
    has_one = at(owner.stored.get("vm"), "outputs", "iamInstanceProfile")
    is_dropped = _is_dropped(request, owner, ("iamInstanceProfile",), vm["iam_instance_profile"])
    if has_one and is_dropped and not owner.is_replaced:
        raise SpecError(
            "the provider cannot take an instance profile off a VM. Do that with `aws ec2 "
            "disassociate-iam-instance-profile` and refresh, or give a profile with no rights.",
            ("aws", "identity"),
        )


def _is_dropped(request: LaunchRequest, owner: Owner, path: tuple[str, ...], now: Any) -> bool:
    if now is not None or owner.hold or request.is_adopted:
        return False
    was = at(owner.vm_inputs, *path) or is_hidden(owner.vm_inputs, *path)
    return bool(was) and not extra_at(request.section.extra, "vm", path)


def unwanted_address_notes(request: LaunchRequest, owner: Owner) -> list[str]:
    outputs = at(owner.stored.get("vm"), "outputs")
    if request.options.has_public_ip or owner.is_replaced or not at(outputs, "publicIp"):
        return []
    return [
        "It has a public address in spite of public_ip: false. Unless that is an Elastic IP of "
        "yours, remove it with `aws ec2 modify-network-interface-attribute "
        f"--no-associate-public-ip-address --region {request.placement.region} "
        f"--network-interface-id {at(outputs, 'primaryNetworkInterfaceId')}`."
    ]
