"""`vmfit doctor` in all open regions of three clouds, on loopback with 200 ms on each call.

The replies are as long as the catalog makes them, and the servers share the machine's cores.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from _support import REPO, Usage, figure, measured, report

sys.path.insert(0, str(REPO))

from provider_lib.catalog import CloudCatalog, MachineType, Offer, Trait, default_catalog
from provider_lib.clouds import CLOUDS, cloud_named
from tests.readers.fakes import Accounts, loopback_accounts
from tests.support import SSH_KEY

DELAY_SECONDS = 0.2
# Our guesses at how much else a real reply holds.
OTHER_EC2_QUOTAS, CAPABILITIES_OF_A_SKU = 1_200, 25

MANIFEST = f"""
defaults: {{ssh_public_key: {SSH_KEY}}}
machines: {{web: {{cpus: 2+}}, trainer: {{accelerators: T4}}}}
"""


def offers_of(catalog: CloudCatalog) -> Iterator[tuple[MachineType, Offer]]:
    return ((it, offer) for it in catalog.types.values() for offer in catalog.offers(it.key))


def zones_of(catalog: CloudCatalog) -> dict[str, Any]:
    return {name: region.zones for name, region in catalog.regions.items()}


def stock(accounts: Accounts) -> None:
    aws, gcp, azure = accounts.aws, accounts.gcp, accounts.azure
    of = {cloud: default_catalog().cloud(cloud) for cloud in CLOUDS}
    aws.zones, aws.not_opted_in = zones_of(of["aws"]), []
    aws.quotas = [(f"L-{at}", f"Running Dedicated {at} Hosts", 0) for at in range(OTHER_EC2_QUOTAS)]
    aws.quotas.append(("L-DB2E81BA", "Running On-Demand G and VT instances", 0))
    for machine, offer in offers_of(of["aws"]):
        aws.offerings[offer.region] += [(machine.name, zone) for zone in offer.zones]

    gcp.zones, gcp.global_quotas = zones_of(of["gcp"]), {"GPUS_ALL_REGIONS": (1, 0)}
    for machine, offer in offers_of(of["gcp"]):
        gcp.quotas[cloud_named("gcp").quotas.quota_group(machine) or "INSTANCES"] = (24, 0)
        for zone in offer.zones:
            if Trait.TPU in machine.traits:
                gcp.tpus[zone].append(machine.name.removeprefix("tpu-"))
            elif Trait.ATTACHED in machine.traits:
                gcp.cards[zone] = [("nvidia-tesla-t4", 4)]
            else:
                gcp.machine_types[zone].append(machine.name)

    azure.skus = {name: [] for name in of["azure"].regions}
    listed = [
        {"name": f"SomeCapability{at}", "value": "True"} for at in range(CAPABILITIES_OF_A_SKU)
    ]
    for machine, offer in offers_of(of["azure"]):
        azure.usages[cloud_named("azure").quotas.quota_group(machine)] = (10, 0)
        sku = azure.sku(machine.name, offer.region, offer.zones)
        azure.skus[offer.region].append(sku | {"capabilities": listed})


def doctor(folder: Path, environment: dict[str, str]) -> Usage:
    (folder / "machines.yaml").write_text(MANIFEST, encoding="utf-8")
    programs = Path(sys.executable).parent
    environment = environment | {
        "PATH": os.pathsep.join([str(programs), os.defpath]),
        "PULUMI_BACKEND_URL": folder.as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    }
    usage = measured([programs / "vmfit", "doctor", "--json", "--deadline=5m"], environment, folder)
    unanswered = [one for one in json.loads(usage.stdout)["checks"] if one["status"] == "unknown"]
    assert not unanswered, unanswered[0]
    return usage


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, loopback_accounts(Path(folder)) as accounts:
        stock(accounts)
        fakes = (accounts.aws, accounts.gcp, accounts.azure)
        for fake in fakes:
            fake.delay_seconds = DELAY_SECONDS
        usage = doctor(Path(folder), accounts.environment)
    asked = (
        accounts.aws.requests("ec2:DescribeVpcs"),
        accounts.gcp.requests("compute.regions.get"),
        accounts.azure.requests("microsoft.compute/skus/read"),
    )
    assert all(asked)
    regions, calls = sum(map(len, asked)), sum(len(fake.calls) for fake in fakes)
    measure = f"`doctor`, {regions} regions, {calls} calls"
    report(figure(measure, usage.seconds, "s", at_most=10))


if __name__ == "__main__":
    main()
