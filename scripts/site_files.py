"""A MkDocs hook that lays the site out as the repository is, so that one link serves both.

https://www.mkdocs.org/dev-guide/plugins/#on_files
"""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_REPO = Path(__file__).parents[1]
_PAGES = ("README.md", "CHANGELOG.md", "docs/**/*.*", "examples/README.md")
_NOTES = ("tests/README.md", "catalogs/README.md", "provider_lib/terraform/modules/README.md")
_LINKED = ("LICENSE", "examples/*/*.py", "examples/*/*.tf", "examples/*/*.y*ml")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    site = Files(file for file in files if file.src_dir != config.docs_dir)
    for pattern in (*_PAGES, *_NOTES, *_LINKED):
        for path in sorted(_REPO.glob(pattern)):
            name = path.relative_to(_REPO).as_posix()
            site.append(File(name, str(_REPO), config.site_dir, config.use_directory_urls))
    return site
