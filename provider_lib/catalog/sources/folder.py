"""A folder of source files. It remembers those that were read, so that each gets its credit."""

import csv
import gzip
import io
import json
from pathlib import Path
from typing import Any

import yaml

from provider_lib.catalog.layout import checksum
from provider_lib.catalog.model import Source

CREDITS = "sources.json"


def text_of(name: str, content: bytes) -> str:
    return (gzip.decompress(content) if name.endswith(".gz") else content).decode("utf-8-sig")


class SourceFolder:
    """Holds CLOUD/FILE, and in sources.json the origin, licence and date of each."""

    def __init__(self, root: Path) -> None:
        self._root = root
        listed = json.loads((root / CREDITS).read_bytes())
        self._sources = {entry["name"]: Source(**entry) for entry in listed}
        self.used: set[Source] = set()

    def names(self, prefix: str) -> list[str]:
        return sorted(name for name in self._sources if name.startswith(prefix))

    def date_of(self, name: str) -> str:
        return self._sources[name].date

    def json(self, name: str) -> Any:
        return json.loads(self._text(name))

    def yaml(self, name: str) -> Any:
        return yaml.load(self._text(name), yaml.CSafeLoader)

    def csv(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self._text(name))))

    def _text(self, name: str) -> str:
        text = text_of(name, (self._root / name).read_bytes())
        self.used.add(self._sources[name]._replace(checksum=checksum(text.encode())))
        return text
