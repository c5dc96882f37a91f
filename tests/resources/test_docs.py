"""The examples of docs/reference/machine.md and docs/reference/boot.md."""

import re

import pytest

from tests.docs_examples import blocks
from tests.resources.harness import deploy


@pytest.mark.parametrize(
    "example",
    [*blocks("docs/reference/machine.md", "python"), *blocks("docs/reference/boot.md", "python")],
)
def test_each_example_makes_its_machine(example):
    [name] = re.findall(r'Machine\(\s*"(\w+)"', example)
    assert "vm" in deploy(lambda: exec(example, {})).roles(name)
