"""From runs of several benchmarks to one speed for each family.

docs/reference/speed.md gives the reasons.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import exp, log
from statistics import geometric_mean, median
from typing import NamedTuple

from provider_lib.catalog.model import MEASURED, Speed
from provider_lib.catalog.reader import CloudCatalog
from provider_lib.catalog.sources.download import FeedError
from provider_lib.catalog.sources.processors import Processor, is_throttled, sold_on, vendor_of
from provider_lib.catalog.sources.speed_runs import MOST_VCPUS, REFERENCE, Run

# Each of PassMark's scores is itself a mean of several programs. Each other measure is one.
WEIGHTS = {
    "passmark_single": 2,
    "passmark_all": 2,
    "stress_ng_best": 1,
    "redis_rps": 1,
    "web_rps": 1,
}
_LEAST_MEASURES = 3

# By design of core, each measure that is on a scale of its own there, and those that set it right.
# One thread alone has a whole core, which it keeps under load only where no other vCPU shares it.
# PassMark's Arm build is far slower than real programs are. The web figure swings with the kernel.
_RESCALED = {
    "x86, a core each": {"passmark_single": ("passmark_all", "stress_ng_best", "redis_rps")},
    "arm": dict.fromkeys(("passmark_single", "passmark_all"), ("stress_ng_best", "redis_rps")),
}
# Compute Engine hides the model of its older processors, so that two kinds share this name.
_UNNAMED = re.compile(r"Intel\(R\) Xeon\(R\) CPU @ .*")


class Sample(NamedTuple):
    """One family on one processor."""

    cloud: str
    family: str
    processor: Processor
    design: str
    is_large: bool


Ratios = dict[Sample, dict[str, float]]
"""By measure, the ratio to the reference family at the same count of vCPUs."""


def ratios_of(runs: Sequence[Run]) -> Ratios:
    """Each is the median over a sample's sizes, so that one bad run does not show."""
    reference = [run for run in runs if (run.cloud, run.machine.family) == REFERENCE]
    curves = {measure: _curve(reference, measure) for measure in WEIGHTS}
    found: dict[Sample, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        machine, vcpus = run.machine, run.machine.vcpus or 0
        x86 = "x86, a core each" if run.processor.threads_per_core == 1 else "x86, shared cores"
        design = "arm" if machine.arch == "arm64" else x86
        sample = Sample(run.cloud, machine.family, run.processor, design, vcpus > MOST_VCPUS)
        for measure, score in run.scores.items():
            if usual := _score_at(curves[measure], vcpus):
                found[sample][measure].append(score / usual)
    return {
        sample: {measure: median(ratios) for measure, ratios in by_measure.items()}
        for sample, by_measure in found.items()
        if len(by_measure) >= _LEAST_MEASURES
    }


def _curve(reference: Sequence[Run], measure: str) -> list[tuple[float, float]]:
    points = sorted(
        (run.machine.vcpus or 0, run.scores[measure]) for run in reference if measure in run.scores
    )
    if not points:
        raise FeedError(f"The benchmarks have no {measure} for {REFERENCE[1]}, their reference.")
    return points


def _score_at(curve: Sequence[tuple[float, float]], vcpus: float) -> float | None:
    """Between two of the reference's sizes, a score follows a power of the vCPUs."""
    below = max((point for point in curve if point[0] <= vcpus), default=None)
    above = min((point for point in curve if point[0] >= vcpus), default=None)
    if not (below and above) or below[0] == above[0]:
        return below and above and below[1]
    share = log(vcpus / below[0]) / log(above[0] / below[0])
    return below[1] * (above[1] / below[1]) ** share


def rescaled(ratios: Ratios) -> Ratios:
    """With every measure on the scale of all-core work, by one factor for each design of core."""
    scaled = {sample: dict(own) for sample, own in ratios.items()}
    for design, measures in _RESCALED.items():
        alike = {sample: own for sample, own in ratios.items() if sample.design == design}
        for measure, anchors in measures.items():
            having = {sample: own for sample, own in alike.items() if measure in own}
            factors = [
                geometric_mean(anchored) / own[measure]
                for sample, own in having.items()
                if (anchored := [own[name] for name in anchors if name in own])
                and not sample.is_large
            ]
            for sample in having:
                score = scaled[sample].pop(measure)
                if factors:
                    scaled[sample][measure] = score * median(factors)
    return scaled


def middle_mean(ratios: Mapping[str, float]) -> float:
    """The geometric mean, less enough weight at each end that no one measure can drag it."""
    total = sum(WEIGHTS[measure] for measure in ratios)
    cut = total * max(WEIGHTS.values()) / sum(WEIGHTS.values())
    passed = logs = 0.0
    for measure in sorted(ratios, key=ratios.__getitem__):
        start, passed = passed, passed + WEIGHTS[measure]
        logs += max(0, min(passed, total - cut) - max(start, cut)) * log(ratios[measure])
    return exp(logs / (total - 2 * cut))


def errors_without(measure: str, ratios: Ratios) -> dict[str, float]:
    """For x86 and for Arm, the median error of a measure's prediction from all the others."""
    others = {
        sample: {name: ratio for name, ratio in own.items() if name != measure}
        for sample, own in ratios.items()
    }
    predicted, errors = rescaled(others), defaultdict(list)
    for sample, own in rescaled(ratios).items():
        if measure in own and predicted[sample] and not sample.is_large:
            error = abs(middle_mean(predicted[sample]) / own[measure] - 1)
            errors[sample.design.partition(",")[0]].append(error)
    return {design: median(found) for design, found in errors.items()}


def error_report(runs: Sequence[Run]) -> Iterator[str]:
    yield "The median error of each measure, when it is left out and predicted:"
    ratios = ratios_of(runs)
    for measure in WEIGHTS:
        errors = sorted(errors_without(measure, ratios).items())
        yield f"  {measure}: {', '.join(f'{error:.0%} on {design}' for design, error in errors)}"


def measured_speeds(runs: Sequence[Run], cloud: CloudCatalog) -> dict[str, Speed]:
    """A family counts at the slowest of its processors."""
    samples = {
        sample: middle_mean(own)
        for sample, own in rescaled(ratios_of(runs)).items()
        if sample.cloud == cloud.name and own
    }
    seen = defaultdict(set)
    for run in runs:
        if run.cloud == cloud.name:
            seen[run.machine.family].add(run.processor)
    speeds = {}
    for family in {one.family for one in cloud.types.values() if not is_throttled(one)}:
        processors = [*seen[family], *sold_on(cloud.name, family)]
        if found := sorted(_figures(family, processors, samples)):
            speed, basis, processor = found[0]
            speeds[family] = Speed(None, round(speed, 2), basis, processor.model)
    return speeds


def _figures(
    family: str, processors: Sequence[Processor], samples: Mapping[Sample, float]
) -> Iterator[tuple[float, str, Processor]]:
    """For each processor, the best evidence that there is."""
    for processor in processors:
        same = {
            sample: speed
            for sample, speed in samples.items()
            if processor.model in sample.processor.model
            and processor.threads_per_core == sample.processor.threads_per_core
            and (sample.family == family or not _UNNAMED.fullmatch(processor.model))
        }
        evidence = {
            MEASURED: [one for one in same if one.family == family and not one.is_large],
            "same processor": [one for one in same if not one.is_large],
            "large sizes": list(same),
        }
        if basis := next(filter(evidence.get, evidence), None):
            named = min(one.processor for one in evidence[basis])
            yield median(same[one] for one in evidence[basis]), basis, named


def with_vendors(speeds: Mapping[str, Speed], cloud: CloudCatalog) -> dict[str, Speed]:
    """An entry for each of the cloud's families, measured or not."""
    return {
        one.family: speeds.get(one.family, Speed())._replace(cpu_vendor=vendor_of(cloud.name, one))
        for one in cloud.types.values()
    }
