name: backups
description: A machine on each cloud, whose data disk that cloud snapshots every night.
runtime: python
