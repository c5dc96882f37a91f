"""The team's labels made valid for a cloud, beside the marks that vmfit reads back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from provider_lib.errors import SpecError, quoted
from provider_lib.placement import Disk
from provider_lib.spec.form import is_deferred
from provider_lib.spec.inputs import then

MARK_PREFIX = "vmfit-"
# Room is kept for the most marks that any resource has, so that a resize cannot run out of it.
_MOST_MARKS = 8


class LabelRules(NamedTuple):
    """What one cloud accepts as a tag or label."""

    title: str
    most: int
    valid_key: Callable[[str], str]
    valid_value: Callable[[str], str]
    ignores_case: bool = False

    @property
    def most_given(self) -> int:
        return self.most - _MOST_MARKS

    def merged(self, labels: Any, marks: Mapping[str, str | None]) -> Any:
        """The team's labels and our marks. A value that is an Output, or a secret, stays one."""
        ours = {key: self.valid_value(value) for key, value in marks.items() if value is not None}
        if is_deferred(labels):
            return then(labels, lambda arrived: ours | self._valid(arrived))
        return ours | self._valid(labels)

    def notes(self, labels: Any) -> list[str]:
        notes = []
        for key, value in {} if is_deferred(labels) else labels.items():
            given, sent = key, self.valid_key(key)
            if not is_deferred(value):
                given, sent = f"{given}={value}", f"{sent}={self.valid_value(value)}"
            if sent != given:
                notes.append(f"The label {quoted(given)} is {quoted(sent)} on {self.title}.")
        return notes

    def _valid(self, labels: Mapping[str, Any]) -> dict[str, Any]:
        if len(labels) > self.most_given:
            raise SpecError(
                f"{len(labels):,} is too many: {self.title} allows {self.most}, and vmfit keeps "
                f"{_MOST_MARKS} for itself. Give at most {self.most_given}.",
                ("labels",),
            )
        given_as: dict[str, str] = {}
        for key in labels:
            valid = self.valid_key(key)
            if valid.lower().startswith(MARK_PREFIX):
                problem = f"names that start with {MARK_PREFIX} are ours. Rename {quoted(key)}."
                raise SpecError(problem, ("labels",))
            if (
                first := given_as.setdefault(valid.lower() if self.ignores_case else valid, key)
            ) != key:
                raise SpecError(
                    f"{quoted(first)} and {quoted(key)} are the same label on {self.title}, "
                    f"{quoted(valid)}. Rename one.",
                    ("labels",),
                )
        return {self.valid_key(key): then(value, self.valid_value) for key, value in labels.items()}


def tier_mark(disk: Disk | None) -> str | None:
    return disk and (f"{disk.tier}-best" if disk.best else disk.tier)
