"""Writes an adoption into a project's manifest and lock, leaving the rest of both as it is."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from provider_lib.adopt.adopt import Adoption
from provider_lib.errors import SpecError
from provider_lib.files import read_text, write_atomically
from provider_lib.planner.adopted import adopted_vm, vm_identity
from provider_lib.project.project import Project
from provider_lib.spec.documents import parse_document, to_yaml
from provider_lib.spec.entries import MachineEntry
from provider_lib.spec.form import field_name
from provider_lib.spec.manifest import (
    DEFAULT_DEPLOYMENT,
    MANIFEST_NAME,
    NO_MACHINES,
    Manifest,
    parse_manifest,
)
from provider_lib.store.json_file import exclusively

_PROBE = "vmfit: what the defaults give"


@dataclass(frozen=True)
class Destination:
    """One deployment of a manifest, which need not exist yet, or one stack of a program."""

    project: Project
    deployment: str

    @property
    def is_program(self) -> bool:
        return self.project.is_program

    @property
    def path(self) -> Path:
        return self.project.manifest_path or self.project.root / MANIFEST_NAME

    def taken_names(self) -> set[str]:
        if self.is_program:
            return set()
        return {name for each in self._manifests for name in each.names}

    def adopted_ids(self) -> dict[str, str]:
        return {
            vm_identity(adopted[1]): name
            for manifest in ([] if self.is_program else self._manifests)
            for name, entry in manifest.machines.items()
            if (adopted := adopted_vm(entry.options))
        }

    def write(self, adoption: Adoption) -> None:
        """The lock goes first: an entry there does nothing until the manifest has its machine."""
        entries = {name: adopted.entry for name, adopted in adoption.machines.items()}
        with exclusively(self.project.root, self.path.name):
            # A fresh copy reads the manifest again, now that no other run can write it.
            text = None if self.is_program else replace(self)._manifest_with(adoption)
            self.project.lock.update(self.deployment, entries)
            if text is not None:
                write_atomically(self.path, text)

    def _manifest_with(self, adoption: Adoption) -> str:
        """A VM belongs to one deployment, and the manifest's defaults must not change it."""
        own = ["machines"]
        if self.deployment != DEFAULT_DEPLOYMENT:
            own = ["deployments", self.deployment, *own]
        probed = self._parse(self._inserted(self._text, own, {_PROBE: {}}), self.deployment)
        defaults = probed.machines[_PROBE].fields
        entries = {
            name: _shielded(adopted.fields, defaults) for name, adopted in adoption.machines.items()
        }
        text = self._inserted(self._text, own, entries)
        if self.deployment == DEFAULT_DEPLOYMENT:
            for other in probed.deployments[1:]:
                theirs = ["deployments", other, "machines"]
                text = self._inserted(text, theirs, dict.fromkeys(entries))
        self._check(text, adoption)
        return text

    def _inserted(self, text: str, path: Sequence[str], entries: Mapping[str, Any]) -> str:
        try:
            return _with_entries(text, path, entries)
        except yaml.YAMLError as error:
            raise _cannot_edit(self.path) from error

    def _check(self, text: str, adoption: Adoption) -> None:
        added = {name: MachineEntry.parse(each.fields) for name, each in adoption.machines.items()}
        for before in self._manifests:
            expected = {
                **before.machines,
                **(added if before.deployment == self.deployment else {}),
            }
            if _meanings(self._parse(text, before.deployment).machines) != _meanings(expected):
                raise _cannot_edit(self.path)

    def _parse(self, text: str, deployment: str) -> Manifest:
        try:
            return parse_manifest(text, str(self.path), deployment)
        except SpecError as error:
            raise _cannot_edit(self.path) from error

    @cached_property
    def _text(self) -> str:
        return read_text(self.path) if self.path.exists() else ""

    @cached_property
    def _manifests(self) -> list[Manifest]:
        text = self._text if parse_document(self._text, str(self.path)).data else NO_MACHINES
        first = parse_manifest(text, str(self.path), self.deployment)
        return [parse_manifest(text, str(self.path), name) for name in first.deployments]


def _meanings(entries: Mapping[str, MachineEntry]) -> dict[str, object]:
    return {name: (entry.spec, entry.options) for name, entry in entries.items()}


def _cannot_edit(path: Path) -> SpecError:
    return SpecError(
        f"Cannot add entries to {path} without changing what it already says, so nothing was "
        "written. Run this with --dry-run, and paste in the entries that it prints."
    )


def _shielded(fields: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The fields, with a null for each default that would otherwise be laid under them."""
    shielded = dict(fields)
    for name, default in defaults.items():
        if name not in fields and default is not None:
            shielded[name] = None
        elif isinstance(fields.get(name), dict) and isinstance(default, dict):
            shielded[name] = _shielded(fields[name], default)
    return shielded


def _with_entries(text: str, path: Sequence[str], entries: Mapping[str, Any]) -> str:
    """The document with more entries in the mapping at a path. Comments and layout stay."""
    newline = "\r\n" if "\r\n" in text else "\n"
    key, node, rest = None, _root_of(text), list(path)
    while rest and (pair := _pair(node, rest[0])):
        (key, node), rest = pair, rest[1:]
    for step in reversed(rest):
        entries = {step: entries}

    if isinstance(node, yaml.MappingNode) and node.flow_style:
        start = end = text.index("{", node.start_mark.index) + 1
        added = json.dumps(entries)[1:-1] + (", " if node.value else "")
    elif isinstance(node, yaml.MappingNode):
        indent = node.value[0][0].start_mark.column
        start = end = _end_of_mapping(text, node, indent)
        added = "\n" + _indented(entries, indent)
    elif key and node:  # An empty section, written as nothing, null or [].
        start, end = node.start_mark.index, _end_of_line(text, node.end_mark.index)
        added = (
            text[node.end_mark.index : end] + "\n" + _indented(entries, key.start_mark.column + 2)
        )
    else:
        start = end = len(text)
        added = ("\n" if text and not text.endswith("\n") else "") + _indented(entries, 0) + "\n"
    return text[:start] + added.replace("\n", newline) + text[end:]


def _root_of(text: str) -> yaml.Node | None:
    """A manifest may have empty documents around it, and tabs, which only libyaml reads."""
    try:
        roots = list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError:
        roots = list(yaml.compose_all(text.replace("\t", " "), yaml.SafeLoader))
    return next((root for root in roots if isinstance(root, yaml.MappingNode)), None)


def _pair(node: yaml.Node | None, name: str) -> tuple[yaml.Node, yaml.Node] | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    exact = (pair for pair in pairs if pair[0].value == name)
    return next(exact, None) or next((p for p in pairs if field_name(p[0].value) == name), None)


def _end_of_mapping(text: str, node: yaml.Node, indent: int) -> int:
    """Where a mapping's last line ends. Its end mark lies past the comments that follow."""
    lines = text[: node.end_mark.index].split("\n")
    while re.fullmatch(rf"\s*| {{0,{indent}}}#.*", lines[-1]):
        lines.pop()
    return len("\n".join(lines).removesuffix("\r"))


def _end_of_line(text: str, index: int) -> int:
    end = text.find("\n", index)
    return len(text) if end < 0 else end - text[:end].endswith("\r")


def _indented(entries: Mapping[str, Any], indent: int) -> str:
    return textwrap.indent(to_yaml(dict(entries)), " " * indent).rstrip("\n")
