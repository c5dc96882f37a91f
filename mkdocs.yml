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
not_in_nav: /catalogs/README.md
nav:
  - Home: README.md
  - Examples: examples/README.md
  - Changelog: CHANGELOG.md
  - Reference:
      - docs/reference/spec.md
      - docs/reference/speed.md
      - docs/reference/disks.md
      - docs/reference/snapshots.md
      - docs/reference/machine.md
      - docs/reference/boot.md
      - docs/reference/pulumi.md
      - docs/reference/terraform.md
      - docs/reference/manifest.md
      - docs/reference/lock.md
      - docs/reference/failover.md
      - docs/reference/running.md
      - docs/reference/accounts.md
      - docs/reference/permissions.md
      - docs/reference/fleets.md
      - docs/reference/ci.md
      - docs/reference/policy.md
      - docs/reference/testing.md
      - docs/reference/adoption.md
      - docs/reference/skypilot.md
      - docs/reference/catalog.md
      - docs/reference/performance.md
      - docs/reference/architecture.md
