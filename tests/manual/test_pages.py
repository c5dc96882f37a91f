"""What holds for the whole manual: its length, its words, its links and what it quotes."""

import ast
import re
import tomllib
from functools import cache

import click
import pytest

from provider_lib.cli.main import main
from provider_lib.spec import options
from provider_lib.spec.schema import manifest_schema
from tests.support import REPO

MOST_WORDS = 24_000
PAGES = {
    page.relative_to(REPO).as_posix(): page.read_text(encoding="utf-8")
    for page in [REPO / "README.md", REPO / "CHANGELOG.md", *sorted(REPO.glob("docs/**/*.md"))]
}
PROJECT = tomllib.loads((REPO / "pyproject.toml").read_text())
QUOTED_ERRORS = re.findall(r'^\| "(.+?)" \|', PAGES["docs/troubleshooting.md"], re.MULTILINE)
# Each was once a second meaning of a word that docs/concepts.md defines, or a name for the reader.
OTHER_MEANINGS = re.compile(
    r"\b(?:a|the|one) team\b|\b(?:cloud's|region's|module`?|container's) block|\block(?:'s)? key\b",
    re.IGNORECASE,
)


@cache
def messages():
    """The strings in the source, less its docstrings, and the modules' error messages."""
    found = []
    for path in (REPO / "provider_lib").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        constants = (node for node in nodes if isinstance(node, ast.Constant))
        found += [str(node.value) for node in constants if node not in docstrings]
    for path in (REPO / "provider_lib/terraform/modules").glob("*/*.tf"):
        found += re.findall(r"error_message *= (.*)", path.read_text(encoding="utf-8"))
    return "\n".join(found)


def test_the_manual_is_short():
    assert sum(len(text.split()) for text in PAGES.values()) < MOST_WORDS


def test_each_quoted_error_is_one_of_ours():
    rows = re.findall(r"^\| (?!The error says)", PAGES["docs/troubleshooting.md"], re.MULTILINE)
    assert len(QUOTED_ERRORS) == len(rows) > 20
    assert [words for words in QUOTED_ERRORS if words not in messages()] == []


def test_a_word_has_one_meaning():
    texts = PAGES | {"the messages": messages(), "the fields": str(manifest_schema())}
    found = {name: OTHER_MEANINGS.findall(" ".join(text.split())) for name, text in texts.items()}
    assert {name: words for name, words in found.items() if words} == {}


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_flag_that_it_shows_exists(page):
    text = PAGES[page].replace("--json", "")
    for line in re.findall(r"(?:`|^\$ )vmfit ([a-z][^`#\n]*)", text, re.MULTILINE):
        command, words = main, line.partition(" -- ")[0].split()
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        known = {"--help", *(flag for it in command.params for flag in it.opts + it.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere_on_github(page):
    """`make site` checks the same for the site, whose anchors are made another way."""
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (REPO / page).parent / path if path else REPO / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]


def test_every_field_of_a_clouds_section_is_described():
    models = [*options.CloudOptions.__subclasses__(), *options.RegionOptions.__subclasses__()]
    fields = {field for model in models for field in model.model_fields}
    assert {one for one in fields if f"`{one}`" not in PAGES["docs/reference/machine.md"]} == set()


def test_the_architectures_layers_are_those_that_are_enforced():
    table = PAGES["docs/reference/architecture.md"].partition("## Layers")[2].partition("\n## ")[0]
    shown = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))
    layers = reversed(PROJECT["tool"]["importlinter"]["contracts"][0]["layers"])
    depths = {name: depth for depth, layer in enumerate(layers) for name in layer.split(" | ")}
    assert sorted(shown) == sorted(depths)
    assert shown == sorted(shown, key=depths.get)


def test_the_changelog_starts_with_this_version():
    assert re.search(r"^## (.*)", PAGES["CHANGELOG.md"], re.M)[1] == PROJECT["project"]["version"]
