"""The parts of a team's policy that bear on a machine's options. The resolver applies the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from provider_lib.clouds import CLOUDS
from provider_lib.errors import SpecError
from provider_lib.placement import Placement
from provider_lib.resolver import Context
from provider_lib.spec.form import is_deferred
from provider_lib.spec.inputs import on_arrival, then
from provider_lib.spec.options import MachineOptions
from provider_lib.spec.policy import ANY_REGION, SHORTEST_CLOSED_PREFIX, Policy


def held_to(options: MachineOptions, policy: Policy) -> MachineOptions:
    """The same options. What is still to arrive is checked when it does."""
    if policy.bar_public_ip and options.has_public_ip:
        if options.static_ip:
            raise SpecError("the policy bars public addresses. Remove it.", ("static_ip",))
        raise SpecError("the policy bars public addresses. Set it to false.", ("public_ip",))
    for opening in options.openings() if policy.bar_ports_open_to_all else ():
        field = "ports" if opening.number else "allow_from"
        sources = on_arrival(opening.sources, partial(_not_everyone, field))
        if is_deferred(sources):
            options = options.model_copy(update={field: sources})
    return _with_required_labels(options, policy)


def _not_everyone(field: str, sources: Sequence[str]) -> Sequence[str]:
    if any(int(source.partition("/")[2]) < SHORTEST_CLOSED_PREFIX for source in sources):
        raise SpecError(
            "the policy bars ports that are open to all. Give ranges no wider than a "
            f"/{SHORTEST_CLOSED_PREFIX}.",
            (field,),
        )
    return sources


def _with_required_labels(options: MachineOptions, policy: Policy) -> MachineOptions:
    if not policy.required_labels:
        return options

    def checked(labels: Mapping[str, Any]) -> Mapping[str, Any]:
        if missing := [key for key in policy.required_labels if labels.get(key, "") == ""]:
            problem = f"the policy requires {', '.join(missing)}. Add each, with a value."
            raise SpecError(problem, ("labels",))
        return labels

    if is_deferred(options.labels):
        return options.model_copy(update={"labels": then(options.labels, checked)})
    checked(options.labels)
    return options


def narrowed(context: Context, options: MachineOptions, policy: Policy) -> Context:
    """The context with every place closed in which these options cannot meet the policy."""
    if not (policy.require_disk_key or policy.images):
        return context
    closed = dict(context.closed)
    for cloud in CLOUDS:
        regions = options.section(cloud).regions or context.catalog.cloud(cloud).regions
        reasons = {name: _objection(options, policy, cloud, name) for name in regions}
        if all(reasons.values()):
            nearest = max(reasons, key=lambda name: name in policy.images.get(cloud, ()))
            closed[cloud, None] = reasons[nearest] or ""
        else:
            closed |= {(cloud, name): reason for name, reason in reasons.items() if reason}
    with_images = context.own_images.union(policy.images)
    return replace(context, closed=closed, own_images=with_images)


def applied(options: MachineOptions, policy: Policy, placed: Placement) -> MachineOptions:
    """The options with the policy's image. A machine is never moved just to meet the policy."""
    if reason := _objection(options, policy, placed.cloud, placed.region):
        raise SpecError(reason, (placed.cloud,))
    image = _image(policy, placed.cloud, placed.region)
    return options.with_image(placed.cloud, image) if image else options


def _image(policy: Policy, cloud: str, region: str) -> str | None:
    images = policy.images.get(cloud, {})
    return images.get(region) or images.get(ANY_REGION)


def _objection(options: MachineOptions, policy: Policy, cloud: str, region: str) -> str | None:
    if policy.require_disk_key and options.own("disk_key", cloud, region) is None:
        return f"The policy requires a disk key. Add disk_key to the {cloud} section."
    if not policy.images.get(cloud):
        return None
    required, own = _image(policy, cloud, region), options.own("image", cloud, region)
    if required is None:
        regions = ", ".join(policy.images[cloud])
        return f"The policy has an image only for {regions}. Use one of those regions."
    if own is not None and (is_deferred(own) or own != required):
        return f"The policy requires the image {required}. Remove the machine's own."
    return None
