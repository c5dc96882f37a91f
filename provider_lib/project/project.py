"""Finds a project's files: Pulumi.yaml, the manifest, the lock and the blocks."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path

from provider_lib import clock
from provider_lib.catalog import Catalog
from provider_lib.errors import SpecError
from provider_lib.planner.planner import Planner
from provider_lib.planner.run_options import RunOptions
from provider_lib.project.adoptions import adopted_by_others
from provider_lib.project.settings import first_in, policy_path, team_context, upward
from provider_lib.resolver.context import Context, Places
from provider_lib.spec.documents import read_document
from provider_lib.spec.limits import Limits
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT, MANIFEST_NAME, Manifest, load_manifest
from provider_lib.spec.policy import Policy
from provider_lib.state.observed import State
from provider_lib.store.blocks import BlockStore
from provider_lib.store.lock import LOCK_NAME, LockFile
from provider_lib.store.names import SANDBOX_VARIABLE
from provider_lib.store.rehearsal import RehearsalBlocks, RehearsalLock, rehearsal_folder

_PULUMI_NAMES = ("Pulumi.yaml", "Pulumi.yml")
_MANIFEST_NAMES = (MANIFEST_NAME, "machines.yml")


@dataclass(frozen=True)
class Project:
    root: Path
    """The folder of Pulumi.yaml, or else of the manifest. The lock is kept here."""
    pulumi_file: Path | None = None
    manifest_path: Path | None = None
    sandbox: Path | None = None
    """The folder of the sandbox that this run is in."""
    guest: str | None = None
    """The name of an inline program's project, which only borrows the folder."""
    lock_folder: Path | None = None
    """Where the lock and the blocks are, if not in `root`."""

    @cached_property
    def name(self) -> str:
        """What a Pulumi backend keeps its stacks under."""
        if self.guest:
            return self.guest
        if self.pulumi_file is None:
            in_folder = re.sub(r"[^\w.-]+", "-", self.root.resolve().name, flags=re.ASCII)[:90]
            return self.locked_name() or in_folder or "vmfit"
        settings = read_document(self.pulumi_file).data
        if not isinstance(settings, dict) or not settings.get("name"):
            raise SpecError(f"{self.pulumi_file} has no `name`. Give the project one.")
        return str(settings["name"])

    @property
    def is_program(self) -> bool:
        """A team's own Pulumi program, which has no manifest."""
        return bool(self.pulumi_file and not self.manifest_path)

    def locked_name(self) -> str | None:
        return next(filter(None, (it.project for it in self.lock.own_deployments().values())), None)

    def rehearsed(self, sandbox: Path | None = None) -> "Project":
        """As it is in this sandbox, or else in the one that the environment names, if any."""
        named = sandbox or os.environ.get(SANDBOX_VARIABLE)
        return replace(self, sandbox=Path(named).expanduser().resolve()) if named else self

    @property
    def records_folder(self) -> Path:
        """Where its runs write."""
        real = self.lock_folder or self.root
        return rehearsal_folder(self.sandbox, real) if self.sandbox else real

    @property
    def lock(self) -> LockFile:
        real = LockFile((self.lock_folder or self.root) / LOCK_NAME, self.guest)
        if self.sandbox is None:
            return real
        return RehearsalLock(self.records_folder / LOCK_NAME, self.guest, real=real)

    @property
    def blocks(self) -> BlockStore:
        real = BlockStore(self.lock_folder or self.root)
        return RehearsalBlocks(self.records_folder, real) if self.sandbox else real

    @cached_property
    def _team(self) -> Context:
        return team_context(self.root)

    @property
    def policy(self) -> Policy | None:
        return self._team.policy

    @property
    def catalog(self) -> Catalog:
        return self._team.catalog

    @cached_property
    def digests(self) -> dict[str, str]:
        """As they were when first asked for, which a run does before it reads the files."""
        return self.digests_now()

    def digests_now(self) -> dict[str, str]:
        """By name, a digest of the manifest and of the policy."""
        paths = filter(None, (self.manifest_path, policy_path(self.root)))
        return {
            path.name: sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()
        }

    def warnings(self) -> list[str]:
        return list(filter(None, [self.catalog.staleness(clock.today())]))

    def context(self, places: Places | None = None) -> Context:
        """The team's catalog and policy. `with_blocks` adds the blocks."""
        return Context(self.catalog, self.policy, places=places)

    def manifest(self, deployment: str = DEFAULT_DEPLOYMENT) -> Manifest:
        if self.manifest_path is None:
            raise SpecError(
                f"There is no {MANIFEST_NAME} in {self.root}. Name a manifest, or write one with "
                "`vmfit init`. For a program of your own, run `vmfit preview`."
            )
        return load_manifest(self.manifest_path, deployment)

    def planner(
        self,
        deployment: str = DEFAULT_DEPLOYMENT,
        state: State | None = None,
        limits: Limits | None = None,
        places: Places | None = None,
        run_options: RunOptions | None = None,
    ) -> Planner:
        locked, blocks = self.lock.read(deployment), self.blocks.active(deployment)
        path, run_options = self.manifest_path, run_options or RunOptions()
        others = partial(adopted_by_others, path, self.lock, deployment) if path else dict
        return Planner(self.context(places), locked, state, blocks, limits, run_options, others)


def find_project(start: Path | None = None, manifest: Path | None = None) -> Project:
    """The project of a named manifest, or else the nearest at or above `start`."""
    if manifest is not None and manifest.is_dir():
        start, manifest = manifest, None
    if manifest is not None:
        root = manifest.absolute().parent
        return Project(root, first_in(root, *_PULUMI_NAMES), manifest)
    start = (start or Path.cwd()).absolute()
    for folder in upward(start):
        pulumi_file, found = first_in(folder, *_PULUMI_NAMES), first_in(folder, *_MANIFEST_NAMES)
        if pulumi_file or found:
            return Project(folder, pulumi_file, found)
    return Project(start)
