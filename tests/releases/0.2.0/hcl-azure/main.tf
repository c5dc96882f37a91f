provider "azurerm" {
  features {}
}

locals {
  key    = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPZIo5A5ycIohl/NiyObmHM4pYBymrCtVOaDizxuQzj+ test"
  labels = { team = "ml", "Cost Center" = "R&D" }
  script = "#!/bin/sh\necho \"Grüße, 世界 🌍\" > \"$${HOME}/100%%{done}\"\n"
}

module "trainer" {
  source = "./vmfit/azure"

  name           = "trainer"
  regions        = "eastus"
  cpus           = "8+"
  accelerators   = "T4"
  disk_tier      = "best"
  data_disks     = [{ size = 200, tier = "high", mount = "/data" }, { size = 30 }, { size = 50, retain = true }]
  ports          = [22, "8000-8100", "53/udp"]
  allow_from     = "192.0.2.0/24"
  ssh_public_key = local.key
  labels         = local.labels
  user_data      = local.script
}

module "workers" {
  source = "./vmfit/azure"

  name           = "workers"
  regions        = "eastus"
  fleet          = { count = 2, spread = true }
  spot           = true
  ssh_public_key = local.key
}

module "cluster" {
  source = "./vmfit/azure"

  name           = "cluster"
  regions        = "eastus"
  fleet          = { count = 2, cluster = true }
  cpus           = 4
  ssh_public_key = local.key
  user_data      = sensitive("#cloud-config\nwrite_files: [{path: /etc/motd, content: Café}]\n")
}

module "group" {
  source = "./vmfit/azure"

  name           = "group"
  regions        = "eastus"
  fleet          = { count = 3, managed = true }
  cpus           = 4
  spot           = true
  ssh_public_key = local.key
  labels         = local.labels
  user_data      = local.script
}
