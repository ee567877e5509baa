#!/usr/bin/env python3
"""Writes testdata/eval/ops.safetensors: results of the primitives from NumPy and PyTorch.

The metadata maps each case's number N to its op and attributes in the text IR, with `()` for the
operands. Those are the tensors `N.in0`, `N.in1`, ..., and the results are `N.out0`, ...
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.numpy import save_file

rng = np.random.default_rng(0)
tensors: dict[str, Any] = {}
calls: dict[str, str] = {}


def case(op: str, operands: list[Any], *results: Any, **attrs: Any) -> None:
    number = f"{len(calls):03}"
    spelled = (f"{k} = {v if isinstance(v, str) else json.dumps(v)}" for k, v in attrs.items())
    calls[number] = f"{op}()" + (f" {{{', '.join(spelled)}}}" if attrs else "")
    for side, values in (("in", operands), ("out", results)):
        for index, value in enumerate(values):
            array = value.detach().numpy() if torch.is_tensor(value) else np.asarray(value)
            tensors[f"{number}.{side}{index}"] = array.copy()


def normal(*shape: int) -> Any:
    return rng.normal(size=shape).astype(np.float32)


def variable(*shape: int) -> torch.Tensor:
    return torch.tensor(normal(*shape), requires_grad=True)


def truncated_quotient(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


REAL: dict[str, Callable[[Any], Any]] = {
    "Exp": np.exp, "Expm1": np.expm1, "Log": np.log, "Log1p": np.log1p, "Sqrt": np.sqrt,
    "Rsqrt": lambda x: 1 / np.sqrt(x), "Reciprocal": np.reciprocal, "Sin": np.sin, "Cos": np.cos,
    "Tan": np.tan, "Asin": np.arcsin, "ACos": np.arccos, "Atan": np.arctan, "Sinh": np.sinh,
    "Cosh": np.cosh, "Tanh": np.tanh, "Asinh": np.arcsinh, "Acosh": np.arccosh,
    "Atanh": np.arctanh, "Erf": lambda x: torch.erf(torch.tensor(x)), "Floor": np.floor,
    "Rint": np.rint, "IsNan": np.isnan, "IsInf": np.isinf, "IsFinite": np.isfinite,
    "Abs": np.abs, "Neg": np.negative, "Sign": np.sign, "StopGradient": np.copy,
    "TensorMove": np.copy,
}  # fmt: skip
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "RealDiv": truncated_quotient,
    "Div": truncated_quotient, "FloorDiv": np.floor_divide, "Mod": np.fmod, "FloorMod": np.mod,
    "Maximum": np.maximum, "Minimum": np.minimum, "Equal": np.equal, "NotEqual": np.not_equal,
    "Less": np.less, "LessEqual": np.less_equal, "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
}  # fmt: skip
BITWISE: dict[str, Callable[[Any, Any], Any]] = {
    "BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor,
    "LeftShift": np.left_shift, "RightShift": np.right_shift,
}  # fmt: skip


def elementwise() -> None:
    reals = np.array([-np.inf, -2.5, -0.3, 0, 0.1, 1, 1.5, np.inf, np.nan])
    for name, function in REAL.items():
        case(name, [reals], function(reals))
    case("Round", [reals[1:-2]], np.rint(reals[1:-2]).astype(np.int32))
    for name, binary in (ARITHMETIC | {"Pow": np.power, "Atan2": np.arctan2}).items():
        a, b = reals[:, None].astype(np.float32), np.float32([-2, 0, 0.1, np.inf, np.nan])
        case(name, [a, b], binary(a, b))
    a, b = normal(40).astype(np.float16), normal(40).astype(np.float16)
    case("Mul", [a, b], a * b)
    for dtype in (np.int8, np.int64, np.uint64):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        a = np.array([[low], [low + 1], [7], [high]], dtype)
        b = np.array([0, 3, -1 if low else high, -2 if low else 64], dtype)
        for name, binary in (ARITHMETIC | BITWISE).items():
            case(name, [a, b], binary(a, b))
        case("Pow", [a, b[:2]], a ** b[:2])
        for name, function in {**REAL, "Invert": np.invert}.items():
            if name in ("Abs", "Neg", "Sign", "Invert"):
                case(name, [a], function(a))
        case("Cast", [a], a.astype(np.int16), dst_type="i16")
        case("Cast", [a], a.astype(np.float32), dst_type="f32")
    case("Cast", [reals], reals.astype(bool), dst_type="bool")
    case("Cast", [reals[1:-2]], reals[1:-2].astype(np.int8), dst_type="i8")
    p, q = np.array([[False], [True]]), np.array([False, True])
    case("LogicalAnd", [p, q], p & q)
    case("LogicalOr", [p, q], p | q)
    case("LogicalNot", [p], ~p)
    x, y = np.int64([2**62 + 1, 5]), np.int64(-1)
    case("Select", [p, x, y], np.where(p, x, y))


def reductions() -> None:
    x = normal(2, 3, 4)
    ties = np.float32([[1, 3, 3, 1], [0, np.nan, 9, np.nan]])
    for name, function in (("Sum", np.sum), ("Prod", np.prod), ("Max", np.max), ("Min", np.min)):
        case(f"Reduce{name}", [x], function(x, (0, 2)), axes=[0, 2])
        case(f"Reduce{name}", [ties], function(ties, 1)[:, None], axes=[1], keep_dims=True)
    case("ReduceSum", [x], x, axes=[])
    case("ReduceSum", [np.int64([2**62, 1])], np.int64(2**62 + 1), axes=[0])
    case("ReduceSum", [np.float16([2048, 1, 1])], np.float16(2050), axes=[0])
    case("ReduceMax", [x[:, :0]], np.full((2, 4), -np.inf, np.float32), axes=[1])
    case("ReduceMax", [np.int8([])], np.int8(-128), axes=[0])
    case("ReduceMin", [np.uint16([])], np.uint16(65535), axes=[0])
    case("ReduceMax", [x > 1], (x > 1).any(2), axes=[2])
    case("ReduceMin", [x < 1], (x < 1).all(2), axes=[2])
    case("ElemAny", [x], np.float32([1]), dst_type="f32")
    case("ElemAny", [-abs(x)], np.float32([0]), dst_type="f32")
    for data in (x, ties):
        case("Argmax", [data], data.argmax(1), axis=1, dst_type="i64")
        case("Argmin", [data], data.argmin(1).astype(np.int32), axis=1, dst_type="i32")
        for smallest in (False, True):
            values, order = torch.tensor(data).sort(dim=1, descending=not smallest, stable=True)
            case("TopK", [data], values[:, :2], order[:, :2], k=2, axis=1, smallest=smallest)
    case("CumSum", [x], x.cumsum(1), axis=1)
    case("CumSum", [x], x[:, ::-1].cumsum(1)[:, ::-1] - x, axis=1, exclusive=True, reverse=True)
    case("CumProd", [x], x.cumprod(0), axis=0)


def movement() -> None:
    x = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    case("Reshape", [x], x.reshape(4, 6), shape=[4, 6])
    case("ExpandDims", [x], x[:, None], axis=1)
    case("BroadcastTo", [x[:, :1]], np.broadcast_to(x[:, :1], (2, 2, 3, 4)), shape=[2, 2, 3, 4])
    case("Tile", [x], np.tile(x, (2, 1, 2)), multiples=[2, 1, 2])
    case("Transpose", [x], x.transpose(2, 0, 1), perm=[2, 0, 1])
    case("Concat", [x, x[:, :0], -x[:, :1]], np.concatenate([x, -x[:, :1]], 1), axis=1)
    case("Split", [x], *np.split(x, [1, 1], 2), axis=2, size_splits=[1, 0, 3])
    padded = np.pad(x, [(0, 1), (2, 0), (1, 1)], constant_values=-7)
    case("Pad", [x], padded, pads=[0, 2, 1, 1, 0, 1], pad_val=-7.0)
    bounds: dict[str, Any] = {"begin": [1, 2, 0], "end": [2, -1, 4], "strides": [1, -2, 3]}
    part, placed = x[1:, ::-2, ::3], np.zeros_like(x)
    placed[1:, ::-2, ::3] = part
    case("StridedSlice", [x], part, **bounds)
    case("StridedSliceGrad", [part], placed, shape=[2, 3, 4], **bounds)


def indexing() -> None:
    x, indices = normal(2, 3, 4), np.int32([[2, -1], [0, -3]])
    case("Gather", [x, indices], x.take(indices, 1), axis=1)
    rows, sums = normal(2, 2, 4), np.zeros((3, 4), np.float32)
    np.add.at(sums, indices, rows)
    case("UnsortedSegmentSum", [rows, indices], sums, num_segments=3)
    hot = np.where(indices[:, None] == np.arange(3)[:, None], 5.0, -1.0)
    case("OneHot", [indices, np.float64(5), np.float64(-1)], hot, depth=3, axis=1)

    t, places, updates = torch.tensor(x), torch.randint(3, (2, 5, 3)), variable(2, 5, 3)
    case("GatherD", [t, places], t.gather(1, places), axis=1)
    for mode, name in (("add", "sum"), ("mul", "prod"), ("max", "amax"), ("min", "amin")):
        combined = t.scatter_reduce(1, places, updates, name)
        case("TensorScatterElements", [t, places, updates], combined, axis=1, reduction=mode)

    points, slices = np.int64([[1, -1], [0, 1], [1, 2]]), normal(3, 4)
    added, replaced = x.copy(), x.copy()
    np.add.at(added, tuple(points.T), slices)
    replaced[tuple(points.T)] = slices
    case("GatherNd", [x, points], x[tuple(points.T)])
    case("TensorScatterAdd", [x, points, slices], added)
    case("TensorScatterUpdate", [x, points, slices], replaced)


def products() -> None:
    a, b, bias = normal(37, 3), normal(3, 5), normal(5)
    case("MatMul", [a, b, bias], a @ b + bias)
    case("MatMul", [a.T, b.T], a @ b, transpose_a=True, transpose_b=True)
    case("MatMul", [a[:2, :0], b[:0]], a[:2, :0] @ b[:0])
    a, b = normal(2, 1, 3, 4).astype(np.float16), normal(3, 4, 2).astype(np.float16)
    case("BatchMatMul", [a, b], a.astype(np.float32) @ b.astype(np.float32), dst_type="f32")
    a, b = np.int64([[2**31 + 1, -3]]), np.int64([[2**31 + 1], [5]])
    case("MatMul", [a, b], a @ b)


def convolutions() -> None:
    for name, x, w, group in (
        ("Conv2D", variable(2, 4, 5, 4), variable(6, 2, 2, 3), 2),
        ("Conv3D", variable(1, 2, 4, 4, 3), variable(3, 2, 2, 2, 2), 1),
        ("DepthwiseConv2dNative", variable(2, 3, 5, 4), variable(1, 3, 2, 2), 3),
    ):
        rank, depthwise = x.ndim - 2, name.startswith("Depthwise")
        strides, dilations, before, after = (
            v[:rank] for v in ([2, 1, 1], [1, 2, 1], [1, 0, 1], [0, 2, 0])
        )
        attrs: dict[str, Any] = {"strides": strides, "dilations": dilations, "pads": before + after}
        attrs |= {} if depthwise else {"group": group}
        padded = F.pad(
            x, [p for axis in reversed(range(rank)) for p in (before[axis], after[axis])]
        )
        convolve = F.conv2d if rank == 2 else F.conv3d
        y = convolve(
            padded, w.transpose(0, 1) if depthwise else w, None, strides, 0, dilations, group
        )
        dy = variable(*y.shape)
        dx, dw = torch.autograd.grad(y, (x, w), dy)
        order = -1 if depthwise else 1
        case(name, [x, w], y, **attrs)
        case(f"{name}BackpropInput", [dy, w][::order], dx, shape=x.shape, **attrs)
        case(f"{name}BackpropFilter", [dy, x][::order], dw, shape=w.shape, **attrs)


def pools() -> None:
    for suffix, x in (("", variable(2, 2, 6, 5)), ("3D", variable(1, 2, 4, 3, 4))):
        rank = x.ndim - 2
        x = x.detach().round().requires_grad_()  # so that windows hold ties
        window: dict[str, Any] = {"kernel_size": [3, 2, 3][:rank], "ceil_mode": True}
        strides, pads, ones, dilations = [2] * rank, [1, 0, 1][:rank], [1] * rank, [1, 2, 1][:rank]
        attrs: dict[str, Any] = window | {"strides": strides, "pads": pads * 2}
        window |= {"stride": strides, "padding": pads}

        max_pool = getattr(F, f"max_pool{rank}d")
        y, positions = max_pool(x, dilation=dilations, return_indices=True, **window)
        dy = variable(*y.shape)
        attrs["dilations"] = dilations
        case(f"MaxPool{suffix}", [x], y, **attrs)
        case("MaxPoolWithArgmax", [x], y, positions, **attrs)
        case(f"MaxPool{suffix}Grad", [x, y, dy], *torch.autograd.grad(y, x, dy), **attrs)
        for counted in (False, True):
            y = getattr(F, f"avg_pool{rank}d")(x, count_include_pad=counted, **window)
            dy = variable(*y.shape)
            attrs |= {"dilations": ones, "count_include_pad": counted}
            case(f"AvgPool{suffix}", [x], y, **attrs)
            case(
                f"AvgPool{suffix}Grad", [dy], *torch.autograd.grad(y, x, dy), shape=x.shape, **attrs
            )


def main() -> None:
    torch.manual_seed(0)
    with np.errstate(all="ignore"):
        for family in (elementwise, reductions, movement, indexing, products, convolutions, pools):
            family()
    save_file(tensors, Path(__file__).parents[1] / "testdata/eval/ops.safetensors", calls)


if __name__ == "__main__":
    main()
