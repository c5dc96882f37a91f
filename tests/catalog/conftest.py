import json
import shlex
import shutil
from datetime import date

import pytest
from click.testing import CliRunner

from provider_lib.catalog import Catalog, layout
from provider_lib.catalog.sources.download import Downloader
from provider_lib.catalog.sources.refresh import refresh
from provider_lib.cli.main import main
from provider_lib.clouds import CLOUDS
from tests.catalog.feed_server import serving
from tests.support import REPO


@pytest.fixture(scope="session")
def shipped():
    return Catalog(REPO / "catalogs")


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A catalog built from the excerpts alone. Tests that change it take `pinned` instead."""
    empty = tmp_path_factory.mktemp("empty")
    entry = {"as_of": str(date.min), "sources": [], "offers_checksum": ""}
    manifest = {"format": 1, "clouds": dict.fromkeys(CLOUDS, entry)}
    (empty / "manifest.json").write_text(json.dumps(manifest))
    for cloud in CLOUDS:
        (empty / cloud).mkdir()
        for table in (layout.TYPES, layout.OFFERS, layout.REGIONS, layout.DISK_PRICES):
            (empty / cloud / table.file).write_text(",".join(table.columns))
    with serving() as feeds:
        return refresh(Catalog(empty), empty, CLOUDS, Downloader(lambda _: None, feeds.url))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty repository to work in, with a cache of its own and no catalog pinned."""
    monkeypatch.delenv("VMFIT_CATALOG")
    (tmp_path / "team/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "team")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "team"


@pytest.fixture
def pinned(small, here):
    return shutil.copytree(small.folder, here / "vmfit-catalog")


@pytest.fixture
def feeds():
    with serving() as feeds:
        yield feeds


@pytest.fixture
def vmfit():
    def run(words, code=0):
        result = CliRunner().invoke(main, shlex.split(words), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
