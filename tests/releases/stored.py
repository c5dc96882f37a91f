"""A release's files as they are kept here, and as they lay on its user's disk.

Large files are gzipped, a database is kept as SQL, and `.name` is `dot-name`, which git does not
ignore.
"""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

FOLDER = Path(__file__).parent
RELEASES = sorted(
    (folder.name for folder in FOLDER.glob("[0-9]*")),
    key=lambda version: [int(number) for number in version.split(".")],
)
CLOUDS = ("aws", "gcp", "azure")

_MOST_PLAIN_BYTES = 8_000


def store(path, content, kept):
    """Keeps `content` as the file at the relative `path`, under the folder `kept`."""
    target = kept.joinpath(*(f"dot-{p[1:]}" if p.startswith(".") else p for p in path.parts))
    if len(content) > _MOST_PLAIN_BYTES or "modules" in path.parts:
        target, content = target.with_name(f"{target.name}.gz"), gzip.compress(content, mtime=0)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)


def restore(kept, folder):
    assert kept.is_dir(), f"{kept} is missing"
    for source in kept.rglob("*"):
        if source.is_dir() or "__pycache__" in source.parts:
            continue
        parts = source.relative_to(kept).parts
        target = folder.joinpath(*(f".{p[4:]}" if p.startswith("dot-") else p for p in parts))
        content = source.read_bytes()
        if source.suffix == ".gz":
            target, content = target.with_suffix(""), gzip.decompress(content)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.suffix == ".db":
            target.write_bytes(b"")  # A new sandbox has its tables already.
            with closing(sqlite3.connect(target)) as database:
                database.executescript(content.decode())
        else:
            target.write_bytes(content)


def restore_project(project, release, case):
    """The project's files, and its sandbox's state and clouds."""
    restore(FOLDER / release / case, project.folder)
    restore(FOLDER / release / f"{case}-sandbox", project.sandbox.folder)
    return project
