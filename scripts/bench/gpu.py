#!/usr/bin/env python3
"""Times a training step on a GPU in gradfuse, PyTorch eager and torch.compile with CUDA graphs.

usage: gpu.py GRADFUSE [--rounds N] [--rehearse] [MODEL...]

A step is forward, cross-entropy, backward and SGD, in bfloat16. PyTorch gets autocast, channels
last, cuDNN's own benchmark, the fused optimizer, and inputs that are on the device already.

Each contestant starts with empty caches, which gives the time to its first step. The small models
start side by side. Then the contestants take turns, and each step time is the median of the turns.
Memory is the device's that a process frees by ending. All start from the same weights, and the
script fails if gradfuse's loss does not move as eager's does.

--rehearse runs one small model with PyTorch on the CPU, for a gradfuse that has no GPU either.
Needs torch, torchvision, transformers and safetensors.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

TORCH = [sys.executable, str(Path(__file__).resolve().parent / "torch_gpu.py")]
SMALL = ("mlp", "lenet", "bert", "resnet")
FULL_SIZE = ("bert_base", "resnet50", "gpt2_124m")
FLAGS = ["--target=gpu", "--codegen=native", "--precision=bf16", "--loss=softmax-ce", "--loss-only"]
FLAGS += ["--optimizer=sgd", "--lr=0.001", "--quiet"]
FIRST_STEPS = 10


def mebibytes_freed_by_ending(process: subprocess.Popen[str]) -> int:
    """In a container, nvidia-smi may not know the process itself."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    before = int(subprocess.check_output(query))
    process.kill()
    process.wait()
    time.sleep(0.5)
    return before - int(subprocess.check_output(query))


def environment_in(folder: Path) -> dict[str, str]:
    caches = ("XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
    return os.environ | {name: str(folder / name) for name in caches}


class Gradfuse:
    def __init__(self, program: Path, folder: Path) -> None:
        inputs = folder / "inputs.safetensors"
        self.command: list[str | Path] = [program, "run", folder / "out", "--inputs", inputs]
        self.environment = environment_in(folder / "gradfuse")
        start = time.perf_counter()
        subprocess.run(
            [program, "compile", folder / "model.pt2", "-o", folder / "out", *FLAGS], check=True
        )
        first_loss = self.run(1)[0]
        self.first_step_s = time.perf_counter() - start
        self.losses = [first_loss, self.run(FIRST_STEPS)[0]]

    def start(self, steps: int) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [*self.command, f"--steps={steps}"],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, steps: int) -> tuple[float, float]:
        """Return the last loss, and the milliseconds of a step."""
        process = self.start(steps)
        text = process.communicate()[0]
        if process.returncode != 0 or "reference engine" in text:
            sys.exit(text)
        return float(re.findall(r"loss +(\S+)", text)[-1]), float(
            re.findall(r"step_ms: (\S+)", text)[0]
        )

    def step_ms(self, steps: int) -> float:
        return self.run(steps)[1]

    def mebibytes(self) -> int:
        """Its memory is all there once it reports a step."""
        with self.start(10**6) as process:
            assert process.stdout is not None
            next(line for line in process.stdout if line.startswith("step "))
            return mebibytes_freed_by_ending(process)


class PyTorch:
    def __init__(self, mode: str, folder: Path, device: str, stack: ExitStack) -> None:
        self.process = subprocess.Popen(
            [*TORCH, mode, folder.name, folder, device],
            env=environment_in(folder / mode),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        stack.enter_context(self.process)
        self.first_step_s, *self.losses = json.loads(self.answer())

    def answer(self) -> str:
        assert self.process.stdout is not None
        return self.process.stdout.readline() or sys.exit(f"failed: {self.process.args!r}")

    def step_ms(self, steps: int) -> float:
        print(steps, file=self.process.stdin, flush=True)
        return float(self.answer())

    def mebibytes(self) -> int:
        return mebibytes_freed_by_ending(self.process)


def race(name: str, team: dict[str, Gradfuse | PyTorch], options: argparse.Namespace) -> bool:
    """Print the figures, and return whether gradfuse trains as PyTorch does."""
    steps = 3 if options.rehearse else 300 if name in SMALL else 30
    turns = [
        {who: each.step_ms(steps) for who, each in team.items()} for _ in range(options.rounds)
    ]
    step_ms = {who: statistics.median(turn[who] for turn in turns) for who in team}
    memory = {who: 1 if options.rehearse else each.mebibytes() for who, each in team.items()}
    for who, each in team.items():
        print(
            f"{name:10} {who:9} {step_ms[who]:8.3f} ms a step"
            f" {each.first_step_s:6.1f} s to the first {memory[who]:6} MiB"
            f"   loss {each.losses[0]:.4f} to {each.losses[1]:.4f}"
        )
    rival = min("eager", "compile", key=step_ms.__getitem__)
    print(
        f"{name:10} beside {rival}: step {step_ms[rival] / step_ms['gradfuse']:.2f}x,"
        f" first step {team['compile'].first_step_s / team['gradfuse'].first_step_s:.1f}x,"
        f" memory {memory['gradfuse'] / max(memory[rival], 1):.0%}\n",
        flush=True,
    )
    (start, end), (own_start, own_end) = team["eager"].losses, team["gradfuse"].losses
    rounding = start / 128
    return (
        abs(own_start - start) <= rounding and abs(own_end - end) <= rounding + abs(end - start) / 5
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gradfuse", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(SMALL + FULL_SIZE))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_intermixed_args()
    names = options.models or (SMALL[:1] if options.rehearse else SMALL + FULL_SIZE)
    device = "cpu" if options.rehearse else "cuda"
    groups = [[name for name in names if name in SMALL]]
    groups += [[name] for name in names if name not in SMALL]
    astray = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(16) as pool:
        folders = {name: Path(scratch) / name for name in names}

        def export(name: str) -> None:
            folders[name].mkdir()
            subprocess.run([*TORCH, "export", name, folders[name], device], check=True)

        list(pool.map(export, names))
        for group in groups:
            with ExitStack() as stack:
                ours = list(pool.map(lambda name: Gradfuse(options.gradfuse, folders[name]), group))
                theirs = {
                    (name, mode): pool.submit(PyTorch, mode, folders[name], device, stack)
                    for name in group
                    for mode in ("eager", "compile")
                }
                ready = {key: future.result() for key, future in theirs.items()}
                for name, own in zip(group, ours, strict=True):
                    team: dict[str, Gradfuse | PyTorch] = {"gradfuse": own}
                    team |= {mode: ready[name, mode] for mode in ("eager", "compile")}
                    if not race(name, team, options):
                        astray.append(name)
    if astray:
        sys.exit(f"the loss does not follow PyTorch's: {', '.join(astray)}")


if __name__ == "__main__":
    main()
