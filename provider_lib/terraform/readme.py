"""Each module's README, which a registry shows as its page."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from provider_lib.terraform import MODULES
from provider_lib.terraform.generate import variables_of
from provider_lib.terraform.interface import MODULE_CLOUDS, OUTPUTS

_OUTPUT = re.compile(r'^output "(\w+)" \{\n +description *= (".*")$', re.MULTILINE)
_PROVIDER = re.compile(r'source *= "(.*?)", version = "(.*?)"')
_MAKES = {
    "aws": "EC2 instances, with their EBS volumes and security group",
    "azure": "Azure VMs, with their managed disks and network",
    "gcp": "Compute Engine VMs, with their disks and firewall rules",
    "gcp-tpu": "TPU VMs, with their firewall rules",
}
_DISKS = '[{ name = "data", size = 100, mount = "/data", retain = true }]'
# In HCL. Each module's own test makes the same call.
EXAMPLES = {
    "aws": {"name": '"db"', "cpus": '"4+"', "data_disks": _DISKS},
    "azure": {
        "name": '"db"',
        "cpus": '"4+"',
        "regions": '"eastus"',
        "data_disks": _DISKS,
        "ssh_public_key": "var.ssh_public_key",
    },
    "gcp": {"name": '"db"', "cpus": '"4+"', "data_disks": _DISKS},
    "gcp-tpu": {"name": '"trainer"', "accelerators": '"tpu-v5litepod-8"', "regions": '"us"'},
}
_CAVEATS = {"gcp-tpu": "\n**This module has not been checked against the google-beta provider.**\n"}
_PAGE = """\
<!-- Written by `make generate`, from the models. Do not edit it. -->

# vmfit for Terraform: {module}

Makes {makes}, from what the machines must have.
The `vmfit` command chooses the type, place and disks, and writes them to a file that you commit.
`plan` and `apply` then need neither vmfit nor Python.
{caveat}
## Example

```hcl
module "example" {{
  source = "./vmfit/{module}"

{arguments}
}}
```

```sh
vmfit lock --engine tofu   # or terraform. Writes vmfit.placements.json: commit it
tofu apply
```

After an edit of the spec, a plan fails until you lock again. Use the `vmfit` of this module's
release, whose `docs/reference/terraform.md` is the manual. `tofu test` in this folder
needs no account.

## Requirements

{requirements}

## Inputs

All are optional.

{inputs}

## Outputs

{outputs}
"""


def readme_files() -> dict[Path, str]:
    return {MODULES / module / "README.md": _readme(module) for module in MODULE_CLOUDS}


def arguments_text(arguments: Mapping[str, str]) -> str:
    """As `fmt` lays out a block's body."""
    width = max(map(len, arguments))
    return "\n".join(f"  {name:{width}} = {value}" for name, value in arguments.items())


def _readme(module: str) -> str:
    inputs = (
        (_code(name), _code(one.type.partition("({")[0]), _code(one.default), one.description)
        for name, one in variables_of(MODULE_CLOUDS[module]).items()
    )
    return _PAGE.format(
        module=module,
        makes=_MAKES[module],
        caveat=_CAVEATS.get(module, ""),
        arguments=arguments_text(EXAMPLES[module]),
        requirements=_table(("Name", "Version"), _requirements(module)),
        inputs=_table(("Name", "Type", "Default", "Meaning"), inputs),
        outputs=_table(("Name", "Meaning"), _outputs(module)),
    )


def _requirements(module: str) -> Iterator[tuple[str, str]]:
    text = (MODULES / module / "versions.tf").read_text("utf-8")
    (engine,) = re.findall(r'required_version *= "(.*)"', text)
    yield "OpenTofu or Terraform", _code(engine)
    yield from ((_code(source), _code(version)) for source, version in _PROVIDER.findall(text))


def _outputs(module: str) -> list[tuple[str, str]]:
    """A module's own are read from their source, as its copy of a file may yet be stale."""
    texts = {name: one.description for name, one in OUTPUTS.items()}
    for path in (MODULES / module / "main.tf", MODULES / MODULE_CLOUDS[module] / "shared.tf"):
        texts |= {name: json.loads(text) for name, text in _OUTPUT.findall(path.read_text("utf-8"))}
    return [(_code(name), text) for name, text in texts.items()]


def _code(text: str) -> str:
    return f"`{text}`"


def _table(headers: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(" ".join(one.split()).replace("|", "\\|") for one in cells) + " |"

    return "\n".join([line(headers), "|---" * len(headers) + "|", *map(line, rows)])
