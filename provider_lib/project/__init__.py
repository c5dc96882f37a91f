"""Finding a project's files, and the policy and catalog."""
