"""What is known of Azure's Pulumi provider without importing it."""

MODULE = "pulumi_azure_native"
PACKAGE = "azure-native"
OUR_PROVIDERS = None
REGION_KEY = "location"
ZONE_KEY = None
NEEDS_SSH_KEY = True
