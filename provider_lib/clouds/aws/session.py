"""What an AWS account says of itself."""

from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from typing import Any

from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry, NoAnswer, Refused, filled
from provider_lib.clouds.aws.login import Caller, filters
from provider_lib.clouds.aws.quotas import group_of_family, read_quotas
from provider_lib.clouds.view import (
    Access,
    AccountQuota,
    Network,
    Offerings,
    Question,
    Switch,
    Unknown,
    Who,
)

# Source: the EC2 User Guide, "Service-linked role for Spot Instance requests".
_SPOT_ROLE = Switch(
    name="AWSServiceRoleForEC2Spot",
    needed_by="spot",
    is_on=True,
    fix="aws iam create-service-linked-role --aws-service-name spot.amazonaws.com",
    is_automatic=True,
)


class AwsSession:
    def __init__(self, arguments: Arguments, question: Question, inquiry: Inquiry) -> None:
        self._types, self._inquiry = question.types, inquiry
        self._aws = Caller(arguments, inquiry)
        caller = self._aws.identity()
        self.who = Who(account=caller["Account"], principal=caller["Arn"])
        self.switches = [_SPOT_ROLE]
        allowed = {*map(str, arguments.items("allowed_account_ids"))} or {self.who.account}
        forbidden = {*map(str, arguments.items("forbidden_account_ids"))}
        if self.who.account not in allowed - forbidden:
            arguments.doubt(f"The provider is set to refuse the account {self.who.account}.")

    def is_on(self, name: str) -> bool:
        try:
            return "Role" in self._aws.ask("iam:GetRole", self._aws.home, RoleName=name)
        except Refused as error:
            if "NoSuchEntity" in error.codes:
                return False
            raise

    def global_quotas(self) -> tuple[AccountQuota, ...]:
        return ()

    def access(self, region: str) -> Access:
        status = self._inquiry.once(self._opt_ins).get(region)
        if status is None:
            return Access(is_open=False, text=f"The account's partition has no {region}.")
        if status == "not-opted-in":
            fix = f"aws account enable-region --region-name {region}"
            return Access(is_open=False, text=f"The account has not opted in to {region}.", fix=fix)
        return Access(is_open=True)

    def default_network(self, region: str) -> Network:
        if not self._listed("ec2:DescribeVpcs", region, "Vpcs", {"is-default": "true"}):
            fix = f"aws ec2 create-default-vpc --region {region}"
            return Network(is_usable=False, text=f"{region} has no default VPC.", fix=fix)
        subnets = self._listed("ec2:DescribeSubnets", region, "Subnets", {"default-for-az": "true"})
        zones = sorted({subnet["AvailabilityZoneId"] for subnet in subnets if _has_room(subnet)})
        if zones:
            return Network(is_usable=True, zones=tuple(zones), text="the default VPC")
        return Network(
            is_usable=False,
            text=f"The default VPC of {region} has no default subnet with a free address.",
            fix=f"aws ec2 create-default-subnet --region {region} --availability-zone ZONE",
        )

    def subnet(self, region: str, subnet: str) -> Network:
        found = self._listed("ec2:DescribeSubnets", region, "Subnets", {"subnet-id": subnet})
        if not found:
            fix = f"aws ec2 describe-subnets --region {region}"
            return Network(is_usable=False, text=f"{region} has no subnet {subnet}.", fix=fix)
        zone = found[0]["AvailabilityZoneId"]
        if not _has_room(found[0]):
            return Network(is_usable=False, zones=(zone,), text=f"{subnet} has no free address.")
        return Network(is_usable=True, zones=(zone,), text=f"{subnet} in {zone}")

    def quotas(self, region: str) -> tuple[AccountQuota, ...]:
        self._require_open(region)
        self._inquiry.start(self._running_vcpus, region)
        action = "servicequotas:ListServiceQuotas"
        listing = self._aws.listed(action, region, "Quotas", ServiceCode="ec2", MaxResults=100)
        quotas = [AccountQuota.of(one, region) for one in read_quotas(listing, self._types)]
        filled(quotas, action)
        running = self._inquiry.answer(self._running_vcpus, region)
        if isinstance(running, Unknown):
            return tuple(quotas)
        return tuple(quota.model_copy(update={"used": _used(quota, running)}) for quota in quotas)

    def offerings(self, region: str) -> Offerings:
        action, zones = "ec2:DescribeInstanceTypeOfferings", defaultdict[str, list[str]](list)
        by_id = "availability-zone-id"
        offers = self._listed(action, region, "InstanceTypeOfferings", {}, LocationType=by_id)
        for offer in filled(offers, action):
            zones[offer["InstanceType"]].append(offer["Location"])
        sold = {it.key: tuple(sorted(zones[it.name])) for it in self._types if it.name in zones}
        withheld = {
            it.key: "not offered to this account" for it in self._types if it.key not in sold
        }
        return Offerings(sold=sold, withheld=withheld)

    def zone_names(self, region: str) -> dict[str, str]:
        self._require_open(region)
        zones = self._aws.ask("ec2:DescribeAvailabilityZones", region)["AvailabilityZones"]
        return {zone["ZoneId"]: zone["ZoneName"] for zone in zones}

    def _opt_ins(self) -> dict[str, str]:
        action = "ec2:DescribeRegions"
        regions = self._aws.listed(action, self._aws.home, "Regions", AllRegions=True)
        return {region["RegionName"]: region["OptInStatus"] for region in filled(regions, action)}

    def _require_open(self, region: str) -> None:
        """A region that is closed answers as if the login were bad."""
        access = self._inquiry.answer(self.access, region)
        if isinstance(access, Access) and not access.is_open:
            raise NoAnswer("unsupported", access.text, access.fix)

    def _listed(
        self, action: str, region: str, key: str, where: dict[str, str], **more: str
    ) -> list[Any]:
        self._require_open(region)
        return self._aws.listed(
            action, region, key, Filters=filters(where), MaxResults=1000, **more
        )

    def _running_vcpus(self, region: str) -> Counter[tuple[str, str]]:
        """By market and family. Dedicated Hosts and Capacity Blocks have quotas of their own."""
        running = {"instance-state-name": "running"}
        launches = self._listed("ec2:DescribeInstances", region, "Reservations", running)
        sizes = {machine.name: int(machine.vcpus or 0) for machine in self._types}
        vcpus = Counter[tuple[str, str]]()
        for vm in (vm for launch in launches for vm in launch["Instances"]):
            if vm.get("Placement", {}).get("Tenancy") != "host":
                name, cpu = vm["InstanceType"], vm.get("CpuOptions", {})
                own = cpu.get("CoreCount", 0) * cpu.get("ThreadsPerCore", 1)
                market = vm.get("InstanceLifecycle") or "on-demand"
                vcpus[market, name.partition(".")[0]] += own or sizes.get(name, 0)
        return vcpus


def _has_room(subnet: dict[str, Any]) -> bool:
    return subnet.get("AvailableIpAddressCount") != 0


def _used(quota: AccountQuota, running: Counter[tuple[str, str]]) -> float:
    def is_covered(family: str) -> bool:
        names = (family, group_of_family(family))
        return any(fnmatchcase(name, glob) for name in names for glob in quota.family)

    return float(
        sum(
            vcpus
            for (market, family), vcpus in running.items()
            if market == quota.market and is_covered(family)
        )
    )
