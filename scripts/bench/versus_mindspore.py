#!/usr/bin/env python3
"""Puts MindSpore's launches, compile time and step on the CPU beside gradfuse's.

usage: versus_mindspore.py GRADFUSE PYTHON_WITH_MINDSPORE [--rounds N] [MODEL...]

The step and the method are those of cpu.py. MindSpore runs in graph mode, without fusion (O0) and
with AKG's (O1). Needs safetensors.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from cpu import (
    CASES,
    HERE,
    SMALL_STEPS,
    Contestants,
    medians,
    time_framework,
    time_gradfuse,
    training_task,
)

THREADS = 2
# Nodes of MindSpore's final graph that launch nothing.
NO_LAUNCH = {"Depend", "Load", "MakeTuple", "PrimFunc_Reshape", "TupleGetItem", "UpdateState"}


def mindspore_launches(command: list[str | Path], scratch: Path) -> int:
    """Count in the main graph of its last dump. The other graphs there are fused kernels."""
    with tempfile.TemporaryDirectory() as dumps:
        environment = os.environ | {"MS_DEV_SAVE_GRAPHS": "1", "MS_DEV_SAVE_GRAPHS_PATH": dumps}
        subprocess.run(command, env=environment, cwd=scratch, check=True, capture_output=True)
        text = next(Path(dumps).glob("graph_build_*.ir")).read_text()
    entry = text.split()[3]  # The first line is "# IR entry: @NAME".
    main_graph = text.split(f"\nsubgraph {entry}(")[1].split("\n}\n")[0]
    ops = re.findall(r"^  %\d+\(\S*\) = (\w+)", main_graph, re.M)
    return sum(op not in NO_LAUNCH for op in ops)


def gradfuse_launches(gradfuse: Path, model: list[str | Path], scratch: Path) -> int:
    folder = scratch / "counted"
    subprocess.run(
        [gradfuse, "compile", *model, "-o", folder, "--target=cpu", "--quiet"], check=True
    )
    return len(json.loads((folder / "kernel_graph.json").read_text())["kernels"])


def compare(name: str, options: argparse.Namespace, scratch: Path) -> None:
    model, inputs = training_task(CASES / name, scratch)
    steps = SMALL_STEPS[name]
    contestants: Contestants = {}
    launches = {}
    for level in ("O0", "O1"):
        script = [options.mindspore, HERE / "mindspore_step.py", level, name, inputs]
        label = f"MindSpore {level}"
        contestants[label] = partial(
            time_framework, [*script, str(steps)], THREADS, scratch / level
        )
        launches[label] = mindspore_launches([*script, "1"], scratch)
    for codegen in ("akg", "native"):
        label, flagged = f"gradfuse {codegen}", [*model, f"--codegen={codegen}"]
        contestants[label] = partial(
            time_gradfuse, options.gradfuse, flagged, inputs, steps, THREADS, scratch / codegen
        )
        launches[label] = gradfuse_launches(options.gradfuse, flagged, scratch)
    for label, result in medians(contestants, options.rounds).items():
        figures = f"{launches[label]} | {result.first_step_s:.1f} | {result.step_ms:.2f}"
        print(f"| {name} | {label} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gradfuse", type=lambda path: Path(path).absolute())
    parser.add_argument("mindspore", type=lambda path: Path(path).absolute())
    parser.add_argument("models", nargs="*", default=["bert", "resnet"])
    parser.add_argument("--rounds", type=int, default=3, help="how often each contestant runs")
    options = parser.parse_intermixed_args()
    print(
        "| Model | Compiler | Launches | To the first step, s | Step, ms |\n|---|---|--:|--:|--:|"
    )
    for name in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, options, Path(scratch))


if __name__ == "__main__":
    main()
