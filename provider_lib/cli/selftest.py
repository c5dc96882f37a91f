"""`vmfit selftest`: one machine's whole life on a real account, and a report of how it went."""

import base64
import json
import os
import platform
import secrets
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import asdict, dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import click

from provider_lib.account.anonymous import anonymous
from provider_lib.account.choosing import adviser_for, survey_for
from provider_lib.account.findings import identity
from provider_lib.cli import output
from provider_lib.cli.asking import watch
from provider_lib.cli.engines import Target
from provider_lib.cli.helping import examples
from provider_lib.cli.running import ask, yes_option
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.view import Question, Who
from provider_lib.deploy.advice import advised
from provider_lib.deploy.driver import Outcome
from provider_lib.deploy.failover import Failover, UpOptions
from provider_lib.deploy.limits import FailoverLimits
from provider_lib.deploy.pacing import Clock, Patience
from provider_lib.deploy.rollout import Rollout
from provider_lib.deploy.steps import counted
from provider_lib.engines.programs import version_of
from provider_lib.errors import VmfitError
from provider_lib.files import write_atomically
from provider_lib.planner.run_options import RunOptions
from provider_lib.resolver import check_names
from provider_lib.spec.manifest import MANIFEST_NAME
from provider_lib.store.names import SANDBOX_VARIABLE

_NAME = "selftest"
_DISK_GIB = 10
_MOST_ATTEMPTS = 3
_ED25519_PREFIX = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"


@dataclass(frozen=True)
class _Step:
    step: str
    status: str
    seconds: float
    text: str


@dataclass
class _Trial:
    """It runs in a new folder, with a backend of its own there."""

    target: Target
    cloud: str
    region: str
    state_folder: Path
    steps: list[_Step] = field(default_factory=list)
    private: set[str] = field(default_factory=set)
    """What the report must not show."""
    cpus: float = 1
    _count_before_destroy: int = 0
    _before_destroy: dict[Path, bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Azure insists on a key. Nobody has this one's private half.
        key = base64.b64encode(_ED25519_PREFIX + secrets.token_bytes(32)).decode()
        self._key = f"ssh-ed25519 {key}"

    def run(self, name: str, step: Callable[[], str]) -> bool:
        output.progress(f"== {name}")
        start = time.monotonic()
        try:
            status, text = "ok", step()
        except (VmfitError, KeyboardInterrupt) as error:
            status, text = "failed", str(error) if isinstance(error, VmfitError) else "Interrupted."
        self.steps.append(_Step(name, status, round(time.monotonic() - start, 1), text))
        return status == "ok"

    def offer(self) -> str:
        """What is about to be made, and where."""
        rollout = self._open(read_only=True)
        survey = survey_for(rollout.project, rollout.acting, watch)
        answer = survey.ask({self.cloud: Question()}, {}, afresh=True)[self.cloud]
        found = identity(self.cloud, answer)
        if not (answer.view and isinstance(who := answer.view.who, Who)):
            raise VmfitError("\n".join(filter(None, (found.text, found.fix))))
        self.private |= {who.account, who.principal or "", *(who.principal or "").split("/")[1:]}
        self.private.discard("sandbox")
        adviser = adviser_for(rollout, asks=True, frozen=False)
        planned = advised(rollout.plan, RunOptions(), adviser).unless_failed().planned
        placed = planned[_NAME].placement
        assert placed
        return (
            f"{found.text}\nThis makes {placed.instance_type} with a {_DISK_GIB} GiB disk in "
            f"{placed.place}, at {placed.price}, doubles its vCPUs, and destroys it."
        )

    def create(self) -> str:
        placed = self._up().running()[_NAME].placement
        self.cpus = 2 * (placed.vcpus or 1)
        return f"{placed.instance_type} with {placed.data_disks[0].type} in {placed.place}."

    def preview(self) -> str:
        rollout = self._open(read_only=True, edit=False)
        Outcome(errors=rollout.refresh()).unless_failed()
        steps = rollout.preview(RunOptions()).unless_failed().steps
        if counted(steps):
            changes = (f"{one.action} {one.resource.type} {list(one.changed)}" for one in steps)
            raise VmfitError(f"The preview is not empty: {'; '.join(changes)}.")
        return "No changes."

    def resize(self) -> str:
        """With no consent to a replacement, so the VM and its disk must stay."""
        placed = self._up().running()[_NAME].placement
        if (placed.vcpus or 0) < self.cpus:
            raise VmfitError(f"It still runs as {placed.instance_type}.")
        return f"Now {placed.instance_type}."

    def destroy(self) -> str:
        self._before_destroy = {path: path.read_bytes() for path in self._state_files()}
        rollout = self._open(edit=False)
        rollout.patience = lambda: Patience(Clock(), output.progress)
        self._note_ids(rollout)
        self._count_before_destroy = len(rollout.removals())
        return f"Resources removed: {len(rollout.destroy().unless_failed().steps)}."

    def look_for_leftovers(self) -> str:
        """An empty state proves nothing, so the provider is asked for each thing that it had."""
        for path, content in self._before_destroy.items():
            write_atomically(path, content.decode())
        rollout = self._open(edit=False)
        if (had := len(rollout.removals())) != self._count_before_destroy:
            raise VmfitError("The state from before the destroy could not be put back.")
        Outcome(errors=rollout.refresh()).unless_failed()
        if left := [step.resource.type for step in rollout.removals()]:
            raise VmfitError(f"The cloud still has: {', '.join(left)}.")
        return f"The cloud has none of the {had}."

    def _up(self) -> Rollout:
        rollout = self._open()
        adviser = adviser_for(rollout, asks=True, frozen=False)
        options = UpOptions(FailoverLimits(_MOST_ATTEMPTS), adviser=adviser)
        result = Failover(rollout, options, output.progress).run()
        self._note_ids(rollout)
        if result.problems:
            raise VmfitError("\n".join(result.problems))
        return rollout

    def _open(self, *, read_only: bool = False, edit: bool = True) -> Rollout:
        machine = {
            "clouds": self.cloud,
            "regions": self.region,
            "cpus": f"{self.cpus:g}+",
            "prefer": "cheapest",
            "data_disks": [{"size": _DISK_GIB, "mount": "/data"}],
            "ssh_public_key": self._key,
        }
        if edit:
            write_atomically(Path(MANIFEST_NAME), json.dumps({"machines": {_NAME: machine}}))
        return self.target.open(read_only=read_only)

    def _note_ids(self, rollout: Rollout) -> None:
        self.private.update(step.resource.id for step in rollout.removals())

    def _state_files(self) -> list[Path]:
        """The one stack of a project that is named after the folder."""
        stacks = self.state_folder / ".pulumi" / "stacks" / Path.cwd().name
        return list(stacks.glob(f"{self.cloud}.json"))


@click.command(epilog=examples("vmfit selftest aws --region eu-west-1"))
@click.argument("cloud", type=click.Choice(CLOUDS, case_sensitive=False))
@click.option("--region", help="Where to make it. By default the cloud's home region.")
@click.option(
    "--sandbox",
    type=click.Path(path_type=Path),
    metavar="DIR",
    envvar=SANDBOX_VARIABLE,
    help="Use stand-in clouds, and keep their state in DIR. Needs no account.",
)
@yes_option
@output.json_option
def selftest(
    cloud: str, region: str | None, sandbox: Path | None, yes: bool, as_json: bool
) -> None:
    """Make, resize and destroy one VM on your account.

    It runs Pulumi in a folder of its own, as whoever the environment logs in, and costs money.
    The report has no ids in it.
    """
    region = (region or cloud_named(cloud).rules.home_region).strip().lower()
    check_names({"clouds": cloud, "regions": region})
    sandbox = sandbox and sandbox.expanduser().resolve()
    folder = Path(tempfile.mkdtemp()) / f"vmfit-selftest-{secrets.token_hex(4)}"
    folder.mkdir()
    # The state has no secret, and must open again by hand if anything is left.
    backend = {"PULUMI_BACKEND_URL": folder.as_uri(), "PULUMI_CONFIG_PASSPHRASE": _NAME}
    os.environ.update(backend | {"PULUMI_DIY_BACKEND_GZIP": "false"})
    target = Target((), None, "pulumi", sandbox, ())
    trial = _Trial(target, cloud, region, sandbox / "state" if sandbox else folder)
    trial.private |= {str(folder.parent), str(Path.home()), str(sandbox or "")}
    is_clean = True
    try:
        with chdir(folder):
            output.progress(trial.offer())
            if not (yes or ask("Go ahead?")):
                raise VmfitError("Stopped, as you asked.")
            is_clean = False
            is_clean = _live(trial)
    finally:
        if is_clean:
            shutil.rmtree(folder.parent, ignore_errors=True)
        else:
            variables = " ".join(f"{name}={value}" for name, value in backend.items())
            command = f"{variables} vmfit destroy"
            if sandbox:
                command = f"vmfit destroy --sandbox {shlex.quote(str(sandbox))}"
            output.warn(f"Something may be left, and billed. In {folder}, run: {command}")
    _report(trial, as_json)
    sys.exit(int(any(step.status != "ok" for step in trial.steps)))


def _live(trial: _Trial) -> bool:
    """Says whether all is known to be gone."""
    steps = {
        "create": trial.create,
        "preview": trial.preview,
        "resize": trial.resize,
        "preview again": trial.preview,
    }
    for name, step in steps.items():
        # A preview that is not empty keeps nothing else from being tried.
        if not trial.run(name, step) and (step != trial.preview or _is_interrupted(trial)):
            break
    return trial.run("destroy", trial.destroy) and trial.run("leftovers", trial.look_for_leftovers)


def _is_interrupted(trial: _Trial) -> bool:
    return trial.steps[-1].text == "Interrupted."


def _report(trial: _Trial, as_json: bool) -> None:
    names = ("vmfit", cloud_named(trial.cloud).sdk.MODULE)
    versions = {name: one.version for name in names for one in distributions(name=name)}
    versions |= {"pulumi": version_of("pulumi"), "python": platform.python_version()}
    steps = [asdict(one) | {"text": anonymous(one.text, trial.private)} for one in trial.steps]
    is_sandbox = trial.target.sandbox is not None
    report: dict[str, Any] = {"cloud": trial.cloud, "region": trial.region, "sandbox": is_sandbox}
    if as_json:
        output.print_json(report | {"versions": versions, "steps": steps})
        return
    click.echo(f"vmfit selftest on {trial.cloud}/{trial.region}{', in the sandbox' * is_sandbox}")
    click.echo(", ".join(f"{name} {version}" for name, version in versions.items()))
    for one in steps:
        click.echo(f"{one['status']:<7}{one['step']:<14}{one['seconds']:>6.1f} s  {one['text']}")
