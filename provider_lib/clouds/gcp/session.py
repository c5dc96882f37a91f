"""What a GCP project says of itself."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal
from urllib.parse import quote

from provider_lib.catalog.accelerators import ALIASES
from provider_lib.catalog.model import MachineType, Trait
from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry, NoAnswer, filled
from provider_lib.clouds.gcp import family_quotas, locations
from provider_lib.clouds.gcp.login import Caller
from provider_lib.clouds.gcp.quotas import read_global_quotas, read_quotas
from provider_lib.clouds.quotas import Listed
from provider_lib.clouds.rest import HttpRefused, Json
from provider_lib.clouds.view import (
    Access,
    AccountQuota,
    Network,
    Offerings,
    Question,
    Switch,
    Who,
)

_COMPUTE, _TPU = "compute.googleapis.com", "tpu.googleapis.com"
_APIS: list[tuple[str, Literal["all", "tpu"]]] = [(_COMPUTE, "all"), (_TPU, "tpu")]
_API_IS_OFF = {"SERVICE_DISABLED", "accessNotConfigured"}
_SUBNET = re.compile(r"(?:.*projects/([^/]+)/)?(?:regions/([^/]+)/subnetworks/)?([^/]+)")


class GcpSession:
    def __init__(self, arguments: Arguments, question: Question, inquiry: Inquiry) -> None:
        self._inquiry, self._gcp = inquiry, Caller(arguments, inquiry)
        self._tpus = [machine for machine in question.types if Trait.TPU in machine.traits]
        self._types = [machine for machine in question.types if Trait.TPU not in machine.traits]
        project = self._gcp.project
        self._path = f"projects/{quote(project, ':')}"
        self._flag = f"--project {shlex.quote(project)}"
        self.who = Who(account=project, principal=self._gcp.principal)
        self.switches = [
            Switch(
                name=api, needed_by=by, is_on=True, fix=f"gcloud services enable {api} {self._flag}"
            )
            for api, by in _APIS
        ]
        try:
            inquiry.once(self._project)
        except HttpRefused as error:
            if error.status == 404:
                text = f"This login sees no project {project}."
                raise NoAnswer("denied", text, "gcloud projects list") from None
            if error.status == 401:
                raise

    def is_on(self, name: str) -> bool:
        """Each API is asked itself, which takes no right to Service Usage."""
        try:
            self._inquiry.once(self._project if name == _COMPUTE else self._tpu_zones)
        except HttpRefused as error:
            if _API_IS_OFF.intersection(error.codes):
                return False
            raise
        return True

    def global_quotas(self) -> tuple[AccountQuota, ...]:
        project = self._inquiry.once(self._project)
        filled(project.get("quotas", []), "compute.projects.get")
        return tuple(AccountQuota.of(listed, None) for listed in read_global_quotas(project))

    def access(self, region: str) -> Access:
        self._inquiry.start(self._policy)
        try:
            zones = self._zones(region)
        except HttpRefused as error:
            if {"notFound", "LOCATION_POLICY_VIOLATED"}.intersection(error.codes):
                return Access(is_open=False, text=f"{region} is not open to this project.")
            raise
        barred = locations.barred_zones(self._inquiry.once(self._policy), region, zones)
        if not barred:
            return Access(is_open=True)
        is_open = len(barred) < len(zones)
        return Access(
            is_open=is_open,
            barred_zones=tuple(barred),
            text=f"The location policy bars {', '.join(barred) if is_open else region}.",
            fix=f"gcloud org-policies describe gcp.resourceLocations --effective {self._flag}",
        )

    def default_network(self, region: str) -> Network:
        path = f"{self._path}/global/networks/default"
        network = self._inquiry.once(self._found, "compute.networks.get", path)
        if network is None:
            fix = f"gcloud compute networks create default --subnet-mode auto {self._flag}"
            return Network(is_usable=False, text="The project has no default network.", fix=fix)
        links = network.get("subnetworks", ())
        if network.get("autoCreateSubnetworks") is False:
            text = "The default network is in custom mode, so a VM must name its subnet."
        elif links and not any(f"/regions/{region}/" in link for link in links):
            text = f"The default network has no subnet in {region}."
        else:
            return Network(is_usable=True, text="the default network")
        return Network(is_usable=False, text=text, fix="List your subnets under gcp.regions.")

    def subnet(self, region: str, subnet: str) -> Network:
        link = _SUBNET.fullmatch(subnet)
        if not link or link[2] not in (None, region):
            return Network(is_usable=False, text=f"{subnet} is not a subnet of {region}.")
        project = link[1] or self._gcp.project
        path = f"projects/{quote(project, ':')}/regions/{region}/subnetworks/{quote(link[3])}"
        if (found := self._found("compute.subnetworks.get", path)) is None:
            fix = f"gcloud compute networks subnets list --project {shlex.quote(project)}"
            return Network(is_usable=False, text=f"{region} has no subnet {subnet}.", fix=fix)
        if (purpose := found.get("purpose", "PRIVATE")) not in ("PRIVATE", "PRIVATE_RFC_1918"):
            return Network(is_usable=False, text=f"{subnet} is kept for {purpose}, not for VMs.")
        return Network(is_usable=True, text=subnet)

    def quotas(self, region: str) -> tuple[AccountQuota, ...]:
        metrics = (family_quotas.CPUS, family_quotas.GPUS)
        for metric in metrics:
            self._inquiry.start(self._quota_info, metric)
        place = self._inquiry.once(self._region, region)
        filled(place.get("quotas", []), "compute.regions.get")
        found = list(read_quotas(place, self._types))
        known = {_subject(listed) for listed in found if listed.market != "spot"}
        for metric in metrics:
            with suppress(NoAnswer):
                info = self._inquiry.once(self._quota_info, metric)
                more = family_quotas.read_family_quotas(metric, info, region, self._types)
                found += [listed for listed in more if _subject(listed) not in known]
        return tuple(AccountQuota.of(listed, region) for listed in found)

    def offerings(self, region: str) -> Offerings:
        zones, once = self._zones(region), self._inquiry.once
        for zone in zones:
            self._inquiry.start(self._machine_types, zone)
        names = {zone: once(self._machine_types, zone) for zone in zones}
        sellers = {it: [zone for zone in zones if it.name in names[zone]] for it in self._types}
        hosts = {it: sellers.pop(it) for it in self._types if Trait.ATTACHED in it.traits}
        with suppress(NoAnswer):
            cards = once(self._most_cards) if hosts else {}
            sellers |= {
                it: [
                    at for at in found if it.accelerator_count <= cards.get((at, it.accelerator), 0)
                ]
                for it, found in hosts.items()
            }
        with suppress(NoAnswer):
            sellers |= dict(self._tpu_sellers(region)) if self._tpus else {}
        return Offerings(
            sold={it.key: tuple(found) for it, found in sellers.items() if found},
            withheld={it.key: "not offered to this project" for it in sellers if not sellers[it]},
        )

    def zone_names(self, _region: str) -> dict[str, str]:
        return {}

    def _project(self) -> Json:
        # The whole record has the project's metadata, where teams keep secrets.
        return self._gcp.ask("compute", "compute.projects.get", self._path, fields="name,quotas")

    def _region(self, region: str) -> Json:
        return self._gcp.ask("compute", "compute.regions.get", f"{self._path}/regions/{region}")

    def _zones(self, region: str) -> list[str]:
        links = filled(
            self._inquiry.once(self._region, region).get("zones", []), "compute.regions.get"
        )
        return sorted(link.rpartition("/")[2] for link in links)

    def _policy(self) -> Json:
        path, body = f"{self._path}:getEffectiveOrgPolicy", {"constraint": locations.CONSTRAINT}
        return self._gcp.ask("resource_manager", "orgpolicy.policy.get", path, body)

    def _quota_info(self, metric: str) -> Json:
        quota_id = f"{metric.replace('_', '-')}-per-project-region"
        path = f"{self._path}/locations/global/services/{_COMPUTE}/quotaInfos/{quota_id}"
        return self._gcp.ask("cloud_quotas", "cloudquotas.quotas.get", path)

    def _found(self, call: str, path: str) -> Json | None:
        try:
            found = self._gcp.ask("compute", call, path)
        except HttpRefused as error:
            if "notFound" in error.codes:
                return None
            raise
        filled(list(found), call)
        return found

    def _machine_types(self, zone: str) -> set[str]:
        call, path = "compute.machineTypes.list", f"{self._path}/zones/{zone}/machineTypes"
        pages = self._gcp.pages("compute", call, path, fields="items/name,nextPageToken")
        return set(filled([item["name"] for page in pages for item in page.get("items", ())], call))

    def _most_cards(self) -> dict[tuple[str, str | None], int]:
        """By zone and accelerator, how many one VM may have."""
        call, path = "compute.acceleratorTypes.list", f"{self._path}/aggregated/acceleratorTypes"
        most = "maximumCardsPerInstance"
        cards = {
            (scope.removeprefix("zones/"), ALIASES.get(card["name"])): card[most]
            for page in self._gcp.pages("compute", call, path)
            for scope, listed in page.get("items", {}).items()
            for card in listed.get("acceleratorTypes", ())
        }
        filled(list(cards), call)
        return cards

    def _tpu_zones(self) -> list[str]:
        pages = self._gcp.pages("tpu_v2", "tpu.locations.list", f"{self._path}/locations")
        return [place["locationId"] for page in pages for place in page.get("locations", ())]

    def _tpu_types(self, zone: str) -> set[str]:
        path = f"{self._path}/locations/{zone}/acceleratorTypes"
        pages = self._gcp.pages("tpu_v2", "tpu.acceleratortypes.list", path)
        return {f"tpu-{it['type']}" for page in pages for it in page.get("acceleratorTypes", ())}

    def _tpu_sellers(self, region: str) -> Iterator[tuple[MachineType, list[str]]]:
        everywhere = filled(self._inquiry.once(self._tpu_zones), "tpu.locations.list")
        zones = sorted(zone for zone in everywhere if zone.rpartition("-")[0] == region)
        for zone in zones:
            self._inquiry.start(self._tpu_types, zone)
        names = {zone: self._inquiry.once(self._tpu_types, zone) for zone in zones}
        if zones:
            filled(
                [name for listed in names.values() for name in listed], "tpu.acceleratortypes.list"
            )
        return ((it, [zone for zone in zones if it.name in names[zone]]) for it in self._tpus)


def _subject(listed: Listed) -> object:
    return listed.resource, listed.family, listed.accelerator
