"""The options that say where a deployment runs, and the engine that they choose."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from provider_lib.cli import output
from provider_lib.deploy.driver import RunSettings, check_engine_flags
from provider_lib.deploy.rollout import Rollout
from provider_lib.engines.programs import end_carefully_on_signals
from provider_lib.engines.scratch import scratch_folder
from provider_lib.project.project import Project, find_project
from provider_lib.store.keys import cloud_of

_OPTIONS = (
    click.option(
        "-s", "--stack", "stacks", multiple=True, metavar="NAME", help="Only this stack. Repeats."
    ),
    click.option("--deployment", metavar="NAME", help="The deployment, if not the default."),
    click.option(
        "--engine",
        type=click.Choice(["pulumi", "tofu", "terraform"], case_sensitive=False),
        default="pulumi",
        envvar="VMFIT_ENGINE",
        show_envvar=True,
        help="What deploys the project. By default, pulumi.",
    ),
    click.option(
        "--sandbox",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Use stand-in clouds, and keep their state in DIR. Needs no account.",
    ),
    click.option(
        "--fail",
        "faults",
        multiple=True,
        metavar="PLACE=KIND",
        help="In the sandbox, make cloud[/region[/zone]] fail with stockout, quota, auth, policy, "
        "throttle, invalid or unknown. Repeats.",
    ),
)


@dataclass(frozen=True)
class Target:
    stacks: tuple[str, ...]
    deployment: str | None
    engine: str
    sandbox: Path | None
    faults: tuple[str, ...]
    engine_flags: tuple[str, ...] = ()

    def check(self) -> None:
        if self.faults and not self.sandbox:
            raise click.UsageError("--fail works only in the sandbox. Add --sandbox DIR.")
        if self.sandbox and self.engine != "pulumi":
            raise click.UsageError("The sandbox runs Pulumi only. Leave out --engine or --sandbox.")
        check_engine_flags(self.engine_flags)
        for flag in self.engine_flags:
            if flag.partition("=")[0] == "--sandbox":
                raise click.UsageError("What follows -- goes to the engine. Put --sandbox first.")

    def open(self, *, read_only: bool = False, destroys: bool = False) -> Rollout:
        self.check()
        end_carefully_on_signals()
        project = find_project()
        if self.engine == "pulumi":
            project = project.rehearsed(self.sandbox)
        _ = project.digests
        scratch = click.get_current_context().with_resource(scratch_folder())
        if self.engine == "pulumi":
            return self._pulumi(project, scratch, read_only, destroys)
        return self._hcl(project, scratch)

    def _pulumi(self, project: Project, scratch: Path, read_only: bool, destroys: bool) -> Rollout:
        from provider_lib.engines.pulumi.driver import pulumi_rollout
        from provider_lib.engines.pulumi.project import open_deployment
        from provider_lib.sandbox import Sandbox

        sandbox = Sandbox(self.sandbox, self.faults) if self.sandbox else None
        opened = open_deployment(project, self.deployment, self.stacks, sandbox, output.progress)
        settings = RunSettings(
            scratch, output.progress, read_only, self.engine_flags, destroys=destroys
        )
        return pulumi_rollout(opened, settings)

    def _hcl(self, project: Project, scratch: Path) -> Rollout:
        from provider_lib.engines.pulumi.project import manifest_deployment
        from provider_lib.engines.terraform.generated_root import open_roots
        from provider_lib.engines.terraform.own_root import OwnRoot
        from provider_lib.terraform.folders import is_own_root

        settings = RunSettings(scratch, output.progress, flags=self.engine_flags)
        if is_own_root(Path.cwd(), project):
            if self.stacks or self.deployment:
                raise click.UsageError("Your own root has no stacks. Set TF_WORKSPACE instead.")
            root = OwnRoot(project, self.engine, Path.cwd(), settings)
            root.workspace.prepare()
            return Rollout(project, root.workspace.name(), None, [root], [root])
        manifest = project.manifest(manifest_deployment(self.deployment, self.stacks))
        roots = open_roots(project, manifest, self.engine, settings)
        chosen = [root for root in roots if root.cloud in map(cloud_of, self.stacks)]
        return Rollout(project, manifest.deployment, manifest, roots, chosen or roots)


engine_flags_argument = click.argument("engine_flags", nargs=-1, metavar="[-- ENGINE_FLAGS]")


def _refuse_to_guess(target: Target) -> None:
    """Pulumi cannot see what Terraform made: `up` would make it twice, and `destroy` miss it."""
    from provider_lib.engines.pulumi.project import manifest_deployment
    from provider_lib.terraform.folders import is_own_root, roots_in_use

    project = find_project()
    way_out = "Add --engine tofu or --engine terraform, or set VMFIT_ENGINE."
    if not project.pulumi_file and is_own_root(Path.cwd(), project):
        raise click.UsageError(f"This is a Terraform root. {way_out}")
    if project.manifest_path and all(map(cloud_of, target.stacks)):
        deployment = manifest_deployment(target.deployment, target.stacks)
        if used := roots_in_use(project, deployment):
            raise click.UsageError(
                f"This deployment has a Terraform state, for {used[0].relative_to(project.root)}. "
                f"{way_out} To run Pulumi all the same, add --engine pulumi."
            )


def target_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command a `Target` as its first argument."""

    @wraps(command)
    def with_target(**flags: Any) -> None:
        own = {name: flags.pop(name) for name in Target.__dataclass_fields__ if name in flags}
        source = click.get_current_context().get_parameter_source("engine")
        if source is ParameterSource.ENVIRONMENT and own["sandbox"]:
            own["engine"] = "pulumi"
        elif source is ParameterSource.DEFAULT and not own["sandbox"]:
            _refuse_to_guess(Target(**own))
        command(Target(**own), **flags)

    for option in reversed(_OPTIONS):
        with_target = option(with_target)
    return with_target
