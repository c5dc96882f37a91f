"""EC2's Pulumi resources. They join up what `launch` and `group` decide."""

from typing import Any

import pulumi

from provider_lib.clouds import boot
from provider_lib.clouds.aws import launch, provider, read_backs
from provider_lib.clouds.aws.changes import TABLE
from provider_lib.clouds.aws.group import group as group_settings
from provider_lib.clouds.aws.state import read_vm
from provider_lib.clouds.changes import marks_of
from provider_lib.clouds.children import Children, Made, Owner, Shared
from provider_lib.clouds.extra import kind_of_role
from provider_lib.clouds.groups import Members
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.clouds.state import LIFETIME_TYPE, at
from provider_lib.errors import SpecError
from provider_lib.spec.inputs import joined, on_arrival

TYPES = {
    "vm": "ec2.Instance",
    "disk": "ebs.Volume",
    "attachment": "ec2.VolumeAttachment",
    "firewall": "ec2.SecurityGroup",
    "key": "ec2.KeyPair",
    "placement": "ec2.PlacementGroup",
    "address": "ec2.Eip",
    "template": "ec2.LaunchTemplate",
    "group": "autoscaling.Group",
}
_STAND_IN = "userDataReplaceOnChange"
_PUBLIC = "associatePublicIpAddress"
# Beside what the placement decides. Source: ForceNew in the aws provider's aws_ebs_volume.
_FIXED_IN_A_VOLUME = ("encrypted", "multi_attach_enabled", "outpost_arn", "snapshot_id")


def shared(request: LaunchRequest, owner: Owner) -> Shared:
    settings, children = launch.shared(request), _children(request, owner)
    references: dict[str, Any] = {"firewall": [], "key": None, "placement": None}
    if firewall := settings["firewall"]:
        own_network = request.subnet is not None
        vpc = provider.vpc_of(*_through(children, request), request.subnet) if own_network else None
        references["firewall"] = [children.make("firewall", firewall | {"vpc_id": vpc}).id]
    if key := settings["key"]:
        references["key"] = children.make("key", key).key_name
    if placement := settings["placement"]:
        references["placement"] = children.make("placement", placement).name
    return Shared(references, [*settings["notes"], *provider.notes(request, owner)])


def machine(request: LaunchRequest, owner: Owner, of_fleet: Shared | None = None) -> Made:
    settings = launch.machine(request)
    common, children = of_fleet or shared(request, owner), _children(request, owner)
    zone_id = settings["zone_id"]
    zone = zone_id and provider.zone_name(*_through(children, request), zone_id)
    vm = _instance(request, owner, children, settings, common, zone)
    _attach_disks(request, owner, children, settings, vm, zone)
    public_ip = vm.public_ip.apply(lambda address: address or None)
    if address := settings["address"]:
        interface = {"network_interface": vm.primary_network_interface_id}
        public_ip = children.make("address", address | interface).public_ip
    notes = () if of_fleet else common.notes
    return children.made(vm, settings, notes, public_ip=public_ip, private_ip=vm.private_ip)


def group(request: LaunchRequest, members: Members, owner: Owner) -> Made:
    settings = group_settings(request, members)
    common, children = shared(request, owner), _children(request, owner)
    through = _through(children, request)
    template, scaling = settings["template"], settings["group"]
    for interface in template["network_interfaces"]:
        interface["security_groups"] = _groups(settings, common)
    if (own_image := settings["image"]["ami"]) is not None:
        root = provider.root_device_of(*through, own_image)
        template["block_device_mappings"][0]["device_name"] = root
    made = children.make("template", template | {"key_name": common.references["key"]})
    version = made.latest_version.apply(_whole)
    if mix := scaling["mixed_instances_policy"]:
        specification = {"launch_template_id": made.id, "version": version}
        mix["launch_template"]["launch_template_specification"] = specification
    else:
        scaling["launch_template"] = {"id": made.id, "version": version}
    if request.subnet is None:
        zones = [provider.zone_name(*through, zone) for zone in settings["zone_ids"]]
        scaling["availability_zones"] = zones
    scaling["placement_group"] = common.references["placement"]
    made = children.make(
        "group", scaling, fixed=["name"], ignore=members.if_resizable("desiredCapacity")
    )
    return children.made(made, settings, common.notes)


def _instance(
    request: LaunchRequest,
    owner: Owner,
    children: Children,
    settings: Settings,
    common: Shared,
    zone: Any,
) -> Any:
    through = _through(children, request)
    image = settings["image"]
    is_ours = image["ssm_parameter"] is not None
    is_stopped = "vm" in owner.stored and read_vm(owner.stored["vm"]).stopped
    if request.disks:
        settings["notes"] += children.boot_disk_notes(settings["vm"]["volume_tags"], "volumeTags")
    if settings["takes_default_subnet"]:
        subnet = provider.default_subnet(*through, settings["zone_id"])
        for holder in at(settings, "template", "network_interfaces") or [settings["vm"]]:
            holder["subnet_id"] = subnet
    boot_disk = settings["vm"]["root_block_device"]
    boot_disk["kms_key_id"] = read_backs.boot_disk_key(owner, boot_disk["kms_key_id"])
    # Release 0.1.0 left the subnet to EC2, which then gave the VM an address whatever was asked.
    has_no_subnet = owner.vm_inputs is not None and not at(owner.vm_inputs, "subnetId")
    keeps_its_subnet = (
        has_no_subnet and settings["takes_default_subnet"] and not settings["template"]
    )
    if keeps_its_subnet:
        settings["notes"] += read_backs.unwanted_address_notes(request, owner)
    settings["vm"]["placement_group"] = common.references["placement"]
    settings["vm"]["key_name"] = common.references["key"]
    # An older VM's user data has never had its keys, so it is not trusted with new ones.
    is_older = children.vm_differs(("tags", boot.LABEL), request.boot_version)
    keeps_its_pair = settings["takes_new_keys"] and not (is_older or owner.is_replaced)
    read_backs.check_identity(request, owner, settings["vm"])
    settings["vm"] |= read_backs.leaving_a_reservation(request, owner, settings["vm"])
    # Pulumi replaces only on a change that the provider sees, so a harmless one stands in.
    if must_go := read_backs.has_lost_a_fixed_argument(
        request, owner, settings["vm"], keeps_its_pair
    ):
        settings["vm"]["user_data_replace_on_change"] = not at(owner.vm_inputs, _STAND_IN)
    return children.make(
        "vm",
        settings["vm"]
        | _network(request, owner, children, settings, common)
        | {
            "ami": provider.latest_ami(*through, image["ssm_parameter"])
            if is_ours
            else image["ami"],
            "availability_zone": zone,
        },
        ignore=[
            *(["ami"] if is_ours else []),
            # A stopped instance reads back with no public address.
            *([_PUBLIC] if is_stopped else children.unless_in_extra(_PUBLIC)),
            # The provider would lay these over every attached volume's own.
            *(["volumeTags"] if request.disks else []),
            *(["subnetId"] if keeps_its_subnet else []),
            *(["keyName"] if keeps_its_pair else []),
            *read_backs.unread_market(request, owner),
        ],
        replace_on=[
            *marks_of(TABLE.rows),
            *([_STAND_IN] if must_go else []),
            *children.if_replaced("instanceType"),
            *children.if_replaced("capacityReservationSpecification"),
            *children.if_user_data_is_new("userData", "userData"),
        ],
        follows_if_adopted=["instance_type", "region"],
        delete_before_replace=True,
    )


def _attach_disks(
    request: LaunchRequest, owner: Owner, children: Children, settings: Settings, vm: Any, zone: Any
) -> None:
    # Were it to go with the last disk, that disk would not be detached.
    had_disks = "attachment" in map(kind_of_role, owner.stored) or (
        owner.before and owner.before.data_disks
    )
    lifetime = _lifetime_of(vm, request) if settings["attachments"] or had_disks else None
    for role, attachment in settings["attachments"].items():
        if disk := settings["disks"].get(role):
            # A new key would replace the volume with an empty one. Nothing tells an unused volume
            # from a used one, so a first attempt that fails must leave none.
            volume = children.data_disk(
                role,
                disk | {"availability_zone": zone},
                ignore=["kmsKeyId"],
                fixed=_FIXED_IN_A_VOLUME,
                after=None if owner.has_only_disks else pulumi.Output.from_input(_once_up(vm)),
            )
            attachment["volume_id"] = volume.id
        elif request.disks[role].mount:
            attachment["volume_id"] = _unswapped(request, owner, role, attachment["volume_id"])
        attachment["instance_id"] = pulumi.Output.from_input(_id_alone(vm))
        # DetachVolume may hang on a mounted volume. A VM that goes frees it as it shuts down, and
        # one that stays has been restarted without the mount by then.
        children.make(
            role.replace("disk", "attachment"),
            attachment,
            after=[vm],
            delete_before_replace=True,
            deleted_with=lifetime,
        )


def _children(request: LaunchRequest, owner: Owner) -> Children:
    region = {"region": request.placement.region}
    return Children(request, owner, TYPES, provider.provider_for(request, owner), region)


def _through(children: Children, request: LaunchRequest) -> tuple[Any, str]:
    return children.provider, request.placement.region


def _groups(settings: Settings, common: Shared) -> Any:
    return joined(settings["security_groups"], common.references["firewall"])


def _unswapped(request: LaunchRequest, owner: Owner, role: str, volume_id: Any) -> Any:
    """Another plain id takes another slot, so the VM restarts without the old mount. An Output's
    new value shows too late for that, and the volume would be detached while it is mounted."""
    was = at(owner.stored, role.replace("disk", "attachment"), "inputs", "volumeId")
    if not was or owner.hold or owner.is_replaced:
        return volume_id

    def check(arrived: str) -> str:
        if arrived != was:
            raise SpecError(
                f"{request.name} has another volume mounted at {request.disks[role].mount}, which "
                "cannot come off while it runs. Deploy once without that entry, and put it back.",
                ("data_disks",),
            )
        return arrived

    return on_arrival(volume_id, check)


def _lifetime_of(vm: pulumi.CustomResource, request: LaunchRequest) -> pulumi.Resource:
    """Stands for the VM in `deleted_with`, by a URN that no new name or parent changes.

    Before 3.139, Pulumi corrupts a state in which that URN is aliased (pulumi/pulumi #17614).
    """
    name = f"{request.name_of('lifetime')}-{request.placement.region}"
    return pulumi.ComponentResource(LIFETIME_TYPE, name, opts=pulumi.ResourceOptions(depends_on=vm))


async def _once_up(vm: pulumi.CustomResource) -> list[pulumi.Resource]:
    """Waits for the VM, and records no dependency, which would delete a volume while in use.

    Under --continue-on-error a VM that failed has no id, and the engine skips what depends on it.
    """
    is_up = await vm.id.is_known()
    return [] if is_up or pulumi.runtime.is_dry_run() else [vm]


async def _id_alone(vm: pulumi.CustomResource) -> Any:
    """Pulumi 3.125 deletes what takes an input from a VM ahead of replacing it. Once the VM is
    gone, the provider takes a volume that is free for one that it has detached."""
    return await vm.id.future() if await vm.id.is_known() else pulumi.UNKNOWN


def _network(
    request: LaunchRequest, owner: Owner, children: Children, settings: Settings, common: Shared
) -> Settings:
    if not (template := settings["template"]):
        return {"vpc_security_group_ids": _groups(settings, common)}
    for interface in template["network_interfaces"]:
        interface["security_groups"] = _groups(settings, common)
    made = children.make("template", template)
    version = read_backs.template_version(request, owner, template, made.latest_version)
    return {"launch_template": {"id": made.id, "version": version.apply(_whole)}}


def _whole(number: float | None) -> str:
    return f"{number or 1:.0f}"
