"""Makes the runs of testdata/fine_tuning, and compares their losses and weights with PyTorch's.

usage: fine_tune.py FIXTURES SCRATCH PREFIX_OF_RUNS [COMPILE_FLAG...]
"""

import json
import sys
from pathlib import Path

import tensors
from fixture_files import fine_tuning_head, fine_tuning_inputs
from running import gradfuse, work_in

TOLERANCE = 1e-4
fixtures, scratch, prefix = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]


def train(checkpoint, *flags):
    gradfuse("run", "step", "--inputs=data", "--save-weights", checkpoint, *flags)
    return tensors.load(checkpoint)


def logits_of_saved_model():
    """The saved model keeps its open dims, so it takes all rows at once."""
    train("unbroken", "--save-model=saved.onnx")
    data = tensors.load("data")
    tensors.save("rows", {name: data[name] for name in ("ids", "mask")})
    gradfuse("run", "saved.onnx", "--inputs=rows", "--outputs=out")
    return tensors.load("out")["logits"]


def compile_step(run, *flags):
    gradfuse("compile", fixtures / run["model"], "-o", "step", "--dump-ir=none", *flags)


def train_in_uneven_parts(run, flags):
    """Each part has a compilation of its own. Row 7, which has no label, is a whole part."""
    data, resume, losses, first = tensors.load("data"), [], [], 0
    flags = [flag for flag in flags if not flag.startswith("--dim=batch")]
    for rows in (1, 4, 1, 1, 1, 4, 4, 1, 1):
        tensors.save("data", tensors.rows(data, first, rows))
        compile_step(run, *flags, f"--dim=batch:{rows}")
        weights = train("uneven", "--outputs=out", *resume)
        losses += tensors.load("out")["loss"].values
        resume, first = ["--load-weights=uneven"], first + rows
    return weights | {"loss": tensors.Tensor("F32", [3], losses[2::3])}


def check(name, run, expected):
    tensors.save("data", fine_tuning_inputs(fixtures, run) | fine_tuning_head(fixtures, run))
    flags = [*run["flags"].split(), *sys.argv[4:]]
    compile_step(run, *flags)
    actual = train("unbroken", "--outputs=out", "--collect=loss")
    if run["parts"] > 1:
        train("broken", "--steps=4")
        assert train("resumed", "--load-weights=broken", "--steps=5") == actual, name
    losses = tensors.load("out")["loss"].values[run["parts"] - 1 :: run["parts"]]
    actual["loss"] = tensors.Tensor("F32", [len(losses)], losses)
    if "logits" in expected:
        actual["logits"] = logits_of_saved_model()
    tensors.require_within(TOLERANCE, actual, expected, name)
    if run["parts"] > 1 and run["target"]:
        actual = train_in_uneven_parts(run, flags)
        tensors.require_within(TOLERANCE, actual, expected, f"{name} in uneven parts")


def main():
    work_in(scratch)
    stored = tensors.load(fixtures / "expected.safetensors")
    runs = json.loads((fixtures / "runs.json").read_text())
    names = [name for name in runs if name.startswith(prefix)]
    assert names, f"no run starts with {prefix}"
    for name in names:
        check(name, runs[name], tensors.under(f"{name}/", stored))


main()
