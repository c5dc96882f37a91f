"""What is known of GCP's Pulumi provider without importing it."""

MODULE = "pulumi_gcp"
PACKAGE = "gcp"
OUR_PROVIDERS = None
REGION_KEY = "region"
ZONE_KEY = "zone"
NEEDS_SSH_KEY = False
