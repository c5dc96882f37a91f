"""What `vmfit doctor` makes of the accounts' answers, for the machines that a project plans."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from provider_lib.account.survey import Answer
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.view import (
    Access,
    AccountView,
    Network,
    Offerings,
    RegionView,
    Switch,
    Unknown,
)
from provider_lib.errors import NoPlacementError, some_of
from provider_lib.placement import Placement
from provider_lib.planner.barriers import network_of, sentence
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.planner.requirements import Obstacle, Requirements
from provider_lib.planner.search import Search, candidate_of
from provider_lib.planner.steering import AccountRefusal, Steering
from provider_lib.resolver import Context
from provider_lib.spec.machine import MachineSpec
from provider_lib.store.keys import name_of, unit_of

Status = Literal["ok", "warning", "failed", "unknown"]

_LOGIN_FAULTS = ("no-sdk", "no-credentials", "expired")
_ASK_AGAIN = "vmfit doctor --deadline 2m"


@dataclass(frozen=True)
class Finding:
    cloud: str | None
    region: str | None
    check: str
    status: Status
    text: str
    fix: str | None = None

    @classmethod
    def of(cls, obstacle: Obstacle, status: Status, before: str = "") -> "Finding":
        text = before + obstacle.text
        return cls(obstacle.cloud, obstacle.region, obstacle.check, status, text, obstacle.fix)


def identity(cloud: str, answer: Answer) -> Finding:
    words, who = cloud_named(cloud).account, answer.view and answer.view.who
    doubts = " ".join(answer.doubts)
    if answer.other_account:
        fix = (
            f"Go back to {answer.other_account}, with {words.CHOSEN_BY} or the provider's settings."
        )
        return Finding(cloud, None, "identity", "failed", doubts, fix)
    if doubts or who is None:
        text = f"{doubts} So its {words.NOUN} is not checked, and steers nothing."
        fix = f"Give the default provider plain settings, or choose with {words.CHOSEN_BY}."
        return Finding(cloud, None, "identity", "unknown", text, fix)
    if isinstance(who, Unknown):
        found = _unknown(cloud, None, "sdk" if who.reason == "no-sdk" else "identity", who)
        return replace(found, status="failed") if who.reason in _LOGIN_FAULTS else found
    principal = f", as {who.principal}" if who.principal else ""
    return Finding(cloud, None, "identity", "ok", f"The {words.NOUN} {who.account}{principal}.")


class Examination:
    """`planned` is what `up` would do on these answers, so that the two never disagree."""

    def __init__(
        self,
        answers: Mapping[str, Answer],
        requirements: Mapping[str, Requirements],
        planned: Mapping[str, PlannedChange],
        context: Context,
        *,
        is_own_code: bool,
    ) -> None:
        self._answers, self._requirements, self._planned = answers, requirements, planned
        self._context = context
        # A team's own code may itself enable the API or make the subnet.
        self._if_missing: Status = "warning" if is_own_code else "failed"
        views = {cloud: one.trusted for cloud, one in answers.items() if one.trusted}
        self._steering = Steering({c: one.model_dump_json() for c, one in views.items()}, context)
        for key, required in requirements.items():
            self._steering.note_required(key, required)

    def findings(self) -> list[Finding]:
        found = [identity(cloud, answer) for cloud, answer in self._answers.items()]
        for view in self._steering.views.values():
            found += self._switches(view)
            found += _merged(self._regions(view))
        found += [*self._placed(), *self._refused(), *self._elsewhere()]
        return list(dict.fromkeys(found))

    def _switches(self, view: AccountView) -> Iterator[Finding]:
        specs = (MachineSpec.parse(required.spec) for required in self._requirements.values())
        may_be_spot = any(stage.spot for spec in specs for stage in spec.stages())
        for switch in view.switches:
            if switch.needed_by != "spot" or may_be_spot:
                yield self._switch(view.cloud, switch)
        if isinstance(view.global_quotas, Unknown):
            yield _unknown(view.cloud, None, "quota", view.global_quotas)

    def _switch(self, cloud: str, switch: Switch) -> Finding:
        if isinstance(switch.is_on, Unknown):
            return _unknown(cloud, None, "api", switch.is_on)
        if switch.is_on:
            return Finding(cloud, None, "api", "ok", f"{switch.name} is enabled.")
        is_a_bar = switch.needed_by == "all" and not switch.is_automatic
        more = " Its first use enables it, given the right to." * switch.is_automatic
        text, status = f"{switch.name} is not enabled.{more}", self._if_missing
        return Finding(cloud, None, "api", status if is_a_bar else "warning", text, switch.fix)

    def _regions(self, view: AccountView) -> Iterator[Finding]:
        """All that is amiss or unknown where a machine may go, if only in a failover."""
        cloud = view.cloud
        needs_default = any(
            cloud not in required.own_networks for required in self._requirements.values()
        )
        for name, region in view.regions.items():
            access = region.access
            if isinstance(access, Access) and (access.barred_zones or not access.is_open):
                text = sentence(access.text) or "It is closed to this account."
                yield Finding(cloud, name, "region", "warning", text, access.fix)
                if not access.is_open:
                    continue
            networks = [*[region.default_network] * needs_default, *region.subnets.values()]
            parts = [("region", access), ("quota", region.quotas), ("offering", region.offerings)]
            for check, part in (*parts, *(("network", one) for one in networks)):
                if isinstance(part, Unknown):
                    yield _unknown(cloud, name, check, part)
                elif isinstance(part, Network) and not part.is_usable:
                    yield Finding(cloud, name, check, "warning", sentence(part.text), part.fix)

    def _placed(self) -> Iterator[Finding]:
        counts: Counter[tuple[str, Placement]] = Counter()
        for key, one in self._planned.items():
            if one.required and one.placement:
                counts[unit_of(key), one.placement] += 1 if one.count is None else one.count
            if one.skipped:
                yield Finding.of(one.skipped, "warning")
        for number, ((key, placed), count) in enumerate(counts.items()):
            view = self._steering.views.get(placed.cloud)
            if obstacle := self._steering.obstacle(key, {placed: count}):
                yield Finding.of(obstacle, self._if_missing, f"{name_of(key)}: ")
            elif region := view and view.regions.get(placed.region):
                for check, text in self._in_order(key, placed, count, region):
                    yield Finding(placed.cloud, placed.region, check, "ok", text)
            self._steering.headroom.hold(str(number), placed, count)

    def _in_order(
        self, key: str, placed: Placement, count: int, region: RegionView
    ) -> Iterator[tuple[str, str]]:
        name, candidate = name_of(key), candidate_of(placed, self._context)
        network = network_of(region, self._requirements[key], candidate)
        if isinstance(network, Network):
            yield "network", f"{name} can join {network.text or 'its network'}."
        offerings, type_key = region.offerings, candidate.machine.key
        if isinstance(offerings, Offerings) and offerings.sells(type_key, placed.zone):
            known_as = region.zone_names.get(placed.zone or "")
            where = placed.place + (f", which this account calls {known_as}" if known_as else "")
            yield "offering", f"{name}'s {type_key} is sold in {where}."
        for draw in self._steering.headroom.draws(placed, count):
            unsure = " What others use is unknown." * (draw.quota.used is None)
            yield "quota", f"{name}: {draw}{unsure}"

    def _refused(self) -> Iterator[Finding]:
        for key, one in self._planned.items():
            before = f"Nothing fits {name_of(key)}. "
            if one.refusal and not one.refusals:
                yield Finding(None, None, "plan", "failed", one.refusal, "vmfit preview")
            for refusal in one.refusals:
                if obstacle := refusal.get("account"):
                    yield Finding.of(Obstacle(**obstacle), "failed", before)
                else:
                    ways = ", or ".join(way["text"] for way in refusal["suggestions"])
                    text, fix = before + refusal["reason"], ways and f"Try {ways}."
                    yield Finding(refusal["cloud"], None, "plan", "failed", text, fix or None)

    def _elsewhere(self) -> Iterator[Finding]:
        """Whether each of the other clouds could take one such machine, if it came to that."""
        homes = {unit_of(key): one.placement for key, one in self._planned.items()}
        alike: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for key, required in self._requirements.items():
            if home := homes.get(key):
                alike[repr(required), home.cloud].append(key)
        for (_, home), keys in alike.items():
            for cloud in sorted(self._steering.views.keys() - {home}):
                yield from self._on(cloud, keys[0], some_of(list(map(name_of, keys)), 3))

    def _on(self, cloud: str, key: str, names: str) -> Iterator[Finding]:
        required = self._requirements[key]
        closed = {(one, None): "" for one in CLOUDS if one != cloud}
        context = replace(self._context, places=required.places, closed=closed)
        search = Search(names, MachineSpec.parse(required.spec), context, context)
        try:
            placed = self._steering.place(key, search, Search.best)
        except NoPlacementError as error:
            for refusal in error.refusals:
                if isinstance(refusal, AccountRefusal):
                    yield Finding.of(
                        refusal.obstacle, "warning", f"{names} cannot fail over here. "
                    )
            return
        region = self._steering.views[cloud].regions.get(placed.region)
        if region and not isinstance(region.quotas, Unknown):
            text = f"There is quota for {names} to fail over to {placed.instance_type}."
            yield Finding(cloud, placed.region, "quota", "ok", text)


def _unknown(cloud: str, region: str | None, check: str, why: Unknown) -> Finding:
    is_passing = why.reason in ("deadline", "throttled", "unreachable")
    fix = why.fix or (_ASK_AGAIN if is_passing else None)
    return Finding(cloud, region, check, "unknown", why.text, fix)


def _merged(findings: Iterable[Finding]) -> Iterator[Finding]:
    """What many regions say in the same words is said once."""
    regions: defaultdict[Finding, list[str]] = defaultdict(list)
    for one in findings:
        regions[replace(one, region=None)].append(one.region or "")
    for one, names in regions.items():
        if len(names) == 1:
            yield replace(one, region=names[0])
        else:
            yield replace(one, text=f"In {some_of(names, 4)}: {one.text}")
