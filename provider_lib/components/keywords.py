"""The keywords of `Machine` and `Fleet`. `make generate` writes this file from the models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, TypedDict

from pulumi import Input

from provider_lib.spec.disks import DataDisk, LocalDisk
from provider_lib.spec.machine import Reservation
from provider_lib.spec.options import (
    AwsOptions,
    AwsRegion,
    AzureOptions,
    AzureRegion,
    GcpOptions,
    GcpRegion,
)
from provider_lib.spec.workloads import (
    Container,
    Elastic,
    Extra,
    HostResources,
    Resources,
    Workload,
)

Scalar = str | float | Decimal | Fraction
Value = Input[Scalar | None]


class MachineSpecArgs(TypedDict, total=False):
    cpus: Scalar | None
    """vCPUs: 8, 8+, 8-32 or 500m+. By default 2+, unless compute, a type or a device is given."""
    cpu_speed: Scalar | None
    """The work of one vCPU when all are busy, with an m6i's as 1: 1.5+ or 0.8-1.2."""
    compute: Scalar | None
    """vCPUs times cpu_speed: 16+ is as much as sixteen m6i vCPUs."""
    cpu_vendor: (
        Literal["intel", "amd", "arm"] | str | Sequence[Literal["intel", "amd", "arm"] | str] | None
    )
    """intel, amd or arm. A list is any of them."""
    memory: Scalar | None
    """GiB: 32, 32+, 32-64, or 8x for at least 8 a vCPU."""
    accelerators: (
        Scalar | Mapping[str, Scalar | None] | Sequence[Scalar | Mapping[str, Scalar | None]] | None
    )
    """T4, A100:8, H100:4+, L4:0.5, tpu-v5litepod-8 or any. A list is any of them."""
    accelerator_memory: Scalar | None
    """GiB a device, by its label, such as 24+."""
    accelerator_total_memory: Scalar | None
    """GiB over all of a machine's devices, in any count, such as 160+."""
    accelerator_vendor: (
        Literal["nvidia", "amd", "aws", "google", "any"]
        | str
        | Sequence[Literal["nvidia", "amd", "aws", "google", "any"] | str]
        | None
    )
    """nvidia, amd, aws, google or any. By default nvidia, unless a device is named."""
    compute_capability: Scalar | None
    """NVIDIA's generation of the GPU. 8.0+ has bfloat16."""
    arch: Literal["x86_64", "arm64", "any"] | str | None
    """x86_64, arm64 or any. By default x86_64, unless the type or accelerator says otherwise."""
    instance_type: Scalar | None
    """A cloud's own name for a type."""
    like: Scalar | None
    """A type to match on any cloud, in compute, memory, accelerators, local SSD and arch."""
    clouds: Scalar | Sequence[Scalar] | Set[str] | None
    """The clouds that may be used: aws, gcp or azure."""
    regions: Scalar | Sequence[Scalar] | Set[str] | None
    """Names, globs (us-*), geographies (europe) or places (frankfurt). A leading ! excludes."""
    zones: Scalar | Sequence[Scalar] | Set[str] | None
    """The zones that may be used. On AWS these are ids, such as use1-az1."""
    spot: bool | Literal["prefer"] | str | None
    """false (the default), true, or prefer for spot first and then on demand."""
    disk_tier: Literal["low", "medium", "high", "ultra", "best"] | str | None
    """The boot disk's speed: low, medium (the default), high, ultra or best."""
    disk_size: Scalar | None
    """The boot disk's GiB. By default 100, or the least that it needs."""
    disk_iops: Scalar | None
    """The least IOPS that the machine must really get from its boot disk."""
    disk_throughput: Scalar | None
    """The least MiB/s that the machine must really get from its boot disk."""
    data_disks: (
        DataDiskArgs
        | Mapping[str, Any]
        | DataDisk
        | Scalar
        | Sequence[DataDiskArgs | Mapping[str, Any] | DataDisk | Scalar]
        | None
    )
    """Disks that outlive a replaced VM: each a size in GiB, or fields such as size and mount."""
    local_disk: LocalDiskArgs | Mapping[str, Any] | LocalDisk | Scalar | None
    """GiB of local SSD in all, such as 1000+."""
    reservation: ReservationArgs | Mapping[str, Any] | Reservation | None
    """Capacity that you already hold: its cloud, id, zone and instance_type."""
    network_tier: Literal["standard", "best"] | str | None
    """best asks for EFA, InfiniBand or Tier_1 networking. A new cluster of GPUs implies it."""
    max_price: Scalar | None
    """USD an hour, disks included."""
    prefer: Literal["standard", "cheapest", "value"] | str | None
    """standard (the default) favours the general families, cheapest the price, and value the
    work for a dollar."""
    fallbacks: (
        MachineSpecArgs | Mapping[str, Any] | Sequence[MachineSpecArgs | Mapping[str, Any]] | None
    )
    """Changes to this spec, each tried when all before it has run out. null removes a field."""


class DataDiskArgs(TypedDict, total=False):
    name: Scalar | None
    """Its identity, whatever its place in the list. The cloud never sees it."""
    size: Scalar | None
    """GiB. By default 100, or the least that the disk type and speed need."""
    tier: Literal["low", "medium", "high", "ultra", "best"] | str | None
    """By default medium, or the lowest above it that meets `iops` and `throughput`."""
    iops: Scalar | None
    """The least IOPS that the machine must really get."""
    throughput: Scalar | None
    """The least MiB/s that the machine must really get."""
    mount: Scalar | None
    """Where to mount it. Without this the disk is only attached."""
    retain: bool | None
    """Leave the disk in the cloud when the machine is destroyed."""
    id: Value | None
    """An existing disk to attach. It fixes the machine's zone. With `zone` beside it, it may be
    a Pulumi Output or a Terraform reference."""
    from_snapshot: Value | None
    """A snapshot to make the disk from, with a `size` at least as large. It holds a new disk to
    where the snapshot can be used, and changes nothing on a disk that exists. With `region`
    beside it, it may be an Output or a reference."""
    region: Scalar | None
    """The region of the existing disk or the snapshot, where its id and zone do not say."""
    zone: Scalar | None
    """The existing disk's zone, where its id does not say."""


class LocalDiskArgs(TypedDict, total=False):
    size: Scalar | None
    """GiB of local SSD in all, such as 1000+."""
    mount: Scalar | None
    """Where the striped devices are mounted."""


class ReservationArgs(TypedDict, total=False):
    cloud: Scalar | None
    id: Scalar | None
    """An AWS reservation's id, a GCP reservation's name or an Azure reservation group's id."""
    instance_type: Scalar | None
    zone: Scalar | None
    region: Scalar | None
    """Needed where the zone does not say, as on Azure."""
    kind: Literal["reservation", "capacity-block"] | str | None
    price: Scalar | None
    """What you pay for one machine, in USD an hour, where it is not the list price."""


class MachineOptionsArgs(TypedDict, total=False):
    ssh_public_key: Value | Input[Sequence[Value]] | None
    """The text of an OpenSSH .pub file, or several, in a list or one a line. Azure needs one."""
    user_data: Value | None
    """A script or a #cloud-config, run at the first boot once the disks are mounted."""
    labels: Input[Mapping[str, Value]] | None
    """Tags or labels for every resource."""
    public_ip: bool | None
    """By default true, or false on your own network."""
    static_ip: bool | None
    """A public address that outlives a stop and a replaced VM, within its region. Not for a
    managed group or a TPU VM."""
    ports: (
        Value
        | Mapping[str, Scalar | Sequence[Scalar]]
        | Sequence[Value | Mapping[str, Scalar | Sequence[Scalar]]]
        | Input[Sequence[Value]]
        | None
    )
    """The ports to open to `allow_from`: 22, 8000-8100, 53/udp, or {port: 443, from: [...]}."""
    allow_from: Value | Input[Sequence[Value]] | None
    """The IPv4 addresses or ranges that may reach `ports`."""
    on_interruption: Literal["delete", "stop"] | str | None
    """What the cloud does to a spot machine that it reclaims: delete (the default) or stop."""
    autostop: Scalar | None
    """Stop the machine once it has been idle for this long, such as 30m or 2h."""
    aws: AwsOptionsArgs | Mapping[str, Any] | AwsOptions | None
    """Your own network, identity, disk key and image on AWS."""
    gcp: GcpOptionsArgs | Mapping[str, Any] | GcpOptions | None
    """The same on GCP."""
    azure: AzureOptionsArgs | Mapping[str, Any] | AzureOptions | None
    """The same on Azure."""


class AwsOptionsArgs(TypedDict, total=False):
    identity: Value | None
    """An instance profile's name, a service account's address or a managed identity's id."""
    image: Value | None
    """Your own image, wherever a region names none."""
    disk_key: Value | None
    """The disk key, wherever a region names none."""
    ssh_user: Scalar | None
    """The account to log in to, where it is not ubuntu."""
    regions: Mapping[str, AwsRegionArgs | Mapping[str, Any] | AwsRegion | None] | None
    """By region, your own network. Only the listed places are then used."""
    extra: Mapping[str, Mapping[str, Any | None] | None] | None
    """By a child's role, such as vm, more arguments for it."""
    adopted: Mapping[str, Scalar | None] | None
    """By role, the ids of resources to import rather than make. `vmfit adopt` writes this."""


class AwsRegionArgs(TypedDict, total=False):
    security_groups: Value | Input[Sequence[Value]] | None
    """AWS security groups, GCP network tags, or one Azure network security group."""
    disk_key: Value | None
    """The KMS key, or on Azure the disk encryption set, for every disk."""
    image: Value | None
    """Your own image. Changing it replaces the VM."""
    provider: Any | None
    """The Pulumi provider to use here."""
    subnets: Mapping[str, Value | None] | None
    """A subnet for each zone that may be used, by zone id, such as use1-az1."""


class GcpOptionsArgs(TypedDict, total=False):
    identity: Value | None
    """An instance profile's name, a service account's address or a managed identity's id."""
    image: Value | None
    """Your own image, wherever a region names none."""
    disk_key: Value | None
    """The disk key, wherever a region names none."""
    ssh_user: Scalar | None
    """The account to log in to, where it is not ubuntu."""
    regions: Mapping[str, GcpRegionArgs | Mapping[str, Any] | GcpRegion | None] | None
    """By region, your own network. Only the listed places are then used."""
    extra: Mapping[str, Mapping[str, Any | None] | None] | None
    """By a child's role, such as vm, more arguments for it."""
    adopted: Mapping[str, Scalar | None] | None
    """By role, the ids of resources to import rather than make. `vmfit adopt` writes this."""


class GcpRegionArgs(TypedDict, total=False):
    security_groups: Value | Input[Sequence[Value]] | None
    """AWS security groups, GCP network tags, or one Azure network security group."""
    disk_key: Value | None
    """The KMS key, or on Azure the disk encryption set, for every disk."""
    image: Value | None
    """Your own image. Changing it replaces the VM."""
    provider: Any | None
    """The Pulumi provider to use here."""
    subnet: Value | None
    """The subnetwork's name or self link."""
    network_tags: Value | Input[Sequence[Value]] | None
    """AWS security groups, GCP network tags, or one Azure network security group."""
    subnetwork: Value | None
    """The subnetwork's name or self link."""


class AzureOptionsArgs(TypedDict, total=False):
    identity: Value | None
    """An instance profile's name, a service account's address or a managed identity's id."""
    image: Value | None
    """Your own image, wherever a region names none."""
    disk_key: Value | None
    """The disk key, wherever a region names none."""
    ssh_user: Scalar | None
    """The account to log in to, where it is not ubuntu."""
    regions: Mapping[str, AzureRegionArgs | Mapping[str, Any] | AzureRegion | None] | None
    """By region, your own network. Only the listed places are then used."""
    extra: Mapping[str, Mapping[str, Any | None] | None] | None
    """By a child's role, such as vm, more arguments for it."""
    adopted: Mapping[str, Scalar | None] | None
    """By role, the ids of resources to import rather than make. `vmfit adopt` writes this."""
    resource_group: Value | None
    """An existing resource group, wherever a region names none. By default we make one."""


class AzureRegionArgs(TypedDict, total=False):
    security_groups: Value | Input[Sequence[Value]] | None
    """AWS security groups, GCP network tags, or one Azure network security group."""
    disk_key: Value | None
    """The KMS key, or on Azure the disk encryption set, for every disk."""
    image: Value | None
    """Your own image. Changing it replaces the VM."""
    provider: Any | None
    """The Pulumi provider to use here."""
    subnet: Value | None
    """The subnet's resource id."""
    resource_group: Value | None
    """The resource group to use here."""
    security_group: Value | Input[Sequence[Value]] | None
    """AWS security groups, GCP network tags, or one Azure network security group."""


class FleetSpecArgs(TypedDict, total=False):
    count: Scalar | None
    """How many machines. With `workloads` too, they must fit on this many."""
    workloads: Mapping[str, WorkloadArgs | Mapping[str, Any] | Workload | None] | None
    """What must fit, by name. The type and count with the lowest total price are chosen."""
    schedulable: Scalar | None
    """The share of each machine's CPU and memory that workloads may use."""
    reserved: HostResourcesArgs | Mapping[str, Any] | HostResources | None
    """What the system keeps of each machine. It is taken off before `schedulable`."""
    spare: Scalar | None
    """The workloads still fit when this many machines are lost."""
    one_type: bool | None
    """Size on one type in one market, even where a second would be cheaper."""
    spread: bool | None
    """Use two zones or more, with each workload's replicas in both. Otherwise there is one."""
    cluster: bool | None
    """One zone and one placement group. It fails over whole: all members or none."""
    managed: bool | None
    """Use the cloud's own group, which fails over and replaces lost spot machines itself."""
    min_count: Scalar | None
    """The fewest that others may resize a managed fleet to. Its size is then theirs to set."""
    max_count: Scalar | None
    """The most that others may resize a managed fleet to. Limits count it at this."""


class WorkloadArgs(TypedDict, total=False):
    cpu: Scalar | None
    """CPUs, such as 2 or 500m."""
    memory: Scalar | None
    """Such as 8Gi or 512Mi."""
    ephemeral_storage: Scalar | None
    """Room on the boot disk, such as 20Gi."""
    accelerators: Scalar | None
    """Whole devices, or a share of one such as 0.25."""
    accelerator_memory: Scalar | None
    """Memory on each device used. Without `accelerators`, it asks for that share of one."""
    kind: Literal["regular", "distributed", "inference"] | str | None
    """regular has `replicas` copies, distributed has `workers`, and inference has a master and
    one worker for each accelerator."""
    replicas: Scalar | None
    """Copies of the whole workload."""
    workers: Scalar | None
    """A distributed workload's copies of the request."""
    parameter_servers: Scalar | None
    """A distributed workload's servers, of 1 CPU each."""
    same_machine: bool | None
    """Keep an inference workload's accelerators on one machine, as tensor parallelism needs."""
    max_per_machine: Scalar | None
    """The most replicas on one machine."""
    requests: ResourcesArgs | Mapping[str, Any] | Resources | None
    """What each replica is sure to get. By default its limits, else 1 CPU and no memory."""
    limits: ResourcesArgs | Mapping[str, Any] | Resources | None
    """The most that each replica may use. A request above its limit is lowered to it."""
    resources: ContainerArgs | Mapping[str, Any] | Container | None
    """A Kubernetes container's `resources`, in place of `requests` and `limits`."""
    object_store_memory: Scalar | None
    """Ray's object store, for each replica. It counts as memory."""
    extra: ExtraArgs | Mapping[str, Any] | Extra | None
    """What the workload starts later, in all. The fleet keeps room for it."""
    custom: Mapping[str, Scalar | None] | None
    """Other things that each replica takes, such as licences. They are totalled, not packed."""
    elastic: ElasticArgs | Mapping[str, Any] | Elastic | Scalar | None
    """Share the accelerators that are left, and add no machine for them."""
    cpus: Scalar | None
    """CPUs, such as 2 or 500m."""
    gpus: Scalar | None
    """Whole devices, or a share of one such as 0.25."""


class ResourcesArgs(TypedDict, total=False):
    cpu: Scalar | None
    """CPUs, such as 2 or 500m."""
    memory: Scalar | None
    """Such as 8Gi or 512Mi."""
    ephemeral_storage: Scalar | None
    """Room on the boot disk, such as 20Gi."""
    accelerators: Scalar | None
    """Whole devices, or a share of one such as 0.25."""
    accelerator_memory: Scalar | None
    """Memory on each device used. Without `accelerators`, it asks for that share of one."""
    cpus: Scalar | None
    """CPUs, such as 2 or 500m."""
    gpus: Scalar | None
    """Whole devices, or a share of one such as 0.25."""


class ContainerArgs(TypedDict, total=False):
    requests: ResourcesArgs | Mapping[str, Any] | Resources | None
    """As the workload's own."""
    limits: ResourcesArgs | Mapping[str, Any] | Resources | None
    """As the workload's own."""


class ExtraArgs(TypedDict, total=False):
    cpu: Scalar | None
    """CPUs, such as 2 or 500m."""
    memory: Scalar | None
    """Such as 8Gi or 512Mi."""
    ephemeral_storage: Scalar | None
    """Room on the boot disk, such as 20Gi."""
    accelerators: Scalar | None
    """Whole devices, or a share of one such as 0.25."""
    accelerator_memory: Scalar | None
    """Memory on each device used. Without `accelerators`, it asks for that share of one."""
    custom: Mapping[str, Scalar | None] | None
    """Other things that it takes then, such as licences."""
    cpus: Scalar | None
    """CPUs, such as 2 or 500m."""
    gpus: Scalar | None
    """Whole devices, or a share of one such as 0.25."""


class ElasticArgs(TypedDict, total=False):
    weight: Scalar | None
    """Its share, in proportion to the other elastic workloads' weights."""
    min: Scalar | None
    """With less than this it waits."""
    max: Scalar | None
    """The most that it can use."""


class HostResourcesArgs(TypedDict, total=False):
    cpu: Scalar | None
    """CPUs, such as 2 or 500m."""
    memory: Scalar | None
    """Such as 8Gi or 512Mi."""
    ephemeral_storage: Scalar | None
    """Room on the boot disk, such as 20Gi."""
    cpus: Scalar | None
    """CPUs, such as 2 or 500m."""


class MachineArgs(MachineSpecArgs, MachineOptionsArgs):
    """What `Machine` takes."""


class FleetArgs(MachineArgs, FleetSpecArgs):
    """What `Fleet` takes."""
