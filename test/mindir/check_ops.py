"""Replay testdata/mindir/ops, which holds the table scripts/fixtures/mindir/ops.txt as MindSpore
exported it, and require that every op of the importer is in a file whose results are checked.

usage: check_ops.py GRADFUSE TESTDATA
"""

import gzip
import math
import os
import sys
import tempfile
from pathlib import Path

import tensors
from cases import call
from mindir_writer import constant, graph, node, save, tensor
from onnx_writer import field

GRADFUSE, TESTDATA = sys.argv[1], Path(sys.argv[2])
MODEL = Path("model.mindir")
TOLERANCES = {"F16": 4e-3, "F32": 2e-5, "F64": 1e-12}


def agree(actual, expected, is_relative):
    """An error counts against the largest element, or if `is_relative`, against its own."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if expected.dtype not in TOLERANCES:
        return actual.values == expected.values
    tolerance = TOLERANCES[expected.dtype]
    largest = max(map(abs, filter(math.isfinite, expected.values)), default=0)
    floor = 1e-37 if is_relative else tolerance * largest
    return all(
        math.isnan(a) if math.isnan(e) else math.isclose(a, e, rel_tol=tolerance, abs_tol=floor)
        for a, e in zip(actual.values, expected.values, strict=True)
    )


def differences(group, inputs, expected):
    """Run MODEL. An expected tensor's name starts with that of its output."""
    tensors.save("in", inputs)
    call(GRADFUSE, "run", MODEL, "--inputs", "in", "--outputs", "out", "--quiet")
    actual = tensors.load("out")
    assert len(actual) == len(expected), f"{group} has {len(actual)} results"
    return [
        f"{group}, {name}:\n  {actual[name.split()[0]]}, expected\n  {value}"
        for name, value in expected.items()
        if not agree(actual[name.split()[0]], value, is_relative=group == "limits")
    ]


def replay(group):
    MODEL.write_bytes(gzip.decompress((TESTDATA / f"ops/{group}.mindir.gz").read_bytes()))
    inputs = tensors.load(TESTDATA / f"ops/{group}.safetensors")
    expected = {name: inputs.pop(name) for name in list(inputs) if name.startswith("output_")}
    return differences(group, inputs, expected)


def run_ops_that_exports_leave_out():
    """Today's exporter drops logging, folds Rank and DType, and expands the padded convolutions."""
    logging = ["Print", "ScalarSummary", "TensorSummary", "ImageSummary", "HistogramSummary"]
    nodes = [constant("u", "U"), *(node(op, "x u", f"log{op}") for op in logging)]
    nodes += [node("Rank", "x", "n"), node("DType", "x", "type"), node("Cast", "n type", "rank")]
    nodes.append(node("Depend", "rank " + " ".join(f"log{op}" for op in logging), "y0"))
    expected = {"output_0": tensors.Tensor("F32", [], [1])}
    nodes += [constant("one", 1), constant("same", 1)]
    for dims in (1, 2, 3):
        shape = (1,) * (dims + 1) + (2,)
        nodes += [constant(f"s{dims}", shape), node("Reshape", f"x s{dims}", f"x{dims}")]
        inputs = f"x{dims} x{dims} bias one same one one"
        nodes.append(node(f"Conv{dims}DPadding", inputs, f"y{dims}"))
        expected[f"output_{dims}"] = tensors.Tensor("F32", list(shape), [25 + 36 + 7, 30 + 7])
    nodes.append(node("MakeTuple", "y0 y1 y2 y3", "y"))
    save(MODEL, graph("g", {"x": [2]}, nodes, "y", [tensor("bias", [1], [7])]))
    return differences("written here", {"x": tensors.Tensor("F32", [2], [5, 6])}, expected)


def untested_ops(models):
    table = call(GRADFUSE, "inspect", "--ops").split("import from MindIR")[1].split("\n\n")[0]
    ops = [line.split()[0] for line in table.splitlines()[1:]]
    assert "Conv2D" in ops, table
    # An op's name is field 2 of a PrimitiveProto, or in the old dialect field 4 of a node.
    return [op for op in ops if field(2, op) not in models and field(4, op) not in models]


def check():
    wrong, models = run_ops_that_exports_leave_out(), [MODEL.read_bytes()]
    for path in sorted(TESTDATA.glob("ops/*.safetensors")):
        wrong += replay(path.stem)
        models.append(MODEL.read_bytes())
    assert not wrong, "\n".join(wrong)
    # check_export.py compares the results of these.
    models += [path.read_bytes() for path in TESTDATA.glob("*-*/model.mindir")]
    missing = untested_ops(b"".join(models))
    assert not missing, f"add rows to scripts/fixtures/mindir/ops.txt for {' '.join(missing)}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        check()
