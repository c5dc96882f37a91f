"""Sets each argument that Pulumi sends beside the same argument in Terraform's plan."""

import copy
import re
from collections import defaultdict

from provider_lib.sandbox.properties import dig
from provider_lib.sandbox.standins.aws_lookups import zone_id_of
from tests.providers.plain import label_of_lookup
from tests.terraform.batch import REGIONS
from tests.terraform.harness import GCP_PROJECT

_DIGEST = re.compile(r"-[0-9a-f]{8}\b|^[0-9a-f]{12}(?=-)")
_HAS_A_DIGEST = "name|tag|placementgroup|vmfit-owner"
# By role, where azurerm's names differ from Azure's own. Paths are as `_leaves` gives them.
_VM_ON_AZURE = {
    "hardwareprofile.vmsize": "size",
    "availabilityset.id": "availabilitysetid",
    "proximityplacementgroup.id": "proximityplacementgroupid",
    "networkprofile.networkinterface.id": "networkinterfaceid",
    "billingprofile.maxprice": "maxbidprice",
    "capacityreservation.capacityreservationgroup.id": "capacityreservationgroupid",
    "diagnosticsprofile.bootdiagnostic.enabled": "bootdiagnostic",
    "identity.userassignedidentitie": "identity.identityid",
    "storageprofile.imagereference.id": "sourceimageid",
    "storageprofile.imagereference.": "sourceimagereference.",
    "storageprofile.": "",
    "securityprofile.uefisetting.": "",
    "manageddisk.securityprofile.": "",
    "manageddisk.diskencryptionset.id": "diskencryptionsetid",
    "manageddisk.id": "manageddiskid",
    "manageddisk.": "",
    "ssh.publickey.keydata": "adminsshkey.publickey",
}
_RENAMED = {
    "aws": {},
    "gcp": {"deny": {"denie": "deny"}, "vm": {"attacheddisk.source": "attacheddisk.disk"}},
    "azure": {
        "vm": {"vmname": "name", "osprofile.": "", "linuxconfiguration.": "", **_VM_ON_AZURE},
        "group": {
            "virtualmachineprofile.": "",
            "vmscalesetname": "name",
            "sku.name": "skuname",
            "sku.capacity": "instance",
            "vmsize.name": "vmsize",
            "osprofile.adminusername": "osprofile.linuxconfiguration.adminusername",
            "osprofile.computernameprefix": "osprofile.linuxconfiguration.computernameprefix",
            "userdata": "userdatabase64",
            "networkprofile.networkinterfaceconfiguration": "networkinterface",
            "networkprofile.": "",
            "networksecuritygroup.id": "networksecuritygroupid",
            "subnet.id": "subnetid",
            "publicipaddressconfiguration": "publicipaddres",
            **_VM_ON_AZURE,
        },
        "disk": {
            "diskname": "name",
            "sku.name": "storageaccounttype",
            "creationdata.": "",
            "encryption.diskencryptionsetid": "diskencryptionsetid",
        },
        "resource-group": {"resourcegroupname": "name"},
        "network": {"virtualnetworkname": "name", "addressspace.addressprefixe": "addressspace"},
        "subnet": {
            "subnetname": "name",
            "addressprefix": "addressprefixe",
            "defaultoutboundacces": "defaultoutboundaccessenabled",
        },
        "firewall": {"networksecuritygroupname": "name"},
        "placement": {"proximityplacementgroupname": "name"},
        "availability": {
            "availabilitysetname": "name",
            "proximityplacementgroup.id": "proximityplacementgroupid",
        },
        "ip": {
            "publicipaddressname": "name",
            "sku.name": "sku",
            "publicipallocationmethod": "allocationmethod",
        },
        "nic": {
            "networkinterfacename": "name",
            "enableacceleratednetworking": "acceleratednetworkingenabled",
            "privateipallocationmethod": "privateipaddressallocation",
            "subnet.id": "subnetid",
            "publicipaddres.id": "publicipaddressid",
            "networksecuritygroup.id": "networksecuritygroupid",
        },
        "driver": {"vmextensionname": "name"},
    },
}
# What one engine has no argument for, or sends unasked, as patterns of `role path`.
_NOT_COMPARED = {
    # Each engine's run has a VPC of its own.
    "aws": (r"launchtemplate(specification)?\.version", "vpcid"),
    "gcp": (r"^template disk\.autodelete",),
    "azure": (
        *("deleteoption", r"osdisk\.createoption", r"publickey\.path", "orchestrationmode"),
        *(r"encryption\.type", "publicnetworkacces", "proximityplacementgrouptype"),
        *("privatelinkservicenetworkpolicie", r" networkprofile\.networkinterface\.primary"),
        *(r"publicipaddres\.skuname", "securitytype", r"^availability sku\.name"),
        "bootdiagnostic",  # An empty block, under Terraform.
        # The docs name these.
        *(r"vmsize\.rank", "allocationstrategy"),
        "^group diskcontrollertype",
    ),
}
_DEFAULTS = {
    "metadataoption.httptoken": ["required"],
    "priority": ["Regular"],
    "project": [GCP_PROJECT],
    "maxbidprice": ["-1"],
}
# What Terraform makes a resource of, and where Pulumi has it: a role, and a path in its inputs.
_JOINS = {
    "google_compute_attached_disk": ("vm", "attached_disk"),
    "azurerm_virtual_machine_data_disk_attachment": ("vm", "data_disk"),
    "azurerm_network_interface_security_group_association": ("nic", None),
}


def looked_up(plan, lookups):
    """By each AMI, subnet and network that Terraform found, what the same look-up gave Pulumi."""
    answers = {label_of_lookup(arguments): answer for _, arguments, answer in lookups}
    alike = {}
    for one in dig(plan, "prior_state.values.root_module.resources", ()):
        if one["type"] == "aws_ssm_parameter":
            alike[one["values"]["value"]] = answers[one["name"]]["value"]
        elif one["type"] == "aws_subnets":
            alike |= zip(one["values"]["ids"], answers[one["name"]]["ids"], strict=True)
        elif one["type"] == "google_compute_subnetwork":
            alike[one["values"]["network"]] = answers[one["name"]]["network"]
    return alike


def compare(cloud, pulumi_resources, plan, names, alike):
    """What differs, and how many values agree.

    `names` are the entries' by module. `alike` has what stands for the same in another account.
    """
    ours, problems, agreed = _by_child(plan, names), [], 0
    theirs = {_child_of(one): _inputs_of(one, cloud) for one in pulumi_resources}
    assert ours.keys() == theirs.keys()
    # Whatever Pulumi sends for one VM, Terraform must not send for another unless Pulumi does too.
    paths = defaultdict(set)
    for (_, role), inputs in theirs.items():
        paths[_kind_of(role)].update(inputs)
    for child, inputs in theirs.items():
        planned, unknown = _leaves(ours[child]["after"]), _leaves(ours[child]["after_unknown"])
        for path in paths[_kind_of(child[1])]:
            sent, got = inputs.get(path, []), planned.get(path, [])
            got = sorted(alike.get(value, value) for value in got)
            if sent == got:
                agreed += bool(sent)
            elif (sent, got) != ([], _DEFAULTS.get(path)) and not _is_exempt(
                cloud, child[1], path, unknown
            ):
                problems.append(f"{child} {path}: Pulumi {sent}, Terraform {got}")
    return problems, agreed


def _is_exempt(cloud, role, path, unknown):
    """Another resource's id is, since Terraform learns it only when it applies."""
    is_an_id = path in unknown and re.search(
        r"(id|group|template|policie|network|interface|profile|natip|\.disk)$", path
    )
    return is_an_id or any(re.search(pattern, f"{role} {path}") for pattern in _NOT_COMPARED[cloud])


def _inputs_of(resource, cloud):
    kind, inputs = _kind_of(_child_of(resource)[1]), {}
    for path, sent in _leaves(resource.inputs).items():
        for old, new in _RENAMED[cloud].get(kind, {}).items():
            path = path.replace(old, new)
        inputs[path] = sent
    if zones := inputs.get("availabilityzone"):
        inputs["availabilityzone"] = sorted(zone_id_of(resource.region, zone) for zone in zones)
    if resource.type.endswith("Extension"):
        # azurerm names the VM by its id.
        del inputs["vmname"], inputs["location"], inputs["resourcegroupname"]
    return inputs


def _kind_of(role):
    return re.sub(r"-\d+$", "", role)


def _child_of(resource):
    roles = r"resource-group|(?:disk|attachment|firewall|fabric|lane|lane-rule)-\d+|[a-z]+"
    return re.fullmatch(rf"(.+?)-({roles})-({'|'.join(REGIONS.values())})", resource.name).group(
        1, 2
    )


def _by_child(plan, names):
    children, joins = {}, []
    for one in plan["resource_changes"]:
        is_a_child = one["mode"] == "managed" and "module_address" in one
        if not is_a_child or one["type"] == "terraform_data":
            continue
        name, is_fleet = names[one["module_address"]]
        number, _, part = str(one["index"]).partition("/")
        is_of_the_fabric = one["name"] in ("fabric", "lane", "lane_rule")
        if is_fleet and isinstance(one["index"], str) and number.isdigit() and not is_of_the_fabric:
            name = f"{name}-{number}"
        role = {
            "disk": part,
            "extension": part,
            "attachment": part.replace("disk", "attachment"),
            "rule": number,
            "efa": "template",
            "resizable": "group",
        }.get(one["name"], one["name"])
        if is_of_the_fabric:
            role = f"{role.replace('_', '-')}-{number}"
        if one["type"] in _JOINS:
            joins.append((name, *_JOINS[one["type"]], one["change"]))
        else:
            children[name, role] = copy.deepcopy(one["change"])
    for name, role, path, change in joins:
        for side in ("after", "after_unknown"):
            if path:
                children[name, role][side].setdefault(path, []).append(change[side])
            else:
                children[name, role][side] |= change[side]
    return children


def _leaves(value):
    """By a path that either engine's spelling gives, the values there, as sorted text."""
    found = defaultdict(list)

    def visit(path, part, is_free):
        if isinstance(part, dict):
            for key, entry in part.items():
                word = key if is_free else key.replace("_", "").lower().removesuffix("s")
                visit([*path, word], entry, word in ("tag", "volumetag", "label", "metadata"))
        elif isinstance(part, list):
            for entry in part:
                visit(path, entry, is_free=False)
        elif part not in (None, "") and part is not False and part != "false":
            text = str(part).lower() if isinstance(part, bool) else str(part).removesuffix(".0")
            # A name's digest is of its project and stack, which Terraform does not have.
            found[".".join(path)].append(
                _DIGEST.sub("", text) if re.search(_HAS_A_DIGEST, path[-1]) else text
            )

    visit([], value, is_free=False)
    return {path: sorted(values) for path, values in found.items()}
