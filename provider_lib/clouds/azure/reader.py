"""The way in to an Azure subscription, which loads azure-identity only when it is asked."""

import shlex

from provider_lib.clouds import control, storage
from provider_lib.clouds.asking import SignIn, read_account
from provider_lib.clouds.view import AccountQuota, AccountView, Login, Progress, Question


def read(login: Login, question: Question, progress: Progress | None = None) -> AccountView:
    return read_account("azure", _load, login, question, progress)


def _load() -> SignIn:
    from provider_lib.clouds.azure.session import AzureSession

    return AzureSession


def load_control() -> control.SignIn:
    from provider_lib.clouds.azure.control import AzureControl

    return AzureControl


def load_storage() -> storage.SignIn:
    from provider_lib.clouds.azure.storage import AzureStorage

    return AzureStorage


def deletion(cloud_id: str, _region: str) -> str:
    noun = cloud_id.split("/")[-2].lower().removesuffix("s")
    return shlex.join(["az", noun, "delete", "--ids", cloud_id])


def quota_request(quota: AccountQuota, limit: int, account: str) -> str:
    scope = f"/subscriptions/{account}/providers/Microsoft.Compute/locations/{quota.region}"
    kind = "lowPriority" if quota.market == "spot" else "dedicated"
    return (
        f"az quota update --resource-name {shlex.quote(quota.code)} --scope {shlex.quote(scope)} "
        f"--resource-type {kind} --limit-object value={limit}"
    )
