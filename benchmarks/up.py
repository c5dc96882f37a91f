"""`vmfit up` of one machine, and each further attempt of a failover, against plain `pulumi`.

Both sides run the project that `vmfit init` writes, on the real engine in the sandbox. A plain `up`
is `pulumi up --yes --skip-preview`: with its usual preview it would take twice as long. A further
attempt runs from the start of one `pulumi up` to the start of the next.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

from _stack import Stack
from _support import Figure, in_turns, report, times

from provider_lib.sandbox import Fault

ROUNDS, STOCK_OUTS = 9, 3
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

    def ours(self) -> float:
        with self._afresh() as stack:
            return stack.vmfit_up()[-1][0]

    def further_attempts(self, measure: str) -> Figure:
        before = self.plain()
        with self._afresh() as stack:
            stack.sandbox.inject(Fault("stockout", name="web-vm-*", times=STOCK_OUTS))
            starts = [at for at, line in stack.vmfit_up() if line.startswith("Deploying the stack")]
        plain = mean([before, self.plain()])
        attempts = [later - earlier for earlier, later in pairwise(starts)]
        return times(measure, attempts, [plain] * STOCK_OUTS, at_most=1.3)

    @contextmanager
    def _afresh(self) -> Iterator[Stack]:
        shutil.rmtree(self._stack.folder)
        shutil.copytree(self._saved, self._stack.folder)
        yield self._stack
        assert len(self._stack.sandbox.vms()) == self._count


def main() -> None:
    on_aws, with_a_disk = {"cpus": 4, "clouds": "aws"}, {"clouds": "gcp", "data_disks": [100]}
    with tempfile.TemporaryDirectory() as folder:
        alone = Case(Path(folder, "alone"), on_aws, {})
        gated = Case(Path(folder, "gated"), on_aws, {"db": on_aws})
        untidy = Case(Path(folder, "untidy"), with_a_disk, {})
        seconds = in_turns(ROUNDS, alone.ours, alone.plain)
        report(
            times("One machine, over plain `up`", *seconds, at_most=1.3),
            alone.further_attempts("each further attempt"),
            gated.further_attempts("with the gate"),
            untidy.further_attempts("with a disk to remove"),
        )


if __name__ == "__main__":
    main()
