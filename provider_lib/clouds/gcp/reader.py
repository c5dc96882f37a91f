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
