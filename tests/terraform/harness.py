"""OpenTofu and Terraform with the real providers, aimed at clouds that run on loopback."""

import json
import logging
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from werkzeug import Response

from tests.terraform import fake_azure
from tests.terraform.fake_aws import FakeAws, mended_moto
from tests.terraform.fake_azure import FakeAzure
from tests.terraform.fake_gcp import FakeGcp
from tests.terraform.rights import recording
from tests.terraform.serving import certificates, proxy_settings, serving

REPOSITORY = Path(__file__).parents[2]
MODULES = REPOSITORY / "provider_lib/terraform/modules"
TOOLS = REPOSITORY / ".tools/terraform"
GCP_PROJECT = "vmfit-test"


@dataclass(frozen=True)
class Clouds:
    aws: FakeAws
    gcp: FakeGcp
    azure: FakeAzure
    environment: dict[str, str]
    """The whole environment for an engine, an SDK or the vmfit command."""
    rights_used: dict[str, set[str]]
    """By cloud, the rights that all its requests so far would have taken."""


@contextmanager
def loopback_clouds(folder, checksums=False):
    """Three empty clouds. `folder` takes the certificate and the engines' settings."""
    folder.mkdir(parents=True, exist_ok=True)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    authority, certificate = certificates(folder)
    aws, gcp, azure = FakeAws(), FakeGcp(), FakeAzure()
    used = {"aws": set(), "gcp": set(), "azure": set()}
    apps = {"aws": aws.app, "gcp": gcp.app, "azure": azure.app}
    apps = {cloud: recording(cloud, app, used[cloud]) for cloud, app in apps.items()}
    with ExitStack() as stack:
        stack.enter_context(mended_moto())
        aws_port = stack.enter_context(serving(apps["aws"]))
        gcp_port = stack.enter_context(serving(apps["gcp"]))
        azure_port = stack.enter_context(serving(apps["azure"], (certificate, None)))
        # Whatever else a provider asks for, such as Google's user info, stops here.
        closed = f"127.0.0.1:{stack.enter_context(serving(Response(status=403)))}"
        environment = {
            "PATH": os.pathsep.join(
                [str(Path(sys.executable).parent), str(TOOLS / "bin"), os.environ["PATH"]]
            ),
            "HOME": str(folder),
            "TF_CLI_CONFIG_FILE": str(_mirror_settings(folder, checksums)),
            "CHECKPOINT_DISABLE": "1",
            "VMFIT_ASK_ACCOUNT": "0",
            "GOGC": os.environ.get("GOGC", "100"),
            "TF_CLI_ARGS": "-no-color",
            **proxy_settings(closed),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{aws_port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "GCE_METADATA_HOST": closed,
            "GCE_METADATA_IP": closed,
            "NO_GCE_CHECK": "true",
            "GOOGLE_OAUTH_ACCESS_TOKEN": "testing",
            "GOOGLE_PROJECT": GCP_PROJECT,
            "GOOGLE_COMPUTE_CUSTOM_ENDPOINT": f"http://127.0.0.1:{gcp_port}/compute/v1/",
            "ARM_METADATA_HOSTNAME": f"localhost:{azure_port}",
            "ARM_TENANT_ID": fake_azure.TENANT,
            "ARM_SUBSCRIPTION_ID": fake_azure.SUBSCRIPTION,
            "ARM_CLIENT_ID": fake_azure.CLIENT,
            "ARM_CLIENT_SECRET": "testing",
            "ARM_USE_CLI": "false",
            "ARM_RESOURCE_PROVIDER_REGISTRATIONS": "none",
            "ARM_PROVIDER_ENHANCED_VALIDATION": "false",
            # Each delete would otherwise wait ten seconds before its first poll.
            "GO_AZURE_SDK_SKIP_POLLING_DELAY": "true",
            "SSL_CERT_FILE": authority,
        }
        yield Clouds(aws, gcp, azure, environment, used)


def _mirror_settings(folder, checksums):
    """A provider that is overridden is not hashed again, which saves a second of each command."""
    plugins = TOOLS / "plugins"
    assert plugins.is_dir(), f"{TOOLS} has no providers. Run `make tools`, which installs them."
    programs = {path.parts[-3]: str(path) for path in plugins.glob("*/hashicorp/*/*/*")}
    overrides = [f'"hashicorp/{name}" = {json.dumps(path)}' for name, path in programs.items()]
    lines = [] if checksums else ["dev_overrides {", *overrides, "}"]
    lines.append(f"filesystem_mirror {{ path = {json.dumps(str(plugins))} }}")
    settings = folder / "mirror.tfrc"
    settings.write_text("\n".join(["provider_installation {", *lines, "}", ""]))
    return settings


class Terraform:
    """One root module. A command that fails fails the test, unless it is run with `fails`."""

    def __init__(self, folder, environment, binary="tofu"):
        self.folder, self.environment = Path(folder), environment
        self.program = TOOLS / "bin" / binary

    def run(self, *arguments, fails=False):
        command = [self.program, *arguments]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert bool(done.returncode) == fails, done.stdout[-3000:] + done.stderr[:9000]
        return done.stderr if fails else done.stdout

    def init(self):
        self.run("init", "-input=false")
        return self

    def plan(self, *arguments):
        """The whole plan, as `show -json` gives it."""
        self.run("plan", "-input=false", "-out=saved.tfplan", *arguments)
        return json.loads(self.run("show", "-json", "saved.tfplan"))

    def changes(self, *arguments):
        """By address, what a plan would do. It starts the providers half as often as `plan`."""
        events = map(json.loads, self.run("plan", "-input=false", "-json", *arguments).splitlines())
        changes = (event["change"] for event in events if event["type"] == "planned_change")
        return {it["resource"]["addr"]: it["action"] for it in changes if it["action"] != "read"}

    def apply(self, *arguments):
        self.run("apply", "-input=false", "-auto-approve", "-parallelism=30", *arguments)

    def destroy(self):
        self.apply("-destroy")

    def outputs(self):
        outputs = json.loads(self.run("output", "-json"))
        return {name: output["value"] for name, output in outputs.items()}


def planned(plan):
    """By address, the arguments that a plan knows of each resource."""
    changes = (it for it in plan.get("resource_changes", ()) if it["mode"] == "managed")
    return {change["address"]: change["change"]["after"] for change in changes}
