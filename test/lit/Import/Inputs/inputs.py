"""Writes the models and tensors of bind.test, batch.test, dims.test and needed.test."""

import struct
from pathlib import Path

import mindir_writer as mindir
from onnx_writer import graph, ints, node, save, scalar, tensor, value
from tensors import Tensor, npy
from tensors import save as save_tensors


def floats(shape, *values):
    return Tensor("F32", shape, list(values))


def branch(condition, then_node, else_node):
    arms = {"then_branch": graph([then_node], [], "p"), "else_branch": graph([else_node], [], "q")}
    return node("If", condition, "y", **arms)


# bind.test
nodes = [node("Equal", "rate high", "c")]
nodes += [branch("c", node("MatMul", "x a", "p"), node("MatMul", "x b", "q"))]
stored = [scalar("high", 16000, "I64"), tensor("a", [3, 1], [1, 2, 3]), tensor("b", [2, 1], [4, 5])]
save("rate.onnx", graph(nodes, [value("x", [1, "n"]), value("rate", [], "I64")], "y", stored))
save_tensors("rate.in", {"x": floats([1, 3], 1, 10, 100)})
save_tensors("rate.expected", {"y": floats([1, 1], 321)})

nodes = [
    node("Frob", "x", "cached"),
    branch("use_cache", node("Neg", "cached", "p"), node("Relu", "x", "q")),
]
save("cache.onnx", graph(nodes, [value("x", [2]), value("use_cache", [1], "BOOL")], "y"))

nodes = [
    node("Cast", "small", "offset", to=1),
    node("Mul", "x scale", "m"),
    node("Add", "m offset", "y"),
]
inputs = [value("x", ["n", 2]), value("scale", ["n", 2]), value("small", [1], "I8")]
save("values.onnx", graph(nodes, inputs, "y", [tensor("small", [1], [7], "I8")]))
Path("scale=1.npy").write_bytes(npy("<f8", [2, 2], struct.pack("<4d", 1, 2, 3, 4)))
save_tensors("values.in", {"x": floats([2, 2], 1, 10, 100, 1000)})
save_tensors("values.expected", {"y": floats([2, 2], -2, 17, 297, 3997)})

product = mindir.node("Mul", "x scale", "y")
mindir.save("mul.mindir", mindir.graph("g", {"x": [1, 2], "scale": [2]}, [product], "y"))
save_tensors("mul.expected", {"output": floats([2, 2], 2, 30, 200, 3000)})
save_tensors("settings.in", {"x": floats([4], 1, 2, 3, 4)})
save_tensors("settings.expected", {"y": floats([2], -1, -2)})

# batch.test
row = [value("x", [1, 3])]
save(
    "mean.onnx",
    graph([node("ReduceMean", "x", "m", name="all"), node("Sub", "x m", "y")], row, "y"),
)
save("softmax.onnx", graph([node("Softmax", "x", "y", name="soft", axis=0)], row, "y"))
turned = node("Transpose", "x", "t")
save("pairs.onnx", graph([turned, node("MatMul", "x t", "y", name="pairs")], row, "y"))
save("gram.onnx", graph([turned, node("MatMul", "t x", "y", name="gram")], row, "y"))
save("tokens.onnx", graph([node("Neg", "x", "y")], [value("x", [1, 1, 3])], "y"))
nodes = [node("Relu", "x", "y"), node("ReduceMax", "y", "peak", name="peak")]
save("peak.onnx", graph(nodes, row, "y peak"))
save("both.onnx", graph([node("Add", "x m", "y")], [*row, value("m", ["k", 3])], "y"))

nodes = [node("Reshape", "x flat", "f", name="view"), node("MatMul", "f w", "y")]
stored = [ints("flat", 1, -1), tensor("w", [2, 1], [1, 2])]
save("built_in.onnx", graph(nodes, [value("x", ["batch", 2])], "y", stored))
save_tensors("built_in.expected", {"y": floats([2, 1], 21, 2100)})

nodes = [node("Dropout", "x half on", "y"), node("Dropout", "ones half on", "z")]
stored = [scalar("half", 0.5), scalar("on", 1, "BOOL"), tensor("ones", [1, 64], [1] * 64)]
save("dropout.onnx", graph(nodes, [value("x", [1, 64])], "y z", stored))
save_tensors("dropout.in", {"x": floats([3, 64], *[1] * 192)})


inputs = [value("x", [4, 1, 2]), value("h", [1, 1, 2]), value("past", [0, 1, 2])]
nodes = [node("Concat", "past h x", "y", axis=0), node("Neg", "h", "next")]
save("state.onnx", graph(nodes, inputs, "y next"))


# dims.test
def decoder(path, past, fresh, total):
    nodes = [node("Concat", "past x", "present", axis=1), node("Mul", "present mask", "y")]
    inputs = [value("past", ["batch", past]), value("x", ["batch", fresh])]
    save(path, graph(nodes, [*inputs, value("mask", ["batch", total])], "y"))


decoder("sum.onnx", "p", "s", "p + s")
decoder("step.onnx", "past_sequence_length", 1, "past_sequence_length + 1")
decoder("optimum.onnx", "past_sequence_length", "sequence_length", "past_sequence_length + 1")
decoder("traced.onnx", 0, 2, 2)
save_tensors(
    "sum.in", {"past": floats([1, 0]), "x": floats([1, 2], 2, 3), "mask": floats([1, 2], 5, 7)}
)
save_tensors("sum.expected", {"y": floats([1, 2], 10, 21)})
inputs = [value("x", [0, 3]), value("m", [0, 3])]
save("zero.onnx", graph([node("Add", "x m", "y")], inputs, "y"))
save("none.onnx", graph([node("Neg", "x", "y")], [value("x", ["None", "None", -1])], "y"))
inputs = [value("it's $x", ["batch-size", "a b", 3, "2*a"])]
save("odd name.onnx", graph([node("Neg", ["it's $x"], "y")], inputs, "y"))

# needed.test
nodes = [node("MatMul", "x w", "z"), node("Frob", "z", "dead"), node("Reshape", "z five", "bad")]
stored = [tensor("w", [2, 2], [1, 2, 3, 4]), ints("five", 5)]
save("dead.onnx", graph(nodes, [value("x", [1, 2])], "z", stored))
nodes = [node("MatMul", "x w", "z"), node("Relu", "z", "r"), node("NonZero", "r", "where")]
nodes += [node("Frob", "x", "dead")]
save("tail.onnx", graph(nodes, [value("x", [1, 2])], "r where", stored))
save_tensors("tail.in", {"x": floats([1, 2], 1, 1), "labels": floats([1, 2], 3, 3)})
save_tensors(
    "tail.expected", {"loss": floats([], (1 + 9) / 2), "w.grad": floats([2, 2], 1, 3, 1, 3)}
)
