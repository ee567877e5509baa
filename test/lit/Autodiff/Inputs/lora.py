"""Trains the adapters of testdata/lora for four steps, and compares with PEFT's.

usage: lora.py FIXTURES SCRATCH [COMPILE_FLAG...]
"""

import subprocess
import sys
from pathlib import Path

import tensors

# Two models round their activations to 16 bits. Each gets four times its unit roundoff.
TOLERANCES = {"half": 4 * 2**-11, "bfloat16": 4 * 2**-8}
TOLERANCE = 1e-5
GLOBS = {"layers": ["blocks.?", "twice.weight", "pool*", "head"]}
fixtures, scratch = Path(sys.argv[1]), Path(sys.argv[2])


def gradfuse(*words):
    done = subprocess.run(["gradfuse", *words], cwd=scratch, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def output_of(subject, *flags):
    gradfuse("run", subject, "--steps=1", "--outputs=out", *flags)
    (output,) = tensors.load(scratch / "out").values()
    return output


def check(model):
    case = model.name.split("-")[0]
    data = f"--inputs={fixtures / case}.data"
    flags = [f"--lora={glob}" for glob in GLOBS.get(case, ["*"])]
    flags += ["--lora-rank=2", "--lora-alpha=3", "--dump-ir=none", *sys.argv[3:]]
    gradfuse(
        "compile", model, "-o", "step", "--loss=mse", "--optimizer=momentum", "--lr=0.1", *flags
    )
    saves = ["--save-trained=adapters", "--collect=loss", "--outputs=losses"]
    saves += ["--save-model=merged.onnx"] if model.suffix == ".onnx" else []
    gradfuse("run", "step", data, f"--load-weights={fixtures / case}.start", *saves)

    expected = tensors.load(fixtures / f"{case}.expected")
    found = tensors.load(scratch / "adapters")
    assert {*found} == {*expected} - {"loss", "y"}, f"{model.name}: {[*found]}"
    assert all(adapter.dtype == "F32" for adapter in found.values())
    found["loss"] = tensors.load(scratch / "losses")["loss"]
    gradfuse("compile", model, "-o", "forward", "--grad=none", *flags)
    found["y"] = output_of("forward", data, "--load-weights=adapters")
    if model.suffix == ".onnx":
        found["merged"], expected["merged"] = output_of("merged.onnx", data), expected["y"]
    errors = {name: tensors.relative_error(found[name], expected[name]) for name in expected}
    limit = TOLERANCES.get(case, TOLERANCE)
    assert all(error <= limit for error in errors.values()), f"{model.name}: {errors}"
    print(f"{model.name}: largest error {max(errors.values()):.1e}")


def main():
    scratch.mkdir(parents=True, exist_ok=True)
    models = sorted(fixtures.glob("*-*"))
    assert models
    for model in models:
        check(model)


main()
