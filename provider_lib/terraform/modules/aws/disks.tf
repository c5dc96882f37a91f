resource "aws_ebs_volume" "disk" {
  for_each = local.new_disks

  region            = local.region
  availability_zone = local.settings.machines[each.value.number].zone_id == null ? local.made[each.value.number].zone : local.zone_names[each.value.number]
  type              = each.value.type
  size              = each.value.size
  iops              = each.value.iops
  throughput        = each.value.throughput
  snapshot_id       = lookup(local.referred, each.key, lookup(each.value, "snapshot_id", null))
  encrypted         = true
  kms_key_id        = local.own.disk_key
  tags              = merge(each.value.tags, local.labels)

  # Its guard goes with the module's block, and this stays in the state.
  final_snapshot = each.value.retain

  # A stock-out then leaves no empty disk behind.
  depends_on = [aws_instance.vm]

  lifecycle {
    # A new key or snapshot would be a new disk. So would a zone's name that is unknown, as for the VM.
    ignore_changes       = [availability_zone, kms_key_id, snapshot_id]
    replace_triggered_by = [terraform_data.pin.input.disk[each.key]]

    # A volume with no key of the team's shows the account's, and only the cloud can follow an alias.
    postcondition {
      condition = local.own.disk_key == null ? true : (
        strcontains(local.own.disk_key, "alias/") || endswith(coalesce(self.kms_key_id, "-"), local.own.disk_key)
      )
      error_message = "${local.key}: disk_key: the data disk ${each.key} was made with another key or none, and a disk's key cannot change. Undo the edit, or copy the disk to one that has the key and attach that by id, or apply once without its entry, which loses its data."
    }
  }
}

resource "aws_volume_attachment" "attachment" {
  for_each = local.disks

  region      = local.region
  instance_id = local.made[each.value.number].id
  volume_id   = each.value.id == null ? aws_ebs_volume.disk[each.key].id : local.given_disk_ids[each.key]
  device_name = local.settings.machines[each.value.number].attachments[each.value.role].device_name

  # A mounted volume may never come off a VM that runs.
  stop_instance_before_detaching = local.settings.machines[each.value.number].detaching[each.value.role] == "stop" && local.extra.disable_api_stop != true ? true : null
  skip_destroy                   = local.settings.machines[each.value.number].detaching[each.value.role] == "skip" ? true : null
  force_detach                   = local.settings.machines[each.value.number].detaching[each.value.role] == "force" ? true : null
}
