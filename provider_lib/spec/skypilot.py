"""Reading a SkyPilot task as a spec, and as an entry for the manifest."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from provider_lib.errors import FieldPath, SpecError, did_you_mean, quoted
from provider_lib.files import read_text
from provider_lib.spec.documents import Document, parse_documents
from provider_lib.spec.entries import check_entry_name
from provider_lib.spec.fleet import MOST_MACHINES
from provider_lib.spec.form import as_list, as_text, field_name, is_blank
from provider_lib.spec.machine import MOST_FALLBACKS, MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.spec.skypilot_resources import (
    PLACE_KEYS,
    RENAMED,
    Fields,
    accelerator_choices,
    place_fields,
    plain_field,
)
from provider_lib.spec.workloads import parse_count

_TASK_KEYS = ("name", "num_nodes", "resources")
_CHOICE_KEYS = (*PLACE_KEYS, *RENAMED, "accelerators")
_RESOURCE_KEYS = (*_CHOICE_KEYS, "labels", "any_of", "ordered")
_MOST_CHOICES = 1_000
# With none of these, a file is something else. Source: SkyPilot's "SkyPilot YAML" reference.
_SIGNS_OF_A_TASK = {
    *("num_nodes", "resources", "run", "setup", "workdir", "envs", "file_mounts", "service", "pool")
}
_INSTEAD = {
    "setup": " Put it in user_data.",
    "run": " Put it in user_data.",
    "image_id": " Give image in the cloud's section.",
    "ports": " Give ports with allow_from, which says who may reach them.",
    "accelerator_args": " A TPU's runtime follows from its type.",
    "volumes": " See data_disks.",
    "job_recovery": " A managed fleet replaces lost spot machines.",
}
# Choices that differ only in these can be one spec, if every combination of them is a choice.
_AXES = (("clouds", "regions", "zones"), ("accelerators",), ("spot",))


Check = Callable[[str], object]
"""Raises `SpecError` for an accelerator that none of our clouds has."""


@dataclass(frozen=True)
class SkyPilotTask:
    name: str
    spec: MachineSpec
    num_nodes: int
    labels: Mapping[str, str]
    ignored: tuple[str, ...]
    """A sentence for each thing in the task that has no meaning here, or another one."""

    def to_manifest(self) -> dict[str, Any]:
        entry = self.spec.to_dict() | ({"labels": dict(self.labels)} if self.labels else {})
        if self.num_nodes == 1:
            return {"machines": {self.name: entry}}
        return {"fleets": {self.name: {"count": self.num_nodes, **entry}}}


def read_skypilot_task(path: Path, check: Check, *, has_a_place: bool) -> SkyPilotTask:
    return parse_skypilot_task(read_text(path), str(path), check, has_a_place=has_a_place)


def parse_skypilot_task(
    text: str, source: str = "task.yaml", check: Check = str, *, has_a_place: bool = False
) -> SkyPilotTask:
    """`has_a_place` if the caller will choose the cloud, whichever the task names."""
    documents = parse_documents(text, source)
    if not documents:
        raise SpecError(f"{source} is empty. Give a SkyPilot task with resources.")
    # A pipeline is a header and then a document for each task.
    tasks = [document for document in documents if _has_resources(document)] or documents[:1]
    reader = _Reader(check, has_a_place)
    if len(documents) > 1:
        reader.note(f"Only the first task with resources is read, of {len(documents)} documents.")
    try:
        return reader.task(tasks[0].data, Path(source).stem)
    except SpecError as error:
        raise tasks[0].locate(error) from None


def _has_resources(document: Document) -> bool:
    return isinstance(document.data, dict) and "resources" in map(field_name, document.data)


@contextmanager
def _under(*path: str | int) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise SpecError(error.problem, path) from None


class _Reader:
    def __init__(self, check: Check, has_a_place: bool) -> None:
        self._check, self._has_a_place = check, has_a_place
        self._unknown: SpecError | None = None
        self._notes: dict[str, None] = {}

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def task(self, data: object, file_stem: str) -> SkyPilotTask:
        task = _given(self._keys(data, _TASK_KEYS, ()))
        if "resources" not in task:
            self.note("The task has no resources, so it gets vmfit's default machine.")
        resources = _given(self._keys(task.get("resources", {}), _RESOURCE_KEYS, ("resources",)))
        with _under("name"):
            name = as_text(task.get("name", file_stem))
            check_entry_name(name)
        with _under("num_nodes"):
            if not (nodes := parse_count(task.get("num_nodes", 1), MOST_MACHINES, "machines")):
                raise SpecError("0 is too few. Give 1 or more.")
        with _under("resources", "labels"):
            labels = MachineOptions.parse({"labels": resources.get("labels")}).labels
        stages = self._stages(resources)
        assert isinstance(data, Mapping)
        keys = set(map(field_name, data))
        if keys - {"name"} and not keys & _SIGNS_OF_A_TASK:
            raise SpecError("this is no SkyPilot task: it has no resources, setup or run.")
        with _under("resources"):
            spec = _with_fallbacks(stages)
        return SkyPilotTask(name, spec, nodes, labels, tuple(self._notes))

    def _keys(self, value: object, known: tuple[str, ...], path: FieldPath) -> Fields:
        if not isinstance(value, Mapping):
            raise SpecError("this is not a mapping. Give it as fields and values.", path)
        fields: Fields = {}
        for key, entry in value.items():
            name = "accelerators" if field_name(key) == "gpus" else field_name(key)
            if name in fields:
                raise SpecError(f"given twice, once as {quoted(key)}. Keep one.", (*path, name))
            if name in known:
                fields[name] = entry
            elif not is_blank(entry):
                where = ".".join(step for step in (*path, name[:80]) if isinstance(step, str))
                hint = _INSTEAD[name] if name in _INSTEAD else did_you_mean(name, known)
                self.note(f"{where} has no meaning here.{hint}")
        return fields

    def _stages(self, resources: Fields) -> list[Fields]:
        """The choices in the order to try them."""
        if "any_of" in resources and "ordered" in resources:
            raise SpecError("any_of and ordered cannot go together. Keep one.", ("resources",))
        key = "any_of" if "any_of" in resources else "ordered"
        groups: list[list[Fields]] = []
        for position, change in enumerate(as_list(resources.get(key)) or [{}]):
            path = ("resources", key, position)
            groups += self._choices(resources, self._keys(change, _CHOICE_KEYS, path), path)
            if sum(map(len, groups)) > _MOST_CHOICES:
                raise SpecError(f"over the limit of {_MOST_CHOICES:,} choices.", ("resources",))
        if not groups and self._unknown:
            raise self._unknown
        if not groups:
            raise SpecError(
                f"it names no cloud that vmfit serves. {next(reversed(self._notes))} Set infra to "
                "one of those, or remove it.",
                ("resources",),
            )
        if key == "any_of":
            groups = [[choice for group in groups for choice in group]]
        return [stage for group in groups for stage in self._as_one(group)]

    def _choices(self, base: Fields, change: Fields, path: FieldPath) -> list[list[Fields]]:
        """Groups in order of preference, each of choices that are equally good."""
        resources = _given(base | change)

        def where(key: str) -> FieldPath:
            return (*path, key) if key in change else ("resources", key)

        with _under(*where(next((key for key in PLACE_KEYS if key in resources), "infra"))):
            fields = place_fields(resources, self.note, has_a_place=self._has_a_place)
        if fields is None:
            return []
        for key in (key for key in RENAMED if key in resources):
            with _under(*where(key)):
                fields |= _tidied(plain_field(key, resources[key], self.note))
        with _under(*where("accelerators")):
            accelerators = accelerator_choices(resources.get("accelerators"), self.note)
            choices = [fields | _tidied(choice) for choice in accelerators[: _MOST_CHOICES + 1]]
        if choices:
            choices = [one for one in choices if self._is_sold(one, where("accelerators"))]
            if not choices:
                return []
        # To SkyPilot a list of accelerators is an order of preference, and a set is not.
        if choices and isinstance(resources["accelerators"], list):
            return [[choice] for choice in choices]
        return [choices or [fields]]

    def _is_sold(self, choice: Fields, path: FieldPath) -> bool:
        """Another cloud's GPU is one choice among several, like that cloud itself."""
        try:
            for one in MachineSpec.parse({"accelerators": choice["accelerators"]}).accelerators:
                self._check(one.name)
        except SpecError as error:
            self._unknown = self._unknown or SpecError(error.problem, path)
            self.note(f"A choice is left out: {error.problem}")
            return False
        return True

    def _as_one(self, choices: list[Fields]) -> list[Fields]:
        distinct = list({repr(sorted(choice.items())): choice for choice in choices}.values())
        if (merged := _merged(distinct)) is not None:
            return [merged]
        self.note(
            "The choices differ in ways that one spec cannot hold, so they are tried in the order "
            "written, as fallbacks, and not cheapest first."
        )
        return distinct


def _given(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if not is_blank(value)}


def _tidied(fields: Fields) -> Fields:
    return MachineSpec.parse(fields).to_dict()


def _merged(choices: list[Fields]) -> Fields | None:
    """The one spec that allows exactly these choices, if there is one."""
    varying = [field for axis in _AXES for field in axis]
    rests = [{k: v for k, v in choice.items() if k not in varying} for choice in choices]
    options = (
        {repr([choice.get(field) for field in axis]) for choice in choices} for axis in _AXES
    )
    if any(rest != rests[0] for rest in rests) or math.prod(map(len, options)) != len(choices):
        return None
    merged = rests[0]
    for field in ("clouds", "regions", "zones", "accelerators"):
        if len({field in choice for choice in choices}) > 1:
            return None
        if field in choices[0]:
            merged[field] = list(dict.fromkeys(name for each in choices for name in each[field]))
    markets = {choice.get("spot", False) for choice in choices}
    return merged | _tidied({"spot": "prefer" if len(markets) > 1 else markets.pop()})


def _with_fallbacks(stages: list[Fields]) -> MachineSpec:
    first, *others = stages
    if len(others) > MOST_FALLBACKS:
        raise SpecError(f"{len(stages)} choices are over the limit of {MOST_FALLBACKS} fallbacks.")
    fallbacks = [
        {field: stage.get(field) for field in first | stage if stage.get(field) != first.get(field)}
        for stage in others
    ]
    return MachineSpec.parse(first | {"fallbacks": list(filter(None, fallbacks))})
