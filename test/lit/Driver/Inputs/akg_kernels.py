"""Writes small kernels and their inputs, or with FILE NUMBER..., checks the result `y` in FILE."""

import json
import sys
from pathlib import Path

import tensors


def tensor(name, shape, dtype="float32", **more):
    return {"tensor_name": name, "shape": shape, "data_type": dtype, **more}


def op(name, operands, result, **attrs):
    return {
        "name": name,
        "attr": [{"name": key, "value": value} for key, value in attrs.items()],
        "input_desc": [[operand] for operand in operands],
        "output_desc": [result],
    }


def write(name, inputs, ops, outputs, **more):
    kernel = {"op": name, "process": "cpu", "op_desc": ops, "output_desc": outputs, **more}
    Path(f"{name}.info").write_text(json.dumps(kernel | {"input_desc": [[x] for x in inputs]}))


def write_all():
    x, mask = tensor("x", [2, 3]), tensor("mask", [3], "bool")
    t, y, fake = (tensor(name, [2, 3]) for name in ("t", "y", "fake"))
    negate = op("Neg", [x], t)
    write("select", [x, mask], [negate, op("Select", [mask, t, x], y)], [y])
    overwrite = op("InplaceAssign", [x, t, t], fake, fake_output=True)
    write("stale", [x], [negate, op("Mul", [x, x], y), overwrite], [y, fake])

    wide, sums = tensor("wide", [2, 3], "float64"), tensor("y", [3], "float64")
    ops = [
        op("Cast", [x, tensor("type", [1], "int64", value=44)], wide),
        op("ReduceSum", [wide, tensor("axis", [1], "int64", value=[0])], sums, skip_mode=False),
    ]
    for version in (2, 3):
        write(f"version{version}", [x], ops, [sums], version=version)
    values = {
        "x": tensors.Tensor("F32", [2, 3], [1, 2, 3, 4, 5, 6]),
        "mask": tensors.Tensor("BOOL", [3], [True, False, False]),
    }
    tensors.save("in.safetensors", values)


if len(sys.argv) == 1:
    write_all()
else:
    found = tensors.load(sys.argv[1])["y"].values
    assert found == [float(number) for number in sys.argv[2:]], found
