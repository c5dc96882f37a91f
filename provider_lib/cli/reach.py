"""`vmfit ssh` and `vmfit inventory`."""

import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import click
import yaml

from provider_lib.cli import output
from provider_lib.cli.asking import ask_option
from provider_lib.cli.engines import Target, target_options
from provider_lib.cli.helping import examples, machine_names
from provider_lib.clouds import cloud_named
from provider_lib.errors import SpecError, VmfitError, some_of
from provider_lib.files import write_atomically
from provider_lib.operate.controls import controls_for
from provider_lib.operate.hosts import ansible_inventory, groups_of, hosts_of, ssh_config
from provider_lib.operate.machines import live_in, named_in, refresh

_private_option = click.option(
    "--private", is_flag=True, help="Use private addresses and no tunnel, as over a VPN."
)


@click.command(epilog=examples("vmfit ssh trainer", "vmfit ssh trainer -- nvidia-smi"))
@click.argument("name", shell_complete=machine_names)
@click.argument("remote", nargs=-1, metavar="[-- COMMAND]")
@target_options
@_private_option
@ask_option
@click.option("--json", "as_json", is_flag=True, help="Print the command as JSON, and run nothing.")
def ssh(
    target: Target,
    name: str,
    remote: tuple[str, ...],
    private: bool,
    ask_account: bool,
    as_json: bool,
) -> None:
    """Log in to a machine with your own ssh."""
    rollout = target.open(read_only=True)
    named_in(rollout, [name.strip()])
    refresh(rollout)  # A public address changes with each start.
    machine, *others = machines = named_in(rollout, [name.strip()])
    if others:
        raise SpecError(
            f"{name} is several machines. Name one: {some_of([one.name for one in machines], 6)}."
        )
    power = controls_for(rollout, may_look=ask_account).power_of({machine.key: machine})
    if power[machine.key].is_stopped:
        raise VmfitError(
            f"{machine.name} is stopped. Run `vmfit start {shlex.quote(machine.name)}`."
        )
    if not (hosts := hosts_of([machine], rollout.acting, private=private)):
        raise VmfitError(f"The state shows no address of {machine.name}.")
    (host,) = hosts
    if host.tunnel:
        output.progress(
            f"With no public address, this goes through {cloud_named(machine.cloud).reach.TUNNEL}."
        )
    elif not (private or machine.reach.public_ip):
        output.progress("It has no public address, so this works only from its own network.")
    if closed := host.why_closed():
        output.warn(closed)
    command = host.ssh_command(remote)
    if as_json:
        output.print_json({"command": command, "warnings": [closed] if closed else []})
        return
    if target.sandbox:
        output.warn("The sandbox boots nothing, and this address is made up. Ctrl-C gives up.")
    for program in (command[0], *host.tunnel[:1]):
        if not shutil.which(program):
            raise VmfitError(f"Cannot find `{program}`. Install it, and put it on PATH.")
    with subprocess.Popen(command) as session:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # It is for the session to take.
        sys.exit(session.wait())


@click.command(epilog=examples("vmfit inventory --format ansible --out hosts.yaml"))
@target_options
@click.option(
    "--format",
    "form",
    type=click.Choice(["ssh", "ansible"], case_sensitive=False),
    default="ssh",
    help="An SSH config, which is the default, or an Ansible inventory.",
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@_private_option
@output.json_option
def inventory(target: Target, form: str, out: Path | None, private: bool, as_json: bool) -> None:
    """List the machines for ssh or Ansible."""
    rollout = target.open(read_only=True)
    refresh(rollout)
    live = live_in(rollout).values()
    for one in live:
        if one.is_stopped:
            output.warn(f"{one.name} is stopped, and is left out.")
    hosts = hosts_of([one for one in live if not one.is_stopped], rollout.acting, private=private)
    listed = ansible_inventory(hosts)
    text = ssh_config(hosts) if form == "ssh" else yaml.safe_dump(listed, sort_keys=False)
    if out:
        write_atomically(out, text)
    if as_json:
        by_alias = {
            one.alias: {"machine": one.machine.name, "address": one.address, "tunnel": one.tunnel}
            | one.machine.address_keys()
            for one in hosts
        }
        output.print_json(
            listed if form == "ansible" else {"hosts": by_alias, "groups": groups_of(hosts)}
        )
    elif not out:
        click.echo(text, nl=False)
