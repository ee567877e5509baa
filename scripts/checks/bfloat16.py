#!/usr/bin/env python3
"""Compare how far gradfuse's bfloat16 gradients and PyTorch's under autocast are from float64's.

usage: bfloat16.py GRADFUSE [--target=gpu] [CASE...]
needs: torch, torchvision, transformers, onnx, onnxscript, safetensors

A figure is the median over the tensors of the relative L2 error. The script fails if gradfuse's
figures are larger than autocast's in the geometric mean over the cases.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "fixtures"))
import onnx_cases  # noqa: E402

Tensors = dict[str, torch.Tensor]


def torch_gradients(case: onnx_cases.Case, sens: torch.Tensor) -> Tensors:
    # oneDNN refuses some ops in bfloat16 on a CPU without such instructions.
    with torch.autocast("cpu", torch.bfloat16), torch.backends.mkldnn.flags(enabled=False):
        out = case.model(*case.inputs.values())
    named = dict(case.model.named_parameters())
    gradients = torch.autograd.grad((out * sens).sum(), list(named.values()), allow_unused=True)
    return {name: grad for name, grad in zip(named, gradients, strict=True) if grad is not None}


def median_error(actual: Tensors, exact: Tensors) -> float:
    return statistics.median(
        float((actual[name].double() - tensor).norm() / tensor.norm())
        for name, tensor in exact.items()
        if tensor.any()
    )


def compare(
    gradfuse: str, target: str, build: Callable[[], onnx_cases.Case], folder: Path
) -> float:
    """Print both errors, and return their ratio."""
    case = onnx_cases.write_case(build, folder)
    inputs, out = folder / "inputs.safetensors", folder / "out"
    flags = json.loads((folder / "case.json").read_text())["flags"]
    flags += [target, "--codegen=native", "--precision=bf16", "--grad=all", "--quiet"]
    subprocess.run([gradfuse, "compile", folder / "model.onnx", "-o", out, *flags], check=True)
    results = folder / "results.safetensors"
    subprocess.run(
        [gradfuse, "run", out, "--inputs", inputs, "--outputs", results, "--quiet"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    expected = load_file(folder / "expected.safetensors")
    exact = {name: tensor.double() for name, tensor in expected.items() if name.endswith(".grad")}
    ours = median_error(load_file(results), exact)

    sens = load_file(inputs)["out.sens"]
    rounded = torch_gradients(case, sens)
    case.model.double()
    case.inputs = {k: x.double() if x.is_floating_point() else x for k, x in case.inputs.items()}
    theirs = median_error(rounded, torch_gradients(case, sens))
    print(f"{build.__name__:18} gradfuse {ours:.4f}  autocast {theirs:.4f}", flush=True)
    return ours / theirs


def main() -> None:
    gradfuse, *names = sys.argv[1:]
    target = names.pop(0) if names and names[0].startswith("--target") else "--target=cpu"
    ratios = []
    for build in [getattr(onnx_cases, name) for name in names] or onnx_cases.SMALL:
        with tempfile.TemporaryDirectory() as folder:
            ratios.append(compare(gradfuse, target, build, Path(folder)))
    mean = statistics.geometric_mean(ratios)
    print(f"gradfuse's error is {mean:.2f} of autocast's")
    sys.exit(mean > 1)


if __name__ == "__main__":
    main()
