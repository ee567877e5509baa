"""Makes the runs of testdata/fine_tuning, and compares their losses and weights with PyTorch's.

usage: fine_tune.py FIXTURES SCRATCH PREFIX_OF_RUNS [COMPILE_FLAG...]
"""

import json
import subprocess
import sys
from pathlib import Path

import tensors

TOLERANCE = 1e-4
fixtures, scratch, prefix = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]


def gradfuse(*words):
    subprocess.run(["gradfuse", *words, "--quiet"], cwd=scratch, check=True)


def train(checkpoint, *flags):
    gradfuse("run", "step", "--inputs=data", "--save-weights", checkpoint, *flags)
    return tensors.load(scratch / checkpoint)


def save_inputs(run):
    data = tensors.load(fixtures / "data.safetensors")
    inputs = {"ids": data["ids"], "mask": data["mask"]}
    if run["target"]:
        inputs[run["target"][0]] = data[run["target"][1]]
    if "--new-head" in run["flags"]:
        inputs |= tensors.load(fixtures / "head.safetensors")
    tensors.save(scratch / "data", inputs)


def logits_of_saved_model():
    """The saved model keeps its open dims, so it takes all rows at once."""
    train("unbroken", "--save-model=saved.onnx")
    data = tensors.load(scratch / "data")
    tensors.save(scratch / "rows", {name: data[name] for name in ("ids", "mask")})
    gradfuse("run", "saved.onnx", "--inputs=rows", "--outputs=out")
    return tensors.load(scratch / "out")["logits"]


def compile_step(run, *flags):
    gradfuse("compile", fixtures / run["model"], "-o", "step", "--dump-ir=none", *flags)


def train_in_uneven_parts(run, flags):
    """Each part has a compilation of its own. Row 7, which has no label, is a whole part."""
    data, resume, losses, first = tensors.load(scratch / "data"), [], [], 0
    flags = [flag for flag in flags if not flag.startswith("--dim=batch")]
    for rows in (1, 4, 1, 1, 1, 4, 4, 1, 1):
        part = {}
        for name, whole in data.items():
            length = whole.shape[1]
            values = whole.values[first * length : (first + rows) * length]
            part[name] = tensors.Tensor(whole.dtype, [rows, length], values)
        tensors.save(scratch / "data", part)
        compile_step(run, *flags, f"--dim=batch:{rows}")
        weights = train("uneven", "--outputs=out", *resume)
        losses += tensors.load(scratch / "out")["loss"].values
        resume, first = ["--load-weights=uneven"], first + rows
    return weights | {"loss": tensors.Tensor("F32", [3], losses[2::3])}


def compare(name, actual, expected):
    errors = {key: tensors.relative_error(actual[key], value) for key, value in expected.items()}
    assert all(error <= TOLERANCE for error in errors.values()), f"{name}: {errors}"
    print(f"{name}: largest error {max(errors.values()):.1e}")


def check(name, run, expected):
    save_inputs(run)
    flags = [*run["flags"].split(), *sys.argv[4:]]
    compile_step(run, *flags)
    actual = train("unbroken", "--outputs=out", "--collect=loss")
    if run["parts"] > 1:
        train("broken", "--steps=4")
        assert train("resumed", "--load-weights=broken", "--steps=5") == actual, name
    losses = tensors.load(scratch / "out")["loss"].values[run["parts"] - 1 :: run["parts"]]
    actual["loss"] = tensors.Tensor("F32", [len(losses)], losses)
    if "logits" in expected:
        actual["logits"] = logits_of_saved_model()
    compare(name, actual, expected)
    if run["parts"] > 1 and run["target"]:
        compare(f"{name} in uneven parts", train_in_uneven_parts(run, flags), expected)


def main():
    scratch.mkdir(parents=True, exist_ok=True)
    stored = tensors.load(fixtures / "expected.safetensors")
    runs = json.loads((fixtures / "runs.json").read_text())
    names = [name for name in runs if name.startswith(prefix)]
    assert names, f"no run starts with {prefix}"
    for name in names:
        expected = {k.split("/")[1]: v for k, v in stored.items() if k.startswith(f"{name}/")}
        check(name, runs[name], expected)


main()
