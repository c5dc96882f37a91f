"""The network that an Azure VM needs around it. Azure has no default one."""

from typing import Any

from provider_lib.catalog.model import Trait
from provider_lib.clouds.request import LaunchRequest, Settings, by_protocol
from provider_lib.errors import SpecError
from provider_lib.spec.inputs import is_given, then

_ADDRESSES = "10.0.0.0/16"


def located(request: LaunchRequest) -> Settings:
    return {"location": request.placement.region, "tags": request.labels()}


def shared(request: LaunchRequest) -> Settings:
    settings: Settings = {"subnet_id": request.subnet}
    if request.subnet is None:
        settings["network"] = {
            "virtual_network_name": request.name_of("network"),
            "address_space": {"address_prefixes": [_ADDRESSES]},
            **located(request),
        }
        settings["subnet"] = {
            "subnet_name": "machines",
            "address_prefix": _ADDRESSES,
            # New subnets are private, which would leave a VM with no public address no way out.
            "default_outbound_access": True,
        }
    if not is_given(request.region.security_groups):
        settings["firewall"] = {
            "network_security_group_name": request.name_of("firewall"),
            "security_rules": then(
                [by_protocol(one.ports) for one in request.options.openings()],
                lambda spans: _rules(request, spans),
            ),
            **located(request),
        }
    elif request.opens_ports:
        raise SpecError(
            "an Azure interface takes one security group, and yours is given. Open the ports in "
            "that group, or leave security_groups out.",
            ("ports",),
        )
    else:
        settings["firewall_id"] = then(request.region.security_groups, _only_group)
    return settings


def of_machine(request: LaunchRequest) -> Settings:
    adopted = request.section.adopted
    has_address = "ip" in adopted if request.is_adopted else request.options.has_public_ip
    # An interface cannot leave its network, so a move to the team's needs a new one beside it.
    network = () if request.subnet is None else ("own",)
    address = {
        "public_ip_address_name": request.name_of("ip", *network),
        "sku": {"name": "Standard"},
        "public_ip_allocation_method": "Static",
        **located(request),
    }
    interface = {
        "network_interface_name": request.name_of("nic", *network),
        "enable_accelerated_networking": is_accelerated(request),
        "ip_configurations": [{"name": "primary", "private_ip_allocation_method": "Dynamic"}],
        **located(request),
    }
    has_interface = "nic" in adopted or not request.is_adopted
    return {"ip": address if has_address else None, "nic": interface if has_interface else None}


def is_accelerated(request: LaunchRequest) -> bool:
    """Only when asked for, as it bars a later resize to a size without it."""
    placement = request.placement
    return placement.network_tier == "best" and Trait.ACCELERATED_NETWORKING in placement.traits


def _rules(request: LaunchRequest, spans: list[dict[str, list[str]]]) -> list[Settings]:
    def rule(name: str, priority: int, access: str = "Allow", **fields: Any) -> Settings:
        common = {"name": name, "priority": priority, "access": access, "direction": "Inbound"}
        anywhere = {"protocol": "*", "source_port_range": "*", "destination_address_prefix": "*"}
        return common | anywhere | fields

    rules = [
        rule(
            f"{protocol}-{opening.number}" if opening.number else protocol,
            1_000 + 2 * opening.number + (protocol == "udp"),
            protocol=protocol.title(),
            destination_port_ranges=ports,
            source_address_prefixes=opening.sources,
        )
        for opening, its in zip(request.options.openings(), spans, strict=True)
        for protocol, ports in its.items()
    ]
    # Azure's own rules let in all of the virtual network, which a cluster needs.
    if not request.cluster:
        neighbours = {"source_address_prefix": "VirtualNetwork", "destination_port_range": "*"}
        rules.append(rule("deny", 4_096, "Deny", **neighbours))
    return rules


def _only_group(groups: tuple[str, ...]) -> str:
    if len(groups) != 1:
        problem = f"an Azure interface takes one security group, not {len(groups)}. Give one."
        raise SpecError(problem, ("azure", "regions", "security_groups"))
    return groups[0]
