"""What the commands share for `--help` and for the shell's completion."""

from contextlib import suppress

import click

from provider_lib.errors import VmfitError


def examples(*lines: str) -> str:
    """An epilog. Click does not wrap a paragraph that starts with \\b."""
    title = "Example" if len(lines) == 1 else "Examples"
    return f"\b\n{title}:\n" + "\n".join(f"  {line}" for line in lines)


def machine_names(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    """Completes a machine's or a fleet's name from the lock, which needs no engine to read."""
    from provider_lib.project.project import find_project
    from provider_lib.store.keys import name_of

    names: set[str] = set()
    with suppress(VmfitError, OSError):
        project = find_project().rehearsed(context.params.get("sandbox"))
        for deployment, locked in project.lock.deployments().items():
            if context.params.get("deployment") in (None, deployment):
                names.update(map(name_of, [*locked.machines, *locked.fleets]))
    return sorted(name for name in names if name.startswith(begun))
