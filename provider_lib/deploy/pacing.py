"""The waits between attempts, and the deadline."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from provider_lib.clock import now
from provider_lib.clouds import CLOUDS
from provider_lib.clouds.failures import CURED_BY_WAITING, Kind, row_for, squeeze
from provider_lib.deploy.attempts import StopError
from provider_lib.deploy.driver import EngineError
from provider_lib.deploy.limits import FailoverLimits
from provider_lib.deploy.triage import FailedMachine

_THROTTLE_WAITS_S = (1, 2, 4, 8, 16, 32)
# In all, well over the 180 s for which Azure holds the network card of a VM that it refused.
_BUSY_WAITS_S = (5, 10, 20, 40, 60, 60, 60)
_STILL_BUSY = "The cloud is not yet done with a resource."
_FIRST_CAPACITY_WAIT_S = 15
_LONGEST_CAPACITY_WAIT_S = 600


class Clock:
    def now(self) -> datetime:
        return now()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Patience:
    """The waits of one removal. No deadline cuts them short, since what is left is billed."""

    def __init__(self, clock: Clock, progress: Callable[[str], None]) -> None:
        self._clock, self._progress = clock, progress
        self._waits_s = iter(_BUSY_WAITS_S)

    def waits_out(self, errors: Sequence[EngineError]) -> bool:
        """Says whether it has waited, and the removal should be tried again."""
        is_passing = errors and all(map(_is_passing, errors))
        if not (is_passing and (seconds := next(self._waits_s, None))):
            return False
        self._progress(f"{_STILL_BUSY} Trying again in {seconds} s.")
        self._clock.sleep(seconds)
        return True


def _is_passing(error: EngineError) -> bool:
    rows = (row_for(cloud, squeeze(error.text)) for cloud in CLOUDS if error.cloud in (None, cloud))
    return any(row and row.kind in CURED_BY_WAITING for row in rows)


class Pacing:
    def __init__(
        self, limits: FailoverLimits, clock: Clock, progress: Callable[[str], None]
    ) -> None:
        self._limits, self._clock, self._progress = limits, clock, progress
        self._began = clock.now()
        self._throttled_in_a_row = self._busy_in_a_row = 0
        self._capacity_wait_s = _FIRST_CAPACITY_WAIT_S

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For a wait that is no attempt, and may be far longer than any deadline."""
        paused = self._clock.now()
        yield
        self._began += self._clock.now() - paused

    def check_deadline(self, after_waiting_s: float = 0) -> None:
        deadline_s = self._limits.deadline_s
        elapsed_s = (self._clock.now() - self._began).total_seconds()
        if deadline_s is not None and elapsed_s + after_waiting_s >= deadline_s:
            raise StopError(f"The deadline of {deadline_s:g} s is up. --deadline allows longer.")

    def wait_out(self, failures: Sequence[FailedMachine]) -> bool:
        """Told of each failed run. Says whether it had errors that time cures, and has waited."""
        throttled = [one.in_full() for one in failures if one.kind is Kind.THROTTLE]
        busy = [one.in_full() for one in failures if one.kind is Kind.BUSY]
        return self._wait_out_throttling(throttled) | self._wait_while_busy(busy)

    def _wait_while_busy(self, complaints: list[str]) -> bool:
        self._busy_in_a_row = self._busy_in_a_row + 1 if complaints else 0
        if not complaints:
            return False
        if self._busy_in_a_row > len(_BUSY_WAITS_S):
            waited_s = sum(_BUSY_WAITS_S)
            raise StopError(*complaints, f"It was still so after {waited_s} s. Try again later.")
        self._wait(_BUSY_WAITS_S[self._busy_in_a_row - 1], _STILL_BUSY)
        return True

    def _wait_out_throttling(self, complaints: list[str]) -> bool:
        self._throttled_in_a_row = self._throttled_in_a_row + 1 if complaints else 0
        if not complaints:
            return False
        if self._throttled_in_a_row > min(len(_THROTTLE_WAITS_S), self._limits.max_attempts - 1):
            raise StopError(*complaints, "The cloud kept throttling. Try again later.")
        self._wait(_THROTTLE_WAITS_S[self._throttled_in_a_row - 1], "The cloud is throttling.")
        return True

    def wait_for_capacity(self) -> None:
        self._wait(self._capacity_wait_s, "Nothing is left to try for now.")
        self._capacity_wait_s = min(2 * self._capacity_wait_s, _LONGEST_CAPACITY_WAIT_S)

    def _wait(self, seconds: int, why: str) -> None:
        self.check_deadline(seconds)
        self._progress(f"{why} Trying again in {seconds} s.")
        self._clock.sleep(seconds)
