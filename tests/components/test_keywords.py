"""What the type checker makes of a program's keywords."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.docs_examples import blocks
from tests.support import REPO

pytestmark = pytest.mark.long

SLIPS = """\
Machine("a", disk_teir="best")
Machine("a", count=3)
Machine("a", public_ip="203.0.113.7")
Machine("a", cpus=pulumi.Output.from_input(8))
Fleet("a", cuont=2)
"""
INPUTS = """\
other = Machine("a", disk_tier=pulumi.Config().get("tier"), fallbacks=[{"spot": None}])
Machine("b", allow_from=[other.public_ip], ports=[22, "53/udp"], labels={"peer": other.id})
Machine("p", ports=[22, {"port": 443, "from": ["0.0.0.0/0"]}])
Machine("d", data_disks=[{"id": other.data_disk_ids["data"], "zone": "use1-az1"}])
Machine("c", accelerators={"T4": 2}, clouds={"aws", "gcp"}, local_disk="500+", spot="prefer")
"""
HEAD = "import pulumi\nfrom provider_lib import Fleet, Machine\n"


def calls_in(document):
    """A spec, or each entry of a manifest, as a call with keywords."""
    if not isinstance(document, dict):
        return
    entries = [*document.get("machines", {}).values(), *document.get("fleets", {}).values()]
    for entry in filter(None, entries or [document.keys() & {"cpus", "reservation"} and document]):
        # A program gives its former names as Pulumi's aliases.
        keywords = (f"{name}={value!r}" for name, value in entry.items() if name != "renamed_from")
        yield f"Fleet('a', {', '.join(keywords)})\n"


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """The file and line of each error, from one run of pyright."""
    pages = [REPO / "README.md", *REPO.glob("docs/**/*.md")]
    texts = {page: page.read_text(encoding="utf-8") for page in pages}
    shown = [one for page in pages if "```yaml" in texts[page] for one in blocks(page, "yaml")]
    calls = [call for text in shown for call in calls_in(yaml.safe_load(text))]
    programs = [
        *(one for page in pages if "```python" in texts[page] for one in blocks(page, "python")),
        *(path.read_text(encoding="utf-8") for path in REPO.glob("examples/*/*.py")),
    ]
    assert len(calls) > 5
    files = {"slips": HEAD + SLIPS, "inputs": HEAD + INPUTS, "manifests": HEAD + "".join(calls)}
    files |= {f"program_{n}": text for n, text in enumerate(programs) if "provider_lib" in text}
    folder = tmp_path_factory.mktemp("typed")
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text, encoding="utf-8")
    (folder / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(REPO)]}))
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    report = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    assert report["summary"]["filesAnalyzed"] == len(files)
    return [
        (one["file"].endswith("slips.py"), one["range"]["start"]["line"], one["message"])
        for one in report["generalDiagnostics"]
        if one.get("rule") in ("reportCallIssue", "reportArgumentType")
    ]


def test_each_slip_is_caught(errors):
    first = HEAD.count("\n")
    caught = {line - first for is_slip, line, _ in errors if is_slip}
    assert caught == set(range(SLIPS.count("\n")))


def test_all_that_the_docs_and_examples_show_passes(errors):
    assert [message for is_slip, _, message in errors if not is_slip] == []
