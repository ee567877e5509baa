"""Copies a compiled folder and puts one fault into the copy: tamper.py FOLDER COPY FAULT"""

import json
import shutil
import sys
from pathlib import Path

source, folder, fault = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
shutil.rmtree(folder, ignore_errors=True)
shutil.copytree(source, folder)
graph = json.loads((folder / "kernel_graph.json").read_text())
temps = [tensor for tensor in graph["tensors"] if "offset" in tensor]
fused = next(kernel for kernel in graph["kernels"] if "info" in kernel)
info = folder / fused["info"]

if fault == "overlap":
    for tensor in temps:
        tensor["offset"] = 0
elif fault == "order":
    graph["kernels"].reverse()
elif fault == "op":
    info.write_text(info.read_text().replace('"name":"Add"', '"name":"Sub"'))
elif fault == "unaligned":
    temps[0]["offset"] += 1
elif fault == "arguments":
    fused["inputs"].pop()
elif fault == "info":
    info.unlink()
else:
    sys.exit(f"unknown fault {fault}")
(folder / "kernel_graph.json").write_text(json.dumps(graph))
