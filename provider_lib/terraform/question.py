"""What a module in a team's own root asks for, as its pin shows it in a saved plan."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from provider_lib.clouds import cloud_named
from provider_lib.errors import SpecError, VmfitError
from provider_lib.spec.access import STAND_IN_KEY
from provider_lib.spec.entries import FleetEntry, MachineEntry
from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.form import is_blank
from provider_lib.spec.machine import SPEC_FIELDS, MachineSpec
from provider_lib.spec.options import OPTION_FIELDS, MachineOptions
from provider_lib.spec.references import COMPUTED_ID, Reference
from provider_lib.terraform import FORMAT
from provider_lib.terraform.interface import MODULE_CLOUDS
from provider_lib.terraform.pins import from_line, is_ours
from provider_lib.terraform.placements_file import Entry

GIVEN = "given"
# These hold the place of references, which the module puts in. No cloud is sent them.
STAND_INS = {
    "ssh_public_key": STAND_IN_KEY,
    "allow_from": "0.255.255.254/31",
}
_DISKS = "data_disks."
_UNKNOWN = "unknown"


@dataclass(frozen=True)
class Question:
    module: str
    """The call's address."""
    key: str
    file: str
    workspace: str
    asked: dict[str, Any]
    given: dict[str, str]
    provider_region: str | None = None

    @property
    def name(self) -> str:
        """What commands call it: names and keys may change, and `moved` follows an address."""
        return self.module.removeprefix("module.")

    @property
    def cloud(self) -> str:
        return MODULE_CLOUDS[self.asked["module"]]

    @property
    def positions(self) -> list[int]:
        """Where in `data_disks` each disk is. A null holds the place of one that is removed."""
        disks = self.asked.get("data_disks")
        listed = disks if isinstance(disks, list) else [disks]
        return [position for position, disk in enumerate(listed) if not is_blank(disk)]

    def completed_by(self, earlier: "Question | Entry | None") -> "Question":
        """With what this plan does not show taken from an earlier plan, or from the file."""
        given = earlier.given if earlier else {}
        region = self.provider_region
        if earlier and region in (None, _UNKNOWN):
            region = earlier.provider_region or region
        facts = {p: given.get(p, it) if it == _UNKNOWN else it for p, it in self.given.items()}
        # An id that has once been unknown stays a reference, or its apply would stale the file.
        for path in filter(lambda path: path.startswith(_DISKS), facts):
            if _UNKNOWN in (self.given[path], given.get(path)) or given.get(path) == GIVEN:
                facts[path] = GIVEN
        return replace(self, given=facts, provider_region=region)

    @property
    def facts(self) -> dict[str, str]:
        """What is unknown until the apply counts as given."""
        return {path: GIVEN if fact == _UNKNOWN else fact for path, fact in self.given.items()}

    @property
    def known_region(self) -> str | None:
        return None if self.provider_region == _UNKNOWN else self.provider_region

    def entry(
        self, current_region: str | None, labels: Mapping[str, str]
    ) -> MachineEntry | FleetEntry:
        options = options_of(self.asked, self.facts, labels)
        fields = _only(self.asked, SPEC_FIELDS)
        if isinstance(fields.get("data_disks"), list):
            fields["data_disks"] = self._data_disks()
        spec = self._narrowed(MachineSpec.parse(fields), options, current_region)
        if "fleet" not in self.asked:
            return MachineEntry(spec, options, {})
        try:
            return FleetEntry(spec, options, FleetSpec.parse(self.asked["fleet"]), {})
        except SpecError as error:
            raise error.under("fleet") from None

    def _data_disks(self) -> list[Any]:
        """With the ids that the module has kept out of `asked`, which must never be unknown."""

        def id_at(path: str) -> str | None:
            fact = self.facts.get(path)
            return Reference(path) if fact == GIVEN else fact

        return [
            {
                field: id_at(f"{_DISKS}{position}.{field}") if value == COMPUTED_ID else value
                for field, value in entry.items()
            }
            if isinstance(entry, Mapping)
            else entry
            for position, entry in enumerate(self.asked["data_disks"])
        ]

    def _narrowed(
        self, spec: MachineSpec, options: MachineOptions, current_region: str | None
    ) -> MachineSpec:
        """To the module's cloud, and to its provider's region if it names no place."""
        if spec.clouds and self.cloud not in spec.clouds:
            problem = f"this module makes machines on {self.cloud}. Add it, or use another module."
            raise SpecError(problem, ("clouds",))
        here = []
        for stage, change in zip(spec.stages(), ({}, *spec.fallbacks), strict=True):
            if self.cloud in (stage.clouds or [self.cloud]):
                is_tied = stage.is_tied_to_a_place
                has_place = is_tied or stage.regions or stage.zones or options.places()
                regions = stage.regions if has_place else self._default_region(current_region)
                here.append(change | {"clouds": self.cloud, "regions": regions})
        return spec.changed(here[0] | {"fallbacks": here[1:]})

    def _default_region(self, current_region: str | None) -> str | None:
        if self.provider_region == _UNKNOWN and not current_region:
            problem = "behind depends_on, the provider's region is unknown when planning. Give it."
            raise SpecError(problem, ("regions",))
        return self.provider_region and (current_region or self.provider_region)


def options_of(
    asked: Mapping[str, Any], given: Mapping[str, str], labels: Mapping[str, str]
) -> MachineOptions:
    """Each of the team's ids is stood in for by its own path."""
    cloud = MODULE_CLOUDS[asked["module"]]
    section: dict[str, Any] = dict(asked.get(cloud, {}))
    fields: dict[str, Any] = _only(asked, OPTION_FIELDS) | {"labels": labels, cloud: section}
    for path in sorted(given):
        if path in STAND_INS:
            fields[path] = STAND_INS[path]
        elif not path.startswith(("subnet_ids.", "vpc_security_group_ids", _DISKS)):
            *parents, name = path.split(".", 3) if path.startswith("regions.") else [path]
            holder: Any = section
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[name] = {} if parents == ["regions"] else path
    if listed := _listed_subnets(given):
        if "regions" in section:
            raise SpecError(f"give these or {cloud}.regions, not both.", ("subnet_ids",))
        section["regions"] = listed
    return MachineOptions.parse(fields)


def _listed_subnets(given: Mapping[str, str]) -> dict[str, Any]:
    groups, regions = "vpc_security_group_ids", {}
    paths = (path for path in given if path.startswith("subnet_ids."))
    for path in sorted(paths, key=lambda path: (len(path), path)):
        if given[path] == GIVEN:
            raise SpecError(
                "a subnet's zone is unknown until it is made. Apply the subnets first, with "
                "-target, or give them by zone id under aws.regions.REGION.subnets.",
                ("subnet_ids",),
            )
        region, zone = given[path].split("/")
        blank = {"subnets": {}, "security_groups": groups if groups in given else None}
        regions.setdefault(region, blank)["subnets"].setdefault(zone, path)
    if groups in given and not regions:
        raise SpecError("these go with subnet_ids. Add that, or use aws.regions.", (groups,))
    return regions


def _only(fields: Mapping[str, Any], names: frozenset[str]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in names}


def questions_in(plan: Mapping[str, Any]) -> Iterator[Question]:
    """From `show -json`, which has them even if the plan failed."""
    for one in plan.get("resource_changes", ()):
        is_pin = (one["type"], one["name"]) == ("terraform_data", "pin")
        pinned = (one["change"].get("after") or {}).get("input") if is_pin else None
        if pinned and is_ours(pinned):
            module = one["module_address"]
            try:
                yield from _question(module, pinned, one["change"], plan)
            except SpecError as error:
                raise SpecError(f"{module}: {error}") from None


def _question(
    module: str, pinned: Mapping[str, Any], change: Mapping[str, Any], plan: Mapping[str, Any]
) -> Iterator[Question]:
    unknown, sensitive = (
        marks if isinstance(marks := change[name].get("input"), dict) else {}
        for name in ("after_unknown", "after_sensitive")
    )
    if unknown.get("question"):
        raise SpecError(
            "its name, spec, fleet and ports must be known when planning, and one is not. Give a "
            "plain value, or first apply what it comes from, with -target. A data disk's id may be "
            "unknown if a plain zone is beside it, and its from_snapshot if a plain region is."
        )
    if pinned["question"] is None:  # It is handed its settings, as in a generated root.
        return
    if sensitive.get("question"):
        raise SpecError(
            "its name, spec, fleet and ports are written in the placements file, and one is "
            "sensitive. If it is no secret, wrap it in nonsensitive()."
        )
    if unknown.get("given") is True:
        raise SpecError(
            "the names in its cloud's section must be known when planning, and one is not. On AWS, "
            "make each subnet with availability_zone_id and list it by that id, such as use1-az1."
        )
    fields = from_line(pinned["question"])
    if fields.pop("format") != FORMAT:
        raise VmfitError(f"{module} and this command are from different releases. Use the same.")
    given = {path: fact for path, fact in pinned["given"].items() if fact}
    given |= {path: _UNKNOWN for path, is_so in unknown.get("given", {}).items() if is_so}
    question = Question(module, **fields, given=given)
    region = pinned.get("provider_region") or None
    if unknown.get("provider_region"):
        region = _configured_region(question.cloud, plan) or _UNKNOWN
    yield replace(question, provider_region=region)


def _configured_region(cloud: str, plan: Mapping[str, Any]) -> str | None:
    """That of the root's only provider block, where it is a constant or a variable."""
    (provider,) = cloud_named(cloud).terraform.provider("")
    configs = plan["configuration"].get("provider_config", {}).values()
    match [
        one["expressions"] for one in configs if one["name"] == provider and "expressions" in one
    ]:
        case [{"region": {"constant_value": str(region)}}]:
            return region
        case [{"region": {"references": [str(reference)]}}]:
            return plan.get("variables", {}).get(reference.removeprefix("var."), {}).get("value")
    return None
