"""`Data`: a deployment's data disks and snapshots, as the clouds have them. It deletes nothing."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from provider_lib.clouds import cloud_named, disk_marks
from provider_lib.clouds.asking import NoAnswer
from provider_lib.clouds.labels import MARK_PREFIX
from provider_lib.clouds.storage import CloudDisk, Snapshot, Storage, snapshot_name
from provider_lib.deploy.rollout import Rollout
from provider_lib.errors import VmfitError
from provider_lib.operate.controls import CHANGE_SECONDS, Controls, in_words
from provider_lib.operate.listing import Gap, Listing, Places, list_all
from provider_lib.operate.ownership import Ownership, Recorded
from provider_lib.operate.storages import Storages
from provider_lib.placement import Disk, disk_label
from provider_lib.store.keys import in_number_order, name_of

_LIST_SECONDS = 120
# Well within the life of any cloud's token.
_SIGN_IN_SECONDS = 600
_MOST_SILENT_LOOKS = 10
_PASSING = ("throttled", "unreachable", "deadline")
_NOT_THE_TEAMS = (MARK_PREFIX, "aws:", "goog-", "hidden-")


@dataclass(frozen=True)
class OurDisk:
    key: str
    cloud: str
    disk: Disk
    """It has an `id` only if its machine has it attached by that."""
    found: CloudDisk
    is_held: bool

    def __str__(self) -> str:
        return f"{disk_label(self.disk)} of {name_of(self.key)}"


@dataclass(frozen=True)
class OurSnapshot:
    key: str
    cloud: str
    disk: Disk
    """Its source, as that was when it was taken."""
    found: Snapshot

    def __str__(self) -> str:
        return f"{disk_label(self.disk)} of {name_of(self.key)}"


@dataclass(frozen=True)
class Holdings:
    disks: list[OurDisk]
    snapshots: list[OurSnapshot]
    """Each disk's are oldest first."""
    unclaimed: list[tuple[str, CloudDisk]]
    """With their clouds, the detached disks of release 0.1.0 that may be any deployment's."""
    gaps: list[Gap]
    missing: list[Recorded]
    """The disks that a state or the lock has, and the cloud has not."""


class SnapshotError(VmfitError):
    def __init__(self, problems: Iterable[str], snapshots: Sequence[OurSnapshot]) -> None:
        self.snapshots = snapshots
        """All that were begun, as they were last seen."""
        super().__init__("\n".join(problems))


class Data:
    def __init__(self, rollout: Rollout, controls: Controls) -> None:
        self._rollout, self._controls = rollout, controls

    def disks(self, keys: Collection[str] | None = None) -> list[OurDisk]:
        return self.whole(keys).disks

    def snapshots(self, keys: Collection[str] | None = None) -> list[OurSnapshot]:
        return self.whole(keys).snapshots

    def whole(self, keys: Collection[str] | None = None) -> Holdings:
        """Both listings for the cost of one."""
        holdings = self.holdings(keys)
        if gaps := [str(gap) for gap in holdings.gaps if gap.matters]:
            raise VmfitError("\n".join([*gaps, "Run this again once it answers."]))
        return holdings

    def holdings(self, keys: Collection[str] | None = None) -> Holdings:
        """As far as the clouds answer.

        If a state holds each of `keys`, only their regions and those of their kept disks are asked.
        """
        ownership = Ownership(self._rollout, keys or ())
        recorded = (*ownership.recorded, *ownership.attached_by_id)
        recorded = [it for it in recorded if keys is None or it.key in keys]
        placed = [(key, it.placement) for key, it in self._rollout.copies()]
        placed += self._rollout.lacking_disks().items()
        held = {key: it for key, it in placed if keys is None or key in keys}
        used: dict[str, set[str]] = {}
        for it in (*recorded, *held.values()):
            used.setdefault(it.cloud, set()).add(it.region)
        is_placed = keys is not None and held.keys() >= set(keys)
        places: Places = used if is_placed else dict.fromkeys(self._rollout.clouds(keys is None))
        with Storages(self._controls, _LIST_SECONDS) as storages:
            listing = list_all(storages, places, recorded, used)
        ours = _ours_in(listing, ownership)
        disks = [one for one in ours.disks if keys is None or one.key in keys]
        snapshots = [one for one in ours.snapshots if keys is None or one.key in keys]
        return replace(ours, disks=disks, snapshots=snapshots)

    def take(
        self, disks: Sequence[OurDisk], labels: Mapping[str, str] | None = None
    ) -> list[OurSnapshot]:
        """Begins them all at once, and returns them in the same order."""
        ownership = Ownership(self._rollout)

        def begin(storage: Storage, one: OurDisk) -> OurSnapshot:
            name = snapshot_name(name_of(one.key), one.disk.slot or 0)
            found = storage.begin(one.found, name, self._labels(one, ownership, labels or {}))
            return OurSnapshot(one.key, one.cloud, _source_of(found), found)

        with Storages(self._controls, CHANGE_SECONDS) as storages:
            answers = storages.on_each(((one.cloud, one) for one in disks), begin)
        begun = [it for it in answers if isinstance(it, OurSnapshot)]
        if problems := _refusals("Could not snapshot {}.", disks, answers):
            others = (f"{it.found.id}, of {it}, was begun and goes on." for it in begun)
            raise SnapshotError([*problems, *others], begun)
        return begun

    def wait(
        self,
        snapshots: Sequence[OurSnapshot],
        progress: Callable[[str], None] = lambda _: None,
        watch: Callable[[Sequence[OurSnapshot]], None] = lambda _: None,
    ) -> list[OurSnapshot]:
        """Returns them once all are ready, however long that takes.

        `progress` gets a line for each tenth of the way, and `watch` gets them after each look.
        """
        now, said, silent_looks, pause_seconds = list(snapshots), None, 0, 0.5
        while not all(it.found.is_ready or it.found.failure for it in now):
            with Storages(self._controls, _SIGN_IN_SECONDS) as storages:
                while storages.inquiry.seconds_left > _LIST_SECONDS:
                    now, errors = _looked_at(now, storages)
                    watch(now)
                    silent_looks = silent_looks + 1 if errors else 0
                    _check_looks(now, errors, silent_looks)
                    if not (pending := [it for it in now if _is_pending(it)]):
                        break
                    if (tenths := percent_of(now) // 10) != said:
                        said = tenths
                        progress(f"Waiting for snapshots: {percent_of(now):.0f}%.")
                    time.sleep(pause_seconds := _next_pause(pause_seconds, pending, storages))
                    if errors:
                        break
        if failed := [it for it in now if it.found.failure]:
            problems = (f"{it.found.id}, of {it}, has failed. {it.found.failure}" for it in failed)
            raise SnapshotError([*problems, "The disks are as they were. Run this again."], now)
        return now

    def relabel(
        self, snapshots: Sequence[OurSnapshot], labels: Mapping[str, str]
    ) -> list[OurSnapshot]:
        """Sets these labels on each, and leaves its others."""

        def relabel(storage: Storage, one: OurSnapshot) -> OurSnapshot:
            storage.relabel(one.found, valid := _valid(labels, one.cloud))
            return replace(one, found=replace(one.found, labels={**one.found.labels, **valid}))

        with Storages(self._controls, CHANGE_SECONDS) as storages:
            answers = storages.on_each(((one.cloud, one) for one in snapshots), relabel)
        if problems := _refusals("Could not label the snapshot of {}.", snapshots, answers):
            raise SnapshotError([*problems, "Run this again."], snapshots)
        return [it for it in answers if isinstance(it, OurSnapshot)]

    def _labels(
        self, one: OurDisk, ownership: Ownership, more: Mapping[str, str]
    ) -> dict[str, str]:
        """Ours, and in the room that is left the team's, by which it may share out the bill."""
        rules, owner = cloud_named(one.cloud).names.LABELS, ownership.owner_of(one.key, one.cloud)
        names = {"vmfit-deployment": self._rollout.deployment, disk_marks.MACHINE: name_of(one.key)}
        disk = replace(one.disk, type=one.disk.type or one.found.type)
        ours = _valid({**names, **more}, one.cloud) | disk_marks.snapshot_marks(disk, owner, rules)
        if (its_disks := one.found.labels.get(disk_marks.OWNER, str(owner))) != str(owner):
            ours[disk_marks.DISKS_OWNER] = its_disks
        theirs = (it for it in one.found.labels.items() if not it[0].startswith(_NOT_THE_TEAMS))
        # One is left free for `relabel`.
        return dict(list(theirs)[: rules.most - len(ours) - 1]) | ours


def percent_of(snapshots: Sequence[OurSnapshot]) -> float:
    """By size. One whose cloud does not say counts as not begun until it is ready."""
    found = [(it.found, it.found.size_gib or 1) for it in snapshots]
    done = sum(gib * (100 if it.is_ready else min(it.percent or 0, 99)) for it, gib in found)
    return done / (sum(gib for _, gib in found) or 1)


def _ours_in(listing: Listing, ownership: Ownership) -> Holdings:
    snapshots = []
    for cloud, found in sorted(listing.snapshots, key=lambda it: it[1].started):
        if key := ownership.key_in(found.labels):
            snapshots.append(OurSnapshot(key, cloud, _source_of(found), found))
    newest = {it.found.disk_id.lower(): it for it in snapshots if not it.disk.id}
    disks, unclaimed = [], []
    for cloud, found in listing.disks:
        if ours := _claimed(cloud, found, ownership, newest.get(found.id.lower())):
            disks.append(ours)
        elif not (found.is_attached or disk_marks.Whose.read(found.labels)):
            unclaimed.append((cloud, found))
    # A disk's labels follow its machine's new name, and its snapshots' do not.
    heirs = {it.found.id.lower(): it.key for it in disks if not it.disk.id}
    snapshots = [
        replace(it, key=heirs.get(it.found.disk_id.lower(), it.key)) if not it.disk.id else it
        for it in snapshots
    ]
    disks.sort(key=lambda it: (in_number_order(it.key), it.disk.slot or 0, it.found.id))
    snapshots.sort(key=lambda it: (in_number_order(it.key), it.disk.slot or 0))
    missing = [it for it in listing.missing if it.is_held or it.is_wanted]
    return Holdings(disks, snapshots, unclaimed, listing.gaps, missing)


def _claimed(
    cloud: str, found: CloudDisk, ownership: Ownership, snapshot: OurSnapshot | None
) -> OurDisk | None:
    if record := ownership.record_of(found.id):
        found = replace(found, id=record.id)
    if not (record and record.is_held) and (user := ownership.user_of(found)):
        return OurDisk(user.key, cloud, user.disk, found, is_held=False)
    if record and record.is_held:
        return OurDisk(record.key, cloud, record.disk, found, is_held=True)
    shape = Disk("", found.type, found.size_gib, found.iops, found.throughput)
    disk, key = disk_marks.described(shape, found.labels), ownership.key_in(found.labels)
    owner_then = snapshot and snapshot.found.labels.get(disk_marks.DISKS_OWNER)
    if snapshot and owner_then and owner_then == found.labels.get(disk_marks.OWNER):
        key = snapshot.key
    if known := record or snapshot:
        was, key = known.disk, record.key if record else key or known.key
        disk = replace(disk, iops=was.iops, throughput=was.throughput, retain=was.retain)
        disk = replace(disk, slot=was.slot, name=was.name, mount=was.mount or disk.mount)
    elif not disk_marks.Whose.read(found.labels):
        key = ownership.key_by_name(cloud, found)
    return OurDisk(key, cloud, disk, found, is_held=False) if key else None


def _source_of(found: Snapshot) -> Disk:
    return disk_marks.source_of(found.labels, found.disk_id, found.size_gib)


def _valid(labels: Mapping[str, str], cloud: str) -> dict[str, str]:
    rules = cloud_named(cloud).names.LABELS
    return {rules.valid_key(key): rules.valid_value(value) for key, value in labels.items()}


def _refusals(text: str, asked: Sequence[object], answers: Sequence[object]) -> list[str]:
    pairs = zip(asked, answers, strict=True)
    return [f"{text.format(one)} {in_words(it)}" for one, it in pairs if isinstance(it, NoAnswer)]


def _is_pending(one: OurSnapshot) -> bool:
    return not (one.found.is_ready or one.found.failure)


def _looked_at(
    snapshots: Sequence[OurSnapshot], storages: Storages
) -> tuple[list[OurSnapshot], list[NoAnswer]]:
    def look(storage: Storage, one: OurSnapshot) -> Snapshot:
        return storage.look(one.found) if _is_pending(one) else one.found

    answers = storages.on_each(((one.cloud, one) for one in snapshots), look)
    now = [
        one if isinstance(it, NoAnswer) else replace(one, found=it)
        for one, it in zip(snapshots, answers, strict=True)
    ]
    return now, [it for it in answers if isinstance(it, NoAnswer)]


def _check_looks(now: Sequence[OurSnapshot], errors: Sequence[NoAnswer], in_a_row: int) -> None:
    """A token may have lapsed, so whatever the error there is one more sign-in."""
    may_pass = all(error.unknown.reason in _PASSING for error in errors)
    if in_a_row > (_MOST_SILENT_LOOKS if may_pass else 1):
        ids = ", ".join(it.found.id for it in now if _is_pending(it))
        problem = f"Cannot tell how far {ids} has come. {in_words(errors[0])}"
        raise SnapshotError([problem, "The cloud goes on with it. `vmfit disks` shows it."], now)


def _next_pause(last_seconds: float, pending: Iterable[OurSnapshot], storages: Storages) -> float:
    try:
        return min(2 * last_seconds, *(storages.of(it.cloud).pause_seconds for it in pending))
    except NoAnswer:
        return max(last_seconds, 1)
