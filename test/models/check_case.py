"""Compile and run a case, and compare every output and gradient with PyTorch's in float64.

usage: check_case.py GRADFUSE CASE [COMPILE_FLAG...] [--engine=ENGINE]

Errors are relative L2 norms. In float32 each tensor must be within 1e-3. In mixed precision outputs
must be within 0.02, each gradient within 0.8 and their median within 0.3, because float16 rounding
flips ReLU and max-pool choices, which moves some gradients of the small convolutional cases by 0.4
in PyTorch too. The float32 runs are the sharp test.
"""

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import arena
import kernel_files
import tensors
from cases import call, compile_case

PROCESSES = {"ascend": "aicore", "gpu": "cuda", "cpu": "cpu"}


def compare(actual, expected, mixed):
    """Return the largest error."""
    # Some gradients are zero but for rounding.
    typical = statistics.median(tensors.rms(tensor.values) for tensor in expected.values())
    floor = typical * (0.1 if mixed else 0.01)
    errors = {name: tensors.relative_error(actual[name], t, floor) for name, t in expected.items()}
    for name, error in errors.items():
        tolerance = 1e-3 if not mixed else 0.8 if name.endswith(".grad") else 0.02
        assert error <= tolerance, f"{name} differs by {error:.2g}"
    assert statistics.median(errors.values()) <= 0.3
    return max(errors.values())


def check(gradfuse, case, flags, scratch):
    out, result = scratch / "out", scratch / "result.safetensors"
    engine = [flags.pop()] if flags and flags[-1].startswith("--engine") else []
    graph = compile_case(gradfuse, case, out, "--grad=all", *flags)
    shutil.rmtree(out / "ir")  # The executor must not need the IR.
    (out / "kernel_graph.ir").unlink()
    call(
        gradfuse, "run", out, *engine, "--inputs", case / "inputs.safetensors", "--outputs", result
    )
    mixed = graph["target"] == "ascend" and "--precision=fp32" not in flags
    compare(tensors.load(result), tensors.load(case / "expected.safetensors"), mixed)

    arena.check(graph)
    fused = [kernel for kernel in graph["kernels"] if kernel["op"] in ("Fused", "Native")]
    files = {out / kernel["info" if kernel["op"] == "Fused" else "body"] for kernel in fused}
    assert files == set(out.glob("kernels/*")) and bool(files) == ("-O0" not in flags)
    for path in out.glob("kernels/*.info"):
        kernel_files.check(json.loads(path.read_text()), PROCESSES[graph["target"]])
    if graph["codegen"] == "akg":
        assert graph["version"] == 1
        assert all(("call" in kernel) != ("info" in kernel) for kernel in graph["kernels"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(sys.argv[1], Path(sys.argv[2]), sys.argv[3:], Path(folder))
