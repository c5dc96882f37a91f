"""Getting the user's consent to what a preview would take away. The gate holds a run to it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from provider_lib.deploy.attempts import StopError
from provider_lib.deploy.driver import Outcome
from provider_lib.deploy.gate import Gate
from provider_lib.deploy.steps import Step
from provider_lib.placement import disk_label
from provider_lib.planner.carrying import carry_offer
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.store.keys import (
    check_picks,
    in_number_order,
    is_named,
    name_of,
    replace_flags,
)


def is_destructive(planned: PlannedChange) -> bool:
    return planned.change.destructive or bool(planned.left_disks)


def consequence(planned: PlannedChange) -> str:
    change, kind = planned.change, "updated" if planned.kind == "kept" else planned.kind
    parts = [f"{name_of(planned.key)} would be {kind}"]
    if change.replaces_vm or kind == "removed":
        parts.append("its boot disk lost")
    parts += (f"{disk_label(disk)} deleted" for disk in change.lost_disks)
    parts += (f"{disk_label(disk)} left detached" for disk in planned.left_disks)
    first = " The old VM must go first, so it is lost if the new one cannot be made."
    return ", ".join(parts) + "." + (first if change.delete_first else "")


class Consent:
    def __init__(
        self,
        gate: Gate,
        names: Collection[str],
        batch: int | None,
        confirm: Callable[[Outcome], bool] | None,
        *,
        has_lock: bool,
        anchored: Collection[str],
    ) -> None:
        """With no `confirm` nobody is asked, and only `names` can allow a loss.

        `anchored` has the keys that the state holds, of which a preview may leave some out.
        """
        self._gate, self._names, self._batch, self._confirm = gate, names, batch, confirm
        self._has_lock, self._anchored = has_lock, anchored
        self._agreed: set[str] = set()
        self._is_first = True
        self.recreated: Collection[str] = ()
        """The keys whose VM, and nothing else, may go."""
        self.batches: list[list[str]] = []
        """What a rollout has still to change, the batch under way first."""

    def get(self, preview: Outcome, *, has_own_question: bool = False) -> None:
        """Returns only if all that the preview shows may be done.

        A run that `has_own_question` to put needs no other for a preview with no steps.
        """
        is_first, self._is_first = self._is_first, False
        if is_first:
            _check_names(self._names, preview, self._anchored)
        losses = self._gate.unagreed(preview.steps)
        unnamed = dict(self._unnamed(preview, losses, is_first))
        is_news = is_first and bool(preview.steps or not has_own_question)
        if self._confirm and (is_news or unnamed):
            if not self._confirm(preview):
                raise StopError("Stopped, as you asked.")
            self._agreed.update(unnamed)
        elif unnamed:
            raise StopError(_refusal(unnamed, preview))
        self._gate.agreed.update(step.resource.id for step in losses)
        if is_first and self._batch:
            self.batches = _batches(preview.planned, self._names, self._batch)

    def give_up_the_vm(self, key: str, vm_ids: Collection[str]) -> None:
        """The user has agreed to that, and to no more, in a question of its own."""
        self._agreed.add(key)
        self._gate.agreed.update(vm_ids)

    def next_batch(self) -> bool:
        """Says whether there is one."""
        self.batches = self.batches[1:]
        return bool(self.batches)

    def _unnamed(
        self, preview: Outcome, losses: Sequence[Step], is_first: bool
    ) -> Iterator[tuple[str, str]]:
        """By key, or by name for the team's own, what would be lost that `names` does not cover."""
        renamed = {one.former_key: key for key, one in preview.planned.items() if one.former_key}
        by_key = defaultdict(list)
        for step in losses:
            key = step.resource.key
            # The team's own code says what becomes of its own resources, as under the plain engine.
            if key or not is_first:
                by_key[renamed.get(key, key) if key else step.resource.name].append(step)
        feared = {key for key, one in preview.planned.items() if is_destructive(one)}
        for key in sorted({*by_key, *feared - self._agreed}, key=in_number_order):
            planned = preview.planned.get(key)
            if is_named(key, self._names):
                continue
            if planned and key in self.recreated and _loses_only_its_vm(planned, by_key[key]):
                continue
            if planned and is_destructive(planned):
                yield key, consequence(planned)
            elif not (planned and planned.kind == "removed"):
                lost = ", ".join(str(step.resource) for step in by_key[key])
                yield key, f"{name_of(key)} would lose {lost}."
            # With no lock, nothing shows that this checkout has ever known the machine.
            elif not (self._has_lock and is_first):
                yield key, consequence(planned)


def _loses_only_its_vm(planned: PlannedChange, losses: Sequence[Step]) -> bool:
    keeps_its_disks = not (planned.change.lost_disks or planned.left_disks)
    return (
        planned.kind == "replaced"
        and keeps_its_disks
        and all(step.resource.role == "vm" for step in losses)
    )


def _check_names(names: Collection[str], preview: Outcome, anchored: Collection[str]) -> None:
    keys = {*preview.planned, *(step.resource.key or step.resource.name for step in preview.steps)}
    check_picks(names, {*keys, *anchored}, "vmfit status")


def _refusal(losses: Mapping[str, str], preview: Outcome) -> str:
    flags = replace_flags(losses)
    offers = [carry_offer(key) for key in losses if _leaves_its_disks(preview.planned.get(key))]
    return "\n".join([*losses.values(), *offers, f"That was not done. To allow it, add {flags}"])


def _leaves_its_disks(planned: PlannedChange | None) -> bool:
    """For another zone of its region, which alone of all moves deletes first."""
    if not (planned and planned.kind == "moved" and planned.change.delete_first):
        return False
    return not planned.cluster and bool(planned.change.lost_disks or planned.left_disks)


def _batches(
    planned: Mapping[str, PlannedChange], names: Collection[str], size: int
) -> list[list[str]]:
    named = [one for key, one in planned.items() if one.placement and is_named(key, names)]
    changing = (one.key for one in named if one.kind not in ("new", "kept") or is_destructive(one))
    keys = sorted(changing, key=in_number_order)
    # What an earlier rollout left missing comes up before any more is taken down.
    new = [one.key for one in named if one.kind == "new"]
    batches = [keys[start : start + size] for start in range(0, len(keys), size)]
    return [new, *batches] if new and keys else batches
