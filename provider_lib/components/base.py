"""What `Machine` and `Fleet` do alike."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import pulumi

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.request import LaunchRequest
from provider_lib.clouds.state import Resource
from provider_lib.components.component_path import ComponentPath
from provider_lib.components.option_digests import digests_of
from provider_lib.components.run import Report
from provider_lib.components.session import Session
from provider_lib.components.speed import known
from provider_lib.placement import Placement
from provider_lib.planner.decisions import Decision
from provider_lib.state.pulumi_export import PROJECT_ID
from provider_lib.store.keys import name_of
from provider_lib.store.lock import LockedFleet, LockedMachine


class Naming(NamedTuple):
    """What the names in the cloud are made from. A rename in Pulumi must not change them."""

    stem: str
    scope: str

    @classmethod
    def of(cls, session: Session, component_path: ComponentPath, decision: Decision) -> "Naming":
        recorded = session.states.component_inputs(decision)
        scope = "/".join((pulumi.get_project(), session.stack, *component_path.parents))
        # One that was renamed keeps its names, so the next to take its name needs others.
        while not recorded and (component_path.name, scope) in session.states.namings:
            scope += "/again"
        return cls(recorded.get("nameStem", component_path.name), recorded.get("nameScope", scope))


class Component(pulumi.ComponentResource):
    locked: pulumi.Output[dict[str, Any]]
    """The placement, once it is up and in vmfit.lock."""

    def __init__(
        self,
        component_path: ComponentPath,
        decision: Decision,
        session: Session,
        opts: pulumi.ResourceOptions,
    ) -> None:
        self._path, self._session = component_path, session
        self._placed = session.placement_here(decision)
        self._naming = Naming.of(session, component_path, decision)
        self._former_names = self._naming.stem, *map(name_of, component_path.former_keys(opts))
        stored_urn = session.known_states.component_urn(decision, component_path.type)
        # The engine hands a parent's aliases down only in the run that renames it, which may fail.
        if stored_urn and stored_urn != component_path.urn and not opts.aliases:
            opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(aliases=[stored_urn]))
        session.claim.vouch(decision.key, decision.change, decision.former_key)
        if session.makes_changes or session.claim.doubted:
            opts = pulumi.ResourceOptions.merge(opts, session.all_clear)
        inputs = {"nameStem": self._naming.stem, "nameScope": self._naming.scope}
        # A new input would be a change to a component that exists, which a new output is not.
        recorded = session.states.component_inputs(decision)
        if session.settings.read_state and (PROJECT_ID in recorded or not recorded):
            inputs[PROJECT_ID] = recorded.get(PROJECT_ID, session.claim.project_id)
        super().__init__(component_path.type, component_path.name, inputs, opts)

    # Not an attribute, which Pulumi would try to serialise when the whole component is exported.
    @property
    def placed(self) -> Placement:
        """The placement as a plain value, for code that decides which other resources to make."""
        return self._placed

    def _stored_children(self, decision: Decision, region: str) -> dict[str, Resource]:
        return self._session.known_states.children(decision, region, self._former_names)

    def _urns_of(self, children: Iterable[pulumi.Resource]) -> tuple[str, ...]:
        return tuple(map(self._path.urn_of, children))

    def _show(self, lines: Iterable[str], decision: Decision | None) -> None:
        # The command has planned a manifest itself, and has given the planner's warnings.
        is_said = self._session.run and self._session.cloud
        lines, warnings = list(lines), list(decision.warnings if decision and not is_said else ())
        if decision and (decision.change.destructive or decision.left_disks):
            warnings.append(str(decision.change))
        elif decision and decision.change.kind not in ("new", "kept"):
            lines.append(str(decision.change))
        if lines:
            pulumi.log.info("\n".join(lines), self)
        if warnings:
            pulumi.log.warn("\n".join(warnings), self)

    def _lock_once_made(
        self,
        made_id: pulumi.Output[str | None],
        decision: Decision,
        entry: LockedMachine | LockedFleet,
    ) -> pulumi.Output[bool]:
        """Locks the entry when the cloud gives an id, and says whether it gave one."""
        recorder = None if self._session.is_leaving(decision) else self._session.recorder

        async def record(cloud_id: str | None) -> bool:
            if cloud_id and recorder:
                await recorder.record(decision.key, entry, decision.former_key)
            return bool(cloud_id)

        return made_id.apply(record)

    def _tell(self, report: Report, request: LaunchRequest | None) -> None:
        """`vmfit lock` also needs the digests of the options, which may have to be waited for."""
        session = self._session
        if required := report.planned.required:
            given = (one for one in CLOUDS if self._is_given_a_provider(one))
            required = replace(required, own_providers=(*required.own_providers, *given))
            report = replace(report, planned=replace(report.planned, required=required))
        if not (session.is_locking and request):
            session.tell(report)
            return

        async def tell_with_digests() -> None:
            # Only in a sandbox does that command leave the state unread.
            digests = await digests_of(request, on_stand_ins=session.states.state is None)
            machine, fleet = report.machine_entry, report.fleet_entry
            machine, fleet = (it and replace(it, options=digests) for it in (machine, fleet))
            session.tell(replace(report, machine_entry=machine, fleet_entry=fleet))

        pulumi.Output.from_input(tell_with_digests())

    def _is_given_a_provider(self, cloud: str) -> bool:
        return self.get_provider(f"{cloud_named(cloud).sdk.PACKAGE}::") is not None

    def _lock_options_once_applied(
        self,
        request: LaunchRequest,
        resources: Iterable[pulumi.CustomResource],
        decision: Decision,
        entry: LockedMachine | LockedFleet,
    ) -> None:
        """A manifest's options are in the manifest, for `vmfit diff` to compare."""
        session = self._session
        if session.cloud or session.is_held(decision) or not (recorder := session.recorder):
            return

        async def record(cloud_ids: list[str | None]) -> None:
            if all(cloud_ids):
                digested = replace(entry, options=await digests_of(request))
                await recorder.record(decision.key, digested, decision.former_key)

        pulumi.Output.all(*map(_id_unless_failed, resources)).apply(record)

    def _register_once(self, made: pulumi.Output[bool], outputs: Mapping[str, Any]) -> None:
        """A placement among the state's outputs says that the machine has been up. So a failed
        run registers nothing, even under --continue-on-error, and what an earlier one did stays."""

        def register(is_made: bool) -> dict[str, Any]:
            placement = self.placed.to_record()
            if is_made:
                own = {"placement": placement, PROJECT_ID: self._session.claim.project_id}
                self.register_outputs({**outputs, **own})
            return placement

        # A preview registers them unknown, or an update plan would forbid what `up` registers.
        is_preview = pulumi.runtime.is_dry_run()
        self.locked = known(register(True)) if is_preview else made.apply(register)


def _id_unless_failed(resource: pulumi.CustomResource) -> pulumi.Output[str | None]:
    """Under --continue-on-error a failed update still gives the id, but no other output."""
    others = (one for name, one in vars(resource).items() if name not in ("id", "urn"))
    outputs = islice((one for one in others if isinstance(one, pulumi.Output)), 1)
    return pulumi.Output.all(resource.id, *outputs).apply(lambda values: values[0])
