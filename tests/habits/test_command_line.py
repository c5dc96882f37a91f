"""The habits that people expect of a command, seen from outside the package."""

import contextlib
import importlib.metadata
import importlib.resources
import json
import os
import pty
import re
import subprocess

import pytest
from click.testing import CliRunner

from provider_lib.cli.main import main
from tests.support import SSH_KEY, run

WIDE = """\
defaults: {ssh_public_key: KEY}
machines:
  a-machine-with-a-name-that-is-far-too-long-for-any-column-of-the-table-to-hold-it-whole:
    {instance_type: Standard_NC24ads_A100_v4, regions: australiaeast, data_disks: [100, 2TB]}
fleets:
  serving:
    accelerators: T4:4
    workloads: {the-first-workload: {gpus: 0.5}, the-second-workload: {}, the-third-workload: {}}
"""


def test_the_version_is_the_distributions():
    assert run("vmfit", "--version").stdout == f"vmfit {importlib.metadata.version('vmfit')}\n"


def test_the_package_says_that_it_is_typed():
    assert importlib.resources.files("provider_lib").joinpath("py.typed").is_file()


def test_a_terminal_gets_no_colour_under_no_color_and_nothing_over_80_columns(tmp_path):
    (tmp_path / "machines.yaml").write_text(WIDE.replace("KEY", SSH_KEY))
    ours, theirs = pty.openpty()
    env = os.environ | {"NO_COLOR": "1", "TERM": "xterm-256color"}
    script = "vmfit plan && vmfit resolve --gpus A100:8 --explain && vmfit catalog accelerators"
    script += " && ! vmfit resolve --zone us-east-1a"
    shown = b""
    with subprocess.Popen(
        ["sh", "-c", script], cwd=tmp_path, env=env, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux's way to say that the terminal has closed.
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    text = shown.decode()
    assert process.returncode == 0, text
    assert "idle:" in text
    assert "error: zones:" in text
    text = re.sub(r"\x1b\[[01]m", "", text)  # NO_COLOR allows bold.
    assert "\x1b" not in text
    assert [line for line in text.splitlines() if len(line) > 80] == []


def test_a_slip_in_a_command_gets_the_nearest_name():
    result = CliRunner().invoke(main, ["reslove", "--json"])
    assert result.exit_code == 2
    assert json.loads(result.stdout) == {
        "error": "No such command 'reslove'. Did you mean resolve?"
    }


def test_json_may_come_before_the_command():
    result = CliRunner().invoke(main, ["--json", "resolve", "--cloud", "aws"])
    assert json.loads(result.stdout)["placements"][0]["instance_type"] == "m6i.large"


def test_a_narrow_table_keeps_a_size_with_its_unit(tmp_path):
    (tmp_path / "machines.yaml").write_text(
        "machines: {a-long-name-for-a-trainer: {accelerators: T4, clouds: azure, disk_tier: best}}"
    )
    shown = CliRunner().invoke(main, ["plan", str(tmp_path)], env={"COLUMNS": "80"}).stdout
    assert "100 GiB" in shown
    assert shown.isascii()


def test_the_lock_reports_a_fleets_members_in_one_line(tmp_path):
    (tmp_path / "machines.yaml").write_text(
        "defaults: {zones: use1-az1}\nmachines: {db-1: {}, db-3: {}}\nfleets: {w: {count: 50}}"
    )
    lines = CliRunner().invoke(main, ["lock", str(tmp_path)]).stdout.splitlines()
    names = [line.partition(":")[0].removeprefix("added ") for line in lines[:-1]]
    assert names == ["db-1", "db-3", "w-0 to w-49", "w"]
    assert lines[3].endswith("/h each")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "There is no machines.yaml or vmfit.lock"),
        (["--max-price-increase", "much"], "--max-price-increase: 'much'"),
    ],
)
def test_a_diff_that_cannot_start_says_why(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["diff", "HEAD", *flags])
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_fleets_row_says_that_its_price_is_for_each(tmp_path):
    (tmp_path / "machines.yaml").write_text("machines: {db: {}}\nfleets: {w: {count: 3}}")
    shown = CliRunner().invoke(main, ["plan", str(tmp_path)]).stdout
    machine, _, fleet = shown.partition("w x3")
    assert "each" not in machine
    assert re.search(r"/mo\n +each\n", fleet)
