"""Tells a team's own root module from a root that we wrote."""

import re
from pathlib import Path

from provider_lib.clouds import CLOUDS
from provider_lib.files import read_text
from provider_lib.project.project import Project, find_project
from provider_lib.store.json_file import MOST_STORED_BYTES
from provider_lib.store.keys import stack_of

ROOT_FILE = "vmfit.tf.json"
# Where `vmfit up` keeps a manifest's roots.
ROOTS_FOLDER = "terraform"
PLACEMENTS_NAME = "vmfit.placements.json"
_BACKEND = re.compile(rb'^[^#\n]*\b(backend\s+"\w+"|cloud)\s*\{', re.MULTILINE)
_A_RESOURCE = re.compile(rb'"mode":\s*"managed"')


def is_own_root(folder: Path, project: Project) -> bool:
    """Whether the folder has HCL, and is neither a manifest's nor a root that we wrote."""
    has_manifest = project.manifest_path is not None and project.root == folder
    has_hcl = any(any(folder.glob(pattern)) for pattern in ("*.tf", "*.tf.json", "*.tofu"))
    return has_hcl and not has_manifest and not (folder / ROOT_FILE).exists()


def roots_in_use(project: Project, deployment: str) -> list[Path]:
    """The manifest's roots that have resources in a local state, or a backend that may."""
    signs = {"terraform.tfstate": _A_RESOURCE, "*.tf": _BACKEND, "*.tofu": _BACKEND}
    folders = (project.root / ROOTS_FOLDER / stack_of(deployment, cloud) for cloud in CLOUDS)
    return [
        folder
        for folder in folders
        if (folder / ROOT_FILE).exists()
        and any(
            sign.search(file.read_bytes())
            for pattern, sign in signs.items()
            for file in folder.glob(pattern)
        )
    ]


def placements_at(path: Path) -> Path | None:
    """The placements file of a team's own root, or the path itself if it is such a file."""
    if path.is_dir():
        file = path / PLACEMENTS_NAME
        return file if file.exists() and is_own_root(path.absolute(), find_project(path)) else None
    if not (path.suffix.lower() == ".json" and path.is_file()):
        return None
    start = read_text(path, MOST_STORED_BYTES)[:100]
    return path if path.name == PLACEMENTS_NAME or '"workspaces"' in start else None
