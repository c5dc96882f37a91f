"""Holds a plan against each cloud's rules for a launch, with no engine."""

from collections.abc import Collection

from provider_lib.clouds import boot, cloud_named
from provider_lib.clouds.request import LaunchRequest, check
from provider_lib.errors import SpecError
from provider_lib.planner.decisions import Decision, FleetDecision
from provider_lib.planner.plan import Plan
from provider_lib.spec.manifest import Manifest


def check_launches(
    manifest: Manifest, plan: Plan, only: Collection[str] | None = None
) -> list[str]:
    """Raises `SpecError` for what would stop the engine's preview, such as too many labels.

    Gives the entries that lack only an SSH key, which may yet come from the stack's config.
    """
    keyless = []
    for name, entry in (*plan.machines.items(), *plan.fleets.items()):
        try:
            if only is None or name in only:
                _check(entry)
        except SpecError as error:
            if error.path != ("ssh_public_key",) or entry.options.ssh_public_key is not None:
                raise manifest.locate(error, name) from None
            keyless.append(name)
    return keyless


def _check(entry: Decision | FleetDecision) -> None:
    parts = entry.name, "", entry.placement, entry.options
    if isinstance(entry, Decision):
        check(LaunchRequest(*parts, boot_version=entry.boot_version))
        return
    versions = (one.boot_version for one in entry.members or [entry.template])
    longest = max(versions, key=boot.VERSIONS.index)
    request = LaunchRequest(*parts, entry.name, entry.fleet.cluster, boot_version=longest)
    check(request)
    if entry.managed:
        cloud_named(entry.placement.cloud).group.group(request, entry.group_members)
