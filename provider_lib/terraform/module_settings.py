"""`ModuleSettings`: what one call of a module makes, and the settings that the module is handed."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Self

from provider_lib.clouds import boot, cloud_named
from provider_lib.clouds.changes import option_values
from provider_lib.clouds.disk_marks import Whose
from provider_lib.clouds.groups import Members
from provider_lib.clouds.names import digest
from provider_lib.clouds.request import LaunchRequest
from provider_lib.placement import Placement
from provider_lib.planner.decisions import Decision, FleetDecision, total_of
from provider_lib.spec.fleet import member_name
from provider_lib.spec.options import MachineOptions
from provider_lib.store.keys import member_key
from provider_lib.terraform import FORMAT

GROUP = "group"


@dataclass(frozen=True, kw_only=True)
class _Request(LaunchRequest):
    """Its labels follow a new name. Its resources' names cannot, as that would replace them."""

    first_name: str
    first_fleet: str | None

    def name_of(self, role: str, *distinctions: object) -> str:
        parts = self.first_name, self.scope, self.placement, self.options, self.first_fleet
        return LaunchRequest(*parts).name_of(role, *distinctions)


@dataclass(frozen=True)
class ModuleSettings:
    name: str
    first_name: str
    """The name that it was made with."""
    placement: Placement
    """The machine's, or what a fleet's new members are made like."""
    members: Mapping[int, Placement]
    """By number. A lone machine is number 0, and a managed group has none."""
    is_fleet: bool = False
    cluster: bool = False
    group: Members | None = None
    sizing: Mapping[str, Any] = field(default_factory=dict)
    kept_ids: tuple[str, ...] = ()
    boot_versions: Mapping[str, str] = field(default_factory=dict)
    """By number. The newest for any other."""
    must_start: frozenset[str] = frozenset()

    @classmethod
    def of(cls, decision: Decision | FleetDecision) -> Self:
        names = decision.name, decision.name
        if isinstance(decision, Decision):
            return cls(
                *names,
                decision.placement,
                {0: decision.placement},
                kept_ids=decision.kept_ids,
                boot_versions={"0": decision.boot_version},
                must_start=frozenset(["0"] if decision.must_start else []),
            )
        sizing = decision.sizing.to_dict()
        numbered = [(GROUP, decision.template)] if decision.managed else enumerate(decision.members)
        return cls(
            *names,
            decision.placement,
            dict(enumerate(member.placement for member in decision.members)),
            is_fleet=True,
            kept_ids=decision.template.kept_ids,
            boot_versions={str(number): one.boot_version for number, one in numbered},
            must_start=frozenset(
                str(number) for number, one in enumerate(decision.members) if one.must_start
            ),
            cluster=decision.fleet.cluster,
            group=decision.group_members if decision.managed else None,
            sizing={name: sizing[name] for name in ("shares", "waiting", "idle")},
        )

    @property
    def module(self) -> str:
        return cloud_named(self.placement.cloud).terraform.module_for(self.placement)

    def request(self, scope: str, options: MachineOptions, number: str = GROUP) -> LaunchRequest:
        """For one machine, or by default for what the whole has once."""
        names = [self.name, self.first_name]
        fleet, first_fleet = names if self.is_fleet else (None, None)
        placed = self.placement if number == GROUP else self.members[int(number)]
        if self.is_fleet and number != GROUP:
            names = [member_name(name, int(number)) for name in names]
        parts = names[0], scope, placed, options, fleet, self.cluster, self.kept_ids
        version = self.boot_versions.get(number, boot.VERSION)
        starts = number in self.must_start
        is_member = self.is_fleet and number != GROUP
        key = member_key(self.name, int(number)) if is_member else self.name
        firsts = {"first_name": names[1], "first_fleet": first_fleet}
        whose = Whose.of(deployment_scope(scope), key)
        return _Request(*parts, version, starts, whose=whose, **firsts)

    def settings(
        self, scope: str, options: MachineOptions, held: Mapping[int, MachineOptions] | None = None
    ) -> dict[str, Any]:
        """All that the module reads. `scope` keeps the resources' names apart from others'.

        The members in `held` keep the options that are there.
        """
        cloud, whole = cloud_named(self.placement.cloud), self.request(scope, options)
        held = {n: its for n, its in (held or {}).items() if n in self.members and its != options}
        shared = cloud.launch.shared(whole)
        machines = {
            str(number): self._machine(self.request(scope, held.get(number, options), str(number)))
            for number in self.members
        }
        group = self.group and self._group(whole, self.group)
        placements = [self.placement] * self.group.count if self.group else self.members.values()
        zones = self.group.zones if self.group else (placed.zone for placed in placements)
        parts = [shared, *list(machines.values())[:1], *filter(None, [group])]
        settings = {
            "version": FORMAT,
            "scope": scope,
            "is_fleet": self.is_fleet,
            "placement": self.placement.to_record(),
            "count": len(placements),
            "hourly_price": total_of([placed.price.total for placed in placements]),
            "sizing": {"shares": {}, "waiting": [], "idle": {}, **self.sizing},
            "ssh_user": whole.ssh_user,
            "notes": list(dict.fromkeys(note for part in parts for note in part["notes"])),
            "zones": sorted(set(filter(None, zones))),
            "own": _own(whole),
            "joins": None,
            "has_own_subnet": whole.subnet is not None,
            "adopted": cloud.terraform.import_id(whole) if whole.is_adopted else None,
            "shared": shared,
            "numbers": list(machines),
            "machines": machines,
            "group": group,
        }
        if self.is_fleet and not self.group:
            sent = {"all": options, **{str(number): its for number, its in held.items()}}
            settings["sent_options"] = {key: its.to_dict() for key, its in sent.items()}
        return settings

    def _machine(self, request: LaunchRequest) -> dict[str, Any]:
        cloud, placed = cloud_named(request.placement.cloud), request.placement
        table, values = cloud.changes.TABLE, option_values(request.options, placed, request.cluster)
        fixed = table.fixed_for_life(placed, values)
        if user_data := request.options.user_data:
            fixed.append(digest(request.scope, user_data))  # Only a new VM runs it.
        marks = {"fixed_for_life": [placed.zone, request.image.kind, *fixed]}
        # In a team's own root only the module has the values of these.
        if names := table.fixed_options(placed, values):
            marks["fixed_references"] = [name.rpartition(".")[2] for name in names]
        launched = cloud.launch.machine(request)
        marks["fixed_for_life"] += launched.pop("also_fixed", ())
        return launched | marks | self._described(request)

    def _group(self, request: LaunchRequest, members: Members) -> dict[str, Any]:
        settings = cloud_named(request.placement.cloud).group.group(request, members)
        described = self._described(request)
        described["record"] |= {k: v for k, v in asdict(members).items() if v is not None}
        described["summary"] = f"{members.count} x {described['summary']} each"
        return settings | described

    def _described(self, request: LaunchRequest) -> dict[str, Any]:
        """`record` is what the state keeps, for `state.py` to read. Like members have one."""
        placed = request.placement
        return {
            "summary": f"{placed.instance_type} in {placed.place}, {placed.price}",
            "image_source": request.image.source,
            "boot_version": request.boot_version,
            "record": {
                "name": self.name,
                "first_name": self.first_name,
                "fleet": request.fleet,
                "scope": request.scope,
                "cluster": request.cluster,
                "image": request.own("image"),
                "placement": _brief(placed.without_snapshots()),
                **({"ssh_user": request.ssh_user} if request.section.ssh_user else {}),
            },
        }


def deployment_scope(scope: str) -> str:
    """In a team's own root each module has a scope of its own, of which they share the start."""
    return scope.partition("#")[0]


def settings_by_number(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of each machine by its number, or of the managed group."""
    return settings["machines"] | ({GROUP: settings["group"]} if settings["group"] else {})


def _brief(value: Any) -> Any:
    """Without the fields that have their defaults, as every plan shows it."""
    if is_dataclass(value):
        parts = ((one, getattr(value, one.name)) for one in fields(value))
        return {one.name: _brief(part) for one, part in parts if part != one.default}
    return list(map(_brief, value)) if isinstance(value, tuple) else value


def _own(request: LaunchRequest) -> dict[str, Any]:
    region = request.region
    zones = filter(None, {*(region.zones() or ()), request.placement.zone})
    return {
        "subnet": request.subnet,
        **{f"subnet/{zone}": region.subnet_in(zone) for zone in sorted(zones)},
        "security_groups": list(region.security_groups),
        "allow_from": list(request.options.allow_from),
        "identity": request.section.identity,
        **{name: request.own(name) for name in ("disk_key", "image", "resource_group")},
    }
