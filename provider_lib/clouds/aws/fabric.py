"""What joins the members of a cluster: a placement group, and an EFA on every network card.

Sources: the EC2 User Guide's "Maximize network bandwidth on Amazon EC2 instances with multiple
network cards", and `NetworkInfo` in DescribeInstanceTypes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from provider_lib.catalog.model import MachineType, Trait
from provider_lib.clouds.rules import Fabric
from provider_lib.placement import Placement

if TYPE_CHECKING:  # A resolve reads this file, and must not pay for loading that one.
    from provider_lib.clouds.request import Settings

# Of the whole machine, for the types with accelerators.
_GBPS = {
    **{"g6e.24xlarge": 200, "g6e.48xlarge": 400, "g7.48xlarge": 700, "g7.metal": 700},
    **{"g7e.24xlarge": 800, "g7e.48xlarge": 1600, "p4d.24xlarge": 400, "p4de.24xlarge": 400},
    **dict.fromkeys(("p5.48xlarge", "p5e.48xlarge", "p5en.48xlarge", "p6-b200.48xlarge"), 3200),
    **{"p6-b300.48xlarge": 6400, "p7-rubin.48xlarge": 6400, "trn1.32xlarge": 800},
    **{"trn1n.32xlarge": 1600, "trn2.48xlarge": 3200, "trn3.48xlarge": 3200},
}
_NO_EFA_ON_THE_FIRST_CARD = ("p6-b300",)
_ONE_EFA_ON_TWO_CARDS = ("i7ie", "i8ge", "i9g", "i9ge")


def fabric(machine: MachineType, managed: bool, public: bool) -> Fabric | None:
    if machine.network_cards == 1 or machine.family in _ONE_EFA_ON_TWO_CARDS:
        return None
    count = machine.network_cards - (machine.family in _NO_EFA_ON_THE_FIRST_CARD)
    gbps = _GBPS.get(machine.name)
    if managed and public:
        share = f", about {gbps // count:,} of {gbps:,} Gbps" if gbps else ""
        return Fabric(
            0,
            f"Each member has 1 of {count} EFAs{share}. EC2 gives a public address only to a "
            "machine with one interface, so drop managed or set public_ip: false.",
        )
    note = f"Each member has all {count} EFAs" + (f", {gbps:,} Gbps in all." if gbps else ".")
    billed = " Its public address is an Elastic IP, which counts against that quota."
    return Fabric(count, note + billed * public)


def further_interfaces(placement: Placement, subnet: object) -> list[Settings]:
    """Those after the primary one, which is then a plain interface. They take no address."""
    first = int(placement.family in _NO_EFA_ON_THE_FIRST_CARD)
    return [
        {
            "network_card_index": card,
            # The provider takes any interface at index 0 for the primary one.
            "device_index": 1,
            "interface_type": "efa-only",
            "subnet_id": subnet,
            "associate_public_ip_address": None,
            "delete_on_termination": "true",
        }
        for card in range(first, first + placement.fabric)
    ]


def why_no_placement_group(placement: Placement, stops_when_reclaimed: bool) -> str | None:
    """Source: EC2's user guide, the rules of placement groups."""
    if placement.is_in_capacity_block:
        return "a Capacity Block places its instances close together itself"
    if placement.spot and stops_when_reclaimed:
        return "a spot machine that stops when it is reclaimed cannot join one"
    if Trait.CLUSTER not in placement.traits:
        return f"{placement.instance_type} cannot join one"
    return None
