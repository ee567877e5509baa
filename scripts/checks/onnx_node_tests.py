#!/usr/bin/env python3
"""Run the node tests of the onnx package through `gradfuse run MODEL`, and count the outcomes.

usage: onnx_node_tests.py GRADFUSE [GLOB...] [--list-refused]        needs onnx and numpy

A test passes within its own tolerance. It is refused if gradfuse ends with status 1 and names one
of the model's ops. Anything else is wrong, and makes the exit status 1. Of random draws, only the
type and shape are compared.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

SAFETENSORS_TYPES = {
    "bool": "BOOL", "int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64", "uint8": "U8",
    "uint16": "U16", "uint32": "U32", "uint64": "U64", "float16": "F16", "bfloat16": "BF16",
    "float32": "F32", "float64": "F64",
}  # fmt: skip

# Tests that fail for a reason of their own. They are listed, and counted apart.
FLAWED = {
    "test_dft_inverse*": "it allows 1e-7 on sums of float32 terms near 100",
    "test_qlinearmatmul_?D_int8_*": "in onnx 1.21 it wraps where onnxruntime saturates",
}

Tensors = dict[str, np.ndarray]


def tensors_of(declared: Any, values: Any) -> Tensors:
    """Leaves out sequences, optional values, and types that safetensors lacks."""
    tensors = {}
    for info, value in zip(declared, values, strict=False):
        if not info.type.HasField("tensor_type"):
            continue
        if isinstance(value, Path):
            value = onnx.load_tensor(str(value))
        array = np.asarray(
            numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
        )
        if array.dtype.name in SAFETENSORS_TYPES:
            tensors[info.name] = array
    return tensors


def load_case(case: Any) -> tuple[onnx.ModelProto, Tensors, Tensors]:
    """Older packages ship the cases as files, and newer ones generate them."""
    if case.model is not None:
        model, (inputs, outputs) = case.model, case.data_sets[0]
    else:
        model = onnx.load(f"{case.model_dir}/model.onnx")
        folder = Path(case.model_dir, "test_data_set_0")
        inputs = [folder / f"input_{i}.pb" for i in range(len(model.graph.input))]
        outputs = [folder / f"output_{i}.pb" for i in range(len(model.graph.output))]
    return model, tensors_of(model.graph.input, inputs), tensors_of(model.graph.output, outputs)


def save_tensors(path: Path, tensors: Tensors) -> None:
    header, data = {}, b""
    for name, array in tensors.items():
        header[name] = {
            "dtype": SAFETENSORS_TYPES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def find_difference(
    path: Path, expected: Tensors, rtol: float, atol: float, is_random: bool
) -> str | None:
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    for name, want in expected.items():
        entry = header.get(name, {})
        wanted_type = SAFETENSORS_TYPES[want.dtype.name], list(want.shape)
        if (entry.get("dtype"), entry.get("shape")) != wanted_type:
            return f"{name} is {entry}, expected {wanted_type}"
        if is_random:
            continue
        first, last = entry["data_offsets"]
        got = np.frombuffer(content[start + first : start + last], want.dtype).reshape(want.shape)
        if "float" in want.dtype.name:
            # ONNX's own runner has this tolerance for bfloat16.
            relative = max(rtol, 2**-6) if want.dtype.name == "bfloat16" else rtol
            close = np.isclose(got.astype(float), want.astype(float), relative, atol, True)
        else:
            close = got == want
        if not np.all(close):
            return f"{name} has {got[~close][:3]}, expected {want[~close][:3]}"
    return None


def run_case(gradfuse: str, case: Any, scratch: Path) -> tuple[str, str]:
    model, inputs, expected = load_case(case)
    model_path, given, result = scratch / "m.onnx", scratch / "in", scratch / "out"
    model_path.write_bytes(model.SerializeToString())
    save_tensors(given, inputs)
    command = [gradfuse, "run", str(model_path), "--inputs", str(given), "--outputs", str(result)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    message = done.stderr.strip().replace(f"{model_path}: ", "")
    if done.returncode == 1 and any(node.op_type in message for node in model.graph.node):
        return "refused", message
    if done.returncode != 0:
        return "wrong", f"status {done.returncode}: {message}"
    if len(expected) != len(model.graph.output):
        return "wrong", "it ran, though an output is no supported tensor"
    is_random = any(node.op_type.startswith(("Bernoulli", "Random")) for node in model.graph.node)
    difference = find_difference(result, expected, case.rtol, case.atol, is_random)
    return ("wrong", difference) if difference else ("passed", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gradfuse")
    parser.add_argument("globs", nargs="*", default=["*"], help="such as 'test_conv*'")
    parser.add_argument("--list-refused", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # the cases overflow on purpose

    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for case in sorted(load_model_tests(kind="node"), key=lambda case: case.name):
            if not any(fnmatch(case.name, glob) for glob in options.globs):
                continue
            outcome, detail = run_case(options.gradfuse, case, Path(scratch))
            for glob, flaw in FLAWED.items():
                if outcome == "wrong" and fnmatch(case.name, glob):
                    outcome, detail = "flawed", f"{flaw}: {detail}"
            counts[outcome] += 1
            if outcome in ("wrong", "flawed") or (outcome == "refused" and options.list_refused):
                print(f"{case.name}: {outcome}: {detail}", flush=True)
    print(
        f"onnx {onnx.__version__}: {counts['passed']} of {counts.total()} passed, "
        f"{counts['refused']} refused by name, {counts['flawed']} flawed, {counts['wrong']} wrong"
    )
    return 1 if counts["wrong"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
