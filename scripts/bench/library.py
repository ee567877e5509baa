#!/usr/bin/env python3
"""Compares the products and convolutions of a compiled step with oneDNN on the same shapes.

usage: library.py GRADFUSE FOLDER INPUTS        needs c++ and libdnnl-dev 2.x

gradfuse's times are from within the step; oneDNN's are the best of three on warm data.
Convolutions must be square and have one group.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any


def output_of(*command: str | Path, text: str = "") -> list[str]:
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def describe(kernel: dict[str, Any], shapes: dict[str, list[int]]) -> str:
    """Return the kernel's line for onednn.cpp."""
    op, attrs = kernel["op"], kernel["attrs"]
    a, b, c = (shapes[name] for name in kernel["inputs"][:2] + kernel["outputs"])
    if op.endswith("MatMul"):
        flips = [int(attrs.get(name, False)) for name in ("transpose_a", "transpose_b")]
        words = ["MatMul", math.prod(c[:-2]), *c[-2:], a[-1 - flips[0]], *flips]
    else:
        x, w = {"Conv2D": (a, b), "Conv2DBackpropInput": (c, b), "Conv2DBackpropFilter": (b, c)}[op]
        words = [op, *x[:3], w[0], w[2], attrs["strides"][0], attrs["pads"][0]]
    return " ".join(map(str, words))


def main() -> None:
    gradfuse, folder, inputs = sys.argv[1:]
    graph = json.loads(Path(folder, "kernel_graph.json").read_text())
    shapes = {tensor["name"]: tensor["shape"] for tensor in graph["tensors"]}
    lines = {
        kernel["name"]: describe(kernel, shapes)
        for kernel in graph["kernels"]
        if kernel["op"].endswith("MatMul") or kernel["op"].startswith("Conv2D")
    }
    distinct = sorted(set(lines.values()))
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "onednn")
        source = Path(__file__).with_name("onednn.cpp")
        output_of("c++", "-std=c++20", source, "-ldnnl", "-o", program)
        theirs = dict(zip(distinct, output_of(program, text="\n".join(distinct)), strict=True))
    totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for row in output_of(gradfuse, "run", folder, "--inputs", inputs, "--steps=2", "--profile"):
        if line := lines.get(row.split()[-1]):
            for key in (line, line.split()[0], "all"):
                totals[key][0] += float(row.split()[0])
                totals[key][1] += float(theirs[line])
    print(f"{'gradfuse ms':>12} {'oneDNN ms':>10}")
    for key, (ours, other) in sorted(totals.items()):
        print(f"{ours:12.1f} {other:10.1f}  {key}")


if __name__ == "__main__":
    main()
