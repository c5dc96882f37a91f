"""Compute Engine's Pulumi resources. They join up what `launch` and `group` decide."""

import re
from typing import Any

import pulumi
import pulumi_gcp as gcp

from provider_lib.catalog.model import Trait
from provider_lib.clouds.changes import marks_of
from provider_lib.clouds.children import Children, Made, Owner, Shared, given_provider
from provider_lib.clouds.extra import extra_at, is_same_value, kind_of_role, spelt_as
from provider_lib.clouds.gcp import guest, launch
from provider_lib.clouds.gcp.changes import NEEDS_A_STOP, TABLE
from provider_lib.clouds.gcp.group import group as group_settings
from provider_lib.clouds.gcp.names import path_of
from provider_lib.clouds.groups import Members
from provider_lib.clouds.images import OWN
from provider_lib.clouds.names import digest
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.clouds.state import Resource, at, disk_of, is_hidden
from provider_lib.spec.form import is_deferred
from provider_lib.spec.inputs import joined, then

TYPES = {
    "vm": "compute.Instance",
    "disk": "compute.Disk",
    **dict.fromkeys(("firewall", "deny", "peers", "lane-rule"), "compute.Firewall"),
    **dict.fromkeys(("fabric", "roce"), "compute.Network"),
    "lane": "compute.Subnetwork",
    "address": "compute.Address",
    "placement": "compute.ResourcePolicy",
    "template": "compute.InstanceTemplate",
    "group": "compute.RegionInstanceGroupManager",
}
TPU_TYPES = TYPES | {"vm": "tpu.V2Vm"}
# Beside what the placement decides. Source: ForceNew in the google provider's resources.
_FIXED_IN_A_DISK = (
    *("project", "description", "architecture", "licenses", "guest_os_features"),
    *("snapshot", "image", "source_disk", "source_instant_snapshot", "source_storage_object"),
    *("storage_pool", "physical_block_size_bytes", "multi_writer", "async_primary_disk"),
    *("enable_confidential_compute", "params", "name"),
)
_FIXED_IN_A_GROUP = ("name", "project", "description", "base_instance_name")
_RULES = ("firewall", "deny", "peers")
_NO_KEY = {"vmfit-disk-key": "none"}
_IMAGE = "bootDisk.initializeParams.image"


def shared(request: LaunchRequest, owner: Owner) -> Shared:
    settings, children = launch.shared(request), _children(request, owner)
    rules = {role: one for role, one in settings.items() if one and kind_of_role(role) in _RULES}
    is_tpu = Trait.TPU in request.placement.traits
    subnet = _own_subnet(request, children) if rules or is_tpu else None
    # A rule belongs to the subnet's network and project, which under Shared VPC is the host.
    network = {} if subnet is None else {"network": subnet.network, "project": subnet.project}
    # The provider would change a rule's network in place, which GCP does not allow.
    made = [
        children.make(role, rule | network, replace_on=["network"], delete_before_replace=True)
        for role, rule in rules.items()
    ]
    lanes = _lanes(settings["networks"], children) if settings["networks"] else []
    policy = settings["placement"] and children.make("placement", settings["placement"]).self_link
    tags = [settings["network_tag"]] if settings["network_tag"] else []
    references = {
        "tags": tags,
        "policy": policy,
        "rules": made,
        "lanes": lanes,
        "subnet": subnet,
    }
    return Shared(references, settings["notes"])


def machine(request: LaunchRequest, owner: Owner, of_fleet: Shared | None = None) -> Made:
    settings = launch.machine(request)
    common, children = of_fleet or shared(request, owner), _children(request, owner)
    for role, disk in settings["disks"].items():
        disk["name"] = _name_of_disk(request, role, disk, owner.stored.get(role))
        # A new key would replace the disk with an empty one.
        made = children.data_disk(
            role,
            disk,
            ignore=["diskEncryptionKey"],
            fixed=_FIXED_IN_A_DISK,
            delete_before_replace=True,
        )
        settings["attachments"][role]["source"] = made.id if settings["tpu"] else made.self_link
    if address := settings["address"]:
        access = settings["vm"]["network_interfaces"][0]["access_configs"][0]
        access["nat_ip"] = children.make("address", address).address
    make = _tpu if settings["tpu"] else _instance
    vm, public_ip, private_ip = make(request, children, settings, common)
    notes = () if of_fleet else common.notes
    return children.made(vm, settings, notes, public_ip=public_ip, private_ip=private_ip)


def group(request: LaunchRequest, members: Members, owner: Owner) -> Made:
    settings = group_settings(request, members)
    common, children = shared(request, owner), _children(request, owner)
    joins = {"resource_policies": common.references["policy"]}
    _join_lanes(settings["template"], common)
    template = children.make("template", _tagged(settings["template"], common) | joins)
    versions = [{"instance_template": template.self_link}]
    manager = children.make(
        "group",
        settings["group"] | {"versions": versions},
        fixed=_FIXED_IN_A_GROUP,
        ignore=members.if_resizable("targetSize"),
        after=common.references["rules"],
    )
    return children.made(manager, settings, common.notes)


def _lanes(settings: Settings, children: Children) -> list[Any]:
    """The link of the subnet for each further interface."""
    networks = {n: children.make(f"fabric-{n}", one) for n, one in settings["fabric"].items()}
    roce = settings["roce"]
    if roce:
        profile = pulumi.Output.format(
            "projects/{}/{}", networks["0"].project, roce["network_profile"]
        )
        roce = children.make("roce", roce | {"network_profile": profile})
    for number, rule in settings["lane_rules"].items():
        children.make(f"lane-rule-{number}", rule | {"network": networks[number].id})
    return [
        children.make(f"lane-{number}", lane | {"network": networks.get(number, roce).id}).self_link
        for number, lane in settings["lanes"].items()
    ]


def _join_lanes(settings: Settings, common: Shared) -> None:
    further = settings["network_interfaces"][1:]
    for interface, lane in zip(further, common.references["lanes"], strict=False):
        interface["subnetwork"] = lane


def _children(request: LaunchRequest, owner: Owner) -> Children:
    """Each resource names its own place, so the stack's default provider serves every region."""
    types = TPU_TYPES if Trait.TPU in request.placement.traits else TYPES
    return Children(request, owner, types, given_provider(request, owner, "gcp"))


def _name_of_disk(
    request: LaunchRequest, role: str, disk: Settings, stored: Resource | None
) -> Any:
    """The name that it has, or a new one if `extra` replaces a retained disk, as in a restore."""
    inputs = at(stored, "inputs")
    if not stored or any(at(inputs, name) != disk[name] for name in ("zone", "type")):
        return disk["name"]
    new_name = f"{disk['name']}-{digest(stored['id'], stored.get('created'))}"
    was, now = disk_of(disk["type"], None, at(inputs, "provisionedIops"), None), request.disks[role]
    if not TABLE.takes_new_speed(was, now):
        return new_name  # Only a new name makes the VM attach the new disk.
    keys = {name: spelt_as(name, inputs) for name in _FIXED_IN_A_DISK if name != "name"}
    keys = {name: key for name, key in keys.items() if not is_hidden(inputs, key)}
    if not extra_at(request.section.extra, role, ["snapshot"]):
        keys.pop("snapshot", None)  # It is ignored, and so replaces nothing.

    def named(extra: Settings) -> str:
        stays = all(is_same_value(at(inputs, keys[name]), extra[name]) for name in keys)
        if stays or not stored.get("retainOnDelete"):
            return at(stored, "id").rpartition("/")[2]
        return new_name

    given = {name: extra_at(request.section.extra, role, [name]) for name in keys}
    return then({name: next(iter(values), None) for name, values in given.items()}, named)


def _tagged(settings: Settings, common: Shared) -> Settings:
    return settings | {"tags": joined(settings["tags"], common.references["tags"])}


def _instance(
    request: LaunchRequest, children: Children, settings: Settings, common: Shared
) -> Any:
    joins = {
        "attached_disks": list(settings["attachments"].values()),
        "resource_policies": common.references["policy"],
    }
    _join_lanes(settings["vm"], common)
    if _leaves_own_subnet(request, children, "networkInterfaces", 0):
        settings["vm"]["network_interfaces"][0]["subnetwork"] = "default"
    # The provider sees no change in a key that is taken away, so a label stands for it this once.
    key = "bootDisk", "kmsKeySelfLink"
    loses_key = request.own("disk_key") is None and (
        children.vm_input(*key) or children.hides(*key)
    )
    if loses_key:
        settings["vm"]["labels"] = then(settings["vm"]["labels"], lambda ours: ours | _NO_KEY)
    has_no_policy = not children.vm_differs(("resourcePolicies",), None)
    is_regrouped = children.vm_input() and has_no_policy != (joins["resource_policies"] is None)
    vm = children.make(
        "vm",
        _tagged(settings["vm"], common) | joins,
        ignore=[
            *_image_if_kept(request, children),
            # GCP adds the SSDs that come with a shape.
            "scratchDisks",
            *_added_keys(children, settings["vm"]),
        ],
        replace_on=[
            *marks_of(TABLE.rows),
            *children.if_replaced("machineType"),
            *(f"labels.{label}" for label in _NO_KEY if loses_key),
            # The provider cannot stop a VM that has local SSD.
            *(NEEDS_A_STOP if launch.has_local_ssd(request.placement) else ()),
            *(children.unless_in_extra("resourcePolicies") if is_regrouped else ()),
            *children.if_user_data_is_new('metadata["user-data"]', "metadata", "user-data"),
        ],
        # Leave to stop would fail the import, which reads back none, so it comes with a new type.
        follows_if_adopted=["machine_type", "allow_stopping_for_update", "desired_status"]
        if children.vm_differs(("machineType",), request.placement.instance_type)
        else ["machine_type", "desired_status"],
        # The default network lets SSH in from anywhere until our rule is there.
        after=common.references["rules"],
        delete_before_replace=True,
    )
    # Until the VM has an id, a preview may echo its cards without addresses, which are unknown.
    interface = vm.id.apply(lambda _: vm.network_interfaces).apply(_first)
    public_ip = interface.apply(lambda nic: nic and _first(nic.access_configs))
    private_ip = interface.apply(lambda nic: nic and nic.network_ip)
    return vm, public_ip.apply(lambda access: (access and access.nat_ip) or None), private_ip


def _tpu(request: LaunchRequest, children: Children, settings: Settings, common: Shared) -> Any:
    disks = [
        {"source_disk": then(attachment["source"], path_of), "mode": "READ_WRITE"}
        for attachment in settings["attachments"].values()
    ]
    if (subnet := common.references["subnet"]) is not None:
        paths = {"network": subnet.network, "subnetwork": subnet.self_link}
        settings["tpu"]["network_config"] |= {key: paths[key].apply(path_of) for key in paths}
    elif _leaves_own_subnet(request, children, "networkConfig"):
        settings["tpu"]["network_config"]["subnetwork"] = "default"
    vm = children.make(
        "vm",
        _tagged(settings["tpu"], common) | {"data_disks": disks},
        ignore=[
            *children.unless_in_extra("runtimeVersion"),
            *_added_keys(children, settings["tpu"]),
        ],
        # Our part of the script is the same for life, and the user's runs once.
        replace_on=[
            *marks_of(TABLE.rows),
            'metadata["startup-script"]',
            *children.if_replaced("dataDisks"),
        ],
        after=common.references["rules"],
        delete_before_replace=True,
    )
    host = vm.network_endpoints.apply(_first)
    public_ip = host.apply(lambda endpoint: endpoint and _first(endpoint.access_configs))
    private_ip = host.apply(lambda endpoint: endpoint and endpoint.ip_address)
    return vm, public_ip.apply(lambda access: (access and access.external_ip) or None), private_ip


def _image_if_kept(request: LaunchRequest, children: Children) -> list[str]:
    """The API reads a family back as the image that it gave. Unless that image is named after the
    family, the provider takes it for another, and replaces the VM (its DiskImageDiffSuppress).
    """
    image = request.image
    if image.kind != OWN:
        return children.while_unchanged(_IMAGE, ("labels", "vmfit-image"), image.kind)
    if is_deferred(image.source) or re.search(r"images/[^/]+$", image.source):
        return []
    was = str(children.vm_input(*_IMAGE.split(".")))
    # After a refresh the state has only the link, and the lock tells of an edit.
    is_refreshed = was.startswith("https://") and not children.if_replaced(_IMAGE)
    return [_IMAGE] if was == image.source or is_refreshed else []


def _leaves_own_subnet(request: LaunchRequest, children: Children, *card: str | int) -> bool:
    """The provider then keeps the subnet that the VM has, unless another is named."""
    name = (children.vm_input(*card, "subnetwork") or "default").rpartition("/")[2]
    return request.subnet is None and (name != "default" or children.hides(*card, "subnetwork"))


def _added_keys(children: Children, vm: Settings) -> list[str]:
    """gcloud adds to `ssh-keys`, so it is ignored but when our own key may have changed."""
    path, key = 'metadata["ssh-keys"]', vm["metadata"][guest.KEY_DIGEST]
    if is_deferred(key) or not children.unless_in_extra(path, "metadata", "ssh-keys"):
        return []
    return children.while_unchanged(path, ("metadata", guest.KEY_DIGEST), key)


def _first(entries: Any) -> Any:
    return entries[0] if entries else None


def _own_subnet(request: LaunchRequest, children: Children) -> Any:
    if request.subnet is None:
        return None

    def project_in(link: str) -> str | None:
        found = re.search(r"projects/([^/]+)/", link)
        return found[1] if found else None

    return gcp.compute.get_subnetwork_output(
        name=then(request.subnet, lambda link: link.rpartition("/")[2]),
        project=then(request.subnet, project_in),
        region=request.placement.region,
        opts=pulumi.InvokeOptions(provider=children.provider),
    )
