"""What the team has on each loopback cloud before the run."""

from moto.autoscaling.models import autoscaling_backends
from moto.core import DEFAULT_ACCOUNT_ID
from moto.iam.models import iam_backends

from tests.providers.features import KEPT_DISKS, REGIONS, SNAPSHOTS, ZONES
from tests.terraform.batch import OWN
from tests.terraform.fake_gcp import API


def prepare(cloud, clouds):
    """By each id of the manifest that the cloud chose otherwise: the module's, and Pulumi's."""
    snapshot = {SNAPSHOTS[cloud]: make_snapshot(cloud, clouds)}
    chosen = {"aws": _on_aws, "gcp": _on_gcp, "azure": _on_azure}[cloud](clouds)
    return [ids | snapshot for ids in chosen]


def make_snapshot(cloud, clouds, size_gib=20):
    """The id of one whose disk is gone."""
    path = SNAPSHOTS[cloud]
    known = {"name": path.rpartition("/")[2]}
    if cloud == "aws":
        ec2 = clouds.aws.ec2()
        volume = ec2.create_volume(size_gib, f"{REGIONS['aws']}a")
        path = ec2.create_snapshot(volume.id, "monday").id
        ec2.delete_volume(volume.id)
    elif cloud == "gcp":
        known |= {"id": "8000", "selfLink": API + path, "status": "READY"}
        clouds.gcp.held[path] = known | {"diskSizeGb": str(size_gib)}
    else:
        known |= {"id": path, "location": REGIONS["azure"]}
        properties = {"provisioningState": "Succeeded", "diskSizeGB": size_gib}
        clouds.azure.held[path.lower()] = known | {"properties": properties}
    return path


def zone_ids(clouds):
    return {zone.name: zone.zone_id for zone in clouds.aws.ec2().describe_availability_zones()}


def _on_aws(clouds):
    ec2, ids = clouds.aws.ec2(), []
    own = OWN["aws"]["regions"][REGIONS["aws"]]
    zone = next(name for name, zone_id in zone_ids(clouds).items() if zone_id == ZONES["aws"])
    iam_backends[DEFAULT_ACCOUNT_ID]["global"].create_instance_profile(
        OWN["aws"]["identity"], "/", []
    )
    for _ in range(2):
        network = ec2.create_vpc("10.1.0.0/16").id
        ids.append(
            {
                own["subnets"][ZONES["aws"]]: ec2.create_subnet(
                    network, "10.1.0.0/24", availability_zone=zone
                ).id,
                own["security_groups"]: ec2.create_security_group("team", "team", network).id,
                KEPT_DISKS["aws"]: ec2.create_volume(10, zone).id,
            }
        )
    return ids


def _on_gcp(clouds):
    subnet, disk = OWN["gcp"]["regions"][REGIONS["gcp"]]["subnet"], KEPT_DISKS["gcp"]
    more = {subnet: {"network": f"{API}projects/team/global/networks/main"}}
    for number, path in enumerate((subnet, disk, f"{disk}-too")):
        known = {"id": str(9000 + number), "name": path.rpartition("/")[2], "selfLink": API + path}
        clouds.gcp.held[path] = known | more.get(path, {})
    return {}, {disk: f"{disk}-too"}


def _on_azure(clouds):
    own, disk = OWN["azure"]["regions"][REGIONS["azure"]], KEPT_DISKS["azure"]
    for path in (disk.partition("/providers")[0], disk, OWN["azure"]["disk_key"], *own.values()):
        clouds.azure.held[path.lower()] = {
            "id": path,
            "name": path.rpartition("/")[2],
            "location": REGIONS["azure"],
            "properties": {"provisioningState": "Succeeded"},
        }
    clouds.azure.held[disk.lower()] |= {"sku": {"name": "Premium_LRS"}, "zones": [ZONES["azure"]]}
    key = clouds.azure.held[OWN["azure"]["disk_key"].lower()]["properties"]
    key["encryptionType"] = "EncryptionAtRestWithCustomerKey"
    return {}, {}


def held_by(cloud, clouds):
    """All that can be made, as its kind and id."""
    if cloud == "aws":
        return _held_on_aws(clouds.aws)
    return {tuple(path.split("/")[-2:]) for path in getattr(clouds, cloud).held}


def _held_on_aws(aws):
    ec2, scaling = aws.ec2(), autoscaling_backends[DEFAULT_ACCOUNT_ID][REGIONS["aws"]]
    kinds = {
        "instances": [vm.id for vm in aws.instances()],
        "volumes": ec2.volumes,
        "snapshots": ec2.snapshots,
        "security groups": [group.id for group in ec2.describe_security_groups()],
        "key pairs": [key.name for key in ec2.describe_key_pairs([])],
        "launch templates": ec2.launch_templates,
        "placement groups": aws._placement_groups,
        "groups": scaling.autoscaling_groups,
    }
    return {(kind, name) for kind, names in kinds.items() for name in names}
