"""The examples in the pages on the spec and on disks."""

import shlex

import pytest
import yaml

from provider_lib import resolve
from tests.docs_examples import blocks


def test_the_python_example():
    (example,) = blocks("docs/reference/spec.md", "python")
    assert "assert" in example
    exec(example, {})


@pytest.mark.parametrize("session", blocks("docs/reference/spec.md", "console"))
def test_a_command_prints_what_the_page_shows(project, session):
    command, _, shown = session.partition("\n")
    assert project.vmfit(*shlex.split(command)[2:], code=None).stdout == shown


def test_the_reservation_example():
    (example,) = blocks("docs/reference/spec.md", "yaml")
    best = resolve(yaml.safe_load(example)).best
    assert (best.reservation.kind, best.price.machine) == ("capacity-block", 31.46)


def test_the_disks_example_resolves_on_every_cloud():
    (example,) = blocks("docs/reference/disks.md", "yaml")
    placements = resolve(yaml.safe_load(example)).placements
    assert [len(placed.data_disks) for placed in placements] == [2, 2, 2]
