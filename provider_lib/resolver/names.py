"""From the names that people type to the catalog's, or to the nearest ones."""

import re
from collections.abc import Sequence
from functools import lru_cache

from provider_lib.catalog import Catalog
from provider_lib.catalog.accelerators import ALIASES
from provider_lib.catalog.model import MachineType
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.rules import CloudRules
from provider_lib.errors import FieldPath, SpecError, did_you_mean, quoted, some_of
from provider_lib.resolver.index import index_of
from provider_lib.spec.accelerators import ANY, ANY_GPU


def check_cloud(cloud: str, path: FieldPath) -> str:
    if cloud not in CLOUDS:
        hint = did_you_mean(cloud, CLOUDS)
        raise SpecError(f"unknown cloud {quoted(cloud)}.{hint} Use {one_of(CLOUDS)}.", path)
    return cloud


def find_type(catalog: Catalog, typed: str, path: FieldPath) -> tuple[str, str]:
    """The cloud that has this type, and its own spelling of the name."""
    for cloud in CLOUDS:
        if name := index_of(catalog, cloud).names.get(typed.lower()):
            return cloud, name
    known = [name for cloud in CLOUDS for name in index_of(catalog, cloud).names.values()]
    unprefixed = [name for name in known if name.lower().endswith(f"_{typed.lower()}")]
    hint = did_you_mean(unprefixed[0], unprefixed) if unprefixed else did_you_mean(typed, known)
    raise SpecError(
        f"unknown instance type {quoted(typed)}.{hint} `vmfit catalog types` lists them.", path
    )


@lru_cache(maxsize=1024)
def find_accelerator(catalog: Catalog, typed: str) -> str:
    key = accelerator_key(typed)
    known: list[str] = [ANY, ANY_GPU]
    for cloud in CLOUDS:
        known += filter(None, index_of(catalog, cloud).groups(accelerator_name))
        known += cloud_named(cloud).rules.retired_accelerators
        if name := next((name for name in known if accelerator_key(name) == key), None):
            return name
    raise SpecError(
        f"unknown accelerator {quoted(typed)}.{did_you_mean(typed, known)} "
        "`vmfit catalog accelerators` lists them.",
        ("accelerators",),
    )


@lru_cache(maxsize=1024)
def accelerator_key(name: str) -> str:
    """The same for every spelling of one accelerator, the clouds' own among them."""
    name = ALIASES.get(name.lower(), name).lower()
    return re.sub(r"^((nvidia|tesla|amd|tpu)[ _-])+|[ _-]", "", name)


def accelerator_name(machine: MachineType, rules: CloudRules) -> str | None:
    return machine.accelerator


def is_glob(word: str) -> bool:
    return any(mark in word for mark in "*?[")


def one_of(words: Sequence[str], most: int = 6, joiner: str = "or") -> str:
    return some_of(words, most, joiner)
