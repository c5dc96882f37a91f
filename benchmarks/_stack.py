"""A project in a sandbox of its own, for `pulumi` and `vmfit` to be timed in."""

import os
import sys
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

    def vmfit_up(self) -> float:
        """Seconds."""
        script = 'vmfit up --yes --sandbox "$0" 2>&1'
        return measured(["sh", "-c", script, self.sandbox.folder], self._env, self.folder).seconds
