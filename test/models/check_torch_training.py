"""Train the exports in testdata/torch, and compare the losses and the weights with PyTorch's.

usage: check_torch_training.py GRADFUSE FOLDER
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import tensors
from running import execute

TRAINING = ["--loss=mse", "--optimizer=momentum", "--lr=0.1", "--momentum=0.9"]
TARGETS = ["--target=gpu"], ["--target=ascend", "--precision=fp32"], ["--target=cpu"]


def gradfuse(*words):
    """Return what the command says on standard error."""
    return execute(GRADFUSE, *words).stderr


def build(model, *flags):
    return gradfuse("compile", DATA / model, "-o", SCRATCH / "out", "--dump-ir=none", *flags)


def run(inputs, *flags):
    """Return the outputs."""
    gradfuse("run", SCRATCH / "out", "--inputs", inputs, "--outputs", SCRATCH / "y", *flags)
    return tensors.load(SCRATCH / "y")


def assert_near(actual, expected, what):
    error = tensors.relative_error(actual, expected, floor=0.01)
    assert error < 1e-4, f"{what} differs by {error:.2g}"


def train(model, case, target=TARGETS[0]):
    """A faithful export draws no warning. Return the weights, and PyTorch's."""
    assert "warning" not in build(model, *TRAINING, *target), f"{model} draws a warning"
    saving = ["--steps=4", "--collect=loss", "--save-weights", SCRATCH / "w"]
    losses = run(DATA / f"{case}.safetensors", *saving)["loss"]
    expected = tensors.load(DATA / f"{case}.expected")
    assert_near(losses, expected.pop("loss"), f"the loss of {model}")
    del expected["evaluated"]
    return tensors.load(SCRATCH / "w"), expected


def assert_evaluates(model, case, checkpoint):
    build(model, "--target=gpu", "--grad=none", "--eval-mode")
    (y,) = run(DATA / f"{case}.safetensors", "--load-weights", checkpoint).values()
    assert_near(y, tensors.load(DATA / f"{case}.expected")["evaluated"], f"{model} in eval mode")


def check_pt2():
    runs = [(f"trained_{kind}.pt2.zst", TARGETS[0]) for kind in ("2.9", "decomposed")]
    for model, target in [*runs, *(("trained_2.16.pt2.zst", target) for target in TARGETS)]:
        weights, state_dict = train(model, "trained", target)
        for name, want in state_dict.items():
            assert_near(weights[name], want, f"{name} of {model}")
        variables = json.loads((SCRATCH / "out/report.json").read_text())["variables"]
        assert len(variables) == 7 and "head.weight" not in variables, variables
        assert_evaluates(model, "trained", SCRATCH / "w")


def check_onnx():
    for model in ("fresh", "cuts", "cuts_unoptimized", "norms", "stack"):
        case = model.split("_")[0]
        train(f"{model}.onnx", case)
        assert_evaluates(f"{model}.onnx", case, SCRATCH / "w")
        assert_evaluates(f"{model}.onnx", case, DATA / f"{case}.expected")  # A state_dict
    # The other export of this model has other names, and does not transpose its matrices.
    assert_evaluates("stack_unoptimized.onnx", "stack", SCRATCH / "w")
    train("stack_unoptimized.onnx", "stack")
    assert_evaluates("stack.onnx", "stack", SCRATCH / "w")


def check_random_ops():
    ones = tensors.Tensor("F32", [4000], [1.0] * 4000)
    tensors.save(SCRATCH / "in", {"x": ones})
    build("draws.pt2.zst", "--target=cpu", "--grad=none")
    for name, y in run(SCRATCH / "in").items():
        assert {round(value, 5) for value in y.values} == {0, 1.33333}, name
        assert abs(y.values.count(0) - 1000) < 110, name  # Four standard deviations
    build("draws.pt2.zst", "--target=gpu", "--grad=none", "--eval-mode")
    for name, y in run(SCRATCH / "in").items():
        assert_near(y, ones, f"{name} in eval mode")
    build("noise.pt2.zst", "--target=cpu", "--grad=none")
    drawn = run(SCRATCH / "in")
    for name, mean, deviation in (("uniform", 0.5, 12**-0.5), ("normal", 0, 1)):
        assert abs(statistics.fmean(drawn[name].values) - mean) < 0.07 * deviation, name
        assert abs(statistics.stdev(drawn[name].values) / deviation - 1) < 0.05, name
    assert drawn != run(SCRATCH / "in", "--steps=2")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        GRADFUSE, DATA, SCRATCH = sys.argv[1], Path(sys.argv[2]), Path(folder)
        check_pt2()
        check_onnx()
        check_random_ops()
