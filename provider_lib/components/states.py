"""Reads stacks' states from inside a running program, which the Pulumi SDK cannot do."""

import json
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import pulumi

from provider_lib.clouds.state import Resource
from provider_lib.components.run import run_environment
from provider_lib.errors import VmfitError
from provider_lib.planner.decisions import Decision
from provider_lib.state.accounts import Holding, holdings_in
from provider_lib.state.observed import State
from provider_lib.state.pulumi_export import (
    cloud_resource,
    is_in_a_cloud,
    machines_in,
    project_ids_in,
    read_state,
    valuables_in,
)
from provider_lib.state.stack import CloudResource
from provider_lib.state.torn_reads import between_saves
from provider_lib.store.keys import FLEET_TYPE, MACHINE_TYPE, bare_name, key_of_urn, name_of

_TIMEOUT_SECONDS = 300
_MOST_AT_ONCE = 8


Exports = dict[str, Mapping[str, Any]]


class States:
    """A deployment's stacks as they were when this run began. They are read on first use."""

    def __init__(self, read: Callable[[], Exports] | None = None) -> None:
        self._read = read

    @classmethod
    def from_files(cls, paths: Mapping[str, Path]) -> Self:
        """By stack, with or without its organization."""
        bare = {bare_name(stack): path for stack, path in paths.items()}
        return cls(lambda: {stack: json.loads(path.read_bytes()) for stack, path in bare.items()})

    @classmethod
    def from_backend(cls, stacks: Collection[str], folder: Path) -> Self:
        """Starts `pulumi stack export` for each stack at once, so that other work can go on."""
        pool = ThreadPoolExecutor(len(stacks))
        started = {
            stack: pool.submit(copy_context().run, _export, _full_name(stack, folder), folder)
            for stack in stacks
        }
        pool.shutdown(wait=False)
        return cls(lambda: _awaited(started))

    @classmethod
    def of_other_stacks(cls, own: Collection[str], folder: Path) -> Self:
        """All of the project's but these."""
        # A bare manifest's folder, or an inline program's, does not name the project.
        named = (
            [] if any(folder.glob("Pulumi.y*ml")) else ["--all", "--project", pulumi.get_project()]
        )
        try:
            listed = _pulumi(folder, "stack", "ls", "--json", *named)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise _unreadable(pulumi.get_stack(), str(error)) from None
        if listed.returncode:
            raise _unreadable(pulumi.get_stack(), listed.stderr)
        names = (stack["name"] for stack in json.loads(listed.stdout))
        others = [name for name in names if bare_name(name) not in own]
        with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
            started = {
                stack: pool.submit(copy_context().run, _export, stack, folder) for stack in others
            }
        return cls(lambda: _awaited(started))

    @cached_property
    def state(self) -> State | None:
        """None where the states are not read."""
        return read_state(self._exports) if self._read else None

    def component_urn(self, decision: Decision, type_: str) -> str | None:
        """A machine and a fleet of one name have one key, and are still two components."""
        stored = self._component(decision)
        return stored["urn"] if stored.get("type") == type_ else None

    def component_inputs(self, decision: Decision) -> Mapping[str, Any]:
        return self._component(decision).get("inputs") or {}

    def component_outputs(self, decision: Decision) -> Mapping[str, Any]:
        return self._component(decision).get("outputs") or {}

    def _component(self, decision: Decision) -> Resource:
        return next(filter(None, map(self._components.get, decision.keys)), {})

    def project_ids(self) -> set[str]:
        return {one for export in self._exports.values() for one in project_ids_in(export)}

    @cached_property
    def namings(self) -> set[tuple[str, str]]:
        """The stems and scopes that names in the cloud have been made from."""
        recorded = (component.get("inputs") or {} for component in self._components.values())
        return {(one.get("nameStem", ""), one.get("nameScope", "")) for one in recorded}

    def valuables(self) -> dict[str, tuple[CloudResource, ...]]:
        return {stack: valuables_in(export) for stack, export in self._exports.items()}

    def holdings(self) -> dict[str, list[Holding]]:
        return holdings_in(self._exports.get(pulumi.get_stack(), {}))

    def vm_inputs(self, decision: Decision, region: str) -> Mapping[str, Any] | None:
        urns = (self._vm_urns.get((key, region)) for key in decision.keys)
        return next((self._inputs[urn] for urn in urns if urn), None)

    def children(
        self, decision: Decision, region: str, former_names: Sequence[str]
    ) -> dict[str, Resource]:
        """By role, what the state holds of a component in a region.

        A rename that failed half way has left some of them under one of the `former_names`.
        """
        return {
            name.removeprefix(f"{prefix}-").removesuffix(f"-{region}"): child
            for key in reversed(decision.keys)
            for prefix in (*former_names, name_of(key))
            for name, child in self._children.get(key, {}).items()
            if name.startswith(f"{prefix}-") and name.endswith(f"-{region}")
        }

    def resource(self, cloud_id: str) -> Resource | None:
        return self._by_id.get(cloud_id)

    @cached_property
    def _exports(self) -> Exports:
        return self._read() if self._read else {}

    @cached_property
    def _resources(self) -> list[Mapping[str, Any]]:
        """This stack's, less those that await deletion."""
        deployment = self._exports.get(pulumi.get_stack(), {}).get("deployment") or {}
        return [one for one in deployment.get("resources") or () if not one.get("delete")]

    @cached_property
    def _vm_urns(self) -> dict[tuple[str, str], str | None]:
        """This stack's, by key and region."""
        export = self._exports.get(pulumi.get_stack())
        machines = machines_in(pulumi.get_stack(), export) if export else ()
        return {(one.key, vm.region): one.vm_urn for one in machines if (vm := one.observed.vm)}

    @cached_property
    def _inputs(self) -> dict[str, Mapping[str, Any]]:
        return {one["urn"]: one.get("inputs") or {} for one in self._resources}

    @cached_property
    def _children(self) -> dict[str, dict[str, Resource]]:
        """By their parent's key, and then by name."""
        children = defaultdict(dict)
        for one in filter(is_in_a_cloud, self._resources):
            if one.get("parent") and not one.get("pendingReplacement"):
                children[key_of_urn(one["parent"])][one["urn"].split("::", 3)[3]] = one
        return children

    @cached_property
    def _by_id(self) -> dict[str, Resource]:
        return {cloud_resource(one).id: one for one in filter(is_in_a_cloud, self._resources)}

    @cached_property
    def _components(self) -> dict[str, Mapping[str, Any]]:
        return {
            key_of_urn(one["urn"]): one
            for one in self._resources
            if one["type"] in (MACHINE_TYPE, FLEET_TYPE)
        }


def _awaited(started: Mapping[str, Future[subprocess.CompletedProcess[str]]]) -> Exports:
    """Another stack that has not been made yet is left out."""
    exports = {}
    for stack, future in sorted(started.items()):
        try:
            finished = future.result()
            if finished.returncode == 0:
                exports[stack] = json.loads(finished.stdout)
            elif stack == pulumi.get_stack() or "no stack named" not in finished.stderr:
                raise _unreadable(stack, finished.stderr)
        except (OSError, subprocess.TimeoutExpired, json.JSONDecodeError) as error:
            raise _unreadable(stack, str(error)) from None
    return exports


def _full_name(stack: str, folder: Path) -> str:
    organization = pulumi.get_organization()
    # A self-managed backend has this one organization, and its old layout takes bare names only.
    if organization == "organization" and any(folder.glob("Pulumi.y*ml")):
        return stack
    return f"{organization}/{pulumi.get_project()}/{stack}"


def _export(stack: str, folder: Path) -> subprocess.CompletedProcess[str]:
    return _pulumi(folder, "stack", "export", "--stack", stack)


def _pulumi(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    installed, env = str(Path.home() / ".pulumi" / "bin"), run_environment()
    command = shutil.which("pulumi", path=env.get("PATH")) or shutil.which("pulumi", path=installed)
    if command is None:
        raise FileNotFoundError("`pulumi` is not on PATH")
    read = partial(
        subprocess.run,
        [command, *arguments, "--non-interactive"],
        cwd=folder,
        env=env | {"PULUMI_SKIP_UPDATE_CHECK": "true"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=_TIMEOUT_SECONDS,
        check=False,
    )
    return between_saves(read)


def _unreadable(stack: str, cause: str) -> VmfitError:
    return VmfitError(
        f"Cannot read the state of the stack {stack}, so nothing was changed: a running machine "
        f"could be replaced unseen.\n  {cause.strip().removeprefix('error: ')}\n"
        f"Make `pulumi stack export --stack {stack}` work in this folder (`pulumi login` chooses "
        "the backend, and `pulumi stack import` restores a state). To trust vmfit.lock instead, "
        "run `pulumi config set vmfit:readState false`."
    )
