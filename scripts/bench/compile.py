#!/usr/bin/env python3
"""Time the compiler on full-size models beside `cp`, and count launches, bytes and conversions.

usage: compile.py GRADFUSE CASE...

`scripts/fixtures/onnx_cases.py DIR resnet50 bert_base` makes the cases. The exit status is 1
if a target is missed. The heap is measured by heaptrack, if that is installed.
"""

import itertools
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

RUNS = 9
MOST_EXTRA_SECONDS, MOST_HEAP_MB = 0.25, 150
TRAINING = ["--loss=softmax-ce", "--optimizer=momentum"]
TARGETS = ("ascend", "gpu", "cpu")


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def seconds_into_empty(folder: Path, *command: object) -> float:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    start = time.perf_counter()
    run(*command)
    return time.perf_counter() - start


def heap_mb(scratch: Path, *command: object) -> float | None:
    if not shutil.which("heaptrack"):
        return None
    run("heaptrack", "-o", scratch / "heap", *command)
    summary = run("heaptrack_print", "-p0", "-a0", "-T0", next(scratch.glob("heap.*")))
    (number, unit), *_ = re.findall(r"peak heap memory consumption: ([\d.]+)([KMG])", summary)
    return float(number) * {"K": 1e-3, "M": 1, "G": 1e3}[unit]


def time_compiles(gradfuse: str, cases: list[Path], scratch: Path) -> bool:
    print("| Model | Flags | Compile | `cp` | Beyond `cp` | Heap |\n|---|---|--:|--:|--:|--:|")
    out, met = scratch / "out", True
    for case in cases:
        for flags in ([], TRAINING, ["--target=gpu"], ["--target=cpu"]):
            command = [gradfuse, "compile", case / "model.onnx", "-o", out, *flags]
            copy = ["cp", *case.glob("model.onnx*"), out]
            pairs = [
                (seconds_into_empty(out, *copy), seconds_into_empty(out, *command))
                for _ in range(RUNS)
            ]
            copying, compiling = map(statistics.median, zip(*pairs, strict=True))
            heap = heap_mb(scratch, *command)
            met &= compiling - copying <= MOST_EXTRA_SECONDS and (heap or 0) < MOST_HEAP_MB
            times = [f"{each:.2f} s" for each in (compiling, copying, compiling - copying)]
            memory = "-" if heap is None else f"{heap:.0f} MB"
            print(f"| {' | '.join([case.name, ' '.join(flags) or 'none', *times, memory])} |")
    return met


def report_of(gradfuse: str, case: Path, scratch: Path, *flags: str) -> Any:
    run(gradfuse, "compile", case / "model.onnx", "-o", scratch / "out", "--dump-ir=none", *flags)
    return json.loads((scratch / "out" / "report.json").read_text())


def count_fusion(gradfuse: str, cases: list[Path], scratch: Path) -> None:
    print("\n| Model | Target | Codegen | Launches | Fused | Share | MB | Fused | Share |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|")
    for case in cases:
        for target, codegen in itertools.product(TARGETS, ("akg", "native")):
            if (target, codegen) == ("ascend", "native"):
                continue
            flags = ["--loss=softmax-ce", f"--target={target}", f"--codegen={codegen}"]
            report = report_of(gradfuse, case, scratch, *flags)
            before, after = report["before_fusion"], report["after_fusion"]
            cells = [case.name, target, codegen]
            for key, unit in (("memory_bound_launches", 1), ("memory_bound_bytes", 1e6)):
                cells += [
                    f"{before[key] / unit:,.0f}",
                    f"{after[key] / unit:,.0f}",
                    f"{after[key] / before[key]:.0%}",
                ]
            print(f"| {' | '.join(cells)} |")


def count_conversions(gradfuse: str, cases: list[Path], scratch: Path) -> None:
    print("\n| Model | TransData, greedy | MB | TransData, global | MB |\n|---|--:|--:|--:|--:|")
    for case in cases:
        cells = [case.name]
        for layout in ("greedy", "global"):
            report = report_of(gradfuse, case, scratch, *TRAINING, f"--layout={layout}")
            cells += [
                str(report["after_fusion"]["transdata"]),
                f"{report['converted_bytes'] / 1e6:,.0f}",
            ]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    gradfuse, cases = sys.argv[1], [Path(case) for case in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as scratch:
        met = time_compiles(gradfuse, cases, Path(scratch))
        count_fusion(gradfuse, cases, Path(scratch))
        count_conversions(gradfuse, cases, Path(scratch))
    sys.exit(0 if met else "A compile-time or heap target was missed.")


if __name__ == "__main__":
    main()
