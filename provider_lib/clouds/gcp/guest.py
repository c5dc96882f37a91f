"""What a Compute Engine guest is told and may do: its metadata and its service account."""

from provider_lib.catalog.model import Trait
from provider_lib.clouds import boot
from provider_lib.clouds.gcp.names import device_of
from provider_lib.clouds.names import digest
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.placement import Disk
from provider_lib.spec.inputs import then

MOST_METADATA_BYTES = 262_144
KEY_DIGEST = "vmfit-ssh-key"

_SCOPE = "https://www.googleapis.com/auth/{}"


def metadata_of(request: LaunchRequest) -> Settings:
    placement, key = request.placement, request.options.ssh_public_key
    is_tpu = Trait.TPU in placement.traits

    def tpu_device(disk: Disk) -> str:
        """The TPU API takes no device name, so it gets Compute Engine's default one.

        Source: `deviceName` in the reference for Instance, and dstack's GCP backend for TPUs.
        """
        return f"persistent-disk-{placement.data_disks.index(disk) + 1}"

    table = request.table(tpu_device if is_tpu else device_of)
    installer = request.installer() if request.runs_our_script(table) else None

    def sent(text: str | None) -> str | None:
        whole = (
            boot.startup_script(installer or "", text)
            if is_tpu
            else boot.cloud_init(installer, text)
        )
        return boot.within(whole, MOST_METADATA_BYTES, text, "GCP")

    metadata = {
        "startup-script" if is_tpu else "user-data": then(request.options.user_data, sent),
        boot.TABLE_KEY: installer and (table or "\n"),
        KEY_DIGEST: "none",
    }
    if key is not None:
        metadata["ssh-keys"] = then(
            key, lambda keys: "\n".join(f"{request.ssh_user}:{one}" for one in keys.split("\n"))
        )
        # gcloud adds to ssh-keys, so that entry is ignored, and this one shows a new key.
        metadata[KEY_DIGEST] = then(metadata["ssh-keys"], digest)
    return {name: value for name, value in metadata.items() if value is not None}


def service_account(request: LaunchRequest) -> Settings | None:
    if request.section.identity is not None:
        email, scopes = request.section.identity, ["cloud-platform"]
    elif Trait.TPU in request.placement.traits:
        # Left unnamed, a TPU VM would get the default account with every scope.
        email = None
        scopes = ["devstorage.read_only", "logging.write", "monitoring.write", "pubsub"]
    elif "grid" in request.image.installs and request.has_first_script:
        # That script fetches the driver with a token, and to take the account away stops the VM.
        email, scopes = None, ["devstorage.read_only"]
    else:
        return None
    return {"email": email, "scopes": [_SCOPE.format(scope) for scope in scopes]}


def notes_of(request: LaunchRequest) -> list[str]:
    notes = []
    if request.section.identity is None and service_account(request):
        notes.append(
            "This machine needs a service account, so it has the project's default one with "
            "narrow scopes. Give gcp.identity to use another."
        )
    if request.placement.boot_disk is None and request.own("image") is not None:
        notes.append("A TPU VM boots Google's runtime, so the image that was given is not used.")
    return notes
