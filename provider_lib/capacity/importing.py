"""From the output of the clouds' own commands to the manifest's quotas."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from provider_lib.capacity.coverage import Names, names_in
from provider_lib.capacity.ledger import Ledger
from provider_lib.catalog import Catalog
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.quotas import Listed
from provider_lib.errors import SpecError
from provider_lib.placement import Placement
from provider_lib.resolver.names import is_glob
from provider_lib.spec.documents import Document
from provider_lib.spec.limits import Limits, Quota


class Imported(NamedTuple):
    quotas: list[Quota]
    notes: list[str]


def import_quotas(
    documents: Iterable[Document],
    catalog: Catalog,
    *,
    region: str | None = None,
    less_usage: bool = False,
    ours: Sequence[Placement] = (),
) -> Imported:
    """`region` is for a listing that does not name its own.

    `ours` are the deployment's machines. Its plans count them, so `less_usage` must not.
    """
    names, notes = names_in(catalog), []
    found: dict[str, tuple[Quota, str]] = {}
    for document in documents:
        try:
            cloud, listed = _read(document, catalog)
            if less_usage:
                listed = [_less_others(cloud, each, region, ours, catalog) for each in listed]
            quotas = [_quota(cloud, each, region, names) for each in listed]
        except SpecError as error:
            raise SpecError(f"{document.source}: {error}") from None
        if unknown := quotas.count(None):
            notes.append(f"{document.source}: left out {unknown} for families not in the catalog.")
        if less_usage and any(each.used is None for each in listed):
            notes.append(f"{document.source} gives no usage, so its quotas are taken whole.")
        for quota in filter(None, quotas):
            earlier, source = found.setdefault(_scope(quota), (quota, document.source))
            if earlier != quota:
                raise SpecError(
                    f"{source} and {document.source} give two amounts for the same quota in "
                    f"{quota.region}. Import one account at a time, and one file with --region."
                )
    return Imported([found[scope][0] for scope in sorted(found)], notes)


def _read(document: Document, catalog: Catalog) -> tuple[str, list[Listed]]:
    for cloud in CLOUDS:
        types = catalog.cloud(cloud).types.values()
        if listed := list(cloud_named(cloud).quotas.read_quotas(document.data, types)):
            return cloud, listed
    commands = "".join(f"\n  {cloud_named(cloud).quotas.COMMAND}" for cloud in CLOUDS)
    raise SpecError(f"it lists no quota for machines. Give the JSON from one of:{commands}")


def _less_others(
    cloud: str, listed: Listed, region: str | None, ours: Sequence[Placement], catalog: Catalog
) -> Listed:
    if not (listed.used and (quota := _quota(cloud, listed, region, names_in(catalog)))):
        return listed
    ledger = Ledger(Limits.parse({"quotas": [quota.to_dict()]}), catalog)
    for number, placed in enumerate(ours):
        ledger.commit(str(number), placed)
    held = sum(amount for balance in ledger.balances() for amount in balance.holders.values())
    return listed._replace(limit=max(listed.limit - max(listed.used - held, 0), Fraction(0)))


def _quota(cloud: str, listed: Listed, region: str | None, names: Names) -> Quota | None:
    families = [family for family in listed.family if names.knows("family", cloud, family)]
    if listed.family and not families:
        return None
    if not (listed.region or region):
        raise SpecError("it does not say which region it is for. Add --region.")
    if is_glob(listed.region or region or ""):
        raise SpecError("a listing is for one region. Give its name, not a glob.")
    left = listed.limit
    fields: dict[str, Any] = {
        "cloud": cloud,
        "region": listed.region or region,
        "family": families,
        "market": listed.market,
        listed.resource: {listed.accelerator: left} if listed.accelerator else left,
    }
    quota = Quota.parse(fields)
    names.check(quota)
    return quota


def _scope(quota: Quota) -> str:
    limited = [*quota.accelerators, quota.vcpus is None, quota.machines is None]
    return repr((quota.cloud, quota.region, quota.family, quota.market or "", limited))
