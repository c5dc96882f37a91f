"""`extra`: arguments that vmfit does not know, laid over a child's settings."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.errors import SpecError, did_you_mean, quoted
from provider_lib.spec.form import is_deferred

# Their keys are the user's own, and keep their spelling.
_FREE_MAPS = frozenset({"labels", "metadata", "settings", "tags", "volume_tags"})
_IMAGE_ARGUMENTS = frozenset({"ami", "image", "image_id", "image_reference", "source_image"})


def kind_of_role(role: str) -> str:
    """`disk` for `disk-0`."""
    return re.sub(r"-\d+$", "", role)


def _bare(key: object) -> str:
    return str(key).replace("_", "").lower()


def _entries(value: object) -> Mapping[str, Any] | None:
    """A mapping, or the fields of one of the SDKs' `...Args` objects."""
    if hasattr(type(value), "_pulumi_input_type"):
        return {key: entry for key, entry in vars(value).items() if entry is not None}
    return value if isinstance(value, Mapping) else None


def check_extra(request: LaunchRequest, decided: Mapping[str, tuple[str, ...]]) -> None:
    """`decided` lists every role of a cloud, with the dotted paths that the placement decides."""
    for role, arguments in request.section.extra.items():
        where = (request.placement.cloud, "extra", role)
        if (kind := kind_of_role(role)) not in decided:
            hint = did_you_mean(role, decided) or f" The roles are {', '.join(decided)}."
            raise SpecError(f"no child has the role {quoted(role)}.{hint}", where)
        if path := next((path for path in decided[kind] if _sets(arguments, path)), None):
            is_image = path.rpartition(".")[2] in _IMAGE_ARGUMENTS
            way = "Give `image` in the cloud's section" if is_image else "Ask for it in the spec"
            raise SpecError(f"the placement decides {path}. {way} instead.", where)


def _sets(value: object, path: str) -> bool:
    if (entries := _entries(value)) is None:
        # Anything else would take the place of all that lies below.
        return True
    step, _, rest = path.partition(".")
    matches = (entry for key, entry in entries.items() if _bare(key) == _bare(step))
    return any(not rest or _sets(entry, rest) for entry in matches)


def spelt_as(name: str, known: Iterable[str]) -> str:
    """The known name that differs only as camelCase does from snake_case, or else the name."""
    return next((other for other in known if _bare(other) == _bare(name)), name)


def extra_at(extra: Mapping[str, Any], role: str, path: Sequence[str]) -> list[Any]:
    """What `extra` gives a child at a path, if anything. A role's own value beats its kind's."""
    values = [extra.get(role), extra.get(kind_of_role(role))]
    for step in path:
        entries = (entry for value in values for entry in (_entries(value) or {}).items())
        values = [value for key, value in entries if _bare(key) == _bare(step)]
    return values[:1]


def is_same_value(stored: Any, given: Any) -> bool:
    """Whether a state's input is what is given. A refresh may have made a link of a name."""
    if not (stored and given):
        return not (stored or given)
    if isinstance(stored, Mapping) and (entries := _entries(given)) is not None:
        was, now = ({_bare(key): it for key, it in one.items()} for one in (stored, entries))
        return all(is_same_value(was.get(key), now.get(key)) for key in was | now)
    if isinstance(stored, list) and isinstance(given, list | tuple):
        return len(stored) == len(given) and all(map(is_same_value, stored, given))
    if isinstance(stored, str) and isinstance(given, str):
        return stored == given or stored.endswith(f"/{given}")
    return stored == given


def with_extra(
    request: LaunchRequest, role: str, settings: Settings, known: Collection[str]
) -> Settings:
    """`extra` for `disk` goes to every disk, and then that for `disk-0` to the one."""
    for name in dict.fromkeys((kind_of_role(role), role)):
        given = request.section.extra.get(name, {})
        settings = _merged(settings, {spelt_as(key, known): value for key, value in given.items()})
    return settings


def _merged(ours: Any, theirs: Any, free: bool = False) -> Any:
    """Mappings merge, a list is added to ours, and a mapping for a list changes its first entry."""
    entries = _entries(theirs)
    if is_deferred(ours) and (entries is not None or isinstance(theirs, list)):
        return ours.apply(lambda arrived: _merged(arrived, theirs, free))
    if is_deferred(theirs) and isinstance(ours, Mapping | list):
        return theirs.apply(lambda arrived: _merged(ours, arrived, free))
    if isinstance(ours, list) and isinstance(theirs, list | tuple):
        return [*ours, *theirs]
    if entries is None:
        return theirs
    if isinstance(ours, list) and ours:
        return [_merged(ours[0], entries), *ours[1:]]
    merged = dict(ours) if isinstance(ours, Mapping) else {}
    for given, entry in entries.items():
        key = given if free else spelt_as(given, merged)
        merged[key] = _merged(merged.get(key), entry, free or key in _FREE_MAPS)
    return merged
