# A machine or a fleet on Compute Engine. vmfit decides every value, and this module wires them together.

locals {
  module = merge(local.on_gcp, {
    name     = "gcp"
    boot_key = "user-data"
    extra    = ["can_ip_forward", "deletion_protection", "description", "enable_display", "hostname", "min_cpu_platform"]
  })
  boot_texts = local.cloud_init

  made = merge(
    {
      for number, vm in merge(google_compute_instance.vm, google_compute_instance.adopted) : number => {
        id         = vm.id
        serial     = vm.instance_id
        public_ip  = one(vm.network_interface[0].access_config[*].nat_ip)
        private_ip = vm.network_interface[0].network_ip
      }
    },
    { for group in concat(google_compute_region_instance_group_manager.group, google_compute_region_instance_group_manager.resizable) : "group" => { id = group.id, serial = group.id } },
  )
}

resource "google_compute_instance" "vm" {
  for_each = local.machines

  name              = each.value.vm.name
  zone              = each.value.vm.zone
  machine_type      = each.value.vm.machine_type
  tags              = local.network_tags
  resource_policies = google_compute_resource_policy.placement[*].self_link
  labels            = merge(each.value.vm.labels, local.labels)
  metadata          = sensitive({ for name, text in merge(each.value.vm.metadata, local.joined_metadata[each.key]) : name => text if text != null })

  allow_stopping_for_update = each.value.vm.allow_stopping_for_update
  desired_status            = each.value.vm.desired_status

  can_ip_forward      = local.extra.can_ip_forward
  deletion_protection = local.extra.deletion_protection
  description         = local.extra.description
  enable_display      = local.extra.enable_display
  hostname            = local.extra.hostname
  min_cpu_platform    = local.extra.min_cpu_platform

  boot_disk {
    auto_delete       = each.value.vm.boot_disk.auto_delete
    kms_key_self_link = local.own.disk_key

    initialize_params {
      image                  = coalesce(local.images[each.key], each.value.vm.boot_disk.initialize_params.image)
      type                   = each.value.vm.boot_disk.initialize_params.type
      size                   = each.value.vm.boot_disk.initialize_params.size
      provisioned_iops       = each.value.vm.boot_disk.initialize_params.provisioned_iops
      provisioned_throughput = each.value.vm.boot_disk.initialize_params.provisioned_throughput
      labels                 = merge(each.value.vm.boot_disk.initialize_params.labels, local.labels)
    }
  }

  dynamic "scratch_disk" {
    for_each = each.value.vm.scratch_disks
    content {
      interface = scratch_disk.value.interface
    }
  }

  dynamic "guest_accelerator" {
    for_each = each.value.vm.guest_accelerators[*]
    content {
      type  = guest_accelerator.value.type
      count = guest_accelerator.value.count
    }
  }

  scheduling {
    provisioning_model          = each.value.vm.scheduling.provisioning_model
    preemptible                 = each.value.vm.scheduling.preemptible
    automatic_restart           = each.value.vm.scheduling.automatic_restart
    on_host_maintenance         = each.value.vm.scheduling.on_host_maintenance
    instance_termination_action = each.value.vm.scheduling.instance_termination_action
  }

  dynamic "reservation_affinity" {
    for_each = each.value.vm.reservation_affinity[*]
    content {
      type = reservation_affinity.value.type

      specific_reservation {
        key    = reservation_affinity.value.specific_reservation.key
        values = reservation_affinity.value.specific_reservation.values
      }
    }
  }

  dynamic "network_interface" {
    for_each = each.value.vm.network_interfaces
    content {
      network    = network_interface.value.network
      subnetwork = network_interface.key > 0 ? google_compute_subnetwork.lane[network_interface.key - 1].self_link : local.own.subnet
      nic_type   = network_interface.value.nic_type

      dynamic "access_config" {
        for_each = network_interface.value.access_configs
        content {
          network_tier = access_config.value.network_tier
          nat_ip       = each.value.address == null ? null : google_compute_address.address[each.key].address
        }
      }
    }
  }

  dynamic "network_performance_config" {
    for_each = each.value.vm.network_performance_config[*]
    content {
      total_egress_bandwidth_tier = network_performance_config.value.total_egress_bandwidth_tier
    }
  }

  dynamic "service_account" {
    for_each = each.value.vm.service_account[*]
    content {
      email  = local.is_generated ? service_account.value.email : local.own.identity
      scopes = service_account.value.scopes
    }
  }

  # The default network lets SSH in from anywhere until this is there.
  depends_on = [google_compute_firewall.rule]

  lifecycle {
    ignore_changes = [
      attached_disk,                           # Each has a resource of its own.
      boot_disk[0].initialize_params[0].image, # Ours moves on.
      scratch_disk,                            # Some types bring their own.
    ]
    replace_triggered_by = [terraform_data.pin.input.vm[each.key]]
  }
}

resource "google_compute_address" "address" {
  for_each = { for number, machine in local.machines : number => machine.address if machine.address != null }

  name   = each.value.name
  region = each.value.region
  labels = merge(each.value.labels, local.labels)
}

# Made after its VM, so that a stock-out leaves no empty disk behind.
resource "google_compute_disk" "disk" {
  for_each = local.new_disks

  name                   = each.value.name
  zone                   = each.value.zone
  type                   = each.value.type
  size                   = each.value.size
  provisioned_iops       = each.value.provisioned_iops
  provisioned_throughput = each.value.provisioned_throughput
  snapshot               = lookup(local.referred, each.key, lookup(each.value, "snapshot", null))
  labels                 = merge(each.value.labels, local.labels)
  deletion_policy        = each.value.retain ? "ABANDON" : "DELETE"

  dynamic "disk_encryption_key" {
    for_each = each.value.disk_encryption_key[*]
    content {
      kms_key_self_link = local.own.disk_key
    }
  }

  depends_on = [google_compute_instance.vm]

  lifecycle {
    # A new name, key or snapshot would be a new disk.
    ignore_changes = [name, disk_encryption_key, snapshot]

    postcondition {
      condition = (
        try(regex("keyRings/[^/]+/cryptoKeys/[^/]+", self.disk_encryption_key[0].kms_key_self_link), "") ==
        try(regex("keyRings/[^/]+/cryptoKeys/[^/]+", local.own.disk_key), "")
      )
      error_message = "${local.key}: disk_key: the data disk ${each.key} was made with another key or none, and a disk's key cannot change. Undo the edit, or copy the disk to one that has the key and attach that by id, or apply once without its entry, which loses its data."
    }
  }
}

resource "google_compute_attached_disk" "attachment" {
  for_each = local.disks

  instance    = local.made[each.value.number].id
  zone        = local.settings.machines[each.value.number].vm.zone
  disk        = each.value.id == null ? google_compute_disk.disk[each.key].id : local.given_disk_ids[each.key]
  device_name = local.settings.machines[each.value.number].attachments[each.value.role].device_name
}

output "vm" {
  description = "The google_compute_instance of each machine, by its number."
  value       = merge(google_compute_instance.vm, google_compute_instance.adopted)
  sensitive   = true
}
