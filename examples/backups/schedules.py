"""Each cloud's own schedule for one disk: a snapshot at 03:00 UTC, kept for a week.

Each is a resource beside the disk and no setting of it, so vmfit's next `up` leaves it alone.
"""

import json

import pulumi
import pulumi_aws as aws
import pulumi_gcp as gcp
from pulumi_azure_native import authorization, dataprotection, resources

KEEP_DAYS = 7

# Azure's built-in roles, by the ids that they have in every tenant.
DISK_BACKUP_READER = "3e5e47e6-65f7-47ef-90b5-e5dd4d455f24"
DISK_SNAPSHOT_CONTRIBUTOR = "7efff54f-a5b4-42b5-a1c5-5411624893ce"


def on_aws(name: str, disk_id: pulumi.Output[str], region: str) -> None:
    """AWS Backup, which picks a volume by its ARN."""
    trust = {
        "Effect": "Allow",
        "Principal": {"Service": "backup.amazonaws.com"},
        "Action": "sts:AssumeRole",
    }
    role = aws.iam.Role(
        name, assume_role_policy=json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    )
    aws.iam.RolePolicyAttachment(
        name,
        role=role.name,
        policy_arn="arn:aws:iam::aws:policy/service-role/AWSBackupServiceRolePolicyForBackup",
    )
    vault = aws.backup.Vault(name, region=region)
    plan = aws.backup.Plan(
        name,
        region=region,
        rules=[
            {
                "rule_name": "nightly",
                "target_vault_name": vault.name,
                "schedule": "cron(0 3 * * ? *)",
                "lifecycle": {"delete_after": KEEP_DAYS},
            }
        ],
    )
    account = role.arn.apply(lambda arn: arn.split(":")[4])
    aws.backup.Selection(
        name,
        region=region,
        plan_id=plan.id,
        iam_role_arn=role.arn,
        resources=[pulumi.Output.format("arn:aws:ec2:{}:{}:volume/{}", region, account, disk_id)],
    )


def on_gcp(name: str, disk_id: pulumi.Output[str], region: str) -> None:
    """A resource policy. A disk's id is projects/PROJECT/zones/ZONE/disks/NAME."""
    policy = gcp.compute.ResourcePolicy(
        name,
        region=region,
        snapshot_schedule_policy={
            "schedule": {"daily_schedule": {"days_in_cycle": 1, "start_time": "03:00"}},
            "retention_policy": {
                "max_retention_days": KEEP_DAYS,
                "on_source_disk_delete": "KEEP_AUTO_SNAPSHOTS",
            },
        },
    )
    parts = disk_id.apply(lambda path: path.split("/"))
    gcp.compute.DiskResourcePolicyAttachment(name, name=policy.name, zone=parts[3], disk=parts[5])


def on_azure(name: str, disk_id: pulumi.Output[str], region: str) -> None:
    """Azure Backup. Its snapshots have a resource group of their own, not the machine's."""
    group = resources.ResourceGroup(f"{name}-backups", location=region)
    vault = dataprotection.BackupVault(
        name,
        resource_group_name=group.name,
        location=region,
        identity={"type": "SystemAssigned"},
        properties={
            "storage_settings": [{"datastore_type": "VaultStore", "type": "LocallyRedundant"}]
        },
    )
    grants = [
        authorization.RoleAssignment(
            f"{name}-{purpose}",
            principal_id=vault.identity.principal_id,
            principal_type="ServicePrincipal",
            role_definition_id=f"/providers/Microsoft.Authorization/roleDefinitions/{role}",
            scope=scope,
        )
        for purpose, role, scope in (
            ("read", DISK_BACKUP_READER, disk_id),
            ("snapshot", DISK_SNAPSHOT_CONTRIBUTOR, group.id),
        )
    ]
    policy = dataprotection.BackupPolicy(
        name, resource_group_name=group.name, vault_name=vault.name, properties=_azure_policy()
    )
    snapshots = dataprotection.AzureOperationalStoreParametersArgs(
        object_type="AzureOperationalStoreParameters",
        data_store_type="OperationalStore",
        resource_group_id=group.id,
    )
    dataprotection.BackupInstance(
        name,
        resource_group_name=group.name,
        vault_name=vault.name,
        properties=dataprotection.BackupInstanceArgs(
            object_type="BackupInstance",
            data_source_info=dataprotection.DatasourceArgs(
                object_type="Datasource",
                datasource_type="Microsoft.Compute/disks",
                resource_id=disk_id,
                resource_location=region,
            ),
            policy_info=dataprotection.PolicyInfoArgs(
                policy_id=policy.id,
                policy_parameters=dataprotection.PolicyParametersArgs(
                    data_store_parameters_list=[snapshots]
                ),
            ),
        ),
        opts=pulumi.ResourceOptions(depends_on=grants),
    )


def _azure_policy() -> dataprotection.BackupPolicyArgs:
    store = dataprotection.DataStoreInfoBaseArgs(
        object_type="DataStoreInfoBase", data_store_type="OperationalStore"
    )
    nightly = dataprotection.AzureBackupRuleArgs(
        object_type="AzureBackupRule",
        name="BackupDaily",
        data_store=store,
        backup_parameters=dataprotection.AzureBackupParamsArgs(
            object_type="AzureBackupParams", backup_type="Incremental"
        ),
        trigger=dataprotection.ScheduleBasedTriggerContextArgs(
            object_type="ScheduleBasedTriggerContext",
            schedule=dataprotection.BackupScheduleArgs(
                repeating_time_intervals=["R/2026-01-01T03:00:00+00:00/P1D"]
            ),
            tagging_criteria=[
                dataprotection.TaggingCriteriaArgs(
                    is_default=True,
                    tag_info=dataprotection.RetentionTagArgs(tag_name="Default"),
                    tagging_priority=99,
                )
            ],
        ),
    )
    a_week = dataprotection.AzureRetentionRuleArgs(
        object_type="AzureRetentionRule",
        name="Default",
        is_default=True,
        lifecycles=[
            dataprotection.SourceLifeCycleArgs(
                source_data_store=store,
                delete_after=dataprotection.AbsoluteDeleteOptionArgs(
                    object_type="AbsoluteDeleteOption", duration=f"P{KEEP_DAYS}D"
                ),
            )
        ],
    )
    return dataprotection.BackupPolicyArgs(
        object_type="BackupPolicy",
        datasource_types=["Microsoft.Compute/disks"],
        policy_rules=[nightly, a_week],
    )
