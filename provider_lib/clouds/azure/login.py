"""Calls to Azure's Resource Manager, signed as the provider signs its own.

Source: the azurerm provider's "Argument Reference", and azure-native's `auth_azidentity.go`. Both
take the first that is set up of a certificate, a secret, OIDC, a managed identity and the CLI.
"""

import base64
import json
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from azure import identity
from azure.core import exceptions

from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry, NoAnswer, Refused, refuse_unresolved
from provider_lib.clouds.control import awaited
from provider_lib.clouds.rest import Json, Rest, http_session

# The library would print each failure, in the words of whatever failed.
logging.getLogger("azure.identity").addHandler(logging.NullHandler())
logging.getLogger("msal").addHandler(logging.NullHandler())

_LOGIN = "az login"


class _Hosts(NamedTuple):
    manager: str
    authority: str
    audience: str


_PUBLIC = _Hosts(
    "https://management.azure.com",
    "https://login.microsoftonline.com",
    "https://management.core.windows.net/",
)
_PUBLIC_NAMES = ("public", "global", "azurecloud", "azurepubliccloud")


class Caller:
    def __init__(self, arguments: Arguments, inquiry: Inquiry) -> None:
        refuse_unresolved(arguments, "metadata_host", "environment")
        self._arguments, self._inquiry = arguments, inquiry
        self._subscription = arguments.text("subscription_id", "ARM_SUBSCRIPTION_ID")
        make = self._principal() or self._managed_identity() or self._cli()
        if not self._subscription:
            fix = "Set ARM_SUBSCRIPTION_ID, or the provider's subscription."
            raise NoAnswer("no-credentials", "No Azure subscription is chosen.", fix)
        self.subscription = self._subscription.strip().lower()
        self._hosts = self._find_hosts()
        token = _token(make(self._hosts.authority), f"{self._hosts.audience}/.default")
        self.principal = _named_in(token)
        self._rest = self._signed(token)

    def ask(self, call: str, path: str, version: str, **query: str) -> Json:
        return self._rest.ask(call, self._hosts.manager + path, {"api-version": version, **query})

    def listed(self, call: str, path: str, version: str, **query: str) -> list[Json]:
        page = self.ask(call, path, version, **query)
        found = list(page.get("value", ()))
        while link := page.get("nextLink"):
            if _origin(link) != _origin(self._hosts.manager):
                raise NoAnswer("unsupported", f"{call} has its next page on another host.")
            page = self._rest.ask(call, link)
            found += page.get("value", ())
        return found

    def change(
        self, call: str, method: str, path: str, version: str, body: Json | None = None
    ) -> Json:
        """Waits for its end. Source: "Track asynchronous Azure operations"."""
        url, query = self._hosts.manager + path, {"api-version": version}
        content, headers = self._rest.send(call, method, url, query, body)
        if not (link := headers.get("Azure-AsyncOperation")):
            return content
        if _origin(link) != _origin(self._hosts.manager):
            raise NoAnswer("unsupported", f"{call} has its result on another host.")

        def look() -> Json | None:
            now = self._rest.ask(call, link)
            return now if now.get("status") in ("Succeeded", "Failed", "Canceled") else None

        if (done := awaited(self._inquiry, call, look))["status"] != "Succeeded":
            error = done.get("error") or {}
            said = f"{error.get('code')}: {error.get('message')}" if error else done["status"]
            raise NoAnswer("unsupported", f"{call} failed. {said}")
        return content

    def _signed(self, token: str | None) -> Rest:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return Rest(self._inquiry, headers, lambda error: [error.get("code", "")], _LOGIN)

    def _setting(self, name: str, *variables: str) -> str | None:
        return self._arguments.text(name, f"ARM_{name.upper()}", *variables)

    def _flag(self, name: str, default: bool = False) -> bool:
        return self._arguments.flag(name, f"ARM_{name.upper()}", default=default)

    def _setting_or_file(self, name: str) -> str | None:
        value, path = self._setting(name), self._setting(f"{name}_file_path")
        return value or (path and Path(path).read_text(encoding="utf-8-sig").strip())

    def _find_hosts(self) -> _Hosts:
        if host := self._arguments.text("metadata_host", "ARM_METADATA_HOSTNAME"):
            url = f"https://{host.removeprefix('https://')}/metadata/endpoints"
            found = self._signed(None).ask("The metadata host", url, {"api-version": "2022-09-01"})
            login = found["authentication"]
            manager = found["resourceManager"].rstrip("/")
            return _Hosts(manager, login["loginEndpoint"], login["audiences"][0])
        also = ["AZURE_ENVIRONMENT"] if self._arguments.engine == "pulumi" else []
        _require_public(self._setting("environment", *also) or "public")
        return _PUBLIC

    def _principal(self) -> Callable[[str], Any] | None:
        """Makes a service principal's credential from the address to sign in at."""
        for name in ("use_default_azure_credential", "use_aks_workload_identity"):
            if self._flag(name):
                raise NoAnswer("unsupported", f"vmfit cannot sign in with {name}.")
        proof = self._proof()
        if proof is None:
            return None
        kind, secrets = proof
        tenant, client = self._setting("tenant_id"), self._setting_or_file("client_id")
        if not (tenant and client):
            fix = "Set ARM_TENANT_ID and ARM_CLIENT_ID."
            raise NoAnswer("no-credentials", "The service principal is not named in full.", fix)
        return lambda authority: kind(
            tenant,
            client,
            **secrets,
            authority=authority,
            disable_instance_discovery=True,
            connection_verify=http_session().verify,
            connection_timeout=5,
            retry_total=1,
        )

    def _proof(self) -> tuple[Any, Json] | None:
        encoded = self._setting("client_certificate")
        path = self._setting("client_certificate_path")
        if encoded or path:
            data = base64.b64decode(encoded) if encoded else Path(path or "").read_bytes()
            password = self._setting("client_certificate_password")
            return identity.CertificateCredential, {"certificate_data": data, "password": password}
        if secret := self._setting_or_file("client_secret"):
            return identity.ClientSecretCredential, {"client_secret": secret}
        if self._flag("use_oidc"):
            assertion = self._setting_or_file("oidc_token") or self._requested_token()
            return identity.ClientAssertionCredential, {"func": lambda: assertion}
        return None

    def _requested_token(self) -> str:
        """As GitHub Actions hands one out."""
        url = self._setting("oidc_request_url", "ACTIONS_ID_TOKEN_REQUEST_URL")
        bearer = self._setting("oidc_request_token", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")
        if not (url and bearer):
            raise NoAnswer("unsupported", "use_oidc is set, and vmfit finds no token for it.")
        audience = {"audience": "api://AzureADTokenExchange"}
        return self._signed(bearer).ask("The OIDC issuer", url, audience)["value"]

    def _managed_identity(self) -> Callable[[str], Any] | None:
        if not self._flag("use_msi"):
            return None
        if self._setting("msi_endpoint"):
            raise NoAnswer("unsupported", "vmfit cannot sign in with msi_endpoint.")
        client = self._setting_or_file("client_id")
        return lambda _: identity.ManagedIdentityCredential(
            client_id=client, connection_timeout=2, retry_total=0
        )

    def _cli(self) -> Callable[[str], Any]:
        """Its profile is read here, since `az` takes seconds to say that it has no login."""
        folder = Path(os.environ.get("AZURE_CONFIG_DIR") or Path.home() / ".azure")
        profile = folder / "azureProfile.json"
        is_allowed = self._arguments.engine == "pulumi" or self._flag("use_cli", default=True)
        saved = json.loads(profile.read_bytes()) if is_allowed and profile.is_file() else {}
        if not (known := saved.get("subscriptions")):
            raise NoAnswer("no-credentials", "No Azure credentials were found.", _LOGIN)
        wanted = (self._subscription or "").lower()
        chosen = next(
            (it for it in known if (it["id"].lower() == wanted if wanted else it["isDefault"])), {}
        )
        _require_public(chosen.get("environmentName", "public"))
        self._subscription = self._subscription or chosen.get("id")
        return lambda _: identity.AzureCliCredential(subscription=chosen.get("id"))


def _require_public(environment: str) -> None:
    if environment.lower() not in _PUBLIC_NAMES:
        raise NoAnswer("unsupported", f"Only Azure's public cloud is asked, not {environment}.")


def _token(credential: Any, scope: str) -> str:
    try:
        return credential.get_token(scope).token
    except identity.CredentialUnavailableError:
        raise NoAnswer("no-credentials", "No Azure credentials were found.", _LOGIN) from None
    except exceptions.AzureError as error:
        offline = (exceptions.ServiceRequestError, exceptions.ServiceResponseError)
        if isinstance(error, offline) or isinstance(error.__cause__, offline):
            raise Refused("unreachable", "Azure's sign-in") from None
        codes = (word.rstrip(":") for word in str(error).split() if word.startswith("AADSTS"))
        fix = f"{_LOGIN}, or renew the service principal's secret"
        raise Refused("expired", "Azure's sign-in", *codes, fix=fix) from None


def _named_in(token: str) -> str | None:
    """A token need not be one that its holder can read."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    except (IndexError, ValueError):
        return None
    return next(filter(None, map(claims.get, ("upn", "unique_name", "appid", "oid"))), None)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or 443
