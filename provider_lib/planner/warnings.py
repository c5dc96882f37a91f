"""What a dry run can already say of the deployment to come."""

from collections.abc import Iterator

from provider_lib.errors import some_of
from provider_lib.planner.launch_checks import check_launches
from provider_lib.planner.plan import Plan
from provider_lib.planner.planner import Planner
from provider_lib.spec.manifest import Manifest

_MOST_NAMED = 5


def plan_warnings(manifest: Manifest, planner: Planner, plan: Plan) -> list[str]:
    """What would stop the engine's preview is no warning, but a `SpecError`."""
    launches = _of_launches(manifest, plan)
    return [*plan.warnings, *_of_locked(planner, plan), *launches, *_of_firewalls(plan)]


def _of_locked(planner: Planner, plan: Plan) -> Iterator[str]:
    session = planner.session
    for decision in (*plan.machines.values(), *(fleet.template for fleet in plan.fleets.values())):
        name, placed = decision.name, decision.placement
        if placed != decision.before:
            continue
        if not session.is_sold(placed):
            yield (
                f"{name} is {placed.instance_type} in {placed.region}, which the catalog no longer "
                "has. It stays, but may not be made again."
            )
        elif obstacle := session.search(name, decision.spec, decision.options).obstacle(placed):
            yield f"{name} stays where it is locked if it runs, and else goes elsewhere: {obstacle}"


def _of_launches(manifest: Manifest, plan: Plan) -> list[str]:
    if not (keyless := check_launches(manifest, plan)):
        return []
    return [
        f"{some_of(keyless, _MOST_NAMED)} cannot be made without an SSH key. Give "
        "ssh_public_key in the manifest, or set vmfit:sshPublicKey in the stack's config."
    ]


def _of_firewalls(plan: Plan) -> Iterator[str]:
    entries = (*plan.machines.items(), *plan.fleets.items())
    if shut := [name for name, one in entries if one.options.ports and not one.options.allow_from]:
        names = some_of(shut, _MOST_NAMED)
        yield f"The ports of {names} stay shut until allow_from says who may reach them."
