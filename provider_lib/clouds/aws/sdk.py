"""What is known of AWS's Pulumi provider without importing it."""

MODULE = "pulumi_aws"
PACKAGE = "aws"
OUR_PROVIDERS = "vmfit-aws-"
REGION_KEY = "region"
ZONE_KEY = None
NEEDS_SSH_KEY = False
# A stock-out is an HTTP 500, which either engine's provider would else retry for up to an hour.
MAX_RETRIES = 2
