"""The way in to a GCP project, which loads google-auth only when it is asked."""

import shlex

from provider_lib.clouds import control, storage
from provider_lib.clouds.asking import SignIn, read_account
from provider_lib.clouds.view import AccountQuota, AccountView, Login, Progress, Question


def read(login: Login, question: Question, progress: Progress | None = None) -> AccountView:
    return read_account("gcp", _load, login, question, progress)


def _load() -> SignIn:
    from provider_lib.clouds.gcp.session import GcpSession

    return GcpSession


def load_control() -> control.SignIn:
    from provider_lib.clouds.gcp.control import GcpControl

    return GcpControl


def load_storage() -> storage.SignIn:
    from provider_lib.clouds.gcp.storage import GcpStorage

    return GcpStorage


def deletion(cloud_id: str, _region: str) -> str:
    _, project, *place, collection, name = cloud_id.split("/")
    flags = [f"--{place[0].removesuffix('s')}={place[1]}"] if place != ["global"] else []
    words = ["compute", collection, "delete", name, f"--project={project}", *flags]
    return f"gcloud {shlex.join(words)}"


def quota_request(quota: AccountQuota, limit: int, account: str) -> str:
    """A quota that is counted for each family has that dimension in its code, after a space."""
    metric, *dimensions = quota.code.split()
    quota_id = f"{metric.replace('_', '-')}-per-project"
    if quota.region:
        quota_id, dimensions = f"{quota_id}-region", [f"region={quota.region}", *dimensions]
    flags = [f"--project={account}", "--service=compute.googleapis.com", f"--quota-id={quota_id}"]
    flags += [f"--dimensions={','.join(dimensions)}"] if dimensions else []
    flags += [f"--preferred-value={limit}", "--email=YOUR_ADDRESS"]
    return f"gcloud beta quotas preferences create {shlex.join(flags)}"
