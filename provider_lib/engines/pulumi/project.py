"""Which stacks a command is about, and how the engine is to run the project."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from provider_lib.clouds import CLOUDS
from provider_lib.components.run import Home
from provider_lib.engines.pulumi.owners import find_stacks
from provider_lib.engines.pulumi.workspace import Elsewhere, Workspace
from provider_lib.errors import SpecError, did_you_mean, quoted
from provider_lib.files import write_atomically
from provider_lib.project.project import Project
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT, MANIFEST_NAME, Manifest
from provider_lib.store.json_file import WORK_FOLDER, exclusively
from provider_lib.store.keys import bare_name, cloud_of, deployment_of, stack_of

_SANDBOX_STACK = "dev"
_PROGRAM = """\
import atexit
import gc
import os

# No code of yours runs here, so nothing needs Python to take the SDKs apart at the exit.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

from provider_lib.components.program import deploy_manifest

os.chdir("../..")
deploy_manifest()
"""


def _no_server(_: Mapping[str, str]) -> AbstractContextManager[Sequence[str]]:
    return nullcontext(())


@dataclass(frozen=True)
class Deployment:
    project: Project
    project_name: str
    workspace: Workspace
    name: str
    stacks: tuple[str, ...]
    """All of them, whether or not they exist yet."""
    chosen: tuple[str, ...]
    """Those that the command is for."""
    existing: frozenset[str]
    manifest: Manifest | None
    """None for a team's own program."""
    other_stacks: tuple[str, ...] = ()
    """Those of the project's other deployments."""
    home: Home | None = None
    serve: Callable[[Mapping[str, str]], AbstractContextManager[Sequence[str]]] = _no_server
    """For an inline program: serves one run, given its variables, and yields the engine's flags."""


def open_deployment(
    project: Project,
    deployment: str | None,
    stacks: Sequence[str],
    elsewhere: Elsewhere | None,
    progress: Callable[[str], None],
    env: Mapping[str, str] | None = None,
) -> Deployment:
    if not (project.pulumi_file or project.manifest_path):
        raise SpecError(
            f"There is no Pulumi.yaml or {MANIFEST_NAME} in {project.root} or above it. "
            "Start a project with `vmfit init`."
        )
    manifest = None
    if project.manifest_path and (not project.pulumi_file or all(map(cloud_of, stacks))):
        deployment = manifest_deployment(deployment, stacks)
        manifest = project.manifest(deployment)
    pulumi_file = project.pulumi_file or _write_project(project)
    name = project.name
    if not (project.pulumi_file or elsewhere or project.locked_name()):
        progress(
            f"warning: The state is kept under the Pulumi project {name}, after this folder. So "
            "that the folder's name no longer matters, run `vmfit lock --migrate` here, and commit "
            "the lock."
        )
    env = {**_python(manifest), **(env or {})}
    settings_folder = pulumi_file.parent if project.pulumi_file else project.root
    workspace = Workspace(pulumi_file.parent, settings_folder, env, elsewhere, progress)
    listed = workspace.stacks()
    if elsewhere:  # It has no organizations.
        stacks = list(map(bare_name, stacks))
    if manifest and deployment:
        found = find_stacks(name, [stack_of(deployment, one) for one in CLOUDS], stacks, listed)
        every = tuple(found)
        chosen = tuple(stack for stack in every if cloud_of(stack) in map(cloud_of, stacks))
    else:
        own = _own_stack(project, deployment, stacks, listed, bool(elsewhere))
        deployment = bare_name(own)
        found = find_stacks(name, [deployment], [own], listed)
        every = chosen = tuple(found)
    existing = frozenset(stack for stack, exists in found.items() if exists)
    others = tuple(stack for stack in listed if bare_name(stack) not in map(bare_name, every))
    return Deployment(
        project, name, workspace, deployment, every, chosen or every, existing, manifest, others
    )


def manifest_deployment(deployment: str | None, stacks: Sequence[str]) -> str:
    if stray := next((stack for stack in stacks if not cloud_of(stack)), None):
        known = [stack_of(deployment or DEFAULT_DEPLOYMENT, cloud) for cloud in CLOUDS]
        problem = f"{quoted(stray)} is not a manifest's stack. Give one of {', '.join(known)}."
        raise SpecError(problem, ("--stack",))
    # `--deployment prod --stack aws` is as good as `--stack prod-aws`.
    names = {deployment_of(stack) for stack in stacks if not (deployment and stack in CLOUDS)}
    names |= {deployment} if deployment else set()
    if len(names) > 1:
        problem = f"that names the deployments {' and '.join(sorted(names))}. Run one at a time."
        raise SpecError(problem, ("--stack",))
    return names.pop() if names else DEFAULT_DEPLOYMENT


def _own_stack(
    project: Project,
    deployment: str | None,
    stacks: Sequence[str],
    listed: Mapping[str, bool],
    is_elsewhere: bool,
) -> str:
    configured = [path.name.split(".", 1)[1][:-5] for path in project.root.glob("Pulumi.*.yaml")]
    known = sorted({*map(bare_name, listed), *configured})
    asked = sorted({*stacks, *filter(None, [deployment])})
    candidates = asked or [stack for stack, is_selected in listed.items() if is_selected]
    candidates = (
        candidates
        or sorted(set(map(bare_name, listed)))
        or known
        or [_SANDBOX_STACK] * is_elsewhere
    )
    if len(candidates) != 1:
        hint = f"Name one of {', '.join(candidates)}." if known else "Run `pulumi stack init dev`."
        problem = f"each stack of a program is a deployment, and one runs at a time. {hint}"
        raise SpecError(problem, ("--stack",))
    (stack,) = candidates
    # A slip of the keys must not make a second copy of everything.
    if not (bare_name(stack) in known or is_elsewhere):
        hint = (
            did_you_mean(bare_name(stack), known) or f" Make it with `pulumi stack init {stack}`."
        )
        raise SpecError(f"there is no stack {quoted(stack)}.{hint}", ("--stack",))
    return stack


def _write_project(project: Project) -> Path:
    """A Pulumi project for a bare manifest. The stacks' settings stay beside the manifest."""
    folder = project.root / WORK_FOLDER / "pulumi"
    settings = {"name": project.name, "runtime": "python", "stackConfigDir": "../.."}
    with exclusively(project.root, "pulumi"):
        write_atomically(folder / "__main__.py", _PROGRAM)
        write_atomically(folder / "Pulumi.yaml", json.dumps(settings))
    return folder / "Pulumi.yaml"


def _python(manifest: Manifest | None) -> dict[str, str]:
    """The Python that runs the program, unless the project or the user has chosen one."""
    if "PULUMI_PYTHON_CMD" in os.environ or (not manifest and "VIRTUAL_ENV" in os.environ):
        return {}
    return {"PULUMI_PYTHON_CMD": sys.executable}
