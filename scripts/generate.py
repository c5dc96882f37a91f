"""Writes every file that is made from the models. Run it as `make generate`."""

from pathlib import Path

from provider_lib.terraform.generate import module_files
from provider_lib.terraform.readme import readme_files
from scripts import example_placements
from scripts.boot_installers import installer_files
from scripts.keyword_types import keyword_types
from scripts.manual_tables import manual_pages
from scripts.module_tests import module_tests

SOURCE = Path(__file__).parents[1] / "provider_lib"


def generated_files() -> dict[Path, str]:
    return {
        SOURCE / "components/keywords.py": keyword_types(),
        example_placements.FILE: example_placements.example_placements(),
        **manual_pages(),
        **module_files(),
        **readme_files(),
        **module_tests(),
    }


if __name__ == "__main__":
    # The modules copy the installers, so those come first.
    for files in (installer_files, generated_files):
        for path, text in files().items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
