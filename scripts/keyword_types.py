"""The typed keywords of `Machine` and `Fleet`, written from the models that read them."""

import subprocess
import sys
import textwrap
from collections.abc import Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.form import Form
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.spec.schema import field_docstrings, json_types

_HEAD = '''\
"""The keywords of `Machine` and `Fleet`. `make generate` writes this file from the models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, TypedDict

from pulumi import Input

{imports}

Scalar = str | float | Decimal | Fraction
Value = Input[Scalar | None]
'''
_TAIL = '''
class MachineArgs(MachineSpecArgs, MachineOptionsArgs):
    """What `Machine` takes."""

class FleetArgs(MachineArgs, FleetSpecArgs):
    """What `Fleet` takes."""
'''


def keyword_types() -> str:
    writer = _Writer()
    for model in (MachineSpec, MachineOptions, FleetSpec):
        writer.name_of(model)
    imports = "\n".join(f"from {one.__module__} import {one.__name__}" for one in writer.classes)
    text = "\n".join([_HEAD.format(imports=imports), *writer.classes.values(), _TAIL])
    for step in (["check", "--select", "I,F401", "--fix-only", "--quiet"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--stdin-filename", __file__]
        text = subprocess.run(
            command, input=text, text=True, capture_output=True, check=True
        ).stdout
    return text


class _Writer:
    def __init__(self) -> None:
        self.classes: dict[type[Form], str] = {}

    def name_of(self, model: type[Form]) -> str:
        name = f"{model.__name__}Args"
        if model not in self.classes:
            self.classes[model] = ""
            body = "\n".join(self._fields(model))
            self.classes[model] = f"class {name}(TypedDict, total=False):\n{body}\n"
        return name

    def _mapping(self, model: type[Form]) -> str:
        """An editor offers the keys. A dict that a program builds is no TypedDict, yet passes."""
        return f"{self.name_of(model)} | Mapping[str, Any]"

    def _fields(self, model: type[Form]) -> Iterator[str]:
        texts = field_docstrings(model)
        synonyms = {name: own for name, own in model.synonyms.items() if name.isidentifier()}
        for name, own in ({name: name for name in model.model_fields} | synonyms).items():
            yield f"    {name}: {self._field(own, model.model_fields[own])}"
            if own in texts:
                lines = textwrap.wrap(texts[own], 90, break_on_hyphens=False)
                yield '    """{}"""'.format("\n    ".join(lines))

    def _field(self, name: str, field: FieldInfo) -> str:
        if name == "fallbacks":
            return f"{_one_or_many(self._mapping(MachineSpec))} | None"
        if name == "ports":
            # An Output cannot bring a port's own sources, so that form is plain.
            entry = "Value | Mapping[str, Scalar | Sequence[Scalar]]"
            return f"{_one_or_many(entry)} | Input[Sequence[Value]] | None"
        return f"{self._type(field.rebuild_annotation())} | None"

    def _type(self, annotation: Any) -> str:
        """What may be typed, which is looser than what the model holds."""
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return _from_json(annotation) or self._type(arguments[0])
        if origin in (Union, UnionType):
            return " | ".join(self._type(one) for one in arguments if one is not NoneType)
        if origin is Literal:
            # An editor offers the words. Any text passes, as one from the stack's config must.
            return f"Literal[{', '.join(map(repr, arguments))}] | str"
        if origin is tuple:
            entry = self._type(arguments[0])
            return _one_or_many(entry) + (" | Set[str]" if entry == "Scalar" else "")
        if origin in (dict, Mapping):
            return f"Mapping[str, {self._type(arguments[1])} | None]"
        if isinstance(annotation, type) and issubclass(annotation, Form):
            short = " | Scalar" if annotation.has_short_form() else ""
            return f"{self._mapping(annotation)} | {annotation.__name__}{short}"
        return {bool: "bool", Any: "Any"}.get(annotation, "Scalar")


def _one_or_many(entry: str) -> str:
    return f"{entry} | Sequence[{entry}]"


def _from_json(annotation: Any) -> str | None:
    """For a field that has its own parser, and so states its own JSON types."""
    kinds = json_types(annotation)
    if not kinds:
        return None
    if get_args(annotation)[0] is not Any:
        entry = "Scalar | Mapping[str, Scalar | None]" if "object" in kinds else "Scalar"
        return _one_or_many(entry) if "array" in kinds else entry
    if "object" in kinds:
        return "Input[Mapping[str, Value]]"
    return "Value | Input[Sequence[Value]]" if "array" in kinds else "Value"
