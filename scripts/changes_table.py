"""The table in docs/reference/lock.md of what each edit does, from the clouds' own tables."""

from provider_lib.clouds import cloud_named
from provider_lib.clouds.changes import Effect, Row

_CLOUDS = {"aws": "AWS", "gcp": "GCP", "azure": "Azure"}
_WORDS = {
    Effect.NOTHING: "nothing",
    Effect.UPDATE: "in place",
    Effect.RESTART: "restarts",
    Effect.REPLACE: "replaces",
    Effect.LOSE_DISKS: "replaces, and **loses the data disks**",
}


def changes_table() -> list[list[str]]:
    tables = [cloud_named(cloud).changes.TABLE for cloud in _CLOUDS]
    edits = sorted({name for table in tables for row in table.rows for name in row.edits.split()})
    alike: dict[tuple[str, ...], list[str]] = {}
    for name in edits:
        alike.setdefault(tuple(_cell(table.rows, name) for table in tables), []).append(name)
    lines = [["Edit", *_CLOUDS.values()]]
    lines += ([_listed(names), *cells] for cells, names in alike.items())
    lines.append(["what replaces a managed group", *(_of_groups(t.group_rows) for t in tables)])
    return lines


def _cell(rows: tuple[Row, ...], edit: str) -> str:
    return "; ".join(_words(row) for row in rows if edit in row.edits.split())


def _words(row: Row) -> str:
    condition = (
        f" if {row.why}"
        if row.why and (row.fact or row.only_if or row.on_own_image or row.on_first_script)
        else ""
    )
    milder = f" ({row.milder[0]}: {_WORDS[row.milder[1]]})" if row.milder else ""
    return _WORDS[row.effect] + condition + milder


def _of_groups(rows: tuple[Row, ...]) -> str:
    return ", ".join(
        _listed(row.edits.split()) + (f" ({row.milder[0]}: in place)" if row.milder else "")
        for row in rows
    )


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
