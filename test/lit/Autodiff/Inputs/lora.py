"""Trains the adapters of testdata/lora for four steps, and compares with PEFT's.

usage: lora.py FIXTURES SCRATCH [COMPILE_FLAG...]
"""

import sys
from pathlib import Path

import tensors
from fixture_files import LORA_TRAINING, lora_flags, lora_tolerance
from running import gradfuse, work_in

fixtures, scratch = Path(sys.argv[1]), Path(sys.argv[2])


def output_of(subject, *flags):
    gradfuse("run", subject, "--steps=1", "--outputs=out", *flags)
    (output,) = tensors.load("out").values()
    return output


def check(model):
    case = model.name.split("-")[0]
    data = f"--inputs={fixtures / case}.data"
    flags = [*lora_flags(case), "--dump-ir=none", *sys.argv[3:]]
    gradfuse("compile", model, "-o", "step", *LORA_TRAINING, *flags)
    saves = ["--save-trained=adapters", "--collect=loss", "--outputs=losses"]
    saves += ["--save-model=merged.onnx"] if model.suffix == ".onnx" else []
    gradfuse("run", "step", data, f"--load-weights={fixtures / case}.start", *saves)

    expected = tensors.load(fixtures / f"{case}.expected")
    found = tensors.load("adapters")
    assert {*found} == {*expected} - {"loss", "y"}, f"{model.name}: {[*found]}"
    assert all(adapter.dtype == "F32" for adapter in found.values())
    found["loss"] = tensors.load("losses")["loss"]
    gradfuse("compile", model, "-o", "forward", "--grad=none", *flags)
    found["y"] = output_of("forward", data, "--load-weights=adapters")
    if model.suffix == ".onnx":
        found["merged"], expected["merged"] = output_of("merged.onnx", data), expected["y"]
    tensors.require_within(lora_tolerance(case), found, expected, model.name)


def main():
    work_in(scratch)
    models = sorted(fixtures.glob("*-*"))
    assert models
    for model in models:
        check(model)


main()
