"""The kinds of kernel that AKG refuses or miscompiles, found from the JSON in plain Python.

This shares no code with the compiler's own rules, and needs no package, so the tests use it too.
docs/akg.md lists the limits, and where they come from.
"""

import math
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

LACKING = {
    "cpu": {"ACos", "Acosh", "Asin", "Asinh", "Atan2", "Expm1", "Gather"},
    "cuda": set(),
    "aicore": {
        *("ACos", "Acosh", "Asin", "Asinh", "Atan", "Atan2", "Cos", "Sin", "Erf", "Expm1"),
        *("Floor", "FloorDiv", "FloorMod", "Gather", "IsFinite", "IsInf", "IsNan"),
    },
}
REDUCTIONS = {"ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"}
WRITES = {"Assign", "InplaceAssign"}


def operands(op: Json) -> list[Json]:
    return [desc for group in op["input_desc"] for desc in group]


def names(op: Json) -> list[str]:
    return [desc["tensor_name"] for desc in operands(op) if "value" not in desc]


def result(op: Json) -> Json:
    return dict(op["output_desc"][0])


def reduced_axes(op: Json) -> set[int]:
    rank = len(operands(op)[0]["shape"])
    given = [attr["value"] for attr in op.get("attr") or [] if attr["name"] == "axis"]
    axes = given[0] if given and isinstance(given[0], list) else given
    return {axis % rank for axis in axes or range(rank)}


def reduces_rows(op: Json) -> bool:
    """Whether no axis that is kept lies inside one that is reduced."""
    shape, axes = operands(op)[0]["shape"], reduced_axes(op)
    return all(size == 1 or axis in axes for axis, size in enumerate(shape) if axis > min(axes))


def aicore_faults(op: Json, makers: dict[str, str]) -> Iterator[str]:
    first, out = operands(op)[0], result(op)
    types = {first["data_type"], out["data_type"]}
    if op["name"] == "Cast" and len(types) == 2:
        has_byte = types & {"int8", "uint8"}
        int_to_bool = (first["data_type"], out["data_type"]) == ("int32", "bool")
        if "int64" in types or int_to_bool or (has_byte and "float16" not in types):
            yield f"no Cast from {first['data_type']} to {out['data_type']}"
    if op["name"] == "NotEqual" and not first["data_type"].startswith("float"):
        yield f"no NotEqual of {first['data_type']}"
    is_wide_extreme = op["name"] in ("ReduceMax", "ReduceMin") and first["data_type"] != "float16"
    if is_wide_extreme and len(first["shape"]) - 1 in reduced_axes(op):
        yield f"{op['name']} over the last axis takes only float16"
    if op["name"] == "TransData" and math.prod(out["shape"]) > math.prod(first["shape"]):
        yield "TransData leaves garbage in the padding that it adds"
    if op["name"] == "Select" and makers.get(first["tensor_name"]) in ("Equal", "NotEqual"):
        yield "Select cannot follow Equal or NotEqual"


def cpu_faults(kernel: Json) -> Iterator[str]:
    ops = [op for op in kernel["op_desc"] if op["name"] not in WRITES | {"Reshape"}]
    if "buffer_stitch" in kernel:
        yield "there is no buffer_stitch"
    # A copy into the target of a write computes nothing.
    computing = [op for op in ops if op["name"] != "BroadcastTo"]
    if len(computing) > 1 and any(op["name"] == "Transpose" for op in ops):
        yield "a Transpose beside another op is miscompiled"
    reduced: set[str] = set()
    for op in kernel["op_desc"]:
        reads_reduced = not reduced.isdisjoint(names(op))
        if reads_reduced and op in ops:
            yield f"{op['name']} may read a reduction before it is complete"
        if reads_reduced or op["name"] in REDUCTIONS:
            reduced.add(result(op)["tensor_name"])


def cuda_faults(kernel: Json) -> Iterator[str]:
    reductions = [op for op in kernel["op_desc"] if op["name"] in REDUCTIONS]
    if "buffer_stitch" in kernel and not all(map(reduces_rows, reductions)):
        yield "buffer_stitch takes only reductions over the last axes"


def stale_reads(kernel: Json) -> Iterator[str]:
    """An assigned value is computed into its target, and only what it reads is surely earlier."""
    writes = [op for op in kernel["op_desc"] if op["name"] in WRITES]
    computing = [op for op in kernel["op_desc"] if op not in writes]
    stored = {desc["tensor_name"] for desc in kernel["output_desc"]}
    stored |= {desc["tensor_name"] for write in writes for desc in operands(write)[1:]}
    for write in writes:
        target, value = (desc["tensor_name"] for desc in operands(write)[:2])
        earlier, reads_old = {value}, {target}
        for op in reversed(computing):
            if result(op)["tensor_name"] in earlier:
                earlier.update(names(op))
        for op in computing:
            name = result(op)["tensor_name"]
            if reads_old.isdisjoint(names(op)):
                continue
            if name not in stored:
                reads_old.add(name)
            elif name not in earlier:
                yield f"{name} may read {target} after the kernel has overwritten it"


def faults(kernel: Json) -> list[str]:
    process, found = kernel["process"], list(stale_reads(kernel))
    makers = {result(op)["tensor_name"]: op["name"] for op in kernel["op_desc"]}
    for op in kernel["op_desc"]:
        if op["name"] in LACKING[process]:
            found.append(f"{process} has no {op['name']}")
        if op["name"] == "Select":
            tensors = [desc for desc in operands(op) if "value" not in desc]
            shapes = {tuple(desc["shape"] or [1]) for desc in [*tensors, result(op)]}
            if len(tensors) < 2 or len(shapes) > 1:
                found.append("Select does not broadcast")
        if process == "aicore" and operands(op):
            found += [f"on aicore, {fault}" for fault in aicore_faults(op, makers)]
    if process != "aicore":
        own = cpu_faults if process == "cpu" else cuda_faults
        found += [f"on {process}, {fault}" for fault in own(kernel)]
    return found
