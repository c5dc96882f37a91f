"""Runs a Pulumi program in this process, with the stand-in clouds behind Pulumi's mocks."""

import asyncio
import contextvars
import json
import logging
import runpy
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, chdir, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime import MockCallArgs, MockResourceArgs, Mocks

from provider_lib import compat
from provider_lib.components.fleet import Fleet
from provider_lib.components.machine import Machine
from provider_lib.errors import SpecError
from provider_lib.placement import Placement
from provider_lib.planner.decisions import total_of
from provider_lib.project.project import find_project
from provider_lib.sandbox.settings import read_settings, stack_config
from provider_lib.sandbox.standins import stand_in_for
from provider_lib.sandbox.standins.base import StandIn
from provider_lib.sandbox.store import Properties, Resource, Store, vm_named
from provider_lib.store.keys import key_of_urn

Program = Callable[[], object]


@dataclass(frozen=True)
class MockFleet:
    count: int
    placement: Placement
    total_usd: float | None


@dataclass(frozen=True)
class MockStack:
    """What a program made, as plain values."""

    machines: Mapping[str, Placement]
    """By name, with the numbered members of fleets."""
    fleets: Mapping[str, MockFleet]
    total_usd: float | None
    """By the hour, for all machines and fleets. None if a price is unknown."""
    resources: list[Resource]
    """All that the program made on the three clouds, its own resources too."""
    outputs: Mapping[str, Any]
    """What the program exports."""
    warnings: list[str]

    def vm(self, name: str) -> Resource:
        """The cloud's own resource for a machine, with the inputs that it was given."""
        return vm_named(name, self.resources)


def run_on_mocks(
    program: Program | Path | str, config: Mapping[str, Any] | None = None, stack: str = "test"
) -> MockStack:
    """`program` is a function, or the folder of a Pulumi project, whose stack config is read."""
    project, settings = "test", dict(config or {})
    with ExitStack() as scope:
        if not callable(program):
            project, program, stored = scope.enter_context(_entered(Path(program), stack))
            settings = stored | settings
        encoded = {_qualified(key, project): _encoded(value) for key, value in settings.items()}
        mocks = _StandIns(scope.enter_context(closing(Store(":memory:"))), encoded)
        # Pulumi keeps its settings in context variables. In a new context and a loop of its own,
        # a run neither sees nor disturbs any other mocks of the test suite.
        runner = scope.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))
        # After an error, which is raised, every output that hung on it would log it again.
        runner.get_loop().set_exception_handler(lambda *_: None)
        return runner.run(_run(program, mocks, project, stack), context=contextvars.Context())


def _qualified(key: str, project: str) -> str:
    return key if ":" in key else f"{project}:{key}"


def _encoded(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@contextmanager
def _entered(folder: Path, stack: str) -> Iterator[tuple[str, Program, dict[str, Any]]]:
    """A project's name, program and config, from where the engine would run that program."""
    pulumi_file = find_project(folder).pulumi_file if folder.is_dir() else None
    if pulumi_file is None:
        raise SpecError(f"{folder} is not in a Pulumi project. Give its folder, or a function.")
    definition = read_settings(pulumi_file)
    main = pulumi_file.parent / definition.get("main", ".")
    workdir = main if main.is_dir() else main.parent
    script = main / "__main__.py" if main.is_dir() else main
    config = stack_config(definition, pulumi_file.with_stem(f"Pulumi.{stack}"))
    loaded = set(sys.modules)
    sys.path.insert(0, str(workdir))
    try:
        with chdir(workdir):
            yield definition["name"], partial(runpy.run_path, str(script), None, "__main__"), config
    finally:
        sys.path.remove(str(workdir))
        # A program's own modules often make resources as they load, so each run must load them.
        for name in sys.modules.keys() - loaded:
            own = workdir / name.partition(".")[0]
            if own.is_dir() or own.with_suffix(".py").exists():
                del sys.modules[name]


async def _run(program: Program, mocks: "_StandIns", project: str, stack: str) -> MockStack:
    warnings = _Warnings()
    compat.forget_pending_outputs()
    pulumi.runtime.set_mocks(mocks, project, stack, preview=False, logger=warnings)
    pulumi.runtime.set_all_config(mocks.config, [])
    made: list[pulumi.Resource] = []
    pulumi.runtime.register_stack_transformation(lambda args: made.append(args.resource))
    program()
    await compat.wait_for_resources()

    machines = await _by_name([each for each in made if isinstance(each, Machine)])
    fleets = await _by_name([each for each in made if isinstance(each, Fleet)])
    priced = [*machines.values(), *(fleet for fleet in fleets.values() if fleet.group)]
    return MockStack(
        {name: machine.placed for name, machine in machines.items()},
        {
            name: MockFleet(await _plain(it.count), it.placed, await _plain(it.hourly_price))
            for name, it in fleets.items()
        },
        total_of([await _plain(each.hourly_price) for each in priced]),
        [resource for resource in mocks.store.resources() if not resource.built_in],
        await _plain(compat.exported()),
        warnings.messages,
    )


async def _plain(value: Any) -> Any:
    return await pulumi.Output.from_input(value).future()


async def _by_name(components: list[Any]) -> dict[str, Any]:
    """Those that share a name, under parents of different types, go by their keys in the lock."""
    counts = Counter(each.pulumi_resource_name for each in components)
    named = {}
    for each in components:
        name = each.pulumi_resource_name
        named[name if counts[name] == 1 else key_of_urn(await _plain(each.urn))] = each
    return named


class _Warnings(logging.Logger):
    def __init__(self) -> None:
        super().__init__("pulumi", logging.WARNING)
        self.messages: list[str] = []

    def handle(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


class _StandIns(Mocks):
    """Resources of any other package get their inputs back as outputs."""

    def __init__(self, store: Store, config: dict[str, str]) -> None:
        self.store = store
        self.config = config
        self._providers: dict[str, Properties] = {}

    def new_resource(self, args: MockResourceArgs) -> tuple[str | None, Properties]:
        inputs, made_up_id = _revealed(args.inputs), args.resource_id or f"{args.name}-id"
        if args.typ.startswith("pulumi:providers:"):
            self._providers[made_up_id] = inputs
        cloud = self._cloud(args.typ, args.provider)
        if cloud is None or not args.custom or args.resource_id:
            return made_up_id, args.inputs
        urn = f"urn:pulumi:mock::mock::{args.typ}::{args.name}"
        with self.store.transaction():
            inputs = cloud.check(urn, args.typ, {}, inputs)
            resource = cloud.create(cloud.draft(urn, args.typ, inputs))
        return resource.id, resource.outputs

    def call(self, args: MockCallArgs) -> tuple[Properties, list[tuple[str, str]] | None]:
        cloud = self._cloud(args.token, args.provider)
        with self.store.transaction():
            return cloud.invoke(args.token, _revealed(args.args)) if cloud else args.args, []

    def _cloud(self, token: str, provider: str | None) -> StandIn | None:
        if not (stand_in := stand_in_for(token)):
            return None
        if provider:
            return stand_in(self.store, self._providers[provider.rpartition("::")[2]])
        prefix = f"{stand_in.package}:"
        ours = {key: value for key, value in self.config.items() if key.startswith(prefix)}
        return stand_in(self.store, {key.removeprefix(prefix): ours[key] for key in ours})


def _revealed(value: Any) -> Any:
    """As a cloud receives it: secrets unwrapped, and whole numbers whole."""
    if isinstance(value, dict):
        if compat.is_wrapped_secret(value):
            return _revealed(value["value"])
        return {key: _revealed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_revealed(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
