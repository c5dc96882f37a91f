"""A diff in words: rows for a table, and Markdown for a pull request."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from provider_lib.changes.compare import Deployed
from provider_lib.clock import HOURS_PER_MONTH
from provider_lib.diff.diff import Diff, Difference, machines_in
from provider_lib.diff.remarks import Remark
from provider_lib.placement import disk_label, usd
from provider_lib.planner.decisions import total_of
from provider_lib.store.keys import name_of, unit_of

# GitHub refuses a comment of more than 65,536 characters.
_MOST_MARKDOWN_CHARACTERS = 60_000
_MOST_WARNINGS = 10
_MOST_CHARACTERS_IN_A_NOTE = 800


class Row(NamedTuple):
    name: str
    action: str
    details: tuple[str, ...]
    dangers: tuple[str, ...]
    rise_usd: float | None
    is_destructive: bool


def rows_of(diff: Diff) -> list[Row]:
    """What destroys something comes first. A fleet's members that change alike share a row."""

    def likeness(difference: Difference) -> object:
        unit = unit_of(difference.key)
        return unit, difference.action, _details(difference), tuple(_dangers(difference))

    rows = []
    for _, alike in groupby(diff.differences, likeness):
        first, *others = run = list(alike)
        name = name_of(first.key) + (f" to {name_of(others[-1].key)}" if others else "")
        rise_usd = total_of([difference.rise_usd for difference in run])
        words = _details(first), tuple(_dangers(first))
        rows.append(Row(name, first.action, *words, rise_usd, first.is_destructive))
    return sorted(rows, key=lambda row: not row.is_destructive)


def _details(difference: Difference) -> tuple[str, ...]:
    if difference.before and difference.after:
        was = difference.former_key and f"was {name_of(unit_of(difference.former_key))}"
        return (
            *filter(None, [was]),
            *difference.change.reasons,
            *["it restarts"] * difference.change.restarts,
        )
    side = difference.before or difference.after
    return (_summary(side),) if side else ()


def _summary(side: Deployed) -> str:
    placed = side.placement
    words = [
        side.group and f"{machines_in(side)} x",
        placed.spot and "spot",
        placed.instance_type,
        placed.accelerator and f"({placed.accelerator})",
        f"in {placed.place}",
    ]
    return " ".join(str(word) for word in words if word)


def _dangers(difference: Difference) -> Iterator[str]:
    if difference.change.delete_first:
        yield "the old VM goes first"
    yield from (f"loses {disk_label(disk)}" for disk in difference.change.lost_disks)
    yield from (f"leaves {disk_label(disk)} detached" for disk in difference.left_disks)


def signed(amount_usd: float | None, hours: int = 1) -> str:
    if amount_usd is None:
        return "unknown"
    return ("-" if amount_usd < 0 else "+") + usd(abs(amount_usd) * hours)


def cost_sentence(diff: Diff) -> str:
    before, after, rise = usd(diff.total_before_usd), usd(diff.total_after_usd), diff.rise_usd
    if rise == 0 and diff.total_after_usd is None:
        return "The cost does not change."
    if rise == 0:
        return f"The cost stays at {after} an hour."
    change = f"{signed(rise)} an hour, {signed(rise, HOURS_PER_MONTH)} a month"
    return f"The cost goes from {before} to {after} an hour" + (f": {change}." if rise else ".")


def markdown_of(diff: Diff, failures: list[str], footnote: str) -> str:
    count = len(diff.differences)
    title = {0: "no changes", 1: "1 change"}.get(count, f"{count:,} changes")
    if diff.remarks and not count:
        title = "the machines stay as they are"
    notices = [f"> **Check failed:** {_text(_cut(one))}" for one in failures[:_MOST_WARNINGS]]
    notices += [f"> **Warning:** {_text(text)}" for text in diff.warnings[:_MOST_WARNINGS]]
    head = "\n\n".join([f"### vmfit: {title}", _text(cost_sentence(diff)), *notices])
    remarks = "\n".join(_bullets(diff.remarks))
    table = _table(rows_of(diff), _MOST_MARKDOWN_CHARACTERS - len(head) - len(remarks))
    return "\n\n".join(filter(None, [head, table, remarks, f"<sub>{footnote}</sub>"]))


def _bullets(remarks: list[Remark]) -> Iterator[str]:
    room = _MOST_MARKDOWN_CHARACTERS // 4
    for shown, remark in enumerate(remarks):
        line = f"- <code>{_escaped(remark.subject)}</code>: {_text(_cut(remark.text))}"
        if (room := room - len(line)) < 0:
            yield f"- {len(remarks) - shown:,} more notes are left out. `--json` has them all."
            return
        yield line


def _cut(text: str) -> str:
    return textwrap.shorten(text, _MOST_CHARACTERS_IN_A_NOTE, placeholder=" ...")


def _table(rows: list[Row], room: int) -> str:
    lines = ["| Machine | Change | Details | Per hour | Per month |", "|---|---|---|--:|--:|"]
    for shown, row in enumerate(rows):
        details = [*map(_text, row.details), *(f"**{_text(text)}**" for text in row.dangers)]
        cells = [
            f"<code>{_escaped(row.name)}</code>",
            f"**{row.action}**" if row.is_destructive else row.action,
            "<br>".join(details),
            *(_text(signed(row.rise_usd, hours)) for hours in (1, HOURS_PER_MONTH)),
        ]
        line = f"| {' | '.join(cells)} |"
        if (room := room - len(line) - 1) < 0:
            lines.append(f"\n{len(rows) - shown:,} more rows are left out. `--json` has them all.")
            break
        lines.append(line)
    return "\n".join(lines) if rows else ""


def _text(text: str) -> str:
    """Outside code, GitHub links an address or #12, and notifies whoever @name names."""
    is_linked = re.search(r"[@#]|://|www\.", text)
    escaped = _escaped(text.replace(" -> ", " → "))
    return f"<code>{escaped}</code>" if is_linked else escaped


def _escaped(text: str) -> str:
    """Character references, which no Markdown dialect reads as markup."""
    special = r"[\x00-\x1f\x7f!#&*<>@\[\\\]_`|~]|\$(?![\d,.]+(?:[\s/]|$))|:(?=//)|(?<=www)\."
    return re.sub(special, lambda found: f"&#{ord(found[0])};", text)
