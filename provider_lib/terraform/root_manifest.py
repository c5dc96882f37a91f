"""A team's own root as the planner takes it: a manifest, with an entry for each module call."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from provider_lib.errors import SpecError
from provider_lib.project.project import Project
from provider_lib.spec.entries import FleetEntry, MachineEntry, named_fields
from provider_lib.spec.limits import Limits
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT, Manifest, parse_limits
from provider_lib.spec.policy import Policy
from provider_lib.terraform.folders import PLACEMENTS_NAME
from provider_lib.terraform.question import Question
from provider_lib.terraform.state import ModuleMachine


class _Modules(Manifest):
    def locate(self, error: SpecError, name: str | None = None) -> SpecError:
        return SpecError(f"module.{name}: {error}") if name else error.under("limits")


def manifest_of(
    questions: Mapping[str, Question],
    anchored: Mapping[str, list[ModuleMachine]],
    project: Project,
    folder: Path,
) -> Manifest:
    labels = dict.fromkeys((project.policy or Policy()).required_labels, "checked by the module")
    machines: dict[str, MachineEntry] = {}
    fleets: dict[str, FleetEntry] = {}
    for name, question in questions.items():
        region = next((one.placement.region for one in anchored.get(question.module, ())), None)
        try:
            entry = question.entry(region, labels)
            _check_zone_ids(entry, question, project)
        except SpecError as error:
            raise SpecError(f"{question.module}: {error}") from None
        if isinstance(entry, FleetEntry):
            fleets[name] = entry
        else:
            machines[name] = entry
    deployments = DEFAULT_DEPLOYMENT, (DEFAULT_DEPLOYMENT,)
    return _Modules(
        machines, fleets, _limits(questions.values(), folder), *deployments, cast(Any, None), []
    )


def _limits(questions: Iterable[Question], folder: Path) -> Limits:
    giving = [question for question in questions if "limits" in question.asked]
    for other in giving:
        if other.asked["limits"] != giving[0].asked["limits"]:
            raise SpecError(
                f"{giving[0].module} and {other.module} give different limits, which bind the "
                "whole root. Give the same, as from a local, or give them once."
            )
    try:
        fields = named_fields(giving[0].asked["limits"], Limits.model_fields) if giving else {}
        return parse_limits(str(folder / PLACEMENTS_NAME), fields)[0]
    except SpecError as error:
        raise SpecError(f"{giving[0].module}: {error.under('limits')}") from None


def _check_zone_ids(entry: MachineEntry | FleetEntry, question: Question, project: Project) -> None:
    """Where zones have ids, a subnet that is keyed by anything else would never be used."""
    cloud, known = question.cloud, project.catalog.cloud(question.cloud).regions
    for name, region in entry.options.section(cloud).regions.items():
        ids = known[name].zones if name in known else ()
        for zone in sorted(region.zones() or ()):
            if ids and re.fullmatch(rf"{name}[a-z]", zone):
                raise SpecError(
                    f"{zone} is a zone's name, which differs between accounts. Give each subnet by "
                    f"its zone id, such as {ids[0]}, or list them in subnet_ids.",
                    (cloud, "regions", name, region.network_field),
                )
