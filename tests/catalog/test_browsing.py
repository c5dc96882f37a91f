"""`vmfit catalog accelerators`, `types` and `regions`."""

import json

import pytest

from tests.docs_examples import blocks


@pytest.fixture
def listed(vmfit):
    return lambda words: json.loads(vmfit(f"catalog {words} --json").stdout)[words.split()[0]]


def test_accelerators_have_each_clouds_price_side_by_side(listed):
    (t4,) = listed("accelerators nvidia-tesla-t4:1 --region us")
    assert (t4["name"], t4["count"]) == ("T4", 1)
    assert {cloud: (one["instance_type"], one["price"]) for cloud, one in t4["clouds"].items()} == {
        "aws": ("g4dn.xlarge", 0.526),
        "azure": ("Standard_NC4as_T4_v3", 0.526),
        "gcp": ("n1-standard-1", pytest.approx(0.35 + 0.0475, abs=1e-4)),
    }
    assert [one["count"] for one in listed("accelerators l4 --cloud aws")][:4] == [
        0.125,
        0.25,
        0.5,
        1,
    ]


def test_a_missing_price_has_its_reason(vmfit):
    rows = vmfit("catalog accelerators H100:1 V100:1").stdout.splitlines()
    assert rows[1].startswith("H100:1") and rows[1].endswith("spot only")
    assert rows[2].split()[2:] == ["retired", "retired", "2.5275"]
    assert "spot only" not in vmfit("catalog accelerators H100:1 --spot").stdout


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("m6i --cpus 8", ["m6i.2xlarge"]),
        ("D8S_V5", ["Standard_D8s_v5"]),
        ("'n2-*-8' --memory 4x", ["n2-standard-8", "n2-highmem-8"]),
        ("--gpus any:1 --arch arm64 --cpus 4", ["g5g.xlarge"]),
        (
            "--gpus A10:1 --region eastus 'NV*'",
            ["Standard_NV36ads_A10_v5", "Standard_NV36adms_A10_v5"],
        ),
        ("m6i --cloud gcp", []),
    ],
)
def test_types_are_filtered_as_in_a_spec_and_the_cheapest_is_first(listed, words, names):
    assert [one["name"] for one in listed(f"types {words}")] == names


def test_regions_include_those_that_must_be_named(listed):
    access = {one["name"]: one["access"] for one in listed("regions europe '!eu' --cloud aws")}
    assert access == {"eu-central-2": "opt-in", "eu-west-2": "open"}
    prices = [(one["name"], one["price"]) for one in listed("regions us --instance-type M6I.large")]
    assert prices[0] == ("us-east-1", 0.096)
    assert prices[-1] == ("us-west-1", 0.112)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("accelerators H10", "H100"),
        ("types --gpus H10 --cpus 1000", "H100"),
        ("types --cpus lots", "cpus"),
        ("types --cloud azur", "azure"),
        ("regions europ", "europe"),
        ("regions --instance-type m6i.lage", "m6i.large"),
    ],
)
def test_a_slip_is_bad_input(vmfit, words, hint):
    assert hint in vmfit(f"catalog {words}", code=2).stderr


@pytest.mark.parametrize("words", ["accelerators", "types 'ND*'", "regions", "status"])
def test_tables_fit_80_columns(vmfit, words):
    _, *lines = vmfit(f"catalog {words}").stdout.splitlines()
    assert len(lines) > 10
    assert max(map(len, lines)) <= 80


def test_a_long_table_says_what_it_left_out(vmfit):
    assert "more. Narrow the list" in vmfit("catalog types 'tpu-*'").stdout
    assert "more. Narrow the list" not in vmfit("catalog types 'tpu-*' --all").stdout


def test_the_manuals_examples(vmfit):
    for example in blocks("docs/reference/catalog.md", "console"):
        command, *shown = example.splitlines()
        printed = vmfit(command.removeprefix("$ vmfit ")).stdout.splitlines()
        assert printed[: len(shown)] == shown
    for example in blocks("docs/reference/catalog.md", "sh", under="Browsing"):
        for line in example.splitlines():
            assert "nothing" not in vmfit(line.partition("#")[0].removeprefix("vmfit ")).stdout
