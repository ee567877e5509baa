"""Fails if a fused folder has more than the given shares of an unfused one's launches and bytes.

usage: at_most.py UNFUSED FUSED LAUNCH_SHARE BYTE_SHARE
"""

import json
import sys
from pathlib import Path

unfused, fused = (
    json.loads(Path(folder, "report.json").read_text())["after_fusion"] for folder in sys.argv[1:3]
)
for key, limit in zip(("memory_bound_launches", "memory_bound_bytes"), sys.argv[3:5], strict=True):
    share = fused[key] / unfused[key]
    if share > float(limit):
        sys.exit(f"{key}: {share:.2f} of -O0, above {limit}")
