site_name: vmfit
site_dir: build/site
strict: true
theme: {name: readthedocs, highlightjs: false}
hooks: [scripts/site_files.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: README.md
  - docs/getting-started.md
  - docs/choosing.md
  - docs/concepts.md
  - docs/troubleshooting.md
  - examples/README.md
  - CHANGELOG.md
  - Reference:
      - docs/reference/commands.md
      - docs/reference/spec.md
      - docs/reference/speed.md
      - docs/reference/disks.md
      - docs/reference/machine.md
      - docs/reference/boot.md
      - docs/reference/fleets.md
      - docs/reference/manifest.md
      - docs/reference/pulumi.md
      - docs/reference/terraform.md
      - docs/reference/lock.md
      - docs/reference/failover.md
      - docs/reference/accounts.md
      - docs/reference/permissions.md
      - docs/reference/running.md
      - docs/reference/snapshots.md
      - docs/reference/ci.md
      - docs/reference/policy.md
      - docs/reference/testing.md
      - docs/reference/catalog.md
      - docs/reference/adoption.md
      - docs/reference/skypilot.md
      - docs/reference/performance.md
  - Inside vmfit:
      - docs/reference/architecture.md
      - tests/README.md
      - catalogs/README.md
      - provider_lib/terraform/modules/README.md
