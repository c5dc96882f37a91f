"""The manual's tables, from the models, the commands and the clouds' own rules.

A page asks for one with `<!-- generated NAME -->` and `<!-- end -->`, each on a line of its own.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from provider_lib.cli.main import main
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.components.settings import StackSettings
from provider_lib.spec.disks import DataDisk
from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.limits import Limits, Quota
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.spec.policy import Policy
from provider_lib.spec.schema import field_docstrings
from provider_lib.spec.workloads import Workload
from scripts.changes_table import changes_table

Rows = list[list[str]]
"""The first is the heading."""

_DOCS = Path(__file__).parents[1] / "docs"
_PLACE = re.compile(r"(<!-- generated (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def manual_pages() -> dict[Path, str]:
    pages = {page: page.read_text(encoding="utf-8") for page in _DOCS.rglob("*.md")}
    return {page: _PLACE.sub(_filled, text) for page, text in pages.items() if _PLACE.search(text)}


def _filled(place: re.Match[str]) -> str:
    heading, *rows = _TABLES[place[2]]()
    lines = [_line(heading), "|---" * len(heading) + "|", *map(_line, rows)]
    return place[1] + "\n" + "\n".join(lines) + "\n\n"


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _code(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _fields(model: type[BaseModel], named: Callable[[str], str] = str) -> Rows:
    texts = field_docstrings(model)
    return [["Field", "Meaning"], *([f"`{named(one)}`", texts[one]] for one in model.model_fields)]


def _roles() -> Rows:
    clouds = map(cloud_named, CLOUDS)
    return [["Cloud", "Roles"], *([c.rules.title, _code(list(c.resources.TYPES))] for c in clouds)]


def _leaves(group: click.Group = main, path: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from _leaves(command, f"{path}{name} ")
        elif command:
            yield path + name, command


def _flags_of(command: click.Command) -> dict[str, str]:
    """With their help. The spec's own flags have a table of their own, and --json is everywhere."""
    left_out = {"as_json", *(MachineSpec.model_fields if command.name == "resolve" else ())}
    options = (one for one in command.params if isinstance(one, click.Option))
    return {
        "/".join([next(name for name in one.opts if name.startswith("--")), *one.secondary_opts]): (
            one.help or ""
        )
        for one in options
        if one.name not in left_out
    }


def _shared_flags() -> dict[str, str]:
    """Those of `up`, which most other commands that run an engine take some of."""
    return _flags_of(dict(_leaves())["up"])


def _commands() -> Rows:
    shared = _shared_flags()
    rows = [["Command", "Does", "Its own flags"]]
    for name, command in _leaves():
        own = [flag for flag, text in _flags_of(command).items() if shared.get(flag) != text]
        rows.append([f"`{name}`", command.get_short_help_str(limit=80), _code(own)])
    return rows


def _flags() -> Rows:
    return [["Flag", "Meaning"], *([f"`{flag}`", text] for flag, text in _shared_flags().items())]


_MODELS = (MachineSpec, MachineOptions, DataDisk, FleetSpec, Workload, Limits, Quota, Policy)
_TABLES: dict[str, Callable[[], Rows]] = {
    **{model.__name__: partial(_fields, model) for model in _MODELS},
    "StackSettings": partial(_fields, StackSettings, lambda name: f"vmfit:{to_camel(name)}"),
    "commands": _commands,
    "edits": changes_table,
    "flags": _flags,
    "roles": _roles,
}
