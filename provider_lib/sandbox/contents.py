"""What stand-in disks hold, when each was last used, and how far each snapshot has come."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from provider_lib import clock
from provider_lib.sandbox.store import Resource, Store

LOOKS_TO_FINISH = 3


def cloud_time(store: Store) -> str:
    """Always later than the last, so that two events of a quick test keep their order."""
    now = clock.now()
    if last := store.value("time", None):
        now = max(now, datetime.fromisoformat(last) + timedelta(microseconds=1))
    store.set_value("time", now.isoformat())
    return now.isoformat()


def contents_of(store: Store, resource: Resource) -> str:
    return store.value(f"contents {resource.serial}", "")


def set_contents(store: Store, resource: Resource, text: str) -> None:
    store.set_value(f"contents {resource.serial}", text)


def looks_left(store: Store, snapshot: Resource) -> int:
    """One that a provider or a test has made is ready at once."""
    return store.value(f"looks left {snapshot.serial}", 0)


def set_looks_left(store: Store, snapshot: Resource, count: int) -> None:
    store.set_value(f"looks left {snapshot.serial}", count)


def failure_of(store: Store, snapshot: Resource) -> str | None:
    return store.value(f"failure {snapshot.serial}", None)


def set_failure(store: Store, snapshot: Resource, text: str) -> None:
    store.set_value(f"failure {snapshot.serial}", text)


def holder_of(store: Store, disk: Resource) -> Resource | None:
    """The VM that has it attached, directly or through an attachment."""
    for user in store.users_of(disk):
        if vm := next((one for one in (user, *store.used_by(user)) if one.is_vm), None):
            return vm
    return None


def note_use(store: Store, disks: Iterable[Resource]) -> None:
    """Takes the time for each that has been attached or detached, or whose VM has been started."""
    for disk in disks:
        vm, name = holder_of(store, disk), f"use {disk.serial}"
        before = store.value(name, {"vm": None, "runs": False, "since": None})
        now = {"vm": vm and vm.serial, "runs": bool(vm and not vm.stopped)}
        is_news = now["vm"] != before["vm"] or now["runs"] > before["runs"]
        store.set_value(name, now | {"since": cloud_time(store) if is_news else before["since"]})


def last_use(store: Store, disk: Resource) -> str | None:
    return store.value(f"use {disk.serial}", {}).get("since")
