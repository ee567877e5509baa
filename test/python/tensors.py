"""Tensor files and comparisons in plain Python, so that the tests need no packages."""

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


def npy(descr, shape, data):
    """The content of a .npy file."""
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {tuple(shape)}}}\n".encode()
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + data


def under(prefix, tensors):
    """The tensors whose names have that prefix, without it."""
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


def rows(tensors, first, count):
    """That part of a data set."""
    part = {}
    for name, x in tensors.items():
        width = math.prod(x.shape[1:])
        values = x.values[first * width : (first + count) * width]
        part[name] = Tensor(x.dtype, [count, *x.shape[1:]], values)
    return part


def rms(values):
    return math.hypot(*values) / math.sqrt(len(values)) if values else 0.0


def relative_error(actual, expected, floor=1e-30):
    """The relative L2 error; a tensor smaller than `floor` is measured against that."""
    assert actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}"
    difference = [a - e for a, e in zip(actual.values, expected.values, strict=True)]
    return rms(difference) / max(rms(expected.values), floor)


def require_near(actual, expected, tolerance, floor=1e-30):
    """Require each expected tensor's type and, unless that is a float, its exact values."""
    for name, want in expected.items():
        assert actual[name].dtype == want.dtype, f"{name} is {actual[name].dtype}"
        error = relative_error(actual[name], want, floor)
        limit = tolerance if want.dtype.startswith("F") else 0
        assert error <= limit, f"{name} differs by {error:.2g}"


def require_within(tolerance, actual, expected, subject):
    """Hold each expected tensor's error to the tolerance, whatever its type. Print the largest."""
    errors = {name: relative_error(actual[name], x) for name, x in expected.items()}
    assert errors and all(error <= tolerance for error in errors.values()), f"{subject}: {errors}"
    print(f"{subject}: largest error {max(errors.values()):.1e}")
