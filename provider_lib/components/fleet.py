"""`Fleet`: many machines of one spec, numbered or in the cloud's own group."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import pulumi

from provider_lib.clouds.children import Owner
from provider_lib.clouds.groups import Members
from provider_lib.clouds.request import LaunchRequest
from provider_lib.components import messages
from provider_lib.components.arguments import constructing, flat_fields, spec_of
from provider_lib.components.base import Component
from provider_lib.components.component_path import ComponentPath
from provider_lib.components.keywords import FleetArgs
from provider_lib.components.machine import Decided, Machine, Membership
from provider_lib.components.provider_regions import provider_regions, refuse_a_move
from provider_lib.components.run import Report
from provider_lib.components.sdks import resources_for
from provider_lib.components.session import Session
from provider_lib.components.speed import known
from provider_lib.placement import output_key
from provider_lib.planner.decisions import Decision, FleetDecision
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.spec.entries import FleetEntry
from provider_lib.spec.machine import MachineSpec
from provider_lib.state.pulumi_export import BOOT_VERSION
from provider_lib.store.keys import FLEET_TYPE, MACHINE_TYPE


@dataclass(frozen=True)
class DecidedFleet:
    """In place of `args`, for a fleet that a manifest has planned already."""

    session: Session
    component_path: ComponentPath
    decision: FleetDecision


class Fleet(Component):
    """Machines of one spec: a `count` of them, or as many as `workloads` need.

        Fleet("workers", count=20, cpus=16, spot="prefer")

    It takes all that `Machine` takes, and the fields of `FleetSpec`.
    """

    count: pulumi.Output[int]
    ids: pulumi.Output[list[str]]
    """The numbered members' ids, in order. Empty for a managed group, as are the addresses."""
    public_ips: pulumi.Output[list[str | None]]
    private_ips: pulumi.Output[list[str]]
    data_disk_ids: pulumi.Output[dict[str, str]]
    """Each numbered member's, by its number and the disk's name, such as `2/wal`."""
    group_id: pulumi.Output[str | None]
    """The cloud's id for a managed group."""
    ssh_user: pulumi.Output[str | None]
    placement: pulumi.Output[dict[str, Any]]
    """What a new member is made like."""
    hourly_price: pulumi.Output[float | None]
    """USD for all members, disks included. None where it is unknown."""
    shares: pulumi.Output[dict[str, float]]
    """The accelerators given to each elastic workload."""
    waiting: pulumi.Output[list[str]]
    """The elastic workloads that got none."""
    idle: pulumi.Output[dict[str, float]]
    """The schedulable room that is left."""
    machines: Sequence[Machine]
    """The numbered members."""
    group: Any
    """The cloud's own resource for a managed group, or None."""
    children: Mapping[str, pulumi.CustomResource]
    """What its members share, by role, such as `firewall`."""

    def __init__(
        self,
        name: str,
        args: Mapping[str, Any] | MachineSpec | DecidedFleet | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **fields: Unpack[FleetArgs],
    ) -> None:
        opts = opts or pulumi.ResourceOptions()
        if isinstance(args, DecidedFleet):
            self._make(args, opts)
            return
        with constructing(name, FLEET_TYPE, opts) as (session, component_path):
            entry = FleetEntry.parse(flat_fields(args, fields))
            regions = provider_regions(entry, opts)
            spec, aliases = spec_of(entry, session, regions), component_path.former_keys(opts)
            decision = session.planner.fleet(
                name, entry.fleet, spec, entry.options, component_path.parents, aliases
            )
            refuse_a_move(decision.template, regions)
            if session.guard:
                session.guard.check_fleet(decision)
            self._make(DecidedFleet(session, component_path, decision), opts)

    def _make(self, decided: DecidedFleet, opts: pulumi.ResourceOptions) -> None:
        session, fleet, template = decided.session, decided.decision, decided.decision.template
        super().__init__(decided.component_path, template, session, opts)
        self._fleet = fleet
        self._owner = Owner(self, fleet.name, opts, session.is_held(template))
        self._owner.clearance = partial(session.accounts.clearance, template)
        self.children, self.group, self.machines = self._owner.children, None, ()

        notes = self._make_group() if fleet.managed else self._make_members(opts)
        session.declare(fleet)
        count = fleet.count if fleet.managed else None
        planned = PlannedChange.of(template, cluster=fleet.fleet.cluster, count=count)
        urns = self._urns_of(self._owner.made)
        request = self._request(template) if fleet.managed else None
        self._tell(Report(planned, urns, fleet_entry=fleet.pending_entry), request)
        if request:
            self._lock_options_once_applied(request, self.children.values(), template, fleet.entry)
        self._show(messages.fleet_lines(fleet, notes), template if fleet.managed else None)
        self._publish()

    def _request(self, decision: Decision) -> LaunchRequest:
        stem, scope = self._naming
        placed, options = self._session.placement_here(decision), self._session.options_of(decision)
        cluster, kept_ids = self._fleet.fleet.cluster, self._fleet.template.kept_ids
        return LaunchRequest(
            stem, scope, placed, options, stem, cluster, kept_ids, decision.boot_version
        )

    def _make_group(self) -> Sequence[str]:
        fleet, session = self._fleet, self._session
        members = fleet.group_members
        if session.is_leaving(fleet.template):
            running = session.planner.session.fleets.of(fleet.key).group
            assert running is not None
            members = Members(running.instance_types, running.count, running.zones, running.bounds)
        self._owner.stored = self._stored_children(fleet.template, self.placed.region)
        if self.placed.data_disks:
            self._owner.on_replacement = partial(session.check_replacement, fleet.template)
        resources = resources_for(fleet.name, self.placed)
        made = resources.group(self._request(fleet.template), members, self._owner)
        session.add_cost(self.placed.price, members.count)
        self.group, self.ssh_user = made.vm, known(made.ssh_user)
        return made.notes

    def _make_members(self, opts: pulumi.ResourceOptions) -> Sequence[str]:
        fleet, session = self._fleet, self._session
        memberships: dict[tuple[str, str], Membership] = {}
        machines = []
        for member in filter(session.is_here, fleet.members):
            request = self._request(member)
            placed = request.placement
            if (region := (placed.cloud, placed.region)) not in memberships:
                # A rollout holds members, never what they share.
                self._owner.hold = session.is_leaving(member)
                self._owner.stored = self._stored_children(fleet.template, placed.region)
                shared = resources_for(fleet.name, placed).shared(request, self._owner)
                urns = self._urns_of(self._owner.made)
                children = tuple(self.children.values())
                memberships[region] = Membership(
                    self._naming.stem,
                    request.cluster,
                    fleet.placement,
                    opts,
                    shared,
                    urns,
                    children,
                )
            component_path = self._path.child(member.name, MACHINE_TYPE)
            decided = Decided(session, component_path, member, memberships[region])
            machines.append(Machine(member.name, decided, pulumi.ResourceOptions(parent=self)))
        self.machines = tuple(machines)
        self.ssh_user = machines[0].ssh_user if machines else known(None)
        notes = [note for membership in memberships.values() for note in membership.shared.notes]
        return [*notes, *(machines[0].notes if machines else ())]

    def _publish(self) -> None:
        fleet, machines, sizing = self._fleet, self.machines, self._fleet.sizing.to_dict()
        here = filter(self._session.is_here, fleet.members)
        self.count, self.hourly_price = known(fleet.count), known(fleet.total_usd)
        self.ids = _listed(machine.id for machine in machines)
        self.public_ips = _listed(machine.public_ip for machine in machines)
        self.private_ips = _listed(machine.private_ip for machine in machines)
        disk_ids: dict[str, Any] = {
            f"{member.key.rpartition('-')[2]}/{key}": machine.data_disk_ids[key]
            for member, machine in zip(here, machines, strict=True)
            for key in map(output_key, machine.placed.data_disks)
        }
        self.data_disk_ids = pulumi.Output.from_input(disk_ids)
        self.group_id = self.group.id if self.group else known(None)
        self.placement = known(self.placed.to_record())
        self.shares, self.waiting = known(sizing["shares"]), known(sizing["waiting"])
        self.idle = known(sizing["idle"])
        # Whichever member comes up first locks the fleet. One of no machines has only itself.
        ids = [self.group_id] if self.group else [machine.id for machine in machines] or [self.urn]
        made = [self._lock_once_made(one, fleet.template, fleet.entry) for one in ids]
        self._register_once(
            pulumi.Output.all(*made, *(machine.locked for machine in machines)).apply(all),
            {
                "count": self.count,
                "ids": self.ids,
                "publicIps": self.public_ips,
                "privateIps": self.private_ips,
                "groupId": self.group_id,
                "sshUser": self.ssh_user,
                "hourlyPrice": self.hourly_price,
                "shares": self.shares,
                "waiting": self.waiting,
                "idle": self.idle,
                **({BOOT_VERSION: fleet.template.boot_version} if fleet.managed else {}),
            },
        )


def _listed(outputs: Iterable[pulumi.Output[Any]]) -> pulumi.Output[Any]:
    return pulumi.Output.from_input(list(outputs))
