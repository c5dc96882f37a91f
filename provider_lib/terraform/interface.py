"""What the modules take and give beyond the models' own fields. `generate.py` writes it as HCL."""

from typing import Literal, NamedTuple

from provider_lib.terraform import FORMAT

# By a module's folder, its cloud.
MODULE_CLOUDS = {"aws": "aws", "azure": "azure", "gcp": "gcp", "gcp-tpu": "gcp"}
# The options that stay Terraform references: they may be secret, or unknown until the apply.
REFERENCES = ("ssh_public_key", "user_data", "labels", "allow_from")


class Variable(NamedTuple):
    description: str
    type: str
    default: str = "null"
    """In HCL, as `type` is."""
    checks: tuple[tuple[str, str], ...] = ()
    """Each condition, in which VALUE stands for the variable, and what to say when it fails."""


class Output(NamedTuple):
    of: Literal["machine", "fleet", "both", "module"]
    """A generated root passes on all but those of `module`."""
    description: str
    value: str


def _filled(way_out: str) -> tuple[tuple[str, str]]:
    return (('try(trimspace(VALUE) != "", true)', f"This is empty. {way_out}"),)


VARIABLES = {
    "name": Variable(
        "The start of the resources' names, which end in a suffix that keeps them apart.",
        "string",
        '"vm"',
        _filled("Give a name, or leave it out."),
    ),
    "key": Variable(
        "Its entry in the placements file, where two modules have one name. By default the name.",
        "string",
        checks=_filled("Give a value, or leave it out."),
    ),
    "placements_file": Variable(
        "The file that `vmfit lock` writes. By default vmfit.placements.json in the root module.",
        "string",
        checks=_filled("Give a path, or leave it out."),
    ),
    "limits": Variable(
        "The quotas and budget of all the root's machines. Modules that give it must agree.", "any"
    ),
    "command": Variable("Not used: a plan starts no program.", "list(string)"),
    "locked": Variable(
        "What `vmfit terraform` writes in a root of its own. Leave it out.",
        "any",
        checks=(
            (
                f"VALUE == null || try(VALUE.version, null) == {FORMAT}",
                "These settings are from another release of vmfit. Run `vmfit terraform` again.",
            ),
        ),
    ),
}

# By cloud, those that follow the conventions of its provider's other modules.
CLOUD_VARIABLES = {
    "aws": {
        "subnet_ids": Variable(
            "Subnets that exist, in place of aws.regions. Of several in a zone, the first is used.",
            "list(string)",
            "[]",
        ),
        "vpc_security_group_ids": Variable(
            "Your own security groups, with subnet_ids.", "list(string)", "[]"
        ),
        "key_name": Variable("An existing key pair, in place of ssh_public_key.", "string"),
    }
}

OUTPUTS = {
    "id": Output("machine", "The cloud's id for the machine.", "one(local.lone_vm[*].id)"),
    "public_ip": Output(
        "machine", "The machine's public address, if it has one.", "one(local.lone_vm[*].public_ip)"
    ),
    "private_ip": Output(
        "machine", "The machine's private address.", "one(local.lone_vm[*].private_ip)"
    ),
    "size": Output("fleet", "How many machines there are.", "local.settings.count"),
    "ids": Output("fleet", "The id of each numbered member.", "local.vms[*].id"),
    "public_ips": Output(
        "fleet", "The public address of each numbered member.", "local.vms[*].public_ip"
    ),
    "private_ips": Output(
        "fleet", "The private address of each numbered member.", "local.vms[*].private_ip"
    ),
    "group_id": Output(
        "fleet",
        "The cloud's id for a managed group.",
        'one([for key, made in local.made : made.id if key == "group"])',
    ),
    "ssh_user": Output("both", "The account to log in to.", "local.settings.ssh_user"),
    "placement": Output(
        "both",
        "The type, place, disks and price that were chosen, as `vmfit resolve --json` gives them.",
        "local.settings.placement",
    ),
    "hourly_price": Output(
        "both",
        "USD an hour, disks included, for the machine or the whole fleet. Null if it is unknown.",
        "local.settings.hourly_price",
    ),
    "shares": Output(
        "fleet", "By elastic workload, the accelerators it gets.", "local.settings.sizing.shares"
    ),
    "waiting": Output(
        "fleet", "The elastic workloads that got no accelerator.", "local.settings.sizing.waiting"
    ),
    "idle": Output(
        "fleet", "The schedulable room that the workloads leave.", "local.settings.sizing.idle"
    ),
    "data_disk_ids": Output(
        "module",
        "By its name, or else as disk-0, each data disk's id. In a fleet, as 2/disk-0.",
        "local.data_disk_ids",
    ),
    "security_group_id": Output(
        "module", "The security group that the module made, if any.", "local.security_group_id"
    ),
}
