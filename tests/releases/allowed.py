"""The only changes that an upgrade may make to what a release deployed."""

from typing import NamedTuple

_GOES_ON = "a group goes on to its other types and zones after a failed launch"
_SAYS_WHOSE = "a data disk's labels say whose it is, so that it is found with no lock"
_DISK_LABELS = {
    "aws_ebs_volume": ("tags", "tags_all"),
    "azurerm_managed_disk": ("tags",),
    "google_compute_disk": ("labels", "effective_labels", "terraform_labels"),
    "aws:ebs/volume:Volume": ("tags",),
    "azure-native:compute:Disk": ("tags",),
    "gcp:compute/disk:Disk": ("labels",),
}

# By release, each (resource type, property) that may be updated in place, with the reason. List
# none that restarts a VM. Nothing can be listed that makes, replaces or deletes a real resource.
UPDATES_IN_PLACE: dict[str, dict[tuple[str, str], str]] = {
    "0.1.0": {
        **{(kind, name): _SAYS_WHOSE for kind, names in _DISK_LABELS.items() for name in names},
        ("aws_volume_attachment", "stop_instance_before_detaching"): "a mounted disk may hang",
        ("aws_volume_attachment", "skip_destroy"): "the same, on a VM that cannot stop",
        ("aws_volume_attachment", "force_detach"): "the same, for a disk that is deleted first",
        ("aws_autoscaling_group", "ignore_failed_scaling_activities"): _GOES_ON,
        ("aws:autoscaling/group:Group", "ignoreFailedScalingActivities"): _GOES_ON,
        ("azure-native:compute:VirtualMachineScaleSet", "spotRestorePolicy"): (
            "Azure refuses it on a flexible scale set, so it is no longer sent."
        ),
    },
    "0.2.0": {},
}


class Change(NamedTuple):
    action: str
    address: str
    type: str
    properties: tuple[str, ...]

    def is_allowed(self, release):
        if (self.action, self.type) == ("create", "vmfit:index:Lifetime"):
            return release == "0.1.0"
        listed = [(self.type, name) in UPDATES_IN_PLACE[release] for name in self.properties]
        return self.action == "update" and bool(listed) and all(listed)


def not_allowed(release, changes):
    return [change for change in changes if not change.is_allowed(release)]
