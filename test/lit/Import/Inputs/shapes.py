"""Writes the models of shapes.test into the current folder."""

import tensors
from onnx_writer import graph, ints, node, save, tensor, value

nodes = [
    node("Add", "x mask", "sum", name="add"),
    node("Shape", "sum", "shape"),
    node("Gather", "shape first", "rows"),
    node("Mul", "rows two", "twice"),
    node("Concat", "twice rest", "target", axis=0),
    node("Reshape", "sum target", "y", name="view"),
]
inputs = [value("x", ["batch", "width", 1]), value("mask", ["batch", 1, 1])]
save("dims.onnx", graph(nodes, inputs, "y", [ints("first", 0), ints("two", 2), ints("rest", -1)]))

save("unnamed.onnx", graph([node("Relu", "x", "y")], [value("x", [None, 3])], "y"))

nodes = [node("Abs", "size", "target"), node("Reshape", "x target", "y", name="view")]
save("data.onnx", graph(nodes, [value("x", ["n"]), value("size", [2], "I64")], "y"))
x = tensors.Tensor("F32", [4], [1, 2, 3, 4])
tensors.save("data.in", {"x": x, "size": tensors.Tensor("I64", [2], [-4, 1])})
tensors.save("data.expected", {"y": tensors.Tensor("F32", [4, 1], x.values)})

nodes = [node("MatMul", "x w", "product"), node("Identity", "product", "alias")]
nodes += [node("Relu", "product", "y"), node("Exp", "x", "unread")]
save("linear.onnx", graph(nodes, [value("x", [2, 3, 4])], "y", [tensor("w", [4, 1], [1, 2, 3, 4])]))
