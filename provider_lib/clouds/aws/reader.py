"""The way in to an AWS account, which loads boto3 only when it is asked."""

import shlex

from provider_lib.clouds import control, storage
from provider_lib.clouds.asking import SignIn, read_account
from provider_lib.clouds.view import AccountQuota, AccountView, Login, Progress, Question


def read(login: Login, question: Question, progress: Progress | None = None) -> AccountView:
    return read_account("aws", _load, login, question, progress)


def _load() -> SignIn:
    from provider_lib.clouds.aws.session import AwsSession

    return AwsSession


def load_control() -> control.SignIn:
    from provider_lib.clouds.aws.control import AwsControl

    return AwsControl


def load_storage() -> storage.SignIn:
    from provider_lib.clouds.aws.storage import AwsStorage

    return AwsStorage


def deletion(cloud_id: str, region: str) -> str:
    noun = "snapshot" if cloud_id.startswith("snap-") else "volume"
    return shlex.join(
        ["aws", "ec2", f"delete-{noun}", "--region", region, f"--{noun}-id", cloud_id]
    )


def quota_request(quota: AccountQuota, limit: int, _account: str) -> str:
    return (
        "aws service-quotas request-service-quota-increase --service-code ec2 "
        f"--quota-code {shlex.quote(quota.code)} --region {quota.region} --desired-value {limit}"
    )
