"""`Controls`: acts on VMs as whom the engine acts, on all their clouds at once."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from provider_lib.clouds import cloud_named
from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import MOST_CALLS_AT_ONCE, Inquiry, NoAnswer, loaded
from provider_lib.clouds.control import Control, Power
from provider_lib.clouds.storage import Storage
from provider_lib.clouds.view import Login
from provider_lib.deploy.driver import Acting
from provider_lib.deploy.redaction import redact
from provider_lib.deploy.rollout import Rollout
from provider_lib.operate.machines import Live

_Answer = TypeVar("_Answer")
SignIn = Callable[[str, Acting, Inquiry], Control]
LOOK_SECONDS = 20
CHANGE_SECONDS = 1_800


def sign_in_to_the_cloud(cloud: str, acting: Acting, inquiry: Inquiry) -> Control:
    sign_in = loaded(cloud, cloud_named(cloud).reader.load_control)
    arguments = Arguments(Login(acting.engine, acting.settings, acting.unresolved))
    return inquiry.once(lambda: sign_in(arguments, inquiry))


def open_the_clouds_storage(cloud: str, acting: Acting, inquiry: Inquiry) -> Storage:
    sign_in = loaded(cloud, cloud_named(cloud).reader.load_storage)
    return sign_in(Arguments(Login(acting.engine, acting.settings, acting.unresolved)), inquiry)


@dataclass(frozen=True)
class Controls:
    acting: Callable[[str], Acting]
    sign_in: SignIn = sign_in_to_the_cloud
    may_look: bool = True
    """Whether a command that only reports may ask the clouds for what no state shows."""
    open_storage: Callable[[str, Acting, Inquiry], Storage] = open_the_clouds_storage

    def on_each(
        self, machines: Iterable[Live], act: Callable[[Control, Live], _Answer], seconds: float
    ) -> dict[str, _Answer | NoAnswer]:
        """By key. It signs in afresh, since a run that waits for capacity outlasts any token."""
        machines, inquiry = list(machines), Inquiry(seconds)
        controls = {cloud: self._open(cloud, inquiry) for cloud in {one.cloud for one in machines}}

        def on(machine: Live) -> _Answer | NoAnswer:
            try:
                if isinstance(control := controls[machine.cloud], NoAnswer):
                    return control
                holder = cloud_named(machine.cloud).account.holding(machine.id, machine.parts.vm)
                check_account(machine.cloud, holder, control.account)
                return act(control, machine)
            except NoAnswer as error:
                return error

        with ThreadPoolExecutor(MOST_CALLS_AT_ONCE) as pool:
            try:
                return dict(zip((one.key for one in machines), pool.map(on, machines), strict=True))
            finally:
                inquiry.end()

    def power_of(
        self, machines: Mapping[str, Live], *, with_purpose: bool = False
    ) -> dict[str, Power]:
        """The state's word, or where that has none the cloud's, if it answers."""
        known = {key: Power(one.is_stopped) for key, one in machines.items()}
        unsure = (
            one
            for one in machines.values()
            if (one.is_stopped and with_purpose) or not cloud_named(one.cloud).reach.SHOWS_POWER
        )
        if self.may_look:
            answers = self.on_each(unsure, lambda control, one: control.power(one.vm), LOOK_SECONDS)
            known |= {key: it for key, it in answers.items() if isinstance(it, Power)}
        return {
            key: it._replace(on_purpose=it.is_stopped) if machines[key].has_autostop else it
            for key, it in known.items()
        }

    def _open(self, cloud: str, inquiry: Inquiry) -> Control | NoAnswer:
        try:
            return self.sign_in(cloud, self.acting(cloud), inquiry)
        except NoAnswer as error:
            return error


def controls_for(
    rollout: Rollout, faults: Iterable[str] = (), *, may_look: bool = True
) -> Controls:
    if (folder := rollout.project.sandbox) is None:
        return Controls(rollout.acting, may_look=may_look)
    from provider_lib.sandbox import Sandbox

    sandbox = Sandbox(folder, faults)
    return Controls(
        rollout.acting,
        lambda cloud, acting, _: sandbox.control(cloud, acting.settings),
        open_storage=lambda cloud, acting, _: sandbox.storage(cloud, acting.settings),
    )


def in_words(error: NoAnswer) -> str:
    fix = error.unknown.fix
    return redact(str(error)) + (f" Try: {fix}" if fix else "")


def check_account(cloud: str, holder: str | None, reached: str | None) -> None:
    rules = cloud_named(cloud).account
    if holder and reached not in (None, holder):
        text = f"It is in the {rules.NOUN} {holder}, but the login reaches {reached}."
        raise NoAnswer("denied", text, f"another {rules.CHOSEN_BY}")
