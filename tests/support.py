"""Running vmfit and Pulumi as a user does, in a project with a sandbox of its own."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml

from provider_lib import clock
from provider_lib.project.project import find_project
from provider_lib.sandbox import Sandbox

REPO = Path(__file__).parent.parent
TOOLS = REPO / ".tools"
# Its private half was thrown away.
SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPZIo5A5ycIohl/NiyObmHM4pYBymrCtVOaDizxuQzj+ test"

OTHER_KEY = SSH_KEY.replace("PZIo5A5", "PZIo5A6").replace("test", "other")

# `make soak-cases` sets it, to repeat some tests on further clouds, engines and seeds.
EVERY_CASE = bool(os.environ.get("EVERY_CASE"))

# Where the clock stands as a test session starts.
SESSION_START = datetime(2026, 12, 29, 12, tzinfo=UTC)

_SANDBOXED_COMMANDS = ("preview", "up", "destroy", "status", "stop", "start", "ssh", "inventory")
_SANDBOXED_COMMANDS += ("snapshot", "disks")


def clock_at(moment):
    """The environment in which vmfit's clock shows this moment now, and runs on from it."""
    return {clock.SHIFT_VARIABLE: str((moment - datetime.now(UTC)) / timedelta(days=1))}


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str
    events: list[dict] = field(default_factory=list, repr=False)

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def steps(self):
        """What the engine did or would do: each step's op, urn, type, diffs, old and new."""
        starts = (event.get("resourcePreEvent") for event in self.events)
        return [start["metadata"] for start in starts if start]

    @property
    def changes(self):
        """How many steps of each kind change something, default providers aside."""
        return dict(
            Counter(
                step["op"]
                for step in self.steps
                if step["op"] in ("create", "update", "replace", "delete", "import")
                and "::default" not in step["urn"]
            )
        )


def start(*command, cwd=None, env=None, **options):
    """In a process group of its own, so that a signal can reach all that it starts."""
    return subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )


def run(*command, cwd=None, env=None, code=0, input="", timeout=600):
    """`env` is laid over the test's own. With `code=None`, any exit code will do."""
    with start(*command, cwd=cwd, env=env) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    words = " ".join(map(str, command))
    assert code in (None, process.returncode), (
        f"`{words}` gave exit code {process.returncode}, not {code}\n{stdout}\n{stderr}"
    )
    return Result(process.returncode, stdout, stderr)


class Project:
    """A folder to work in, and beside it a sandbox. `env` is added to every command's."""

    def __init__(self, parent):
        self.folder = parent / "project"
        self.folder.mkdir(parents=True)
        self.sandbox = Sandbox(parent / "sandbox")
        self.env = {}
        self._events = parent / "events.jsonl"

    @property
    def lock(self):
        """The lock as runs in the sandbox see it. They write `lock.path`, not the project's."""
        return find_project(self.folder).rehearsed(self.sandbox.folder).lock

    def write(self, path, text):
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(textwrap.dedent(text), encoding="utf-8")
        return target

    def copy(self, *paths):
        """Brings files and folders of this repository into the project."""
        for source in (REPO / path for path in paths):
            copy = shutil.copytree if source.is_dir() else shutil.copy
            copy(source, self.folder / source.name)

    def program(self, source, config=None, stack="dev"):
        """Makes the project a team's own Pulumi program, named `team`."""
        self.write("Pulumi.yaml", "name: team\nruntime: python\n")
        self.write("__main__.py", source)
        if config is not None:
            self.configure(config, stack)

    def configure(self, config, stack="dev"):
        path = self.folder / f"Pulumi.{stack}.yaml"
        settings = yaml.safe_load(path.read_text()) if path.exists() else {}
        path.write_text(yaml.safe_dump({**settings, "config": config}))

    def vmfit(self, *arguments, env=None, **options):
        env = self.env | (env or {})
        return run(*self._vmfit(arguments), cwd=self.folder, env=env, **options)

    def start_vmfit(self, *arguments):
        return start(*self._vmfit(arguments), cwd=self.folder, env=self.env)

    def pulumi(self, *arguments, env=None, **options):
        env = self.sandbox.environment() | self.env | (env or {})
        return run("pulumi", "--non-interactive", *arguments, cwd=self.folder, env=env, **options)

    def preview(self, *flags, **options):
        return self._operate("preview", *flags, **options)

    def up(self, *flags, **options):
        return self._operate("up", "--yes", "--skip-preview", *flags, **options)

    def refresh(self, *flags, **options):
        return self._operate("refresh", "--yes", "--skip-preview", *flags, **options)

    def destroy(self, *flags, **options):
        return self._operate("destroy", "--yes", "--skip-preview", *flags, **options)

    def outputs(self, stack="dev"):
        return self.pulumi("stack", "output", "--json", "--show-secrets", "--stack", stack).json

    def export(self, stack="dev"):
        return self.pulumi("stack", "export", "--stack", stack).json

    def ensure_stack(self, stack):
        if not any((self.sandbox.folder / "state/.pulumi/stacks").glob(f"*/{stack}.json")):
            self.pulumi("stack", "init", stack)

    def _operate(self, *arguments, stack="dev", env=None, **options):
        self.ensure_stack(stack)
        self._events.write_text("")
        result = self.pulumi(
            *arguments,
            *("--stack", stack, "--event-log", self._events),
            env={"PULUMI_DEBUG_COMMANDS": "true", **(env or {})},
            **options,
        )
        result.events = [json.loads(line) for line in self._events.read_text().splitlines()]
        return result

    def _vmfit(self, arguments):
        sandboxed = arguments and arguments[0] in _SANDBOXED_COMMANDS
        flag = ("--sandbox", self.sandbox.folder) if sandboxed else ()
        return (Path(sys.executable).with_name("vmfit"), *arguments[:1], *flag, *arguments[1:])
