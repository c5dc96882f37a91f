"""EC2's vCPU quotas: one for each group of families, market and region.

Source: the EC2 User Guide, "On-Demand Instance quotas" and "Spot Instance quotas".
"""

import re
from collections.abc import Iterable, Iterator

from provider_lib.catalog.model import MachineType
from provider_lib.clouds.quotas import Listed, field, limit_of, records

COMMAND = "aws service-quotas list-service-quotas --service-code ec2"

# By the start of a family's name. A, C, D, H, I, M, R, T and Z are all standard.
_GROUPS = {name: name for name in ("dl", "hpc", "inf", "mac", "trn", "f", "g", "p", "x")} | {
    "vt": "g",
    "u": "high-memory",
}
# As a quota's title spells each group that is not just in capitals.
_SPELLINGS = {
    "standard": "Standard (A, C, D, H, I, M, R, T, Z)",
    "g": "G and VT",
    "high-memory": "High Memory",
    "inf": "Inf",
    "trn": "Trn",
}
# A title with a dot, as in "c3.large", is from when each type had a limit in machines.
_TITLE = re.compile(r"running on-demand ([^.]+) instances|all (.+) spot instance requests")


def quota_group(machine: MachineType) -> str:
    return group_of_family(machine.family)


def group_of_family(family: str) -> str:
    groups = (group for start, group in _GROUPS.items() if family.startswith(start))
    return next(groups, "standard")


def title_of(group: str, *, spot: bool) -> str:
    name = _SPELLINGS.get(group, group.upper())
    return f"All {name} Spot Instance Requests" if spot else f"Running On-Demand {name} instances"


def counted_vcpus(machine: MachineType) -> float | None:
    return machine.vcpus


def read_quotas(listing: object, _types: Iterable[MachineType]) -> Iterator[Listed]:
    for record in records(listing, "Quotas"):
        title = str(field(record, "QuotaName")).strip()
        match = _TITLE.fullmatch(title.lower())
        if match and (limit := limit_of(record, "Value", title)) is not None:
            region = re.search(r":servicequotas:([^:]+):", str(field(record, "QuotaArn")))
            families = _families(match[1] or match[2])
            market = "on-demand" if match[1] else "spot"
            listed = Listed(region[1] if region else None, "vcpus", limit, None, families, market)
            yield listed._replace(code=str(field(record, "QuotaCode") or ""), title=title)


def _families(title: str) -> tuple[str, ...]:
    """From `standard (a, c, ...)`, `g and vt`, `high memory` or `p4, p3 and p2`."""
    words: list[str] = re.findall(
        r"[\w-]+", title.partition("(")[0].replace("high memory", "high-memory")
    )
    names = (
        f"{word}*" if word[-1].isdigit() else _GROUPS.get(word, word)
        for word in words
        if word != "and"
    )
    return tuple(dict.fromkeys(names))
