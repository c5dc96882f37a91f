"""The work for a dollar under `prefer: value`, beside SkyPilot's choice and vmfit's default."""

import json
import tempfile
from pathlib import Path
from statistics import median

from _shapes import SHAPES
from _skypilot import SkyPilot
from _support import Figure, figure, report

from provider_lib import Placement, resolve
from provider_lib.catalog import default_catalog
from provider_lib.clouds import CLOUDS, cloud_named


def per_usd(placed: Placement) -> float:
    """Of the machine's price alone, since SkyPilot does not price disks."""
    return (placed.compute or 0) / (placed.price.machine or 1)


def over_skypilot() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        answers = SkyPilot(Path(folder)).choose(SHAPES, priced=range(len(SHAPES))).stdout
    on_cpus, on_gpus = [], []
    for shape, theirs in zip(SHAPES, json.loads(answers), strict=True):
        ours = resolve(shape | {"prefer": "value"}).best
        if ours.accelerator:
            # The devices are the same, and they do the work.
            on_gpus.append(theirs["usd"] / (ours.price.machine or 1))
        else:
            their_type = default_catalog().cloud(theirs["cloud"]).types[theirs["instance_type"]]
            assert their_type.compute, their_type.name
            on_cpus.append(per_usd(ours) / (their_type.compute / theirs["usd"]))
    return [
        figure("Work per dollar, over SkyPilot", median(on_cpus), "x"),
        figure("with GPUs", median(on_gpus), "x"),
    ]


def over_standard(cloud: str) -> float:
    spec = {"cpus": 8, "clouds": cloud, "regions": cloud_named(cloud).rules.home_region}
    standard, value = (
        resolve(spec | {"prefer": prefer}).best.compute_per_usd or 0
        for prefer in ("standard", "value")
    )
    return value / standard


least_gain = min(map(over_standard, CLOUDS))
report(*over_skypilot(), figure("over `standard`, worst cloud", least_gain, "x", at_least=1.4))
