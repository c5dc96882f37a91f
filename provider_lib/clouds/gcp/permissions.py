"""The custom role that vmfit and the provider need."""

from provider_lib.clouds.permissions import Grant, Needs, Permit, actions_of, within

COMMAND = "gcloud iam roles create vmfit --project PROJECT --file FILE"

_CALLS = "the google provider's calls"
_STORAGE = "vmfit's calls about disks"
_INSERT = "the permissions of each field of instances.insert, in Compute Engine's REST reference"

GRANTS = (
    Grant("", "cloudquotas.quotas.get orgpolicy.policy.get tpu.locations.list " + within("compute.",
          "acceleratorTypes.list machineTypes.list networks.get projects.get regions.get"),
          "to ask the project before a launch", "vmfit's own calls"),
    Grant("", within("compute.", "globalOperations.get regionOperations.get zoneOperations.get "
          "zones.get"), "to wait for a change, and to look up a zone", _CALLS),
    Grant("", within("compute.", "disks.create disks.setLabels instances.create "
          "instances.setLabels instances.setMetadata instances.setTags subnetworks.use"),
          "to launch, which a group's maker must also be allowed", _INSERT),
    Grant("public-ip", "compute.subnetworks.useExternalIp", "a public address", _INSERT),
    Grant("machines", within("compute.", "disks.get disks.resize disks.update") + within(
          "compute.instances.", "addAccessConfig delete deleteAccessConfig get setMachineType "
          "setScheduling start stop updateNetworkInterface"),
          "to read, resize and delete a machine", _CALLS),
    Grant("machines", within("compute.instances.", "getSerialPortOutput resume"),
          "to see whether a guest is ready, and to start a suspended one", "vmfit's calls to a VM"),
    Grant("static-ip", within("compute.addresses.", "create delete get setLabels use"),
          "a static address", f"{_CALLS}, and {_INSERT}"),
    Grant("machines+data-disks", within("compute.",
          "disks.delete disks.use instances.attachDisk instances.detachDisk"),
          "data disks", f"{_CALLS}, and {_INSERT}"),
    Grant("machines", "compute.disks.list compute.snapshots.list", "`vmfit disks`", _STORAGE),
    Grant("machines+snapshots", "compute.disks.createSnapshot " + within("compute.snapshots.",
          "create get setLabels"), "to take and label a snapshot",
          f"{_STORAGE}, and snapshots.insert in Compute Engine's REST reference"),
    Grant("machines+snapshots", "compute.snapshots.useReadOnly", "to make a disk from a snapshot",
          "`sourceSnapshot` of disks.insert, in Compute Engine's REST reference"),
    Grant("default-network ports cluster", "compute.networks.updatePolicy " + within(
          "compute.firewalls.", "create delete get update"), "firewall rules",
          f"{_CALLS}, and firewalls.insert in Compute Engine's REST reference"),
    Grant("own-subnet", "compute.subnetworks.get", "to find the subnet's network", _CALLS),
    Grant("cluster", within("compute.resourcePolicies.", "create delete get use"),
          "the placement policy", f"{_CALLS}, and {_INSERT}"),
    Grant("cluster+gpu+fast-network", within("compute.",
          "networks.create networks.delete networks.get subnetworks.create subnetworks.delete "
          "subnetworks.get"), "the networks for GPUDirect", _CALLS),
    Grant("machines+cluster",
          within("compute.instances.", "addResourcePolicies removeResourcePolicies update"),
          "to join or leave it", _CALLS),
    Grant("groups", within("compute.instanceTemplates.", "create delete get useReadOnly")
          + within("compute.instanceGroupManagers.", "create delete get update")
          + within("compute.instanceGroups.", "create delete get"),
          "the managed group and its template",
          f"{_CALLS}, and regionInstanceGroupManagers in Compute Engine's REST reference"),
    Grant("identity", "compute.instances.setServiceAccount", "a machine's identity", _INSERT),
    Grant("identity tpu", "iam.serviceAccounts.actAs", "to run a machine as a service account",
          'IAM\'s "Attach service accounts to resources"'),
    Grant("own-image", within("compute.images.", "get getFromFamily useReadOnly"),
          "your image", f"{_CALLS}, and {_INSERT}"),
    Grant("tpu", within("tpu.", "acceleratortypes.list nodes.create nodes.delete nodes.get "
          "nodes.update operations.get"), "TPU VMs", "the Cloud TPU API's reference"),
    Grant("machines+extra", within("compute.instances.",
          "setDeletionProtection setMinCpuPlatform update updateDisplayDevice"),
          "to set common extra arguments", _CALLS),
)  # fmt: skip

_NOTES = {
    "own-subnet": "Under Shared VPC, grant such a role in the host project too.",
    "own-image": "If the image is in another project, grant roles/compute.imageUser there.",
    "disk-key": "Compute Engine's service agent uses the disks' key: grant it "
    "roles/cloudkms.cryptoKeyEncrypterDecrypter.",
}


def permit(needs: Needs, _account: str | None) -> Permit:
    grants = needs.among(GRANTS)
    role = {
        "title": "vmfit",
        "description": "Deploys machines with vmfit.",
        "stage": "GA",
        "includedPermissions": actions_of(grants),
    }
    notes = [note for feature, note in _NOTES.items() if needs.has(feature)]
    if needs.has("identity") or needs.has("tpu"):
        notes.append(
            "On a project, iam.serviceAccounts.actAs covers all its service accounts. To narrow "
            "that, take it out and grant roles/iam.serviceAccountUser on the machines' own."
        )
    return Permit(role, grants, notes)
