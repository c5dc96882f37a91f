"""What `vmfit up` and the program that it runs tell each other. This module imports no Pulumi.

The command's side is a file that one variable names. The program answers by appending to a file,
a line for each machine, so failover works on any project that uses the components.
"""

import json
import os
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from provider_lib.errors import VmfitError
from provider_lib.files import read_text, write_atomically
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.planner.run_options import RunOptions
from provider_lib.project.project import Project
from provider_lib.state.baseline import Baseline
from provider_lib.store.lock import LockedFleet, LockedMachine

VARIABLE = "VMFIT_RUN"
_VERSION = 2
_MOST_REPORT_BYTES = 1_000_000_000

INLINE_VARIABLES: ContextVar[Mapping[str, str] | None] = ContextVar("vmfit", default=None)
"""An inline program shares its process with others, so it has its run's variables here."""


def run_environment() -> dict[str, str]:
    return {**os.environ, **(INLINE_VARIABLES.get() or {})}


@dataclass(frozen=True)
class Report:
    """What the program decided for one machine or fleet, or why it could not decide."""

    planned: PlannedChange
    """Its key is empty for a problem that concerns the whole program."""
    urns: tuple[str, ...] = ()
    """Its children's, and those of what it shares with the rest of its fleet."""
    machine_entry: LockedMachine | None = None
    """What to lock ahead of the VM."""
    fleet_entry: LockedFleet | None = None
    problem: str | None = None
    exit_code: int = 0

    @property
    def has_members(self) -> bool:
        """It is for a numbered fleet, whose members have reports of their own."""
        return self.fleet_entry is not None and self.planned.count is None

    def append_to(self, path: Path) -> None:
        with path.open("ab") as file:
            file.write(_adapter(Report).dump_json(self, exclude_defaults=True) + b"\n")


@dataclass(frozen=True)
class Home:
    """The project of a run that a service starts, whose own folder says nothing of it."""

    project: Project
    work_folder: Path
    """The one with Pulumi.yaml."""


@dataclass(frozen=True)
class Run:
    """The command's settings for one run of the engine."""

    report: Path
    options: RunOptions = field(default_factory=RunOptions)
    states: Mapping[str, Path] | None = None
    """For each of the deployment's stacks, a file with its export. None: the program asks."""
    baseline: Baseline | None = None
    """What the program must find, now that the engine holds the stack's lock, or else stop."""
    locking: bool = False
    """This is the preview behind `vmfit lock`, which `vmfit:requireLock` must not stop."""
    home: Home | None = None
    version: int = _VERSION

    def environment(self) -> dict[str, str]:
        """The settings go in a file beside the report: a large fleet's would not fit a variable."""
        path = self.report.with_suffix(".settings.json")
        write_atomically(path, _adapter(Run).dump_json(self).decode())
        return {VARIABLE: str(path)}

    @classmethod
    def current(cls) -> Self | None:
        """The settings that this program was started with, or None under plain `pulumi`."""
        if not (path := run_environment().get(VARIABLE)):
            return None
        settings = json.loads(Path(path).read_bytes())
        if settings["version"] != _VERSION:
            raise VmfitError(
                "The vmfit command and this program's vmfit are different releases. "
                "Run the command from the project's own environment."
            )
        return _adapter(Run).validate_python(settings)


def attempted_path(root: Path, stack: str) -> Path:
    """Where a plain `pulumi up` leaves its reports, for `vmfit block` to read."""
    return root / ".vmfit" / f"reports-{stack}.jsonl"


def read_reports(path: Path) -> list[Report]:
    if not path.exists():
        return []
    # What follows the last newline is a line that a killed program left unfinished.
    *lines, _ = read_text(path, _MOST_REPORT_BYTES).split("\n")
    try:
        return list(map(_adapter(Report).validate_json, lines))
    except ValidationError:
        raise VmfitError(f"{path} is not as this vmfit writes it. Delete it.") from None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
