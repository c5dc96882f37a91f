"""What a Pulumi program sends, written as plain resources of the provider that its SDK wraps."""

import re
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

import pulumi

from provider_lib import Fleet, Machine
from provider_lib.components.states import States
from provider_lib.sandbox.mocks import run_on_mocks
from provider_lib.sandbox.properties import leaves
from provider_lib.sandbox.standins.base import StandIn, digest

PROVIDERS = {"aws": "aws", "gcp": "google"}
_PATH_STEP = re.compile(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d+)\]|([^.\[]+)')
_LINKS = {"selfLink", "selfLinkUnique", "primaryNetworkInterfaceId", "address"}
_FREE_TEXT = ("tags", "labels", "metadata", "tag")


@dataclass
class Program:
    manifest: dict
    resources: list
    options: dict
    """By a resource's name."""
    lookups: list
    """Each has a token, its arguments and its answer."""


def as_stored(resource, parent_name):
    """The mocks' URNs have no parents."""
    start = "urn:pulumi:mock::mock::component"
    urn = f"{start}${resource.type}::{resource.name}"
    return vars(resource) | {"urn": urn, "parent": f"{start}::{parent_name}"}


def run_program(manifest, config, held=()):
    """`held` has an earlier run's resources, from which some inputs and options are taken."""
    options, lookups, invoke = {}, [], StandIn.invoke

    def children(_, decision, region, former_names=()):
        pattern = re.compile(rf"{re.escape(decision.name)}-([a-z]+(?:-\d+)?)-{region}")
        named = ((pattern.fullmatch(resource.name), resource) for resource in held)
        return {role[1]: as_stored(one, decision.name) for role, one in named if role}

    def vm_inputs(*arguments):
        return children(*arguments).get("vm", {}).get("inputs")

    def recorded(stand_in, token, arguments):
        lookups.append((token, arguments, invoke(stand_in, token, arguments)))
        return lookups[-1][-1]

    def program():
        pulumi.runtime.register_stack_transformation(lambda it: options.update({it.name: it.opts}))
        for section, component in (("machines", Machine), ("fleets", Fleet)):
            for name, fields in manifest[section].items():
                component(name, **manifest["defaults"] | fields)

    state = patch.multiple(States, children=children, vm_inputs=vm_inputs)
    with state, patch.object(StandIn, "invoke", recorded):
        return Program(manifest, run_on_mocks(program, config).resources, options, lookups)


def snake(name):
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _steps_of(path):
    """A path as Pulumi writes it, as keys and indexes."""
    return [
        int(index) if index else word or key.replace(r"\"", '"')
        for key, index, word in _PATH_STEP.findall(path)
    ]


def escaped(text):
    return text.replace("${", "$${").replace("%{", "%%{")


class Bridge:
    """Pulumi's names and shapes as a provider's own, by the provider's schema.

    The bridge writes names in camel case, puts a list's in the plural, and makes one value of a
    list that holds at most one.
    """

    def __init__(self, cloud, schemas):
        self.provider = PROVIDERS[cloud]
        (self._schema,) = (
            schema
            for source, schema in schemas["provider_schemas"].items()
            if source.endswith(f"/{self.provider}")
        )

    def type_of(self, token):
        """`aws:ebs/volume:Volume` is aws_ebs_volume, and most of EC2's have no service's name."""
        _, service, _, name = re.split("[:/]", token)
        section = "data_source_schemas" if name.startswith("get") else "resource_schemas"
        name = snake(name).removeprefix("get_")
        for kind in (f"{self.provider}_{service}_{name}", f"{self.provider}_{name}"):
            if kind in self._schema[section]:
                return kind, self._schema[section][kind]["block"]
        raise AssertionError(f"The provider has nothing for {token}")

    def arguments(self, inputs, block, text=lambda value, _: escaped(value), path=""):
        """`text` gives what to write for a text at a path."""
        arguments = {}
        for key, value in inputs.items():
            name, inner = _member(block, key)
            here = f"{path}.{key}"
            entries = value if isinstance(value, list) else [value]
            if inner is None:
                is_a_list = block["attributes"][name]["type"][0] in ("list", "set")
                arguments[name] = _with_text(entries if is_a_list else value, text, here)
                continue
            # As an argument, a list of objects must give every attribute.
            blank = dict.fromkeys(inner["attributes"]) if name in block["attributes"] else {}
            arguments[name] = [blank | self.arguments(it, inner, text, here) for it in entries]
        return arguments

    def steps(self, steps, block):
        """Where the steps to a property of Pulumi's lead in the provider's resource."""
        found = []
        for position, step in enumerate(steps):
            if block is None or isinstance(step, int):
                found.append(step)
                continue
            name, block = _member(block, step)
            goes_on = position + 1 < len(steps) and not isinstance(steps[position + 1], int)
            found += [name, 0] if block and goes_on else [name]
        return found


def _member(block, key):
    """The provider's name for a property, and its block if it has one."""
    word, attributes, blocks = snake(key), block.get("attributes", {}), block.get("block_types", {})
    for name in (word, word.removesuffix("s"), re.sub("ies$", "y", word)):
        if name in blocks:
            return name, {"attributes": {}} | blocks[name]["block"]
        if name in attributes:
            match attributes[name]["type"]:
                case ["set" | "list", ["object", fields]]:
                    return name, {"attributes": {it: {"type": fields[it]} for it in fields}}
            return name, None
    raise AssertionError(f"The provider has no argument for {key}")


def _with_text(value, text, path):
    if isinstance(value, dict):
        return {escaped(key): _with_text(it, text, f"{path}.{key}") for key, it in value.items()}
    if isinstance(value, list):
        return [_with_text(it, text, path) for it in value]
    return text(value, path) if isinstance(value, str) else value


def label_of(resource):
    return re.sub(r"\W+", "_", f"pulumi_{resource.name}", flags=re.ASCII)


def label_of_lookup(arguments):
    return f"pulumi_{digest(sorted(leaves(arguments)), 8)}"


def configuration(program, bridge, ids):
    """The program as JSON for Terraform. `ids` has the team's, by the manifest's.

    What a stand-in made up, an id or a look-up's answer, becomes a reference to the real one.
    """
    root, references, addresses = {"data": {}, "resource": {}}, {}, {}

    def text(value, path):
        is_free = any(step.lower().endswith(_FREE_TEXT) for step in path.split(".")[:-1])
        return (not is_free and references.get(value)) or escaped(ids.get(value, value))

    for token, arguments, answer in program.lookups:
        (kind, block), label = bridge.type_of(token), label_of_lookup(arguments)
        root["data"].setdefault(kind, {})[label] = bridge.arguments(arguments, block, text)
        for path, value in leaves(answer):
            if isinstance(value, str) and value not in str([arguments, program.manifest]):
                attribute = written(bridge.steps(_steps_of(path), block))
                references.setdefault(value, f"${{data.{kind}.{label}.{attribute}}}")
    for resource in sorted(program.resources, key=lambda resource: resource.serial):
        (kind, block), options = bridge.type_of(resource.type), program.options[resource.name]
        address = addresses[resource.name] = f"{kind}.{label_of(resource)}"
        body = bridge.arguments(resource.inputs, block, text)
        body |= _as_meta_arguments(options, addresses, partial(bridge.steps, block=block))
        root["resource"].setdefault(kind, {})[label_of(resource)] = body
        references[resource.id] = f"${{{address}.id}}"
        for key in resource.outputs.keys() & _LINKS:
            references[resource.outputs[key]] = f"${{{address}.{snake(key)}}}"
    return root


def _as_meta_arguments(options, addresses, steps_in_provider):
    ignored = [written(steps_in_provider(_steps_of(path))) for path in options.ignore_changes]
    after = options.depends_on if isinstance(options.depends_on, list) else ()
    names = (it.pulumi_resource_name for it in after if isinstance(it, pulumi.Resource))
    return {
        "depends_on": [addresses[name] for name in names],
        "lifecycle": {"ignore_changes": ignored},
        # The engine makes no call for an attachment whose VM is deleted too.
        **({"skip_destroy": True} if options.deleted_with else {}),
    }


def written(steps):
    first, *rest = steps
    return first + "".join(
        f"[{step}]"
        if isinstance(step, int)
        else f".{step}"
        if step.isidentifier()
        else f'["{step}"]'
        for step in rest
    )
