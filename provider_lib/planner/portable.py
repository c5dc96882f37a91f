"""How the options that follow a machine to any cloud bear on its place and its price."""

from dataclasses import replace

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.placement import Placement
from provider_lib.resolver import Context
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions


def with_address_priced(placed: Placement, options: MachineOptions) -> Placement:
    usd = cloud_named(placed.cloud).rules.static_ip_usd if options.static_ip else 0
    if usd == placed.price.address:
        return placed
    return replace(placed, price=replace(placed.price, address=usd))


def without_clouds_that_cannot_autostop(
    context: Context, spec: MachineSpec, options: MachineOptions
) -> Context:
    """So that no failover ends there. A spec that allows no other is refused at its launch."""
    if not options.autostop:
        return context
    closed = {
        (cloud, None): f"autostop needs {cloud}.identity there."
        for cloud in CLOUDS
        if cloud_named(cloud).rules.stops_through_identity and spec.clouds != (cloud,)
        if options.section(cloud).identity is None
    }
    return replace(context, closed={**context.closed, **closed})
