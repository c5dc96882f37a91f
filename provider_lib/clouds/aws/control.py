"""Stops, starts and retypes an EC2 instance. Source: the EC2 API's reference."""

import time
from typing import Any

from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry, NoAnswer, Refused
from provider_lib.clouds.aws.login import Caller, filters
from provider_lib.clouds.aws.state import STOPPED
from provider_lib.clouds.control import STOPPED_LABEL, Power, Vm, awaited

_LOOKS_AT_A_STOPPED_ONE = 10


class AwsControl:
    def __init__(self, arguments: Arguments, inquiry: Inquiry) -> None:
        self._aws, self._inquiry = Caller(arguments, inquiry), inquiry
        self.account: str | None = self._aws.identity()["Account"]

    def power(self, vm: Vm) -> Power:
        instance = self._instance(vm)
        if instance["State"]["Name"] not in STOPPED:
            return Power(False)
        ours = filters({"resource-id": _card_of(instance), "key": STOPPED_LABEL})
        marks = self._aws.listed("ec2:DescribeTags", vm.region, "Tags", Filters=ours)
        return Power(True, on_purpose=bool(marks))

    def stop(self, vm: Vm) -> None:
        self._settled(vm)
        self._aws.ask("ec2:StopInstances", vm.region, InstanceIds=[vm.id])
        self._after(vm, "ec2:StopInstances", "running")

    def start(self, vm: Vm) -> None:
        if self._settled(vm)["State"]["Name"] == "running":
            return
        self._aws.ask("ec2:StartInstances", vm.region, InstanceIds=[vm.id])
        # EC2 may accept a start and only then find no room, and its answers may lag.
        for _ in range(_LOOKS_AT_A_STOPPED_ONE):
            if (instance := self._settled(vm))["State"]["Name"] == "running":
                return
            code = instance.get("StateReason", {}).get("Code", "")
            if "Insufficient" in code or code.endswith("InternalError"):
                raise Refused("unsupported", "ec2:StartInstances", code)
            time.sleep(1)
        raise NoAnswer("unsupported", "EC2 accepted the start, and the instance is still stopped.")

    def mark(self, vm: Vm, *, stopped: bool) -> None:
        """On its interface, since the providers would take a tag off the instance."""
        action = "ec2:CreateTags" if stopped else "ec2:DeleteTags"
        tag = {"Key": STOPPED_LABEL, "Value": "true"}
        self._aws.ask(action, vm.region, Resources=[_card_of(self._instance(vm))], Tags=[tag])

    def retype(self, vm: Vm, instance_type: str) -> None:
        self._settled(vm)
        wanted = {"InstanceId": vm.id, "InstanceType": {"Value": instance_type}}
        self._aws.ask("ec2:ModifyInstanceAttribute", vm.region, **wanted)

    def console(self, vm: Vm) -> str:
        try:
            answer = self._aws.ask("ec2:GetConsoleOutput", vm.region, InstanceId=vm.id, Latest=True)
        except Refused as error:
            if "UnsupportedOperation" not in error.codes:  # Xen has only what was last posted.
                raise
            answer = self._aws.ask("ec2:GetConsoleOutput", vm.region, InstanceId=vm.id)
        return answer.get("Output") or ""

    def _instance(self, vm: Vm) -> dict[str, Any]:
        answer = self._aws.ask("ec2:DescribeInstances", vm.region, InstanceIds=[vm.id])
        for launch in answer["Reservations"]:
            if launch["Instances"][0]["State"]["Name"] not in ("shutting-down", "terminated"):
                return launch["Instances"][0]
        raise NoAnswer("unsupported", f"{vm.id} is gone.", "vmfit up")

    def _settled(self, vm: Vm) -> dict[str, Any]:
        return self._after(vm, "The instance's change of state")

    def _after(self, vm: Vm, what: str, *earlier: str) -> dict[str, Any]:
        def look() -> dict[str, Any] | None:
            instance = self._instance(vm)
            is_on_its_way = instance["State"]["Name"] in ("pending", "stopping", *earlier)
            return None if is_on_its_way else instance

        return awaited(self._inquiry, what, look)


def _card_of(instance: dict[str, Any]) -> str:
    cards = instance["NetworkInterfaces"]
    return min(
        card["NetworkInterfaceId"] for card in cards if not card["Attachment"]["DeviceIndex"]
    )
