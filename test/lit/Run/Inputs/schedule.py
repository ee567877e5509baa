"""Compares the rate of each update with transformers', in whole runs and in resumed ones.

usage: schedule.py RATES.json SCRATCH STEPS_PER_UPDATE [COMPILE_FLAG...]

The model is y = x w, and the rows of update t are the unit vector t. With w = 0 and labels of 1/2,
the gradient of the mean squared error is -1 at w[t] alone, so SGD leaves that update's rate there.
"""

import json
import math
import sys
from pathlib import Path

import onnx_writer as onnx
import tensors
from running import gradfuse, work_in

UPDATES = 8
rates, scratch = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
PER_UPDATE = int(sys.argv[3])
STEPS = UPDATES * PER_UPDATE


def train(*flags, data="data", **settings):
    return gradfuse("run", "step", "--inputs", data, *flags, **settings)


def prepare():
    work_in(scratch)
    product = onnx.node("MatMul", "x fc.weight", "y")
    weight = onnx.tensor("fc.weight", [UPDATES, 1], [0] * UPDATES)
    graph = onnx.graph([product], [onnx.value("x", [1, UPDATES])], "y", [weight])
    onnx.save("model.onnx", graph)
    flags = ["--loss=mse", "--optimizer=sgd", "--lr=0.5", "--precision=fp32", *sys.argv[4:]]
    flags += [f"--accumulate={PER_UPDATE}"] if PER_UPDATE > 1 else []
    gradfuse("compile", "model.onnx", "-o", "step", *flags)
    rows = [float(i == step // PER_UPDATE) for step in range(STEPS) for i in range(UPDATES)]
    data = {
        "x": tensors.Tensor("F32", [STEPS, UPDATES], rows),
        "labels": tensors.Tensor("F32", [STEPS, 1], [0.5] * STEPS),
    }
    tensors.save("data", data)
    tensors.save("half", data | {"lr": tensors.Tensor("F32", [], [0.25])})
    tensors.save("list", data | {"lr": tensors.Tensor("F32", [2], [1, 2])})
    tensors.save("other", data | {"labels": tensors.Tensor("F32", [STEPS, 1], [1] * STEPS)})


def stop_after(steps, flags):
    """Keeps the first checkpoint of a run, which is what a kill would have left."""
    stream = train(*flags, f"--save-every={steps}", "--save-weights=/dev/stdout", text=False).stdout
    start = 8 + int.from_bytes(stream[:8], "little")
    header = json.loads(stream[8:start])
    size = max(entry.get("data_offsets", [0])[-1] for entry in header.values())
    Path("paused").write_bytes(stream[: start + size])


def expect_rates(checkpoint, expected):
    found = tensors.load(checkpoint)["fc.weight"].values
    pairs = zip(found, expected, strict=True)
    assert all(math.isclose(*pair, rel_tol=1e-6) for pair in pairs), f"{found} != {expected}"


def expect_message(text, *flags, **settings):
    message = train(*flags, **settings).stderr
    assert text in message, message


def check_rates(flags, expected):
    train(*flags, "--save-weights=whole")
    expect_rates("whole", expected)
    pause = 3 * PER_UPDATE + 1
    stop_after(pause, flags)
    train(*flags, "--load-weights=paused", "--save-weights=resumed")
    assert Path("resumed").read_bytes() == Path("whole").read_bytes(), flags
    train(*flags, "--load-weights=paused", "--steps=1", "--save-weights=on")
    train(*flags, "--load-weights=on", f"--steps={STEPS - pause - 1}", "--save-weights=on")
    assert Path("on").read_bytes() == Path("whole").read_bytes(), flags


def check_messages():
    linear, paused = "--lr-schedule=linear", "--load-weights=paused"
    stop_after(2, [linear])
    expect_message(f"finish it with --steps={STEPS - 2}", linear, paused, "--epochs=1", status=1)
    expect_message(f"had {linear} --warmup=0", "--lr-schedule=cosine", paused)
    expect_message("had other data", linear, paused, data="other")
    expect_message("this run has no schedule", paused)
    expect_message("never reaches its peak", f"--warmup={UPDATES}")
    expect_message("cannot be negative", "--warmup=-1", status=1)
    expect_message("gives 'lr' as a list", linear, data="list", status=1)
    message = gradfuse("run", "model.onnx", "--inputs=data", linear, status=1).stderr
    assert "compile with --optimizer" in message, message


def main():
    prepare()
    for flags, expected in rates.items():
        check_rates(flags.split(), expected)
    train("--lr-schedule=linear", "--save-weights=whole", data="half")
    expect_rates("whole", [rate / 2 for rate in rates["--lr-schedule=linear"]])
    check_messages()


main()
