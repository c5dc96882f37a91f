"""A new field of a model must join the machines that the real providers judge, or say why not."""

import re
from typing import Literal, get_args, get_origin

import pytest

from provider_lib.spec.entries import FleetEntry, MachineEntry
from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.form import Form
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from tests.providers import features
from tests.terraform.harness import MODULES

# These choose a type, a place or a count, and no provider is sent them.
ONLY_CHOOSE = {
    *("cpus", "memory", "accelerator_memory", "clouds", "regions", "zones", "instance_type"),
    *("max_price", "prefer", "fallbacks", "workloads", "schedulable"),
    *("cpu_speed", "cpu_vendor", "compute", "like", "reserved", "spare", "one_type"),
    *("accelerator_vendor", "compute_capability", "accelerator_total_memory"),
}
# By a pattern of `cloud shape field`, why no entry has it.
LEFT_OUT = {
    r"(\w+) \w+ \1\.adopted": "tests/adopt/test_terraform.py imports such VMs with the providers",
    r"(\w+) \w+ \1\.regions\.provider": "it is a Pulumi object, which only chooses an account",
    r"(\w+) group \1\.extra": "the modules pass on arguments for a lone VM only",
    r"\w+ group data_disks\.(retain|id|region|zone)": "a group makes and deletes its own disks",
    r"\w+ group data_disks\.from_snapshot": "it serves once, and a group makes disks for life",
    r"\w+ group (static_ip|autostop)": "a group's members come and go, and none may stop",
    r"aws group on_interruption": "an Auto Scaling group cannot stop a spot machine",
    r"\w+ vm (managed|min_count|max_count)": "only a managed group has it",
    r"(gcp|azure) any reservation\.kind=capacity-block": "that cloud has none",
    r"azure group network_tier": "a flexible scale set has no InfiniBand",
    r"azure any disk_tier=ultra": "Azure boots from no disk that fast",
    r"\w+ any arch=any": "it only chooses a type",
}


def within(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from within(inner)


def fields_of(model, prefix=""):
    """Each field's path, and `path=value` for each word that it can be."""
    for name, field in model.model_fields.items():
        if (path := prefix + name) in ONLY_CHOOSE:
            continue
        yield path
        for part in within(field.annotation):
            if get_origin(part) is Literal:
                yield from (f"{path}={word}" for word in get_args(part))
            elif get_origin(part) is None and isinstance(part, type) and issubclass(part, Form):
                yield from fields_of(part, f"{path}.")


def given_in(form, prefix=""):
    for name, value in form:
        if name in form.model_fields_set:
            yield prefix + name
        yield f"{prefix}{name}={value}"
        several = value.values() if isinstance(value, dict) else value
        for inner in several if isinstance(value, dict | tuple) else [value]:
            if isinstance(inner, Form):
                yield from given_in(inner, f"{prefix}{name}.")


def gaps(cloud):
    """A managed group is made by other code than a VM, so each field needs both."""
    manifest, covered = features.manifest_for(cloud), set()
    for section, kind in (("machines", MachineEntry), ("fleets", FleetEntry)):
        for fields in manifest[section].values():
            entry = kind.parse(manifest["defaults"] | fields)
            forms = [it for it in vars(entry).values() if isinstance(it, Form)]
            shapes = ("any", "group" if fields.get("managed") else "vm")
            covered |= {(shape, it) for form in forms for it in given_in(form) for shape in shapes}
    others = set(features.CLOUDS) - {cloud}
    paths = (
        path for model in (MachineSpec, MachineOptions, FleetSpec) for path in fields_of(model)
    )
    return [
        f"{cloud} {shape} {path}"
        for path in paths
        if path.partition(".")[0] not in others
        for shape in (["any"] if "=" in path else ["vm", "group"])
        if (shape, path) not in covered
    ]


@pytest.mark.parametrize("cloud", features.CLOUDS)
def test_every_field_is_on_a_vm_and_in_a_managed_group_or_has_a_reason(cloud):
    unexplained = [gap for gap in gaps(cloud) if not any(re.fullmatch(it, gap) for it in LEFT_OUT)]
    assert unexplained == [], "Give each to an entry in tests/providers/features.py."


def test_every_reason_is_still_needed():
    found = [gap for cloud in features.CLOUDS for gap in gaps(cloud)]
    assert [it for it in LEFT_OUT if not any(re.fullmatch(it, gap) for gap in found)] == []


@pytest.mark.parametrize("cloud", features.CLOUDS)
def test_every_extra_argument_of_a_module_is_given(cloud):
    used = re.findall(r"local\.extra\.(\w+)", (MODULES / cloud / "main.tf").read_text())
    assert set(used) == features.EXTRA[cloud].keys()
