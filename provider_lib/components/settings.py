"""The stack's config: the `vmfit:` keys, and the regions that its providers name."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self

import pulumi
from pydantic import BeforeValidator

from provider_lib.capacity import Ledger
from provider_lib.catalog import Catalog
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.compat import config_under, is_secret_config
from provider_lib.components.provider_regions import names_its_place, region_named_by
from provider_lib.errors import SpecError, did_you_mean
from provider_lib.resolver import Context, check_names
from provider_lib.resolver.locations import included_and_excluded, is_match
from provider_lib.spec.access import parse_public_keys
from provider_lib.spec.form import Flag, Form, Words
from provider_lib.spec.limits import Limits
from provider_lib.spec.machine import MachineSpec

_NAMESPACE = "vmfit:"
_KEYS = {
    "clouds": "clouds",
    "regions": "regions",
    "limits": "limits",
    "sshPublicKey": "ssh_public_key",
    "requireLock": "require_lock",
    "readState": "read_state",
    "allowLoss": "allow_loss",
}


class StackSettings(Form):
    clouds: Words = ()
    """The clouds for a spec that names none."""
    regions: Words = ()
    """The regions for a spec that names no region or zone."""
    limits: Limits | None = None
    """The stack's quotas and budget."""
    ssh_public_key: Annotated[str | None, BeforeValidator(parse_public_keys)] = None
    """The SSH key for a machine that has none."""
    require_lock: Flag = False
    """A missing or outdated lock entry is an error."""
    read_state: Flag = True
    """When false, the lock is trusted to say what runs."""
    allow_loss: Words = ()
    """Consents to the loss of data disks, each as a stopped run gave it."""

    @classmethod
    def of_stack(cls) -> Self:
        fields = {_field_of(key): _decoded(value) for key, value in _given().items()}
        try:
            return cls.parse(fields)
        except SpecError as error:
            raise _under_its_key(error) from None

    @staticmethod
    def key_is_secret() -> bool:
        names = (name for name in _given() if _field_of(name) == "ssh_public_key")
        return any(is_secret_config(_NAMESPACE + name) for name in names)

    def check_names(self, context: Context) -> None:
        """Here a slip is laid at the setting's door, and not at the first machine's."""
        try:
            if self.clouds or self.regions:
                check_names(MachineSpec(clouds=self.clouds), context)
                check_names(MachineSpec(regions=self.regions), context)
        except SpecError as error:
            raise _under_its_key(error) from None
        try:
            if self.limits:
                Ledger(self.limits, context.catalog)
        except SpecError as error:
            raise _under_its_key(error.under("limits")) from None

    def scoped(self, spec: MachineSpec, catalog: Catalog, given: Mapping[str, str]) -> MachineSpec:
        """The spec with the stack's clouds and regions wherever it, or a fallback, has none.

        `given` has the regions of the machine's own providers, by cloud, which beat the stack's.
        """
        first, *others = (self._scope_of(stage, catalog, given) for stage in spec.stages())
        fallbacks = [change | scope for change, scope in zip(spec.fallbacks, others, strict=True)]
        return spec.changed(first | {"fallbacks": fallbacks})

    def _scope_of(
        self, stage: MachineSpec, catalog: Catalog, given: Mapping[str, str]
    ) -> dict[str, Any]:
        if stage.is_tied_to_a_place:
            return {"clouds": stage.clouds, "regions": stage.regions}
        homes = {cloud: region for cloud in CLOUDS if (region := _provider_region(cloud))}
        clouds = stage.clouds or self.clouds or tuple(homes)
        if not (clouds or self.regions or names_its_place(stage)):
            clouds = tuple(given)
        if given.keys() & (clouds or CLOUDS) and not names_its_place(stage):
            regions = (
                region
                for cloud in clouds or CLOUDS
                for region in self._regions_on(cloud, catalog, homes, given)
            )
            return {"clouds": clouds, "regions": tuple(regions)}
        regions = stage.regions or (() if stage.zones else self.regions)
        if not (clouds or regions or stage.zones):
            raise SpecError(
                "nothing says where this stack's machines may go. Run `pulumi config set "
                "vmfit:clouds aws` and `pulumi config set vmfit:regions us`, or set a provider's "
                "region such as aws:region, or give the machine clouds and regions."
            )
        if not (regions or stage.zones) and homes.keys() & clouds:
            regions = tuple(
                region
                for cloud in CLOUDS
                if cloud in clouds
                for region in self._regions_on(cloud, catalog, homes, {})
            )
        return {"clouds": clouds, "regions": regions}

    def _regions_on(
        self, cloud: str, catalog: Catalog, homes: Mapping[str, str], given: Mapping[str, str]
    ) -> list[str]:
        if home := given.get(cloud) or (not self.regions and homes.get(cloud)):
            return [home]
        included, excluded = included_and_excluded(self.regions)
        return [
            region.name
            for region in catalog.cloud(cloud).regions.values()
            if region.access == "open" or region.name in included
            if any(is_match(word, region) for word in included)
            if not any(is_match(word, region) for word in excluded)
        ]


def _given() -> dict[str, Any]:
    return {key.removeprefix(_NAMESPACE): value for key, value in config_under(_NAMESPACE).items()}


def _under_its_key(error: SpecError) -> SpecError:
    field, *rest = error.path
    key = next(key for key, name in _KEYS.items() if name == field)
    return SpecError(error.problem, (_NAMESPACE + key, *rest))


def _field_of(key: str) -> str:
    def bare(name: str) -> str:
        return name.lower().replace("_", "").replace("-", "")

    for known, field in _KEYS.items():
        if bare(known) == bare(key):
            return field
    hint = did_you_mean(key, _KEYS) or f" The settings are {', '.join(_KEYS)}."
    raise SpecError(f"unknown stack setting.{hint}", (_NAMESPACE + key,))


def _decoded(value: object) -> object:
    """Pulumi hands a list or a mapping over as JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except json.JSONDecodeError:
            return value
    return value


def _provider_region(cloud: str) -> str | None:
    sdk = cloud_named(cloud).sdk
    config = pulumi.Config(sdk.PACKAGE)
    zone = config.get(sdk.ZONE_KEY) if sdk.ZONE_KEY else None
    return region_named_by(cloud, config.get(sdk.REGION_KEY), zone)
