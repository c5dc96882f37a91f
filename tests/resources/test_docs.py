"""The examples and tables of docs/reference/machine.md and docs/reference/boot.md."""

import re

import pytest

from provider_lib.clouds import cloud_named
from provider_lib.spec.options import OPTION_FIELDS
from tests.docs_examples import blocks
from tests.resources.harness import CLOUDS, deploy
from tests.support import REPO

PAGE = (REPO / "docs/reference/machine.md").read_text()


@pytest.mark.parametrize(
    "example",
    [*blocks("docs/reference/machine.md", "python"), *blocks("docs/reference/boot.md", "python")],
)
def test_each_example_makes_its_machine(example):
    [name] = re.findall(r'Machine\(\s*"(\w+)"', example)
    assert "vm" in deploy(lambda: exec(example, {})).roles(name)


def test_every_option_is_listed():
    assert not [name for name in OPTION_FIELDS if f"`{name}`" not in PAGE]


@pytest.mark.parametrize("cloud", CLOUDS)
def test_the_table_of_children_is_the_one_in_use(cloud):
    table = PAGE.partition("## Children")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in table.splitlines() if line.startswith("| `")]
    listed = {
        role.removesuffix("-N"): kinds[0]
        for row in rows
        for role in re.findall("`(.*?)`", row[0])
        if (kinds := re.findall("`(.*?)`", row[2 + CLOUDS.index(cloud)]))
    }
    assert listed == cloud_named(cloud).resources.TYPES
