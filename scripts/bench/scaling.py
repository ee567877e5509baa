#!/usr/bin/env python3
"""Compile ever larger graphs to training steps on a 1 MB stack, and check that the cost is linear.

usage: scaling.py GRADFUSE [--target=NAME]... [--divide=N] [--repeat=N]

Ten times the nodes may cost 13 times the time and the memory, and 100,000 forward nodes 5 s. The
exit status is 1 if a compilation fails or passes a limit. --divide shrinks the graphs, for a quick
look. Needs no Python package.
"""

import argparse
import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "test" / "python"))
from large_graphs import Builder, chain, diamonds, layers, terms, users, write_model  # noqa: E402

STACK_BYTES = 1 << 20
MOST_GROWTH = 13
TIMED_NODES, MOST_SECONDS = 100_000, 5

SERIES: dict[Builder, list[int]] = {
    chain: [10_000, 100_000, 1_000_000],
    layers: [10_000, 100_000],
    users: [10_000, 100_000],
    terms: [10_000, 100_000],
    diamonds: [200, 2_000, 20_000],
}


@dataclass
class Cost:
    seconds: float
    megabytes: float


def measure(command: list[str], output: Path) -> Cost:
    shutil.rmtree(output, ignore_errors=True)
    start = time.perf_counter()
    process = subprocess.Popen(
        [*command, "-o", str(output)],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES)),
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} ended with {os.waitstatus_to_exitcode(status)}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def report(label: str, count: int, cost: Cost, smaller: Cost | None) -> bool:
    """Prints a row, and returns whether it is within the limits."""
    growth = [cost.seconds / smaller.seconds, cost.megabytes / smaller.megabytes] if smaller else []
    good = all(ratio <= MOST_GROWTH for ratio in growth)
    good &= count > TIMED_NODES or cost.seconds <= MOST_SECONDS
    ratios = "".join(f"{ratio:9.1f}x" for ratio in growth)
    figures = f"{count:10,}{cost.seconds:9.2f}{cost.megabytes:8.0f}{ratios}"
    print(f"{label:17}{figures}{'' if good else '  over the limit'}", flush=True)
    return good


def run_series(build: Builder, options: argparse.Namespace, folder: Path) -> bool:
    good = True
    model = folder / "model.onnx"
    smaller: dict[str, Cost] = {}
    for full_count in SERIES[build]:
        count = max(1, full_count // options.divide)
        # In a process of its own, since a child's peak memory starts at its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write_model, (model, build, count))
        for target in options.target or ["ascend", "gpu", "cpu"]:
            command = [options.gradfuse, "compile", str(model), f"--target={target}"]
            command.append("--optimizer=momentum")
            repeats = options.repeat if count <= TIMED_NODES else 1
            costs = [measure(command, folder / "out") for _ in range(repeats)]
            cost = Cost(
                median(run.seconds for run in costs), median(run.megabytes for run in costs)
            )
            good &= report(f"{build.__name__} {target}", count, cost, smaller.get(target))
            smaller[target] = cost
    return good


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gradfuse")
    parser.add_argument("--target", action="append", help="by default all three")
    parser.add_argument("--divide", type=int, default=1, help="shrinks the graphs by this factor")
    parser.add_argument("--repeat", type=int, default=1, help="takes the median of so many runs")
    options = parser.parse_args()
    print(f"{'graph':17}{'size':>10}{'seconds':>9}{'MiB':>8}{'time':>10}{'memory':>10}")
    with tempfile.TemporaryDirectory() as folder:
        results = [run_series(build, options, Path(folder)) for build in SERIES]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
