#!/usr/bin/env python3
"""Times a training step of GPT-2 124M at 1 x 1024 on cpu, with and without --memory-budget.

usage: memory_budget.py GRADFUSE [--optimizer KIND] [--precision KIND] [--threads N] [--rounds N]

The budgets are half and a third of the arena, and the least one. The runs take turns, a step at a
time, and each time is the median over the turns. Needs torch, transformers and safetensors.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from cpu import MOST_TURNS, Contestants, Stepper, medians
from safetensors.torch import save_file
from torch_gpu import Logits

MIB = 1 << 20


def export(scratch: Path) -> None:
    tokens = torch.randint(50257, (1, 1024))
    save_file({"x": tokens, "labels": tokens.clone()}, scratch / "inputs.safetensors")
    torch.export.save(torch.export.export(Logits("gpt2_124m"), (tokens,)), scratch / "model.pt2")


def compile_step(options: argparse.Namespace, folder: Path, *flags: str) -> dict[str, Any] | str:
    """Return report.json, or the least budget if this one cannot be met."""
    command = [options.gradfuse, "compile", folder.parent / "model.pt2", "-o", folder, *flags]
    command += ["--target=cpu", "--loss=next-token", "--loss-only", "--lr=1e-5", "--quiet"]
    command += [f"--optimizer={options.optimizer}", f"--precision={options.precision}"]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    if least := re.search(r"the least that works is (\S+)", done.stderr):
        return least[1]
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    report: dict[str, Any] = json.loads((folder / "report.json").read_text())
    return report


def compile_all(options: argparse.Namespace, scratch: Path) -> dict[str, dict[str, Any]]:
    whole = compile_step(options, scratch / "whole")
    least = compile_step(options, scratch / "least", "--memory-budget=0")
    assert isinstance(whole, dict) and isinstance(least, str)
    flags = {
        "half": f"--memory-budget={whole['arena_bytes'] // 2}",
        "third": f"--memory-budget={whole['arena_bytes'] // 3}",
        "least": least,
    }
    reports = {"whole": whole}
    for name, flag in flags.items():
        report = compile_step(options, scratch / name, flag)
        if isinstance(report, dict):
            reports[name] = report
        else:
            print(f"{name}: cannot be met")
    return reports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gradfuse", type=Path)
    parser.add_argument("--optimizer", default="sgd")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--rounds", type=int, choices=range(1, MOST_TURNS - 1), default=5, metavar="N"
    )
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        export(scratch)
        reports = compile_all(options, scratch)
        contestants: Contestants = {}
        for name in reports:
            run = [options.gradfuse, "run", scratch / name, f"--steps={MOST_TURNS}"]
            run += ["--inputs", scratch / "inputs.safetensors"]
            contestants[name] = Stepper([run], options.threads, scratch, stack)
        results = medians(contestants, options.rounds)
    print("budget  arena MiB  total MiB  peak RSS MiB  ms a step  more time  estimate")
    for name, report in reports.items():
        result, estimate = results[name], report.get("recomputation", {}).get("added_time_percent")
        print(
            f"{name:6} {report['arena_bytes'] / MIB:10.1f} {report['total_bytes'] / MIB:10.1f}"
            f" {result.peak_mib:13.1f} {result.step_ms:10.0f}"
            f" {result.step_ms / results['whole'].step_ms - 1:10.0%} {estimate or 0:8}%"
        )


if __name__ == "__main__":
    main()
