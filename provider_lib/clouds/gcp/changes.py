"""What each edit does on Compute Engine."""

from provider_lib.catalog.model import Trait
from provider_lib.clouds.changes import Effect, Row, Table
from provider_lib.clouds.gcp import launch, machines
from provider_lib.placement import Disk, Placement

_PLAN = "the google provider's plan"
_STOPS = "what google_compute_instance's update stops the VM for, in the provider's source"
_RESIZE = 'the limitations in Compute Engine\'s "Edit the machine type of a compute instance"'
# As Pulumi spells them. Case and underscores aside, Terraform differs only in `network_interface`.
NEEDS_A_STOP = (
    *("machineType", "serviceAccount", "enableDisplay", "minCpuPlatform"),
    *("shieldedInstanceConfig", "advancedMachineFeatures"),
    *("networkInterfaces[0].network", "networkInterfaces[0].subnetwork"),
)


def _is_tpu(placed: Placement, *_: object) -> bool:
    return Trait.TPU in placed.traits


def _fixed_type(placed: Placement) -> str | None:
    name = placed.instance_type
    is_fixed = _is_tpu(placed) or launch.has_local_ssd(placed) or name.endswith("-metal")
    return name if is_fixed else None


def _displaced_disks(placed: Placement) -> list[list[int | None]]:
    """A TPU VM's devices are named by position. Only a last disk comes or goes with none moving."""
    disks = enumerate(placed.data_disks if _is_tpu(placed) else ())
    return [[position, disk.slot] for position, disk in disks if disk.slot != position]


def _takes_new_speed(was: Disk, now: Disk) -> bool:
    """Source: hyperDiskIopsUpdateDiffSuppress, by which the provider replaces any other disk."""
    return was.type.startswith("hyperdisk") or None in (was.iops, now.iops) or was.iops == now.iops


# fmt: off
TABLE = Table(
    rows=(
        Row(Effect.UPDATE, "disk_size data_disks data_disks.size data_disks.tier data_disks.iops "
            "data_disks.retain mount local_disk ssh_public_key ssh_user labels "
            "public_ip static_ip autostop ports allow_from security_groups cluster "
            "extra.vm.can_ip_forward "
            "extra.vm.deletion_protection extra.vm.description", _PLAN),
        Row(Effect.RESTART, "instance_type identity subnet extra.vm.enable_display "
            "extra.vm.min_cpu_platform", _STOPS,
            properties=" ".join([*NEEDS_A_STOP, "network_interface.subnetwork"])),
        Row(Effect.REPLACE, "spot accelerators disk_tier disk_iops reservation network_tier "
            "adopted extra.vm.hostname", _PLAN),
        # It is Computed, so the provider would keep a key that is taken away.
        Row(Effect.REPLACE, "disk_key", _PLAN, pinned=True),
        Row(Effect.REPLACE, "user_data", 'cloud-init\'s "First boot determination"'),
        Row(Effect.REPLACE, "image", _PLAN, marks="labels.vmfit-image"),
        Row(Effect.REPLACE, "public_ip subnet identity extra.vm.cidr_block",
            "ForceNew in google-beta's google_tpu_v2_vm", "it is a TPU VM",
            only_if=_is_tpu, pinned=True),
        Row(Effect.REPLACE, "instance_type", _RESIZE,
            "either type is a TPU or bare metal, or has local SSD", _fixed_type, pinned=True),
        Row(Effect.REPLACE, "instance_type", _RESIZE,
            "only one of the types is of the third generation or later",
            lambda placed: machines.is_early_generation(placed.instance_type), pinned=True),
        Row(Effect.REPLACE, "local_disk", _PLAN, "the number of added SSDs changes",
            launch.added_ssd_count, pinned=True, marks="labels.vmfit-local-ssd"),
        Row(Effect.REPLACE, "identity subnet extra.vm.enable_display extra.vm.min_cpu_platform",
            "terraform-provider-google issue 26173", "it has local SSD, and so cannot be stopped",
            only_if=lambda placed, _: launch.has_local_ssd(placed), pinned=True),
        Row(Effect.REPLACE, "data_disks", "how a TPU VM names its devices, as guest.py has it",
            "a TPU VM's disks change their order", _displaced_disks, pinned=True),
        # The module cannot name the default subnet, without which the provider keeps the old one.
        Row(Effect.REPLACE, "network", "subnetwork is Computed in google_compute_instance",
            milder=("Pulumi", Effect.RESTART), pinned=True),
        # These two are for a VM that is stopped, and the provider stops it for neither.
        Row(Effect.REPLACE, "on_interruption", "Compute Engine's instances.setScheduling",
            pinned=True, marks="scheduling.instanceTerminationAction"),
        Row(Effect.REPLACE, "cluster", 'Compute Engine\'s "Apply a compact placement policy"',
            "its type takes a placement policy",
            only_if=lambda placed, _: not launch.why_no_placement_policy(placed), pinned=True),
    ),
    group_rows=(Row(Effect.REPLACE, "image zones", _PLAN),),
    converts=lambda before, after: False,
    takes_new_speed=_takes_new_speed,
    can_be_interrupted=launch.can_be_interrupted,
)
# fmt: on
