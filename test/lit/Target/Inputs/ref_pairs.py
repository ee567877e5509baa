"""Two momentum steps for every pair of a weight's and its kernel's format and type.

An op-info file gives ApplyMomentum one row, and the graph has a weight in each format and type. The
sizes are unaligned, and all values are exact in float16, so the weights must match to the bit.
"""

import itertools
import json
import math
import sys
from pathlib import Path

import tensors
from cases import call

FORMATS = [
    "DefaultFormat", "NHWC", "HWCN", "NC1HWC0", "FracZ", "FRACTAL_NZ", "C1HWNCoC0", "NDC1HWC0",
    "FRACTAL_Z_3D", "FRACTAL_ZN_LSTM",
]  # fmt: skip
ORIGINS = [*FORMATS, "FracZ,groups=2", "NC1HWC0_C04", "FRACTAL_Z_C04", "NC1HWC0,reshape=NC"]
TYPES = {"f16": "float16", "f32": "float32"}
RATE, MOMENTUM = 0.25, 0.5


def shape_for(origin, kernel):
    """The most awkward shape that both formats can hold."""
    if "reshape" in origin:
        return None if "LSTM" in kernel else [5, 19]
    if "LSTM" in origin + kernel:
        return [12, 4, 1, 1] if "C04" in origin else [12, 19, 1, 1]
    return [18, 3, 2, 3] if "C04" in origin else [6, 17, 2, 3]


def numbers(shape, step):
    return [(index * step % 31 - 15) / 4 for index in range(math.prod(shape))]


def write_op_info(path, kernel, dtype):
    tensor, scalar = f"{dtype}:{kernel}", f"{dtype}:DefaultFormat"
    entry = {
        "inputs": ["var", "accum", "lr", "grad", "momentum"],
        "outputs": ["var", "accum"],
        "rows": [[tensor, tensor, scalar, tensor, scalar, tensor, tensor]],
    }
    path.write_text(json.dumps({"ops": {"ApplyMomentum": entry}}))


def write_graph(path, weights):
    parameters, lines = ["%x: f32[]"], []
    for name, (origin, dtype, shape) in weights.items():
        plain = f"{dtype}{shape}"
        stored = plain if origin == "DefaultFormat" else f"{plain}{{{origin}}}"
        parameters += [
            f"%{name}: weight {stored} = {numbers(shape, 7)}",
            f"%{name}_m: state {stored}",
            f"%{name}_g: {plain} = {numbers(shape, 11)}",
        ]
        lines += [
            f"%{name}_lr = Constant({RATE}) : {dtype}[]",
            f"%{name}_mu = Constant({MOMENTUM}) : {dtype}[]",
            f"%{name}_1, %{name}_m1 = "
            f"ApplyMomentum(%{name}, %{name}_m, %{name}_lr, %{name}_g, %{name}_mu)",
        ]
    body = "\n".join(lines)
    path.write_text(f"graph @main({', '.join(parameters)}) {{\n{body}\nreturn %x\n}}\n")


def check(folder, kernel, kernel_type, level):
    pairs = [(o, t, shape_for(o, kernel)) for o in ORIGINS for t in TYPES if shape_for(o, kernel)]
    weights = {f"w{index}": pair for index, pair in enumerate(pairs)}
    write_graph(folder / "graph.ir", weights)
    write_op_info(folder / "ops.json", kernel, kernel_type)
    out, saved = folder / "out", folder / "saved.safetensors"
    flags = ["--op-info", folder / "ops.json", "--weight-layout=plain", "--dump-ir=none", level]
    call("gradfuse", "compile", folder / "graph.ir", "-o", out, *flags)
    files = ["--inputs", folder / "x.safetensors", "--outputs", folder / "y.safetensors"]
    call("gradfuse", "run", out, *files, "--steps=2", "--save-weights", saved)

    graph = json.loads((out / "kernel_graph.json").read_text())
    types = {entry["name"]: (entry["format"], entry["dtype"]) for entry in graph["tensors"]}
    updates = [entry for entry in graph["kernels"] if entry["op"] == "ApplyMomentum"]
    assert level != "-O0" or len(updates) == len(weights)
    assert all(types[entry["outputs"][0]] == (kernel, kernel_type) for entry in updates)

    found = tensors.load(saved)
    for name, (origin, dtype, shape) in weights.items():
        steps = RATE * (2 + MOMENTUM)
        expected = [
            w - steps * g for w, g in zip(numbers(shape, 7), numbers(shape, 11), strict=True)
        ]
        assert found[name].values == expected, f"{dtype} {origin} under {kernel_type} {kernel}"


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    tensors.save(scratch / "x.safetensors", {"x": tensors.Tensor("F32", [], [0.0])})
    for kernel_format, kernel_dtype in itertools.product(FORMATS, TYPES.values()):
        check(scratch, kernel_format, kernel_dtype, "-O0")
    for kernel_format in ["NC1HWC0", "FRACTAL_NZ", "C1HWNCoC0"]:
        check(scratch, kernel_format, "float16", "-O2")
