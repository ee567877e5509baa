"""Compile and run a case, and compare every output and gradient with PyTorch's in float64.

usage: check_case.py GRADFUSE CASE [COMPILE_FLAG...] [--engine=ENGINE]

Errors are relative L2 norms. In float32 each tensor must be within 1e-3.

Rounding to float16 flips choices of ReLU and MaxPool, which moves some gradients of the small
convolutional cases by 0.4, in PyTorch too. So mixed precision gets three sharp tests instead. The
folder must give what its final graph gives, which rounds at the same places. That graph with
float32 for every float16 must give PyTorch's numbers, but for its rounded constants. And the flips
turn a gradient without scaling it, so its part along PyTorch's must have PyTorch's length.

In bfloat16 the gradients must be as near as autocast's, and the second of those tests applies.
"""

import json
import re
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
# The median error of PyTorch's gradients under autocast, as scripts/checks/bfloat16.py prints it.
AUTOCAST_ERRORS = {
    "bert": 0.0103,
    "bert_dynamic": 0.0103,
    "gpt2": 0.0102,
    "lenet": 0.0351,
    "lstm": 0.0063,
    "mlp": 0.0044,
    "mobilenet_v2": 0.2725,
    "resnet": 0.4599,
    "resnet_frozen_bn": 0.1384,
    "unet": 0.0059,
    "vit": 0.0084,
}


def floor_of(expected):
    """Some gradients are zero but for rounding, so errors are measured against at least this."""
    return 0.01 * statistics.median(tensors.rms(tensor.values) for tensor in expected.values())


def compare(actual, expected, tolerance=1e-3):
    """Return the largest error."""
    floor = floor_of(expected)
    errors = {name: tensors.relative_error(actual[name], t, floor) for name, t in expected.items()}
    for name, error in errors.items():
        assert error <= tolerance, f"{name} differs by {error:.2g}"
    return max(errors.values())


def compare_mixed(actual, expected):
    floor = 10 * floor_of(expected)
    errors = {name: tensors.relative_error(actual[name], t, floor) for name, t in expected.items()}
    assert statistics.median(errors.values()) <= 0.3
    for name, tensor in expected.items():
        tolerance = 0.8 if name.endswith(".grad") else 0.02
        assert errors[name] <= tolerance, f"{name} differs by {errors[name]:.2g}"
        if tensors.rms(tensor.values) > floor:
            pairs = zip(actual[name].values, tensor.values, strict=True)
            length = sum(a * e for a, e in pairs) / sum(e * e for e in tensor.values)
            assert abs(length - 1) < 0.3, f"{name} has {length:.2g} of its length"


def compare_with_autocast(actual, expected, their_error):
    error = statistics.median(
        tensors.relative_error(actual[name], tensor, 0)
        for name, tensor in expected.items()
        if name.endswith(".grad") and any(tensor.values)
    )
    assert 1e-3 < error <= 1.25 * their_error, f"the median gradient differs by {error:.2g}"
    return error


def check(gradfuse, case, flags, scratch):
    def results_of(*words):
        result = scratch / "result.safetensors"
        files = ["--inputs", case / "inputs.safetensors", "--outputs", result]
        # Only the native engine prints its time under --quiet.
        printed = call(gradfuse, "run", *words, *files, "--quiet")
        assert "step_ms" in printed or "--engine=native" not in words, "it did not run natively"
        return tensors.load(result)

    def results_of_graph(text):
        (scratch / "graph.ir").write_text(text)
        return results_of(scratch / "graph.ir", "--load-weights", out / "weights.safetensors")

    out = scratch / "out"
    engine = [flags.pop()] if flags and flags[-1].startswith("--engine") else []
    graph = compile_case(gradfuse, case, out, "--grad=all", *flags)
    final_graph = (out / "kernel_graph.ir").read_text()
    shutil.rmtree(out / "ir")  # The executor must not need the IR.
    (out / "kernel_graph.ir").unlink()
    actual, expected = results_of(out, *engine), tensors.load(case / "expected.safetensors")
    if graph["target"] == "ascend" and "--precision=fp32" not in flags:
        compare_mixed(actual, expected)
        compare(actual, results_of_graph(final_graph), 1e-5)
        compare(results_of_graph(re.sub(r"\bf16\b", "f32", final_graph)), expected)
    elif "--precision=mixed" in flags:
        compare_mixed(actual, expected)
        compare(results_of_graph(re.sub(r"\bf16\b", "f32", final_graph)), expected)
    elif "--precision=bf16" in flags:
        compare_with_autocast(actual, expected, AUTOCAST_ERRORS[case.name])
        compare(results_of_graph(re.sub(r"(?<!precision\()\bbf16\b", "f32", final_graph)), expected)
    else:
        compare(actual, expected)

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
