"""Compare the outputs, gradients and buffers of a file of testdata/torch/ops with PyTorch's.

usage: check_torch_ops.py GRADFUSE MODEL COMPILE_FLAG...
"""

import sys
import tempfile
from pathlib import Path

import tensors
from cases import call
from fixture_files import torch_ops


def check(gradfuse, model, flags, scratch):
    inputs, expected = torch_ops(model)
    tensors.save(scratch / "in", inputs)
    grad = "all" if any(name.endswith(".grad") for name in expected) else "none"
    call(gradfuse, "compile", model, "-o", scratch / "out", f"--grad={grad}", *flags)
    files = [f"--inputs={scratch}/in", f"--outputs={scratch}/y", f"--save-weights={scratch}/w"]
    call(gradfuse, "run", scratch / "out", "--engine=reference", *files)
    actual = tensors.load(scratch / "y") | tensors.load(scratch / "w")
    tensors.require_near(actual, expected, 2e-4, floor=0.01)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(sys.argv[1], Path(sys.argv[2]), sys.argv[3:], Path(folder))
