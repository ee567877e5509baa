"""Trains testdata/training for five steps in each of its runs, and compares with PyTorch's weights.

usage: train.py FIXTURES SCRATCH [COMPILE_FLAG...]
"""

import json
import subprocess
import sys
from pathlib import Path

import tensors

TOLERANCE = 1e-4
BATCH = 6
fixtures, scratch = Path(sys.argv[1]), Path(sys.argv[2])


def gradfuse(*words):
    subprocess.run(["gradfuse", *words], cwd=scratch, check=True)


def train(data, checkpoint, *flags):
    gradfuse(
        "run", "step", "--inputs", data, "--outputs", "out", "--save-weights", checkpoint, *flags
    )
    return tensors.load(scratch / checkpoint)


def save_batches(name, first, last):
    part = {}
    for key, whole in tensors.load(fixtures / "data.safetensors").items():
        width = BATCH * len(whole.values) // whole.shape[0]
        shape = [(last - first) * BATCH, *whole.shape[1:]]
        part[key] = tensors.Tensor(whole.dtype, shape, whole.values[first * width : last * width])
    tensors.save(scratch / name, part)


def check(run, flags, expected):
    gradfuse("compile", fixtures / "model.onnx", "-o", "step", "--dump-ir=none", *flags)
    unbroken = train(fixtures / "data.safetensors", "unbroken")
    errors = {k: tensors.relative_error(unbroken[k], value) for k, value in expected.items()}
    assert all(error <= TOLERANCE for error in errors.values()), f"{run}: {errors}"
    assert all(name.split(".optim.")[0] in expected for name in unbroken), f"{run}: {[*unbroken]}"
    train("early", "paused")
    assert train("late", "resumed", "--load-weights", "paused") == unbroken, f"{run}: resumed"
    print(f"{run}: largest error {max(errors.values()):.1e}")


def main():
    scratch.mkdir(parents=True, exist_ok=True)
    save_batches("early", 0, 2)
    save_batches("late", 2, 5)
    stored = tensors.load(fixtures / "expected.safetensors")
    for run, flags in json.loads((fixtures / "runs.json").read_text()).items():
        expected = {k.split("/")[1]: v for k, v in stored.items() if k.startswith(f"{run}/")}
        check(run, [*flags.split(), *sys.argv[3:]], expected)


main()
