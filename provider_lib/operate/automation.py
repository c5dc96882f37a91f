"""`provider_lib.up`: the failover and the gate of `vmfit up`, for an Automation API program."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from pulumi.automation import Stack

from provider_lib.account.choosing import adviser_for
from provider_lib.compat import add_program
from provider_lib.components.run import INLINE_VARIABLES, Home
from provider_lib.deploy.driver import RunSettings, check_engine_flags
from provider_lib.deploy.failover import UpOptions
from provider_lib.deploy.limits import DEFAULT_MAX_ATTEMPTS, FailoverLimits, PriceIncrease
from provider_lib.engines.pulumi.driver import pulumi_rollout
from provider_lib.engines.pulumi.project import Deployment, open_deployment
from provider_lib.engines.scratch import scratch_folder
from provider_lib.errors import SpecError, VmfitError
from provider_lib.operate.arrival import UpResult, bring_up
from provider_lib.operate.controls import controls_for
from provider_lib.operate.readiness import DEFAULT_WAIT_S
from provider_lib.operate.report import preview_keys
from provider_lib.project.guests import as_project_named
from provider_lib.project.project import find_project
from provider_lib.spec.durations import parse_duration_s
from provider_lib.spec.form import as_list, as_text
from provider_lib.store.keys import bare_name
from provider_lib.store.names import SANDBOX_VARIABLE

_LOGIN_VARIABLES = ("AWS_", "GOOGLE_", "GCLOUD_", "CLOUDSDK_", "ARM_", "AZURE_")
# As the Automation API's own server.
_MOST_MESSAGE_BYTES = 400 * 1024 * 1024


class DeploymentError(VmfitError):
    """The deployment is not whole. `result` has what runs, and what was tried."""

    def __init__(self, result: UpResult) -> None:
        super().__init__(result.get("error"))
        self.result = result

    def __reduce__(self) -> tuple[type, tuple[UpResult]]:
        return type(self), (self.result,)


def up(
    stack: Stack,
    *,
    on_progress: Callable[[str], None] = lambda _: None,
    lock_folder: str | os.PathLike[str] | None = None,
    confirm: Callable[[dict[str, Any]], bool] | None = None,
    replace: str | Iterable[str] = (),
    recreate: str | Iterable[str] = (),
    carry: str | Iterable[str] = (),
    batch: int | None = None,
    frozen: bool = False,
    forget_vanished: bool = False,
    ask_account: bool = True,
    max_attempts: int = DEFAULT_MAX_ATTEMPTS,
    deadline: str | None = None,
    retry_until_up: bool = False,
    max_price_increase: str | float | None = None,
    wait: bool | str = False,
    engine_flags: Sequence[str] = (),
) -> UpResult:
    """Deploys a stack, inline or local, and fails over when a cloud runs out.

    The options are the flags of `vmfit up`. With no `confirm` it runs as with `--yes`, and else
    that is given what `vmfit preview --json` holds. `wait` may be a length of time.

    Raises `SpecError` for bad input, `DeploymentError` if a machine is not up at the end, and
    `VmfitError` for whatever else stops the run.
    """
    check_engine_flags(engine_flags)
    limits = FailoverLimits.of(
        _counted("max_attempts", max_attempts),
        _parsed("deadline", parse_duration_s, deadline),
        retry_until_up,
        _parsed("max_price_increase", PriceIncrease.parse, max_price_increase),
    )
    wait_s = DEFAULT_WAIT_S if wait is True else _parsed("wait", parse_duration_s, wait or None)
    if batch is not None and _counted("batch", batch) and not replace:
        raise SpecError("this needs replace, to say what to roll out.", ("batch",))
    env = _environment_of(stack)
    with scratch_folder() as scratch:
        deployment = _deployment_of(stack, env, lock_folder, on_progress)
        rollout = pulumi_rollout(deployment, RunSettings(scratch, on_progress, flags=engine_flags))
        # vmfit's own calls take their logins from the process, which may be another account's.
        has_own_login = any(
            name.startswith(_LOGIN_VARIABLES) and os.environ.get(name) != value
            for name, value in env.items()
        )
        asks = ask_account and not has_own_login and os.environ.get("VMFIT_ASK_ACCOUNT") != "0"
        options = UpOptions(
            limits,
            frozen,
            _names(replace),
            batch,
            confirm and (lambda outcome: confirm(preview_keys(outcome, rollout.manifest))),
            forget_vanished,
            adviser=adviser_for(rollout, asks=asks, frozen=frozen),
            recreate=_names(recreate),
            carry=_names(carry),
        )
        controls = controls_for(rollout, may_look=asks)
        result = bring_up(rollout, options, controls, on_progress, wait_s).to_dict()
    if "error" in result:
        raise DeploymentError(result)
    return result


def _environment_of(stack: Stack) -> dict[str, str]:
    workspace = stack.workspace
    env = dict(workspace.env_vars or {})
    env |= {"PULUMI_HOME": workspace.pulumi_home} if workspace.pulumi_home else {}
    if folder := os.path.dirname(workspace.pulumi_command.command):  # noqa: PTH120
        env["PATH"] = os.pathsep.join([folder, *os.get_exec_path({**os.environ, **env})])
    return env


def _deployment_of(
    stack: Stack,
    env: Mapping[str, str],
    lock_folder: str | os.PathLike[str] | None,
    progress: Callable[[str], None],
) -> Deployment:
    work_folder, program = Path(stack.workspace.work_dir).absolute(), stack.workspace.program
    project = own = find_project(work_folder)
    if program:  # Its files are where a plain `stack.up()` would look for them.
        project = replace(find_project(), manifest_path=None)
    if lock_folder is not None:
        Path(lock_folder).mkdir(parents=True, exist_ok=True)
        project = replace(project, lock_folder=Path(lock_folder).absolute())
    project = project.rehearsed(Path(it) if (it := env.get(SANDBOX_VARIABLE)) else None)
    if program:
        project = as_project_named(project, own.name, bare_name(stack.name), lambda: None)
        project = replace(project, pulumi_file=own.pulumi_file)
    _ = project.digests
    opened = open_deployment(project, None, [stack.name], None, progress, env)
    opened = replace(opened, home=Home(project, work_folder))
    return replace(opened, serve=partial(_serving, program, env)) if program else opened


@contextmanager
def _serving(
    program: Callable[[], Any], env: Mapping[str, str], of_this_run: Mapping[str, str]
) -> Iterator[list[str]]:
    def run() -> Any:
        INLINE_VARIABLES.set({**env, **of_this_run})
        return program()

    with ThreadPoolExecutor(4) as pool:
        server = grpc.server(
            pool, options=[("grpc.max_receive_message_length", _MOST_MESSAGE_BYTES)]
        )
        add_program(server, run)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield [f"--client=127.0.0.1:{port}", "--exec-kind=auto.inline"]
        finally:
            server.stop(0).wait()


def _names(given: str | Iterable[str]) -> frozenset[str]:
    return frozenset(map(as_text, as_list(given if isinstance(given, str) else list(given))))


def _counted(name: str, number: int) -> int:
    if not isinstance(number, int) or number < 1:
        raise SpecError(f"{number!r} is not a count. Give a whole number from 1.", (name,))
    return number


def _parsed(name: str, parse: Callable[[str], Any], value: object) -> Any:
    try:
        return None if value is None else parse(str(value))
    except SpecError as error:
        raise error.under(name) from None
