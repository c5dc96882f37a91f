"""Which machines a run may take down again, and which of them stand or fall together."""

from collections.abc import Collection, Iterable, Mapping

from provider_lib.deploy.rollout import Rollout
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.store.keys import fleet_of, is_named, unit_of


class Rollback:
    def __init__(self, rollout: Rollout, movable: Collection[str]) -> None:
        """`movable` names the clusters that may move whole though some members already ran."""
        self._rollout, self._movable = rollout, movable
        self.ran_before: set[str] = set()
        self._seen: set[str] = set()
        self._wanted: set[str] = set()
        self._clusters: dict[str, set[str]] = {}

    def note(self, planned: Mapping[str, PlannedChange]) -> None:
        for key, one in planned.items():
            # A renamed machine ran before too, under a key that the state knew by another name.
            if key not in self._seen and one.placement and one.kind != "new":
                self.ran_before.add(key)
            self._seen.add(key)
            if one.kind != "removed":
                self._wanted.add(key)
                if one.cluster:
                    self._clusters.setdefault(unit_of(key), set()).add(key)

    def begin_afresh(self, key: str) -> None:
        """Its VM has been given up, so what is made for it is judged as a new machine's is."""
        self._seen.add(key)
        self.ran_before.discard(key)

    def missing(self) -> set[str]:
        return self._wanted - self._rollout.running().keys()

    def cluster_of(self, key: str) -> set[str]:
        """Empty for a machine that is in none."""
        return self._clusters.get(unit_of(key), set())

    def staying(self, planned: Mapping[str, PlannedChange]) -> set[str]:
        """Those that run and are not being replaced anyway, and the rest of their clusters."""
        replaced = {key for key, one in planned.items() if one.change.replaces_vm}
        kept = (self.ran_before & self._rollout.running().keys()) - replaced
        return kept.union(*map(self.cluster_of, kept))

    def mates_to_remove(self, failed: Iterable[str], *, may_move: bool = True) -> set[str]:
        """The running members of these machines' clusters that go, so that none is half up."""
        running, going = self._rollout.running(), set()
        for key in failed:
            mates = self.cluster_of(key) & running.keys()
            has_data = any(running[mate].placement.data_disks for mate in mates)
            is_partial = bool(self.cluster_of(key) - {unit_of(key)} - mates)
            may_move_whole = is_partial and is_named(key, self._movable) and not has_data
            going |= mates if may_move and may_move_whole else mates - self.ran_before
        return going

    def discard(self, failed: Collection[str], *, may_move: bool = True) -> None:
        """Removes what was made for these, for their clusters, and for machines that are not up.

        With no attempt to follow, nothing `may_move`: a cluster that ran would only be lost.
        """
        mates = self.mates_to_remove(failed, may_move=may_move)
        self._rollout.give_up(mates & self.ran_before)
        self._rollout.discard(self.missing() | mates | (set(failed) - self.ran_before))
        self.ran_before -= mates

    def discard_the_unfinished(self) -> None:
        # A fleet's own key, which a refusal goes by, stands for no machine that could be missing.
        fleets = set(filter(None, map(fleet_of, self._wanted)))
        self.discard(self.missing() - fleets, may_move=False)
