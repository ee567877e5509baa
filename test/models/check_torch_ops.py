"""Compare the outputs, gradients and buffers of a file of testdata/torch/ops with PyTorch's.

usage: check_torch_ops.py GRADFUSE MODEL COMPILE_FLAG...
"""

import sys
import tempfile
from pathlib import Path

import tensors
from cases import call


def check(gradfuse, model, flags, scratch):
    stored = tensors.load(model.with_name(model.name.split(".")[0] + ".safetensors"))
    tensors.save(scratch / "in", {name: x for name, x in stored.items() if "/" not in name})
    expected = {name.split("/")[1]: x for name, x in stored.items() if "/" in name}
    grad = "all" if any(name.endswith(".grad") for name in expected) else "none"
    call(gradfuse, "compile", model, "-o", scratch / "out", f"--grad={grad}", *flags)
    files = [
        "--inputs",
        scratch / "in",
        "--outputs",
        scratch / "y",
        "--save-weights",
        scratch / "w",
    ]
    call(gradfuse, "run", scratch / "out", "--engine=reference", *files)
    actual = tensors.load(scratch / "y") | tensors.load(scratch / "w")
    for name, want in expected.items():
        assert actual[name].dtype == want.dtype, f"{name} is {actual[name].dtype}"
        error = tensors.relative_error(actual[name], want, floor=0.01)
        assert error <= (2e-4 if want.dtype.startswith("F") else 0), (
            f"{name} differs by {error:.2g}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(sys.argv[1], Path(sys.argv[2]), sys.argv[3:], Path(folder))
