"""Stands in for the operators that MindSpore has only on Ascend, and checks their calls.

Each function takes an operator's inputs and attributes under the names and in the order of
MindSpore 1.5's TBE registry, so a call in another form fails. The formulas show that a step is put
together right, not what Huawei's kernels compute.
"""

import functools
import importlib.metadata
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from akg_eval import Array

LAYER_NORM_EPSILON = 1e-12


@functools.cache
def declared_operators() -> set[str]:
    """The operators that the wheel names. It no longer carries Ascend's registry."""
    wheel = importlib.metadata.distribution("mindspore")
    headers = Path(str(wheel.locate_file("mindspore/include"))).rglob("*_name.h")
    return {name for file in headers for name in re.findall(r'"(\w+)"', file.read_text())}


def per_channel(vector: Array, x: Array) -> Array:
    return vector.reshape(-1, *(1,) * (x.ndim - 2))


def channel_sum(x: Array) -> Array:
    return x.sum(axis=(0, *range(2, x.ndim)), dtype=np.float64)


def bn_infer(
    x: Array, scale: Array, offset: Array, mean: Array, variance: Array, *, epsilon: float
) -> list[Array]:
    gain = scale / np.sqrt(variance + epsilon)
    return [(x - per_channel(mean, x)) * per_channel(gain, x) + per_channel(offset, x)]


def bn_infer_grad(grads: Array, scale: Array, variance: Array, *, epsilon: float) -> list[Array]:
    return [grads * per_channel(scale / np.sqrt(variance + epsilon), grads)]


def bn_reduce(x: Array) -> list[Array]:
    return [channel_sum(x), channel_sum(np.square(x, dtype=np.float64))]


def bn_update_v2(
    x: Array, total: Array, squares: Array, scale: Array, offset: Array, *, epsilon: float
) -> list[Array]:
    mean = total / (x.size / total.size)
    variance = squares / (x.size / total.size) - mean**2
    return [*bn_infer(x, scale, offset, mean, variance, epsilon=epsilon), mean, variance]


def bn_update(x: Array, *vectors: Array, epsilon: float, factor: float) -> list[Array]:
    *batch, old_mean, old_variance = vectors
    y, mean, variance = bn_update_v2(x, *batch, epsilon=epsilon)
    count = x.size / mean.size
    new_mean = old_mean + factor * (mean - old_mean)
    new_variance = old_variance + factor * (variance * count / max(count - 1, 1) - old_variance)
    return [y, new_mean, new_variance, mean, variance]


def normalized(x: Array, mean: Array, variance: Array, epsilon: float) -> Array:
    return (x - per_channel(mean, x)) / per_channel(np.sqrt(variance + epsilon), x)


def bn_update_grad(
    grads: Array, x: Array, mean: Array, variance: Array, *, epsilon: float
) -> list[Array]:
    return [channel_sum(grads * normalized(x, mean, variance, epsilon)), channel_sum(grads)]


def bn_reduce_grad(grads: Array, x: Array, *vectors: Array, epsilon: float) -> list[Array]:
    diff_scale, diff_offset, scale, mean, variance = vectors
    along = per_channel(diff_scale, x) * normalized(x, mean, variance, epsilon)
    centred = grads - (along + per_channel(diff_offset, x)) / (x.size / mean.size)
    return bn_infer_grad(centred, scale, variance, epsilon=epsilon)


def layer_norm_x(dy: Array, x: Array, variance: Array, mean: Array, gamma: Array) -> list[Array]:
    row = tuple(range(x.ndim - gamma.ndim, x.ndim))
    deviation = np.sqrt(variance + LAYER_NORM_EPSILON)
    unit, flow = (x - mean) / deviation, dy * gamma
    along = unit * (flow * unit).mean(row, keepdims=True)
    return [(flow - flow.mean(row, keepdims=True) - along) / deviation, unit]


def layer_norm_beta_gamma(dy: Array, unit: Array, *, shape_gamma: tuple[int, ...]) -> list[Array]:
    rows = tuple(range(dy.ndim - len(shape_gamma)))
    return [(dy * unit).sum(rows), dy.sum(rows)]


def trans_data(src: Array, *, src_format: str, dst_format: str, groups: int) -> list[Array]:
    """The caller lays each tensor out in its own format."""
    assert src_format != dst_format and groups >= 1
    return [src]


BY_FORMULA: dict[str, Callable[..., list[Array]]] = {
    "BNInfer": bn_infer,
    "BNInferGrad": bn_infer_grad,
    "BNTrainingReduce": bn_reduce,
    "BNTrainingReduceGrad": bn_reduce_grad,
    "BNTrainingUpdate": bn_update,
    "BNTrainingUpdateGrad": bn_update_grad,
    "BNTrainingUpdateV2": bn_update_v2,
    "LayerNormBetaGammaBackpropV2": layer_norm_beta_gamma,
    "LayerNormXBackpropV2": layer_norm_x,
    "TransData": trans_data,
}

Operator = Callable[[str, list[Any], dict[str, Any]], list[Array]]


def depthwise(op: str, inputs: list[Any], attrs: dict[str, Any], on_cpu: Operator) -> list[Array]:
    """A convolution with a group for each channel, whose filter has its first two axes swapped."""
    attrs = dict(attrs)
    assert attrs["stride"][0] == attrs["stride"][1], "the kernel takes one stride"
    assert attrs.pop("channel_multiplier") == 1
    if op.endswith("Input"):
        shape, w, dy = inputs
        op, inputs = "Conv2DBackpropInput", [dy, w.swapaxes(0, 1), shape]
    elif op.endswith("Filter"):
        x, shape, dy = inputs
        op, inputs = "Conv2DBackpropFilter", [dy, x, (shape[1], 1, *shape[2:])]
    else:
        op, inputs = "Conv2D", [inputs[0], inputs[1].swapaxes(0, 1)]
    channels = inputs[0].shape[1]
    (y,) = on_cpu(op, inputs, attrs | {"out_channel": channels, "group": channels})
    return [y.swapaxes(0, 1) if op.endswith("Filter") else y]


def product(op: str, inputs: list[Any], attrs: dict[str, Any], on_cpu: Operator) -> list[Array]:
    """On Ascend a product takes a bias, and broadcasts its batches."""
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in inputs[:2]))
    (y,) = on_cpu(op, [np.broadcast_to(x, batch + x.shape[-2:]) for x in inputs[:2]], attrs)
    return [sum(inputs[2:], y)]


def run(op: str, inputs: list[Any], attrs: dict[str, Any], on_cpu: Operator) -> list[Array]:
    """Run a call of an Ascend folder. Its cube unit and most of its kernels sum in float32."""
    inputs = [x.astype(np.float32) if getattr(x, "dtype", 0) == np.float16 else x for x in inputs]
    if op in BY_FORMULA or op.startswith("Depthwise"):
        assert op in declared_operators(), f"MindSpore has no operator {op}"
    if op in BY_FORMULA:
        return BY_FORMULA[op](*inputs, **attrs)
    if op.startswith("Depthwise"):
        return depthwise(op, inputs, attrs, on_cpu)
    if op in ("MatMul", "BatchMatMul"):
        return product(op, inputs, attrs, on_cpu)
    return on_cpu(op, inputs, attrs)
