"""Finding an engine's program, and running it so that no signal cuts a change in half."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from provider_lib.errors import VmfitError


class Finished(NamedTuple):
    code: int
    stdout: str
    stderr: str
    interrupted: bool


_HINTS = {
    "pulumi": " See https://www.pulumi.com/docs/install/. For OpenTofu or Terraform, add "
    "--engine tofu or --engine terraform."
}


def find_program(name: str, path: str | None = None) -> Path:
    """On PATH, else beside this Python, else where Pulumi's installer puts it."""
    on_path = path.split(os.pathsep) if path else os.get_exec_path()
    folders = [*on_path, Path(sys.executable).parent, Path.home() / ".pulumi" / "bin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        hint = _HINTS.get(name, "")
        raise VmfitError(f"Cannot find `{name}`. Install it, and put it on PATH.{hint}")
    return Path(found).absolute()


def version_of(name: str) -> str:
    quiet = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true", "CHECKPOINT_DISABLE": "1"}
    command = [str(find_program(name)), "version"]
    finished = run_to_its_end(command, Path.cwd(), quiet, lambda _: None)
    if finished.interrupted:
        raise KeyboardInterrupt
    if finished.code or not (version := re.search(r"\d+\.\d+\S*", finished.stdout)):
        raise VmfitError(f"`{name} version` fails. Install it again.")
    return version[0]


def end_carefully_on_signals() -> None:
    """A cancelled CI job and a closed terminal get as careful an end as Ctrl-C gives."""

    def hang_up(number: int, _frame: object) -> None:
        # A terminal that closes sends two, and the second must not mean "quit now".
        signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Under nohup it is ignored, and stays so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, hang_up)


def run_to_its_end(
    command: Sequence[str], folder: Path, env: Mapping[str, str], progress: Callable[[str], None]
) -> Finished:
    """An engine takes one SIGINT as "finish what is under way", and a second as "quit now".

    So it gets a session of its own, where the terminal's signal does not reach it, and each of
    ours is passed on once. It writes to files and not pipes: if this process is killed, the engine
    still finishes and records what it made.
    """
    interrupted = False
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout,
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr,
        subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            close_fds=False,  # Hands on the claims to scratch folders.
        ) as process,
    ):
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                process.send_signal(signal.SIGINT)
                if not interrupted:
                    progress("Finishing what is under way. Interrupt again to quit at once.")
                interrupted = True
        stdout.seek(0)
        stderr.seek(0)
        return Finished(process.returncode, stdout.read(), stderr.read(), interrupted)
