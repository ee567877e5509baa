#!/usr/bin/env python3
"""Times LoRA on a language model over rows of mixed length, beside transformers with PEFT.

usage: lora.py GRADFUSE WORK_DIR [--model NAME] [--precision fp32|bf16]... [--batches N]
               [--threads N] [--rounds N] [-- COMPILE_FLAG...]

Every linear layer but the last gets an adapter. A run makes two epochs, and the second is timed,
so that loading and compiling count for nobody. Tokens are counted without padding. Peak memory is
the resident set of the training process. The runs alternate, and each figure is their median.

PEFT runs twice, with each batch padded to its longest row: on shuffled rows, which is the default
of transformers, and on rows grouped by length, as gradfuse's --trim groups them. In bf16 both sides
hold the frozen weights in bfloat16. WORK_DIR keeps the exported model for the next call.
Needs torch, transformers, peft and safetensors.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from cpu import HAS_BF16, HERE, environment_for
from lora_job import ACCUMULATE, ALPHA, CLIP_NORM, EPOCHS, RANK, RATE, ROWS, WARMUP
from safetensors.numpy import save_file

EXPORT = HERE.parents[1] / "examples" / "fine_tuning" / "export_chat_model.py"
DTYPES = {"fp32": "float32", "bf16": "bfloat16"}
LENGTHS = (48, 64, 80, 96, 128, 160, 192, 256)
Command = list[str | Path]


def write_data(path: Path, rows: int) -> int:
    """Return the number of real tokens. Lengths are log-normal, as those of chats roughly are."""
    random = np.random.default_rng(0)
    lengths = random.lognormal(np.log(96), 0.5, (rows, 1)).astype(np.int64).clip(16, LENGTHS[-1])
    mask = (np.arange(LENGTHS[-1]) < lengths).astype(np.int64)
    ids = random.integers(100, 10_000, mask.shape) * mask
    save_file({"input_ids": ids, "attention_mask": mask, "labels": np.where(mask, ids, -100)}, path)
    return int(lengths.sum())


def prepare_gradfuse(options: argparse.Namespace, precision: str, data: Path) -> Command:
    """Export and compile the model, and return the command that trains it."""
    model = options.work / f"{Path(options.model).name}-{precision}.pt2"
    if not model.exists():
        export: Command = [sys.executable, EXPORT, options.model, str(ROWS), model]
        subprocess.run([*export, DTYPES[precision]], check=True)
    folder = options.work / precision
    flags = [
        "--target=cpu", f"--precision={precision}", f"--dim=length:{','.join(map(str, LENGTHS))}",
        "--lora=*_proj", f"--lora-rank={RANK}", f"--lora-alpha={ALPHA}", "--loss=next-token",
        "--loss-only", "--optimizer=adamw", f"--lr={RATE}", f"--clip-norm={CLIP_NORM}",
        f"--accumulate={ACCUMULATE}", *options.compile_flags,
    ]  # fmt: skip
    subprocess.run([options.gradfuse, "compile", model, "-o", folder, *flags], check=True)
    run = [options.gradfuse, "run", folder, "--inputs", data, "--trim=attention_mask", "--shuffle"]
    # This fills the cache, so that the C compiler's memory is in no later peak.
    environment = environment_for(options.threads, options.work)
    subprocess.run([*run, "--steps=1"], env=environment, check=True, stdout=subprocess.DEVNULL)
    return [*run, f"--epochs={EPOCHS}", "--lr-schedule=cosine", f"--warmup={WARMUP}"]


def time_last_epoch(command: Command, options: argparse.Namespace) -> tuple[float, float]:
    """Return its seconds, and the process's peak memory in MiB."""
    environment = environment_for(options.threads, options.work) | {"OMP_PROC_BIND": "true"}
    ends, other_lines = {}, []
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stderr is not None
        for line in child.stderr:
            if line.startswith("step "):
                ends[int(line.removeprefix("step ").split("/")[0])] = time.perf_counter()
            else:
                other_lines.append(line)
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError(f"failed: {' '.join(map(str, command))}\n{''.join(other_lines)}")
    last = EPOCHS * options.batches
    return ends[last] - ends[last - options.batches], usage.ru_maxrss / 1024


def race(options: argparse.Namespace, precision: str) -> None:
    data = options.work / "rows.safetensors"
    tokens = write_data(data, options.batches * ROWS)
    peft: Command = [sys.executable, HERE / "peft_job.py", options.model, data, DTYPES[precision]]
    commands = {"gradfuse": prepare_gradfuse(options, precision, data)}
    commands |= {f"PEFT, {order}": [*peft, order] for order in ("shuffled", "grouped")}
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for _ in range(options.rounds):
        for name, command in commands.items():
            runs[name].append(time_last_epoch(command, options))
    rates = {name: sorted(tokens / seconds for seconds, _ in own) for name, own in runs.items()}
    peaks = {name: statistics.median(peak for _, peak in own) for name, own in runs.items()}
    for name, own in rates.items():
        rate = statistics.median(own)
        line = f"{precision} {name:15} {rate:6.0f} tokens/s ({own[0]:.0f} to {own[-1]:.0f})"
        line += f" {peaks[name]:6.0f} MiB"
        if name != "gradfuse":
            line += f"; gradfuse has {statistics.median(rates['gradfuse']) / rate:.2f}x the speed"
            line += f" in {peaks['gradfuse'] / peaks[name]:.0%} of the memory"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gradfuse", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("compile_flags", nargs="*", help="more flags for gradfuse, after --")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--precision", choices=DTYPES, action="append")
    # `gradfuse run` reports every twentieth of a run, which must include the end of an epoch.
    parser.add_argument("--batches", type=int, choices=(4, 8, 20, 40, 100), default=20)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    options.gradfuse, options.work = options.gradfuse.resolve(), options.work.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    for precision in options.precision or (DTYPES if HAS_BF16 else ["fp32"]):
        race(options, precision)


if __name__ == "__main__":
    main()
