#!/usr/bin/env python3
"""Compares the products and convolutions of a compiled step with oneDNN on the same shapes.

usage: library.py GRADFUSE FOLDER INPUTS        needs c++ and libdnnl-dev 2.x

The two run in turn, and each figure is the median over the rounds. gradfuse's times are from within
its second step; oneDNN's are from its second run of each op, on warm data.
Convolutions must be square and have one group.
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

ROUNDS = 5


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


def totals(times: list[tuple[str, float]]) -> dict[str, float]:
    """Sum the milliseconds of a step's kernels for each shape, for each op, and over all."""
    sums: dict[str, float] = defaultdict(float)
    for line, milliseconds in times:
        for key in (line, line.split()[0], "all"):
            sums[key] += milliseconds
    return sums


def time_gradfuse(command: list[str], lines: dict[str, str]) -> dict[str, float]:
    rows = [row.split() for row in output_of(*command, "--steps=2", "--profile")]
    return totals([(lines[row[-1]], float(row[0])) for row in rows if row[-1] in lines])


def time_onednn(program: Path, lines: dict[str, str]) -> dict[str, float]:
    distinct = sorted(set(lines.values()))
    times = dict(zip(distinct, output_of(program, text="\n".join(distinct)), strict=True))
    return totals([(line, float(times[line])) for line in lines.values()])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    gradfuse, folder, inputs = sys.argv[1:]
    graph = json.loads(Path(folder, "kernel_graph.json").read_text())
    shapes = {tensor["name"]: tensor["shape"] for tensor in graph["tensors"]}
    lines = {
        kernel["name"]: describe(kernel, shapes)
        for kernel in graph["kernels"]
        if kernel["op"].endswith("MatMul") or kernel["op"].startswith("Conv2D")
    }
    command = [gradfuse, "run", folder, "--inputs", inputs]
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "onednn")
        source = Path(__file__).with_name("onednn.cpp")
        output_of("c++", "-std=c++20", source, "-ldnnl", "-o", program)
        rounds = [
            (time_gradfuse(command, lines), time_onednn(program, lines)) for _ in range(ROUNDS)
        ]
    print(f"{'gradfuse ms':>12} {'oneDNN ms':>10}")
    for key in sorted(rounds[0][0]):
        ours, other = (
            statistics.median(run[key] for run in side) for side in zip(*rounds, strict=True)
        )
        print(f"{ours:12.1f} {other:10.1f}  {key}")


if __name__ == "__main__":
    main()
