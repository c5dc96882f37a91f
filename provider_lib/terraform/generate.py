"""The modules' files that are made from the models, or copied so that each module stands alone."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from urllib.parse import quote

from pydantic import BeforeValidator

from provider_lib.clouds import CLOUDS, boot, cloud_named
from provider_lib.spec.amounts import Range
from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.form import Form, as_word
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.spec.schema import field_docstrings
from provider_lib.spec.workloads import HostResources
from provider_lib.terraform import FORMAT, MODULES
from provider_lib.terraform.interface import (
    CLOUD_VARIABLES,
    MODULE_CLOUDS,
    OUTPUTS,
    REFERENCES,
    VARIABLES,
    Variable,
)
from provider_lib.terraform.resizable import twin_of
from provider_lib.terraform.root_text import escaped

_COMMON = Path(__file__).parent / "common"
# The models leave these untyped, as Pulumi's Outputs pass through them.
_INPUT_TYPES = {
    "ssh_public_key": ("any", "[]"),
    "user_data": ("string", "null"),
    "labels": ("map(string)", "{}"),
    "allow_from": ("any", "[]"),
}


def module_files() -> dict[Path, str]:
    files = {}
    for module, cloud in MODULE_CLOUDS.items():
        made = {"variables.tf": _variables_file(cloud), "outputs.tf": _outputs_file()}
        for name, text in made.items():
            files[MODULES / module / name] = _notice("the models") + text
        shared = [*(MODULES / cloud).glob("shared.tf")] if module != cloud else []
        for source in (*sorted(_COMMON.glob("*.tf")), *shared):
            origin = f"{source.parent.name}/{source.name}"
            files[MODULES / module / source.name] = _notice(origin) + source.read_text("utf-8")
        for version in boot.VERSIONS:
            script = boot.installer(cloud, "@TABLE@\n", version)
            files[MODULES / module / f"boot-{version}.sh"] = script
        if module == cloud:
            twin = twin_of(cloud, (MODULES / module / "group.tf").read_text("utf-8"))
            files[MODULES / module / "resizable.tf"] = _notice(f"{module}/group.tf") + twin
        if cloud == "gcp":
            files[MODULES / module / "letters.txt"] = _letters()
    files[MODULES / "aws/keys.sh"] = boot.key_installer("@KEYS@\n")
    return files | {MODULES / "gcp-tpu/once.sh": boot.run_once("@USER_DATA@")}


def _letters() -> str:
    """A line for each text that a letter becomes in a GCP label, with those letters as in a URL.

    It has the letters of Unicode 3.2, on which every Python agrees. Any other becomes one dash.
    """
    valid, letters = cloud_named("gcp").names.LABELS.valid_value, defaultdict(list)
    for letter in map(chr, range(0x80, 0x1E000)):
        is_known = unicodedata.ucd_3_2_0.category(letter) not in ("Cn", "Cs")
        # Terraform puts every string in the normal form C.
        if is_known and unicodedata.is_normalized("NFC", letter):
            usual = "---" if "\uac00" <= letter <= "\ud7a3" else "-"
            if (text := valid(letter)) != usual:
                letters[text].append(quote(letter))
    return "".join(f"{text} {' '.join(letters[text])}\n" for text in sorted(letters))


def _notice(origin: str) -> str:
    return f"# Written by `make generate`, from {origin}. Do not edit it.\n\n"


def variables_of(cloud: str) -> dict[str, Variable]:
    options = _fields(MachineOptions)
    section = type(MachineOptions().section(cloud))
    return {
        "name": VARIABLES["name"],
        **_fields(MachineSpec),
        "fleet": Variable(f"Makes a fleet. {_outline(FleetSpec)}", _type(FleetSpec)),
        **{name: variable for name, variable in options.items() if name not in CLOUDS},
        # An object type would drop a misspelt disk_key or regions without a word.
        cloud: Variable(
            f"What you already have on this cloud. {_outline(section)}",
            "any",
            "{}",
            _known(section),
        ),
        **CLOUD_VARIABLES.get(cloud, {}),
        **VARIABLES,
    }


def _fields(model: type[Form]) -> dict[str, Variable]:
    texts, variables = field_docstrings(model), {}
    for name, field in model.model_fields.items():
        annotation = field.rebuild_annotation()
        typed = _INPUT_TYPES.get(name) or (_type(annotation), "null")
        outlines = [_outline(form) for form in _forms(annotation) if name not in CLOUDS]
        variables[name] = Variable(" ".join([texts[name], *outlines]), *typed, _checks(annotation))
    return variables


def _outline(model: type[Form]) -> str:
    return f"Its attributes are {', '.join(model.model_fields)}."


def _choices(annotation: Any) -> list[Any]:
    """The types that an annotation allows, None aside."""
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for part in get_args(annotation) for choice in _choices(part)]
    return [] if annotation is NoneType else [annotation]


def _is_form(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Form)


def _forms(annotation: Any) -> Iterator[type[Form]]:
    """The model that a field holds, alone or in a list."""
    for kind in _choices(annotation):
        yield from filter(_is_form, get_args(kind)[:1] if get_origin(kind) is tuple else [kind])


def _type(annotation: Any) -> str:
    """`any` where a field has several shapes, as one value may stand for a list."""
    kinds = _choices(annotation)
    if kinds == [bool]:
        return "bool"
    if len(kinds) == 1 and _is_form(model := kinds[0]):
        # An object would silently drop an attribute that is given by another of its names.
        return "any" if model.has_short_form() or model is HostResources else _object(model)
    is_plain = all(
        kind is not Any and not _is_form(kind) and get_origin(kind) in (None, Literal)
        for kind in kinds
    )
    return "string" if is_plain else "any"


def _object(model: type[Form]) -> str:
    types = {name: _type(field.rebuild_annotation()) for name, field in model.model_fields.items()}
    attributes = {
        name: kind if model.model_fields[name].is_required() else f"optional({kind})"
        for name, kind in types.items()
    }
    return f"object({_braced(attributes)})"


def _checks(annotation: Any) -> tuple[tuple[str, str], ...]:
    """What `validate` can tell without vmfit, which checks the rest."""
    kinds = _choices(annotation)
    if _type(annotation) == "any":
        return tuple(check for form in _forms(annotation) for check in _known(form))
    if kinds in ([Range], [int], [Decimal]):
        condition = r'VALUE == null || can(regex("[0-9]|^\\s*$", VALUE))'
        return ((condition, "This is not an amount. Write it in digits, such as 8."),)
    if get_origin(kinds[0]) is Literal and _is_one_word(annotation):
        words = get_args(kinds[0])
        given = f'try(coalesce(lower(trimspace(VALUE))), "{words[0]}")'
        return ((f"contains({json.dumps(words)}, {given})", f"Give one of {', '.join(words)}."),)
    return ()


def _is_one_word(annotation: Any) -> bool:
    """Whether a field takes no other spellings."""
    parts = get_args(annotation)
    return BeforeValidator(as_word) in parts or any(map(_is_one_word, parts))


def _known(model: type[Form]) -> tuple[tuple[str, str]]:
    names = json.dumps([*model.model_fields, *model.synonyms])
    keys = "flatten([for one in flatten([VALUE]) : try(keys(one), [])])"
    spelt = r'replace(lower(trimspace(name)), "/[\\s-]+/", "_")'
    condition = f"alltrue([for name in {keys} : contains({names}, {spelt})])"
    return ((condition, f"This has an unknown attribute. {_outline(model)}"),)


def _variables_file(cloud: str) -> str:
    blocks = [_variable(name, variable) for name, variable in variables_of(cloud).items()]
    options = [name for name in MachineOptions.model_fields if name not in (*CLOUDS, *REFERENCES)]
    groups = {
        "spec": list(MachineSpec.model_fields),
        "options": options,
    }
    listed = {group: _braced({one: f"var.{one}" for one in groups[group]}) for group in groups}
    return "\n".join([*blocks, f"locals {_braced({'format': str(FORMAT), **listed})}\n"])


def _variable(name: str, variable: Variable) -> str:
    arguments = {"description": _text(variable.description), "type": variable.type}
    arguments["default"] = variable.default
    if variable.default != "null":
        arguments["nullable"] = "false"
    checks = (
        {"condition": condition.replace("VALUE", f"var.{name}"), "error_message": _text(message)}
        for condition, message in variable.checks
    )
    validations = (f"validation {_braced(check)}" for check in checks)
    return f'variable "{name}" {_braced(arguments, *validations)}\n'


def _outputs_file() -> str:
    return "\n".join(
        f'output "{name}" {_braced({"description": _text(one.description), "value": one.value})}\n'
        for name, one in OUTPUTS.items()
    )


def _text(text: str) -> str:
    return escaped(json.dumps(text, ensure_ascii=False))


def _braced(arguments: Mapping[str, str], *blocks: str) -> str:
    """As `fmt` lays it out: it lines up each run of arguments that take one line."""
    runs: list[list[str]] = [[]]
    for name, value in arguments.items():
        runs += [[name], []] if "\n" in value else []
        runs[-1] += [] if "\n" in value else [name]
    lines = [f"{name:{max(map(len, run))}} = {arguments[name]}" for run in runs for name in run]
    body = "\n\n".join(["\n".join(lines), *blocks]).split("\n")
    return "\n".join(["{", *(line and f"  {line}" for line in body), "}"])
