"""A strict reading of the structure of an AKG kernel, which shares no code with the compiler."""

import itertools
import math
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "scripts/checks"))
import akg_limits

UNARY = "Abs Neg Exp Expm1 Log Sqrt Rsqrt Reciprocal Tanh Sin Cos Asin ACos Atan Asinh Acosh Erf"
BINARY = "Add Sub Mul RealDiv Div FloorDiv Mod FloorMod Pow Atan2 Maximum Minimum"
ARITHMETIC = {*UNARY.split(), *BINARY.split(), "Floor", "Sign", "AddN"}
PREDICATES = {
    "Equal", "NotEqual", "Greater", "GreaterEqual", "Less", "LessEqual",
    "IsNan", "IsInf", "IsFinite", "LogicalAnd", "LogicalOr", "LogicalNot",
}  # fmt: skip
OTHERS = {
    "MatMul", "BatchMatMul", "Concat", "Gather", "OneHot", "StridedSlice", "TransData", "Tile",
    "GatherNd", "TensorScatterAdd", "UnsortedSegmentSum", "PadAkg", "UnPadAkg", "Argmax", "Argmin",
    "CumSum", "ElemAny", "Assign", "InplaceAssign", "ExpandDims",
}  # fmt: skip


def broadcast(shapes):
    result = []
    for dims in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        sizes = set(dims) - {1}
        assert len(sizes) <= 1, f"{shapes} do not broadcast"
        result.insert(0, sizes.pop() if sizes else 1)
    return result


def result_of(name, operands, attrs):
    """The type and shape that the op yields, or None for an op that has no rule here."""
    types, shapes = [t["data_type"] for t in operands], [t["shape"] for t in operands]
    if name in ARITHMETIC | PREDICATES | {"Select"}:
        assert len(set(types[name == "Select" :])) == 1, f"{name} mixes {types}"
        return "bool" if name in PREDICATES else types[-1], broadcast(shapes)
    if name in akg_limits.REDUCTIONS:
        kept = [1 if axis in attrs["axis"] else n for axis, n in enumerate(shapes[0])]
        dropped = [n for axis, n in enumerate(shapes[0]) if axis not in attrs["axis"]]
        return types[0], kept if attrs["keep_dims"] else dropped
    if name in ("Cast", "Round"):
        return attrs["dst_type"] if name == "Cast" else "int32", shapes[0]
    if name == "Reshape":
        assert math.prod(attrs["shape"]) == math.prod(shapes[0])
        return types[0], attrs["shape"]
    if name == "BroadcastTo":
        return types[0], broadcast([shapes[0], attrs["shape"]])
    if name == "Transpose":
        return types[0], [shapes[0][axis] for axis in attrs["perm"]]
    assert name in OTHERS, f"{name} is no AKG primitive"
    return None


def signature(dtype, shape):
    return dtype, list(itertools.dropwhile(lambda n: n == 1, shape))


def check(kernel, process):
    assert (kernel["composite"], kernel["platform"], kernel["process"]) == (True, "AKG", process)
    defined = {t["tensor_name"]: t for group in kernel["input_desc"] or [] for t in group}

    def check_use(tensor):
        if "value" in tensor:
            assert tensor["shape"] == [1] and math.isfinite(tensor["value"])
            return
        definition = defined[tensor["tensor_name"]]
        assert definition["data_type"] == tensor["data_type"]
        assert math.prod(definition["shape"]) == math.prod(tensor["shape"])

    for op in kernel["op_desc"]:
        operands = akg_limits.operands(op)
        (result,) = op["output_desc"]
        for tensor in operands:
            check_use(tensor)
        attrs = {attr["name"]: attr["value"] for attr in op["attr"] or []}
        if expected := result_of(op["name"], operands, attrs):
            assert signature(*expected) == signature(result["data_type"], result["shape"]), op
        assert result["tensor_name"] not in defined
        defined[result["tensor_name"]] = result
    for tensor in kernel["output_desc"]:
        check_use(tensor)
    assert not (faults := akg_limits.faults(kernel)), f"{kernel['op']}: {faults}"
