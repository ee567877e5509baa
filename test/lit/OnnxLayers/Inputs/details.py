"""Checks single nodes against plain Python arithmetic."""

import statistics

from onnx_writer import graph, node, save, value
from running import run
from tensors import Tensor


def result(op, *operands, opset=18, **attributes):
    given = {f"x{index}": x for index, x in enumerate(operands)}
    inputs = [value(name, x.shape, x.dtype) for name, x in given.items()]
    save("m.onnx", graph([node(op, list(given), "y", **attributes)], inputs, "y"), opset)
    return run("m.onnx", given)["y"]


for bounds in (
    (2**60, 2**60 + 3, 1),
    (2**60 + 7, 2**60, -2),
    (-(2**62), 2**62 + 1, 2**62),
    (5, 1, 1),
):
    assert result("Range", *(Tensor("I64", [], [n]) for n in bounds)) == list(range(*bounds))

# The base's type would round each exponent to an even one, or cut it.
assert result("Pow", Tensor("F16", [], [-1]), Tensor("I64", [], [2049])) == [-1]
assert result("Pow", Tensor("F16", [], [-1]), Tensor("F32", [], [2049])) == [-1]
assert result("Pow", Tensor("F32", [], [-1]), Tensor("I32", [], [2**24 + 1])) == [-1]
assert result("Pow", Tensor("I32", [], [0]), Tensor("I64", [], [2**32])) == [0]

data = [1, 1, 5, 5]
y = result("MeanVarianceNormalization", Tensor("F32", [2, 2], data), axes=[])
assert y == [(x - statistics.mean(data)) / statistics.pstdev(data) for x in data], y

# A mask of one column broadcasts in opset 23, and from opset 24 on hides the other keys.
query, keys = Tensor("F32", [1, 1, 1, 1], [0]), Tensor("F32", [1, 1, 2, 1], [1, 3])
mask = Tensor("BOOL", [1, 1], [True])
assert result("Attention", query, keys, keys, mask, opset=23) == [2]
assert result("Attention", query, keys, keys, mask, opset=24) == [1]
