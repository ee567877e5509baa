"""Writes the models of weights.test into the current folder."""

import math
import random

from onnx_writer import field, graph, node, save, scalar, tensor, value

random.seed(0)
MS = "com.microsoft"


def noise(name, *shape):
    return tensor(name, shape, [random.uniform(-1, 1) for _ in range(math.prod(shape))])


# A bias of one element with a generated name counts as a weight only by its place.
nodes = [
    node("EmbedLayerNormalization", ["ids", "", "1", "2", "", "3", "4"], "e", domain=MS),
    node("Attention", "e 5 6", "a", domain=MS, num_heads=1),
    node("BiasGelu", "a 7", "y", domain=MS),
]
shapes = (3, 1), (2, 1), (1,), (1,), (1, 3), (3,), (1,)
stored = [noise(str(number), *shape) for number, shape in enumerate(shapes, 1)]
save("fused.onnx", graph(nodes, [value("ids", [1, 2], "I32")], "y", stored))

nodes = [
    node("Gather", "fc.table ids", "rows"),
    node("DequantizeLinear", "rows step", "x"),
    node("DequantizeLinear", "fc.nibbles fc.nibbles_scale", "matrix"),
    node("MatMul", "x matrix", "h"),
    node("DynamicQuantizeLinear", "h", "q measured zero"),
    node("MatMulInteger", "q fc.bytes zero", "sums"),
    node("Cast", "sums", "floats", to=1),
    node("Mul", "measured fc.bytes_scale", "scale"),
    node("Mul", "floats scale", "product"),
    node("Add", "product fc.bias", "y"),
]
stored = [
    tensor("fc.table", [3, 2], range(6), "U8"),
    tensor("fc.nibbles", [2, 2], dtype="I4", data=field(9, b"\x78\xe1")),
    tensor("fc.bytes", [2, 2], [1, -2, 3, 4], "I8"),
    scalar("step", 0.5),
    *(noise(f"fc.{name}", 2) for name in ("nibbles_scale", "bytes_scale", "bias")),
]
save("quantized.onnx", graph(nodes, [value("ids", [2], "I64")], "y", stored), 21)

nodes = [
    node("STFT", "x hop window", "spectra"),
    node("ReduceSumSquare", "spectra", "power", axes=[3], keepdims=0),
    node("MatMul", "power val_1", "bands"),
    node("MatMul", "bands val_2", "y"),
]
bank = tensor("val_1", [4, 2], [0, 0, 0.5, 0, 0.25, 0.5, 0, 0])
stored = [scalar("hop", 2, "I64"), noise("window", 6), bank, noise("val_2", 2, 3)]
save("spectrum.onnx", graph(nodes, [value("x", [1, 8, 1])], "y", stored))

nodes = [
    node("QuantizeLinear", "x step", "q"),
    node("BitwiseNot", "q", "flipped"),
    node("DequantizeLinear", "flipped step", "y"),
]
save("cut.onnx", graph(nodes, [value("x", [2])], "y", [scalar("step", 0.5)]), 21)
