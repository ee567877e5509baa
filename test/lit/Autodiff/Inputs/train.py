"""Trains testdata/training for five steps in each of its runs, and compares with PyTorch's weights.

usage: train.py FIXTURES SCRATCH [COMPILE_FLAG...]
"""

import json
import sys
from pathlib import Path

import tensors
from running import gradfuse, work_in

TOLERANCE = 1e-4
BATCH = 6
fixtures, scratch = Path(sys.argv[1]), Path(sys.argv[2])


def train(data, checkpoint, *flags):
    gradfuse(
        "run", "step", "--inputs", data, "--outputs", "out", "--save-weights", checkpoint, *flags
    )
    return tensors.load(checkpoint)


def check(run, flags, expected):
    gradfuse("compile", fixtures / "model.onnx", "-o", "step", "--dump-ir=none", *flags)
    unbroken = train(fixtures / "data.safetensors", "unbroken")
    tensors.require_within(TOLERANCE, unbroken, expected, run)
    assert all(name.split(".optim.")[0] in expected for name in unbroken), f"{run}: {[*unbroken]}"
    train("early", "paused")
    assert train("late", "resumed", "--load-weights", "paused") == unbroken, f"{run}: resumed"


def main():
    work_in(scratch)
    data = tensors.load(fixtures / "data.safetensors")
    tensors.save("early", tensors.rows(data, 0, 2 * BATCH))
    tensors.save("late", tensors.rows(data, 2 * BATCH, 3 * BATCH))
    stored = tensors.load(fixtures / "expected.safetensors")
    for run, flags in json.loads((fixtures / "runs.json").read_text()).items():
        check(run, [*flags.split(), *sys.argv[3:]], tensors.under(f"{run}/", stored))


main()
