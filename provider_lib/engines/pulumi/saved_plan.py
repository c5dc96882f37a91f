"""A saved plan, which holds an `up` to the steps that its preview showed."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from provider_lib.deploy.driver import EngineError
from provider_lib.engines.pulumi.events import UNKNOWN, Log
from provider_lib.files import write_atomically

# Pulumi 3.125 has --save-plan and --plan only with this.
ENVIRONMENT = {"PULUMI_EXPERIMENTAL": "true"}

_STEPS_LEFT = "expected resource operations for"
_VIOLATION = re.compile(f"violates plan|not allowed by the plan|{_STEPS_LEFT}")


def keep_only_steps(path: Path, preview: Log) -> None:
    """Lets each changing property take any value, as one that holds the time of day will."""
    plan = json.loads(path.read_bytes())
    _split_renamed_replacements(plan.get("resourcePlans") or {}, preview)
    for resource in (plan.get("resourcePlans") or {}).values():
        goal = resource.get("goal") or {}
        for diff in filter(None, map(goal.get, ("inputDiff", "outputDiff"))):
            # Any value matches it (pulumi/pulumi, pkg/resource/stack/deployment.go).
            for side in ("adds", "updates"):
                diff[side] = dict.fromkeys(diff.get(side) or (), UNKNOWN)
    write_atomically(path, json.dumps(plan))


def _split_renamed_replacements(plans: dict[str, Any], preview: Log) -> None:
    """The engine plans the deletion under the new URN, and then looks for it under the old one
    (pulumi/pulumi, pkg/resource/deploy/step_generator.go)."""
    for old_urn, new_urn in preview.renamed_replacements.items():
        if "delete-replaced" in (steps := plans.get(new_urn, {}).get("steps", [])):
            steps.remove("delete-replaced")
            plans[old_urn] = {"steps": ["delete-replaced"]}


def causes_among(errors: Sequence[EngineError]) -> tuple[EngineError, ...]:
    """After any failure, the engine also complains of the planned steps that it never reached."""
    return tuple([one for one in errors if _STEPS_LEFT not in one.text] or errors)


def is_violation(error: EngineError) -> bool:
    """The engine stopped before a step that the plan lacks, such as one made inside `apply`."""
    return _VIOLATION.search(error.text) is not None
