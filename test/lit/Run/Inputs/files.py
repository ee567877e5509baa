"""Makes and prints small safetensors files.

files.py make FILE NAME=DTYPE:SHAPE:VALUES...    for example x=F32:2,1:0.5,3
files.py show FILE
"""

import sys

import tensors


def parse(text):
    dtype, shape, values = text.split(":")
    number = float if dtype.startswith("F") else int
    dims = [int(dim) for dim in shape.split(",") if dim]
    return tensors.Tensor(dtype, dims, [number(value) for value in values.split(",")])


command, path, *entries = sys.argv[1:]
if command == "make":
    tensors.save(path, {name: parse(text) for name, text in (e.split("=") for e in entries)})
else:
    for name, tensor in sorted(tensors.load(path).items()):
        print(name, tensor.dtype, tensor.shape, *(f"{value:g}" for value in tensor.values))
