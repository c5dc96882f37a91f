"""The vmfit command, which is killed just after the first step that it has not yet died of.

    python dying.py DEATHS ARGUMENT...

DEATHS is a file with a line for each step so far.
"""

import os
import signal
import sys
import threading
from pathlib import Path

from provider_lib.cli.main import main
from provider_lib.deploy.rollout import Rollout
from provider_lib.engines.pulumi.workspace import Workspace as Pulumi
from provider_lib.engines.terraform.workspace import Workspace as Terraform
from provider_lib.operate import stopping
from provider_lib.sandbox.storage import SandboxStorage

DEATHS = Path(sys.argv[1])
ONE_AT_A_TIME = threading.RLock()


def dies_after(owner, name, step_of):
    act = getattr(owner, name)

    def acting(*arguments, **options):
        with ONE_AT_A_TIME:
            result = act(*arguments, **options)
            steps = DEATHS.read_text().splitlines()
            if (step := step_of(result, *arguments)) and step not in steps:
                DEATHS.write_text("".join(f"{line}\n" for line in (*steps, step)))
                os.killpg(0, signal.SIGKILL)
            return result

    setattr(owner, name, acting)


def engine_step(operation, errors):
    failed = sorted({subject.rpartition("::")[2] for subject, _ in errors if subject})
    return f"{operation} failing at {failed[0]}" if failed else operation


def pulumi_step(log, _, operation, *rest):
    return operation in ("up", "destroy") and engine_step(operation, log.errors)


def record_step(_, rollout, disks):
    return disks and f"record as {next(iter(disks.values())).carry}"


dies_after(stopping, "stop", lambda _, machines, controls: machines and "stop")
dies_after(SandboxStorage, "begin", lambda new, *_: f"begin {new.labels['vmfit-slot']}")
dies_after(SandboxStorage, "relabel", lambda _, __, old, *___: f"close {old.labels['vmfit-slot']}")
dies_after(Rollout, "record_kept", record_step)
dies_after(Rollout, "release", lambda *_: "release")
dies_after(Rollout, "take_back", lambda *_: "take back")
dies_after(Pulumi, "run", pulumi_step)
dies_after(Terraform, "apply", lambda log, *_: engine_step("apply", log.errors))
main(sys.argv[2:])
