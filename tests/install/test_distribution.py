"""vmfit as others get it: installed outside the checkout, with few extras or none."""

import os
import re
import shutil
import sys
import zipfile

import pytest

from tests.support import REPO, run

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

OWN_CATALOG = {"VMFIT_CATALOG": ""}
MANIFEST = "machines:\n  trainer: {clouds: aws, cpus: 8+, accelerators: T4, disk_tier: best}\n"
SPEC = ("--cpus", "8+", "--accelerators", "T4", "--disk-tier", "best")
PROGRAM = """
    from provider_lib import Machine

    Machine("trainer", cpus="8+", accelerators="T4", disk_tier="best")
"""


class Environment:
    """A virtualenv of its own. The tests share it, since it is slow to fill and to warm."""

    def __init__(self, folder, installer_env):
        self.bin, self._installer_env = folder / "bin", installer_env
        self.uv("venv", "--python", sys.executable, folder)

    def uv(self, *arguments):
        run("uv", *arguments, env=self._installer_env)

    def hold_only(self, requirement):
        flags = ("--exact", "--reinstall-package", "vmfit", "--python", self.bin / "python")
        self.uv("pip", "install", *flags, requirement)

    def vmfit(self, project, *arguments, **options):
        command = (self.bin / "vmfit", *arguments, "--json")
        return run(*command, cwd=project.folder, env=OWN_CATALOG, **options).json


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree's package and its demo, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("provider_lib", "catalogs", "examples", "scripts"):
        shutil.copytree(REPO / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "Makefile", ".gitignore"):
        shutil.copy(REPO / name, folder)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (("init",), ("add", "."), (*author, "commit", "--message", "All")):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=repository)
    (built,) = (repository / "dist").glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(tmp_path_factory, installer_env):
    return Environment(tmp_path_factory.mktemp("venv"), installer_env)


def test_the_wheel_has_one_package_with_all_its_files(wheel, repository):
    names = set(zipfile.ZipFile(wheel).namelist())
    tracked = run("git", "ls-files", "provider_lib", "catalogs", cwd=repository).stdout.split()
    expected = {f"provider_lib/{name.removeprefix('provider_lib/')}" for name in tracked}
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


def test_with_no_extra_it_resolves_and_plans_and_names_the_extra_to_deploy(
    installed, wheel, project
):
    installed.hold_only(wheel)
    placements = installed.vmfit(project, "resolve", *SPEC)["placements"]
    assert {placed["instance_type"] for placed in placements} == {
        "g4dn.2xlarge",
        "n1-highmem-8",
        "Standard_NC8as_T4_v3",
    }
    project.write("machines.yaml", MANIFEST)
    assert list(installed.vmfit(project, "plan")["machines"]) == ["trainer"]

    sandbox = ("--sandbox", project.sandbox.folder)
    assert "vmfit[aws]" in str(installed.vmfit(project, "up", "--yes", *sandbox, code=1))
    assert project.sandbox.resources() == []


def test_the_wheel_with_only_the_aws_extra_deploys_a_manifest(installed, wheel, project):
    installed.hold_only(f"{wheel}[aws]")
    assert not list(installed.bin.parent.glob("lib/*/site-packages/pulumi_gcp"))
    project.write("machines.yaml", MANIFEST)
    installed.vmfit(project, "up", "--yes", "--sandbox", project.sandbox.folder)
    assert project.sandbox.vm("trainer").instance_type == "g4dn.2xlarge"


def test_from_a_git_url_it_deploys_a_teams_program(installed, repository, project):
    installed.hold_only(f"vmfit[aws] @ git+{repository.as_uri()}")
    project.program(PROGRAM, {"aws:region": "us-east-1"})
    installed.vmfit(project, "up", "--yes", "--stack", "dev", "--sandbox", project.sandbox.folder)
    assert project.sandbox.vm("trainer").instance_type == "g4dn.2xlarge"


def assert_the_spec_ran_on_three_clouds(demo):
    _, up, status, destroy = demo.stdout.split("\n$ vmfit ")
    for table in (up, status):
        assert re.search(r"trainer-aws +aws \S+ +g4dn.2xlarge +io2 .*\$\d", table), table
        assert re.search(r"trainer-azure +azure \S+ +Standard_NC8as_T4_v3 +Premium.*\$\d", table)
        assert re.search(r"trainer-gcp +gcp \S+ +n1-highmem-8 +pd-ssd .*\$\d", table), table
    assert "Removed trainer-aws, trainer-azure, trainer-gcp" in destroy
    created = re.findall(r"created (trainer\S+)", demo.stderr)
    assert sorted(created) == sorted(re.findall(r"deleted (trainer\S+)", demo.stderr))
    assert sum("-vm-" in name for name in created) == 3


def test_the_demo_runs_from_the_installed_wheel(installed, wheel, project):
    installed.hold_only(f"{wheel}[all]")
    env = OWN_CATALOG | {"PATH": f"{installed.bin}{os.pathsep}{os.environ['PATH']}"}
    assert_the_spec_ran_on_three_clouds(run(REPO / "scripts/demo.sh", cwd=project.folder, env=env))


@pytest.mark.soak
def test_make_demo_runs_in_a_clean_checkout(repository, installer_env, tmp_path):
    run("git", "clone", repository, tmp_path)
    # An outer make would hand down its own VENV.
    env = installer_env | {"MAKEFLAGS": ""}
    demo = run("make", "demo", "VENV=.venv", f"PYTHON={sys.executable}", cwd=tmp_path, env=env)
    assert_the_spec_ran_on_three_clouds(demo)
    assert (tmp_path / ".venv/bin/vmfit").exists()
    assert run("git", "status", "--porcelain", cwd=tmp_path).stdout == ""
