"""Compiles and runs a deep or wide graph, and compares with forward-mode differentiation.

usage: large.py FOLDER BUILDER COUNT FLAG...
"""

import math
import subprocess
import sys
from pathlib import Path

import large_graphs
import tensors


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


# Each takes and gives pairs of a value and its derivative by w.
RULES = {
    "Add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "Sum": lambda *terms: (sum(t[0] for t in terms), sum(t[1] for t in terms)),
    "Mul": lambda a, b: (a[0] * b[0], a[1] * b[0] + a[0] * b[1]),
    "Tanh": lambda a: (math.tanh(a[0]), a[1] * (1 - math.tanh(a[0]) ** 2)),
    "Sigmoid": lambda a: (sigmoid(a[0]), a[1] * sigmoid(a[0]) * sigmoid(-a[0])),
}


def evaluate(nodes, x, w):
    values = {"v0": (x, 0.0), "w": (w, 1.0)}
    for op, inputs, output in nodes:
        values[output] = RULES[op](*(values[name] for name in inputs.split()))
    return values[nodes[-1][2]]


folder, build, count = Path(sys.argv[1]), getattr(large_graphs, sys.argv[2]), int(sys.argv[3])
folder.mkdir(exist_ok=True)
model, out, given, taken = (folder / name for name in ("model.onnx", "out", "given", "taken"))
large_graphs.write_model(model, build, count)
inputs = [1 - index / 32 for index in range(16)]
tensors.save(given, {"v0": tensors.Tensor("F32", large_graphs.SHAPE, inputs)})
subprocess.run(["gradfuse", "compile", model, "-o", out, *sys.argv[4:]], check=True)
subprocess.run(["gradfuse", "run", out, "--inputs", given, "--outputs", taken], check=True)

nodes, results = build(count), tensors.load(taken)
pairs = [evaluate(nodes, x, w) for x, w in zip(inputs, large_graphs.WEIGHT, strict=True)]
for name, values in zip((nodes[-1][2], "w.grad"), zip(*pairs, strict=True), strict=True):
    expected = tensors.Tensor("F32", large_graphs.SHAPE, list(values))
    error = tensors.relative_error(results[name], expected)
    assert error < 1e-4, f"{name} is off by {error}"
