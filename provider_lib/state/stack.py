"""What one stack holds, in the same words under every engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from provider_lib.placement import Placement
from provider_lib.state.observed import State

Role = Literal["vm", "disk"]
SECRET = "[secret]"


@dataclass(frozen=True)
class CloudResource:
    name: str
    """What the engine shows for it."""
    type: str
    id: str
    """The cloud's."""
    key: str | None = None
    """The machine or fleet that it belongs to. None for one of the team's own."""
    role: Role | None = None
    """Set for what holds data: a VM, a managed group or a disk, whoever declared it."""
    retained: bool = False
    """It stays in the cloud when the engine deletes it."""
    revision: str = ""
    """Another each time that it is made or changed. On GCP and Azure an id is only a name."""
    birth: str = ""
    """Another only when it is made again. Empty where the state cannot tell."""

    def was_remade_as(self, later: "CloudResource") -> bool:
        return bool(self.birth and later.birth) and self.birth != later.birth

    def __str__(self) -> str:
        return f"{self.name} ({self.type})"


@dataclass(frozen=True)
class StackState:
    machines: State = field(default_factory=State)
    resources: tuple[CloudResource, ...] = ()
    has_anything: bool = False
    """Anything that a refresh should ask about, or that a run would remove."""
    project_ids: frozenset[str] = frozenset()
    """Those of the projects that have deployed its machines, as far as it records them."""
    outputs: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """With `SECRET` in each secret's place."""
    lacking_disks: Mapping[str, Placement] = field(default_factory=dict, compare=False)
    """By key, what it records of each machine of whose data disks it holds only some, or none."""
    beside_copies: frozenset[str] = field(default=frozenset(), compare=False)
    """The machines with a copy in a container of ours, where only the lock shows its original."""

    @property
    def valuables(self) -> tuple[CloudResource, ...]:
        """The resources that hold data."""
        return tuple(resource for resource in self.resources if resource.role)
