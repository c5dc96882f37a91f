"""One Pulumi project's stacks, through the `pulumi` command."""

import json
import os
import re
import shlex
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Protocol

from provider_lib.deploy.redaction import redact
from provider_lib.engines.programs import Finished, find_program, run_to_its_end
from provider_lib.engines.pulumi.events import Log, following
from provider_lib.engines.scratch import scratch_folder
from provider_lib.errors import VmfitError
from provider_lib.files import write_atomically
from provider_lib.state.torn_reads import between_saves

Operation = Literal["preview", "up", "refresh", "preview_refresh", "destroy"]
Export = dict[str, Any]

_COMMANDS: dict[Operation, tuple[str, ...]] = {
    "preview": ("preview",),
    "up": ("up", "--yes", "--skip-preview"),
    "refresh": ("refresh", "--yes", "--skip-preview"),
    "preview_refresh": ("refresh", "--preview-only"),
    "destroy": ("destroy", "--yes", "--skip-preview"),
}
# The words of a self-managed backend, and of Pulumi Cloud.
_LOCKED = re.compile(r"the stack is currently locked by|Another update is currently in progress")
# How a self-managed backend names the holder of a stack's lock.
_LOCK_HOLDER = re.compile(r"created by \S*@(\S+) \(pid (\d+)\)")
_LONGEST_LOCK_WAIT_S = 900


class Elsewhere(Protocol):
    """A backend and providers other than the user's own, such as the sandbox."""

    def environment(self) -> dict[str, str]: ...

    def stack_settings(self, original: Path) -> Path: ...


class Workspace:
    def __init__(
        self,
        folder: Path,
        settings_folder: Path,
        env: Mapping[str, str],
        elsewhere: Elsewhere | None,
        progress: Callable[[str], None],
    ) -> None:
        self._folder, self._settings_folder = folder, settings_folder
        self._elsewhere, self._progress = elsewhere, progress
        self._env = {**env, **(elsewhere.environment() if elsewhere else {})}
        self._program = find_program("pulumi", env.get("PATH"))

    def command_for(self, verb: str, stack: str) -> str:
        """As a user would type it."""
        is_bare = self._folder != self._settings_folder
        folder = ["--cwd", os.path.relpath(self._folder)] * is_bare
        return shlex.join(["pulumi", *verb.split(), "--stack", stack, *folder])

    def stacks(self) -> dict[str, bool]:
        """Each of the project's stacks, of any owner, and whether it is the selected one."""
        arguments = ("stack", "ls", "--json", "--fully-qualify-stack-names")
        listed = self._ask(*arguments, about="list the project's stacks")
        return {stack["name"]: stack["current"] for stack in json.loads(listed)}

    def create(self, stack: str, project_name: str) -> None:
        arguments = ("stack", "init", "--no-select", stack)
        if not self._elsewhere:
            self._ask(*arguments, about=f"make the stack {stack}")
            return
        # `stack init` writes a salt into the stack's settings, and the team's must stay as is.
        with scratch_folder() as scratch:
            project = json.dumps({"name": project_name, "runtime": "python"})
            write_atomically(scratch / "Pulumi.yaml", project)
            self._ask(*arguments, "--cwd", str(scratch), about=f"make the stack {stack}")

    def export(self, stack: str, *, with_secrets: bool = False) -> Export:
        arguments = ["stack", "export", "--stack", stack, *["--show-secrets"] * with_secrets]
        about = f"read the state of the stack {stack}"
        return json.loads(self._ask(*arguments, about=about))

    def config(self, stack: str) -> dict[str, Any]:
        """With its secrets in clear, or empty if they cannot be had. A sandbox has none of them."""
        if self._elsewhere:
            return {}
        finished = self._settled(("config", "--json", "--show-secrets", "--stack", stack))
        if finished.interrupted:
            raise KeyboardInterrupt
        settings = {} if finished.code else json.loads(finished.stdout)
        return {key: one["value"] for key, one in settings.items() if "value" in one}

    def rewrite(self, stack: str, export: Export) -> None:
        with scratch_folder() as scratch:
            path = scratch / "state.json"
            write_atomically(path, json.dumps(export))
            arguments = ("stack", "import", "--stack", stack, "--file", str(path))
            self._ask(*arguments, about=f"write the state of the stack {stack}")

    def run(
        self,
        operation: Operation,
        stack: str,
        env: Mapping[str, str] | None = None,
        flags: Sequence[str] = (),
    ) -> Log:
        """One operation. A stack that a process of this host has left locked is freed first."""
        arguments = [*_COMMANDS[operation], "--stack", stack, "--color", "never"]
        if self._elsewhere:
            settings = self._settings_folder / f"Pulumi.{stack.rpartition('/')[2]}.yaml"
            arguments += ["--config-file", str(self._elsewhere.stack_settings(settings))]
        progress = self._progress if operation in ("up", "destroy") else None
        with scratch_folder() as scratch, following(scratch / "events.jsonl", progress) as log:
            arguments += [*flags, "--event-log", str(scratch / "events.jsonl")]
            # The engine takes --event-log only with this variable.
            finished = self._call(arguments, {"PULUMI_DEBUG_COMMANDS": "true", **(env or {})})
        log.interrupted = finished.interrupted
        log.failed = finished.interrupted or finished.code != 0
        if log.interrupted or not log.failed:
            return log
        if not _LOCKED.search(finished.stderr):
            log.errors = log.errors or [("", _complaint(finished))]
            return log
        was_abandoned = self._free(stack, finished.stderr)
        # Any other operation was planned on a state that the lock's holder has since changed.
        if operation in ("refresh", "preview_refresh") or was_abandoned:
            return replace(self.run(operation, stack, env, flags), waited=True)
        raise VmfitError(f"Another run was changing the stack {stack}. Run again.")

    def _free(self, stack: str, complaint: str) -> bool:
        """Says whether the holder was already dead, and so has changed nothing meanwhile."""
        holders = _LOCK_HOLDER.findall(complaint)
        is_local = os.name == "posix" and {host for host, _ in holders} == {socket.gethostname()}
        give_up_at = time.monotonic() + _LONGEST_LOCK_WAIT_S
        alive = [pid for _, pid in holders if is_local and _is_alive(int(pid))]
        if alive:
            self._progress(f"Waiting for process {alive[0]}, which is changing the stack {stack}.")
        while alive and time.monotonic() < give_up_at:
            time.sleep(0.2)
            alive = [pid for pid in alive if _is_alive(int(pid))]
            if not alive:
                return False
        if alive or not is_local:
            raise VmfitError(
                f"The stack {stack} is locked by another run. Wait for it, or if it was killed, "
                f"run `{self.command_for('cancel', stack)}`."
            )
        self._progress(f"Freeing the stack {stack}, which a killed run left locked.")
        self._ask("cancel", "--yes", "--stack", stack, about=f"free the stack {stack}")
        return True

    def _ask(self, *arguments: str, about: str) -> str:
        finished = self._settled(arguments)
        if finished.interrupted:
            raise KeyboardInterrupt
        if finished.code:
            raise VmfitError(
                f"Cannot {about}. Pulumi said: {_complaint(finished)}\n"
                f"Make `pulumi {' '.join(arguments[:2])}` work in {self._folder}. "
                "To try vmfit with no backend or account, add --sandbox DIR."
            )
        return finished.stdout

    def _settled(self, arguments: Sequence[str]) -> Finished:
        return between_saves(lambda: self._call(arguments, {}))

    def _call(self, arguments: Sequence[str], env: Mapping[str, str]) -> Finished:
        env = {"PULUMI_SKIP_UPDATE_CHECK": "true", **os.environ, **self._env, **env}
        # The engine looks for its Python host on PATH.
        env["PATH"] = os.pathsep.join([*os.get_exec_path(env), str(self._program.parent)])
        command = [str(self._program), "--non-interactive", *arguments]
        return run_to_its_end(command, self._folder, env, self._progress)


def _complaint(finished: Finished) -> str:
    return redact(finished.stderr.strip().removeprefix("error: "))


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    # In a container with no init, nothing reaps the engine of a killed run.
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "zombie" not in status.read_text(encoding="utf-8")
