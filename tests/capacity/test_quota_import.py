"""The listings have the fields that each cloud's command prints, and amounts of our own."""

import json

import pytest
import yaml
from click.testing import CliRunner

from provider_lib import resolve
from provider_lib.capacity import Ledger
from provider_lib.cli.main import main


def aws(values, region="us-east-1"):
    arn = f"arn:aws:servicequotas:{region}:123456789012:ec2/L-0000"
    return {
        "Quotas": [
            {"ServiceCode": "ec2", "QuotaArn": arn, "QuotaName": name, "Value": value}
            for name, value in values.items()
        ]
    }


def gcp(values):
    quotas = [{"limit": limit, "metric": name, "usage": 4.0} for name, limit in values.items()]
    return {"kind": "compute#region", "name": "us-central1", "quotas": quotas}


AWS = aws(
    {
        "Running On-Demand Standard (A, C, D, H, I, M, R, T, Z) instances": 64.0,
        "Running On-Demand G and VT instances": 8.0,
        "Running On-Demand Inf instances": 4.0,
        "Running On-Demand High Memory instances": 0.0,
        "All G and VT Spot Instance Requests": 0.0,
        "All P4, P3 and P2 Spot Instance Requests": 96.0,
        "Running On-Demand m6i.large instances": 1.0,  # Of old, and in machines.
        "Running Dedicated m5 Hosts": 2.0,
        "EC2-VPC Elastic IPs": 5.0,
    }
)
GCP = gcp(
    {
        **{"CPUS": 24.0, "N2_CPUS": 8.0, "E2_CPUS": 2.0, "A2_CPUS": 0.0, "C2_CPUS": -1.0},
        **{"PREEMPTIBLE_CPUS": 0.0, "COMMITTED_CPUS": 0.0, "INSTANCES": 100.0},
        **{"NVIDIA_T4_GPUS": 1.0, "PREEMPTIBLE_NVIDIA_T4_GPUS": 2.0, "NVIDIA_T4_VWS_GPUS": 0.0},
        **{"NVIDIA_A100_GPUS": 3.0, "NVIDIA_A100_80GB_GPUS": 0.0, "SSD_TOTAL_GB": 500.0},
    }
)
AZURE = [
    {"currentValue": "2", "limit": limit, "name": {"value": name}, "unit": "Count"}
    for name, limit in {
        "availabilitySets": "2500",
        "cores": "20",
        "lowPriorityCores": "6",
        "virtualMachines": "25000",
        "standardDSv5Family": "10",
        "Standard NCASv3_T4 Family": "4",
        "basicAFamily": "10",
    }.items()
]


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*listings, flags=("--json",), code=0):
        for number, listing in enumerate(listings):
            text = listing if isinstance(listing, str) else json.dumps(listing, indent=2)
            (tmp_path / f"{number}.json").write_text(f"\ufeff{text}", newline="\r\n")
        files = [f"{number}.json" for number in range(len(listings))]
        result = CliRunner().invoke(main, ["quotas", "import", *files, *flags])
        assert result.exit_code == code, result.output
        return result

    return run


def most_machines(ledger, **spec):
    placement = resolve({"regions": ["us-east-1", "us-central1", "eastus"]} | spec).best
    return next(count for count in range(200) if ledger.objection(placement, count + 1))


def test_each_clouds_listing_limits_the_types_that_it_covers(imported):
    result = imported(AWS, GCP, AZURE, flags=["--region", "eastus"])
    ledger = Ledger(yaml.safe_load(result.stdout)["limits"])
    expected = {
        ("m6i.large", False): 32,
        ("i4i.large", False): 32,
        ("inf2.xlarge", False): 1,
        ("g4dn.xlarge", False): 2,
        ("g4dn.xlarge", True): 0,
        ("p4d.24xlarge", True): 1,
        ("n2-standard-2", False): 4,
        ("n2-standard-2", True): 4,  # With no preemptible quota, spot draws on the standard one.
        ("e2-standard-2", False): 12,  # E2 shares N1's pool.
        ("c2-standard-4", False): 100,
        ("a2-highgpu-1g", False): 3,  # A2 needs only its GPU quota.
        ("a2-ultragpu-1g", False): 0,
        ("Standard_D2s_v5", False): 5,
        ("Standard_E2s_v5", False): 10,
        ("Standard_D2s_v5", True): 3,
        ("Standard_NC4as_T4_v3", False): 1,
    }
    found = {key: most_machines(ledger, instance_type=key[0], spot=key[1]) for key in expected}
    assert found == expected
    t4s = [most_machines(ledger, clouds="gcp", accelerators="T4", spot=on) for on in (False, True)]
    assert t4s == [1, 2]
    assert "2.json: left out 1 for families not in the catalog" in result.stderr


def test_spot_has_its_own_pool_on_gcp_once_one_is_granted(imported):
    ledger = Ledger(
        json.loads(imported(gcp({"N2_CPUS": 8, "PREEMPTIBLE_CPUS": 20})).stdout)["limits"]
    )
    assert most_machines(ledger, instance_type="n2-standard-2") == 4
    assert most_machines(ledger, instance_type="n2-standard-2", spot=True) == 10


def test_usage_is_subtracted_on_request(imported):
    result = imported(gcp({"CPUS": 24, "N2_CPUS": 2}), AWS, flags=["--json", "--less-usage"])
    quotas = json.loads(result.stdout)["limits"]["quotas"]
    assert [quota["vcpus"] for quota in quotas if quota["cloud"] == "gcp"] == [20, 0]
    assert "1.json gives no usage" in result.stderr


def test_the_deployments_own_machines_are_not_subtracted_as_usage(imported, tmp_path):
    manifest = "machines: {web: {instance_type: n2-standard-2, regions: us-central1}}"
    (tmp_path / "machines.yaml").write_text(manifest)
    assert CliRunner().invoke(main, ["lock"]).exit_code == 0
    result = imported(gcp({"CPUS": 16, "N2_CPUS": 16}), flags=["--json", "--less-usage"])
    quotas = json.loads(result.stdout)["limits"]["quotas"]
    assert sorted(quota["vcpus"] for quota in quotas) == [16 - 4, 16 - (4 - 2)]

    mistyped = ["quotas", "import", "0.json", "--less-usage", "--deployment", "prod"]
    assert "no deployment 'prod'. Give default." in CliRunner().invoke(main, mistyped).stderr


def test_a_quota_file_keeps_its_other_regions(imported, tmp_path):
    for region, value in (("us-east-1", 8), ("eu-west-1", 16), ("us-east-1", 32)):
        listing = aws({"Running On-Demand P instances": value}, region)
        imported(listing, flags=["--out", "quotas.yaml"])
    saved = yaml.safe_load((tmp_path / "quotas.yaml").read_text())["quotas"]
    assert {quota["region"]: quota["vcpus"] for quota in saved} == {
        "eu-west-1": 16,
        "us-east-1": 32,
    }


def test_another_file_is_never_overwritten(imported, tmp_path):
    (tmp_path / "machines.yaml").write_text("machines: {web: {}}")
    imported(AWS, flags=["--out", "machines.yaml"], code=2)
    assert (tmp_path / "machines.yaml").read_text() == "machines: {web: {}}"


@pytest.mark.parametrize(
    ("listings", "message"),
    [
        ([AZURE], "0.json: it does not say which region it is for. Add --region."),
        ([{"Quotas": []}], "az vm list-usage --location REGION"),
        (["Name  Limit\nCores  10"], "lists no quota for machines"),
        ([gcp({"CPUS": "lots"})], "the limit of CPUS is 'lots'"),
        ([gcp({"CPUS": None})], "CPUS has no limit"),
        ([gcp({"CPUS": 8}) | {"name": "us-*"}], "not a glob"),
        ([gcp({"CPUS": 8}), gcp({"CPUS": 9})], "two amounts for the same quota"),
        (['{"Quotas": ['], "0.json:2: not valid YAML or JSON"),
    ],
)
def test_a_listing_that_cannot_be_used_is_refused(imported, listings, message):
    assert message in imported(*listings, code=2).stderr
