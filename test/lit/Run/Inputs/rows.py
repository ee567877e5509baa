"""Scores linear models over batches of 4 and 1, beside the same sums in plain Python.

usage: rows.py, in an empty folder
"""

import re
from pathlib import Path

from onnx_writer import graph, node, save, tensor, value
from running import gradfuse
from tensors import Tensor, load
from tensors import save as save_tensors

X = [0.5, -1, 2, 3, -2, 1.5, 4]
LABELS = [1, 0, -3, 2, 5, -1, 7]
COUNTS = [1, 0, 1, 1, 0, 0, 1]
WEIGHT = 0.25
ERRORS = [(x * WEIGHT - label) ** 2 for x, label in zip(X, LABELS, strict=True)]


def compile_model(nodes, inputs, *flags):
    declared = [value(name, ["batch", 1]) for name in inputs]
    body = [node("MatMul", "x w", "product"), *nodes]
    save("model.onnx", graph(body, declared, "y", [tensor("w", [1, 1], [WEIGHT])]))
    training = ["--wrt=w", "--target=gpu", "--optimizer=sgd", "--with-eval"]
    gradfuse("compile", "model.onnx", "-o", "out", *training, *flags)


def check_loss(expected):
    loss = float(
        re.findall(r"loss (\S+)", gradfuse("run", "out", "--validate=data", "--quiet").stdout)[0]
    )
    assert abs(loss - expected) <= 1e-5 * expected, (loss, expected)


columns = {"x": X, "labels": LABELS, "counts": COUNTS}
save_tensors("data", {name: Tensor("F32", [7, 1], column) for name, column in columns.items()})

# At a batch of 1, the squeezed output and its labels are scalars.
compile_model([node("Squeeze", "product", "y")], ["x"], "--loss=mse", "--dim=batch:4,1")
check_loss(sum(ERRORS) / 7)
gradfuse("run", "out", "--eval", "--inputs=data", "--collect=y", "--outputs=collected")
assert list(load("collected")["y"].values) == [x * WEIGHT for x in X]

# A warm-up alone has no end, so a later run goes on with it.
training = ["run", "out", "--inputs=data", "--warmup=2"]
gradfuse(*training, "--steps=9", "--save-weights=unbroken")
gradfuse(*training, "--steps=4", "--save-weights=resumed")
gradfuse(*training, "--steps=5", "--save-weights=resumed", "--load-weights=resumed")
assert Path("resumed").read_bytes() == Path("unbroken").read_bytes()

# A model's own loss counts each batch by its own terms.
counted = sum(error * count for error, count in zip(ERRORS, COUNTS, strict=True))
total = [
    node("Sub", "product labels", "miss"),
    node("Mul", "miss miss", "error"),
    node("Mul", "error counts", "term"),
    node("ReduceSum", "term", "sum", keepdims=0),
]
mean = [node("ReduceSum", "counts", "count", keepdims=0), node("Div", "sum count", "y")]
for batches in "--dim=batch:4,1", "--dim=batch:4":
    compile_model([*total, *mean], columns, "--loss=output", batches)
    check_loss(counted / sum(COUNTS))
    compile_model([*total, node("Identity", "sum", "y")], columns, "--loss=output", batches)
    check_loss(counted)
