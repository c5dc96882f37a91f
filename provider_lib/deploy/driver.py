"""What a rollout needs from an engine, for one stack. Machines go by their lock keys throughout."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from provider_lib.deploy.redaction import redact
from provider_lib.deploy.steps import Step
from provider_lib.errors import SpecError, VmfitError
from provider_lib.planner.plan import Plan
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.planner.run_options import RunOptions
from provider_lib.state.baseline import Baseline
from provider_lib.state.stack import StackState
from provider_lib.store.lock import Locked

# With these, the engine would act on another state or plan than the one that was checked.
_OUR_FLAGS = ("--stack", "-s", "--cwd", "-C", "--plan", "--save-plan", "--event-log")
_OUR_FLAGS += ("-out", "-state", "-state-out")


def check_engine_flags(flags: Sequence[str]) -> None:
    for flag in flags:
        if flag.partition("=")[0] in _OUR_FLAGS:
            raise SpecError(f"vmfit gives the engine {flag} itself. Leave it out.")


@dataclass(frozen=True)
class EngineError:
    """One error of a run, in the provider's own words."""

    text: str
    keys: tuple[str, ...] = ()
    """The machines that needed what failed. Empty for what is not ours, or not known."""
    cloud: str | None = None
    """Set where a whole cloud's provider failed. With no keys, it stands for all its machines."""
    is_creating: bool = False
    """Something failed to be made, and not to be checked, updated or deleted."""
    is_look_up: bool = False
    """What a launch needs could not be read. `keys` may then have more than those that need it."""


@dataclass(frozen=True)
class Outcome:
    """What an operation did, or would do."""

    planned: Mapping[str, PlannedChange] = field(default_factory=dict)
    errors: tuple[EngineError, ...] = ()
    steps: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()
    entries: Locked = field(default_factory=Locked)
    """What a program that places its own machines would have locked."""
    made: frozenset[str] = frozenset()
    """The ids of the resources that it made, whole or half."""
    unfinished: bool = False
    """It did a part of the work, and the rest must be planned afresh."""
    interrupted: bool = False

    @property
    def refused(self) -> list[PlannedChange]:
        return [one for one in self.planned.values() if one.refusal]

    def unless_failed(self) -> "Outcome":
        """For a preview that is run only for its answer."""
        if self.interrupted:
            raise KeyboardInterrupt
        problems = [error.text for error in self.errors]
        if problems := problems or [str(one.refusal) for one in self.refused]:
            raise VmfitError(redact("\n".join(problems)))
        return self

    def __add__(self, later: "Outcome") -> "Outcome":
        return Outcome(
            {**self.planned, **later.planned},
            self.errors + later.errors,
            self.steps + later.steps,
            tuple(dict.fromkeys(self.warnings + later.warnings)),
            interrupted=self.interrupted or later.interrupted,
        )


class Interrupted(KeyboardInterrupt):
    """SIGINT during a run, with what is known of that run."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(frozen=True)
class RunSettings:
    """What every driver of one command is given."""

    scratch: Path
    """A private folder that lasts as long as the command, for saved plans."""
    progress: Callable[[str], None]
    read_only: bool = False
    """What a refresh finds is kept in memory, and not in the state."""
    flags: Sequence[str] = ()
    """The user's own, for the engine."""
    destroys: bool = False
    """The command removes everything, whatever the project declares."""


@dataclass(frozen=True)
class Work:
    """What one stack is to become."""

    options: RunOptions
    plan: Plan | None = None
    """None where the stack's own code places its machines."""
    only: frozenset[str] | None = None
    """The machines and fleets to touch, if the stack's others must be left as they are."""


@dataclass(frozen=True)
class Proposal:
    """An operation that has yet to pass the gate. A driver changes nothing in any other way."""

    preview: Outcome
    carry_out: Callable[[Baseline], Outcome]
    """It deletes or replaces no VM or disk but those of the preview's steps."""
    checks_baseline: bool = False
    """It compares the baseline with the state by itself, under the engine's lock."""
    is_idle: bool = False
    """To carry it out would change nothing."""


@dataclass(frozen=True)
class Acting:
    """Whom a stack's provider for one cloud acts as, as far as its settings show."""

    engine: Literal["pulumi", "terraform"]
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    unresolved: tuple[str, ...] = ()
    """Both as in a `Login`."""
    doubts: tuple[str, ...] = ()
    """Why the machines may go through a provider with other settings."""
    accounts: frozenset[str] = frozenset()
    """Those that the state's resources are in."""


class StackDriver(Protocol):
    """One Pulumi stack, or one Terraform root.

    A cloud's error is an `EngineError` in an outcome, and a machine that nothing fits is a
    `PlannedChange` with a refusal. Bad input and an unreadable state raise `VmfitError`. On SIGINT
    a driver lets what is under way finish, so that its state stays true, and marks the outcome.
    """

    name: str
    cloud: str | None
    """The one cloud of a manifest's stack. None for a team's own program or root."""
    state: StackState
    """As it was last read."""

    def read(self) -> None:
        """Reads the state from the backend."""
        ...

    def refresh(self) -> Outcome:
        """Asks the cloud what has stopped, changed or vanished. Only `state` learns of it."""
        ...

    def save_refresh(self) -> Outcome:
        """Lets the backend's state learn of it too, if it must before the next operation."""
        ...

    def check_account(self) -> None:
        """Raises `WrongAccountError` if a provider is not where the stored resources are."""
        ...

    def acting(self, cloud: str) -> Acting:
        """It asks no cloud."""
        ...

    def deployment_scopes(self) -> list[str]:
        """What its disks' labels may know this deployment by, the present one first."""
        ...

    def preview(self, work: Work) -> Proposal:
        """Plans with the blocks that are on file, and changes nothing."""
        ...

    def apply(self, work: Work, previewed: Proposal | None, *, at_stake: bool) -> Proposal:
        """The next operation towards `work`: `previewed`, if nothing must come before it.

        Unless something is `at_stake`, it may go ahead with no preview.
        """
        ...

    def clean_up(self, keys: Collection[str] | None, disposable: Set[str]) -> Proposal | None:
        """Removes what would tie these machines to where they failed, their VMs included.

        With no keys, it removes all that failed attempts left. Of VMs and disks it touches only
        those whose ids are `disposable`. It follows every failed attempt, so it must be quick.
        """
        ...

    def release(self, key: str, disk_ids: Collection[str]) -> Proposal | None:
        """Has the state forget these disks of a machine, which stay in the cloud.

        None if it holds none of them. Either way, no clean-up takes the machine's network or
        address from then on, though it has neither VM nor disk.
        """
        ...

    def take_back(self, key: str) -> Proposal | None:
        """Undoes this run's `release`. None if something new has since taken the disks' place."""
        ...

    def remove(self) -> Proposal:
        """The next operation towards an empty stack."""
        ...
