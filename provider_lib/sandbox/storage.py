"""The stand-in clouds' disks and snapshots, as `vmfit snapshot` and `vmfit disks` ask for them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from provider_lib.clouds.asking import NoAnswer
from provider_lib.clouds.storage import GONE, CloudDisk, Snapshot, latest
from provider_lib.clouds.view import Reason
from provider_lib.sandbox import contents
from provider_lib.sandbox.faults import Fault, hang, striking
from provider_lib.sandbox.properties import dig, merged
from provider_lib.sandbox.standins import stand_in_of
from provider_lib.sandbox.standins.base import CloudError, StandIn
from provider_lib.sandbox.store import Call, Resource, Store

_REASONS: dict[str, Reason] = {"auth": "denied", "policy": "denied", "throttle": "throttled"}


class SandboxStorage:
    """A fault strikes a snapshot's `create` or `update`, or with `start` makes it fail half way.

    A `look-up` of a disk's or a snapshot's type fails a listing.
    """

    account: str | None = None
    pause_seconds: float = 0

    def __init__(
        self, database: Path, cloud: str, settings: Mapping[str, Any], faults: Sequence[Fault]
    ) -> None:
        self._database, self._stand_in = database, stand_in_of(cloud)
        self._settings, self._faults, self._shape = dict(settings), faults, self._stand_in.disks

    def areas(self, regions: Collection[str] | None, accounts: Collection[str]) -> list[str]:
        with self._cloud() as cloud:
            if not self._shape.is_listed_by_region:
                return sorted({cloud.own_account(), *accounts})
            held = (one.region for one in cloud.store.resources() if one.cloud == cloud.cloud)
            return sorted(set(filter(None, held if regions is None else regions)))

    def disks(self, area: str, label: str) -> list[CloudDisk]:
        with self._cloud() as cloud:
            listed = self._listed(cloud, self._shape.disk_type, area, label)
            return [self._disk(cloud.store, one) for one in listed]

    def snapshots(self, area: str, label: str) -> list[Snapshot]:
        with self._cloud() as cloud:
            listed = self._listed(cloud, self._shape.snapshot_type, area, label)
            return [self._looked_at(cloud, one) for one in listed]

    def disk(self, disk_id: str, region: str, zone: str | None) -> CloudDisk | None:
        with self._cloud() as cloud:
            handle = cloud.handle_of(disk_id, f"zones/{zone}/disks")
            found = cloud.find(self._shape.disk_type, handle, {"region": region})
            return found and self._disk(cloud.store, found)

    def begin(self, disk: CloudDisk, name: str, labels: Mapping[str, str]) -> Snapshot:
        with self._cloud() as cloud:
            if not (source := cloud.find(self._shape.disk_type, disk.id, {"region": disk.region})):
                raise NoAnswer("unsupported", f"This account has no {disk.id}.")
            inputs = self._shape.snapshot_of(source, name) | {self._shape.labels: dict(labels)}
            snapshot = cloud.draft("", self._shape.snapshot_type, inputs)
            snapshot.account = source.account
            fault = striking(cloud.store, self._faults, "create", _placed(snapshot, source))
            if not fault or fault.leaves != "nothing":
                self._make(cloud, snapshot)
        if fault and fault.kind == "pause":
            self._hang()
        with self._cloud() as cloud:
            if fault and fault.kind != "pause":
                raise _refusal(cloud, fault, "create", _placed(snapshot, source))
            if not snapshot.id:
                self._make(cloud, snapshot)
            return self._snapshot(cloud.store, snapshot)

    def look(self, snapshot: Snapshot) -> Snapshot:
        with self._cloud() as cloud:
            found = cloud.store.find(snapshot.id)
        if not found:
            return replace(snapshot, is_ready=False, failure=GONE)
        self._obey("look-up", replace(found, region=snapshot.region))
        with self._cloud() as cloud:
            return self._looked_at(cloud, found)

    def relabel(self, snapshot: Snapshot, labels: Mapping[str, str]) -> None:
        with self._cloud() as cloud:
            if not (found := cloud.store.find(snapshot.id)):
                raise NoAnswer("unsupported", GONE)
        self._obey("update", replace(found, region=snapshot.region))
        with self._cloud() as cloud:
            edit = {self._shape.labels: dict(labels)}
            edited = {name: merged(getattr(found, name), edit) for name in ("inputs", "outputs")}
            _log(cloud, "update", cloud.save(replace(found, **edited)))

    def _make(self, cloud: StandIn, snapshot: Resource) -> None:
        try:
            cloud.create(snapshot)
        except CloudError as error:
            raise NoAnswer("unsupported", str(error)) from None
        contents.set_looks_left(cloud.store, snapshot, contents.LOOKS_TO_FINISH)
        _log(cloud, "create", snapshot)

    def _obey(self, operation: str, resource: Resource) -> None:
        with self._cloud() as cloud:
            fault = striking(cloud.store, self._faults, operation, resource)
            if fault and fault.kind != "pause":
                raise _refusal(cloud, fault, operation, resource)
        if fault:
            self._hang()

    def _hang(self) -> None:
        with closing(Store(self._database)) as store:
            hang(store)

    def _listed(self, cloud: StandIn, token: str, area: str, label: str) -> list[Resource]:
        region = area if self._shape.is_listed_by_region else None
        asked = Resource(cloud.cloud, token, {}, region=region)
        if fault := striking(cloud.store, self._faults, "look-up", asked):
            raise _refusal(cloud, fault, "look-up", asked)
        account = cloud.own_account() if region else area
        return [
            one
            for one in cloud.store.resources()
            if (one.type, one.account) == (token, account) and region in (None, one.region)
            if label in (one.inputs.get(self._shape.labels) or ())
        ]

    def _disk(self, store: Store, disk: Resource) -> CloudDisk:
        shape, vm = self._shape, contents.holder_of(store, disk)
        type_name, iops, throughput = (dig(disk.inputs, it) for it in shape.speed_fields.split())
        keeps_time = vm or not shape.forgets_attachments
        return CloudDisk(
            id=disk.id,
            region=disk.region or "",
            zone=disk.zone,
            type=type_name or "",
            size_gib=dig(disk.outputs, shape.size, 0),
            iops=iops,
            throughput=throughput,
            labels=disk.inputs.get(shape.labels) or {},
            from_snapshot=dig(disk.inputs, shape.snapshot),
            encryption_key=dig(disk.outputs, shape.key),
            is_attached=vm is not None,
            is_in_use=bool(vm and not vm.stopped),
            last_used=latest(contents.last_use(store, disk)) if keeps_time else None,
            was_never_attached=bool(keeps_time) and not (vm or contents.last_use(store, disk)),
        )

    def _looked_at(self, cloud: StandIn, snapshot: Resource) -> Snapshot:
        store = cloud.store
        if (left := contents.looks_left(store, snapshot)) and not contents.failure_of(
            store, snapshot
        ):
            asked = replace(snapshot, region=self._snapshot(store, snapshot).region)
            if left == 1 and (fault := striking(store, self._faults, "start", asked)):
                contents.set_failure(store, snapshot, str(_refusal(cloud, fault, "create", asked)))
            else:
                contents.set_looks_left(store, snapshot, left - 1)
        return self._snapshot(store, snapshot)

    def _snapshot(self, store: Store, snapshot: Resource) -> Snapshot:
        shape, left = self._shape, contents.looks_left(store, snapshot)
        started = latest(snapshot.outputs[shape.started])
        assert started
        return Snapshot(
            id=snapshot.id,
            disk_id=dig(snapshot.inputs, shape.source),
            region=snapshot.region or dig(snapshot.inputs, "storageLocations.0", ""),
            size_gib=snapshot.outputs[shape.snapshot_size],
            started=started,
            percent=100 - 100 * left // contents.LOOKS_TO_FINISH,
            is_ready=not left,
            failure=contents.failure_of(store, snapshot),
            labels=snapshot.inputs.get(shape.labels) or {},
        )

    @contextmanager
    def _cloud(self) -> Iterator[StandIn]:
        with closing(Store(self._database)) as store, store.transaction():
            yield self._stand_in(store, self._settings)


def _placed(snapshot: Resource, source: Resource) -> Resource:
    """As a fault sees it: in its disk's zone, and under its disk's name."""
    return replace(snapshot, region=source.region, zone=source.zone, urn=source.urn)


def _refusal(cloud: StandIn, fault: Fault, operation: str, resource: Resource) -> NoAnswer:
    kind = fault.kind if fault.kind in cloud.errors else "unknown"
    text = fault.text or str(cloud.error(kind, resource, "create"))
    if operation != "look-up":
        _log(cloud, operation, resource, text)
    return NoAnswer(_REASONS.get(fault.kind, "unsupported"), text)


def _log(cloud: StandIn, operation: str, snapshot: Resource, error: str | None = None) -> None:
    cloud.store.log(Call(operation, snapshot.type, snapshot.id, snapshot.place, None, error))
