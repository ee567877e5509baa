"""Checks each folder's page: it loads nothing, and its rows add up to the figures of the report."""

import json
import re
import subprocess
import sys
from pathlib import Path

for folder in sys.argv[1:]:
    report = json.loads((Path(folder) / "report.json").read_text())
    page = subprocess.check_output(["gradfuse", "inspect", folder, "--html=-"], text=True)
    assert not re.search(r'<[^>]* (src=|href="[^#])|url\(|@import', page), folder

    rows = re.findall(r'<tr id="step.*?</tr>', page, re.DOTALL)
    steps, moved, live, _ = zip(
        *(map(int, re.findall(r'data-value="(\d+)"', row)) for row in rows), strict=True
    )
    assert sorted(steps) == list(range(len(rows))), folder
    assert list(moved) == sorted(moved, reverse=True), folder
    assert sum(moved) == report["after_fusion"]["bytes"], folder
    assert max(live) == report["peak_live_bytes"], folder
