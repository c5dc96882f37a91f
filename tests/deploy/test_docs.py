import pytest

from tests.docs_examples import blocks
from tests.support import run

PAGE = "docs/reference/failover.md"


@pytest.mark.pulumi
def test_the_failover_page_shows_the_real_output_and_its_commands_run(project):
    project.write("machines.yaml", *blocks(PAGE, "yaml"))
    result = run("sh", "-ec", "".join(blocks(PAGE, "sh")), cwd=project.folder)
    assert result.stdout.startswith(*blocks(PAGE, "text"))
    # The one that the page adds. The failover's is the sandbox's own.
    assert result.stdout.endswith("Cleared 1 block.\n")
