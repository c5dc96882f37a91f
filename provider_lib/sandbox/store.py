"""What the stand-in clouds hold. Each provider is a process of its own, so it is in SQLite."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Properties = dict[str, Any]

_TABLES = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS resources_v1 (key TEXT PRIMARY KEY, gone INTEGER, body TEXT);
CREATE TABLE IF NOT EXISTS handles_v1 (handle TEXT PRIMARY KEY, key TEXT);
CREATE TABLE IF NOT EXISTS uses_v1 (used TEXT, user TEXT, PRIMARY KEY (used, user));
CREATE TABLE IF NOT EXISTS calls_v1 (body TEXT);
CREATE TABLE IF NOT EXISTS values_v1 (name TEXT PRIMARY KEY, body TEXT);
"""


@dataclass
class Resource:
    """Something that a stand-in cloud holds. Properties are in camelCase, as providers get them."""

    cloud: str
    type: str
    inputs: Properties
    urn: str = ""
    """Empty for what no stack has made."""
    id: str = ""
    account: str = ""
    region: str | None = None
    zone: str | None = None
    """On AWS the zone's id, not its name."""
    outputs: Properties = field(default_factory=dict)
    is_vm: bool = False
    instance_type: str | None = None
    spot: bool = False
    stopped: bool = False
    built_in: bool = False
    """It comes with the account, as a default network or a public image does."""
    serial: int = 0

    @property
    def name(self) -> str:
        """Its name in the Pulumi program."""
        return self.urn.split("::", 3)[-1]

    @property
    def place(self) -> str:
        return "/".join(filter(None, (self.cloud, self.region, self.zone)))

    @property
    def key(self) -> str:
        return str(self.serial)


def vm_named(name: str, resources: list[Resource]) -> Resource:
    vms = [resource for resource in resources if resource.is_vm]
    found = [vm for vm in vms if name in (vm.name, vm.name.rpartition("-vm-")[0])]
    if len(found) != 1:
        held = ", ".join(vm.name or vm.id for vm in vms) or "none"
        raise LookupError(f"{len(found)} VMs are named {name}. There are: {held}.")
    return found[0]


@dataclass(frozen=True)
class Call:
    """A create, update or delete that reached a stand-in cloud."""

    operation: str
    type: str
    name: str
    place: str
    instance_type: str | None
    error: str | None


class Store:
    def __init__(self, path: Path | str) -> None:
        self._database = sqlite3.connect(
            path, timeout=60, isolation_level=None, check_same_thread=False
        )
        self._database.executescript(_TABLES)
        self._lock = threading.RLock()

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keeps other threads and processes out. What was written stays, even after an error."""
        with self._lock:
            self._database.execute("BEGIN IMMEDIATE")
            try:
                yield
            finally:
                self._database.execute("COMMIT")

    def put(self, resource: Resource, handles: list[str], uses: list[Resource]) -> None:
        """Keeps a resource, under each of the texts by which another may refer to it."""
        key, run = resource.key, self._database.execute
        run("REPLACE INTO resources_v1 VALUES (?, 0, ?)", (key, json.dumps(vars(resource))))
        run("DELETE FROM uses_v1 WHERE user = ?", (key,))
        for handle in handles:
            run("REPLACE INTO handles_v1 VALUES (?, ?)", (handle.lower(), key))
        for used in uses:
            run("REPLACE INTO uses_v1 VALUES (?, ?)", (used.key, key))

    def drop(self, resource: Resource) -> None:
        self._database.execute("UPDATE resources_v1 SET gone = 1 WHERE key = ?", (resource.key,))

    def find(self, handle: str, *, gone: bool = False) -> Resource | None:
        found = self._select(
            "JOIN handles_v1 USING (key) WHERE handle = ? AND gone = ?", handle.lower(), gone
        )
        return found[0] if found else None

    def resources(self) -> list[Resource]:
        return sorted(self._select("WHERE NOT gone"), key=lambda resource: resource.serial)

    def users_of(self, used: Resource) -> list[Resource]:
        return self._select("JOIN uses_v1 ON user = key WHERE used = ? AND NOT gone", used.key)

    def used_by(self, user: Resource) -> list[Resource]:
        return self._select("JOIN uses_v1 ON used = key WHERE user = ? AND NOT gone", user.key)

    def log(self, call: Call) -> None:
        self._database.execute("INSERT INTO calls_v1 VALUES (?)", (json.dumps(vars(call)),))

    def calls(self) -> list[Call]:
        rows = self._database.execute("SELECT body FROM calls_v1 ORDER BY rowid")
        return [Call(**json.loads(body)) for (body,) in rows]

    def value(self, name: str, default: Any) -> Any:
        query = "SELECT body FROM values_v1 WHERE name = ?"
        row = self._database.execute(query, (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set_value(self, name: str, value: Any) -> None:
        self._database.execute("REPLACE INTO values_v1 VALUES (?, ?)", (name, json.dumps(value)))

    def count_up(self, name: str) -> int:
        count = self.value(name, 0) + 1
        self.set_value(name, count)
        return count

    def _select(self, clauses: str, *arguments: object) -> list[Resource]:
        rows = self._database.execute(f"SELECT body FROM resources_v1 {clauses}", arguments)
        return [Resource(**json.loads(body)) for (body,) in rows]
