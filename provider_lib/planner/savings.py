"""What locked machines cost at today's prices, and what they would save by moving."""

from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from provider_lib.errors import VmfitError
from provider_lib.placement import Placement
from provider_lib.planner.adopted import adopted_vm
from provider_lib.planner.decisions import Decision, FleetDecision, total_of
from provider_lib.planner.plan import Plan, plan_entry
from provider_lib.planner.planner import Planner
from provider_lib.planner.run_options import RunOptions
from provider_lib.planner.search import described_as
from provider_lib.resolver import Context
from provider_lib.spec.manifest import Manifest

_LEAST_SHARE_WORTH_NAMING = 0.01


@dataclass(frozen=True)
class Saving:
    placement: Placement
    """Where `vmfit lock --upgrade` would put it."""
    usd_per_hour: float

    def to_dict(self) -> dict[str, Any]:
        return {"placement": self.placement.to_dict(), "saves": self.usd_per_hour}


def savings(
    manifest: Manifest, planner: Planner, plan: Plan, today_usd: Mapping[str, float | None]
) -> dict[str, Saving]:
    """For each locked entry among these `costs_today` that would be cheaper if resolved afresh."""
    entries = {**plan.machines, **plan.fleets}
    locked = frozenset(name for name in today_usd if entries[name].change.kind != "new")
    if not locked:
        return {}
    upgrading = replace(
        planner,
        context=replace(planner.context, suggests=False),
        locked=plan.locked(),
        limits=manifest.limits,
        run_options=RunOptions(upgrade=locked),
    )
    found = {}
    for name in sorted(locked):
        now = today_usd[name] or 0
        most_usd = now * (1 - _LEAST_SHARE_WORTH_NAMING)
        # One that could not be made today, such as a type that is no longer sold, saves nothing.
        with suppress(VmfitError):
            fresh = _upgraded(entries[name], manifest, upgrading, most_usd)
            then = fresh and total_of(prices_today(fresh, planner.context))
            if fresh and now and then is not None and then <= most_usd:
                found[name] = Saving(fresh.placement, round(now - then, 6))
    return found


def _upgraded(
    entry: Decision | FleetDecision, manifest: Manifest, upgrading: Planner, most_usd: float
) -> Decision | FleetDecision | None:
    """None may stand for one that costs more. Most do, and their search alone shows it."""
    name, session = entry.name, upgrading.session
    asked = manifest.machines.get(name)
    if asked is None or manifest.limits or adopted_vm(asked.options):
        return plan_entry(name, manifest, upgrading)
    history = session.machines.of(name)
    search = session.search(name, asked.spec, asked.options)
    placed = session.place(name, search, history, is_new=False)
    if (placed.price.total or 0) > most_usd:
        return None
    return session.decision(name, asked.spec, entry.options, history, placed)


def costs_today(
    plan: Plan, context: Context, only: Container[str] | None = None
) -> dict[str, float | None]:
    """By name, each entry's USD an hour."""
    return {
        name: total_of(prices_today(entry, context))
        for name, entry in {**plan.machines, **plan.fleets}.items()
        if only is None or name in only
    }


def prices_today(entry: Decision | FleetDecision, context: Context) -> list[float | None]:
    """A locked placement keeps the price that it was chosen at. These are the catalog's now."""
    if isinstance(entry, Decision):
        return [_price_today(entry, context)]
    if entry.managed:
        return [_price_today(entry.template, context)] * entry.count
    alike = {(one.placement, one.before): one for one in entry.members}
    prices = {kind: _price_today(one, context) for kind, one in alike.items()}
    return [prices[one.placement, one.before] for one in entry.members]


def _price_today(decision: Decision, context: Context) -> float | None:
    placed = decision.placement
    if not _is_at_an_old_price(decision):
        return placed.price.total
    listed = described_as(placed, placed.instance_type, context).price
    return replace(listed, address=placed.price.address).total or placed.price.total


def _is_at_an_old_price(decision: Decision) -> bool:
    """The catalog alone cannot price a reservation, or local SSD that is billed apart."""
    placed = decision.placement
    is_listed = not (placed.reservation or (placed.local_disk and placed.local_disk.attached))
    return is_listed and placed == decision.before
