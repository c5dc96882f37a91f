"""`vmfit doctor`: whether the tools and the accounts are ready for this project."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import click

from provider_lib.account.adviser import AccountAdviser
from provider_lib.account.choosing import survey_for
from provider_lib.account.findings import Examination, Finding, identity
from provider_lib.account.survey import DEFAULT_DEADLINE_S, Answer, Survey
from provider_lib.cli import output
from provider_lib.cli.asking import watch
from provider_lib.cli.engines import Target, engine_flags_argument, target_options
from provider_lib.cli.helping import examples
from provider_lib.cli.running import parsed_by
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.view import Question, Unknown
from provider_lib.deploy.advice import advised
from provider_lib.deploy.driver import Acting, Outcome
from provider_lib.deploy.redaction import redact
from provider_lib.deploy.rollout import Rollout
from provider_lib.engines.programs import version_of
from provider_lib.engines.pulumi import login as pulumi_login
from provider_lib.engines.pulumi.project import manifest_deployment
from provider_lib.engines.terraform import login as terraform_login
from provider_lib.errors import SpecError, VmfitError
from provider_lib.planner.plan import plan_manifest
from provider_lib.planner.planned_change import planned_changes
from provider_lib.planner.run_options import RunOptions
from provider_lib.project.project import Project, find_project
from provider_lib.spec.durations import parse_duration_s
from provider_lib.state.observed import State
from provider_lib.state.reconcile import Current
from provider_lib.store.keys import cloud_of, stack_of
from provider_lib.terraform.folders import ROOTS_FOLDER, is_own_root

_INSTALL = {
    "pulumi": "https://www.pulumi.com/docs/install/",
    "tofu": "https://opentofu.org/docs/intro/install/",
    "terraform": "https://developer.hashicorp.com/terraform/install",
}


class _Patient(NamedTuple):
    """As much of a deployment as can be had, even with no engine or backend."""

    acting: Callable[[str], Acting]
    plan: Callable[[RunOptions], Outcome] | None
    running: Mapping[str, Current]
    is_own_code: bool


@click.command(epilog=examples("vmfit doctor --deployment prod"))
@target_options
@click.option(
    "--deadline",
    "deadline_s",
    callback=parsed_by(parse_duration_s),
    default=f"{DEFAULT_DEADLINE_S}s",
    show_default=True,
    metavar="TIME",
    help="What the clouds have not answered by then is unknown.",
)
@engine_flags_argument
@output.json_option
def doctor(target: Target, deadline_s: float, as_json: bool) -> None:
    """Check the engine, the backend and the cloud accounts.

    It checks them for this project's machines, and changes nothing in any account.
    """
    findings = sorted(_examine(target, deadline_s), key=lambda one: one.cloud or "")
    findings = [replace(one, text=redact(one.text)) for one in findings]
    if as_json:
        output.print_json({"checks": list(map(asdict, findings))})
    else:
        _print(findings)
    sys.exit(int(any(one.status == "failed" for one in findings)))


def _examine(target: Target, deadline_s: float) -> Iterator[Finding]:
    target.check()
    project = find_project()
    project = project.rehearsed(target.sandbox) if target.engine == "pulumi" else project
    yield (engine := _engine(target.engine))
    rollout = None
    if engine.status == "ok":
        rollout, backend = _opened(target)
        yield backend
    patient = _deployed(rollout) if rollout else _undeployed(target, project)
    survey = replace(survey_for(project, patient.acting, watch), deadline_s=deadline_s)
    answers: dict[str, Answer] = {}
    if patient.is_own_code:
        # Only a preview shows its machines, and with no credentials that takes long to fail.
        answers = _identities(survey, patient, _likely_clouds(patient))
        if not (patient.plan and any(map(_may_log_in, answers.values()))):
            yield from (identity(cloud, answer) for cloud, answer in answers.items())
            text = "The machines are not checked, as that takes a preview."
            yield Finding(None, None, "plan", "unknown", text, "Mend what has failed.")
            return
    yield from _accounts(target, project, patient, survey, answers)


def _accounts(
    target: Target, project: Project, patient: _Patient, survey: Survey, known: dict[str, Answer]
) -> Iterator[Finding]:
    assert patient.plan
    context, is_own_code = project.context(), patient.is_own_code
    adviser = AccountAdviser(
        survey, context, lambda: patient.running, is_own_code=is_own_code, afresh=True
    )
    try:
        outcome = advised(patient.plan, RunOptions(), adviser)
        problems = [error.text for error in outcome.errors]
    except VmfitError as error:
        if isinstance(error, SpecError):
            raise
        outcome, problems = Outcome(), [str(error)]
    for problem in problems:
        yield Finding(None, None, "plan", "failed", problem, "vmfit preview")
    in_use = {one.placement.cloud for one in patient.running.values()}
    answers = {it: one for it, one in known.items() if problems or it in in_use} | adviser.answers
    answers |= _identities(survey, patient, sorted(in_use - answers.keys()))
    if target.engine == "pulumi" and not is_own_code:
        yield from map(_pulumi_sdk, answers)
    yield from Examination(
        answers, adviser.requirements, outcome.planned, context, is_own_code=is_own_code
    ).findings()


def _engine(name: str) -> Finding:
    try:
        return Finding(None, None, "engine", "ok", f"{name} {version_of(name)}.")
    except VmfitError as error:
        return Finding(None, None, "engine", "failed", str(error), _INSTALL[name])


def _opened(target: Target) -> tuple[Rollout | None, Finding]:
    try:
        rollout = target.open(read_only=True)
    except SpecError:
        raise
    except VmfitError as error:
        fix = "pulumi login" if target.engine == "pulumi" else f"{target.engine} init"
        return None, Finding(None, None, "backend", "failed", str(error), fix)
    text = f"The state can be read. Machines in it: {len(rollout.running())}."
    return rollout, Finding(None, None, "backend", "ok", text)


def _pulumi_sdk(cloud: str) -> Finding:
    module = cloud_named(cloud).sdk.MODULE
    if find_spec(module):
        return Finding(cloud, None, "sdk", "ok", f"{module} is installed.")
    fix = f"pip install 'vmfit[{cloud}]'"
    return Finding(cloud, None, "sdk", "failed", f"{module} is not installed.", fix)


def _deployed(rollout: Rollout) -> _Patient:
    plan = rollout.plan if rollout.manifest else rollout.preview
    return _Patient(rollout.acting, plan, rollout.running(), rollout.manifest is None)


def _undeployed(target: Target, project: Project) -> _Patient:
    """With no state to read, every machine is taken for new."""
    flags, here = target.engine_flags, Path.cwd()
    if target.engine != "pulumi" and is_own_root(here, project):
        acting = partial(terraform_login.acting_in, here, target.engine, variables={})
        return _Patient(acting, None, {}, is_own_code=True)
    if project.pulumi_file and not (project.manifest_path and all(map(cloud_of, target.stacks))):
        acting = partial(_acting_in_a_program, target, project)
        return _Patient(acting, None, {}, is_own_code=True)
    manifest = project.manifest(manifest_deployment(target.deployment, target.stacks))

    def acting_in_its_stack(cloud: str) -> Acting:
        stack = stack_of(manifest.deployment, cloud)
        if target.engine == "pulumi":
            return pulumi_login.acting_in(project, stack, cloud, flags)
        folder = project.root / ROOTS_FOLDER / stack
        return terraform_login.acting_in(folder, target.engine, cloud, {})

    def plan(options: RunOptions) -> Outcome:
        planner = project.planner(manifest.deployment, State(), run_options=options)
        return Outcome(planned_changes(plan_manifest(manifest, planner), manifest))

    return _Patient(acting_in_its_stack, plan, {}, is_own_code=False)


def _acting_in_a_program(target: Target, project: Project, cloud: str) -> Acting:
    if stack := next(filter(None, (*target.stacks, target.deployment)), None):
        return pulumi_login.acting_in(project, stack, cloud, target.engine_flags)
    return Acting("pulumi", doubts=("Without the backend, only --stack can say which is meant.",))


def _likely_clouds(patient: _Patient) -> list[str]:
    in_use = {one.placement.cloud for one in patient.running.values()}
    chosen = {one for one in CLOUDS if os.environ.get(cloud_named(one).account.CHOSEN_BY)}
    actings = {cloud: patient.acting(cloud) for cloud in CLOUDS}
    configured = {cloud for cloud, one in actings.items() if one.settings or one.unresolved}
    return sorted(in_use | configured | chosen) if in_use | configured else list(CLOUDS)


def _identities(survey: Survey, patient: _Patient, clouds: list[str]) -> dict[str, Answer]:
    return survey.ask(dict.fromkeys(clouds, Question()), patient.running, afresh=True)


def _may_log_in(answer: Answer) -> bool:
    who = answer.view and answer.view.who
    is_shut_out = isinstance(who, Unknown) and who.reason in ("no-credentials", "expired")
    return bool(answer.doubts) or not is_shut_out


def _print(findings: list[Finding]) -> None:
    """A fix is never wrapped, so that it can be copied."""
    for one in findings:
        subject = " ".join(filter(None, (one.cloud, one.region, one.check)))
        output.print_wrapped(f"{one.status:<8}{subject}: {one.text}")
        if one.fix:
            click.echo(f"  fix:  {one.fix}")
    statuses = [one.status for one in findings]
    counts = (f"{statuses.count(one)} {one}" for one in ("ok", "warning", "unknown", "failed"))
    click.echo(f"\n{', '.join(counts)}.")
