"""The boot scripts: their form, and their disk logic on image files. tests/boot boots them."""

import gzip
import hashlib
import json
import os
import random
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
import yaml

from provider_lib.clouds import boot, cloud_named
from provider_lib.errors import SpecError
from scripts.boot_installers import install_script, setup_script, unpacked
from tests.resources.harness import CLOUDS, launch, parts_of, request, table_in, user_data_in

# schema-cloud-config-v1.json of cloud-init 22.4.2, by Canonical and others, under Apache-2.0.
SCHEMA = Path(__file__).with_name("cloud-config-schema.json.gz")
WITH_DISK = {"data_disks": [{"size": 50, "mount": "/data"}]}
HOSTILE = (
    "#!/bin/sh\nVMFIT_SETUP\n--vmfit-\nContent-Type: text/cloud-config\n$(reboot) ${x} @TABLE@\n"
)


@pytest.mark.parametrize(
    ("version", "digest"), [("1", "4237bc5be8629fd1"), ("2", "2b9f1f14ec76a8cf")]
)
def test_what_a_release_sent_never_changes(version, digest):
    """A change would restart or replace running VMs. At a release, add its version here."""
    installers = (boot.installer(cloud, version=version) for cloud in CLOUDS)
    texts = [boot.cloud_init(installer, "#!/bin/sh\n") for installer in installers]
    texts.append(boot.startup_script("", "#!/bin/sh\n"))
    for cloud in CLOUDS:
        asked = replace(request(cloud, spec=WITH_DISK), boot_version=version)
        texts.append(table_in(cloud, cloud_named(cloud).launch.machine(asked)["vm"]))
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:16] == digest


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_new_machine_is_sent_the_scripts_as_they_are_in_the_source(cloud):
    _, installer = parts_of(user_data_in(cloud, launch(cloud, spec=WITH_DISK)["vm"]))[0]
    assert unpacked(installer.decode()) == install_script(cloud), "Run `make generate`."


@pytest.mark.terraform
def test_every_script_that_is_sent_passes_shellcheck(tmp_path):
    scripts = {"tpu": boot.startup_script(boot.installer("gcp"), HOSTILE)}
    for cloud in CLOUDS:
        scripts |= {f"{cloud}-install": install_script(cloud), cloud: setup_script(cloud)}
    for name, script in scripts.items():
        (tmp_path / name).write_text(script)
    checked = subprocess.run(["shellcheck", *scripts], cwd=tmp_path, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout) == (0, "")


@pytest.mark.parametrize("cloud", CLOUDS)
def test_our_cloud_config_passes_cloud_inits_schema(cloud):
    validator = jsonschema.Draft4Validator(json.loads(gzip.decompress(SCHEMA.read_bytes())))
    parts = dict(parts_of(user_data_in(cloud, launch(cloud, spec=WITH_DISK)["vm"])))
    config = yaml.safe_load(parts["text/cloud-config"])
    validator.validate(config)
    assert config["ssh_pwauth"] is False
    assert not validator.is_valid(config | {"ssh_pwauth": []})


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("text", [HOSTILE, "#cloud-config\nruncmd: [echo Zürich 東京]\n"])
def test_the_users_data_arrives_whole_as_a_part_of_its_own(cloud, text):
    sent = user_data_in(cloud, launch(cloud, spec=WITH_DISK, user_data=text)["vm"])
    ours, _, theirs = parts_of(sent)
    assert theirs == ("text/plain", text.encode())
    assert ours == parts_of(user_data_in(cloud, launch(cloud, spec=WITH_DISK)["vm"]))[0]


def test_a_multipart_of_the_users_own_keeps_its_parts():
    head = 'Content-Type: multipart/mixed; boundary="b"\n\n'
    theirs = head + "--b\nContent-Type: text/x-shellscript\n\nls\n--b--\n"
    sent = launch("aws", spec=WITH_DISK, user_data=theirs)["vm"]["user_data"]
    assert parts_of(sent)[2:] == [("text/x-shellscript", b"ls")]


def test_user_data_is_sent_as_it_is_where_we_add_nothing():
    assert launch("aws", ssh_public_key=None)["vm"]["user_data"] is None
    for cloud, image in {"aws": "ami-1", "gcp": "plain", "azure": "team:plain:1:latest"}.items():
        vm = launch(cloud, user_data="{}", **{cloud: {"image": image}})["vm"]
        assert user_data_in(cloud, vm) == "{}"


@pytest.mark.parametrize("cloud", ["gcp", "azure"])
def test_a_new_mount_changes_only_the_table(cloud):
    before, after = launch(cloud)["vm"], launch(cloud, spec=WITH_DISK)["vm"]
    assert user_data_in(cloud, before) == user_data_in(cloud, after)
    assert boot.read_table(table_in(cloud, after)) == {0: "/data"}


def test_a_table_is_not_read_out_of_the_users_own_text():
    for spec, mounts in (({}, {}), (WITH_DISK, {0: "/data"})):
        sent = launch("aws", spec=spec, user_data="#!/bin/sh\nlocal /tmp\n")["vm"]["user_data"]
        assert boot.read_table(sent) == mounts


@pytest.mark.parametrize(("cloud", "limit"), [("aws", 16_384), ("azure", 65_535), ("gcp", 262_144)])
def test_user_data_is_held_to_the_clouds_limit_in_bytes(cloud, limit):
    room = limit - len(user_data_in(cloud, launch(cloud, spec=WITH_DISK, user_data="#")["vm"])) + 1
    assert room > 6_000
    assert (
        len(user_data_in(cloud, launch(cloud, spec=WITH_DISK, user_data="#" * room)["vm"])) == limit
    )
    with pytest.raises(SpecError, match=f"user_data: .* allows {limit:,}, of which"):
        launch(cloud, spec=WITH_DISK, user_data="#" * (room + 1))


def test_a_tpu_takes_only_scripts():
    tpu = {"accelerators": "tpu-v5litepod-8", **WITH_DISK}
    metadata = launch("gcp", spec=tpu, user_data=HOSTILE)["tpu"]["metadata"]
    assert boot.to_base64(HOSTILE) in metadata["startup-script"]
    assert "disk 0 persistent-disk-1 /data" in metadata["vmfit-setup"]
    with pytest.raises(SpecError, match="only scripts"):
        launch("gcp", spec=tpu, user_data="#cloud-config\n")


class Guest:
    """Runs the setup program with the real wipefs, blkid and mkfs on image files.

    What needs root or a cloud is replaced by a function that notes its arguments.
    """

    def __init__(self, folder):
        self.folder = folder

    def disk(self, name, *command):
        path = self.folder / name
        with path.open("wb") as image:
            image.truncate(16 << 20)
        if command:
            self.sh(f"{shlex.join(command)} {name}")
        return path

    def sh(self, script):
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        return subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env={"PATH": path},
            capture_output=True,
            text=True,
        )

    def file_system(self, name):
        return self.sh(f"blkid -p -s TYPE -o value {name}").stdout.strip()

    def functions(self, cloud):
        guard = 'curl() { echo "curl must not run" >&2; exit 9; }'
        return setup_script(cloud).replace('main "$@"', guard)

    def boot(self, table, local="", lsblk=""):
        table = f"owner ubuntu\n{table}"
        (self.folder / "calls").write_text("")
        done = self.sh(
            f"""{self.functions("gcp")}
            VMFIT_WAIT_SECONDS=0 VMFIT_HAS_LOCK=1 STRIPE=stripe STATE=state DUE=due
            note() {{ echo "$*" >>calls; }}
            fetch_table() {{ echo {shlex.quote(table)}; }}
            data_device() {{ echo "$1"; }}
            local_devices() {{ for name in {local}; do echo "$name"; done; }}
            lsblk() {{ case $2 in {lsblk} NAME) echo "$3";; esac; }}
            is_mounted() {{ shown_number=0:1 shown_type=ext4 has_view=
              shown_device=$(cat "$1/.mounted" 2>/dev/null); }}
            udevadm() {{ :; }}; umount() {{ :; }}; chattr() {{ :; }}; id() {{ :; }}
            mount() {{ [[ $1 == -o ]] && shift 2
              [[ $1 == --bind || $(file_system_on "$1") == ext* ]] &&
              note mount "$@" && echo "$1" >"${{!#}}/.mounted"; }}
            chown() {{ note chown "$@"; }}
            mdadm() {{ [[ $1 == --create ]] && note mdadm "$@" && truncate -s 32M stripe; }}
            main"""
        )
        self.errors = done.stderr
        return done.returncode, (self.folder / "calls").read_text().splitlines()


@pytest.fixture
def guest(tmp_path):
    return Guest(tmp_path)


@pytest.mark.parametrize(
    ("mounts", "found"),
    [
        (["/ /data/wal rw shared:1 - xfs /dev/sdb rw"], "xfs /dev/sdb"),
        (["/ /data/wal rw - xfs /dev/sdb rw", "/ /data rw - ext4 /dev/sdc rw"], ""),
        (["/ /data rw - ext4 /dev/sdc rw", "/ /data/wal rw - xfs /dev/sdb rw"], "xfs /dev/sdb"),
        (["/ /data/wal rw - xfs /dev/sdb rw", "/ / rw - ext4 /dev/sda1 rw"], "xfs /dev/sdb"),
        (["/data/wal /data/wal ro,relatime - ext4 /dev/sda1 rw"], ""),
    ],
    ids=["plain", "hidden", "inside", "before the root", "the fence"],
)
def test_only_a_disk_that_shows_counts_as_mounted(guest, mounts, found):
    """The lines are as in proc_pid_mountinfo(5)."""
    (guest.folder / "mounts").write_text("".join(f"30 20 8:16 {line}\n" for line in mounts))
    asking = 'MOUNTS=mounts; is_mounted /data/wal && echo "$shown_type $shown_device"'
    assert guest.sh(f"{guest.functions('gcp')}{asking}").stdout.strip() == found


def test_a_blank_disk_is_formatted_once_and_mounted_at_every_boot(guest):
    disk, table = guest.disk("a"), "disk 0 a data"
    assert guest.boot(table) == (0, ["mount a data", "chown ubuntu: data"])
    uuid = guest.sh("blkid -p -s UUID -o value a").stdout
    assert guest.file_system(disk) == "ext4"
    assert guest.boot(table) == (0, []), "it is mounted already"
    (guest.folder / "data/.mounted").unlink()
    assert guest.boot(table) == (0, ["mount a data"])
    assert guest.sh("blkid -p -s UUID -o value a").stdout == uuid


def test_a_file_system_is_mounted_untouched(guest):
    disk = guest.disk("a", "mkfs.ext2", "-q")
    before = disk.read_bytes()
    assert guest.boot("disk 0 a data") == (0, ["mount a data"])
    # With nothing to grow, resize2fs still sets the superblock's time of writing, s_wtime.
    after, start, end = disk.read_bytes(), 1024 + 0x30, 1024 + 0x34
    assert after[:start] + after[end:] == before[:start] + before[end:]


EMPTY_PARTITION_TABLE = bytes(510) + b"\x55\xaa"
NOISE = random.Random(0).randbytes(16 << 20)
# By name, what is on a disk of 16 MiB and where.
CONTENTS = {
    "swap": (4086, b"SWAPSPACE2"),
    "a partition table": (0, EMPTY_PARTITION_TABLE),
    "an unknown signature": (0, b"MYDB"),
    "one byte far in": (5_000_001, b"\x01"),
    "a trailer": ((16 << 20) - 4, b"MYDB"),
    "a compressed stream": (0, NOISE[: 1 << 20]),
    "a header before noise": (0, b"MYDB".ljust(512, b"\0") + NOISE[512:]),
}


def test_noise_is_blank_only_on_a_disk_that_was_made_for_the_machine(guest):
    """The EC2 guide: a new volume's blocks are zeroed, or hold pseudorandom data."""
    (disk := guest.disk("a")).write_bytes(NOISE[: 2 << 20])
    assert guest.boot("disk 0 a data\ngiven 0") == (1, [])
    assert disk.read_bytes() == NOISE[: 2 << 20]
    assert guest.boot("disk 0 a data") == (0, ["mount a data", "chown ubuntu: data"])


def test_the_table_says_which_disks_are_the_teams():
    disks = [
        {"size": 50, "mount": "/new"},
        {"id": "vol-0123456789abcdef0", "zone": "use1-az1", "mount": "/theirs"},
    ]
    vm = launch("aws", spec={"data_disks": disks})["vm"]
    assert table_in("aws", vm).endswith("disk 1 /dev/sdg /theirs\ngiven 1\n")


@pytest.mark.parametrize("content", CONTENTS)
def test_what_cannot_be_mounted_is_left_and_the_next_disk_is_still_done(guest, content):
    disk, (offset, written) = guest.disk("a"), CONTENTS[content]
    with disk.open("r+b") as image:
        image.seek(offset)
        image.write(written)
    before = disk.read_bytes()
    guest.disk("b")
    assert guest.boot("disk 0 a data\ndisk 1 b more") == (1, ["mount b more", "chown ubuntu: more"])
    assert "left as it is" in guest.errors
    assert disk.read_bytes() == before


def test_a_disk_that_cannot_be_read_or_never_comes_is_not_formatted(guest):
    (guest.folder / "unreadable").mkdir()
    assert guest.boot("disk 0 unreadable data\ndisk 1 absent more") == (1, [])
    assert "no disk is attached for more" in guest.errors


def test_a_disk_that_was_made_larger_has_its_file_system_grown(guest):
    disk = guest.disk("a", "mkfs.ext4", "-q", "-b", "1024")
    os.truncate(disk, 32 << 20)
    assert guest.boot("disk 0 a data")[0] == 0
    assert "32768" in guest.sh("dumpe2fs -h a | grep '^Block count'").stdout


def test_local_ssds_are_striped_and_a_data_disk_is_not_among_them(guest):
    data = guest.disk("data-disk")
    guest.disk("x"), guest.disk("y")
    assert guest.boot("local fast", local="x y") == (
        0,
        [
            "mdadm --create stripe --run --level=0 --raid-devices=2 x y",
            "mount stripe fast",
            "chown ubuntu: fast",
        ],
    )
    assert guest.file_system("stripe") == "ext4"
    assert not any(data.read_bytes()[: 1 << 20])


def test_a_stripe_that_survived_a_reboot_keeps_its_contents(guest):
    guest.disk("md127", "mkfs.ext4", "-q")
    found = "TYPE,NAME) echo disk x; echo raid0 md127;;"
    assert guest.boot("local fast", local="x y", lsblk=found) == (0, ["mount md127 fast"])


def test_local_ssd_that_the_image_mounted_is_shared_not_wiped(guest):
    taken = "MOUNTPOINT) echo; echo /opt/dlami/nvme;;"
    assert guest.boot("local fast", local="x y", lsblk=taken) == (
        0,
        ["mount --bind /opt/dlami/nvme fast"],
    )


def test_a_device_with_data_never_joins_a_new_stripe(guest):
    guest.disk("x"), guest.disk("y", "mkfs.ext4", "-q")
    assert guest.boot("local fast", local="x y") == (1, [])
    assert guest.boot("local fast") == (1, [])
    assert "there is no local SSD" in guest.errors


@pytest.mark.parametrize(
    ("cloud", "models", "wanted", "expected"),
    [
        (
            "aws",
            [
                "Amazon Elastic Block Store",
                "Amazon EC2 NVMe Instance Storage",
                "Amazon Elastic Block Store",
            ],
            "/dev/sdg",
            ["/dev/nvme2n1", "/dev/nvme1n1"],
        ),
        (
            "azure",
            [
                "MSFT NVMe Accelerator v1.0",
                "Microsoft NVMe Direct Disk v2",
                "MSFT NVMe Accelerator v1.0",
            ],
            "3",
            ["/dev/nvme2n1", "/dev/nvme1n1"],
        ),
        ("aws", [], "/dev/sdg", ["/dev/xvdg"]),
        ("azure", [], "3", ["/dev/disk/azure/data/by-lun/3"]),
        ("gcp", [], "vmfit-disk-3", ["/dev/disk/by-id/google-vmfit-disk-3"]),
    ],
)
def test_each_cloud_tells_a_data_disk_from_local_ssd(guest, cloud, models, wanted, expected):
    listing = "\n".join(f"/dev/nvme{number}n1 {model}" for number, model in enumerate(models))
    found = guest.sh(
        f"""{guest.functions(cloud)}
        lsblk() {{ echo {shlex.quote(listing)}; }}
        compgen() {{ false; }}
        attached_as() {{ [[ $* == "sdg /dev/nvme0n1 /dev/nvme2n1" ]] && echo /dev/nvme2n1; }}
        cat() {{ [[ $1 == /sys/block/nvme2n1/nsid ]] && echo 5 || echo 1; }}
        data_device {wanted}; local_devices"""
    )
    assert found.stdout.split() == expected
