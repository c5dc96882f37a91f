"""One side of a comparison: a manifest or a lock, in the work tree or at a git ref."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from provider_lib.errors import SpecError, VmfitError, quoted
from provider_lib.files import read_text
from provider_lib.project.project import Project, find_project
from provider_lib.project.settings import POLICY_NAMES, named_policy, parse_policy, upward
from provider_lib.resolver import Context
from provider_lib.spec.documents import parse_document
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT, Manifest, parse_manifest
from provider_lib.store.json_file import MOST_STORED_BYTES
from provider_lib.store.lock import Lock, Locked


@dataclass(frozen=True)
class Revision:
    context: Context
    locks: dict[str, Locked]
    """By deployment."""
    manifest_text: str | None = None
    source: str = ""
    is_of_a_program: bool = False
    """It is the lock of a team's own program."""

    @cached_property
    def _default(self) -> Manifest | None:
        text = self.manifest_text
        return None if text is None else parse_manifest(text, self.source)

    @property
    def deployments(self) -> tuple[str, ...]:
        return self._default.deployments if self._default else tuple(self.locks)

    def manifest(self, deployment: str) -> Manifest | None:
        """None for a lock alone, or where the manifest has no such deployment."""
        if self.manifest_text is None or deployment not in self.deployments:
            return None
        if deployment == DEFAULT_DEPLOYMENT:
            return self._default
        return parse_manifest(self.manifest_text, self.source, deployment)

    def locked(self, deployment: str) -> Locked:
        return self.locks.get(deployment, Locked())


def subject_of(project: Project) -> Path:
    """What stands for a project: its manifest, or in a team's own program its lock."""
    return project.manifest_path or project.lock.path


def read_revision(path: Path) -> Revision:
    project = find_project(manifest=path)
    path = subject_of(project) if path.is_dir() else path
    text = read_text(path, MOST_STORED_BYTES)
    if _is_lock(path, text):
        locks = Lock.parse(text, str(path)).deployments
        is_of_a_program = find_project(path.parent).is_program
        return Revision(project.context(), locks, is_of_a_program=is_of_a_program)
    return Revision(project.context(), project.lock.deployments(), text, str(path))


def git_reader(ref: str, folder: Path) -> Callable[[Path], str | None]:
    """Gives a file's text as it was at `ref`, or None if it was not there."""
    commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if commit is None:
        raise SpecError(
            f"{quoted(ref)} is neither a file nor a git ref of the repository at {folder}. "
            "In CI, fetch it first, as with `fetch-depth: 0`."
        )

    def shown(file: Path) -> str | None:
        relative = Path(os.path.relpath(file, folder)).as_posix()
        return _git(folder, "cat-file", "blob", f"{commit.strip()}:./{relative}")

    return shown


def read_git_revision(ref: str, path: Path) -> Revision:
    """A work tree's manifest or lock as it was at `ref`, with the lock and policy of the time."""
    project = find_project(manifest=path)
    path = subject_of(project) if path.is_dir() else path
    shown = git_reader(ref, project.root)

    def locks(file: Path) -> dict[str, Locked]:
        text = shown(file)
        return {} if text is None else Lock.parse(text, f"{ref}:{file.name}").deployments

    if _is_lock(path, read_text(path, MOST_STORED_BYTES)):
        return Revision(project.context(), locks(path))
    context = project.context()
    if named_policy() is None:
        files = (folder / name for folder in upward(project.root) for name in POLICY_NAMES)
        text = next((text for file in files if (text := shown(file)) is not None), "")
        policy = parse_policy(text, f"{ref}:{POLICY_NAMES[0]}", project.catalog)
        context = Context(project.catalog, policy)
    source, then = f"{ref}:{path.name}", shown(path) or ""
    # An empty manifest is never deployed, so as with none, the lock says what ran.
    manifest_text = then if parse_document(then, source).data else None
    return Revision(context, locks(project.lock.path), manifest_text, source)


def _is_lock(path: Path, text: str) -> bool:
    """By its name, or for a copy or a pipe, by the first key, which no manifest has."""
    return ".lock" in path.suffixes or text.lstrip("{ \t\r\n").startswith('"version"')


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
        return done.stdout.decode("utf-8-sig") if done.returncode == 0 else None
    except UnicodeDecodeError as error:
        raise SpecError(f"{arguments[-1]} is not UTF-8 text. Compare two files instead.") from error
    except OSError as error:
        raise VmfitError(f"Cannot run git: {error.strerror}. Compare two files instead.") from error
