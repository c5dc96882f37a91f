"""The size of the wheel, catalogs included."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from _support import REPO, figure, report

with tempfile.TemporaryDirectory() as folder:
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=REPO, capture_output=True, check=True)
    (wheel,) = Path(folder).glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "provider_lib/catalogs/azure/offers.csv" in archive.namelist()
    report(figure("With catalogs", wheel.stat().st_size / 1e6, "MB", at_most=3))
