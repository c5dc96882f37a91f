"""Choosing by speed: the fields, `like`, `prefer: value` and the chart."""

import json
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from provider_lib import MachineSpec, SpecError, resolve, satisfies
from provider_lib.resolver import Veto, candidates
from provider_lib.spec.policy import Policy
from tests.docs_examples import blocks
from tests.planner.support import unwrapped, vmfit
from tests.resolver.frozen import CONTEXT
from tests.support import REPO

HOMES = {"aws": "us-east-1", "azure": "eastus", "gcp": "us-central1"}
EAST = {"regions": "us-east-1"}
SVG = "{http://www.w3.org/2000/svg}"


def best(context=CONTEXT, **spec):
    return resolve(spec, context).best


@pytest.mark.parametrize("region", HOMES.values())
def test_value_gives_far_more_work_for_a_dollar_at_home(region):
    standard, value = (best(cpus="8+", regions=region, prefer=one) for one in ("standard", "value"))
    assert value.vcpus == 8
    assert value.compute / value.price.total >= 1.4 * standard.compute / standard.price.total


@pytest.mark.parametrize("gpus", ["T4", "L4", "A100:8", "any"])
def test_value_does_not_pay_for_a_faster_cpu_beside_a_gpu(gpus):
    value = resolve({"accelerators": gpus, "prefer": "value"})
    assert value.placements == resolve({"accelerators": gpus}).placements


def test_failover_reads_on_down_the_line_of_value_and_then_takes_the_rest():
    spec = EAST | {"cpus": "8-16", "prefer": "value"}
    line = list(candidates(spec, one_per_type=True))
    weighed = [one for one in line if one.vcpus == 8 and one.compute]
    values = [one.compute / one.price.total for one in weighed]
    assert line[: len(weighed)] == weighed and values == sorted(values, reverse=True)
    assert line[len(weighed)].family in ("m6i", "c6i", "r6i")
    assert len(line) == len(list(candidates(spec | {"prefer": "standard"}, one_per_type=True)))
    gone = {line[0].instance_type, "m6i.2xlarge", "r6i.2xlarge"}
    veto = Veto("out", lambda one: "Out." if one.machine.name in gone else None)
    assert best(replace(CONTEXT, vetoes=(veto,)), **spec) == line[1]


def test_a_policy_sets_the_preference_that_a_spec_leaves_out():
    team = replace(CONTEXT, policy=Policy.parse({"prefer": "Value"}))
    assert best(team, cpus=8, **EAST) == best(cpus=8, prefer="value", **EAST)
    stored = MachineSpec(cpus=8, prefer="standard", **EAST).to_dict()
    assert best(team, **stored).instance_type == "m6i.2xlarge"


@pytest.mark.parametrize("floor", [{"cpu_speed": "0.01+"}, {"compute": 0.01}])
def test_a_type_with_no_known_speed_passes_no_floor(floor):
    (refusal,) = resolve({"instance_type": "t3.large", **floor}).refusals
    assert "t3.large has no known speed" in refusal.reason
    assert dict.fromkeys(floor) in [one.change for one in refusal.suggestions]
    assert not satisfies(best(instance_type="t3.large"), floor)


def test_a_placement_says_null_for_what_is_unknown():
    placed = best(instance_type="e2-medium").to_dict()
    assert [placed[name] for name in ("cpu_speed", "compute", "cpu_vendor")] == [None] * 3


def test_a_speed_that_is_not_sold_has_a_priced_way_out_and_a_fallback():
    spec = EAST | {"cpu_speed": "9+"}
    way_out = resolve(spec).refusals[0].suggestions[0]
    assert (way_out.change, "$" in way_out.text) == ({"cpu_speed": "2.8+"}, True)
    placed = best(**spec, fallbacks=[{"cpu_speed": None, "cpu_vendor": "ARM"}])
    assert (placed.fallback, placed.arch) == (1, "arm64")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"like": "m5.2xlarg"}, "like: unknown instance type 'm5.2xlarg'. Did you mean m5.2xlarge"),
        ({"fallbacks": [{"like": "D8s_v5"}]}, r"\[0\].like: .* Did you mean Standard_D8s_v5"),
        ({"cpu_vendor": "intle"}, "cpu_vendor.* Did you mean intel"),
        ({"cpu_speed": "fast"}, r"cpu_speed: cannot read 'fast'. Write it as 1.5\+"),
        ({"compute": "0+"}, "compute: '0.' must be above zero"),
    ],
)
def test_bad_input(spec, message):
    with pytest.raises(SpecError, match=message):
        resolve(spec)


@pytest.mark.parametrize(
    ("spec", "means"),
    [
        ({"like": " M6I.2xlarge"}, {"compute": "8+", "memory": "32+"}),
        ({"like": "m6i.2xlarge", "memory": 16}, {"compute": "8+", "memory": 16}),
        ({"like": "m6i.2xlarge", "cpus": 2}, {"cpus": 2, "memory": "32+"}),
        ({"like": "m6i.2xlarge", "arch": "any"}, {"compute": 8, "memory": "32+", "arch": "any"}),
        ({"like": "m6id.large"}, {"compute": "2+", "memory": "8+", "local_disk": "109+"}),
        ({"like": "t4g.xlarge"}, {"cpus": "4+", "memory": "16+", "arch": "arm64"}),
        ({"like": "t4g.large", "cpu_vendor": "amd"}, {"memory": "8+", "cpu_vendor": "amd"}),
        ({"like": "g2-standard-4", "compute": 1}, {"compute": 1, "memory": "16+", "gpus": "L4:1+"}),
        ({"like": "m6i.2xlarge", "instance_type": "c5.large"}, {"instance_type": "c5.large"}),
    ],
)
def test_like_gives_each_clouds_cheapest_match(spec, means):
    def answers(fields):
        return [(one.place, one.instance_type, one.price) for one in resolve(fields).placements]

    means = {key.replace("gpus", "accelerators"): value for key, value in means.items()}
    assert answers(spec) == answers(means | {"prefer": "cheapest"}) != []
    assert all(satisfies(one.to_dict(), spec) for one in resolve(spec).placements)
    assert not satisfies(best(instance_type="t3.nano"), spec)


def test_a_way_out_can_drop_a_part_of_like():
    spec = MachineSpec(like="g4dn.xlarge", clouds="azure")
    change = resolve(spec).refusals[0].suggestions[0].change
    assert resolve(spec.changed(change)).best.instance_type == "Standard_NC4as_T4_v3"


@pytest.mark.parametrize(
    ("spec", "first_ways"),
    [
        ({"accelerators": "H100:2", "clouds": "aws"}, ["H100:8", "H100:1", "H200:8"]),
        ({"accelerators": "A100", "clouds": "aws"}, ["A100:8", "A100-80GB:8", "L40S:1"]),
        ({"accelerators": "B200:8", "clouds": "gcp"}, ["H100:8"]),
        ({"accelerators": "H200:8", "regions": "eu-west-2"}, ["H200:8", "H100:8"]),
        ({"accelerators": "H200:1", "regions": "eu-west-2"}, ["H200:8", "H100:1"]),
    ],
)
def test_a_flagship_gpu_gives_way_to_itself_and_then_to_its_class(spec, first_ways):
    (refusal,) = resolve(spec).refusals
    changed = (MachineSpec(**spec).changed(one.change) for one in refusal.suggestions)
    offered = [str(resolve(one).best.accelerator) for one in changed]
    assert offered[: len(first_ways)] == first_ways


def test_resolve_shows_the_speed_and_says_when_value_would_do_much_better():
    flags = ("resolve", "--cpus", "8", "--region", "us-east-1")
    shown = vmfit(*flags).stdout
    assert "speed 1.00" in shown and "work/$ 20.1" in shown  # 8 / ($0.384 + $0.0144)
    assert "\n--prefer value does 2.4x the work/$: c8a.2xlarge, $0.45/h.\n" in shown
    explained = unwrapped(vmfit(*flags, "--prefer", "value", "--explain").stdout)
    assert "--prefer value does" not in explained
    assert "prefer=value takes the most compute" in explained
    assert "--prefer" not in vmfit("resolve", "--instance-type", "m5a.large").stdout


def test_the_pages_commands_run_and_draw_its_chart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script,) = blocks("docs/reference/speed.md", "sh")
    for command in script.splitlines():
        assert "$" in vmfit(*shlex.split(command, comments=True)[1:]).stdout
    assert (tmp_path / "chart.svg").read_text() == (REPO / "docs/reference/chart.svg").read_text()


def test_the_chart_has_each_type_the_choice_and_the_frontier(tmp_path):
    spec = {"cpus": "4", "regions": "us-east-1,us-central1", "data_disks": [{"mount": "/a"}]}
    flags = ("--cpus=4", f"--region={spec['regions']}", "--data-disk=mount=/a", "--json")
    result = vmfit("resolve", *flags, "--chart", tmp_path / "c.svg")
    svg = ElementTree.parse(tmp_path / "c.svg")

    def spots(*classes):
        dots = (one for one in svg.iter(f"{SVG}circle") if one.get("class") in classes)
        return {(one.findtext(f"{SVG}title") or one.get("cy")).split()[0]: one for one in dots}

    def at(dot):
        return float(dot.get("cx")), float(dot.get("cy"))

    dots = {name: at(dot) for name, dot in spots("aws", "gcp").items()}
    line = candidates(spec, one_per_type=True)
    assert dots.keys() == {one.instance_type for one in line if one.compute}
    chosen = [one["instance_type"] for one in json.loads(result.stdout)["placements"]]
    assert set(map(at, spots("choice").values())) == {dots[name] for name in chosen}
    path = svg.find(f"{SVG}path[@id='frontier']").get("d")
    corners = [tuple(map(float, step.replace("V", " ").split())) for step in path[1:].split("H")]
    assert set(corners) <= {*dots.values()}
    assert all(any(x <= dot[0] and y <= dot[1] for x, y in corners) for dot in dots.values())


def test_a_chart_needs_an_svg_and_something_to_draw(tmp_path):
    assert "the ending .svg" in vmfit("resolve", "--chart", tmp_path / "c.png", code=2).stderr
    result = vmfit("resolve", "--instance-type", "t3.large", "--chart", tmp_path / "c.svg")
    assert "was not written" in result.stderr
    assert not list(tmp_path.iterdir())
