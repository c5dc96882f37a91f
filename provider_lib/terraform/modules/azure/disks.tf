resource "azurerm_managed_disk" "disk" {
  for_each = local.new_disks

  name                          = each.value.disk_name
  resource_group_name           = local.resource_group
  location                      = local.region
  zone                          = one(each.value.zones[*])
  create_option                 = each.value.creation_data.create_option
  source_resource_id            = lookup(local.referred, each.key, lookup(each.value.creation_data, "source_resource_id", null))
  storage_account_type          = each.value.sku.name
  disk_size_gb                  = each.value.disk_size_gb
  disk_iops_read_write          = each.value.disk_iops_read_write
  disk_mbps_read_write          = each.value.disk_m_bps_read_write
  disk_encryption_set_id        = local.own.disk_key
  network_access_policy         = each.value.network_access_policy
  public_network_access_enabled = false
  tags                          = merge(each.value.tags, local.labels)

  # A stock-out then leaves no empty disk behind.
  depends_on = [azurerm_linux_virtual_machine.vm]

  lifecycle {
    # Another snapshot, or none, would be a new disk. So would a name, which a copy may have of its own.
    ignore_changes = [create_option, source_resource_id, name]
  }
}

resource "azurerm_virtual_machine_data_disk_attachment" "attachment" {
  for_each = local.disks

  virtual_machine_id = local.made[each.value.number].id
  managed_disk_id    = each.value.id == null ? azurerm_managed_disk.disk[each.key].id : local.given_disk_ids[each.key]
  lun                = local.settings.machines[each.value.number].attachments[each.value.role].lun
  caching            = local.settings.machines[each.value.number].attachments[each.value.role].caching
}
