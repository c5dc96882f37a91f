"""`vmfit up` of one machine, and each further attempt of a failover, against plain `pulumi`.

Both sides run the project that `vmfit init` writes, on the real engine in the sandbox. A plain `up`
is `pulumi up --yes --skip-preview`: with its usual preview it would take twice as long. A further
attempt costs what stock-outs add to the whole command, divided by their number.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from _stack import Stack
from _support import Figure, in_turns, report, times

from provider_lib.sandbox import Fault

ROUNDS, STOCK_OUTS = 3, 2
PROGRAM = {
    "Pulumi.yaml": "name: bench\nruntime: python\n",
    "__main__.py": "from provider_lib.components.program import deploy_manifest\ndeploy_manifest()",
}
UP = ("up", "--yes", "--skip-preview")


def manifest(machines: dict[str, Any]) -> dict[str, str]:
    return {"machines.yaml": json.dumps({"machines": machines})}


class Case:
    """The machine web is added to a stack. Each run starts from a copy of the same folder."""

    def __init__(self, folder: Path, web: dict[str, Any], running: dict[str, Any]) -> None:
        self._stack, self._saved = Stack(folder / "project", PROGRAM), folder / "saved"
        self._has_gate, self._count = bool(running), len(running) + 1
        self._stack.pulumi("stack", "init", web["clouds"])
        if running:
            self._stack.write(manifest(running))
            self._stack.vmfit_up()
        self._stack.write(manifest(running | {"web": web}))
        shutil.copytree(self._stack.folder, self._saved)

    def plain(self) -> float:
        with self._afresh() as stack:
            return (stack.pulumi("preview") if self._has_gate else 0) + stack.pulumi(*UP)

    def ours(self, stock_outs: int = 0) -> float:
        with self._afresh() as stack:
            if stock_outs:
                stack.sandbox.inject(Fault("stockout", name="web-*", times=stock_outs))
            seconds = stack.vmfit_up()
            assert sum(bool(call.error) for call in stack.sandbox.calls()) == stock_outs
            return seconds

    @contextmanager
    def _afresh(self) -> Iterator[Stack]:
        shutil.rmtree(self._stack.folder)
        shutil.copytree(self._saved, self._stack.folder)
        yield self._stack
        assert len(self._stack.sandbox.vms()) == self._count


def compare(web: dict[str, Any], running: dict[str, Any], measure: str) -> tuple[Figure, Figure]:
    with tempfile.TemporaryDirectory() as folder:
        case = Case(Path(folder), web, running)
        plain, clean, failing = in_turns(
            ROUNDS, case.plain, case.ours, lambda: case.ours(STOCK_OUTS)
        )
    further = [(more - less) / STOCK_OUTS for more, less in zip(failing, clean, strict=True)]
    return (
        times("`vmfit up`, over plain `up`", clean, plain, at_most=1.3),
        times(measure, further, plain, at_most=1.3),
    )


def main() -> None:
    on_aws = {"cpus": 4, "clouds": "aws"}
    first, further = compare(on_aws, {}, "each further attempt")
    _, gated = compare(on_aws, {"db": on_aws}, "beside a running machine")
    _, untidy = compare({"clouds": "gcp", "data_disks": [100]}, {}, "with a disk to remove")
    report(first, further, gated, untidy)


if __name__ == "__main__":
    main()
