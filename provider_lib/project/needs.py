"""The features that a manifest uses on each cloud, wherever failover may take its machines."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from provider_lib.catalog.model import Trait
from provider_lib.clouds.permissions import Needs
from provider_lib.errors import SpecError
from provider_lib.placement import Placement
from provider_lib.planner.policy import narrowed
from provider_lib.project.project import Project
from provider_lib.resolver.context import Context
from provider_lib.resolver.query import queries_of
from provider_lib.spec.inputs import is_given
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.manifest import Manifest
from provider_lib.spec.options import MachineOptions
from provider_lib.store.keys import name_of, unit_of


def needs_of(project: Project, manifest: Manifest) -> dict[str, Needs]:
    """By cloud. A machine that the lock holds counts where it is too, as it must be deleted."""
    needs, context = defaultdict[str, Needs](Needs), project.context()
    locked, held = project.lock.read(manifest.deployment), defaultdict[str, list[Placement]](list)
    for key, one in (*locked.machines.items(), *locked.fleets.items()):
        held[manifest.present_name(name_of(unit_of(key)))].append(one.placement)
    configs = (path.read_bytes() for path in project.root.glob("Pulumi*.y*ml"))
    has_key_for_all = any(b"sshPublicKey" in config for config in configs)
    for name, entry in (*manifest.machines.items(), *manifest.fleets.items()):
        fleet, options = name in manifest.fleets and manifest.fleets[name].fleet, entry.options
        kind = {"groups" if fleet and fleet.managed else "machines"}
        kind |= _those({"cluster": fleet and fleet.cluster, "ssh-key": has_key_for_all})
        try:
            ways = list(_ways(entry.spec, options, context))
        except SpecError as error:
            raise manifest.locate(error, name) from None
        for cloud, features in (*ways, *map(_way_of, held.pop(name, ()))):
            implied = _those({"fast-network": {"cluster", "gpu"} <= kind | features})
            _add(needs[cloud], kind | features | implied, options, cloud, context)
    # The lock does not hold the options of an entry that has left the manifest.
    for name, placements in held.items():
        kind = {
            "groups" if name in locked.fleets and locked.fleets[name].instance_types else "machines"
        }
        for cloud, features in map(_way_of, placements):
            _add(needs[cloud], kind | features, MachineOptions(), cloud, context)
    return dict(sorted(needs.items()))


def _ways(
    spec: MachineSpec, options: MachineOptions, context: Context
) -> Iterator[tuple[str, set[str]]]:
    """For each cloud, market and fallback that has some type, the spec's features there."""
    context = replace(context, places=options.places(), own_images=options.own_images())
    context = narrowed(context, options, context.policy) if context.policy else context
    for query in queries_of(spec, context):
        if query.location.regions and (mask := query.passing(query.type_rules)):
            stage, types = query.spec, list(query.index.members(mask))
            used = {
                "spot": query.spot,
                "tpu": any(Trait.TPU in it.traits for it in types),
                "gpu": any(it.accelerator and Trait.TPU not in it.traits for it in types),
                "data-disks": stage.data_disks,
                "snapshots": stage.data_disks,
                "retained-disks": any(disk.retain for disk in stage.data_disks),
                "fast-network": stage.network_tier == "best",
                "reservation": stage.reservation,
            }
            yield query.cloud, _those(used)


def _way_of(placed: Placement) -> tuple[str, set[str]]:
    used = {
        "spot": placed.spot,
        "tpu" if Trait.TPU in placed.traits else "gpu": placed.accelerator,
        "data-disks": placed.data_disks,
        "snapshots": placed.data_disks,
        "retained-disks": any(disk.retain for disk in placed.data_disks),
        "fast-network": placed.network_tier == "best",
        "reservation": placed.reservation,
    }
    return placed.cloud, _those(used)


def _add(
    needs: Needs, features: set[str], options: MachineOptions, cloud: str, context: Context
) -> None:
    section = options.section(cloud)

    def everywhere(field: str) -> list[str | None]:
        return [options.own(field, cloud, region) for region in section.regions or [""]]

    used = {
        "ssh-key": options.ssh_public_key,
        "static-ip": options.static_ip,
        "ports": is_given(options.ports),
        "public-ip": options.has_public_ip or "ip" in section.adopted,
        "own-subnet" if section.regions else "default-network": True,
        "new-firewall": not all(everywhere("security_groups")),
        "new-resource-group": not all(everywhere("resource_group")),
        "identity": section.identity,
        "own-image": any(everywhere("image"))
        or (context.policy and cloud in context.policy.images),
        "disk-key": any(everywhere("disk_key")),
        "extra": section.extra,
    }
    needs.entries.add(frozenset(features | _those(used)))
    needs.identities.update(filter(None, [section.identity]))
    needs.disk_keys.update(filter(None, everywhere("disk_key")))


def _those(used: dict[str, object]) -> set[str]:
    return {feature for feature, is_used in used.items() if is_used}
