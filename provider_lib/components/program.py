"""The Pulumi program that deploys a manifest: each cloud's stack makes what is placed on it."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pulumi

from provider_lib.clouds import CLOUDS
from provider_lib.components.component_path import ComponentPath
from provider_lib.components.fleet import DecidedFleet, Fleet
from provider_lib.components.machine import Decided, Machine
from provider_lib.components.sdks import load_ahead
from provider_lib.components.session import Session
from provider_lib.errors import NoPlacementError, SpecError, VmfitError
from provider_lib.planner.decisions import Decision, FleetDecision
from provider_lib.planner.plan import Plan, plan_manifest
from provider_lib.spec import renames
from provider_lib.spec.manifest import Manifest
from provider_lib.store.keys import FLEET_TYPE, MACHINE_TYPE, stack_of


def deploy_manifest() -> dict[str, Machine | Fleet]:
    """Makes this stack's share of the project's machines.yaml, and returns it by name."""
    session = Session.current(of_manifest=True)
    with session.stopping():
        _check_stack(session)
        session.start()
        manifest = session.project.manifest(session.deployment)
        _check_renames(session, manifest)
        if session.run and session.makes_changes:  # The command runs only a stack that has work.
            load_ahead((str(session.cloud),))
        plan = plan_manifest(manifest, session.planner)
        claim = session.claim
        _stop_if_refused(session, manifest, plan)
        for launch in plan.launches():
            claim.vouch(launch.key, launch.change, launch.former_key)
        claim.check()
        if session.run is None:
            _stop_at_a_move(session, plan)
        if session.guard:
            session.guard.check_plan(plan)

    machines: dict[str, Machine] = {}
    for name, decision in plan.machines.items():
        if session.is_here(decision):
            with _making(session, manifest, name):
                machines[name] = Machine(
                    name,
                    Decided(session, ComponentPath(name, MACHINE_TYPE), decision),
                    _aliased(manifest, name),
                )
    fleets: dict[str, Fleet] = {}
    for name, fleet in plan.fleets.items():
        if any(map(session.is_here, _parts(fleet))):
            with _making(session, manifest, name):
                fleets[name] = Fleet(
                    name,
                    DecidedFleet(session, ComponentPath(name, FLEET_TYPE), fleet),
                    _aliased(manifest, name),
                )
    # An entry of this cloud that is now planned for another is that stack's to overwrite.
    for planned in (*plan.decisions(), *plan.fleets.values()):
        session.declare(planned)

    pulumi.export("machines", {name: _machine_outputs(one) for name, one in machines.items()})
    pulumi.export("fleets", {name: _fleet_outputs(one) for name, one in fleets.items()})
    return {**machines, **fleets}


def _aliased(manifest: Manifest, name: str) -> pulumi.ResourceOptions:
    """Its children are named after it, and so inherit these."""
    formers = manifest.former_names.get(name, ())
    return pulumi.ResourceOptions(aliases=[pulumi.Alias(name=one) for one in formers] or None)


def _check_renames(session: Session, manifest: Manifest) -> None:
    if manifest.former_names and not (session.run or session.settings.read_state):
        problem = (
            "only the state has the names that its resources must keep, and vmfit:readState is "
            "false. Run `pulumi config rm vmfit:readState`."
        )
        raise manifest.locate(SpecError(problem, (renames.FIELD,)), min(manifest.former_names))


def _check_stack(session: Session) -> None:
    if session.cloud is None:
        raise SpecError(
            f"The stack {session.stack} is not named for a cloud. A manifest's stacks are "
            f"{', '.join(CLOUDS)}, or such as {stack_of('prod', CLOUDS[0])} for the deployment "
            f"prod. Make one with `pulumi stack init {CLOUDS[0]}`."
        )
    settings = session.settings
    if settings.clouds or settings.regions or settings.limits:
        raise SpecError(
            "A manifest's stacks must agree on one plan, so vmfit:clouds, vmfit:regions and "
            "vmfit:limits cannot be set for one of them. Move them to the manifest's `defaults` "
            "and `limits`."
        )


def _stop_if_refused(session: Session, manifest: Manifest, plan: Plan) -> None:
    unsaid = [
        session.explain(
            NoPlacementError(refusals, name),
            ComponentPath(name, FLEET_TYPE if name in manifest.fleets else MACHINE_TYPE),
        )
        for name, refusals in plan.refusals.items()
    ]
    if unsaid:
        raise pulumi.RunError("\n".join(unsaid))


def _stop_at_a_move(session: Session, plan: Plan) -> None:
    """One stack alone would delete the old VM before the new is up, or run both for ever."""
    parts = [*plan.machines.values(), *(p for fleet in plan.fleets.values() for p in _parts(fleet))]
    for decision in parts:
        old, new = (decision.before or decision.placement).cloud, decision.placement.cloud
        has_something = decision.running or decision.change.lost_disks or decision.left_disks
        if has_something and old != new and session.cloud in (old, new):
            raise VmfitError(
                f"{decision.name} is in the stack {stack_of(session.deployment, old)}, and would "
                f"move to {stack_of(session.deployment, new)}. Only `vmfit up` moves a machine "
                "between stacks, the new one first. Run `vmfit up --replace "
                f"{shlex.quote(decision.name)}`, or change its spec back. ({decision.change}.)"
            )


def _parts(fleet: FleetDecision) -> tuple[Decision, ...]:
    return fleet.members or (fleet.template,)


@contextmanager
def _making(session: Session, manifest: Manifest, name: str) -> Iterator[None]:
    with session.stopping():
        try:
            yield
        except SpecError as error:
            raise manifest.locate(error, name) from None


def _machine_outputs(machine: Machine) -> dict[str, Any]:
    addresses = {"id": machine.id, "public_ip": machine.public_ip, "private_ip": machine.private_ip}
    return _common_outputs(machine) | addresses


def _fleet_outputs(fleet: Fleet) -> dict[str, Any]:
    names = ("count", "ids", "public_ips", "private_ips", "group_id", "shares", "waiting")
    return _common_outputs(fleet) | {name: getattr(fleet, name) for name in names}


def _common_outputs(component: Machine | Fleet) -> dict[str, Any]:
    return {
        "instance_type": component.placed.instance_type,
        "region": component.placed.region,
        "zone": component.placed.zone,
        "ssh_user": component.ssh_user,
        "hourly_price": component.hourly_price,
    }
