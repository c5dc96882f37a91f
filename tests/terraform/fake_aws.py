"""moto, mended where it differs from EC2 in ways that the real provider notices."""

import base64
import copy
import io
import threading
import zlib
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from moto.autoscaling.models import autoscaling_backends
from moto.core import DEFAULT_ACCOUNT_ID
from moto.core.model_instances import reset_model_data
from moto.core.utils import utcnow
from moto.ec2.models import ec2_backends
from moto.ec2.models.elastic_block_store import EBSBackend
from moto.ec2.models.instances import Instance
from moto.ec2.models.launch_templates import LaunchTemplateBackend, LaunchTemplateVersion
from moto.ec2.responses import instances as instance_responses
from moto.ec2.responses.instances import InstanceResponse
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.ssm.models import SimpleSystemManagerBackend
from werkzeug import Response

from provider_lib.sandbox.standins.aws_lookups import key_arn
from tests.terraform import fake_aws_groups

UBUNTU_AMI = "ami-785db401"
_AMAZON_LINUX = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
_SPOT_REQUESTS = {}


class FakeAws:
    def __init__(self):
        self.refusals = {}
        """By zone id, the (status, code, message) with which every launch there is refused."""
        self.launches = []
        """The zone id of each RunInstances call."""
        self.unstartable = set()
        """The types that are out of stock for a stopped instance."""
        self.stillborn = set()
        """The zone ids where a launch is accepted, and the instance then terminates."""
        self.barren_groups = 0
        """So many of the groups that are made first fail their launches."""
        self.forced_off = []
        """The volumes that were detached by force."""
        self.snapshots_too_soon = 0
        """So many are refused for coming within 15 seconds of the last."""
        self._groups_made = 0
        self._placement_groups = {}
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.app = _once_and_in_turn(self._app)

    def ec2(self, region="us-east-1"):
        """moto's own model of a region."""
        return ec2_backends[DEFAULT_ACCOUNT_ID][region]

    def instances(self, region="us-east-1"):
        return [vm for vm in self.ec2(region).all_instances() if vm.state != "terminated"]

    def _app(self, environ, start_response):
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        environ["wsgi.input"] = io.BytesIO(body)
        call = dict(parse_qsl(body.decode()))
        action, region = call.get("Action", ""), environ["HTTP_AUTHORIZATION"].split("/")[2]
        if refusal := self._refusal(call, region):
            return refusal(environ, start_response)
        if action == "RunInstances":
            zone = self._zone_id(call, region)
            self.launches.append(zone)
            if zone in self.refusals:
                return _error(*self.refusals[zone])(environ, start_response)
            if zone in self.stillborn:
                return self._accept_and_fail(region, environ)(environ, start_response)
        return (self._beyond_moto(call) or self._moto)(environ, start_response)

    def _refusal(self, call, region):
        """What EC2 and Auto Scaling refuse, and moto does not."""
        action, vm_id = call.get("Action"), call.get("InstanceId") or call.get("InstanceId.1")
        if action == "DetachVolume" and call.get("Force") == "true":
            self.forced_off.append(call["VolumeId"])
        elif action == "DetachVolume":
            # By DetachVolume's page it stays busy, which would keep a test five minutes.
            vm = self.ec2(region).get_instance(vm_id)
            if vm.state == "running" and f"{call['Device']} " in _user_data_of(vm):
                return _error(400, "VolumeInUse", f"{call['VolumeId']} is mounted, and is busy.")
        if action == "CreateSnapshot" and self.snapshots_too_soon:
            self.snapshots_too_soon -= 1
            return _error(400, "SnapshotCreationPerVolumeRateExceeded", "The rate is exceeded.")
        if action == "StopInstances":
            # cattle-ops/terraform-aws-gitlab-runner discussion 1049.
            request = _SPOT_REQUESTS.get(vm_id.replace("i-", "sir-"), "")
            if "one-time" in request:
                return _error(400, "UnsupportedOperation", "You can't stop the Spot Instance.")
        if action == "StartInstances":
            # EC2's user guide, "Troubleshoot instance launch issues", has this for a restart too.
            vm = self.ec2(region).get_instance(vm_id)
            if vm.instance_type in self.unstartable:
                return _error(500, "InsufficientInstanceCapacity", "Insufficient capacity.")
        if action == "CreateAutoScalingGroup":
            groups = autoscaling_backends[DEFAULT_ACCOUNT_ID][region].autoscaling_groups
            if call["AutoScalingGroupName"] in groups:
                error = _elements(Code="AlreadyExists", Message="That name already exists.")
                return Response(f"<ErrorResponse><Error>{error}</Error></ErrorResponse>", 400)
            self._groups_made += 1
        if action == "DescribeScalingActivities" and self._groups_made <= self.barren_groups > 0:
            return _answer(action, _failed_activity())
        return None

    def _accept_and_fail(self, region, environ):
        """Source: EC2's user guide, "Instance terminates immediately"."""
        earlier = self.instances(region)
        answer = Response.from_app(self._moto, environ, buffered=True)
        (vm,) = (one for one in self.instances(region) if one not in earlier)
        vm._state.name, vm._state.code = "shutting-down", 32
        vm.state_reason.code = "Server.InsufficientInstanceCapacity"
        vm.state_reason.message = f"{vm.state_reason.code}: Insufficient capacity."
        return answer

    def _beyond_moto(self, call):
        """moto has no placement groups, and makes no spot request for a launch."""
        action = call.get("Action")
        if action == "DescribeRegions" and "AllRegions" not in call:
            # moto takes seconds to load a region, so the account has only those that are in use.
            in_use = ec2_backends[DEFAULT_ACCOUNT_ID].keys() | {"us-east-1"}
            items = (f"<item>{_elements(regionName=name)}</item>" for name in in_use)
            return _answer(action, f"<regionInfo>{''.join(items)}</regionInfo>")
        if action == "CreatePlacementGroup":
            group = self._placement_groups[call["GroupName"]] = _placement_group(call)
            return _answer(action, f"<placementGroup>{group}</placementGroup>")
        if action == "DescribePlacementGroups":
            if not (group := self._placement_groups.get(call["GroupName.1"])):
                return _error(400, "InvalidPlacementGroup.Unknown", "The group is unknown.")
            return _answer(action, f"<placementGroupSet><item>{group}</item></placementGroupSet>")
        if action == "DeletePlacementGroup":
            del self._placement_groups[call["GroupName"]]
            return _answer(action, "<return>true</return>")
        if action == "DescribeSpotInstanceRequests":
            request = _SPOT_REQUESTS[call["SpotInstanceRequestId.1"]]
            item = f"<item>{request}<status><code>fulfilled</code></status></item>"
            return _answer(action, f"<spotInstanceRequestSet>{item}</spotInstanceRequestSet>")
        if action == "CancelSpotInstanceRequests":
            return _answer(action, "<spotInstanceRequestSet/>")
        return None

    def _zone_id(self, call, region):
        name = call.get("Placement.AvailabilityZone")
        if subnet := call.get("SubnetId") or call.get("NetworkInterface.1.SubnetId"):
            name = self.ec2(region).get_subnet(subnet).availability_zone
        return self.ec2(region).get_zone_by_name(name).zone_id if name else None


def _once_and_in_turn(app):
    """moto is not thread-safe, and on a busy machine a client may lose an answer and ask again.

    Either would fail a create as a duplicate. So calls take turns, and the retry of one that
    succeeded, which the SDKs send under the same id, gets the same answer.
    """
    turn, succeeded = threading.Lock(), {}

    def serve(environ, start_response):
        call_id = environ.get("HTTP_AMZ_SDK_INVOCATION_ID")
        with turn:
            answer = succeeded.get(call_id) or Response.from_app(app, environ, buffered=True)
            if call_id and answer.status_code < 300:
                succeeded[call_id] = answer
        return answer(environ, start_response)

    return serve


def _user_data_of(vm):
    return base64.b64decode(str(vm.user_data or "")).decode()


def _failed_activity():
    """Source: the Auto Scaling guide's page on launch failures."""
    activity = _elements(
        ActivityId="1",
        StartTime="9999-01-01T00:00:00Z",
        Progress="100",
        StatusCode="Failed",
        StatusMessage="We currently do not have sufficient stock. Launching EC2 instance failed.",
    )
    activities = f"<Activities><member>{activity}</member></Activities>"
    return f"<DescribeScalingActivitiesResult>{activities}</DescribeScalingActivitiesResult>"


def _elements(**texts):
    return "".join(f"<{name}>{escape(text)}</{name}>" for name, text in texts.items())


def _placement_group(call):
    keys = (name for name in call if name.startswith("TagSpecification.") and name.endswith(".Key"))
    tags = (_elements(key=call[key], value=call[key.replace(".Key", ".Value")]) for key in keys)
    name = call["GroupName"]
    group = _elements(
        groupName=name,
        groupId=f"pg-{zlib.crc32(name.encode()):017x}",
        strategy=call["Strategy"],
        state="available",
    )
    return f"{group}<tagSet>{''.join(f'<item>{tag}</item>' for tag in tags)}</tagSet>"


def _answer(action, content):
    return Response(f"<{action}Response>{content}</{action}Response>")


def _error(status, code, message):
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Response(
        f"<Response><Errors>{error}</Errors><RequestID>1</RequestID></Response>", status
    )


@contextmanager
def mended_moto():
    with ExitStack() as mends:
        mends.enter_context(patch.object(InstanceResponse, "run_instances", _run_instances))
        mends.enter_context(patch.object(SimpleSystemManagerBackend, "get_parameter", _parameter))
        mends.enter_context(
            patch.object(LaunchTemplateBackend, "create_launch_template", _template)
        )
        mends.enter_context(patch.object(EBSBackend, "create_volume", _create_volume))
        mends.enter_context(patch.object(instance_responses, "parse_user_data", _user_data))
        mends.enter_context(patch.object(LaunchTemplateVersion, "user_data", _template_user_data))
        mends.enter_context(patch.object(Instance, "start", _start))
        mends.enter_context(fake_aws_groups.mends())
        mends.callback(_SPOT_REQUESTS.clear)
        mends.callback(reset_model_data)
        mends.callback(ec2_backends.reset)
        yield


_moto_run_instances = InstanceResponse.run_instances
_moto_template = LaunchTemplateBackend.create_launch_template
_moto_create_volume = EBSBackend.create_volume
_moto_start = Instance.start
_moto_user_data = instance_responses.parse_user_data
_moto_parameter = SimpleSystemManagerBackend.get_parameter


def _run_instances(self):
    """moto drops a root disk's type and speed, and the groups sent on an interface."""
    backend = self.ec2_backend
    disks = [mapping.get("Ebs", {}) for mapping in self._get_param("BlockDeviceMappings", [])]
    types = [disk.pop("VolumeType", None) for disk in disks]
    result = _moto_run_instances(self)
    for vm in result.result.instances:
        for (_, device), disk, kind in zip(vm.get_block_device_mapping, disks, types, strict=False):
            volume = backend.get_volume(device.volume_id)
            volume.volume_type = kind or volume.volume_type
            volume.iops, volume.throughput = disk.get("Iops"), disk.get("Throughput")
        vm.security_groups = vm.security_groups or vm.nics[0].group_set
        vm.placement.group_name = self._get_param("Placement.GroupName", "")
        vm.capacity_reservation_specification = self._get_param("CapacityReservationSpecification")
        market = self._get_param("InstanceMarketOptions") or {}
        # Source: InstanceLifecycle in the EC2 API's Instance.
        vm.lifecycle = market.get("MarketType")
        if vm.lifecycle == "spot":
            _request_spot(vm, market.get("SpotOptions", {}))
    return result


def _start(self):
    """Source: LaunchTime in the EC2 API's Instance, which is when it was last launched."""
    if self.state != "running":
        self.launch_time = utcnow()
    return _moto_start(self)


def _user_data(sent):
    """moto decodes that of ModifyInstanceAttribute twice."""
    return _moto_user_data(base64.b64encode(sent).decode() if isinstance(sent, bytes) else sent)


@property
def _template_user_data(self):
    """moto parses only that of a template's first version."""
    sent = self.data.get("UserData")
    return _moto_user_data(str(sent)) if sent else None


def _create_volume(self, *arguments, **named):
    """EC2 reads an alias or a bare id back as an ARN (terraform-provider-aws issue 13860)."""
    volume = _moto_create_volume(self, *arguments, **named)
    if volume.kms_key_id:
        volume.kms_key_id = key_arn(self.region_name, self.account_id, volume.kms_key_id)
    return volume


def _request_spot(vm, options):
    vm.spot_instance_request_id = vm.id.replace("i-", "sir-")
    _SPOT_REQUESTS[vm.spot_instance_request_id] = _elements(
        spotInstanceRequestId=vm.spot_instance_request_id,
        instanceId=vm.id,
        state="active",
        type=options.get("SpotInstanceType", "one-time"),
        instanceInterruptionBehavior=options.get("InstanceInterruptionBehavior", "terminate"),
    )


def _template(self, name, description, data, own_tags):
    """moto adds a template's own tags to those that it gives to what it launches."""
    if own_tags:
        del data["TagSpecifications"][-len(own_tags) :]
    return _moto_template(self, name, description, data, own_tags)


def _parameter(self, name):
    """moto lacks most public image parameters, so each stands for another of its own images."""
    if not name.startswith("/aws/service/"):
        return _moto_parameter(self, name)
    images = sorted(ec2_backends[self.account_id][self.region_name].amis)
    parameter = copy.copy(_moto_parameter(self, _AMAZON_LINUX))
    parameter.name, parameter.value = name, images[zlib.crc32(name.encode()) % len(images)]
    return parameter
