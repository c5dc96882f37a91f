"""A machine on each cloud, whose data disk that cloud snapshots every night.

To restore one, add an entry such as {"name": "monday", "size": 200, "from_snapshot": ID}.
"""

import pulumi
import schedules

from provider_lib import Machine

for region, schedule in (
    ("us-east-1", schedules.on_aws),
    ("us-central1", schedules.on_gcp),
    ("eastus", schedules.on_azure),
):
    name = f"db-{region}"
    db = Machine(name, regions=region, data_disks=[{"name": "data", "size": 200, "mount": "/data"}])
    schedule(name, db.data_disk_ids["data"], region)
    pulumi.export(name, db.data_disk_ids)
