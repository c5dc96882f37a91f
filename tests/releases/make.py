"""Stores what this checkout writes, for every later release to open. Run it once, at a release:

    python -m tests.releases.make 0.2.0 [PART...]

It deploys the manifests, programs and HCL of the last release, or those already in the new folder.
Put them there first to add what the new release can do. Never run it on an old release's folder.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.catalog.feed_server import serving
from tests.releases.stored import CLOUDS, FOLDER, RELEASES, store
from tests.support import REPO, Project, run
from tests.terraform.harness import Terraform, loopback_clouds

_WRITTEN_BY_THE_USER = ("machines.yaml", "Pulumi.yaml", "__main__.py", "main.tf")
_SCRATCH_PREFIX = "vmfit-release-"
_ADD_A_BLOCK_FOR_GOOD = """
from pathlib import Path
from provider_lib.clouds.scope import Scope
from provider_lib.store.blocks import Block, BlockStore
BlockStore(Path()).add(Block(Scope("gcp", "us-central1"), "manual"))
"""


def begin(kept, scratch):
    project = Project(scratch)
    project.env = {"XDG_CACHE_HOME": str(scratch / "cache"), "no_proxy": "127.0.0.1"}
    for folder in [*(FOLDER / release / kept.name for release in RELEASES), kept]:
        for name in _WRITTEN_BY_THE_USER:
            if (folder / name).exists():
                shutil.copy(folder / name, project.folder)
    return project


def keep(folder, kept, *patterns):
    for pattern in (*_WRITTEN_BY_THE_USER, *patterns):
        paths = [path for path in folder.glob(pattern) if path.is_file()]
        assert paths or pattern in _WRITTEN_BY_THE_USER, f"nothing wrote {pattern}"
        for path in paths:
            content = _content(path)
            for local in (f"{tempfile.gettempdir()}/{_SCRATCH_PREFIX}", str(REPO), sys.prefix):
                assert local.encode() not in content, f"{path} names {local}"
            store(path.relative_to(folder), content, kept)


def _content(path):
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            return "\n".join(database.iterdump()).encode()
    if "stacks" not in path.parts:
        return path.read_bytes()
    state = json.loads(path.read_bytes())
    for resource in state["checkpoint"]["latest"]["resources"]:
        resource.pop("sourcePosition", None)  # It is a path of the machine that ran the program.
        resource.pop("stackTrace", None)
    return json.dumps(state, indent=1).encode()


def take_the_rehearsed_records(project):
    """A sandbox has a lock and blocks of its own, which a real run would leave in the project."""
    shutil.copytree(project.lock.path.parent, project.folder, dirs_exist_ok=True)


def keep_pulumi(project, kept, *patterns):
    take_the_rehearsed_records(project)
    keep(project.folder, kept, "vmfit.lock", *patterns)
    held = ("clouds.db", "state/.pulumi/meta.yaml", "state/.pulumi/stacks/*/*.json")
    keep(project.sandbox.folder, kept.with_name(f"{kept.name}-sandbox"), *held)


def pulumi_manifest(project, kept):
    project.vmfit("up", "--yes")
    keep_pulumi(project, kept)


def pulumi_program(project, kept):
    project.up()
    keep_pulumi(project, kept, "Pulumi.dev.yaml")


def terraform_manifest(project, kept):
    project.vmfit("lock")
    project.vmfit("terraform", "--out", "terraform")
    with _clouds(project) as clouds:
        for cloud in CLOUDS:
            Terraform(project.folder / "terraform" / cloud, clouds.environment).init().apply()
    in_a_root = ("vmfit.tf.json", "modules/*/*", "terraform.tfstate")
    keep(project.folder, kept, "vmfit.lock", *(f"terraform/*/{name}" for name in in_a_root))


def own_hcl(project, kept):
    modules = project.vmfit("terraform", "--modules").stdout.strip()
    shutil.copytree(modules, project.folder / "vmfit")
    with _clouds(project) as clouds:
        project.vmfit("lock", "--engine", "tofu", env=clouds.environment)
        Terraform(project.folder, clouds.environment).init().apply()
    keep(project.folder, kept, "vmfit.placements.json", "terraform.tfstate")


def _clouds(project):
    return loopback_clouds(project.folder.with_name("clouds"))


def blocks(project, kept):
    faults = ("--fail", "aws/us-east-1=quota", "--fail", "aws/us-east-2/use2-az1=stockout")
    project.vmfit("up", "--yes", *faults)
    take_the_rehearsed_records(project)
    project.vmfit("block", "aws/us-east-2/use2-az2", "--for", "7d")
    project.vmfit("block", "aws/us-east-2", "--instance-type", "m6i.large", "--spot")
    project.vmfit("block", "azure", "--deployment", "prod")
    # No flag asks for a block that never ends.
    run(sys.executable, "-c", _ADD_A_BLOCK_FOR_GOOD, cwd=project.folder)
    keep(project.folder, kept, ".vmfit/blocks.json")


def catalog(project, kept):
    """A refresh adds to the catalog in use, so one with no rows keeps this small."""
    empty = project.folder / "vmfit-catalog"
    project.vmfit("catalog", "pin")
    for table in empty.glob("*/*.csv"):
        table.write_text(table.read_text().partition("\n")[0] + "\n")
    with serving() as feeds:
        project.vmfit("catalog", "refresh", "--mirror", feeds.url, "--allow-shrink")
    keep(empty, kept, "manifest.json", "*/*.csv")


PARTS = {
    "pulumi-manifest": pulumi_manifest,
    "pulumi-program": pulumi_program,
    "terraform-manifest": terraform_manifest,
    **{f"hcl-{cloud}": own_hcl for cloud in CLOUDS},
    "blocks": blocks,
    "catalog": catalog,
}


def main(version, *parts):
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for part in parts or PARTS:
        kept = FOLDER / version / part
        with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX) as scratch:
            PARTS[part](begin(kept, Path(scratch)), kept)
        print(f"Stored {part}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
