"""`vmfit schema`."""

import click

from provider_lib.cli.helping import examples
from provider_lib.cli.output import json_option, print_json


@click.command(epilog=examples("vmfit schema > machines.schema.json"))
@json_option
def schema(as_json: bool) -> None:
    """Print the manifest's JSON Schema, for editors."""
    from provider_lib.spec.schema import manifest_schema

    print_json(manifest_schema())
