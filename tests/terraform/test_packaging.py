"""The modules as a registry and its users get them: archives, READMEs and tests."""

import re
import tarfile
from importlib.metadata import version

import pytest

from tests.docs_examples import blocks
from tests.support import run
from tests.terraform.harness import MODULES

NAMES = ("aws", "azure", "gcp", "gcp-tpu")


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    (command,) = blocks("docs/reference/terraform.md", "sh", "Publishing the modules")
    run("sh", "-ec", command, cwd=folder)
    return {name: folder / "dist" / f"vmfit-{name}-{version('vmfit')}.tar.gz" for name in NAMES}


def test_an_archive_is_small_and_always_the_same_bytes(archives, tmp_path):
    run("vmfit", "terraform", "--archives", tmp_path, env={"PYTHONHASHSEED": "7"})
    for name, path in archives.items():
        content = path.read_bytes()
        assert content == (tmp_path / path.name).read_bytes()
        assert len(content) < 50_000 and content[4:8] == bytes(4), "gzip's header has no time"
        with tarfile.open(path) as archive:
            assert {(one.mtime, one.uid, one.uname) for one in archive} == {(0, 0, "")}
            shipped = set(archive.getnames())
        files = filter(lambda one: one.is_file(), (MODULES / name).rglob("*"))
        assert shipped == {"LICENSE", *(str(one.relative_to(MODULES / name)) for one in files)}


@pytest.mark.parametrize("name", NAMES)
def test_a_readme_lists_every_input_and_output(name):
    hcl = "".join(path.read_text() for path in (MODULES / name).glob("*.tf"))
    _, inputs, outputs = re.split(
        "## Inputs|## Outputs", (MODULES / name / "README.md").read_text()
    )
    for kind, table in (("variable", inputs), ("output", outputs)):
        declared = re.findall(rf'^{kind} "(\w+)"', hcl, re.MULTILINE)
        assert sorted(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == sorted(declared)


@pytest.mark.terraform
@pytest.mark.parametrize(
    ("name", "binary"),
    [("aws", "tofu"), ("azure", "tofu"), ("gcp", "tofu"), ("gcp", "terraform")],
)
def test_an_archive_stands_alone_and_passes_its_own_tests(archives, folder, name, binary):
    run("tar", "-xzf", archives[name], cwd=folder.path)
    root = folder.root(binary=binary)
    root.environment = root.environment | {"PATH": str(root.program.parent)}  # No vmfit.
    assert "2 passed, 0 failed" in root.init().run("test")


@pytest.mark.terraform
def test_a_caller_tests_its_root_with_a_mock_provider(archives, folder, clouds):
    example = blocks("docs/reference/terraform.md", "hcl", "Your own HCL")[0]
    (folder.path / "vmfit/gcp").mkdir(parents=True)
    run("tar", "-xzf", archives["gcp"], cwd=folder.path / "vmfit/gcp")
    (folder.path / "main.tf").write_text(example)
    (test,) = blocks("docs/reference/terraform.md", "hcl", "Testing your root")
    (folder.path / "main.tftest.hcl").write_text(test)
    folder.vmfit("lock", "--engine", "tofu")
    assert "1 passed, 0 failed" in folder.root().run("test")
    assert clouds.gcp.held == {}
