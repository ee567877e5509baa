#!/usr/bin/env python3
"""Times a training step in gradfuse, PyTorch eager, torch.compile and MindSpore's graph mode.

usage: cpu.py GRADFUSE [--big FOLDER] [--onednn PREFIX]... [--mindspore PYTHON] [--threads N]
              [--rounds N] [MODEL...]

A step is forward, cross-entropy, backward and SGD, in float32 and in bfloat16. PyTorch gets
channels last and autocast. Its bfloat16 is left out on a CPU without such instructions.

Each contestant has a process of its own, and they take turns: a small model makes a whole run in
each turn, and a full-size one a single step. The first turn starts with empty caches, and gives the
time to the first step. Every other figure is the median over the turns.
FOLDER holds the full-size cases resnet50, bert_base and gpt2_124m.
Needs torch, torchvision, transformers and safetensors.
"""

import argparse
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

HERE = Path(__file__).resolve().parent
CASES = HERE.parents[1] / "testdata" / "cases"
SMALL_STEPS = {"mlp": 2000, "lenet": 500, "bert": 300, "resnet": 200}
FULL_SIZE = ("resnet50", "bert_base", "gpt2_124m")
# `gradfuse run` reports every step of a run that is no longer than this.
MOST_TURNS = 20
PRECISIONS = ("fp32", "bf16")
SQUARE = 2048
# With its threads bound to CPUs, as `gradfuse run` binds its own.
TORCH: list[str | Path] = ["env", "OMP_PROC_BIND=true", sys.executable, HERE / "torch_step.py"]
HAS_BF16 = "bf16" in Path("/proc/cpuinfo").read_text()


@dataclass
class Result:
    step_ms: float
    first_step_s: float
    peak_mib: float


Contestants = dict[str, Callable[[], Result]]


def medians(contestants: Contestants, rounds: int) -> dict[str, Result]:
    """Alternate between the contestants, so that a drift in the machine's speed hits them alike."""
    runs: dict[str, list[Result]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            runs[name].append(run())
    return {
        name: Result(
            statistics.median(result.step_ms for result in results),
            results[0].first_step_s,
            statistics.median(result.peak_mib for result in results),
        )
        for name, results in runs.items()
    }


def environment_for(threads: int, scratch: Path) -> dict[str, str]:
    return os.environ | {
        "OMP_NUM_THREADS": str(threads),
        "XDG_CACHE_HOME": str(scratch / "cache"),
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "cache" / "inductor"),
    }


class Stepper:
    """Keeps a process stopped, except for one step in each call.

    A shared machine's speed drifts less within such a turn than within a whole run. The process
    must print a line that starts with "step " to stderr after each step.
    """

    def __init__(
        self, commands: list[list[str | Path]], threads: int, scratch: Path, stack: ExitStack
    ) -> None:
        start = time.perf_counter()
        for command in commands[:-1]:
            measure(command, threads, scratch)
        self.process = subprocess.Popen(
            commands[-1], env=environment_for(threads, scratch), stderr=subprocess.PIPE, text=True
        )
        stack.enter_context(self.process)
        stack.callback(self.process.kill)
        self.finish_step()
        self.first_step_s = time.perf_counter() - start

    def finish_step(self) -> None:
        assert self.process.stderr is not None
        for line in self.process.stderr:
            if line.startswith("step "):
                self.process.send_signal(signal.SIGSTOP)
                return
            sys.stderr.write(line)
        raise RuntimeError(f"ended early: {self.process.args!r}")

    def __call__(self) -> Result:
        start = time.perf_counter()
        self.process.send_signal(signal.SIGCONT)
        self.finish_step()
        step_ms = 1e3 * (time.perf_counter() - start)
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return Result(step_ms, self.first_step_s, int(status.split("VmHWM:")[1].split()[0]) / 1024)


def measure(command: list[str | Path], threads: int, scratch: Path) -> tuple[str, float, float]:
    """Return the last line that the command prints, its seconds, and its peak memory in MiB."""
    environment = environment_for(threads, scratch)
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        lines = child.stdout.read().splitlines()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError(f"failed: {' '.join(map(str, command))}")
    return "".join(lines[-1:]), time.perf_counter() - start, usage.ru_maxrss / 1024


def gradfuse_commands(
    gradfuse: Path, model: list[str | Path], inputs: Path, scratch: Path, onednn: Path | None
) -> tuple[list[str | Path], list[str | Path]]:
    build = [gradfuse, "compile", *model, "-o", scratch / "out", "--target=cpu", "--quiet"]
    run: list[str | Path] = [gradfuse, "run", scratch / "out", "--inputs", inputs]
    if onednn:
        build.append("--library=onednn")
        folders = {"CPATH": "include", "LIBRARY_PATH": "lib", "LD_LIBRARY_PATH": "lib"}
        run = ["env", *(f"{name}={onednn / folder}" for name, folder in folders.items()), *run]
    return build, run


def time_gradfuse(
    gradfuse: Path,
    model: list[str | Path],
    inputs: Path,
    steps: int,
    threads: int,
    scratch: Path,
    onednn: Path | None = None,
) -> Result:
    """`scratch` is this contestant's own folder, so that it shares no cache with another."""
    build, run = gradfuse_commands(gradfuse, model, inputs, scratch, onednn)
    first = math.nan
    if not (scratch / "out").exists():
        first = sum(measure(command, threads, scratch)[1] for command in (build, run))
    line, _, peak = measure([*run, f"--steps={steps}"], threads, scratch)
    return Result(float(line.removeprefix("step_ms:")), first, peak)


def time_framework(command: list[str | Path], threads: int, scratch: Path) -> Result:
    line, _, peak = measure(command, threads, scratch)
    step_ms, first_step_s = json.loads(line)
    return Result(step_ms, first_step_s, peak)


def product_flops(gradfuse: Path, model: list[str | Path], folder: Path) -> float:
    """Count the step's matrix products and convolutions by their definitions, masked parts too."""
    apart = ["--target=gpu", "--codegen=akg", "-O0", "--quiet"]
    subprocess.run([gradfuse, "compile", *model, "-o", folder, *apart], check=True)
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


def best_rate(options: argparse.Namespace, precision: str, scratch: Path) -> float:
    """Print what each library reaches on one large product, and return the top rate in GFLOP/s."""
    matrix = f"f32[{SQUARE},{SQUARE}]"
    model, inputs = scratch / "product.ir", scratch / "product.safetensors"
    model.write_text(f"graph @g(%a: {matrix}, %b: {matrix}) {{ %c = MatMul(%a, %b) return %c }}")
    values = np.random.default_rng(0).standard_normal((SQUARE, SQUARE), np.float32)
    save_file({"a": values, "b": values}, inputs)
    ours: list[str | Path] = [model, "--grad=none", f"--precision={precision}"]
    contestants: Contestants = {
        "gradfuse": partial(
            time_gradfuse, options.gradfuse, ours, inputs, 9, options.threads, scratch
        )
    }
    for library in ("mkl", "onednn") if precision == "fp32" or HAS_BF16 else ():
        command: list[str | Path] = [*TORCH, f"--{precision}", library, inputs, "9"]
        contestants[library] = partial(time_framework, command, options.threads, scratch)
    results = medians(contestants, options.rounds)
    rates = {name: 2e-6 * SQUARE**3 / result.step_ms for name, result in results.items()}
    print(
        f"GFLOP/s of a {SQUARE}^3 product in {precision}:",
        *(f"{name} {rate:.1f};" for name, rate in rates.items()),
    )
    return max(rates.values())


def training_task(case: Path, scratch: Path) -> tuple[list[str | Path], Path]:
    """Return the model with its flags, and a file of inputs and labels."""
    tensors = load_file(case / "inputs.safetensors")
    *rows, classes = tensors.pop("out.sens").shape
    labels = np.arange(math.prod(rows), dtype=np.int64).reshape(rows) % classes
    inputs = scratch / "inputs.safetensors"
    save_file(tensors | {"labels": labels}, inputs)
    flags = json.loads((case / "case.json").read_text())["flags"]
    flags += ["--loss=softmax-ce", "--optimizer=sgd", "--lr=0.001"]
    return [case / "model.onnx", *flags], inputs


def contestants_of(
    name: str, case: Path, precision: str, options: argparse.Namespace, stack: ExitStack
) -> Contestants:
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    model, inputs = training_task(case, scratch)
    model.append(f"--precision={precision}")
    steps, threads = SMALL_STEPS.get(name, MOST_TURNS), options.threads

    def ours(folder: Path, onednn: Path | None) -> Callable[[], Result]:
        if name in SMALL_STEPS:
            return partial(
                time_gradfuse, options.gradfuse, model, inputs, steps, threads, folder, onednn
            )
        build, run = gradfuse_commands(options.gradfuse, model, inputs, folder, onednn)
        return Stepper([build, [*run, f"--steps={steps}"]], threads, folder, stack)

    def theirs(*command: str | Path) -> Callable[[], Result]:
        words = [*command, name, inputs, str(steps)]
        if name in SMALL_STEPS:
            return partial(time_framework, words, threads, scratch)
        return Stepper([words], threads, scratch, stack)

    contestants = {"gradfuse": ours(scratch, None)}
    if precision == "bf16" and not HAS_BF16:
        return contestants
    for number, prefix in enumerate(options.onednn):
        contestants[f"oneDNN in {prefix}"] = ours(scratch / str(number), prefix)
    contestants["eager"] = theirs(*TORCH, f"--{precision}")
    contestants["torch.compile"] = theirs(*TORCH, f"--{precision}", "--compile")
    if options.mindspore and precision == "fp32":
        contestants["MindSpore"] = theirs(options.mindspore, HERE / "mindspore_step.py", "O0")
    return contestants


def report(title: str, results: dict[str, Result], floor_ms: float) -> None:
    for contestant, result in results.items():
        print(
            f"{title:15} {contestant:20} {result.step_ms:10.3f} ms a step"
            f" {result.first_step_s:7.2f} s to the first {result.peak_mib:7.0f} MiB"
        )
    summary = f"floor {floor_ms:.3f} ms"
    if "eager" in results:
        ours, compiled = results["gradfuse"], results["torch.compile"]
        rival = min(results["eager"], compiled, key=lambda result: result.step_ms)
        summary += (
            f", step {rival.step_ms / ours.step_ms:.2f}x,"
            f" first step {compiled.first_step_s / ours.first_step_s:.1f}x,"
            f" memory {ours.peak_mib / rival.peak_mib:.0%}"
        )
    print(f"{title:15} {summary}\n", flush=True)


def race(
    name: str, case: Path, rates: dict[str, float], options: argparse.Namespace, scratch: Path
) -> None:
    """Both precisions take turns too, so that their times can be compared."""
    with ExitStack() as stack:
        teams = {p: contestants_of(name, case, p, options, stack) for p in PRECISIONS}
        everyone = {f"{p} {each}": run for p, team in teams.items() for each, run in team.items()}
        results = medians(everyone, options.rounds)
    model, _ = training_task(case, scratch)
    flops = product_flops(options.gradfuse, model, scratch / "apart")
    for precision, team in teams.items():
        own = {each: results[f"{precision} {each}"] for each in team}
        report(f"{name} {precision}", own, 1e-6 * flops / rates[precision])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gradfuse", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--big", type=Path)
    parser.add_argument(
        "--onednn", type=Path, action="append", default=[], help="where a oneDNN is installed"
    )
    parser.add_argument("--mindspore", help="a Python that has MindSpore and safetensors")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--rounds", type=int, choices=range(1, MOST_TURNS - 1), default=7, metavar="N"
    )
    options = parser.parse_intermixed_args()
    cases = {name: CASES / name for name in SMALL_STEPS}
    cases |= {name: options.big / name for name in FULL_SIZE if options.big}
    if unknown := set(options.models) - set(cases):
        parser.error(f"no case named {', '.join(sorted(unknown))}; there are {', '.join(cases)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    rates = {}
    for precision in PRECISIONS:
        with tempfile.TemporaryDirectory() as folder:
            rates[precision] = best_rate(options, precision, Path(folder))
    for name in options.models or cases:
        with tempfile.TemporaryDirectory() as folder:
            race(name, cases[name], rates, options, Path(folder))


if __name__ == "__main__":
    main()
