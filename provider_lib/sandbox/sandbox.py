"""A folder in which the real Pulumi engine runs against stand-in clouds."""

import json
import os
import shlex
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from provider_lib.clouds import CLOUDS
from provider_lib.errors import SpecError, quoted
from provider_lib.sandbox import contents
from provider_lib.sandbox.control import SandboxControl, console_key
from provider_lib.sandbox.faults import FAULTS_VARIABLE, Fault
from provider_lib.sandbox.properties import merged
from provider_lib.sandbox.standins import PLUGIN_VERSION, stand_in_for, stand_in_of
from provider_lib.sandbox.storage import SandboxStorage
from provider_lib.sandbox.store import Call, Properties, Resource, Store, vm_named
from provider_lib.store.names import PROJECTS_FOLDER, SANDBOX_VARIABLE

_FOLDERS = ("state", "home", "settings", PROJECTS_FOLDER)
# Python asks pip which plugins a program needs, which takes a second. Here all are in place.
_PYTHON = """#!/bin/sh
[ "$1 $2 $3" = "-m pip list" ] && exec echo "[]"
exec {python} "$@"
"""
_PLUGIN = """#!/bin/sh
exec {python} -P -m provider_lib.sandbox.plugin {cloud} {database}
"""


class Sandbox:
    """The engine's state is in `folder/state`, and what the clouds hold in `folder/clouds.db`.

    `faults` strike the runs under this object's `environment()`. Those given to `inject` stay in
    the folder, and strike any run in it.
    """

    def __init__(self, folder: Path | str, faults: Iterable[Fault | str] = ()) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.faults = [Fault.parse(each) if isinstance(each, str) else each for each in faults]
        self._database = self.folder / "clouds.db"
        try:
            self._keep_private()
            Store(self._database).close()
        except OSError as error:
            raise SpecError(
                f"Cannot keep a sandbox in {folder}: {error.strerror}. Choose another folder."
            ) from error
        except sqlite3.DatabaseError as error:
            raise SpecError(
                f"Cannot read {self._database}: {error}. Choose another folder for the sandbox."
            ) from error

    def _keep_private(self) -> None:
        """Secrets are in clear here. In a folder that has other files, only ours are touched."""
        from provider_lib.files import git_ignore

        self.folder.mkdir(parents=True, exist_ok=True)
        if not any(self.folder.iterdir()):
            self.folder.chmod(0o700)
            git_ignore(self.folder, ["*"])
        elif not _ignores_all(self.folder):
            git_ignore(self.folder, ["/clouds.db*", *(f"/{name}/" for name in _FOLDERS)])
        for name in _FOLDERS:
            (self.folder / name).mkdir(exist_ok=True)
            (self.folder / name).chmod(0o700)
        self._database.touch(0o600)
        self._database.chmod(0o600)

    def environment(self) -> dict[str, str]:
        """The variables to lay over the process's own, for any `pulumi` command."""
        python = shlex.quote(sys.executable)
        home = self.folder / "home"
        for cloud in CLOUDS:
            package = stand_in_of(cloud).package
            script = _PLUGIN.format(
                python=python, cloud=cloud, database=shlex.quote(str(self._database))
            )
            for version in _plugin_versions(package):
                plugin = home / "plugins" / f"resource-{package}-v{version}"
                _install(plugin / f"pulumi-resource-{package}", script)
        _install(home / "python", _PYTHON.format(python=python))
        return {
            # With no `.attrs` files, which an engine that is killed may leave empty.
            "PULUMI_BACKEND_URL": (self.folder / "state").as_uri() + "?metadata=skip",
            "PULUMI_HOME": str(home),
            "PULUMI_CONFIG_PASSPHRASE": "sandbox",
            "PULUMI_PYTHON_CMD": str(home / "python"),
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
            "PULUMI_ENABLE_LEGACY_PLUGIN_SEARCH": "true",
            # These three keep a real provider, and so a real cloud, out of reach.
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_IGNORE_AMBIENT_PLUGINS": "true",
            "PULUMI_DEBUG_PROVIDERS": "",
            SANDBOX_VARIABLE: str(self.folder),
            FAULTS_VARIABLE: json.dumps([vars(fault) for fault in self.faults]),
        }

    def stack_settings(self, original: Path) -> Path:
        """A copy of a Pulumi.STACK.yaml for `--config-file` that needs no secrets provider."""
        from provider_lib.sandbox.settings import copy_without_secrets

        copy = self.folder / "settings" / original.name
        copy_without_secrets(original, copy)
        return copy

    def resources(self, cloud: str | None = None, type: str | None = None) -> list[Resource]:
        """What the clouds hold, oldest first. `type` is a glob of the type token."""
        with self._store() as store:
            return [
                resource
                for resource in store.resources()
                if not resource.built_in
                and cloud in (None, resource.cloud)
                and fnmatchcase(resource.type, type or "*")
            ]

    def vms(self, cloud: str | None = None) -> list[Resource]:
        return [resource for resource in self.resources(cloud) if resource.is_vm]

    def vm(self, name: str) -> Resource:
        """The one VM of the machine of this name, or that has this name itself."""
        return vm_named(name, self.resources())

    def calls(self) -> list[Call]:
        with self._store() as store:
            return store.calls()

    def seed(self, type: str, inputs: Properties, id: str = "", **config: str) -> Resource:
        """Makes a resource outside any stack. `config` is the provider's, such as `region`."""
        stand_in = stand_in_for(type)
        if not stand_in:
            raise SpecError(f"No stand-in serves {quoted(type)}. Give a type of {CLOUDS}.")
        with self._store() as store:
            cloud = stand_in(store, config)
            resource = cloud.draft("", type, inputs)
            resource.id = id
            return cloud.create(resource)

    def edit(self, resource: Resource, **inputs: Any) -> Resource:
        """Changes a resource behind the engine's back, as someone at the console would."""
        with self._store() as store:
            cloud = stand_in_of(resource.cloud)(store, {})
            return cloud.save(cloud.revised(resource, merged(resource.inputs, inputs)))

    def stop(self, vm: Resource) -> Resource:
        return self.edit(replace(vm, stopped=True))

    def start(self, vm: Resource) -> Resource:
        return self.edit(replace(vm, stopped=False))

    def write_console(self, vm: Resource, text: str) -> None:
        """What its guest has written to the serial port, in place of a good boot's lines."""
        with self._store() as store:
            store.set_value(console_key(vm), text)

    def control(self, cloud: str, provider_settings: Mapping[str, Any]) -> SandboxControl:
        return SandboxControl(self._database, cloud, provider_settings, self.faults)

    def storage(self, cloud: str, provider_settings: Mapping[str, Any]) -> SandboxStorage:
        return SandboxStorage(self._database, cloud, provider_settings, self.faults)

    def write(self, disk_id: str, text: str) -> None:
        """Puts this in place of what a disk holds, as only a VM that runs and has it can."""
        with self._store() as store:
            disk = _with_id(store, disk_id)
            if not (vm := contents.holder_of(store, disk)) or vm.stopped:
                raise LookupError(f"No running VM has {disk_id} attached, so nothing can write it.")
            contents.set_contents(store, disk, text)

    def read(self, disk_id: str) -> str:
        """What a disk or a snapshot holds. A blank one gives an empty text."""
        with self._store() as store:
            return contents.contents_of(store, _with_id(store, disk_id))

    def remove(self, resource: Resource) -> None:
        """Deletes a resource behind the engine's back, as when a spot VM is reclaimed."""
        with self._store() as store:
            stand_in_of(resource.cloud)(store, {}).delete(resource)

    def publish_images(self) -> None:
        """From now on, a look-up of the latest image finds a newer one."""
        with self._store() as store:
            store.count_up("images")

    def inject(self, *faults: Fault) -> None:
        with self._store() as store:
            store.set_value("faults", [*store.value("faults", []), *map(vars, faults)])

    def clear_faults(self) -> None:
        """Ends the injected faults, and lets paused calls go on."""
        with self._store() as store:
            store.set_value("faults", [])
            store.set_value("faults seen", {})
            store.set_value("paused", False)

    def wait_for_pause(self, timeout_seconds: float = 120) -> None:
        deadline = time.monotonic() + timeout_seconds
        while time.monotonic() < deadline:
            with self._store() as store:
                if store.value("paused", False):
                    return
            time.sleep(0.1)
        raise TimeoutError(f"No call was paused within {timeout_seconds:g} s.")

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with closing(Store(self._database)) as store, store.transaction():
            yield store


def _with_id(store: Store, cloud_id: str) -> Resource:
    if not (found := store.find(cloud_id)):
        raise LookupError(f"The stand-in clouds have no {cloud_id}.")
    return found


def _ignores_all(folder: Path) -> bool:
    path = folder / ".gitignore"
    return path.exists() and path.read_bytes().strip() == b"*"


def _plugin_versions(package: str) -> list[str]:
    """The installed SDK's version, and one that serves the SDK of any other virtualenv."""
    from importlib.metadata import distributions

    return [PLUGIN_VERSION, *(sdk.version for sdk in distributions(name=f"pulumi-{package}"))]


def _install(path: Path, script: str) -> None:
    from provider_lib.files import write_atomically

    if not path.exists() or path.read_text(encoding="utf-8") != script:
        write_atomically(path, script)
    if not os.access(path, os.X_OK):
        path.chmod(0o755)
