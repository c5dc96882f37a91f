"""Runs `Machine` and `Fleet` on Pulumi's mocks, and keeps what each child was given."""

import asyncio
import base64
import contextvars
import email
from dataclasses import dataclass, field

import pulumi
from pulumi.runtime import mocks

from provider_lib import resolve
from provider_lib.catalog import default_catalog
from provider_lib.clouds import cloud_named
from provider_lib.clouds.request import LaunchRequest
from provider_lib.planner.restores import with_restores_marked
from provider_lib.spec.options import MachineOptions
from tests.support import SSH_KEY

SECRET = "4dabf18193072939515e22adb298388d"
REGIONS = {"aws": "us-east-1", "gcp": "us-central1", "azure": "eastus"}
CLOUDS = tuple(REGIONS)

_LOOKUPS = {
    "aws:index/getAvailabilityZone:getAvailabilityZone": lambda a: {
        "name": f"name-of-{a['zoneId']}"
    },
    "aws:ssm/getParameter:getParameter": lambda a: {"value": f"ami-at:{a['name']}"},
    "aws:ec2/getSubnet:getSubnet": lambda a: {"vpcId": f"vpc-of-{a['id']}"},
    "aws:ec2/getSubnets:getSubnets": lambda a: {
        "ids": [f"default-{a['filters'][-1]['values'][0]}"]
    },
    "aws:ec2/getAmi:getAmi": lambda a: {"rootDeviceName": "/dev/xvda"},
    "gcp:compute/getSubnetwork:getSubnetwork": lambda a: {
        "network": f"network-of-{a['name']}",
        "project": a.get("project", "default-project"),
    },
}


@dataclass
class Child:
    name: str
    type: str
    inputs: dict
    provider: str
    resource: pulumi.Resource | None = None
    opts: pulumi.ResourceOptions | None = None

    def __getitem__(self, path):
        value = self.inputs
        for step in path.split("."):
            value = value[int(step)] if isinstance(value, list) else value[step]
        return value


@dataclass
class Stack(mocks.Mocks):
    children: dict = field(default_factory=dict)
    lookups: list = field(default_factory=list)
    result: object = None

    def new_resource(self, args):
        if args.custom:
            assert args.name not in self.children, f"{args.name} is registered twice"
            self.children[args.name] = Child(args.name, args.typ, args.inputs, args.provider)
        outputs = {
            "name": f"{args.name}-name",
            "selfLink": f"{args.name}-link",
            "latestVersion": 3,
            "arn": "arn",
        }
        # Azure's identities go in as a list and come out as a mapping.
        return f"{args.name}-id", outputs | args.inputs | {"identity": {}}

    def call(self, args):
        self.lookups.append(args.token)
        return _LOOKUPS[args.token](args.args)

    def __getitem__(self, prefix):
        """A child by its name less the region, such as `db-vm`."""
        [child] = [child for name, child in self.children.items() if _less_region(name) == prefix]
        return child

    def roles(self, owner):
        names = map(_less_region, self.children)
        return {name.removeprefix(f"{owner}-") for name in names if name.startswith(f"{owner}-")}


def _less_region(name):
    for cloud in CLOUDS:
        for region in default_catalog().cloud(cloud).regions:
            if name.endswith(f"-{region}"):
                return name.removesuffix(f"-{region}")
    return name


def deploy(program, config=None, secret_keys=(), stack=None):
    stack, seen = stack or Stack(), {}

    def watch(args):
        seen[args.name] = args

    async def run():
        pulumi.runtime.settings.reset_options()
        pulumi.runtime.set_mocks(stack, project="team", stack="dev")
        pulumi.runtime.set_all_config(config or {}, list(secret_keys))
        pulumi.runtime.register_stack_transformation(watch)
        try:
            stack.result = program()
        finally:
            await pulumi.runtime.stack.wait_for_rpcs()

    contextvars.Context().run(asyncio.run, run())
    for name, child in stack.children.items():
        child.resource, child.opts = seen[name].resource, seen[name].opts
    return stack


def on(cloud, **fields):
    return {"clouds": cloud, "regions": REGIONS[cloud], "ssh_public_key": SSH_KEY, **fields}


def request(cloud, name="m", spec=None, scope="team/dev", **options):
    placement = with_restores_marked(None, resolve({"clouds": cloud, **(spec or {})}).best)
    return LaunchRequest(
        name, scope, placement, MachineOptions(**{"ssh_public_key": SSH_KEY, **options})
    )


def launch(cloud, name="m", spec=None, **options):
    """The plain settings of a lone machine, which both engines are given."""
    asked, rules = request(cloud, name, spec, **options), cloud_named(cloud).launch
    shared, machine = rules.shared(asked), rules.machine(asked)
    return shared | machine | {"notes": [*shared["notes"], *machine["notes"]]}


def user_data_in(cloud, vm):
    if cloud == "azure":
        return base64.b64decode(vm["os_profile"]["custom_data"]).decode()
    return vm["user_data"] if cloud == "aws" else vm["metadata"]["user-data"]


def table_in(cloud, vm):
    if cloud == "aws":
        return vm["user_data"].partition("<<'VMFIT_TABLE'\n")[2].partition("VMFIT_TABLE")[0]
    if cloud == "azure":
        return base64.b64decode(vm["user_data"]).decode()
    return vm["metadata"]["vmfit-setup"]


def parts_of(user_data):
    """The type and bytes of each part, read as cloud-init reads them."""
    parts = email.message_from_string(user_data).walk()
    return [
        (p.get_content_type(), p.get_payload(decode=True)) for p in parts if not p.is_multipart()
    ]
