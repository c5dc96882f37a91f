"""What a quota did to a new machine or fleet: it says so, and avoids what is far dearer."""

from contextlib import suppress

from provider_lib.capacity import Ledger
from provider_lib.capacity.choosing import FAR_DEARER
from provider_lib.capacity.sizing import in_words
from provider_lib.errors import NoPlacementError
from provider_lib.placement import Placement, usd
from provider_lib.planner.search import Search
from provider_lib.resolver import Veto

_MOST_STEPS_DOWN = 6


def within_reason(
    search: Search, ledger: Ledger, placed: Placement
) -> tuple[Placement, tuple[str, ...]]:
    """The placement, or a cheaper way round the quota that displaced the best, with a warning."""
    wanted = search.unlimited().best()
    passed = ledger.passed_by(search.machines_of(wanted))
    quota = next((account for account in passed if account.quota), None)
    if quota is None or search.machines_of(wanted) == search.machines_of(placed):
        return placed, ()
    most_usd = FAR_DEARER * _usd(search, wanted)
    if _usd(search, placed) > most_usd > 0:
        placed = _cheaper(search, placed, most_usd)
    words = [
        f"{search.name} is {_words(search, placed)} and not {_words(search, wanted)}, for a quota.",
        quota.shortage(passed[quota]),
    ]
    if not any(map(ledger.has_quota_for, search.machines_of(placed))):
        words.append(f"No quota is known for it in {placed.cloud}/{placed.region}.")
    if _usd(search, placed) > most_usd > 0:
        prices = f"{usd(_usd(search, placed))}/h against {usd(_usd(search, wanted))}/h"
        words.append(f"It costs {prices}, as the spec and the limits allow nothing cheaper.")
    return placed, (" ".join(words),)


def _cheaper(search: Search, placed: Placement, most_usd: float) -> Placement:
    """Preference gives way to price here, so on demand or a fallback may come before spot."""
    for _ in range(_MOST_STEPS_DOWN):
        count = sum(search.machines_of(placed).values())
        for each_usd in (most_usd / count, _usd(search, placed) / count):
            with suppress(NoPlacementError):
                other = search.vetoing(_under(each_usd)).tentative().best()
                if _usd(search, other) < _usd(search, placed):
                    break
        else:
            return placed
        if _usd(search, placed := other) <= most_usd:
            break
    return placed


def _under(most_usd: float) -> Veto:
    why = "It is far dearer."
    return Veto(
        "price",
        lambda one: None if one.total_usd is not None and one.total_usd < most_usd else why,
        lambda _cloud, _machine, _spot, floor_usd: None if floor_usd < most_usd else why,
    )


def _usd(search: Search, placed: Placement) -> float:
    return sum((one.price.total or 0) * n for one, n in search.machines_of(placed).items())


def _words(search: Search, placed: Placement) -> str:
    machines = search.machines_of(placed)
    kinds = in_words(machines)
    if sum(machines.values()) == 1:
        kinds = kinds.removeprefix("1 x ")
    return f"{kinds} in {placed.cloud}/{placed.region}"
