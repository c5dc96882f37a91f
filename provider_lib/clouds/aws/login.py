"""Calls to AWS, signed as the provider signs its own.

Source: "Authentication and Configuration" in the aws provider's docs.
"""

import os
import shlex
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry, NoAnswer, Refused, refuse_unresolved
from provider_lib.clouds.view import Reason

_DOMAINS = (".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".api.aws")
# Source: the "Common Errors" of each API.
_CODES: dict[Reason, set[str]] = {
    "expired": {
        *("AuthFailure", "ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId"),
        *("InvalidIdentityToken", "InvalidSignatureException", "RequestExpired"),
        *("SignatureDoesNotMatch", "UnrecognizedClientException"),
    },
    "denied": {"AccessDenied", "AccessDeniedException", "OptInRequired", "UnauthorizedOperation"},
    "throttled": {
        *("RequestLimitExceeded", "Throttling", "ThrottlingException", "TooManyRequestsException")
    },
}
_REASONS: dict[str, Reason] = {code: name for name, codes in _CODES.items() for code in codes}
_NO_LOGIN = (
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.ProfileNotFound,
)
_LAPSED_LOGIN = (
    exceptions.CredentialRetrievalError,
    exceptions.SSOError,
    exceptions.TokenRetrievalError,
)


class Caller:
    def __init__(self, arguments: Arguments, inquiry: Inquiry) -> None:
        refuse_unresolved(arguments, "endpoints")
        self._arguments, self._inquiry = arguments, inquiry
        self._clients: dict[tuple[str, str, bool], Any] = {}
        # A session makes one client at a time.
        self._lock = threading.Lock()
        self._keys: dict[str, Any] = {}
        self._profile = arguments.text("profile")
        try:
            self._session = self._first_session()
            self.home: str = arguments.hint("region", "AWS_REGION") or (
                self._session.region_name or "us-east-1"
            )
            self.sts_region = arguments.hint("sts_region") or self.home
            self._take_roles()
        except exceptions.BotoCoreError as error:
            raise self._explained("Signing in", error) from None

    def ask(self, action: str, region: str, **parameters: Any) -> dict[str, Any]:
        """`action` is such as `ec2:DescribeVpcs`. The library backs off when it is throttled."""
        service, name = action.split(":")
        try:
            client = self._client(service, region, name == "AssumeRoleWithWebIdentity")
            with self._inquiry.calling():
                return getattr(client, botocore.xform_name(name))(**parameters)
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise self._explained(action, error) from None

    def listed(self, action: str, region: str, key: str, **parameters: Any) -> list[Any]:
        """From all its pages, of which any may be empty."""
        found: list[Any] = []
        while True:
            page = self.ask(action, region, **parameters)
            found += page.get(key, ())
            if not page.get("NextToken"):
                return found
            parameters["NextToken"] = page["NextToken"]

    def identity(self) -> dict[str, Any]:
        return self.ask("sts:GetCallerIdentity", self.sts_region)

    def _first_session(self) -> boto3.Session:
        arguments, core = self._arguments, botocore.session.get_session()
        for name, variable in (
            ("shared_config_files", "config_file"),
            ("shared_credentials_files", "credentials_file"),
        ):
            if paths := arguments.items(name):
                core.set_config_variable(variable, str(Path(paths[-1]).expanduser()))
            if len(paths) > 1:
                arguments.doubt(f"The provider merges its {name}, and only the last was read.")
        if address := arguments.text("ec2_metadata_service_endpoint"):
            core.set_config_variable("ec2_metadata_service_endpoint", address)
        session = boto3.Session(
            arguments.text("access_key"),
            arguments.text("secret_key"),
            arguments.text("token"),
            botocore_session=core,
            profile_name=self._profile,
        )
        if arguments.flag("skip_metadata_api_check"):
            core.get_component("credential_provider").remove("iam-role")
        return session

    def _take_roles(self) -> None:
        arguments = self._arguments
        for role in arguments.blocks("assume_role_with_web_identity"):
            token = role.text("web_identity_token", "TF_AWS_WEB_IDENTITY_TOKEN")
            path = role.text("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE")
            token = token or Path(path or "").expanduser().read_text(encoding="utf-8").strip()
            arn = role.text("role_arn", "AWS_ROLE_ARN")
            self._assume("sts:AssumeRoleWithWebIdentity", role, RoleArn=arn, WebIdentityToken=token)
        if not self._keys and not self._session.get_credentials():
            raise exceptions.NoCredentialsError
        for role in (*arguments.blocks("assume_role"), *arguments.blocks("assume_roles")):
            tags = (pair for block in role.items("tags") for pair in block.items())
            if arn := role.text("role_arn"):
                self._assume(
                    "sts:AssumeRole",
                    role,
                    RoleArn=arn,
                    ExternalId=role.text("external_id"),
                    SourceIdentity=role.text("source_identity"),
                    Tags=[{"Key": key, "Value": value} for key, value in tags],
                    TransitiveTagKeys=role.items("transitive_tag_keys"),
                )

    def _assume(self, action: str, role: Arguments, **parameters: Any) -> None:
        parameters |= {
            "RoleSessionName": role.text("session_name") or "vmfit",
            "Policy": role.text("policy"),
            "PolicyArns": [{"arn": arn} for arn in role.items("policy_arns")],
        }
        given = {name: value for name, value in parameters.items() if value}
        keys = self.ask(action, self.sts_region, **given)["Credentials"]
        self._clients.clear()
        self._keys = {
            "aws_access_key_id": keys["AccessKeyId"],
            "aws_secret_access_key": keys["SecretAccessKey"],
            "aws_session_token": keys["SessionToken"],
        }

    def _client(self, service: str, region: str, is_unsigned: bool) -> Any:
        with self._lock:
            for name in (service, "ec2"):
                if (name, region, is_unsigned) not in self._clients:
                    made = self._new_client(name, region, is_unsigned)
                    self._clients[name, region, is_unsigned] = made
            client, ec2 = (self._clients[name, region, is_unsigned] for name in (service, "ec2"))
        if _is_aws(client) and not _is_aws(ec2):
            text = f"EC2 has an endpoint of its own and {service} has none, so it was not asked."
            raise NoAnswer("unsupported", text)
        return client

    def _new_client(self, service: str, region: str, is_unsigned: bool) -> Any:
        arguments = self._arguments
        endpoints = (block.text(service) for block in arguments.blocks("endpoints"))
        proxies = {scheme: arguments.hint(f"{scheme}_proxy") for scheme in ("http", "https")}
        variants = ("use_fips_endpoint", "use_dualstack_endpoint")
        config = Config(
            signature_version=UNSIGNED if is_unsigned else None,
            # With no network, the first call should say so soon.
            retries={"mode": "standard", "total_max_attempts": 2 if service == "sts" else 5},
            connect_timeout=5,
            read_timeout=self._inquiry.seconds_left + 1,
            proxies={scheme: url for scheme, url in proxies.items() if url} or None,
            **{name: True for name in variants if arguments.flag(name)},
        )
        authorities = arguments.hint("custom_ca_bundle", "AWS_CA_BUNDLE", "SSL_CERT_FILE")
        return self._session.client(
            service.replace("servicequotas", "service-quotas"),
            region,
            endpoint_url=next(filter(None, endpoints), None),
            verify=authorities and str(Path(authorities).expanduser()),
            config=config,
            **self._keys,
        )

    def _explained(self, action: str, error: Exception) -> NoAnswer:
        profile = self._profile or os.environ.get("AWS_PROFILE")
        flag = f" --profile {shlex.quote(profile)}" if profile else ""
        if isinstance(error, _NO_LOGIN):
            text = f"No AWS credentials were found{f' for the profile {profile}' * bool(profile)}."
            return NoAnswer("no-credentials", text, f"aws configure{flag}")
        code = type(error).__name__
        reason: Reason = "unsupported"
        if isinstance(error, exceptions.ClientError):
            code = error.response.get("Error", {}).get("Code")
            reason = _REASONS.get(code, reason)
        elif isinstance(error, _LAPSED_LOGIN):
            reason = "expired"
        elif isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
            reason = "unreachable"
        fix = f"aws sso login{flag}, or renew the keys" if reason == "expired" else None
        return Refused(reason, action, code, fix=fix)


def filters(values: Mapping[str, str]) -> list[dict[str, Any]]:
    return [{"Name": name, "Values": [value]} for name, value in values.items()]


def _is_aws(client: Any) -> bool:
    return (urlsplit(client.meta.endpoint_url).hostname or "").endswith(_DOMAINS)
