"""Reading and writing users' files."""

import codecs
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from provider_lib.errors import SpecError, VmfitError

MOST_FILE_BYTES = 10_000_000
TERRAFORM_STATE = ("terraform.tfstate*", ".terraform/")
"""For git to ignore: a state holds secrets in clear."""
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_MERGE_MARKER = re.compile(r"\n(<{7}|={7}|>{7}|\|{7})(\s|$)")


def read_text(path: Path, most_bytes: int = MOST_FILE_BYTES) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise SpecError(f"{path} is over the limit of {most_bytes / 1e6:g} MB. Split it.")
        # Windows PowerShell's `>` writes UTF-16.
        return content.decode("utf-16" if content[:2] in _UTF16_MARKS else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise SpecError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise SpecError(f"Cannot read {path}: {error.strerror}.") from error


def merge_marker_line(text: str) -> int | None:
    marker = _MERGE_MARKER.search("\n" + text)  # Ten times as quick as a search for ^.
    return text.count("\n", 0, marker.start()) + 1 if marker else None


def git_ignore(folder: Path, patterns: Iterable[str]) -> bool:
    """Adds what the folder's .gitignore lacks, and says whether it lacked any."""
    path = folder / ".gitignore"
    text = read_text(path) if path.exists() else ""
    if missing := [pattern for pattern in patterns if pattern not in text.splitlines()]:
        newline = "\r\n" if "\r\n" in text else "\n"
        write_atomically(path, newline.join([*text.splitlines(), *missing, ""]))
    return bool(missing)


def write_atomically(path: Path, text: str | bytes) -> None:
    """Afterwards the file holds all of the new text, or all of the old."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
        try:
            with file:
                file.write(text.encode() if isinstance(text, str) else text)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise VmfitError(f"Cannot write {path}: {error.strerror}. It is unchanged.") from error
