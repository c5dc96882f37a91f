# Takes the place of the module "trainer" in docs/reference/terraform.md. Fill in each resource from
# `tofu state show`, and drop its ignore_changes when you have.

moved {
  from = module.trainer.google_compute_instance.vm["0"]
  to   = google_compute_instance.trainer
}

moved {
  from = module.trainer.google_compute_disk.disk["0/disk-0"]
  to   = google_compute_disk.data
}

moved {
  from = module.trainer.google_compute_attached_disk.attachment["0/disk-0"]
  to   = google_compute_attached_disk.data
}

moved {
  from = module.trainer.google_compute_firewall.rule["deny"]
  to   = google_compute_firewall.deny
}

resource "google_compute_instance" "trainer" {
  name         = "trainer"
  machine_type = "n1-highmem-8"
  boot_disk { auto_delete = true }
  network_interface { network = "default" }
  lifecycle { ignore_changes = all }
}

resource "google_compute_disk" "data" {
  name = "data"
  lifecycle { ignore_changes = all }
}

resource "google_compute_attached_disk" "data" {
  instance = google_compute_instance.trainer.id
  disk     = google_compute_disk.data.id
  lifecycle { ignore_changes = all }
}

resource "google_compute_firewall" "deny" {
  name          = "deny"
  network       = "default"
  source_ranges = ["0.0.0.0/0"]
  deny { protocol = "all" }
  lifecycle { ignore_changes = all }
}
