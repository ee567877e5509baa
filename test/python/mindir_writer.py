"""Writes MindIR files in plain Python, in the old dialect, whose attributes are on the nodes:

save("relu.mindir", graph("g", {"x": [2]}, [node("ReLU", "x", "y")], "y"))
"""

import struct
from pathlib import Path

from onnx_writer import field, words

FLOAT32, INT64 = 1, 7
HEADER = field(1, "0.1.0") + field(2, "MindSpore")


def tensor(name, shape, values=None, data=b""):
    """`data` is any other encoded field that holds the values."""
    if values is not None:
        data = field(9, struct.pack(f"<{len(values)}f", *values))
    return field(1, *shape) + field(2, FLOAT32) + field(7, name) + data


def external(location, offset, length):
    return field(12, field(1, location) + field(2, offset) + field(3, length))


def node(op, inputs, output, *attributes):
    return field(1, *words(inputs)) + field(2, output) + field(4, op) + field(5, *attributes)


def constant(output, value):
    """An integer, a tuple of integers, or "U" for the monad."""
    if value == "U":
        content = field(15, "Monad:UMonad")
    elif isinstance(value, int):
        content = field(15, "scalar:value0") + field(16, INT64) + field(3, value)
    else:
        tag = "scalar:Tuple[" + "".join(f"value{index + 1}," for index in range(len(value))) + "],"
        content = field(15, tag) + field(16, INT64) + field(10, *value)
    return node("Constant", [], output, field(1, "value") + content)


def graph(name, inputs, nodes, output, weights=()):
    """`inputs` maps each name to its shape."""
    declared = [field(1, key) + field(2, tensor("", shape)) for key, shape in inputs.items()]
    head = field(1, *nodes) + field(2, name) + field(3, *weights)
    return head + field(5, *declared) + field(6, field(1, output))


def save(path, main, *functions, header=HEADER):
    Path(path).write_bytes(header + field(7, main) + field(8, *functions))
