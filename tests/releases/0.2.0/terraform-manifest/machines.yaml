defaults:
  regions: [us-east-1, us-central1, eastus]
  labels: {team: ml, Cost Center: R&D}
  ssh_public_key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPZIo5A5ycIohl/NiyObmHM4pYBymrCtVOaDizxuQzj+ test
  user_data: |
    #!/bin/sh
    echo "Grüße, 世界 🌍" > "${HOME}/100%{done}"

machines:
  aws-trainer: &trainer
    clouds: aws
    cpus: 8+
    accelerators: T4
    disk_tier: best
    ports: [22, 8000-8100, 53/udp]
    allow_from: 192.0.2.0/24
  gcp-trainer: {<<: *trainer, clouds: gcp}
  azure-trainer: {<<: *trainer, clouds: azure}

  aws-store: &store
    clouds: aws
    cpus: 4
    data_disks:
      - {size: 200, tier: high, mount: /data}
      - {size: 30}
      - {size: 50, retain: true}
    user_data: |
      #cloud-config
      write_files: [{path: /etc/motd, content: Café}]
  gcp-store: {<<: *store, clouds: gcp}
  azure-store: {<<: *store, clouds: azure}

  aws-box: &box
    clouds: aws
    static_ip: true
    autostop: 2h
    data_disks: [{name: home, size: 20, mount: /work}]
  gcp-box: {<<: *box, clouds: gcp}
  azure-box: {<<: *box, clouds: azure, autostop: null}

fleets:
  aws-workers: &workers {clouds: aws, count: 2, spot: true, spread: true, user_data: null}
  gcp-workers: {<<: *workers, clouds: gcp, workloads: {batch: {replicas: 3, cpu: 1}}}
  azure-workers: {<<: *workers, clouds: azure, arch: arm64}

  aws-cluster: &cluster {clouds: aws, count: 2, cpus: 4, cluster: true, data_disks: [{size: 20, mount: /scratch}]}
  gcp-cluster: {<<: *cluster, clouds: gcp}
  azure-cluster: {<<: *cluster, clouds: azure}

  aws-group: &group {clouds: aws, count: 3, cpus: 4, spot: true, managed: true}
  gcp-group: {<<: *group, clouds: gcp}
  azure-group: {<<: *group, clouds: azure}

limits:
  budget: 60
