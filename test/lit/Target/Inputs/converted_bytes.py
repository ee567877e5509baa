"""On no case may the global choice convert more than the greedy rule, read or written."""

import json
import sys
from pathlib import Path

from cases import compile_case


def converted(out, case, layout):
    flags = ["--optimizer=momentum", "-O0", "--dump-ir=none", f"--layout={layout}"]
    graph = compile_case("gradfuse", case, out, *flags)
    sizes = {entry["name"]: entry["bytes"] for entry in graph["tensors"]}
    kernels = [entry for entry in graph["kernels"] if entry["op"] == "TransData"]
    read, written = (sum(sizes[k[side][0]] for k in kernels) for side in ("inputs", "outputs"))
    reported = json.loads((out / "report.json").read_text())["conversions"]
    assert sum(entry["bytes"] for entry in reported) == read + written
    assert all(entry["reason"] for entry in reported)
    return read, written


if __name__ == "__main__":
    for folder in sorted(Path(sys.argv[2]).iterdir()):
        ours, greedy = (converted(Path(sys.argv[1]), folder, way) for way in ("global", "greedy"))
        assert ours[0] <= greedy[0] and ours[1] <= greedy[1], f"{folder.name}: {ours}, {greedy}"
