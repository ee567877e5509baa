"""Trains cases of testdata/derivatives for an epoch, and compares all results with PyTorch's.

usage: derivatives.py FIXTURES SCRATCH CASE,... ENGINE [COMPILE_FLAG...]

The case `solve` trains the heat equation's network to the end, and compares with the solution.
"""

import math
import re
import sys
from pathlib import Path

import tensors
from running import gradfuse, work_in

TOLERANCE = 1e-4
HEAT = "--derivative=u_t=u,t --derivative=u_x=u,x --derivative=u_xx=u_x,x --dim=batch:64"
PAIRS = "--wrt=*.weight --wrt=loss.log_scale --dim=batch:8,3"
#: By case, the loss graph's file and the flags.
CASES = {
    "contrastive": ("contrastive/loss.onnx", PAIRS),
    "contrastive-pt2": ("contrastive/loss.pt2.zst", PAIRS),
    "penalty": ("penalty/loss.onnx", "--derivative=slope=score,image --dim=batch:4"),
    "heat": ("heat/loss.onnx", HEAT),
    "layers": (
        "layers/loss.onnx",
        "--derivative=first=y,image --derivative=second=first,image --dim=batch:4 "
        "--derivative=by_hidden=y,hidden --derivative=by_weight=y,mix.weight",
    ),
}
fixtures, scratch, engine = Path(sys.argv[1]), Path(sys.argv[2]), f"--engine={sys.argv[4]}"


def compile_step(case, *more):
    loss, flags = fixtures / CASES[case][0], [*CASES[case][1].split(), *more, *sys.argv[5:]]
    model = loss.with_name("model.onnx")
    gradfuse("compile", model, "-o", case, "--dump-ir=none", f"--loss-graph={loss}", *flags)
    return loss.parent


def outputs_of(case, inputs, *flags):
    gradfuse("run", case, engine, "--inputs", inputs, "--outputs=out", *flags)
    return tensors.load("out")


def compare(case):
    folder = compile_step(case, "--optimizer=momentum", "--lr=0.02", "--with-eval")
    data, expected = folder / "data.safetensors", tensors.load(folder / "expected.safetensors")
    actual = outputs_of(case, data, "--save-weights=trained") | tensors.load("trained")
    actual["loss"] = outputs_of(case, data, "--collect=loss")["loss"]
    rows = int(re.search(r"--dim=batch:(\d+)", CASES[case][1])[1])
    tensors.save("batch", tensors.rows(tensors.load(data), 0, rows))
    actual["evaluated"] = outputs_of(case, "batch", "--eval", "--load-weights=trained")["loss"]
    tensors.require_within(TOLERANCE, actual, expected, case)


def solve():
    data = compile_step("heat", "--optimizer=adam", "--lr=0.01", "--with-eval") / "data.safetensors"
    schedule = ["--epochs=4000", "--shuffle", "--lr-schedule=cosine"]
    outputs_of("heat", data, *schedule, "--save-weights=trained")
    xs, ts = zip(*((i / 7, j / 7) for i in range(8) for j in range(8)), strict=True)
    columns = {"x": xs, "t": ts, "is_known": [0] * 64}
    tensors.save("grid", {k: tensors.Tensor("F32", [64, 1], v) for k, v in columns.items()})
    learned = outputs_of("heat", "grid", "--eval", "--load-weights=trained")["u"].values
    error = max(
        abs(u - math.exp(-0.1 * math.pi**2 * t) * math.sin(math.pi * x))
        for u, x, t in zip(learned, xs, ts, strict=True)
    )
    assert error < 0.01, error
    print(f"solve: largest error {error:.1e}")


work_in(scratch)
for name in sys.argv[3].split(","):
    solve() if name == "solve" else compare(name)
