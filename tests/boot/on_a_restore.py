"""Larger copies of disks, attached beside the disks that they were taken of."""

import random
import shutil

import pytest

from tests.boot import images
from tests.boot.clouds import Vm
from tests.providers.features import SNAPSHOTS

SIZE_MIB, RESTORED_MIB = 320, 640
KINDS = ("ext4", "xfs")
ORIGINALS = [{"size": 10, "mount": f"/{kind}"} for kind in KINDS]
COPIES = [
    {"size": 20, "mount": f"/{kind}-monday", "from_snapshot": SNAPSHOTS["gcp"]}
    for kind in (*KINDS, "raw", "noise")
]
DIGESTS = "find . -type f -exec sha256sum {} + | sort"
on_each_kind = pytest.mark.parametrize("kind", KINDS)


def restored(image):
    copy = shutil.copyfile(image, image.with_stem(f"{image.stem}-monday"))
    with copy.open("r+b") as file:
        file.truncate(RESTORED_MIB * images.MIB)
    return copy


@pytest.fixture(scope="module")
def vm(tmp_path_factory):
    """The copies are taken while it runs, as a cloud takes them, so their journals are open."""
    with Vm(tmp_path_factory.mktemp("gcp"), "gcp") as vm:
        ext4 = images.blank(vm.folder / "ext4.img", SIZE_MIB)
        xfs = images.made_by(vm.folder / "xfs.img", "mkfs.xfs", "-qL", "data", size_mib=SIZE_MIB)
        vm.deploy({"data_disks": ORIGINALS})
        vm.originals = [vm.disk(ext4, 0), vm.disk(xfs, 1)]
        vm.power_on(*vm.originals)
        vm.settle()
        write = "mkdir db && head -c 3M /dev/urandom >db/table && echo monday >day && sync"
        vm.digests = {kind: vm.run(f"cd /{kind} && {write} && {DIGESTS}") for kind in KINDS}
        raw = images.holding(vm.folder / "raw.img", random.Random(0).randbytes(images.MIB))
        copies = [restored(image) for image in (ext4, xfs, raw)]
        copies.append(images.noise(vm.folder / "noise.img"))
        vm.unmountable = {
            kind: (copy, images.digest_of(copy))
            for kind, copy in zip(("raw", "noise"), copies[-2:], strict=True)
        }
        vm.run("echo tuesday | tee /ext4/day /xfs/day")

        vm.deploy({"data_disks": ORIGINALS + COPIES})
        vm.copies = [vm.disk(copy, slot) for slot, copy in enumerate(copies, len(ORIGINALS))]
        for device in vm.copies:
            vm.attach(device)
        vm.settle()
        yield vm


@on_each_kind
def test_the_copy_is_mounted_with_its_files_whole(vm, kind):
    assert "db/table" in vm.digests[kind]
    assert vm.run(f"cd /{kind}-monday && {DIGESTS}") == vm.digests[kind]


@on_each_kind
def test_it_fills_its_disk_and_the_original_is_as_it_was(vm, kind):
    sizes = vm.run(f"df -m --output=size /{kind} /{kind}-monday | tail -2").split()
    assert int(sizes[0]) < SIZE_MIB and int(sizes[1]) > RESTORED_MIB * 0.85
    assert vm.run(f"cat /{kind}/day") == "tuesday"


@pytest.mark.parametrize("kind", ["raw", "noise"])
def test_a_copy_with_no_file_system_is_left_as_it_is(vm, kind):
    copy, digest = vm.unmountable[kind]
    vm.run("sync")
    assert images.digest_of(copy) == digest
    assert f"cannot be mounted at /{kind}-monday" in vm.log()


def test_after_a_boot_each_is_at_its_own_path_though_their_uuids_are_alike(vm):
    vm.stop()
    vm.power_on(*vm.copies, *vm.originals)
    vm.settle()
    for kind in KINDS:
        paths = f"/{kind}", f"/{kind}-monday"
        uuids = {vm.run(f'blkid -p -s UUID -o value "$(findmnt -no SOURCE {at})"') for at in paths}
        assert len(uuids) == 1 and all(uuids)
        assert [vm.run(f"cat {at}/day") for at in paths] == ["tuesday", "monday"]
