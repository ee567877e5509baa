"""Writes the ONNX model y = x @ [[1, 2], [3, 4]]."""

import sys

from onnx_writer import graph, node, save, tensor, value

weight = tensor("w", [2, 2], [1, 2, 3, 4])
save(sys.argv[1], graph([node("MatMul", "x w", "y")], [value("x", [2, 2])], ["y"], [weight]))
