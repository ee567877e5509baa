#!/usr/bin/env python3
"""Replays the test data's models and single ops on MindSpore, and compares with PyTorch's values.

usage: mindspore_calls.py GRADFUSE [PATTERN]       needs the same set-up as mindspore_run.py

Each case is compiled at -O0, where every launch is a `call`, for cpu and for ascend. The training
runs are also compiled at -O2 for cpu, where AKG builds their fused kernels. PATTERN is a regular
expression that picks cases by name. mindspore_run.py says how a folder is run.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from akg_eval import Array
from mindspore_run import NoCall, Step
from safetensors import safe_open
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "test" / "python"))
from philox import dropout_mask  # noqa: E402
from tensors import under  # noqa: E402

TESTDATA = ROOT / "testdata"
CPU, ASCEND = ["--target=cpu", "--codegen=akg"], ["--target=ascend", "--precision=fp32"]
IR_TYPES = {"bool": "bool", "float": "f", "int": "i", "uint": "u"}
# MindSpore's CPU kernels leave out some types, which says nothing about a call's meaning.
NO_KERNEL = re.compile(r"Unsupported data type|input type \S+ is invalid|must be (a type of|in) \{")

Tensors = dict[str, Array]


@dataclass
class Case:
    name: str
    model: Path | str  # A file, or text IR.
    flags: list[str]
    inputs: Tensors
    expected: Tensors
    steps: int = 0
    # A whole model gathers the errors of MindSpore's and AKG's approximate Exp and Tanh.
    tolerance: float = 1e-4
    setups: list[list[str]] = field(default_factory=lambda: [[*CPU, "-O0"], [*ASCEND, "-O0"]])


def ir_type(x: Array) -> str:
    kind = re.sub(r"\D+", lambda word: IR_TYPES[word[0]], x.dtype.name)
    return f"{kind}[{','.join(map(str, x.shape))}]"


def ordinary_part(op: str, inputs: Tensors, expected: Tensors) -> tuple[Tensors, Tensors]:
    """Leave out what MindSpore does not define: NaN, overflow, and integers divided by zero."""
    if not re.match(r"\w*(Div|Mod|Shift|imum|Pow|Sign)\(", op):
        orders = re.match(r"Reduce|Arg|TopK", op)
        has_nan = any(np.isnan(x).any() for x in inputs.values())
        return ({}, {}) if orders and has_nan else (inputs, expected)
    operands = np.broadcast_arrays(*inputs.values())
    keep = np.logical_and.reduce([np.abs(x.astype(np.float64)) < 64 for x in operands])
    if re.match(r"\w*(Div|Mod)", op):
        keep &= operands[1] != 0
    if re.match(r"Pow|\w*Shift", op) and operands[1].dtype.kind != "f":
        keep &= operands[1] >= 0
    if keep.all():
        return inputs, expected
    kept = {name: x[keep] for name, x in zip(inputs, operands, strict=True)}
    return kept, {"out0": expected["out0"][keep]}


def primitive_cases() -> Iterator[Case]:
    with safe_open(TESTDATA / "eval/ops.safetensors", "numpy") as file:
        names = file.keys()
        for number, op in sorted(file.metadata().items()):
            own = [name for name in names if name.startswith(f"{number}.")]
            if any(file.get_slice(name).get_dtype() == "BF16" for name in own):
                continue  # NumPy has no bfloat16.
            tensors = under(f"{number}.", {name: file.get_tensor(name) for name in own})
            inputs = {name: tensors[name] for name in sorted(tensors) if name.startswith("in")}
            expected = {name: tensors[name] for name in sorted(tensors) if name.startswith("out")}
            inputs, expected = ordinary_part(op, inputs, expected)
            # Only Ascend's rewrite makes the depthwise ops, and never with the strides of these.
            if not expected or op.startswith("Depthwise"):
                continue
            parameters = ", ".join(f"%{name}: {ir_type(x)}" for name, x in inputs.items())
            operands, results = (", ".join(f"%{name}" for name in d) for d in (inputs, expected))
            node = op.replace("()", f"({operands})")
            text = f"graph @g({parameters}) {{\n{results} = {node}\nreturn {results}\n}}"
            yield Case(f"{op} {number}", text, ["--grad=none"], inputs, expected)


def dropout_case() -> Case:
    mask = np.reshape(dropout_mask(210, 0.7, seed=-5, step=9, stream=3), (6, 35))
    node = "DropoutGenMask(%step) {shape = [6,35], keep_prob = 0.7, seed = -5, stream = 3}"
    text = f"graph @g(%step: i64[]) {{\n%mask = {node}\nreturn %mask\n}}"
    return Case("dropout mask", text, ["--grad=none"], {"step": np.array(9)}, {"mask": mask})


def composite_cases() -> Iterator[Case]:
    stored = load_file(TESTDATA / "autodiff/ops.safetensors")
    text = (TESTDATA / "autodiff/ops.ir").read_text()
    for graph in re.finditer(r"^graph @(\w+).*?^}", text, re.S | re.M):
        tensors = under(f"{graph[1]}/", stored)
        yield Case(graph[1], graph[0], ["--wrt=*"], tensors, tensors)


def model_cases() -> Iterator[Case]:
    for pattern, grad in (("onnx*/*", "--grad=inputs"), ("cases/*", "--grad=all")):
        for folder in sorted(TESTDATA.glob(pattern)):
            settings = folder / "case.json"
            flags = json.loads(settings.read_text())["flags"] if settings.exists() else []
            inputs = load_file(folder / "inputs.safetensors")
            expected = load_file(folder / "expected.safetensors")
            yield Case(
                folder.name, folder / "model.onnx", [grad, *flags], inputs, expected, 0, 1e-3
            )


def training_cases() -> Iterator[Case]:
    folder = TESTDATA / "training"
    data, weights = (load_file(folder / f"{name}.safetensors") for name in ("data", "expected"))
    for name, flags in json.loads((folder / "runs.json").read_text()).items():
        expected = under(f"{name}/", weights)
        case = Case(
            f"five steps of {name}", folder / "model.onnx", flags.split(), data, expected, 5, 1e-3
        )
        case.setups.append(CPU)
        yield case


def differences(actual: Tensors, expected: Tensors, relative: float) -> Iterator[str]:
    """Errors are relative L2 norms. A tensor that is zero but for rounding gets a floor."""
    compared = {name: expected[name].astype(np.float64) for name in set(actual) & set(expected)}
    assert compared, "nothing to compare"
    sizes = [
        np.sqrt(np.mean(x[np.isfinite(x)] ** 2)) for x in compared.values() if np.isfinite(x).any()
    ]
    floor = 0.01 * float(np.median(sizes or [0]))
    for name, want in sorted(compared.items()):
        got, finite = actual[name].astype(np.float64).reshape(want.shape), np.isfinite(want)
        tolerance = {"float16": 5e-3, "float32": relative, "float64": relative}.get(
            actual[name].dtype.name, 0
        )
        scale = max(float(np.linalg.norm(want[finite])), floor * np.sqrt(want.size))
        if not np.linalg.norm(got[finite] - want[finite]) <= tolerance * scale:
            yield f"{name} is {got.ravel()[:6]}, not {want.ravel()[:6]}"
        elif not np.array_equal(got[~finite], want[~finite], equal_nan=True):
            yield f"{name} has {got[~finite][:6]} for {want[~finite][:6]}"


def replay(gradfuse: str, case: Case, setup: list[str], scratch: Path, seen: set[str]) -> str:
    """Return what is wrong, and add the operators that ran to `seen`."""
    model = case.model if isinstance(case.model, Path) else scratch / "model.ir"
    if isinstance(case.model, str):
        model.write_text(case.model)
    command = [gradfuse, "compile", str(model), "-o", str(scratch / "out"), "--dump-ir=none"]
    compiled = subprocess.run([*command, *case.flags, *setup], capture_output=True, text=True)
    if compiled.returncode:
        return compiled.stderr
    step = Step(scratch / "out")
    outputs = [step.run(case.inputs, number) for number in range(case.steps or 1)]
    seen.update(kernel["call"]["op"] for kernel in step.memory.graph["kernels"] if "call" in kernel)
    actual = step.weights() if case.steps else outputs[0]
    return "; ".join(differences(actual, case.expected, case.tolerance))


def main(gradfuse: str, pattern: str = "") -> int:
    counts: Counter[str] = Counter()
    seen: set[str] = set()
    cases = [*primitive_cases(), *composite_cases(), *model_cases(), *training_cases()]
    cases.append(dropout_case())
    for case in (case for case in cases if re.search(pattern, case.name)):
        for setup in case.setups:
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    fault = replay(gradfuse, case, setup, Path(scratch), seen)
                status = "wrong" if fault else "right"
            except Exception as error:
                fault = " ".join([*getattr(error, "__notes__", []), repr(error)])
                lacks = NO_KERNEL.search(fault)
                status = (
                    "no call" if isinstance(error, NoCall) else "no kernel" if lacks else "wrong"
                )
            counts[status] += 1
            if fault:
                print(f"{status}: {case.name} {' '.join(setup)}: {fault[:500]}", flush=True)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    print(f"{tally}; {len(seen)} operators ran: {' '.join(sorted(seen))}")
    return 1 if counts["wrong"] or not counts["right"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
