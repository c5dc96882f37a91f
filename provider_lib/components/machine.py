"""`Machine`: one VM and its disks, wherever its spec is best met."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Unpack

import pulumi

from provider_lib.changes.change import NEW
from provider_lib.clouds.children import Owner, Shared
from provider_lib.clouds.disk_marks import Whose
from provider_lib.clouds.request import LaunchRequest
from provider_lib.clouds.state import at
from provider_lib.components import messages
from provider_lib.components.arguments import constructing, flat_fields, spec_of
from provider_lib.components.base import Component
from provider_lib.components.component_path import ComponentPath
from provider_lib.components.keywords import MachineArgs
from provider_lib.components.provider_regions import provider_regions, refuse_a_move
from provider_lib.components.run import Report
from provider_lib.components.sdks import resources_for
from provider_lib.components.session import Session
from provider_lib.components.speed import known
from provider_lib.placement import Placement, output_key
from provider_lib.planner.decisions import Decision
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.spec.entries import MachineEntry
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.references import followed
from provider_lib.state.pulumi_export import BOOT_VERSION, DATA_DISK_IDS
from provider_lib.store.keys import MACHINE_TYPE


class Membership(NamedTuple):
    """What a numbered member has from its fleet."""

    fleet: str
    cluster: bool
    placement: Placement
    opts: pulumi.ResourceOptions
    shared: Shared
    shared_urns: tuple[str, ...]
    children: tuple[pulumi.CustomResource, ...]


@dataclass(frozen=True)
class Decided:
    """In place of `args`, for a machine that a manifest or a fleet has planned already."""

    session: Session
    component_path: ComponentPath
    decision: Decision
    membership: Membership | None = None


class Machine(Component):
    """A VM on AWS, GCP or Azure that meets a spec, and stays where it was first put.

        Machine("trainer", cpus="8+", accelerators="T4", disk_tier="best")

    It takes the fields of `MachineSpec`, which but for a data disk's ids must be plain values, and
    of `MachineOptions`, which may be Inputs. Give them as keywords, or in `args`, or both: a
    keyword wins.
    """

    id: pulumi.Output[str]
    """The cloud's id for the VM."""
    public_ip: pulumi.Output[str | None]
    """None where the machine has no public address."""
    private_ip: pulumi.Output[str]
    ssh_user: pulumi.Output[str]
    """The account that `ssh_public_key` logs in to."""
    data_disk_ids: pulumi.Output[dict[str, str]]
    """By its name, or else as `disk-0`, each data disk's id."""
    placement: pulumi.Output[dict[str, Any]]
    """What was chosen, as `vmfit resolve --json` gives it. Known in a preview."""
    hourly_price: pulumi.Output[float | None]
    """USD, disks included. None where it is unknown."""
    notes: tuple[str, ...]
    """What the preview says of its launch, such as a label that had to change."""
    vm: Any
    """The cloud's own resource, such as an `aws.ec2.Instance`."""
    children: Mapping[str, pulumi.CustomResource]
    """All of its resources, by role, such as `disk-0` or `firewall`."""

    def __init__(
        self,
        name: str,
        args: Mapping[str, Any] | MachineSpec | Decided | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **fields: Unpack[MachineArgs],
    ) -> None:
        opts = opts or pulumi.ResourceOptions()
        if isinstance(args, Decided):
            self._make(args, opts)
            return
        with constructing(name, MACHINE_TYPE, opts) as (session, component_path):
            entry = MachineEntry.parse(flat_fields(args, fields))
            regions = provider_regions(entry, opts)
            spec, aliases = spec_of(entry, session, regions), component_path.former_keys(opts)
            decision = session.planner.machine(
                name, spec, entry.options, component_path.parents, aliases
            )
            refuse_a_move(decision, regions)
            if session.guard:
                session.guard.check_machine(decision)
            self._make(Decided(session, component_path, decision), opts)

    def _make(self, decided: Decided, opts: pulumi.ResourceOptions) -> None:
        session, decision, member = decided.session, decided.decision, decided.membership
        name, placed = decided.component_path.name, session.placement_here(decision)
        resources = resources_for(name, placed)
        super().__init__(decided.component_path, decision, session, opts)

        fleet, cluster = (member.fleet, member.cluster) if member else (None, False)
        options = session.options_of(decision)
        facts = decision.kept_ids, decision.boot_version, decision.must_start
        whose = Whose.of(f"{pulumi.get_project()}/{session.stack}", decision.key)
        request = LaunchRequest(*self._naming, placed, options, fleet, cluster, *facts, whose=whose)
        recorded = session.states.component_outputs(decision)
        owner = Owner(
            self,
            name,
            member.opts if member else opts,
            hold=session.is_held(decision),
            vm_inputs=session.states.vm_inputs(decision, placed.region),
            before=decision.before if decision.running else None,
            clearance=partial(session.accounts.clearance, decision),
            ssh_user=recorded.get("sshUser"),
            disk_key=at(recorded, "diskKey"),
            has_only_disks=decision.change.kind == "new" and decision.change != NEW,
            is_replaced=decision.change.replaces_vm,
            is_recreated=decision.is_recreated,
            stored=self._stored_children(decision, placed.region),
            on_replacement=partial(session.check_replacement, decision),
        )
        made = resources.machine(request, owner, member and member.shared)

        if records := session.disk_records:
            retains_all = bool(owner.opts and owner.opts.retain_on_delete)
            records.note(decision.key, placed, made.children, retains_all=retains_all)
        session.declare(decision)
        if decision.change.kind == "new" or decision.change.replaces_vm:
            session.before_a_launch()
        session.add_cost(placed.price.stopped() if decision.is_stopped else placed.price)
        urns = (*self._urns_of(owner.made), *(member.shared_urns if member else ()))
        planned = PlannedChange.of(decision, cluster=cluster)
        self._tell(Report(planned, urns, machine_entry=decision.pending_entry), request)
        parts = [*made.children.values(), *(member.children if member else ())]
        self._lock_options_once_applied(request, parts, decision, decision.entry)
        # A fleet speaks for its members, but for one that failover has made different.
        is_typical = member and member.placement.instance_type == placed.instance_type
        self._show(() if is_typical else messages.machine_lines(placed, made.notes), decision)

        self.vm, self.children, self.notes = made.vm, made.children, tuple(made.notes)
        self.id, self.public_ip, self.private_ip = made.id, made.public_ip, made.private_ip
        self.ssh_user = known(made.ssh_user)
        disk_ids: dict[str, Any] = {
            output_key(disk): followed(disk.id) if disk.id else made.children[role].id
            for role, disk in request.disks.items()
        }
        self.data_disk_ids = pulumi.Output.from_input(disk_ids)
        self.placement = known(placed.to_record())
        self.hourly_price = known(placed.price.total)
        key = owner.disk_key if owner.hold else request.own("disk_key")
        self._register_once(
            self._lock_once_made(made.id, decision, decision.entry),
            {
                "vmId": self.id,
                "publicIp": self.public_ip,
                "privateIp": self.private_ip,
                "sshUser": made.ssh_user,
                BOOT_VERSION: decision.boot_version,
                "hourlyPrice": placed.price.total,
                **({DATA_DISK_IDS: disk_ids} if placed.data_disks else {}),
                **({} if key is None else {"diskKey": key}),
            },
        )
