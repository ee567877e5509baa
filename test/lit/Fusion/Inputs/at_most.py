"""Fails if fusion leaves more than the given shares of a folder's launches and bytes.

usage: at_most.py FOLDER LAUNCH_SHARE BYTE_SHARE
"""

import json
import sys
from pathlib import Path

report = json.loads(Path(sys.argv[1], "report.json").read_text())
for key, limit in zip(("memory_bound_launches", "memory_bound_bytes"), sys.argv[2:4], strict=True):
    share = report["after_fusion"][key] / report["before_fusion"][key]
    if share > float(limit):
        sys.exit(f"{key}: {share:.2f} are left, above {limit}")
