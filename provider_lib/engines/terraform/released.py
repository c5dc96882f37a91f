"""What a state had of disks that it has let go, so that they can be put back.

`import` would not do: the module's pin would still name the zone of the last attempt, and a disk
whose zone changes there is replaced.
"""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

from provider_lib.terraform.state import ModuleMachine

_Block = dict[str, Any]


@dataclass(frozen=True)
class Released:
    machine: ModuleMachine
    """As it was."""
    disks: list[_Block]
    records: list[_Block]
    """The module's `terraform_data`: its pin, what it has recorded, and its guards."""

    @classmethod
    def of(
        cls, state: Mapping[str, Any], machine: ModuleMachine, disk_ids: Collection[str]
    ) -> Self:
        blocks = [one for one in state["resources"] if one.get("module") == machine.module]
        disks = (
            one
            | {"instances": [i for i in one["instances"] if i["attributes"].get("id") in disk_ids]}
            for one in blocks
            if one["mode"] == "managed"
        )
        records = [one for one in blocks if one["type"] == "terraform_data"]
        return cls(machine, [one for one in disks if one["instances"]], records)

    def can_go_back_to(self, now: ModuleMachine) -> bool:
        """Not if a copy has one's address by now, or the records would belie a new VM."""
        had, has = self.machine, now
        has_a_new_vm = has.runs and _identity_of_vm(has) != _identity_of_vm(had)
        return has.module == had.module and not (has.disks or has_a_new_vm)

    def put_back_in(self, state: Mapping[str, Any]) -> dict[str, Any]:
        def is_a_record(block: _Block) -> bool:
            return (block.get("module"), block["type"]) == (self.machine.module, "terraform_data")

        blocks = deepcopy([one for one in state["resources"] if not is_a_record(one)])
        for disks in self.disks:
            if same := next((one for one in blocks if _name_of(one) == _name_of(disks)), None):
                same["instances"] += disks["instances"]
            else:
                blocks.append(disks)
        # The engine refuses this serial if another run has written meanwhile.
        return {**state, "resources": blocks + self.records, "serial": state["serial"] + 1}


def _identity_of_vm(machine: ModuleMachine) -> object:
    return machine.vm and (machine.vm.id, machine.vm.birth)


def _name_of(block: _Block) -> object:
    return block.get("module"), block["mode"], block["type"], block["name"]
