#!/usr/bin/env python3
"""Times two ranks of one thread beside one rank, and beside PyTorch's DistributedDataParallel.

usage: ranks.py GRADFUSE FOLDER [--rounds N] [MODEL...]

FOLDER holds the full-size cases resnet50 and bert_base. The step is that of cpu.py, and each rank
has the case's batch. The contestants take turns, with a short run each. A step's time is that
between two lines of progress, so it includes all that a run does besides. The script then estimates
more machines from a profile of the two ranks. Needs mpirun, and what cpu.py needs.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cpu import HERE, training_task
from safetensors.numpy import load_file, save_file

STEPS = 4
MPIRUN = ["mpirun", "--bind-to", "core"]
GIGABITS = (1, 10, 100)
LATENCY_SECONDS = 50e-6

Command = list[str | Path]


def step_seconds(command: Command) -> float:
    """The median time between the command's lines of progress."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr is not None
        lines = [(line, time.perf_counter()) for line in process.stderr]
    if process.returncode != 0:
        raise RuntimeError("".join(line for line, _ in lines))
    moments = [moment for line, moment in lines if line.startswith("step ")]
    return float(np.median(np.diff(moments)))


def estimate(folder: Path, machines: int, gigabits: float, speed: float) -> float:
    """The share of the time that a machine computes, if it is `speed` times as fast as one thread.

    The buckets take turns on a ring, each from the moment at which the profile starts it. The time
    that the two ranks spent in MPI stays, as the cost of copying and adding.
    """
    graph = json.loads((folder / "kernel_graph.json").read_text())
    seconds = json.loads((folder / "kernel_profile.json").read_text())["seconds"]
    size = {tensor["name"]: tensor["bytes"] for tensor in graph["tensors"]}
    now = computing = cable_is_free = 0.0
    arrival: dict[str, float] = {}
    for kernel, own in zip(graph["kernels"], seconds, strict=True):
        now = max([now, *(arrival.get(name, 0) for name in kernel["inputs"])])
        if kernel["op"] == "AllReduce":
            bits = 8 * sum(size[name] for name in kernel["outputs"])
            hop = LATENCY_SECONDS + bits / machines / (gigabits * 1e9)
            cable_is_free = max(cable_is_free, now) + 2 * (machines - 1) * hop
            arrival |= dict.fromkeys(kernel["outputs"], cable_is_free)
            now += own / speed
        elif kernel["op"] != "Broadcast":
            now += own / speed
            computing += own / speed
    return computing / now


def report_estimates(folder: Path) -> None:
    graph = json.loads((folder / "kernel_graph.json").read_text())
    seconds = json.loads((folder / "kernel_profile.json").read_text())["seconds"]
    sums = [s for k, s in zip(graph["kernels"], seconds, strict=True) if k["op"] == "AllReduce"]
    print(f"  {len(sums)} exchanges take {sum(sums):.3f} s of a profiled {sum(seconds):.3f} s")
    for speed in 1, 16:
        for machines in 8, 64:
            shares = (f"{estimate(folder, machines, rate, speed):.0%}" for rate in GIGABITS)
            print(f"  estimate, {machines} machines of {speed}x at {GIGABITS} Gbit/s:", *shares)


def race(name: str, options: argparse.Namespace, scratch: Path) -> None:
    model, inputs = training_task(options.folder / name, scratch)
    one_batch = load_file(inputs)
    both = scratch / "both.safetensors"
    save_file({key: np.concatenate([x, x[::-1]]) for key, x in one_batch.items()}, both)
    build = [options.gradfuse, "compile", *model, "--target=cpu", "--quiet", "-o"]
    subprocess.run([*build, scratch / "one"], check=True)
    subprocess.run([*build, scratch / "two", "--data-parallel"], check=True)
    run: Command = [options.gradfuse, "run", f"--steps={STEPS}", "--inputs"]
    alone: Command = [*run, inputs, scratch / "one"]
    together: Command = [*MPIRUN, "-n", "2", *run, both, scratch / "two"]
    ddp: Command = [*MPIRUN, "-n", "2", sys.executable, HERE / "torch_step.py", "--ddp"]
    contestants: dict[str, tuple[int, Command]] = {
        "one rank": (1, alone),
        "two ranks": (2, together),
        "two runs that exchange nothing": (
            2,
            [*MPIRUN, "-n", "1", *alone, ":", "-n", "1", *alone, "--quiet"],
        ),
        "DDP": (2, [*ddp, name, inputs, str(STEPS)]),
        "DDP with torch.compile": (2, [*ddp, "--compile", name, inputs, str(STEPS)]),
    }
    times: dict[str, list[float]] = {each: [] for each in contestants}
    for _ in range(options.rounds):
        for each, (_, command) in contestants.items():
            times[each].append(step_seconds(command))
    batch = len(one_batch["labels"])
    rates = {k: contestants[k][0] * batch / statistics.median(v) for k, v in times.items()}
    print(name)
    for each, rate in rates.items():
        print(
            f"  {each:32} {rate:6.2f} rows/s {rate / rates['one rank'] / 2:5.0%} of twice one rank"
        )
    step_seconds([*together, "--profile"])
    report_estimates(scratch / "two")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gradfuse", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=["resnet50", "bert_base"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    for name in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            race(name, options, Path(scratch))


if __name__ == "__main__":
    main()
