"""How `vmfit lock` words what it changes in the lock."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from provider_lib.changes.compare import Deployed, compare
from provider_lib.changes.digests import edited_options
from provider_lib.store.keys import (
    in_number_order,
    name_of,
    unit_of,
)
from provider_lib.store.lock import (
    LockedFleet,
    LockedMachine,
    renames_between,
)


def changes_in(
    old: Mapping[str, LockedMachine | LockedFleet],
    edits: Mapping[str, LockedMachine | LockedFleet | None],
) -> Iterator[dict[str, Any]]:
    written = {key: entry for key, entry in edits.items() if entry}
    renames = renames_between(old, {*old.keys() - edits.keys(), *written}, written)
    for key in sorted(edits.keys() - renames.values(), key=in_number_order):
        before, after = old.get(renames.get(key, key)), edits[key]
        if before and after and key in renames:
            action, text = "renamed", f"was {name_of(unit_of(renames[key]))}"
            text += "" if _is_same(before, after) else f", and {_difference(before, after)}"
        elif before and after and _is_same(before, after):
            if before.renamed_from == after.renamed_from:
                continue
            action, text = "changed", "only in the former names that it answers to"
        elif before and after:
            action, text = "changed", _difference(before, after)
        else:
            action, text = "added" if after else "removed", _summary(after or old[key])
        yield {"name": name_of(key), "key": key, "change": action, "text": text}


def _is_same(before: LockedMachine | LockedFleet, after: LockedMachine | LockedFleet) -> bool:
    rest = replace(after, options=before.options, renamed_from=before.renamed_from)
    return rest == before and not edited_options(before.options, after.options)


def _summary(entry: LockedMachine | LockedFleet) -> str:
    placed = entry.placement
    one = f"{placed.instance_type} in {placed.place}, {placed.price}"
    return f"{entry.count} x {one} each" if isinstance(entry, LockedFleet) else one


def _difference(before: LockedMachine | LockedFleet, after: LockedMachine | LockedFleet) -> str:
    change = compare(*map(Deployed.as_locked, (before, after)))
    if isinstance(after, LockedFleet) or change.kind == "kept":
        edited = (f"new {name}" for name in edited_options(before.options, after.options))
        return ", ".join([f"now {_summary(after)}", *edited])
    return str(change)


def lines_of(changes: list[dict[str, Any]]) -> Iterator[str]:
    """One for each run of machines that are numbered in a row and changed alike."""

    def run_of(numbered: tuple[int, dict[str, Any]]) -> tuple[object, ...]:
        position, change = numbered
        member = re.fullmatch(r"(.*)-([0-9]+)", change["key"])
        series = (member[1], int(member[2]) - position) if member else position
        return change["change"], change["text"], series

    for (action, text, _), run in groupby(enumerate(changes), run_of):
        first, *others = (change["name"] for _, change in run)
        yield f"{action} {first}{f' to {others[-1]}' if others else ''}: {text}"
