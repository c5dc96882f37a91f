"""What a machine runs at boot: our script, the table that steers it, and the user's own data.

The script is the same for every machine on a cloud, and all that differs is in the table. GCP and
Azure hold the table in metadata that changes in place, so a new mount disturbs no VM there.

Another text would restart or replace a running VM. So each VM keeps the version that it has, by
the rule in `planner/boot_version.py`, and what each version sends is data, in `boot_scripts/sent`.
`make generate` packs the newest from the scripts. After a release, an edit needs a new `VERSION`.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files

from provider_lib.errors import SpecError
from provider_lib.placement import Disk, Placement

VERSION = "2"
FIRST_VERSION = "1"
"""That of a VM of which nothing says otherwise."""
VERSIONS = tuple(str(number) for number in range(1, int(VERSION) + 1))
LABEL = "vmfit-boot"
TABLE_KEY = "vmfit-setup"

_LOGIN_CONFIG = "#cloud-config\nssh_pwauth: false\n"
_INSTALLER_START = "#!/bin/bash\nmkdir -p /etc/vmfit\ncat >/etc/vmfit/table <<'VMFIT_TABLE'\n"
_MOUNT_LINE = re.compile(r"^(?:disk (\d+) \S+|local) (/\S*)$", re.MULTILINE)


def table(
    placement: Placement,
    owner: str,
    installs: Iterable[str],
    device_of: Callable[[Disk], object],
    version: str = VERSION,
) -> str:
    """One line a task, or nothing. Its words are checked by the spec, and hold no spaces."""
    mounts = {
        disk.mount: f"disk {disk.slot} {device_of(disk)} {disk.mount}"
        for disk in placement.data_disks
        if disk.mount
    }
    if local := placement.local_disk:
        mounts[local.mount] = f"local {local.mount}"
    # Sorted, a mount comes before those inside it.
    lines = [f"owner {owner}", *(mounts[path] for path in sorted(mounts))] if mounts else []
    if version != FIRST_VERSION:
        given = (disk for disk in placement.data_disks if disk.id or disk.restored)
        lines += (f"given {disk.slot}" for disk in given if disk.mount)
    return "".join(f"{line}\n" for line in [*lines, *(f"install {name}" for name in installs)])


def read_table(text: str) -> dict[int | str, str]:
    """The mount points in a table, or in the user data around one, by slot or `local`."""
    if fixed := re.search(r"<<'VMFIT_TABLE'\n(.*?)VMFIT_TABLE\n", text, re.DOTALL):
        text = fixed[1]
    ours = text if text.startswith("owner ") else ""
    return {int(slot) if slot else "local": mount for slot, mount in _MOUNT_LINE.findall(ours)}


def has_autostop(text: str) -> bool:
    """Of a table, or of the user data around one."""
    return bool(re.search(r"^autostop \d+$", text.partition("\nVMFIT_TABLE\n")[0], re.MULTILINE))


def owner_in(sent: str) -> str | None:
    """The owner that a table inside this user data names."""
    found = re.search(r"<<'VMFIT_TABLE'\nowner (\S+)\n", sent)
    return found[1] if found else None


def installer(cloud: str, fixed_table: str = "", version: str = VERSION) -> str:
    """A script that installs our program as a service and starts it."""
    return _read(f"{version}/{cloud}.sh").replace("@TABLE@\n", fixed_table)


def key_installer(lines: str) -> str:
    """For EC2, whose key pair is one key for life. `lines` has the login, and then each key."""
    return _read(f"{VERSION}/aws-keys.sh").replace("@KEYS@\n", lines)


def key_program() -> str:
    """The end of the keys' installer, which is the same for every machine."""
    return _read(f"{VERSION}/aws-keys.sh").partition("@KEYS@\n")[2]


def program(cloud: str, version: str) -> str:
    """The end of the installer, which is the same for every machine."""
    return _read(f"{version}/{cloud}.sh").partition("@TABLE@\n")[2]


def version_in(sent: str, cloud: str) -> str | None:
    """That of our script in what a VM was sent."""
    return next((version for version in VERSIONS if program(cloud, version) in sent), None)


def cloud_init(installer_script: str | None, user_data: str | None) -> str | None:
    """The user's data as it is, or after ours in the multipart form that cloud-init reads.

    Ours is a boothook, so it shares no key with the user's #cloud-config and runs at every boot.
    """
    if installer_script is None:
        return user_data or None
    parts = [
        f"Content-Type: text/cloud-boothook\n\n{installer_script}",
        f"Content-Type: text/cloud-config\n\n{_LOGIN_CONFIG}",
        *([_users_part(user_data)] if user_data else []),
    ]
    # No text holds its own digest, so nothing in a part can end it early.
    boundary = "vmfit-" + hashlib.sha256("".join(parts).encode()).hexdigest()[:32]
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    head = f'Content-Type: multipart/mixed; boundary="{boundary}"\nMIME-Version: 1.0\n\n'
    return f"{head}{body}--{boundary}--\n"


def carries(sent: str | None, user_data: str | None) -> bool:
    """Whether this was made of that user data, whatever script of ours went with it."""
    if sent and sent.startswith(_INSTALLER_START):
        if user_data:
            return sent.endswith(run_once(to_base64(user_data)))
        return _read("once.sh").partition("@USER_DATA@")[0] not in sent
    ours = re.match(r'Content-Type: multipart/mixed; boundary="(vmfit-\w+)"\n', sent or "")
    if not (ours and sent):
        return (sent or None) == (user_data or None)
    _head, _script, _login, *theirs = sent.removesuffix(f"--{ours[1]}--\n").split(f"--{ours[1]}\n")
    return theirs == ([f"{_users_part(user_data)}\n"] if user_data else [])


def _users_part(user_data: str) -> str:
    if re.match(r"(content-type|mime-version):", user_data, re.IGNORECASE):
        return user_data
    # cloud-init tells the kind of a text/plain part by its first line, and garbles raw non-ASCII.
    if user_data.isascii():
        return f"Content-Type: text/plain\n\n{user_data}"
    encoded = base64.encodebytes(user_data.encode()).decode()
    return (
        f'Content-Type: text/plain; charset="utf-8"\nContent-Transfer-Encoding: base64\n\n{encoded}'
    )


def startup_script(installer_script: str, user_data: str | None) -> str:
    """The same for a machine with no cloud-init of ours, where one script runs at every boot."""
    if not user_data:
        return installer_script
    if not user_data.startswith("#!"):
        problem = "a TPU VM runs only scripts. Start it with a line such as #!/bin/bash."
        raise SpecError(problem, ("user_data",))
    return installer_script + run_once(to_base64(user_data))


def run_once(base64_script: str) -> str:
    """Runs the user's script at the first boot alone, as cloud-init would, after the mounts."""
    return _read("once.sh").replace("@USER_DATA@", base64_script)


def within(sent: str | None, most_bytes: int, user_data: str | None, title: str) -> str | None:
    size, theirs = (len((text or "").encode()) for text in (sent, user_data))
    if size > most_bytes:
        ours = f", of which vmfit's boot script takes {size - theirs:,}" if size > theirs else ""
        raise SpecError(
            f"{theirs:,} bytes is too long: {title} allows {most_bytes:,}{ours}. "
            "Shorten it, or have it download the rest.",
            ("user_data",),
        )
    return sent


def to_base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


@cache
def _read(name: str) -> str:
    return (files("provider_lib.clouds") / "boot_scripts/sent" / name).read_text("utf-8")
