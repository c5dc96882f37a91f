# Written by `make generate`, from common/record.tf. Do not edit it.

# What runs. It is written once the VMs have their placements, so it outlasts a change that fails.

locals {
  vms     = [for number in local.settings.numbers : local.made[number] if contains(keys(local.made), number)]
  lone_vm = local.settings.is_fleet ? [] : local.vms

  data_disk_ids = {
    for key, disk in local.disks :
    (local.settings.is_fleet ? "${disk.number}/${disk.label}" : disk.label) => disk.id == null ? local.disk_ids[key] : local.given_disk_ids[key]
  }

  guarded = {
    for key, disk in local.new_disks : key => disk.number
    if disk.retain && !local.module.leaves_retained_disks
  }
  unguarded = [for key in keys(local.made) : key if !contains(values(local.guarded), key)]

  # By the resource below that holds them, the machines that it records.
  recorded = merge({ placement = local.unguarded }, { for key, number in local.guarded : key => [number] })
  running = {
    for holder, keys in local.recorded : holder => {
      placement = distinct([for key in keys : local.parts[key].summary])
      records   = [for record, alike in { for key in keys : local.record_of[key] => key... } : "${join(",", alike)} ${record}"]
      image     = local.given_image
      vm        = { for key in keys : key => local.made[key].serial }
    }
  }
}

resource "terraform_data" "placement" {
  count = min(1, length(local.unguarded))
  input = local.running.placement
}

# Where the provider cannot leave a disk behind, a plan that would drop a retained one is refused.
resource "terraform_data" "retained" {
  for_each         = local.guarded
  input            = local.running[each.key]
  triggers_replace = local.disk_ids[each.key]

  lifecycle {
    prevent_destroy = true
  }
}
