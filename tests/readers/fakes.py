"""The read-only APIs of three accounts on loopback, in the forms that their references give.

Each holds plain fields that a test sets. The lists are paged, and any call can be made to fail.
"""

import base64
import json
import logging
import re
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from werkzeug import Response

from tests.terraform.rights import request_of, rights_of
from tests.terraform.serving import certificates, proxy_settings, serving

ACCOUNT, PROJECT = "123456789012", "vmfit-test"
TENANT, SUBSCRIPTION, CLIENT = (f"00000000-0000-0000-0000-00000000000{n}" for n in (1, 2, 3))
SECRET = "s3cr3t"
"""Every key and token holds this, and every error quotes it."""


def as_json(content, status=200, **headers):
    return Response(json.dumps(content), status, headers, mimetype="application/json")


def jwt(**claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "RS256"}, claims))
    encoded = (base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    return ".".join([*encoded, f"{SECRET}00"])


class _Api:
    def __init__(self):
        self.reset()

    def reset(self):
        self.calls = []
        """Each request, after its name: the right that it takes, or else its path."""
        self.faults = {}
        """By name or "*": a reply, a list of them to give once each, or an Event to wait for."""
        self.page_size = None
        """Where it is less than the API's own."""
        self.delay_seconds = 0

    def requests(self, name):
        return [request for called, request in self.calls if called == name]

    def rights_used(self):
        return {name for name, _ in self.calls if not name.startswith("/")}

    def app(self, environ, start_response):
        request = request_of(environ)
        name = next(iter(rights_of(self.cloud, request)), request.path)
        self.calls.append((name, request))
        time.sleep(self.delay_seconds)
        fault = self.faults.get(name) or (not name.startswith("/") and self.faults.get("*"))
        if isinstance(fault, threading.Event):
            fault = not fault.wait()
        reply = (fault.pop(0) if isinstance(fault, list) else fault) or self.answer(name, request)
        return reply(environ, start_response)

    def paged(self, items, token, most):
        start = int(token or 0)
        end = start + min(self.page_size or most, most)
        return items[start:end], str(end) if end < len(items) else None


def _xml(content):
    if isinstance(content, dict):
        return "".join(
            f"<{tag}>{_xml(it)}</{tag}>" for tag, it in content.items() if it is not None
        )
    if isinstance(content, list):
        return "".join(f"<item>{_xml(it)}</item>" for it in content)
    return str(content)


class FakeAws(_Api):
    cloud = "aws"

    def reset(self):
        super().reset()
        self.zones = {"us-east-1": ["use1-az1", "use1-az2"], "eu-west-1": ["euw1-az1"]}
        self.not_opted_in = ["af-south-1"]
        self.offerings = defaultdict(list)
        """By region, pairs of a type and a zone id."""
        self.quotas = []
        """A code, a name and a value."""
        self.instances = []
        self.without_default_vpc = set()
        self.subnets = {}
        """The team's, by id: a zone id, and how many addresses are free."""

    @staticmethod
    def error(name, status, code):
        service, message = name.partition(":")[0], f"The token {SECRET} may not do that."
        if service == "servicequotas":
            return as_json({"__type": code, "Message": message}, status)
        error = {"Error": {"Code": code, "Message": message}}
        content = {"Response": {"Errors": error}} if service == "ec2" else {"ErrorResponse": error}
        return Response(_xml(content), status)

    def answer(self, name, request):
        service, action = name.split(":")
        if service == "servicequotas":
            return self._quotas(request)
        content = self._ec2(action, request) if service == "ec2" else None
        content = content or {f"{action}Result": self._identity(action, request)}
        return Response(_xml({f"{action}Response": content}))

    def _identity(self, action, request):
        if action == "GetRole":
            return {"Role": {"RoleName": request.form["RoleName"]}}
        if action == "GetCallerIdentity":
            key = re.search(r"Credential=([^/]+)", request.headers["Authorization"])[1]
            return {"Account": ACCOUNT, "Arn": f"arn:aws:iam::{ACCOUNT}:user/{key}"}
        role = request.form["RoleArn"].rpartition("/")[2]
        keys = {"AccessKeyId": role, "SecretAccessKey": SECRET, "SessionToken": SECRET}
        return {"Credentials": keys}

    def _ec2(self, action, request):
        form, region = request.form, request.headers["Authorization"].split("/")[2]
        wanted = {form.get("Filter.1.Name"): form.get("Filter.1.Value.1")}
        tag, items = self._listing(action, region, wanted)
        page, token = items, None
        if "MaxResults" in form:
            page, token = self.paged(items, form.get("NextToken"), int(form["MaxResults"]))
        return {"requestId": 1, tag: page, "nextToken": token}

    def _listing(self, action, region, wanted):
        zones = self.zones[region]
        if action == "DescribeRegions":
            states = dict.fromkeys(self.zones, "opt-in-not-required")
            states |= dict.fromkeys(self.not_opted_in, "not-opted-in")
            return "regionInfo", [{"regionName": k, "optInStatus": v} for k, v in states.items()]
        if action == "DescribeAvailabilityZones":
            names = zip(reversed(zones), "abcdefgh", strict=False)
            return "availabilityZoneInfo", [{"zoneId": z, "zoneName": region + n} for z, n in names]
        if action == "DescribeInstanceTypeOfferings":
            return "instanceTypeOfferingSet", [
                {"instanceType": name, "locationType": "availability-zone-id", "location": zone}
                for name, zone in self.offerings[region]
            ]
        if action == "DescribeInstances":
            state = wanted["instance-state-name"]
            vms = (vm for vm in self.instances if vm["instanceState"]["name"] == state)
            return "reservationSet", [{"instancesSet": [vm]} for vm in vms]
        if action == "DescribeVpcs":
            vpc = {"vpcId": "vpc-1", "isDefault": "true"}
            return "vpcSet", [vpc] * (region not in self.without_default_vpc)
        subnets = [(zone, 4091) for zone in zones]
        if "subnet-id" in wanted:
            subnets = [it for name, it in self.subnets.items() if name == wanted["subnet-id"]]
        return "subnetSet", [
            {"availabilityZoneId": zone, "availableIpAddressCount": free} for zone, free in subnets
        ]

    def _quotas(self, request):
        asked = request.get_json(force=True)
        page, token = self.paged(self.quotas, asked.get("NextToken"), asked["MaxResults"])
        quotas = [
            {"ServiceCode": "ec2", "QuotaCode": code, "QuotaName": name, "Value": float(value)}
            for code, name, value in page
        ]
        return as_json({"Quotas": quotas} | ({"NextToken": token} if token else {}))


class FakeGcp(_Api):
    cloud = "gcp"

    def reset(self):
        super().reset()
        self.zones = {
            "us-central1": ["us-central1-a", "us-central1-b"],
            "europe-west4": ["europe-west4-a"],
        }
        self.machine_types, self.cards, self.tpus = (defaultdict(list) for _ in range(3))
        """By zone. A card is a name, and how many one VM may have."""
        self.quotas, self.global_quotas = {}, {}
        """By metric, a limit and a usage."""
        self.quota_infos = {}
        """By quota id, its `dimensionsInfos`."""
        self.policy = {"allValues": "ALLOW"}
        self.networks = {f"projects/{PROJECT}/global/networks/default": {"name": "default"}}
        """And subnets, by path."""

    @staticmethod
    def error(status, reason, detail=None):
        error = {"code": status, "message": SECRET, "errors": [{"reason": reason}]}
        return as_json({"error": error | {"details": [{"reason": detail}] * bool(detail)}}, status)

    def answer(self, name, request):
        path = request.path.partition("/v1/")[2] or request.path.partition("/v2/")[2]
        *_, place, last = f"/{path}".split("/")
        if name == "/token":
            content = {"access_token": f"fresh-{SECRET}", "expires_in": 3600}
            is_user = "refresh_token" in request.form
            return as_json(
                content | ({"id_token": jwt(email="ada@example.com")} if is_user else {})
            )
        found = self._list(name, place, request) or self._get(name, path, last)
        return self.error(404, "notFound") if found is None else as_json(found)

    def _get(self, name, path, last):
        def listed(quotas):
            return [{"metric": k, "limit": v[0], "usage": v[1]} for k, v in quotas.items()]

        if name == "compute.projects.get" and last == PROJECT:
            return {"name": last, "quotas": listed(self.global_quotas)}
        if name == "compute.regions.get" and last in self.zones:
            zones = [f"https://compute.invalid/zones/{zone}" for zone in self.zones[last]]
            return {"name": last, "status": "UP", "zones": zones, "quotas": listed(self.quotas)}
        return {
            "orgpolicy.policy.get": {"listPolicy": self.policy},
            "cloudquotas.quotas.get": {"dimensionsInfos": self.quota_infos.get(last, [])},
            "iam.serviceAccounts.getAccessToken": {"accessToken": f"borrowed-{SECRET}"},
        }.get(name, self.networks.get(path))

    def _list(self, name, zone, request):
        if name == "compute.machineTypes.list":
            key, items = "items", [{"name": it} for it in self.machine_types[zone]]
        elif name == "compute.acceleratorTypes.list":
            key, items = "items", [(at, card) for at in self.cards for card in self.cards[at]]
        elif name == "tpu.locations.list":
            key, items = "locations", [{"locationId": it} for it in self.tpus]
        elif name == "tpu.acceleratortypes.list":
            key, items = "acceleratorTypes", [{"type": it} for it in self.tpus[zone]]
        else:
            return None
        page, token = self.paged(items, request.args.get("pageToken"), 500)
        if zone == "aggregated":
            scopes = defaultdict(lambda: {"acceleratorTypes": []})
            for at, (card, most) in page:
                listed = scopes[f"zones/{at}"]["acceleratorTypes"]
                listed.append({"name": card, "maximumCardsPerInstance": most})
            page = scopes
        # Google leaves out what is empty.
        return {"kind": "list"} | {k: v for k, v in ((key, page), ("nextPageToken", token)) if v}


class FakeAzure(_Api):
    cloud = "azure"

    def reset(self):
        super().reset()
        self.state = "Enabled"
        self.registrations = defaultdict(lambda: "Registered")
        self.skus = {"eastus": [], "westeurope": []}
        self.usages = {}
        """By name, a limit and a usage."""
        self.networks = {}
        """By id."""

    @staticmethod
    def error(status, code, **headers):
        return as_json({"error": {"code": code, "message": SECRET}}, status, **headers)

    @staticmethod
    def sku(name, region, zones=(), restrictions=()):
        return {
            "resourceType": "virtualMachines",
            "name": name,
            "locations": [region],
            "locationInfo": [{"location": region, "zones": list(zones), "zoneDetails": []}],
            "restrictions": list(restrictions),
        }

    def answer(self, name, request):
        steps, kind = request.path.split("/"), name.split("/")[-2]
        if name.startswith("/"):
            return as_json(self._sign_in(request))
        if steps[2] != SUBSCRIPTION:
            return self.error(404, "SubscriptionNotFound")
        if kind in ("locations", "usages", "skus"):
            page, token = self.paged(self._list(kind, request), request.args.get("skip"), 10_000)
            link = f"{request.base_url}?{urlencode({**request.args, 'skip': token})}"
            return as_json({"value": page, "nextLink": token and link})
        found = {
            "subscriptions": {"subscriptionId": SUBSCRIPTION, "state": self.state},
            "providers": {"registrationState": self.registrations[steps[-1]]},
        }.get(kind, self.networks.get(request.path))
        return as_json(found) if found else self.error(404, "ResourceNotFound")

    def _list(self, kind, request):
        if kind == "locations":
            return [{"name": region} for region in self.skus]
        if kind == "skus":
            return self.skus.get(request.args["$filter"].split("'")[1], [])
        return [
            {"name": {"value": name, "localizedValue": name}, "limit": limit, "currentValue": used}
            for name, (limit, used) in self.usages.items()
        ]

    def _sign_in(self, request):
        here = request.host_url.rstrip("/")
        if request.path == "/metadata/endpoints":
            login = {"loginEndpoint": here, "audiences": [here]}
            return {"resourceManager": f"{here}/", "authentication": login}
        if request.path.endswith("/openid-configuration"):
            return {
                "issuer": f"{here}/{TENANT}/v2.0",
                "authorization_endpoint": f"{here}/{TENANT}/oauth2/v2.0/authorize",
                "token_endpoint": f"{here}/{TENANT}/oauth2/v2.0/token",
            }
        if request.path == "/oidc":
            return {"value": f"issued-{SECRET}"}
        token = jwt(appid=request.form["client_id"])
        return {"access_token": token, "token_type": "Bearer", "expires_in": 3600}


@dataclass(frozen=True)
class Accounts:
    aws: FakeAws
    gcp: FakeGcp
    azure: FakeAzure
    addresses: dict[str, str]
    """By cloud, its host and port."""
    environment: dict[str, str]
    """Signs in to each, and leaves no way to any other host."""


@contextmanager
def loopback_accounts(folder):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    authority, certificate = certificates(folder)
    aws, gcp, azure = FakeAws(), FakeGcp(), FakeAzure()
    with ExitStack() as stack:
        at = {
            "aws": f"127.0.0.1:{stack.enter_context(serving(aws.app))}",
            "gcp": f"127.0.0.1:{stack.enter_context(serving(gcp.app))}",
            "azure": f"localhost:{stack.enter_context(serving(azure.app, (certificate, None)))}",
        }
        closed = f"127.0.0.1:{stack.enter_context(serving(Response(status=403)))}"
        environment = {
            "HOME": str(folder),
            **proxy_settings(closed),
            **dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), authority),
            "AWS_ENDPOINT_URL": f"http://{at['aws']}",
            "AWS_ACCESS_KEY_ID": "ambient",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
            "GOOGLE_OAUTH_ACCESS_TOKEN": f"ambient-{SECRET}",
            "GOOGLE_PROJECT": PROJECT,
            "GOOGLE_COMPUTE_CUSTOM_ENDPOINT": f"http://{at['gcp']}/compute/v1/",
            "GOOGLE_TPU_V2_CUSTOM_ENDPOINT": f"http://{at['gcp']}/v2/",
            **{
                f"GOOGLE_{api}_CUSTOM_ENDPOINT": f"http://{at['gcp']}/v1/"
                for api in ("CLOUD_QUOTAS", "RESOURCE_MANAGER", "IAM_CREDENTIALS")
            },
            "ARM_METADATA_HOSTNAME": at["azure"],
            "ARM_TENANT_ID": TENANT,
            "ARM_SUBSCRIPTION_ID": SUBSCRIPTION,
            "ARM_CLIENT_ID": CLIENT,
            "ARM_CLIENT_SECRET": SECRET,
        }
        yield Accounts(aws, gcp, azure, at, environment)
