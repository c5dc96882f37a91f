"""The provider that EC2's resources go through, and what is looked up through it."""

from functools import lru_cache
from importlib.metadata import version
from typing import Any

import pulumi
import pulumi_aws as aws

from provider_lib.clouds.aws.sdk import MAX_RETRIES, MODULE, OUR_PROVIDERS
from provider_lib.clouds.children import Owner, given_provider
from provider_lib.clouds.request import LaunchRequest
from provider_lib.compat import config_under, current_run, is_secret_config

_CREDENTIALS = frozenset({"accessKey", "secretKey", "token"})


def provider_for(request: LaunchRequest, owner: Owner) -> pulumi.ProviderResource:
    """The team's, or else one of ours for each region, shared since each is a process."""
    given = given_provider(request, owner, "aws")
    return given or _ours(current_run(), request.placement.region)


def notes(request: LaunchRequest, owner: Owner) -> list[str]:
    if given_provider(request, owner, "aws") is None:
        return []
    return [
        f"Your own AWS provider is used as it is. Without max_retries={MAX_RETRIES} it retries a "
        "stock-out for up to an hour before failover can begin."
    ]


@lru_cache
def _ours(_run: object, region: str) -> pulumi.ProviderResource:
    """It has no parent, so no machine's removal takes it from the others."""
    copied = {}
    for key, value in config_under("aws:").items():
        name = key.rpartition(":")[2]
        is_secret = name in _CREDENTIALS or is_secret_config(key)
        copied[name] = pulumi.Output.secret(value) if is_secret else value
    # Not aws.Provider, which would encode again what the config holds encoded.
    return pulumi.ProviderResource(
        "aws",
        OUR_PROVIDERS + region,
        {"maxRetries": str(MAX_RETRIES), **copied, "region": region},
        pulumi.ResourceOptions(version=version(MODULE)),
    )


def _look_up(
    provider: pulumi.ProviderResource, region: str, token: str, subject: str, **arguments: Any
) -> pulumi.Output[dict[str, Any]]:
    """Its error says what was asked of which region, so that failover can go elsewhere."""

    async def answer() -> dict[str, Any]:
        opts = pulumi.InvokeOptions(provider=provider)
        try:
            return await pulumi.runtime.invoke_async(token, arguments | {"region": region}, opts)
        except Exception as error:  # The SDK has no class for these.
            cause = str(error).removeprefix(f"invoke of {token} failed: ")
            raise pulumi.RunError(
                f'invoke of {token} failed in aws/{region}, for "{subject}": {cause}'
            ) from None

    return pulumi.Output.from_input(answer())


@lru_cache
def zone_name(provider: pulumi.ProviderResource, region: str, zone_id: str) -> pulumi.Output[Any]:
    """A zone's name differs from one account to the next."""
    token = "aws:index/getAvailabilityZone:getAvailabilityZone"
    return _look_up(provider, region, token, zone_id, zoneId=zone_id).apply(
        lambda it: it.get("name")
    )


@lru_cache
def latest_ami(provider: pulumi.ProviderResource, region: str, path: str) -> pulumi.Output[Any]:
    token = "aws:ssm/getParameter:getParameter"
    return _look_up(provider, region, token, path, name=path).apply(lambda it: it.get("value"))


@lru_cache
def default_subnet(
    provider: pulumi.ProviderResource, region: str, zone_id: str | None
) -> pulumi.Output[str | None]:
    """None where there is none, which EC2 then says as it refuses the launch."""
    filters: list[Any] = [{"name": "default-for-az", "values": ["true"]}]
    if zone_id:
        filters += [{"name": "availability-zone", "values": [zone_name(provider, region, zone_id)]}]
    token = "aws:ec2/getSubnets:getSubnets"
    found = _look_up(provider, region, token, zone_id or region, filters=filters)
    return found.apply(lambda it: min(it.get("ids") or (), default=None))


@lru_cache
def vpc_of(
    provider: pulumi.ProviderResource, region: str, subnet: pulumi.Input[str]
) -> pulumi.Output[str]:
    opts = pulumi.InvokeOptions(provider=provider)
    return aws.ec2.get_subnet_output(id=subnet, region=region, opts=opts).vpc_id


def root_device_of(
    provider: pulumi.ProviderResource, region: str, ami: pulumi.Input[str]
) -> pulumi.Output[str]:
    return aws.ec2.get_ami_output(
        filters=[{"name": "image-id", "values": [ami]}],  # pyright: ignore[reportArgumentType]
        include_deprecated=True,
        region=region,
        opts=pulumi.InvokeOptions(provider=provider),
    ).root_device_name
