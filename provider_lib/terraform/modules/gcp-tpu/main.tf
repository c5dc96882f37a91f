# TPU VMs. They have a module of their own, since only the google-beta provider has them.

locals {
  module = merge(local.on_gcp, { name = "gcp-tpu", boot_key = "startup-script", extra = ["cidr_block", "description"] })

  # A TPU VM has no cloud-init, and runs one script at every boot.
  run_once   = local.user_data == "" ? "" : replace(replace(file("${path.module}/once.sh"), "\r\n", "\n"), "@USER_DATA@", base64encode(local.user_data))
  boot_texts = { for key in keys(local.parts) : key => "${lookup(local.installers, key, "")}${local.run_once}" }

  made = {
    for number, vm in google_tpu_v2_vm.vm : number => {
      id         = vm.id
      serial     = vm.id
      public_ip  = one(vm.network_endpoints[0].access_config[*].external_ip)
      private_ip = vm.network_endpoints[0].ip_address
    }
  }
}

resource "google_tpu_v2_vm" "vm" {
  provider = google-beta
  for_each = local.machines

  name             = each.value.tpu.name
  zone             = each.value.tpu.zone
  accelerator_type = each.value.tpu.accelerator_type
  runtime_version  = each.value.tpu.runtime_version
  tags             = local.network_tags
  labels           = merge(each.value.tpu.labels, local.labels)
  metadata         = sensitive({ for name, text in merge(each.value.tpu.metadata, local.joined_metadata[each.key]) : name => text if text != null })

  cidr_block  = local.extra.cidr_block
  description = local.extra.description

  # As the API reads them back. The default network goes unnamed.
  network_config {
    network             = one([for subnet in data.google_compute_subnetwork.own : regex("projects/.+", subnet.network)])
    subnetwork          = one([for subnet in data.google_compute_subnetwork.own : regex("projects/.+", subnet.self_link)])
    enable_external_ips = each.value.tpu.network_config.enable_external_ips
  }

  dynamic "scheduling_config" {
    for_each = each.value.tpu.scheduling_config[*]
    content {
      spot     = scheduling_config.value.spot
      reserved = scheduling_config.value.reserved
    }
  }

  service_account {
    email = local.is_generated ? each.value.tpu.service_account.email : local.own.identity
    scope = each.value.tpu.service_account.scopes
  }

  # In the placement's order, which gives the devices their names.
  dynamic "data_disks" {
    for_each = each.value.record.placement.data_disks
    iterator = disk
    content {
      source_disk = lookup(disk.value, "id", null) == null ? google_compute_disk.disk["${each.key}/disk-${disk.value.slot}"].id : replace(local.given_disk_ids["${each.key}/disk-${disk.value.slot}"], "/^.*?(projects/)/", "$1")
      mode        = "READ_WRITE"
    }
  }

  depends_on = [google_compute_firewall.rule]

  lifecycle {
    # Behind a module's depends_on these are unknown until the apply, so the pin tells of a new subnet.
    ignore_changes       = [network_config[0].network, network_config[0].subnetwork]
    replace_triggered_by = [terraform_data.pin.input.vm[each.key]]
  }
}

# A TPU VM takes only disks that exist already.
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

output "vm" {
  description = "The google_tpu_v2_vm of each machine, by its number."
  value       = google_tpu_v2_vm.vm
  sensitive   = true
}
