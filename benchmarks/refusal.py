"""A spec that some cloud refuses, in a running process: every reason, and priced suggestions."""

import time
from statistics import median

from _support import figure, report

from provider_lib import resolve

WARM_UP = {"accelerators": "L40S:3"}
SPECS = [
    {"accelerators": "A100:1", "cpus": "8+"},
    {"accelerators": "H100:1"},
    {"accelerators": "V100:1", "cpus": "16+"},
    {"accelerators": "K80"},
    {"accelerators": "T4:3"},
    {"accelerators": "T4", "disk_size": 10},
    {"accelerators": "A100:8", "regions": "africa"},
    {"instance_type": "n2-standard-2", "disk_tier": "ultra"},
    {"instance_type": "Standard_D8_v5", "disk_tier": "high"},
    {"cpus": 8, "memory": "2000+"},
    {"cpus": "64+", "max_price": 0.5},
    {"cpus": 2, "disk_iops": 200_000},
]


def milliseconds_to_refuse(spec: dict[str, object]) -> float:
    start = time.perf_counter()
    refusals = resolve(spec).to_dict()["refusals"]
    elapsed = time.perf_counter() - start
    assert any(refusal["suggestions"] for refusal in refusals), spec
    return elapsed * 1000


milliseconds_to_refuse(WARM_UP)
times = [milliseconds_to_refuse(spec) for spec in SPECS]
report(figure("A refusal with suggestions", median(times), "ms", at_most=30))
