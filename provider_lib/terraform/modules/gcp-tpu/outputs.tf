# Written by `make generate`, from the models. Do not edit it.

output "id" {
  description = "The cloud's id for the machine."
  value       = one(local.lone_vm[*].id)
}

output "public_ip" {
  description = "The machine's public address, if it has one."
  value       = one(local.lone_vm[*].public_ip)
}

output "private_ip" {
  description = "The machine's private address."
  value       = one(local.lone_vm[*].private_ip)
}

output "size" {
  description = "How many machines there are."
  value       = local.settings.count
}

output "ids" {
  description = "The id of each numbered member."
  value       = local.vms[*].id
}

output "public_ips" {
  description = "The public address of each numbered member."
  value       = local.vms[*].public_ip
}

output "private_ips" {
  description = "The private address of each numbered member."
  value       = local.vms[*].private_ip
}

output "group_id" {
  description = "The cloud's id for a managed group."
  value       = one([for key, made in local.made : made.id if key == "group"])
}

output "ssh_user" {
  description = "The account to log in to."
  value       = local.settings.ssh_user
}

output "placement" {
  description = "The type, place, disks and price that were chosen, as `vmfit resolve --json` gives them."
  value       = local.settings.placement
}

output "hourly_price" {
  description = "USD an hour, disks included, for the machine or the whole fleet. Null if it is unknown."
  value       = local.settings.hourly_price
}

output "shares" {
  description = "By elastic workload, the accelerators it gets."
  value       = local.settings.sizing.shares
}

output "waiting" {
  description = "The elastic workloads that got no accelerator."
  value       = local.settings.sizing.waiting
}

output "idle" {
  description = "The schedulable room that the workloads leave."
  value       = local.settings.sizing.idle
}

output "data_disk_ids" {
  description = "By its name, or else as disk-0, each data disk's id. In a fleet, as 2/disk-0."
  value       = local.data_disk_ids
}

output "security_group_id" {
  description = "The security group that the module made, if any."
  value       = local.security_group_id
}
