"""Runs OpenTofu or Terraform in one root module, and reads its `-json` output."""

import json
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from provider_lib.deploy.redaction import redact
from provider_lib.engines.programs import Finished, find_program, run_to_its_end
from provider_lib.errors import VmfitError
from provider_lib.state.stack import SECRET
from provider_lib.terraform.resources import Resource, stored_resources


class Change(NamedTuple):
    action: str
    """create, update, replace, delete and so on."""
    type: str
    was_at: str
    """Its address in the state, which a `moved` block changes."""


@dataclass(frozen=True)
class Log:
    interrupted: bool
    errors: list[tuple[str, str]] = field(default_factory=list)
    """Each error's address, which may be empty, and its text."""
    warnings: list[str] = field(default_factory=list)
    changes: dict[str, Change] = field(default_factory=dict)
    """What is planned, by address."""
    drifted: list[str] = field(default_factory=list)
    made: list[str] = field(default_factory=list)
    """The ids of what an apply has created."""
    failed: dict[str, str] = field(default_factory=dict)
    """By address, the action that failed. The error of a delete has no address itself."""

    @classmethod
    def read(cls, finished: Finished) -> "Log":
        log = cls(finished.interrupted)
        for event in _events(finished.stdout):
            if event["type"] == "planned_change":
                change, resource = event["change"], event["change"]["resource"]
                was_at = change.get("previous_resource", resource)["addr"]
                planned = Change(change["action"], resource["resource_type"], was_at)
                log.changes[resource["addr"]] = planned
            elif event["type"] == "apply_complete" and event["hook"]["action"] == "create":
                log.made.append(event["hook"].get("id_value", ""))
            elif event["type"] == "apply_errored":
                log.failed[event["hook"]["resource"]["addr"]] = event["hook"]["action"]
            elif event["type"] == "resource_drift":
                log.drifted.append(event["change"]["resource"]["addr"])
            elif event["type"] == "diagnostic" and not _is_about_no_self(event["diagnostic"]):
                log._note(event["diagnostic"])
        if finished.code and not log.errors:
            log.errors.append(("", finished.stderr.strip() or f"It ended with {finished.code}."))
        return log

    def addresses(self, *actions: str) -> set[str]:
        return {address for address, change in self.changes.items() if change.action in actions}

    def _note(self, diagnostic: Mapping[str, Any]) -> None:
        summary, detail = diagnostic["summary"], diagnostic.get("detail", "")
        if diagnostic["severity"] == "error":
            self.errors.append((diagnostic.get("address", ""), f"{summary}\n{detail}".strip()))
        elif summary == "Check block assertion failed":
            self.warnings.append(detail)


def _is_about_no_self(diagnostic: Mapping[str, Any]) -> bool:
    """Terraform checks the postconditions of an instance that it has just failed to make."""
    snippet = diagnostic.get("snippet") or {}
    start, end = snippet.get("highlight_start_offset"), snippet.get("highlight_end_offset")
    return diagnostic["summary"] == "Invalid index" and snippet.get("code", "")[start:end] == "self"


def _events(output: str) -> Iterator[dict[str, Any]]:
    # Not splitlines(): a message may hold U+2028.
    for line in output.split("\n"):
        with suppress(ValueError):
            yield json.loads(line)


class Workspace:
    def __init__(self, binary: str, folder: Path, progress: Callable[[str], None]) -> None:
        self.folder = folder
        self.plan_flags: Sequence[str] = ()
        """The user's own, for each plan of a deployment."""
        self._program, self._progress = find_program(binary), progress
        self._is_initialised = False
        self.outputs: dict[str, Any] = {}
        """The root's, as `resources` last found them."""

    def at(self, folder: Path) -> "Workspace":
        return Workspace(self._program.name, folder, self._progress)

    def command_for(self, *arguments: str) -> str:
        """As a user would type it."""
        return shlex.join(
            [self._program.name, f"-chdir={os.path.relpath(self.folder)}", *arguments]
        )

    def prepare(self) -> None:
        """Installs what the configuration now calls. `get` is far quicker, as it hashes nothing."""
        self._must("get" if self._is_initialised else "init")
        self._is_initialised = True

    def needs_providers(self) -> None:
        self._is_initialised = False

    def name(self) -> str:
        return self._must("workspace", "show").strip()

    def resources(self) -> list[Resource]:
        text = self._must("state", "pull")
        try:
            state = json.loads(text or "{}")
            outputs = state.get("outputs", {}).items()
            self.outputs = {
                name: SECRET if it.get("sensitive") else it["value"] for name, it in outputs
            }
            return stored_resources(state)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise VmfitError(
                f"The state of {self.folder} cannot be understood ({error!r}), so nothing was "
                "changed. Restore it from its backup."
            ) from error

    def state(self) -> dict[str, Any]:
        return json.loads(self._must("state", "pull"))

    def push(self, state: Mapping[str, Any], path: Path) -> None:
        """The file holds secrets, so it belongs in a scratch folder."""
        path.write_text(json.dumps(state), encoding="utf-8")
        self._must("state", "push", str(path))

    def plan(self, plan_path: str, *flags: str) -> Log:
        """The file holds secrets, so it belongs in a scratch folder."""
        return Log.read(self._run("plan", "-json", f"-out={plan_path}", *self.plan_flags, *flags))

    def apply(self, plan_path: str) -> Log:
        return Log.read(self._run("apply", "-json", plan_path))

    def show(self, plan_path: str) -> dict[str, Any]:
        return json.loads(self._must("show", "-json", plan_path))

    def forget(self, addresses: Iterable[str]) -> None:
        """Leaves these in the cloud."""
        if listed := sorted(set(addresses)):
            self._must("state", "rm", *listed)

    def _must(self, *arguments: str) -> str:
        finished = self._run(*arguments)
        if finished.interrupted:
            raise KeyboardInterrupt
        if finished.code:
            command = f"{self._program.name} {arguments[0]}"
            raise VmfitError(f"`{command}` failed in {self.folder}.\n{redact(finished.stderr)}")
        return finished.stdout

    def _run(self, *arguments: str) -> Finished:
        quiet = {"TF_INPUT": "0", "TF_IN_AUTOMATION": "1", "TF_CLI_ARGS": "-no-color"}
        environment = {**quiet, **os.environ}
        command = [str(self._program), *arguments]
        return run_to_its_end(command, self.folder, environment, self._progress)
