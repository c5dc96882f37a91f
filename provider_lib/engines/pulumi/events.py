"""The engine's event log, read as it is written."""

import json
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from provider_lib.deploy.redaction import redact

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
"""The engine's word for what a preview cannot know (pulumi/pulumi, providers.UnknownID)."""
_POLL_S = 0.1
_DONE = {"create": "created", "update": "updated", "delete": "deleted"}
_DONE |= {"create-replacement": "created", "delete-replaced": "deleted"}


@dataclass(frozen=True)
class ResourceState:
    """A resource before or after a step. The engine has masked its secrets."""

    id: str = ""
    custom: bool = False
    parent: str = ""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    retain_on_delete: bool = False

    @classmethod
    def from_event(cls, state: Mapping[str, Any] | None) -> Self | None:
        if not state:
            return None
        return cls(
            state.get("id") or "",
            bool(state.get("custom")),
            state.get("parent") or "",
            state.get("inputs") or {},
            state.get("outputs") or {},
            bool(state.get("retainOnDelete")),
        )


@dataclass(frozen=True)
class Event:
    """One step of the engine, begun or finished."""

    op: str
    """The engine's word, such as `same`, `update`, `replace` or `delete-replaced`."""
    urn: str
    type: str
    diffs: tuple[str, ...] = ()
    """The paths of the properties that change, as deep as the provider gives them."""
    old: ResourceState | None = None
    new: ResourceState | None = None

    @classmethod
    def from_event(cls, step: Mapping[str, Any]) -> Self:
        old, new = (ResourceState.from_event(step.get(side)) for side in ("old", "new"))
        diffs = tuple(step.get("detailedDiff") or step.get("diffs") or ())
        return cls(step["op"], step["urn"], step["type"], diffs, old, new)

    def progress_line(self) -> str | None:
        state = self.new or self.old
        if state and state.custom and self.op in _DONE and "pulumi:providers" not in self.type:
            name = self.urn.split("::", 3)[-1]
            if _DONE[self.op] == "deleted" and self.old and self.old.retain_on_delete:
                return f"  kept {name}, {self.old.id}"
            return f"  {_DONE[self.op]} {name}"
        return None


@dataclass
class Log:
    """What one operation did, or would do."""

    steps: list[Event] = field(default_factory=list)
    results: list[Event] = field(default_factory=list)
    """The steps that finished."""
    errors: list[tuple[str, str]] = field(default_factory=list)
    """Each one's URN, which may be empty, and its text."""
    warnings: list[str] = field(default_factory=list)
    failed: bool = False
    interrupted: bool = False
    waited: bool = False
    """Another run held the stack, and may have changed it."""

    @property
    def renamed_replacements(self) -> dict[str, str]:
        """The new URN by the old, under which a replacement that is also renamed is deleted."""
        olds = [(one, (one.type, one.old.id)) for one in self.steps if one.old and one.old.id]
        new_urns = {held: one.urn for one, held in olds if one.op == "replace"}
        return {
            one.urn: new_urns[held]
            for one, held in olds
            if one.op == "delete-replaced" and new_urns.get(held, one.urn) != one.urn
        }


@contextmanager
def following(path: Path, progress: Callable[[str], None] | None) -> Iterator[Log]:
    """The log is whole once the block ends."""
    log, ended = Log(), threading.Event()

    def follow() -> None:
        with path.open("rb") as file:
            unfinished, is_last = b"", False
            while not is_last:
                is_last = ended.wait(_POLL_S)
                *lines, unfinished = (unfinished + file.read()).split(b"\n")
                for line in lines:
                    _note(log, json.loads(line), progress)

    path.touch()
    with ThreadPoolExecutor(1) as pool:
        follower = pool.submit(follow)
        try:
            yield log
        finally:
            ended.set()
        follower.result()


def _note(log: Log, event: Mapping[str, Any], progress: Callable[[str], None] | None) -> None:
    if begun := event.get("resourcePreEvent"):
        log.steps.append(Event.from_event(begun["metadata"]))
    elif finished := event.get("resOutputsEvent"):
        log.results.append(step := Event.from_event(finished["metadata"]))
        if progress and (line := step.progress_line()):
            progress(line)
    elif diagnostic := event.get("diagnosticEvent"):
        text, urn = diagnostic["message"].strip(), diagnostic.get("urn") or ""
        if diagnostic["severity"] == "error" and not re.fullmatch(r"\w+ (failed|cancell?ed)", text):
            log.errors.append((urn, text))
        elif diagnostic["severity"] == "warning":
            subject = f"{urn.split('::', 3)[-1]}: " if "vmfit:index:" in urn else ""
            log.warnings.append(subject + redact(text.removeprefix(subject)))
