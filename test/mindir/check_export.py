"""Compile and run a MindIR export, and compare its outputs, gradients and updated weights with
MindSpore's own.

usage: check_export.py GRADFUSE CASE [COMPILE_FLAG...]

Errors are relative L2 norms. MindSpore computed in float32, so each tensor must be within 1e-3.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import tensors
from cases import call


def compare(actual_path, expected_path):
    actual, expected = tensors.load(actual_path), tensors.load(expected_path)
    # Some gradients are zero but for rounding.
    floor = 0.01 * statistics.median(tensors.rms(tensor.values) for tensor in expected.values())
    wrong = {}
    for name, tensor in expected.items():
        assert actual[name].dtype == tensor.dtype, f"{name} is {actual[name].dtype}"
        error = tensors.relative_error(actual[name], tensor, floor)
        if not error <= 1e-3:
            wrong[name] = f"{error:.2g}"
    assert not wrong, wrong


def check(gradfuse, case, flags, scratch):
    description = json.loads((case / "case.json").read_text())
    steps = description.get("steps")
    out, result, weights = scratch / "out", scratch / "result", scratch / "weights"
    flags = [*flags, *description["flags"], *([] if steps else ["--grad=all"])]
    call(gradfuse, "compile", case / "model.mindir", "-o", out, *flags)
    run = ["--inputs", case / "inputs.safetensors", "--outputs", result, "--steps", steps or 1]
    call(gradfuse, "run", out, *run, "--save-weights", weights)
    compare(result, case / "expected.safetensors")
    if (case / "weights.safetensors").exists():
        compare(weights, case / "weights.safetensors")
        assert json.loads((out / "kernel_graph.json").read_text())["ref_pairs"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(sys.argv[1], Path(sys.argv[2]), sys.argv[3:], Path(folder))
