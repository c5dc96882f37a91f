"""GPUs by what they can run, the spellings that people use, and a policy's allowances."""

from dataclasses import replace
from decimal import Decimal

import pytest

from provider_lib import SpecError, resolve, satisfies
from provider_lib.capacity import size_fleet
from provider_lib.catalog import default_catalog
from provider_lib.errors import NoPlacementError
from provider_lib.project.settings import parse_policy
from provider_lib.resolver import Context
from provider_lib.spec.machine import MachineSpec
from provider_lib.store.lock import Locked
from tests.planner.support import EAST, World, refusal_of, running, unwrapped, vmfit


def device(**spec):
    return str(resolve(spec).best.accelerator)


def test_24_gb_of_spot_in_europe_runs_cuda_and_a_note_names_what_is_cheaper():
    spec = {"accelerator_memory": "24+", "spot": True, "regions": "europe"}
    best = resolve(spec).best
    assert str(best.accelerator) == "L4:1"
    assert "accelerator_vendor=any allows Inferentia2, which runs no CUDA" in " ".join(best.notes)
    assert device(**spec, accelerator_vendor="any") == "Inferentia2:1"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"accelerators": "any-gpu", "clouds": "azure", "accelerator_memory": "24"}, "A10:1"),
        ({"accelerator_memory": "140+"}, "H200:8"),
        ({"accelerator_memory": "140+", "accelerator_vendor": "AMD, nvidia"}, "MI300X:8"),
        ({"accelerators": ["any:8", "MI300X:8"], "accelerator_memory": "140+"}, "MI300X:8"),
        ({"accelerator_vendor": "aws", "accelerator_memory": "32+"}, "Inferentia2:1"),
        ({"accelerator_vendor": "google"}, "tpu-v5litepod-1:1"),
        (EAST | {"compute_capability": "8.0+"}, "L4:1"),
        (EAST | {"compute_capability": 8.6}, "A10G:1"),
        ({"accelerator_total_memory": "160+", "compute_capability": "8.0"}, "A100-80GB:2"),
        (EAST | {"accelerators": "L4", "accelerator_total_memory": "90+"}, "L4:4"),
    ],
)
def test_a_device_is_chosen_by_vendor_generation_and_total_memory(spec, expected):
    assert device(**spec) == expected
    assert satisfies(resolve(spec).best, MachineSpec.parse(spec).to_dict())


@pytest.mark.parametrize(
    ("spec", "reason", "change"),
    [
        ({"clouds": "azure", "accelerator_memory": "190+"}, "by default nvidia", ["any"]),
        ({"clouds": "gcp", "accelerator_vendor": "amd"}, "is amd, which rules out", ["nvidia"]),
    ],
)
def test_a_refusal_offers_another_vendor(spec, reason, change):
    [refusal] = resolve(spec).refusals
    assert reason in refusal.reason
    assert refusal.suggestions[0].change == {"accelerator_vendor": change}


def test_a_count_that_is_given_holds_beside_a_total():
    assert not resolve({"accelerators": "L4:1", "accelerator_total_memory": "90+"}).placements
    with pytest.raises(SpecError, match=r"compute_capability: 80 .* write 8\.0\+"):
        resolve({"compute_capability": 80})


def test_what_runs_on_another_vendors_device_stays_grows_and_takes_a_larger_disk():
    spec, fleet = EAST | {"accelerator_memory": "24+"}, {"count": 1}
    world, before = World(), {"accelerator_vendor": "any"}
    world.up({"vm": spec | before}, {"f": spec | before | fleet})
    plan = world.plan({"vm": spec | {"disk_size": 300}}, {"f": spec | {"count": 2}})
    assert {one.placement.instance_type for one in plan.decisions()} == {"inf2.xlarge"}
    assert not plan.machines["vm"].change.replaces_vm


@pytest.mark.parametrize(
    ("name", "mib"),
    # As nvidia-smi shows them, in SpareCores' sc-inspector-data.
    [("L4", 23_034), ("T4", 15_360), ("A10G", 23_028), ("L40S", 46_068)],
)
def test_packing_uses_the_memory_that_the_device_has(name, mib):
    def count(replicas, each_mib):
        workloads = {"m": {"replicas": replicas, "accelerator_memory": f"{each_mib}Mi"}}
        return size_fleet({"workloads": workloads}, EAST | {"accelerators": name}).count

    assert (count(2, mib // 2), count(2, mib // 2 + 1), count(1, mib)) == (1, 2, 1)
    with pytest.raises(NoPlacementError, match=f"with {mib / 1024:.3g} GiB to use"):
        count(1, mib + 1)


def test_a_fleet_that_was_packed_to_the_label_is_never_moved(monkeypatch):
    def fleets(replicas, memory):
        workloads = {"m": {"replicas": replicas, "accelerator_memory": memory}}
        return {"f": EAST | {"accelerators": ["L4", "L40S"], "workloads": workloads}}

    worlds = World(), World()
    with monkeypatch.context() as by_the_label:
        by_the_label.setattr("provider_lib.catalog.accelerators._MEASURED_MIB", {})
        worlds[0].up(fleets=fleets(4, "6Gi"))
        worlds[1].up(fleets=fleets(1, "23Gi"))
    full = worlds[0].up(fleets=fleets(4, "6Gi")).fleets["f"]
    assert [member.change.kind for member in full.members] == ["kept", "new"]
    too_small = worlds[1].up(fleets=fleets(1, "23Gi")).fleets["f"]
    assert [member.change.kind for member in too_small.members] == ["kept"]
    assert "its workloads do not fit g6.xlarge" in too_small.sizing.notes[0]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"accelerators": "8xH100"}, {"accelerators": "H100:8"}),
        ({"accelerators": "4 x T4, 2 L4"}, {"accelerators": "T4:4,L4:2"}),
        ({"accelerators": 1}, {"accelerators": "any-gpu:1"}),
        ({"arch": "Graviton"}, {"arch": "arm64"}),
        ({"clouds": "Google, amazon"}, {"clouds": "gcp,aws"}),
    ],
)
def test_what_has_one_plain_meaning_is_read(typed, meant):
    assert MachineSpec.parse(typed) == MachineSpec.parse(meant)


def test_a_place_stands_for_its_regions():
    def regions(place):
        return {one.region for one in resolve({"regions": place}).placements}

    assert regions("Frankfurt") == {"eu-central-1", "europe-west3", "germanywestcentral"}
    assert regions("são paulo") == {"sa-east-1", "southamerica-east1", "brazilsouth"}
    with pytest.raises(SpecError, match=r"'frankfort'\. `vmfit"):
        regions("frankfort")


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--gpus A10 --cloud aws", 1, "AWS sells no A10. Try accelerators=A10G:1"),
        ("--gpus A10G --cloud azure", 1, "Azure sells no A10G. Try accelerators=A10:1"),
        ("--cpus 4 --memory 16000 --cloud azure", 1, "Try memory=16 (Standard_D4_v5"),
        ("--memory 32768+ --cpus 8 --cloud aws", 1, "Try memory=32+ (m6i.2xlarge"),
        ("--gpus L4:0.5 --cloud aws", 0, "A whole L4 is cheaper: g6.xlarge"),
        (
            "--cpus 8 --memory 16 --cloud gcp",
            0,
            "gives no regions, and this costs least in asia-so",
        ),
    ],
)
def test_hints_and_notes_point_the_right_way(flags, code, words):
    assert words in unwrapped(vmfit("resolve", *flags.split(), code=code).stdout)


def under(text):
    return Context(policy=parse_policy(text, "vmfit-policy.yaml", default_catalog()))


def test_a_policy_allows_only_its_clouds_and_regions():
    team = under("allowed_clouds: [aws, Google]\nallowed_regions: [eu, af-south-1]")
    found = resolve({"cpus": 2}, team)
    assert ({one.cloud for one in found.placements}, found.refusals) == ({"aws", "gcp"}, [])
    assert all(one.region.startswith("eu") for one in found.placements)
    assert resolve({"regions": "africa", "clouds": "aws"}, team).best.region == "af-south-1"
    for spec, words in (
        ({"clouds": "azure"}, "aws and gcp"),
        (EAST, "af-south-1, and not us-east-1"),
    ):
        assert words in resolve(spec, team).refusals[0].reason
        assert not satisfies(resolve(spec).best, spec, team)


def test_a_policys_price_cap_binds_new_machines_and_leaves_what_runs():
    team = under("max_hourly_price: $0.30")
    assert team.policy.max_hourly_price == Decimal("0.30")
    spec = EAST | {"cpus": 8, "memory": "32+"}
    assert "The policy's max_hourly_price is $0.3/h" in resolve(spec, team).refusals[0].reason
    assert not resolve(spec | {"max_price": 5}, team).placements
    world, placed = running(spec)
    world.context = team
    assert world.machine(spec).change.kind == "kept"
    assert world.machine(spec | {"disk_size": 200}).placement.instance_type == placed.instance_type
    assert "max_hourly_price" in refusal_of(world.plan({"vm": spec | {"cpus": 16}}))
    only_locked = replace(World(context=team), locked=Locked(world.locked.machines))
    assert "max_hourly_price" in refusal_of(only_locked.plan({"vm": spec}))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("barred_regions: ['!eu']", "List it under allowed_regions"),
        ("allowed_regions: [eurpoe]", "Did you mean europe"),
        ("allowed_clouds: [oracle]", "unknown cloud 'oracle'"),
        ("allowed_types: [m6i*]", r"'allowed_types'\.(?!.*Did you mean barred)"),
        ("barred_clouds: [aws]", r"'barred_clouds'\.(?!.*Did you mean allowed)"),
    ],
)
def test_a_slip_in_a_policy_never_suggests_its_opposite(text, words):
    with pytest.raises(SpecError, match=words):
        under(text)
