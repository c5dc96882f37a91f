"""What a team sets once for all its projects: its policy and its pinned catalog."""

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import permutations
from pathlib import Path

from provider_lib.catalog import Catalog, default_catalog
from provider_lib.catalog.folders import pinned_folder
from provider_lib.errors import FieldPath, SpecError, did_you_mean, quoted
from provider_lib.files import read_text
from provider_lib.resolver import Context
from provider_lib.resolver.locations import regions_matching
from provider_lib.resolver.names import check_cloud, find_type, is_glob
from provider_lib.spec.policy import ANY_REGION, Policy

POLICY_NAMES = ("vmfit-policy.yaml", "vmfit-policy.yml")
CATALOG_NAME = "vmfit-catalog"


def team_context(folder: Path) -> Context:
    """With the policy and catalog that the environment names, or else the nearest above."""
    pinned = None if pinned_folder() else _nearest(folder, CATALOG_NAME)
    catalog = Catalog(pinned) if pinned else default_catalog()
    path = policy_path(folder)
    return Context(catalog, path and parse_policy(read_text(path), str(path), catalog))


def policy_path(folder: Path) -> Path | None:
    return named_policy() or _nearest(folder, *POLICY_NAMES)


def named_policy() -> Path | None:
    named = os.environ.get("VMFIT_POLICY", "").strip()
    # `Path.expanduser` would raise for a user that does not exist.
    return Path(os.path.expanduser(named)) if named else None  # noqa: PTH111


def parse_policy(text: str, source: str, catalog: Catalog) -> Policy:
    from provider_lib.spec.documents import parse_document

    document = parse_document(text, source)
    try:
        policy = Policy.parse(document.data or {})
        _check_names(policy, catalog)
    except SpecError as error:
        raise document.locate(error) from None
    return policy


def _check_names(policy: Policy, catalog: Catalog) -> None:
    """A slip in a name would silently widen the policy, so each must be known."""
    for name in policy.discounts:
        cloud, _, family = name.partition("/")
        _check_families(catalog, cloud, filter(None, [family]), ("discounts", name))
    for cloud, families in policy.standard_families.items():
        _check_families(catalog, cloud, families, ("standard_families", cloud))
    for field, other in permutations(("barred_regions", "allowed_regions")):
        for word in getattr(policy, field):
            if word.startswith("!"):
                problem = f"{quoted(word)} cannot be negated here. List it under {other}."
                raise SpecError(problem, (field,))
            regions_matching(catalog, word, (field,))
    for cloud in policy.allowed_clouds:
        check_cloud(cloud, ("allowed_clouds",))
    for name in policy.barred_types:
        # A glob may be meant for types still to come.
        if not is_glob(name):
            find_type(catalog, name, ("barred_types",))
    for cloud, images in policy.images.items():
        regions = catalog.cloud(check_cloud(cloud, ("images", cloud))).regions
        for region in images:
            _check("region", region, [ANY_REGION, *regions], ("images", cloud, region))


def _check_families(catalog: Catalog, cloud: str, families: Iterable[str], path: FieldPath) -> None:
    types = catalog.cloud(check_cloud(cloud, path)).types.values()
    for family in families:
        _check("family", family, {machine.family.lower() for machine in types}, path)


def _check(kind: str, name: str, known: Collection[str], path: FieldPath) -> None:
    if name not in known:
        hint = did_you_mean(name, sorted(known)) or " `vmfit catalog` lists them."
        raise SpecError(f"this cloud has no {kind} {quoted(name)}.{hint}", path)


def upward(folder: Path) -> Iterator[Path]:
    """As far as the repository's root, so that a checkout plans the same on every machine."""
    for ancestor in (folder, *folder.resolve().parents):
        yield ancestor
        if (ancestor / ".git").exists():
            return


def first_in(folder: Path, *names: str) -> Path | None:
    return next((folder / name for name in names if (folder / name).exists()), None)


def _nearest(folder: Path, *names: str) -> Path | None:
    return next(filter(None, (first_in(ancestor, *names) for ancestor in upward(folder))), None)
