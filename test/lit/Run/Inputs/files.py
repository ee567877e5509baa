"""Makes and prints small safetensors files, and makes float32 .npy files.

files.py make FILE NAME=DTYPE:SHAPE:VALUES...    for example x=F32:2,1:0.5,3
files.py show FILE
"""

import struct
import sys
from pathlib import Path

import tensors


def parse(text):
    dtype, shape, values = text.split(":")
    number = float if dtype.startswith("F") else int
    dims = [int(dim) for dim in shape.split(",") if dim]
    return tensors.Tensor(dtype, dims, [number(value) for value in values.split(",")])


command, path, *entries = sys.argv[1:]
if command == "make" and path.endswith(".npy"):
    x = parse(entries[0].split("=")[1])
    Path(path).write_bytes(
        tensors.npy("<f4", x.shape, struct.pack(f"<{len(x.values)}f", *x.values))
    )
elif command == "make":
    tensors.save(path, {name: parse(text) for name, text in (e.split("=") for e in entries)})
else:
    for name, tensor in sorted(tensors.load(path).items()):
        print(name, tensor.dtype, tensor.shape, *(f"{value:g}" for value in tensor.values))
