"""Sizing 10,000 replicas against the whole catalog, in 100 sizes and all different."""

import random
import time

from _support import figure, report

from provider_lib.capacity import FleetSpec, size_fleet

REPLICAS = 10_000


def fleet_of(shapes: int, with_accelerators: bool) -> FleetSpec:
    chance = random.Random(shapes)
    workloads = {
        f"job{number}": {
            "replicas": REPLICAS // shapes,
            "cpu": f"{chance.randint(100, 4000)}m",
            "memory": f"{chance.randint(128, 16384)}Mi",
            "accelerators": chance.choice([0, 0.1, 0.25, 0.33, 0.5, 1, 2]) * with_accelerators,
        }
        for number in range(shapes)
    }
    return FleetSpec(workloads=workloads, schedulable=0.9)


def seconds_to_size(shapes: int, spec: dict[str, str]) -> float:
    fleet = fleet_of(shapes, bool(spec))
    start = time.perf_counter()
    sizing = size_fleet(fleet, spec)
    elapsed = time.perf_counter() - start
    assert sum(row.machines * sum(row.replicas.values()) for row in sizing.packing) == REPLICAS
    return elapsed


if __name__ == "__main__":
    specs = {}, {"accelerators": "any-gpu"}
    slowest = max(seconds_to_size(shapes, spec) for shapes in (100, REPLICAS) for spec in specs)
    report(figure(f"{REPLICAS:,} replicas, slowest", slowest, "s", at_most=2))
