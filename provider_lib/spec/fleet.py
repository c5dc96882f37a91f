"""`FleetSpec`: how many machines a fleet has, and how they stand to each other."""

from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.amounts import exact
from provider_lib.spec.form import Flag, Form, as_text, is_blank
from provider_lib.spec.quantities import as_number, parse_quantity
from provider_lib.spec.workloads import HostResources, Workload, by_name, parse_count

MOST_MACHINES = 10_000


def member_name(fleet: str, index: int) -> str:
    """Members count from 0."""
    return f"{fleet}-{index}"


def _share(value: object) -> Fraction:
    text = value if isinstance(value, Fraction) else as_text(value)
    is_percent = isinstance(text, str) and text.endswith("%")
    share = parse_quantity(str(text).removesuffix("%")) / (100 if is_percent else 1)
    if not 0 < share <= 1:
        raise SpecError(f"{quoted(value)} is not above 0 and at most 1. Write it as 0.9 or 90%.")
    return share


def _workloads(value: object) -> dict[str, Any]:
    return {name: {} if is_blank(entry) else entry for name, entry in by_name(value).items()}


Count = Annotated[int, *exact(lambda value: parse_count(value, MOST_MACHINES, "machines"), int)]


class FleetSpec(Form):
    """What a fleet has besides its machines' spec."""

    count: Count | None = None
    """How many machines. With `workloads` too, they must fit on this many."""
    workloads: Annotated[dict[str, Workload], BeforeValidator(_workloads)] = Field(
        default_factory=dict
    )
    """What must fit, by name. The type and count with the lowest total price are chosen."""
    schedulable: Annotated[Fraction, *exact(_share, as_number)] = Fraction(1)
    """The share of each machine's CPU and memory that workloads may use."""
    reserved: HostResources | None = None
    """What the system keeps of each machine. It is taken off before `schedulable`."""
    spare: Count = 0
    """The workloads still fit when this many machines are lost."""
    one_type: Flag = False
    """Size on one type in one market, even where a second would be cheaper."""
    spread: Flag = False
    """Use two zones or more, with each workload's replicas in both. Otherwise there is one."""
    cluster: Flag = False
    """One zone and one placement group. It fails over whole: all members or none."""
    managed: Flag = False
    """Use the cloud's own group, which fails over and replaces lost spot machines itself."""
    min_count: Count | None = None
    """The fewest that others may resize a managed fleet to. Its size is then theirs to set."""
    max_count: Count | None = None
    """The most that others may resize a managed fleet to. Limits count it at this."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        self._bounds_agree()
        if self.count is None and not self.workloads:
            raise SpecError("a fleet needs a count or workloads. Add one of them.")
        if self.count is None and all(workload.elastic for workload in self.workloads.values()):
            raise SpecError(
                "elastic workloads only share what is left, and add no machine. Add a count, or "
                "a workload that is not elastic.",
                ("workloads",),
            )
        if self.spread and self.cluster:
            raise SpecError("a cluster stays in one zone. Drop spread or cluster.", ("spread",))
        if self.spare and not self.workloads:
            raise SpecError("it keeps room for workloads. Add some, or raise count.", ("spare",))
        if self.count is not None and self.spare and self.spare >= self.count:
            problem = f"{self.spare} of a count of {self.count} leaves no machine. Raise count."
            raise SpecError(problem, ("spare",))
        return self

    def _bounds_agree(self) -> None:
        least, most = self.min_count, self.max_count
        if least is None and most is None:
            return
        field = ("max_count",) if least is None else ("min_count",)
        if not self.managed:
            raise SpecError("only a cloud's own group can be resized. Add managed: true.", field)
        if most is None:
            raise SpecError("limits count a fleet at its most. Add max_count.", field)
        if self.count is None and all(one.elastic for one in self.workloads.values()):
            object.__setattr__(self, "count", least)
        if not (least or 0) <= (most if self.count is None else self.count) <= most:
            amounts = {"min_count": least, "count": self.count, "max_count": most}
            listed = ", ".join(f"{name} {n}" for name, n in amounts.items() if n is not None)
            raise SpecError(f"{listed} do not rise in that order. Correct one.", field)

    def bounds(self, count: int) -> tuple[int, int] | None:
        """For a fleet that starts with `count`, which is also its fewest unless it says."""
        least = count if self.min_count is None else self.min_count
        return None if self.max_count is None else (least, self.max_count)

    @property
    def may_mix(self) -> bool:
        """A cluster and a group are alike by nature, and elastic shares count like devices."""
        is_elastic = any(workload.elastic for workload in self.workloads.values())
        return not (self.one_type or self.cluster or self.managed or is_elastic)


FLEET_FIELDS = frozenset(FleetSpec.__pydantic_fields__)
