"""The text of a generated root's `vmfit.tf.json`."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from provider_lib.clouds import boot, cloud_named
from provider_lib.clouds.names import digest
from provider_lib.terraform import kept_blocks
from provider_lib.terraform.interface import OUTPUTS
from provider_lib.terraform.module_call import ModuleCall
from provider_lib.terraform.placements_file import laid_out
from provider_lib.terraform.resizable import move_of
from provider_lib.terraform.root_identity import Identity
from provider_lib.terraform.written_root import each_text

_NOTICE = "Written by `vmfit terraform`. Put your own settings in other files beside it."
_SCRIPT, _KEY_SCRIPT = "vmfit_boot_script", "vmfit_key_script"


class _Templates:
    """Makes texts into templates. Each version of our boot script is written once, as a local."""

    def __init__(self, cloud: str) -> None:
        self._cloud = cloud
        self._least_length = min(len(boot.program(cloud, version)) for version in boot.VERSIONS)
        self.locals: dict[str, str] = {}

    def of(self, text: str) -> str:
        if len(text) < self._least_length:
            return self._with_key_script(text)
        if version := boot.version_in(text, self._cloud):
            return f"${{{self._local(text, version)}}}"
        # Terraform would normalise any other text before it encoded it.
        with suppress(ValueError):
            plain = base64.b64decode(text).decode("ascii")
            if (version := boot.version_in(plain, self._cloud)) and boot.to_base64(plain) == text:
                return f"${{base64encode({self._local(plain, version)})}}"
        return escaped(text)

    def _local(self, text: str, version: str) -> str:
        script, script_name = boot.program(self._cloud, version), f"{_SCRIPT}_{version}"
        name, (start, _, end) = f"vmfit_boot_{digest(text)}", text.partition(script)
        self.locals[script_name] = escaped(script)
        self.locals[name] = f"{escaped(start)}${{local.{script_name}}}{self._with_key_script(end)}"
        return f"local.{name}"

    def _with_key_script(self, text: str) -> str:
        start, script, end = text.partition(boot.key_program())
        if not script:
            return escaped(text)
        self.locals[_KEY_SCRIPT] = escaped(script)
        return f"{escaped(start)}${{local.{_KEY_SCRIPT}}}{escaped(end)}"


def root_text(
    cloud: str, calls: Sequence[ModuleCall], identity: Identity, kept: Sequence[str]
) -> str:
    region = min((call.module_settings.placement.region for call in calls), default=None)
    region = region or cloud_named(cloud).rules.home_region
    every_module, templates = (call.module_settings for call in calls), _Templates(cloud)
    header = {
        "notice": _NOTICE,
        "deployment": identity.deployment,
        "scope": identity.scope,
        "first_names": {
            one.name: one.first_name for one in every_module if one.first_name != one.name
        },
        "kept": list(kept),
    }
    # A chain, since the engines refuse two moves to one address.
    renames = [{"from": old, "to": new} for c in calls for old, new in pairwise(c.addresses)]
    groups = ((call, call.module_settings.group) for call in calls)
    twins = [move_of(cloud, call.address, bool(group.bounds)) for call, group in groups if group]
    root = {
        "//": _filled(header),
        "provider": cloud_named(cloud).terraform.provider(region),
        "module": {call.label: _module(call, templates) for call in calls},
        "locals": templates.locals,
        "moved": [*renames, *twins, *kept_blocks.moves(kept)],
        "removed": kept_blocks.removals(kept),
        "import": list(_imports(calls)),
        "output": {
            "machines": _output([c for c in calls if not c.module_settings.is_fleet], "machine"),
            "fleets": _output([c for c in calls if c.module_settings.is_fleet], "fleet"),
        },
    }
    return laid_out(_filled(root), "", "") + "\n"


def _filled(parts: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if part}


def _module(call: ModuleCall, templates: _Templates) -> dict[str, Any]:
    extra = call.options.section(call.cloud).extra
    section = {call.cloud: {"extra": extra}} if extra else {}
    arguments = {"name": call.name, **section, "locked": call.settings}
    alike = defaultdict(list)
    for number, digests in call.digests.items():
        alike[json.dumps(digests)].append(number)
    return {
        "//": {"options": {",".join(numbers): json.loads(its) for its, numbers in alike.items()}},
        "source": f"./modules/{call.module_settings.module}",
        **each_text(arguments, templates.of),
    }


def _imports(calls: Sequence[ModuleCall]) -> Iterator[dict[str, str]]:
    for call in calls:
        if adopted := call.settings["adopted"]:
            vm_type = cloud_named(call.cloud).terraform.VM_TYPES[0]
            yield {"to": f'{call.address}.{vm_type}.adopted["0"]', "id": escaped(adopted)}


def _output(calls: list[ModuleCall], kind: str) -> dict[str, Any]:
    names = [name for name, output in OUTPUTS.items() if output.of in (kind, "both")]
    values = {
        escaped(call.name): {name: f"${{{call.address}.{name}}}" for name in names}
        for call in calls
    }
    return {"value": values}


def escaped(text: str) -> str:
    """So that Terraform reads no template in it."""
    return text.replace("${", "$${").replace("%{", "%%{")
