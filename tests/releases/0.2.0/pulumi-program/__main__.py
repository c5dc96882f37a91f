import pulumi

from provider_lib import Fleet, Machine

ACCESS = {
    "ssh_public_key": (
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPZIo5A5ycIohl/NiyObmHM4pYBymrCtVOaDizxuQzj+ test"
    ),
    "user_data": pulumi.Output.secret("#!/bin/sh\necho 'Grüße, 世界'\n"),
    "ports": [22],
    "allow_from": "192.0.2.0/24",
}


class Job(pulumi.ComponentResource):
    def __init__(self, name, cloud, region):
        super().__init__("acme:ml:Job", name)
        child = pulumi.ResourceOptions(parent=self)
        common = {"clouds": cloud, "regions": region, "labels": {"job": name}, **ACCESS}
        disks = [{"size": 200, "mount": "/work"}, {"size": 50, "retain": True}]
        head = Machine(f"{name}-head", opts=child, accelerators="T4", data_disks=disks, **common)
        Fleet(f"{name}-workers", opts=child, count=1, spot=True, **common)
        Fleet(f"{name}-group", opts=child, count=2, managed=True, **common)
        self.address = head.private_ip
        self.register_outputs({"address": self.address})


for cloud, region in {"aws": "us-east-1", "gcp": "us-central1", "azure": "eastus"}.items():
    pulumi.export(cloud, Job(f"On_{cloud}", cloud, region).address)

Machine("bare", clouds="aws", regions="us-east-1")
