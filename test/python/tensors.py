"""Safetensors files and comparisons in plain Python, so that the tests need no packages."""

import json
import math
import struct
from dataclasses import dataclass
from pathlib import Path

CODES = {
    "F64": "d", "F32": "f", "F16": "e", "I64": "q", "I32": "i", "I16": "h", "I8": "b",
    "U64": "Q", "U32": "I", "U16": "H", "U8": "B", "BOOL": "?",
}  # fmt: skip


@dataclass
class Tensor:
    dtype: str
    shape: list
    values: list


def pack(tensor):
    return struct.pack(f"<{math.prod(tensor.shape)}{CODES[tensor.dtype]}", *tensor.values)


def unpack(dtype, shape, data):
    return Tensor(dtype, shape, list(struct.unpack(f"<{math.prod(shape)}{CODES[dtype]}", data)))


def load(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        first, last = entry["data_offsets"]
        tensors[name] = unpack(entry["dtype"], entry["shape"], data[start + first : start + last])
    return tensors


def save(path, tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        packed = pack(tensor)
        offsets = [len(data), len(data) + len(packed)]
        header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets}
        data += packed
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def rms(values):
    return math.hypot(*values) / math.sqrt(len(values)) if values else 0.0


def relative_error(actual, expected, floor=1e-30):
    """The relative L2 error; a tensor smaller than `floor` is measured against that."""
    assert actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}"
    difference = [a - e for a, e in zip(actual.values, expected.values, strict=True)]
    return rms(difference) / max(rms(expected.values), floor)
