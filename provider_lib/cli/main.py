"""The entry point: finds the command, and turns our errors into exit codes."""

import errno
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from provider_lib.cli.helping import examples
from provider_lib.cli.output import print_error, print_json
from provider_lib.errors import VmfitError, did_you_mean, quoted

# By job, each command's module. Only the one that runs is imported, so `resolve` starts quickly.
JOBS = {
    "Start a project": {
        "init": "init",
        "adopt": "adopt",
        "schema": "schema",
    },
    "Choose and price": {
        "resolve": "resolve",
        "plan": "plan",
        "lock": "lock",
        "diff": "diff",
        "catalog": "catalog",
    },
    "Deploy": {
        "preview": "deploy",
        "up": "deploy",
        "destroy": "deploy",
        "block": "block",
        "terraform": "terraform",
    },
    "Use your machines": {
        "status": "status",
        "ssh": "reach",
        "inventory": "reach",
        "stop": "power",
        "start": "power",
    },
    "Look after data": {
        "disks": "disks",
        "snapshot": "snapshot",
        "forget": "forget",
    },
    "Check your accounts": {
        "doctor": "doctor",
        "permissions": "permissions",
        "quotas": "quotas",
        "selftest": "selftest",
    },
}
_MODULES = {name: module for job in JOBS.values() for name, module in job.items()}

_EPILOG = f"""\
{examples("vmfit resolve --cpus 8+ --gpus T4", "vmfit init infra", "vmfit up --help")}

\b
For completion, add your shell's line to its start-up file:
  eval "$(_VMFIT_COMPLETE=bash_source vmfit)"
  eval "$(_VMFIT_COMPLETE=zsh_source vmfit)"
  _VMFIT_COMPLETE=fish_source vmfit | source"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return getattr(import_module(f"provider_lib.cli.{_MODULES[cmd_name]}"), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for job, names in JOBS.items():
            commands = [(name.ljust(width), self.get_command(ctx, name)) for name in names]
            with formatter.section(job):
                formatter.write_dl(
                    [(name, one.get_short_help_str(limit=80)) for name, one in commands if one]
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_misplaced = args[:1] == ["--json"] and args[1:]
        return super().parse_args(ctx, [*args[1:], "--json"] if is_misplaced else args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            ctx.fail(f"No such command {quoted(args[0])}.{did_you_mean(args[0], _MODULES)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        wants_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if wants_json:
                print_json({"error": error.format_message()})
            raise
        except OSError as error:
            if wants_json and error.errno != errno.EPIPE:
                print_json({"error": _words_for(error)})
            raise
        except VmfitError as error:
            if wants_json:
                print_json({"error": str(error)})
            print_error(str(error))
            sys.exit(error.exit_code)

    def main(self, *arguments: Any, **options: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        try:
            return super().main(*arguments, **options)
        except OSError as error:
            print_error(_words_for(error))
            try:
                sys.stdout.flush()
            except OSError:
                # Or Python would try again at its exit, and complain.
                with suppress(OSError):
                    sys.stdout.close()
            sys.exit(1)


def _words_for(error: OSError) -> str:
    where = f": {error.filename}" if error.filename else ""
    return f"{error.strerror or error}{where}. Check that the disk has room and can be written."


@click.group(
    "vmfit", cls=_Commands, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="vmfit", message="vmfit %(version)s")
def main() -> None:
    """Turn what a machine must have into a VM on AWS, GCP or Azure."""
