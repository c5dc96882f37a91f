"""A project in a sandbox of its own, for `pulumi` and `vmfit` to be timed in."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from _support import as_installed, measured

from provider_lib.sandbox import Sandbox


class Stack:
    def __init__(self, folder: Path, files: Mapping[str, str]) -> None:
        self.folder, self.sandbox = folder, Sandbox(folder / "sandbox")
        path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        self._env = as_installed() | {"PATH": path}
        self._sandboxed = self._env | self.sandbox.environment()
        self.write(files)

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).write_text(text, encoding="utf-8")

    def pulumi(self, *arguments: str) -> float:
        """Seconds."""
        command: list[str | Path] = ["pulumi", "--non-interactive", *arguments]
        return measured(command, self._sandboxed, self.folder).seconds

    def vmfit_up(self) -> list[tuple[float, str]]:
        """Each line that it prints and when, in seconds from its start. The last is its exit."""
        command, start = ["vmfit", "up", "--yes", "--sandbox", "sandbox"], time.perf_counter()
        with subprocess.Popen(
            command,
            env=self._env,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as child:
            lines = [(time.perf_counter() - start, line) for line in child.stdout or ()]
        if child.returncode:
            sys.exit("".join(["error: vmfit up failed.\n", *(line for _, line in lines)]))
        return [*lines, (time.perf_counter() - start, "")]
