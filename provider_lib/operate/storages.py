"""`Storages`: asks the clouds about disks as whom the engine acts, many questions at once."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Self, TypeVar

from provider_lib.clouds.asking import Inquiry, NoAnswer
from provider_lib.clouds.storage import Storage
from provider_lib.deploy.driver import Acting
from provider_lib.operate.controls import Controls, check_account

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


class Storages:
    """One sign-in to each cloud that is asked, which lasts for `seconds` at most."""

    def __init__(self, controls: Controls, seconds: float) -> None:
        self._controls, self.inquiry = controls, Inquiry(seconds)
        self._acting: dict[str, Acting] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.inquiry.end()

    def acting(self, cloud: str) -> Acting:
        if cloud not in self._acting:
            self._acting[cloud] = self._controls.acting(cloud)
        return self._acting[cloud]

    def of(self, cloud: str) -> Storage:
        return self.inquiry.once(self._open, cloud)

    def on_each(
        self, items: Iterable[tuple[str, _Item]], ask: Callable[[Storage, _Item], _Answer]
    ) -> list[_Answer | NoAnswer]:
        """Each item comes with its cloud. No thread of these holds up an exit on Ctrl-C."""

        def started(cloud: str, item: _Item) -> Future[_Answer | NoAnswer]:
            def task() -> _Answer | NoAnswer:
                try:
                    return self.inquiry.once(lambda: ask(self.of(cloud), item))
                except NoAnswer as error:
                    return error

            self.acting(cloud)  # What it raises is no cloud's answer.
            return self.inquiry.start(task)

        return [future.result() for future in [started(*item) for item in items]]

    def _open(self, cloud: str) -> Storage:
        acting = self.acting(cloud)
        storage = self._controls.open_storage(cloud, acting, self.inquiry)
        for holder in acting.accounts:
            check_account(cloud, holder, storage.account)
        return storage
