"""The rights that each cloud asks of a request, worked out from the request alone.

It imports nothing of vmfit. Sources: AWS's Service Authorization Reference, the "IAM permissions"
of each method and field of Compute Engine's REST reference, and Azure's provider operations.
"""

import io
import json
import re
from urllib.parse import parse_qsl

from werkzeug import Request


def request_of(environ):
    """Leaves the body for the application to read."""
    body = Request(environ, populate_request=False).get_data()
    environ["wsgi.input"], environ["CONTENT_LENGTH"] = io.BytesIO(body), str(len(body))
    environ.pop("HTTP_TRANSFER_ENCODING", None)
    return Request(environ | {"wsgi.input": io.BytesIO(body)}, populate_request=False)


def recording(cloud, app, used):
    """`app`, adding to the set `used` the rights that its requests take."""

    def recorded(environ, start_response):
        used.update(rights_of(cloud, request_of(environ)))
        return app(environ, start_response)

    return recorded


def granted_by(document):
    """The rights in an AWS policy, a GCP role or an Azure role."""
    stated = (action for it in document.get("Statement", ()) for action in it["Action"])
    return {*stated, *document.get("includedPermissions", ()), *document.get("Actions", ())}


def uncovered(used, document):
    fold = str.lower if "Actions" in document else str
    return sorted(set(used) - set(map(fold, granted_by(document))))


def rights_of(cloud, request):
    """That of the call itself comes first, and then those of what its body names."""
    return list({"aws": _aws, "gcp": _gcp, "azure": _azure}[cloud](request))


def _aws(request):
    form = dict(parse_qsl(request.get_data(as_text=True)))
    scope = request.headers.get("Authorization", "///sts").split("/")
    action = form.get("Action") or request.headers.get("X-Amz-Target", "").partition(".")[2]
    yield f"{scope[3]}:{action}"
    if any(name.startswith("TagSpecification.") for name in form):
        yield "ec2:CreateTags"
    if any("IamInstanceProfile" in name for name in form):
        yield "iam:PassRole"
    if any(value.startswith("resolve:ssm:") for value in form.values()):
        yield "ssm:GetParameters"
    if action in ("CreateAutoScalingGroup", "UpdateAutoScalingGroup"):
        yield from ("ec2:RunInstances", "ec2:CreateTags")


_OTHER_GOOGLE_APIS = {
    r":getEffectiveOrgPolicy$": "orgpolicy.policy.get",
    r":generateAccessToken$": "iam.serviceAccounts.getAccessToken",
    r"/quotaInfos/": "cloudquotas.quotas.get",
    r"/locations$": "tpu.locations.list",
    r"/locations/.*/acceleratorTypes$": "tpu.acceleratortypes.list",
}
_COMPUTE_PATH = re.compile(
    r"/compute/\w+/projects/([^/]+)(?:/(?:(zone|region)s/[^/]+|(global|aggregated)))?(?:/(.*))?"
)
_GROUP_ACTIONS = {"listManagedInstances": "get", "listPerInstanceConfigs": "get"}
_INSTANCE_FIELDS = {
    "labels": ["compute.instances.setLabels"],
    "metadata": ["compute.instances.setMetadata"],
    "tags": ["compute.instances.setTags"],
    "serviceAccounts": ["compute.instances.setServiceAccount", "iam.serviceAccounts.actAs"],
    "resourcePolicies": ["compute.resourcePolicies.use"],
}


def _gcp(request):
    if other := [it for path, it in _OTHER_GOOGLE_APIS.items() if re.search(path, request.path)]:
        yield from other
    elif found := _COMPUTE_PATH.fullmatch(request.path):
        project, place, everywhere, rest = found.groups()
        if not rest:
            yield f"compute.{place or 'project'}s.get"
        elif not project.startswith("ubuntu-os-"):  # Anyone may read a public image.
            yield from _compute(request, place or everywhere, *rest.split("/"))


def _compute(request, place, collection, name=None, action=None):
    body = request.get_json(force=True, silent=True) or {}
    verb = {"GET": "get" if name else "list", "POST": "create", "DELETE": "delete"}
    verb = action or verb.get(request.method, "update")
    if collection == "operations":
        collection, verb = f"{place}Operations", "get"
    elif collection == "images" and name == "family":
        verb = "getFromFamily"
    elif action == "serialPort":
        verb = "getSerialPortOutput"
    elif collection == "instanceGroupManagers" and action:
        verb = _GROUP_ACTIONS.get(action, "update")
    yield f"compute.{collection}.{verb}"
    if collection == "firewalls" and verb != "get":
        yield "compute.networks.updatePolicy"
    if verb == "attachDisk":
        yield "compute.disks.use"
    if (collection, verb) == ("disks", "create") and body.get("labels"):
        yield "compute.disks.setLabels"
    if (collection, verb) == ("disks", "create") and body.get("sourceSnapshot"):
        yield "compute.snapshots.useReadOnly"
    if (collection, verb) == ("snapshots", "create"):
        yield from ("compute.disks.createSnapshot", "compute.snapshots.setLabels")
    if (collection, verb) == ("instanceGroupManagers", "create"):
        yield from ("compute.instanceTemplates.useReadOnly", "compute.instances.create")
    if collection in ("instances", "instanceTemplates") and verb == "create":
        yield from _instance(body.get("properties", body))


def _instance(vm):
    for field, rights in _INSTANCE_FIELDS.items():
        value = vm.get(field)
        yield from rights if (value.get("items") if field == "tags" and value else value) else ()
    for disk in vm.get("disks", ()):
        made = disk.get("initializeParams") or {}
        yield "compute.disks.use" if disk.get("source") else "compute.disks.create"
        yield from ["compute.disks.setLabels"] * bool(made.get("labels"))
        if "ubuntu-os-" not in made.get("sourceImage", "ubuntu-os-"):
            yield "compute.images.useReadOnly"
    for card in vm.get("networkInterfaces", ()):
        yield "compute.subnetworks.use"
        is_static = any(access.get("natIP") for access in card.get("accessConfigs") or ())
        yield from ["compute.addresses.use"] * is_static
        yield from ["compute.subnetworks.useExternalIp"] * bool(card.get("accessConfigs"))


_JOINS = {
    "microsoft.network/virtualnetworks/subnets": "join/action",
    "microsoft.network/networksecuritygroups": "join/action",
    "microsoft.network/publicipaddresses": "join/action",
    "microsoft.network/networkinterfaces": "join/action",
    "microsoft.managedidentity/userassignedidentities": "assign/action",
    "microsoft.compute/disks": "write",
    "microsoft.compute/snapshots": "read",
    "microsoft.compute/diskencryptionsets": "read",
    "microsoft.compute/availabilitysets": "write",
    "microsoft.compute/proximityplacementgroups": "write",
    "microsoft.compute/capacityreservationgroups": "deploy/action",
    "microsoft.compute/images": "read",
    "microsoft.compute/galleries/images/versions": "read",
}


def _azure(request):
    """In lower case, as Azure compares them."""
    path = request.path.lower().rstrip("/")
    if not path.startswith("/subscriptions/"):
        return
    if request.method == "POST":
        yield f"{_azure_type(path)}/action"
        return
    verb = {"GET": "read", "DELETE": "delete"}.get(request.method, "write")
    yield f"{_azure_type(path)}/{verb}"
    body = json.dumps(request.get_json(force=True, silent=True)).lower()
    for other in re.findall(r'"(/subscriptions/[^"]+)"', body):
        if not other.startswith(path) and (kind := _azure_type(other)) in _JOINS:
            is_copied = "/snapshots/" in path and kind.endswith("/disks")
            yield f"{kind}/{'begingetaccess/action' if is_copied else _JOINS[kind]}"


def _azure_type(path):
    namespace, _, rest = path.partition("/providers/")[2].partition("/")
    if rest:
        return "/".join([namespace, *rest.split("/")[::2]])
    return "/".join(["microsoft.resources", *path.split("/")[1::2]])
