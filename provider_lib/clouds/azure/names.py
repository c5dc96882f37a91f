"""Tags, and the account that logs in. Source: the checks in Terraform's azurerm provider."""

import re

from provider_lib.clouds.labels import LabelRules
from provider_lib.errors import SpecError
from provider_lib.spec.access import key_fields

_BARRED_ADMIN_NAMES = re.compile(
    "1|123|a|actuser|adm|admin[12]?|administrator|aspnet|backup|console|david|guest|john|owner|"
    "root|server|sql|support|support_388945a0|sys|test[123]?|user[1-5]?"
)
_LEAST_RSA_BITS = 2_048


def _cut(text: str, most_bytes: int) -> str:
    """Azure's limits are in characters, but azurerm holds bytes to them."""
    return text.encode()[:most_bytes].decode(errors="ignore")


def _key(key: str) -> str:
    return re.sub(r"[<>%&\\?/\x00-\x1f]", "_", _cut(key, 512))


LABELS = LabelRules("Azure", 50, _key, lambda value: _cut(value, 256), ignores_case=True)


def admin_name(name: str) -> str:
    if _BARRED_ADMIN_NAMES.fullmatch(name):
        problem = f"Azure does not allow the name {name}. Choose another, such as ubuntu."
        raise SpecError(problem, ("azure", "ssh_user"))
    return name


def admin_key(public_key: str) -> str:
    kind, *numbers = key_fields(public_key)
    is_long_rsa = kind == b"ssh-rsa" and int.from_bytes(numbers[-1]).bit_length() >= _LEAST_RSA_BITS
    if kind != b"ssh-ed25519" and not is_long_rsa:
        raise SpecError(
            f"Azure takes only ED25519 keys, and RSA keys of {_LEAST_RSA_BITS} bits or more. "
            "Make one with `ssh-keygen -t ed25519`.",
            ("ssh_public_key",),
        )
    return public_key


def snapshot_group(region: str) -> str:
    """No engine has it in its state, so no destroy takes a snapshot along."""
    return f"vmfit-snapshots-{region}"
