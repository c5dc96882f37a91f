# Written by `make generate`, from the models. Do not edit it.

variable "name" {
  description = "The start of the resources' names, which end in a suffix that keeps them apart."
  type        = string
  default     = "vm"
  nullable    = false

  validation {
    condition     = try(trimspace(var.name) != "", true)
    error_message = "This is empty. Give a name, or leave it out."
  }
}

variable "cpus" {
  description = "vCPUs: 8, 8+, 8-32 or 500m+. By default 2+, unless compute, a type or a device is given."
  type        = string
  default     = null

  validation {
    condition     = var.cpus == null || can(regex("[0-9]|^\\s*$", var.cpus))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "cpu_speed" {
  description = "The work of one vCPU when all are busy, with an m6i's as 1: 1.5+ or 0.8-1.2."
  type        = string
  default     = null

  validation {
    condition     = var.cpu_speed == null || can(regex("[0-9]|^\\s*$", var.cpu_speed))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "compute" {
  description = "vCPUs times cpu_speed: 16+ is as much as sixteen m6i vCPUs."
  type        = string
  default     = null

  validation {
    condition     = var.compute == null || can(regex("[0-9]|^\\s*$", var.compute))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "cpu_vendor" {
  description = "intel, amd or arm. A list is any of them."
  type        = any
  default     = null
}

variable "memory" {
  description = "GiB: 32, 32+, 32-64, or 8x for at least 8 a vCPU."
  type        = string
  default     = null

  validation {
    condition     = var.memory == null || can(regex("[0-9]|^\\s*$", var.memory))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "accelerators" {
  description = "T4, A100:8, H100:4+, L4:0.5, tpu-v5litepod-8 or any. A list is any of them."
  type        = any
  default     = null
}

variable "accelerator_memory" {
  description = "GiB a device, by its label, such as 24+."
  type        = string
  default     = null

  validation {
    condition     = var.accelerator_memory == null || can(regex("[0-9]|^\\s*$", var.accelerator_memory))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "accelerator_total_memory" {
  description = "GiB over all of a machine's devices, in any count, such as 160+."
  type        = string
  default     = null

  validation {
    condition     = var.accelerator_total_memory == null || can(regex("[0-9]|^\\s*$", var.accelerator_total_memory))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "accelerator_vendor" {
  description = "nvidia, amd, aws, google or any. By default nvidia, unless a device is named."
  type        = any
  default     = null
}

variable "compute_capability" {
  description = "NVIDIA's generation of the GPU. 8.0+ has bfloat16."
  type        = string
  default     = null

  validation {
    condition     = var.compute_capability == null || can(regex("[0-9]|^\\s*$", var.compute_capability))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "arch" {
  description = "x86_64, arm64 or any. By default x86_64, unless the type or accelerator says otherwise."
  type        = string
  default     = null
}

variable "instance_type" {
  description = "A cloud's own name for a type."
  type        = string
  default     = null
}

variable "like" {
  description = "A type to match on any cloud, in compute, memory, accelerators, local SSD and arch."
  type        = string
  default     = null
}

variable "clouds" {
  description = "The clouds that may be used: aws, gcp or azure."
  type        = any
  default     = null
}

variable "regions" {
  description = "Names, globs (us-*), geographies (europe) or places (frankfurt). A leading ! excludes."
  type        = any
  default     = null
}

variable "zones" {
  description = "The zones that may be used. On AWS these are ids, such as use1-az1."
  type        = any
  default     = null
}

variable "spot" {
  description = "false (the default), true, or prefer for spot first and then on demand."
  type        = string
  default     = null
}

variable "disk_tier" {
  description = "The boot disk's speed: low, medium (the default), high, ultra or best."
  type        = string
  default     = null

  validation {
    condition     = contains(["low", "medium", "high", "ultra", "best"], try(coalesce(lower(trimspace(var.disk_tier))), "low"))
    error_message = "Give one of low, medium, high, ultra, best."
  }
}

variable "disk_size" {
  description = "The boot disk's GiB. By default 100, or the least that it needs."
  type        = string
  default     = null

  validation {
    condition     = var.disk_size == null || can(regex("[0-9]|^\\s*$", var.disk_size))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "disk_iops" {
  description = "The least IOPS that the machine must really get from its boot disk."
  type        = string
  default     = null

  validation {
    condition     = var.disk_iops == null || can(regex("[0-9]|^\\s*$", var.disk_iops))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "disk_throughput" {
  description = "The least MiB/s that the machine must really get from its boot disk."
  type        = string
  default     = null

  validation {
    condition     = var.disk_throughput == null || can(regex("[0-9]|^\\s*$", var.disk_throughput))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "data_disks" {
  description = "Disks that outlive a replaced VM: each a size in GiB, or fields such as size and mount. Its attributes are name, size, tier, iops, throughput, mount, retain, id, from_snapshot, region, zone."
  type        = any
  default     = null

  validation {
    condition     = alltrue([for name in flatten([for one in flatten([var.data_disks]) : try(keys(one), [])]) : contains(["name", "size", "tier", "iops", "throughput", "mount", "retain", "id", "from_snapshot", "region", "zone"], replace(lower(trimspace(name)), "/[\\s-]+/", "_"))])
    error_message = "This has an unknown attribute. Its attributes are name, size, tier, iops, throughput, mount, retain, id, from_snapshot, region, zone."
  }
}

variable "local_disk" {
  description = "GiB of local SSD in all, such as 1000+. Its attributes are size, mount."
  type        = any
  default     = null

  validation {
    condition     = alltrue([for name in flatten([for one in flatten([var.local_disk]) : try(keys(one), [])]) : contains(["size", "mount"], replace(lower(trimspace(name)), "/[\\s-]+/", "_"))])
    error_message = "This has an unknown attribute. Its attributes are size, mount."
  }
}

variable "reservation" {
  description = "Capacity that you already hold: its cloud, id, zone and instance_type. Its attributes are cloud, id, instance_type, zone, region, kind, price."
  type = object({
    cloud         = string
    id            = string
    instance_type = string
    zone          = optional(string)
    region        = optional(string)
    kind          = optional(string)
    price         = optional(string)
  })
  default = null
}

variable "network_tier" {
  description = "best asks for EFA, InfiniBand or Tier_1 networking. A new cluster of GPUs implies it."
  type        = string
  default     = null

  validation {
    condition     = contains(["standard", "best"], try(coalesce(lower(trimspace(var.network_tier))), "standard"))
    error_message = "Give one of standard, best."
  }
}

variable "max_price" {
  description = "USD an hour, disks included."
  type        = string
  default     = null

  validation {
    condition     = var.max_price == null || can(regex("[0-9]|^\\s*$", var.max_price))
    error_message = "This is not an amount. Write it in digits, such as 8."
  }
}

variable "prefer" {
  description = "standard (the default) favours the general families, cheapest the price, and value the work for a dollar."
  type        = string
  default     = null

  validation {
    condition     = contains(["standard", "cheapest", "value"], try(coalesce(lower(trimspace(var.prefer))), "standard"))
    error_message = "Give one of standard, cheapest, value."
  }
}

variable "fallbacks" {
  description = "Changes to this spec, each tried when all before it has run out. null removes a field."
  type        = any
  default     = null
}

variable "fleet" {
  description = "Makes a fleet. Its attributes are count, workloads, schedulable, reserved, spare, one_type, spread, cluster, managed, min_count, max_count."
  type = object({
    count       = optional(string)
    workloads   = optional(any)
    schedulable = optional(string)
    reserved    = optional(any)
    spare       = optional(string)
    one_type    = optional(bool)
    spread      = optional(bool)
    cluster     = optional(bool)
    managed     = optional(bool)
    min_count   = optional(string)
    max_count   = optional(string)
  })
  default = null
}

variable "ssh_public_key" {
  description = "The text of an OpenSSH .pub file, or several, in a list or one a line. Azure needs one."
  type        = any
  default     = []
  nullable    = false
}

variable "user_data" {
  description = "A script or a #cloud-config, run at the first boot once the disks are mounted."
  type        = string
  default     = null
}

variable "labels" {
  description = "Tags or labels for every resource."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "public_ip" {
  description = "By default true, or false on your own network."
  type        = bool
  default     = null
}

variable "static_ip" {
  description = "A public address that outlives a stop and a replaced VM, within its region. Not for a managed group or a TPU VM."
  type        = bool
  default     = null
}

variable "ports" {
  description = "The ports to open to `allow_from`: 22, 8000-8100, 53/udp, or {port: 443, from: [...]}."
  type        = any
  default     = null
}

variable "allow_from" {
  description = "The IPv4 addresses or ranges that may reach `ports`."
  type        = any
  default     = []
  nullable    = false
}

variable "on_interruption" {
  description = "What the cloud does to a spot machine that it reclaims: delete (the default) or stop."
  type        = string
  default     = null
}

variable "autostop" {
  description = "Stop the machine once it has been idle for this long, such as 30m or 2h."
  type        = string
  default     = null
}

variable "gcp" {
  description = "What you already have on this cloud. Its attributes are identity, image, disk_key, ssh_user, regions, extra, adopted."
  type        = any
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name in flatten([for one in flatten([var.gcp]) : try(keys(one), [])]) : contains(["identity", "image", "disk_key", "ssh_user", "regions", "extra", "adopted"], replace(lower(trimspace(name)), "/[\\s-]+/", "_"))])
    error_message = "This has an unknown attribute. Its attributes are identity, image, disk_key, ssh_user, regions, extra, adopted."
  }
}

variable "key" {
  description = "Its entry in the placements file, where two modules have one name. By default the name."
  type        = string
  default     = null

  validation {
    condition     = try(trimspace(var.key) != "", true)
    error_message = "This is empty. Give a value, or leave it out."
  }
}

variable "placements_file" {
  description = "The file that `vmfit lock` writes. By default vmfit.placements.json in the root module."
  type        = string
  default     = null

  validation {
    condition     = try(trimspace(var.placements_file) != "", true)
    error_message = "This is empty. Give a path, or leave it out."
  }
}

variable "limits" {
  description = "The quotas and budget of all the root's machines. Modules that give it must agree."
  type        = any
  default     = null
}

variable "command" {
  description = "Not used: a plan starts no program."
  type        = list(string)
  default     = null
}

variable "locked" {
  description = "What `vmfit terraform` writes in a root of its own. Leave it out."
  type        = any
  default     = null

  validation {
    condition     = var.locked == null || try(var.locked.version, null) == 2
    error_message = "These settings are from another release of vmfit. Run `vmfit terraform` again."
  }
}

locals {
  format = 2
  spec = {
    cpus                     = var.cpus
    cpu_speed                = var.cpu_speed
    compute                  = var.compute
    cpu_vendor               = var.cpu_vendor
    memory                   = var.memory
    accelerators             = var.accelerators
    accelerator_memory       = var.accelerator_memory
    accelerator_total_memory = var.accelerator_total_memory
    accelerator_vendor       = var.accelerator_vendor
    compute_capability       = var.compute_capability
    arch                     = var.arch
    instance_type            = var.instance_type
    like                     = var.like
    clouds                   = var.clouds
    regions                  = var.regions
    zones                    = var.zones
    spot                     = var.spot
    disk_tier                = var.disk_tier
    disk_size                = var.disk_size
    disk_iops                = var.disk_iops
    disk_throughput          = var.disk_throughput
    data_disks               = var.data_disks
    local_disk               = var.local_disk
    reservation              = var.reservation
    network_tier             = var.network_tier
    max_price                = var.max_price
    prefer                   = var.prefer
    fallbacks                = var.fallbacks
  }
  options = {
    public_ip       = var.public_ip
    static_ip       = var.static_ip
    ports           = var.ports
    on_interruption = var.on_interruption
    autostop        = var.autostop
  }
}
