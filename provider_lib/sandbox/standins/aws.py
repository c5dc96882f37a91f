"""A stand-in for pulumi-aws 7."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

from provider_lib.sandbox.properties import UNKNOWN, dig, merged
from provider_lib.sandbox.standins import aws_errors, aws_lookups
from provider_lib.sandbox.standins.aws_lookups import key_arn, number_of, zone_id_of, zone_name_of
from provider_lib.sandbox.standins.base import (
    CloudError,
    DiskShape,
    Kind,
    StandIn,
    digest,
    private_ip,
    public_ip,
)
from provider_lib.sandbox.store import Properties, Resource

_ATTACHMENT = "aws:ec2/volumeAttachment:VolumeAttachment"
_TEMPLATE = "aws:ec2/launchTemplate:LaunchTemplate"
_VOLUME = "aws:ebs/volume:Volume"
_SNAPSHOT = "aws:ebs/snapshot:Snapshot"
_GROUP = "aws:autoscaling/group:Group"
_ADDRESS = "aws:ec2/eip:Eip"
_BOOT_KEY = "rootBlockDevice.kmsKeyId"
_RULE = Kind("sgr", replaced_by="securityGroupId")

# What replaces and what is computed: ForceNew and Computed in terraform-provider-aws 6.
_KINDS = {
    "aws:ec2/instance:Instance": Kind(
        "i",
        replaced_by="ami availabilityZone subnetId keyName associatePublicIpAddress privateIp"
        " securityGroups rootBlockDevice.encrypted rootBlockDevice.kmsKeyId ebsBlockDevices"
        " ephemeralBlockDevices instanceMarketOptions ebsOptimized networkInterfaces"
        " primaryNetworkInterface placementGroup launchTemplate.id launchTemplate.name"
        " launchTemplate.version tenancy",
        computed="ami availabilityZone subnetId keyName associatePublicIpAddress privateIp"
        " vpcSecurityGroupIds rootBlockDevice ebsBlockDevices ebsOptimized metadataOptions"
        " iamInstanceProfile placementGroup instanceMarketOptions monitoring tenancy"
        " userDataBase64 capacityReservationSpecification disableApiTermination"
        " instanceInitiatedShutdownBehavior",
        grows_only="rootBlockDevice.volumeSize",
        restarted_by="instanceType userData userDataBase64 capacityReservationSpecification",
        is_vm=True,
    ),
    _VOLUME: Kind(
        "vol",
        replaced_by="availabilityZone encrypted kmsKeyId snapshotId",
        computed="encrypted kmsKeyId iops throughput type size snapshotId",
        grows_only="size",
        guarded=True,
        exclusive=True,
    ),
    _SNAPSHOT: Kind("snap", replaced_by="volumeId description"),
    _ATTACHMENT: Kind("vai", replaced_by="deviceName volumeId instanceId"),
    "aws:ec2/securityGroup:SecurityGroup": Kind(
        "sg",
        "name",
        "description vpcId namePrefix",
        "vpcId",
        computed_blocks="ingress egress",
        guarded=True,
    ),
    "aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule": _RULE,
    "aws:vpc/securityGroupEgressRule:SecurityGroupEgressRule": _RULE,
    "aws:ec2/keyPair:KeyPair": Kind("key", "keyName", "publicKey keyNamePrefix"),
    "aws:ec2/placementGroup:PlacementGroup": Kind("pg", "name", "strategy", guarded=True),
    "aws:ec2/vpc:Vpc": Kind("vpc", replaced_by="cidrBlock", guarded=True),
    "aws:ec2/subnet:Subnet": Kind(
        "subnet", replaced_by="vpcId cidrBlock availabilityZone availabilityZoneId", guarded=True
    ),
    "aws:ec2/networkInterface:NetworkInterface": Kind(
        "eni", replaced_by="subnetId interfaceType", guarded=True, exclusive=True
    ),
    "aws:ec2/capacityReservation:CapacityReservation": Kind(
        "cr", replaced_by="instanceType availabilityZone"
    ),
    _ADDRESS: Kind("eipalloc", replaced_by="domain"),
    _TEMPLATE: Kind(
        "lt", "name", "namePrefix", "metadataOptions blockDeviceMappings.ebs.throughput"
    ),
    _GROUP: Kind(
        "asg", "name", "namePrefix", "desiredCapacity availabilityZones vpcZoneIdentifiers"
    ),
}
_FAILED_LAUNCHES = ("stockout", "unoffered", "quota")
_NAMED_BY_USER = ("key", "pg", "asg")


class Aws(StandIn):
    cloud = "aws"
    package = "aws"
    account_setting = "profile"
    account_variable = "AWS_PROFILE"
    type_field = "instanceType"
    place_fields = ("region",)
    label_fields = ("tags", "volumeTags", "description", "rootBlockDevice.tags")
    errors = aws_errors.ERRORS
    functions: ClassVar[Mapping[str, Callable[..., Properties]]] = aws_lookups.FUNCTIONS
    disks = DiskShape(
        disk_type=_VOLUME,
        size="size",
        speed_fields="type iops throughput",
        key="kmsKeyId",
        snapshot="snapshotId",
        snapshot_type=_SNAPSHOT,
        source="volumeId",
        snapshot_size="volumeSize",
        started="startTime",
        snapshot_of=lambda disk, _: {"volumeId": disk.id, "region": disk.region},
        labels="tags",
        is_listed_by_region=True,
        forgets_attachments=True,
    )

    def own_account(self) -> str:
        return aws_lookups.account_of(self)

    def kind(self, token: str) -> Kind:
        return _KINDS.get(token) or Kind(
            token.rpartition(":")[2].lower(), "name", is_modelled=False
        )

    def locate(self, resource: Resource) -> None:
        inputs = resource.inputs
        resource.account = resource.account or aws_lookups.account_of(self)
        if resource.type.startswith("aws:iam/"):
            return
        resource.region = region = resource.region or aws_lookups.region_of(self, inputs)
        launch = self._template_of(resource) | inputs
        resource.zone = resource.zone or launch.get("availabilityZoneId")
        if zone_name := launch.get("availabilityZone"):
            resource.zone = zone_id_of(region, zone_name)
        if not resource.zone and (anchor := self._subnet_of(resource) or self._host_of(resource)):
            resource.zone = anchor.zone
        if resource.is_vm:
            resource.zone = resource.zone or self._zone_on_trust(resource, launch)
            resource.instance_type = launch.get("instanceType")
            resource.spot = dig(launch, "instanceMarketOptions.marketType") == "spot"

    def previewed(self, token: str, properties: Properties) -> Properties:
        """The provider marks a template's version as unknown whatever changes in it."""
        return properties | {"latestVersion": UNKNOWN} if token == _TEMPLATE else properties

    def new_id(self, resource: Resource) -> str:
        kind = self.kind(resource.type)
        if resource.type == _ATTACHMENT:
            return "{deviceName}:{volumeId}:{instanceId}".format_map(resource.inputs)
        if kind.noun in _NAMED_BY_USER and kind.name_field in resource.inputs:
            return resource.inputs[kind.name_field]
        return f"{kind.noun}-0{digest(resource.serial, 16)}"

    def handles(self, resource: Resource) -> list[str]:
        noun = self.kind(resource.type).noun
        if noun in _NAMED_BY_USER:
            return [f"{resource.region}/{noun}/{resource.id}"]
        if noun == "sg" and "name" in resource.inputs:
            network = resource.inputs.get("vpcId", resource.region)
            return [resource.id, f"{network}/{resource.inputs['name']}"]
        return [resource.id, resource.outputs["arn"]]

    def references(self, resource: Resource) -> Iterator[str]:
        yield from super().references(resource)
        if group := resource.inputs.get("placementGroup"):
            yield f"{resource.region}/pg/{group}"
        # An instance that is up needs its key pair no longer.
        is_new = resource.is_vm and not self.store.find(resource.id)
        if is_new and (key := resource.inputs.get("keyName")):
            yield f"{resource.region}/key/{key}"

    def find(self, token: str, resource_id: str, state: Properties) -> Resource | None:
        resource_id, _, region = resource_id.partition("@")
        region = region or state.get("region") or self.config.get("region")
        noun = self.kind(token).noun
        handle = f"{region}/{noun}/{resource_id}" if noun in _NAMED_BY_USER else resource_id
        found = super().find(token, handle, state)
        is_in_reach = found and (found.built_in or found.account == aws_lookups.account_of(self))
        return found if found and is_in_reach and found.region in (None, region) else None

    def diff(
        self, token: str, old: Properties, new: Properties, live: Properties
    ) -> dict[str, bool]:
        changes = super().diff(token, old, new, live)
        if new.get("userDataReplaceOnChange") and "userData" in changes:
            changes["userData"] = True
        # The provider compares with what it has read back, not with what it was last given.
        if key := dig(new, _BOOT_KEY):
            changes.pop(_BOOT_KEY, None)
            changes |= {_BOOT_KEY: True} if key != dig(live, _BOOT_KEY) else {}
        if token != _TEMPLATE and _is_in_a_block(new) and "instanceMarketOptions" not in old:
            changes["instanceMarketOptions.marketType"] = True
        return changes

    def computed_outputs(self, resource: Resource) -> Properties:
        service, noun = re.split("[:/]", resource.type)[1], self.kind(resource.type).noun
        number = number_of(self, resource.account)
        outputs: Properties = {
            "arn": f"arn:aws:{service}:{resource.region or ''}:{number}:{noun}/{resource.id}",
            "region": resource.region,
        }
        if resource.type == _ADDRESS:
            outputs["publicIp"] = public_ip(resource)
        if "namePrefix" in resource.inputs:
            outputs["name"] = resource.inputs["namePrefix"] + digest(resource.serial, 26)
        if resource.region and resource.zone:
            outputs["availabilityZone"] = zone_name_of(resource.region, resource.zone)
        if noun == "subnet":
            outputs["availabilityZoneId"] = resource.zone
        if resource.type == _TEMPLATE:
            outputs["latestVersion"] = self._version_of(resource)
        if key := resource.inputs.get("kmsKeyId"):
            outputs["kmsKeyId"] = key_arn(resource.region or "", number, key)
        if resource.is_vm:
            public = self._has_public_ip(resource) and not resource.stopped
            outputs |= {
                "instanceType": resource.instance_type,
                "instanceState": "stopped" if resource.stopped else "running",
                "instanceLifecycle": "spot" if resource.spot else "",
                "associatePublicIpAddress": public,
                "sourceDestCheck": resource.inputs.get("sourceDestCheck", True),
                "privateIp": private_ip(resource),
                "publicIp": public_ip(resource) if public else "",
                "primaryNetworkInterfaceId": f"eni-0{digest(resource.id, 16)}",
                "rootBlockDevice": {"volumeId": f"vol-0{digest(resource.id, 16)}"},
            }
            # EC2 reads an alias or a bare id back as an ARN (terraform-provider-aws issue 13860).
            if key := dig(resource.inputs, _BOOT_KEY):
                outputs["rootBlockDevice"]["kmsKeyId"] = key_arn(resource.region or "", number, key)
        return outputs

    def live_inputs(self, resource: Resource) -> Properties:
        inputs, read = resource.inputs, resource.outputs
        names = ("associatePublicIpAddress", "kmsKeyId")
        inputs = inputs | {name: read[name] for name in names if name in inputs and name in read}
        if dig(inputs, _BOOT_KEY):
            inputs = merged(inputs, {"rootBlockDevice": {"kmsKeyId": dig(read, _BOOT_KEY)}})
        # Until PR 48701 the provider reads back no market but spot (resourceInstanceFlatten).
        if resource.is_vm and _is_in_a_block(inputs):
            del inputs["instanceMarketOptions"]
        return inputs

    def restarts(self, before: Resource, resource: Resource) -> bool:
        """The provider's modifyInstanceAttributeWithStopStart starts even one that was stopped."""
        return super().restarts(replace(before, stopped=False), resource)

    def update(self, before: Resource, resource: Resource) -> Resource:
        if resource.stopped and self.restarts(before, resource):
            resource.stopped = False
            resource.outputs = merged(resource.inputs, self.computed_outputs(resource))
        return super().update(before, resource)

    def delete(self, resource: Resource) -> None:
        """DetachVolume's own page warns that a mounted volume may stay busy for ever."""
        inputs = resource.inputs
        if resource.type == _ATTACHMENT and (vm := self._host_of(resource)):
            is_mounted = f"{inputs['deviceName']} " in vm.inputs.get("userData", "")
            if inputs.get("skipDestroy"):
                return
            if inputs.get("stopInstanceBeforeDetaching"):
                self._check_it_can_stop(vm)
                self.save(self.revised(replace(vm, stopped=True), vm.inputs))
            elif is_mounted and not (vm.stopped or inputs.get("forceDetach")):
                raise CloudError(aws_errors.STUCK.format_map(inputs))
        super().delete(resource)

    def is_awaited(self, resource: Resource) -> bool:
        """The provider's resourceEBSVolumeDelete tries again on VolumeInUse."""
        return resource.type == _VOLUME and bool(self.store.users_of(resource))

    def after_fault(self, kind: str, resource: Resource, operation: str) -> bool:
        """A group exists before it launches anything, so a failed launch leaves it."""
        if (resource.type, operation) != (_GROUP, "create") or kind not in _FAILED_LAUNCHES:
            return False
        if not resource.id:
            self.create(resource)
        return True

    def error(self, kind: str, resource: Resource, operation: str, other: str = "") -> CloudError:
        error = super().error(kind, resource, operation, other)
        if resource.type != _GROUP or kind not in _FAILED_LAUNCHES:
            return error
        # An activity has the words of EC2's error, and no code.
        words = str(error).partition("api error ")[2].partition(": ")[2]
        cause = f"scaling activity (0): Failed: {words} Launching EC2 instance failed."
        if resource.inputs.get("ignoreFailedScalingActivities"):
            cause = aws_errors.GROUP_TIMEOUT.format(count=resource.inputs.get("desiredCapacity"))
        return CloudError(aws_errors.GROUP_WAIT.format(name=resource.inputs.get("name")) + cause)

    def validate(self, resource: Resource, before: Resource | None) -> None:
        super().validate(resource, before)
        if before and before.spot and before.instance_type != resource.instance_type:
            raise self.error("spot resize", resource, "update")
        if before and self.restarts(before, resource):
            self._check_it_can_stop(before)
        if resource.is_vm and not before:
            self._check_launch(resource)
        if subnet := self._subnet_of(resource):
            groups = map(self.store.find, resource.inputs.get("vpcSecurityGroupIds", ()))
            default = aws_lookups.default_vpc_id(subnet.region or "")
            networks = {group.inputs.get("vpcId", default) for group in groups if group}
            if networks - {subnet.inputs.get("vpcId")}:
                raise self.error("network", resource, "create", subnet.id)

    def remnants(self, resource: Resource) -> list[Resource]:
        users = self.store.users_of(resource) if resource.is_vm else []
        return [user for user in users if user.type == _ATTACHMENT]

    def variant(self, kind: str, resource: Resource) -> str:
        return f"spot {kind}" if resource.spot else kind

    def error_facts(self, resource: Resource) -> Mapping[str, str]:
        region = resource.region or ""
        return {"zone_name": zone_name_of(region, resource.zone) if resource.zone else region}

    def wrap(self, text: str, operation: str, resource: Resource) -> str:
        status, _, message = text.partition(" ")
        noun = resource.type.rpartition(":")[2]
        doing, action = aws_errors.ACTIONS[operation]
        action = action if resource.is_vm else operation.title() + noun
        retried = " exceeded maximum number of attempts, 2," if status >= "500" else ""
        return (
            f"{doing} EC2 {noun}: operation error EC2: {action},{retried} https response error"
            f" StatusCode: {status}, RequestID: 00000000-0000-0000-0000-000000000000,"
            f" api error {message}"
        )

    def _check_launch(self, vm: Resource) -> None:
        inputs = vm.inputs
        if inputs.get("placementGroup") and _stops_when_reclaimed(inputs):
            raise self.error("stopping spot in a group", vm, "create")
        has_groups = inputs.get("vpcSecurityGroupIds") and not inputs.get("subnetId")
        if has_groups and self._template_of(vm).get("networkInterfaces"):
            raise self.error("groups beside a card", vm, "create")
        if "/" in (profile := inputs.get("iamInstanceProfile", "")):
            raise self.error("profile", vm, "create", profile)

    def _check_it_can_stop(self, vm: Resource) -> None:
        if vm.spot and not _stops_when_reclaimed(vm.inputs):
            raise self.error("spot stop", vm, "update")

    def _has_public_ip(self, vm: Resource) -> bool:
        """The provider sends the flag only beside a subnet, and a default subnet gives one."""
        if card := dig(self._template_of(vm), "networkInterfaces.0"):
            return card.get("associatePublicIpAddress") != "false"
        return "subnetId" not in vm.inputs or vm.inputs.get("associatePublicIpAddress", True)

    def _version_of(self, template: Resource) -> int:
        """New tags make no new version (the provider's resourceLaunchTemplateUpdate)."""
        before, untagged = self.store.find(template.id), {"tags": None}
        is_same = before and before.inputs | untagged == template.inputs | untagged
        return template.outputs.get("latestVersion", 0) + (not is_same)

    def _template_of(self, resource: Resource) -> Properties:
        template = self.store.find(dig(resource.inputs, "launchTemplate.id", ""))
        return template.inputs if template and resource.is_vm else {}

    def _subnet_of(self, resource: Resource) -> Resource | None:
        launch = self._template_of(resource) | resource.inputs
        subnet_id = launch.get("subnetId") or dig(launch, "networkInterfaces.0.subnetId", "")
        return self.store.find(subnet_id)

    def _host_of(self, resource: Resource) -> Resource | None:
        card = dig(resource.inputs, "primaryNetworkInterface.networkInterfaceId", "")
        return self.store.find(resource.inputs.get("instanceId") or card)

    def _zone_on_trust(self, resource: Resource, launch: Properties) -> str | None:
        """AWS picks a zone when nothing fixes it. That of a subnet we never saw is unknown."""
        return None if "subnetId" in launch else aws_lookups.zone_ids(resource.region or "")[0]


def _stops_when_reclaimed(inputs: Properties) -> bool:
    return dig(inputs, "instanceMarketOptions.spotOptions.instanceInterruptionBehavior") == "stop"


def _is_in_a_block(inputs: Properties) -> bool:
    return dig(inputs, "instanceMarketOptions.marketType") == "capacity-block"


STAND_IN = Aws
