"""Writes ONNX files in plain Python, so that the tests need no packages.

Each function returns one message of onnx.proto:

    save("relu.onnx", graph([node("Relu", "x", "y")], [value("x", ["batch", 3])], ["y"]))
"""

import struct
from pathlib import Path

from tensors import CODES

ELEMENT_TYPES = {
    "F32": 1, "U8": 2, "I8": 3, "U16": 4, "I16": 5, "I32": 6, "I64": 7, "STRING": 8, "BOOL": 9,
    "F16": 10, "F64": 11, "U32": 12, "U64": 13, "I4": 22,
}  # fmt: skip


class TensorProto(bytes):
    pass


class GraphProto(bytes):
    pass


class Reference(str):
    """In a function, an attribute whose value is the caller's attribute of this name."""


def varint(number):
    number &= 2**64 - 1
    data = bytearray()
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    return bytes([*data, number])


def field(number, *contents):
    """One field for each int, float, string or message."""
    parts = []
    for content in contents:
        if isinstance(content, int):
            parts += [varint(number << 3), varint(content)]
        elif isinstance(content, float):
            parts += [varint(number << 3 | 5), struct.pack("<f", content)]
        else:
            data = content.encode() if isinstance(content, str) else content
            parts += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(parts)


def entries(number, mapping):
    return field(number, *(field(1, key) + field(2, str(text)) for key, text in mapping.items()))


def words(names):
    return names.split() if isinstance(names, str) else names


def tensor(name, shape, values=None, dtype="F32", data=b""):
    """Stores `values` as raw bytes; `data` is any other encoded field that holds them."""
    if values is not None:
        data = field(9, struct.pack(f"<{len(values)}{CODES[dtype]}", *values))
    return TensorProto(field(1, *shape) + field(2, ELEMENT_TYPES[dtype]) + field(8, name) + data)


def ints(name, *values):
    return tensor(name, [len(values)], values, "I64")


def scalar(name, number, dtype="F32"):
    return tensor(name, [], [number], dtype)


def external(**settings):
    """The `data` of a tensor in another file: location, and perhaps offset and length."""
    return entries(13, settings) + field(14, 1)


def value(name, shape=None, dtype="F32", metadata=None):
    """A dim is a size, a name, or None."""
    kind = field(1, ELEMENT_TYPES[dtype])
    if shape is not None:
        dims = [b"" if d is None else field(1 if isinstance(d, int) else 2, d) for d in shape]
        kind += field(2, field(1, *dims))
    return field(1, name) + field(2, field(1, kind)) + entries(4, metadata or {})


def attribute(name, content):
    if isinstance(content, Reference):
        return field(1, name) + field(21, content)
    is_list = isinstance(content, list)
    items = content if is_list else [content]
    kinds = [float, int, str, TensorProto, GraphProto]
    index = next(i for i, kind in enumerate(kinds) if isinstance(items[0] if items else 0, kind))
    index += len(kinds) * is_list
    return field(1, name) + field(2 + index, *items) + field(20, 1 + index)


def node(op_type, inputs, outputs, name="", domain="", **attributes):
    """Inputs and outputs are lists, or names between spaces."""
    head = field(1, *words(inputs)) + field(2, *words(outputs)) + field(3, name) + field(4, op_type)
    return head + field(5, *(attribute(*item) for item in attributes.items())) + field(7, domain)


def sparse(values, indices, shape):
    return field(1, values) + field(2, indices) + field(3, *shape)


def graph(nodes, inputs, outputs, initializers=(), value_info=(), metadata=None, sparse=()):
    """An input or output is a `value` or just a name."""

    def declare(items):
        return [value(item) if isinstance(item, str) else item for item in words(items)]

    return GraphProto(
        field(1, *nodes)
        + field(2, "graph")
        + field(5, *initializers)
        + field(11, *declare(inputs))
        + field(12, *declare(outputs))
        + field(13, *value_info)
        + field(15, *sparse)
        + entries(16, metadata or {})
    )


def function(domain, name, inputs, outputs, nodes, **defaults):
    head = field(1, name) + field(4, *words(inputs)) + field(5, *words(outputs)) + field(7, *nodes)
    return head + field(10, domain) + field(11, *(attribute(*item) for item in defaults.items()))


def save(path, main_graph, opset=17, functions=(), producer="test"):
    head = field(1, 8) + field(2, producer) + field(7, main_graph)
    Path(path).write_bytes(head + field(8, field(2, opset)) + field(25, *functions))
