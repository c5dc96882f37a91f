"""The README's examples, and the links of all the docs."""

import re
import shlex

import pytest

from tests.docs_examples import blocks
from tests.support import REPO, SSH_KEY, run

PAGES = [
    page.relative_to(REPO) for page in sorted([*REPO.glob("*.md"), *REPO.glob("docs/**/*.md")])
]


@pytest.mark.parametrize(
    ("config", "instance_type", "disk_type"),
    [
        ({"aws:region": "us-east-1"}, "g4dn.2xlarge", "io2"),
        ({"gcp:region": "us-central1"}, "n1-highmem-8", "pd-ssd"),
        ({"azure-native:location": "eastus"}, "Standard_NC8as_T4_v3", "Premium_LRS"),
    ],
)
def test_the_first_program(vmfit_stack, config, instance_type, disk_type):
    (program,) = blocks("README.md", "python")
    stack = vmfit_stack(lambda: exec(program, {}), config | {"vmfit:sshPublicKey": SSH_KEY})
    placed = stack.machines["trainer"]
    assert (placed.instance_type, placed.boot_disk.type) == (instance_type, disk_type)


def test_the_output_is_real(project):
    (session,) = blocks("README.md", "console")
    command, _, shown = session.partition("\n")
    assert project.vmfit(*shlex.split(command)[2:]).stdout == shown


def test_five_commands_lead_from_an_empty_folder_to_a_cost_diff(project):
    (script,) = blocks("README.md", "sh", under="From an empty folder to a cost diff")
    install, *commands = script.splitlines()
    assert install.startswith("pip install")
    assert len(commands) == 4
    assert "The cost goes from" in run("sh", "-ec", "\n".join(commands), cwd=project.folder).stdout


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_link_leads_somewhere(page):
    text = (REPO / page).read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = (REPO / page).parent / path if path else REPO / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (REPO / "README.md").read_text(encoding="utf-8")
    assert [page for page in map(str, PAGES) if f"]({page})" not in readme] == ["README.md"]
