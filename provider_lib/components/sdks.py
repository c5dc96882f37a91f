"""Each cloud's Pulumi SDK is an extra, imported only where a machine goes to that cloud."""

from functools import cache
from importlib.util import find_spec

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.children import sdk_class
from provider_lib.clouds.interface import Resources
from provider_lib.errors import VmfitError
from provider_lib.placement import Placement


def resources_for(name: str, placed: Placement) -> Resources:
    if not _is_installed(placed.cloud):
        raise VmfitError(
            f"{name} is placed on {placed.cloud}, and that cloud's Pulumi SDK is not installed. "
            f"Install vmfit with the extra, as vmfit[{placed.cloud}], or keep the machine off "
            "that cloud with `clouds`."
        )
    _load(placed.cloud)
    return cloud_named(placed.cloud).resources


def load_ahead(clouds: tuple[str, ...]) -> None:
    """With only one cloud in scope, its SDK can load while `pulumi stack export` runs."""
    if len(clouds) == 1 and (cloud := clouds[0]) in CLOUDS and _is_installed(cloud):
        _load(cloud)


@cache
def _load(cloud: str) -> None:
    """Under `sdk_class`'s lock. A cloud's own look-ups name the VM's submodule without that lock,
    and must not be the first to: another thread would be shown it half made."""
    sdk_class(cloud, cloud_named(cloud).resources.TYPES["vm"])


def _is_installed(cloud: str) -> bool:
    return find_spec(cloud_named(cloud).sdk.MODULE) is not None
