"""`--help`, and completion in the shell."""

import re
import shlex

import click
import pytest
from click.testing import CliRunner

from provider_lib.cli.main import main
from tests.support import run


def commands(command=main, path=()):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name))


COMMANDS = dict(commands())
each_command = pytest.mark.parametrize("path", COMMANDS, ids=lambda path: "-".join(path) or "vmfit")


def help_of(*path):
    return CliRunner().invoke(main, [*path, "--help"]).stdout


@each_command
def test_the_help_fits_and_offers_json(path):
    shown = help_of(*path)
    assert max(map(len, shown.splitlines())) <= 80
    if isinstance(COMMANDS[path], click.Group):
        assert "..." not in shown.partition("Options:")[2]
    else:
        assert "--json" in shown


@each_command
def test_the_help_has_examples_that_the_command_takes(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    section = re.search(r"Examples?:\n((?: +vmfit .*\n)+)", help_of(*path))
    assert section, "give the command `epilog=examples(...)`"
    for line in section[1].splitlines():
        _, *words = shlex.split(line.partition(" > ")[0])
        assert tuple(words[: len(path)]) == path
        named = max((one for one in COMMANDS if tuple(words[: len(one)]) == one), key=len)
        for file in re.findall(r"\S+\.(?:json|yaml|log)", line):
            (tmp_path / file).touch()
        if words[-1] != "--help":
            COMMANDS[named].make_context("vmfit", words[len(named) :]).close()


def test_the_commands_are_listed_once_each_by_job():
    sections = dict(re.findall(r"^(\w[\w ]+):\n((?:  \w.*\n)+)", help_of(), re.MULTILINE))
    listed = {job: re.findall(r"^  (\w+)", rows, re.MULTILINE) for job, rows in sections.items()}
    assert {"up", "destroy"} < set(listed["Deploy"])
    assert max(map(len, listed.values())) <= 6
    everything = [(name,) for names in listed.values() for name in names]
    assert sorted(everything) == sorted(path for path in COMMANDS if len(path) == 1)


def test_the_helps_line_for_bash_completes_commands_flags_and_machines(tmp_path):
    (tmp_path / "machines.yaml").write_text("machines: {db: {}, web: {}}")
    CliRunner().invoke(main, ["lock", str(tmp_path)])
    script = f"""
    {re.search(r".*bash_source.*", help_of())[0]}
    COMP_WORDS=(vmfit res); COMP_CWORD=1; _vmfit_completion vmfit
    COMP_WORDS=(vmfit resolve --disk-ti); COMP_CWORD=2; _vmfit_completion vmfit
    COMP_WORDS=(vmfit ssh w); COMP_CWORD=2; _vmfit_completion vmfit
    echo "${{COMPREPLY[@]}}"
    """
    completed = run("bash", "-c", script, cwd=tmp_path).stdout
    assert completed.split() == ["resolve", "--disk-tier", "web"]


def completions(shell, line):
    words = line.split(" ")
    place = words[-1] if shell == "fish" else str(len(words) - 1)
    env = {"_VMFIT_COMPLETE": f"{shell}_complete", "COMP_WORDS": line, "COMP_CWORD": place}
    result = CliRunner().invoke(main, env=env, catch_exceptions=False)
    return re.findall(r"^plain[,\n](\S+)", result.stdout, re.MULTILINE)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("vmfit catalog ref", ["refresh"]),
        ("vmfit up --engine t", ["tofu", "terraform"]),
        ("vmfit up --replace w", ["web", "workers", "workers-0"]),
        ("vmfit stop --deployment dev w", ["web"]),
    ],
)
def test_each_shell_is_offered_what_fits(shell, line, offered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "machines.yaml").write_text(
        "machines: {db: {}, web: {}}\nfleets: {workers: {count: 1}}\n"
        "deployments: {dev: {fleets: {workers: null}}}"
    )
    for deployment in ("default", "dev"):
        CliRunner().invoke(main, ["lock", "--deployment", deployment])
    assert completions(shell, line) == offered


def test_a_damaged_lock_offers_no_names_and_no_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vmfit.lock").write_text("{")
    assert completions("bash", "vmfit ssh w") == []
