"""A module's `terraform_data.pin` as a state holds it. `common/pin.tf` explains it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from provider_lib.terraform.resources import Resource


@dataclass(frozen=True)
class StatePin:
    module: str
    content: Mapping[str, Any]

    @property
    def turn(self) -> Literal["even", "odd"]:
        return "even" if "first_even" in self.content else "odd"

    @property
    def id(self) -> str:
        return self.content[f"first_{self.turn}"]

    @property
    def superseded(self) -> str:
        return self.content["odd" if self.turn == "even" else "even"]["pin"]

    @property
    def records(self) -> dict[str, Any]:
        return records_by_number(self.content["records"])

    @property
    def question(self) -> dict[str, Any] | None:
        return from_line(self.content["question"] or "null")


def pins_in(resources: Iterable[Resource]) -> dict[str, StatePin]:
    """By module. A team may have a terraform_data of that name too."""
    pins = ((one.module, one.values["input"]) for one in resources if one.is_terraform_data("pin"))
    return {module: StatePin(module, content) for module, content in pins if is_ours(content)}


def is_ours(pinned: object) -> bool:
    return isinstance(pinned, dict) and {"even", "odd", "records"} <= pinned.keys()


def from_line(text: str) -> Any:
    """The pin's JSON is in single quotes."""
    return json.loads(text.replace("'", '"'))


def records_by_number(lines: Iterable[str]) -> dict[str, Any]:
    split = (line.partition(" ") for line in lines)
    return {n: from_line(record) for numbers, _, record in split for n in numbers.split(",")}
