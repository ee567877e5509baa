#!/usr/bin/env python3
"""Times a training step in gradfuse, PyTorch eager, torch.compile and MindSpore's graph mode.

usage: cpu.py GRADFUSE [--big FOLDER] [--mindspore PYTHON] [--threads N] [--rounds N] [MODEL...]

A step is forward, cross-entropy, backward and SGD. In each round the contestants run in turn, each
in a process of its own with empty caches. Every figure is the median over the rounds.
FOLDER holds the full-size cases resnet50 and bert_base.
Needs torch, torchvision, transformers and safetensors.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

HERE = Path(__file__).resolve().parent
CASES = HERE.parents[1] / "testdata" / "cases"
SMALL_STEPS = {"mlp": 2000, "lenet": 500, "bert": 300, "resnet": 200}
FULL_STEPS = {"resnet50": 5, "bert_base": 3}
SQUARE = 2048
# With its threads bound to CPUs, as `gradfuse run` binds its own.
TORCH: list[str | Path] = ["env", "OMP_PROC_BIND=true", sys.executable, HERE / "torch_step.py"]


@dataclass
class Result:
    step_ms: float
    first_step_s: float
    peak_mib: float


Contestants = dict[str, Callable[[], Result]]


def medians(contestants: Contestants, rounds: int, scratch: Path) -> dict[str, Result]:
    """Alternate between the contestants, so that a drift in the machine's speed hits them alike."""
    runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            shutil.rmtree(scratch / "cache", ignore_errors=True)
            runs[name].append(astuple(run()))
    return {
        name: Result(*map(statistics.median, zip(*figures, strict=True)))
        for name, figures in runs.items()
    }


def measure(command: list[str | Path], threads: int, scratch: Path) -> tuple[str, float, float]:
    """Return the last line that the command prints, its seconds, and its peak memory in MiB."""
    environment = os.environ | {
        "OMP_NUM_THREADS": str(threads),
        "XDG_CACHE_HOME": str(scratch / "cache"),
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "cache" / "inductor"),
    }
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        lines = child.stdout.read().splitlines()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError(f"failed: {' '.join(map(str, command))}")
    return "".join(lines[-1:]), time.perf_counter() - start, usage.ru_maxrss / 1024


def time_gradfuse(
    gradfuse: Path, model: list[str | Path], inputs: Path, steps: int, threads: int, scratch: Path
) -> Result:
    build = [gradfuse, "compile", *model, "-o", scratch / "out", "--target=cpu", "--quiet"]
    run: list[str | Path] = [gradfuse, "run", scratch / "out", "--inputs", inputs]
    first = sum(measure(command, threads, scratch)[1] for command in (build, run))
    line, _, peak = measure([*run, f"--steps={steps}"], threads, scratch)
    return Result(float(line.removeprefix("step_ms:")), first, peak)


def time_framework(command: list[str | Path], threads: int, scratch: Path) -> Result:
    line, _, peak = measure(command, threads, scratch)
    step_ms, first_step_s = json.loads(line)
    return Result(step_ms, first_step_s, peak)


def product_flops(folder: Path) -> float:
    """Count the matrix products and convolutions of a compiled step by their definitions."""
    graph = json.loads((folder / "kernel_graph.json").read_text())
    shapes = {tensor["name"]: tensor["shape"] for tensor in graph["tensors"]}
    flops = 0.0
    for kernel in graph["kernels"]:
        if not kernel["op"].endswith("MatMul") and not kernel["op"].startswith("Conv"):
            continue
        a, b = (shapes[name] for name in kernel["inputs"][:2])
        c = shapes[kernel["outputs"][0]]
        if kernel["op"].endswith("MatMul"):
            flops += 2 * math.prod(c) * a[-2 if kernel["attrs"].get("transpose_a") else -1]
        else:
            y = c if kernel["op"] == "Conv2D" else a
            w = c if kernel["op"].endswith("Filter") else b
            flops += 2 * math.prod(y) * math.prod(w[1:])
    return flops


def best_rate(options: argparse.Namespace, scratch: Path) -> float:
    """Print what each library reaches on one large product, and return the top rate in GFLOP/s."""
    matrix = f"f32[{SQUARE},{SQUARE}]"
    model, inputs = scratch / "product.ir", scratch / "product.safetensors"
    model.write_text(f"graph @g(%a: {matrix}, %b: {matrix}) {{ %c = MatMul(%a, %b) return %c }}")
    values = np.random.default_rng(0).standard_normal((SQUARE, SQUARE), np.float32)
    save_file({"a": values, "b": values}, inputs)
    ours: list[str | Path] = [model, "--grad=none"]
    contestants: Contestants = {
        "gradfuse": partial(
            time_gradfuse, options.gradfuse, ours, inputs, 9, options.threads, scratch
        )
    }
    for library in ("mkl", "onednn"):
        command: list[str | Path] = [sys.executable, HERE / "torch_step.py", library, inputs, "9"]
        contestants[library] = partial(time_framework, command, options.threads, scratch)
    results = medians(contestants, options.rounds, scratch)
    rates = {name: 2e-6 * SQUARE**3 / result.step_ms for name, result in results.items()}
    print(f"GFLOP/s of a {SQUARE}^3 product:", *(f"{n} {r:.1f};" for n, r in rates.items()))
    return max(rates.values())


def training_task(case: Path, scratch: Path) -> tuple[list[str | Path], Path]:
    """Return the model with its flags, and a file of inputs and labels."""
    tensors = load_file(case / "inputs.safetensors")
    rows, classes = tensors.pop("out.sens").shape
    inputs = scratch / "inputs.safetensors"
    save_file(tensors | {"labels": np.arange(rows, dtype=np.int64) % classes}, inputs)
    flags = json.loads((case / "case.json").read_text())["flags"]
    flags += ["--loss=softmax-ce", "--optimizer=sgd", "--lr=0.001"]
    return [case / "model.onnx", *flags], inputs


def race(name: str, case: Path, options: argparse.Namespace, scratch: Path) -> dict[str, Result]:
    model, inputs = training_task(case, scratch)
    steps, threads = (SMALL_STEPS | FULL_STEPS)[name], options.threads
    contestants: Contestants = {
        "gradfuse": partial(time_gradfuse, options.gradfuse, model, inputs, steps, threads, scratch)
    }
    frameworks: dict[str, list[str | Path]] = {
        "eager": [*TORCH],
        "torch.compile": [*TORCH, "--compile"],
    }
    if options.mindspore:
        frameworks["MindSpore"] = [options.mindspore, HERE / "mindspore_step.py", "O0"]
    for framework, command in frameworks.items():
        command += [name, inputs, str(steps)]
        contestants[framework] = partial(time_framework, command, threads, scratch)
    return medians(contestants, options.rounds, scratch)


def report(name: str, results: dict[str, Result], floor_ms: float) -> float:
    """Print the figures, and return the speed-up over the faster PyTorch mode."""
    for contestant, result in results.items():
        print(
            f"{name:10} {contestant:14} {result.step_ms:10.3f} ms a step"
            f" {result.first_step_s:7.2f} s to the first {result.peak_mib:7.0f} MiB"
        )
    ours, compiled = results["gradfuse"], results["torch.compile"]
    rival = min(results["eager"], compiled, key=lambda result: result.step_ms)
    print(
        f"{name:10} step {rival.step_ms / ours.step_ms:.2f}x,"
        f" first step {compiled.first_step_s / ours.first_step_s:.1f}x,"
        f" memory {ours.peak_mib / rival.peak_mib:.0%}, floor {floor_ms:.3f} ms\n",
        flush=True,
    )
    return rival.step_ms / ours.step_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gradfuse", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--big", type=Path)
    parser.add_argument("--mindspore", help="a Python that has MindSpore and safetensors")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="how often each contestant runs")
    options = parser.parse_intermixed_args()
    cases = {name: CASES / name for name in SMALL_STEPS}
    cases |= {name: options.big / name for name in FULL_STEPS if options.big}
    if unknown := set(options.models) - set(cases):
        parser.error(f"no case named {', '.join(sorted(unknown))}; there are {', '.join(cases)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    with tempfile.TemporaryDirectory() as folder:
        rate = best_rate(options, Path(folder))
    gains = {}
    for name in options.models or cases:
        with tempfile.TemporaryDirectory() as folder:
            results = race(name, cases[name], options, Path(folder))
            gains[name] = report(name, results, 1e-6 * product_flops(Path(folder) / "out") / rate)
    if set(SMALL_STEPS) <= set(gains):
        mean = math.prod(gains[name] for name in SMALL_STEPS) ** (1 / len(SMALL_STEPS))
        print(f"geometric mean of the small cases: {mean:.2f}x")


if __name__ == "__main__":
    main()
