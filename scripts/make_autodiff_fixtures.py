#!/usr/bin/env python3
"""Make the files of testdata/autodiff: single ops with PyTorch's values and gradients.

usage: make_autodiff_fixtures.py        needs torch and safetensors

PyTorch computes in float64 from the inputs as they are stored. A case whose name starts with
`exact` is at a tie, a kink or an infinity, and its zeros must be exactly zero.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, randn, tensor
from torch.nn import functional

FOLDER = Path(__file__).resolve().parents[1] / "testdata" / "autodiff"
TYPES = {torch.float32: "f32", torch.float16: "f16", torch.int64: "i64", torch.bool: "bool"}
INF = float("inf")


@dataclass
class Case:
    name: str
    #: Text IR that defines %y from %a, %b and so on.
    body: str
    reference: Callable[..., Tensor]
    operands: list[Tensor]


def composite_cases() -> Iterator[Case]:
    wide = tensor([-100, -20, -3, -0.5, 0, 1e-3, 0.7, 4, 30, 100])
    yield Case("sigmoid", "%y = Sigmoid(%a)", torch.sigmoid, [wide])
    yield Case("softplus", "%y = Softplus(%a)", functional.softplus, [wide])
    yield Case("exact_softplus_tail", "%y = Softplus(%a)", functional.softplus, [wide[1:3]])
    yield Case("gelu", "%y = GeLU(%a)", functional.gelu, [wide])
    yield Case(
        "gelu_tanh",
        "%y = GeLU(%a) {approximate = true}",
        lambda a: functional.gelu(a, approximate="tanh"),
        [wide],
    )
    yield Case("ceil", "%y = Ceil(%a)", torch.ceil, [wide])
    yield Case("square", "%y = Square(%a)", torch.square, [wide])
    yield Case("add_n", "%y = AddN(%a, %b, %a)", lambda a, b: 2 * a + b, [randn(2, 3), randn(3)])
    yield Case(
        "bias_add", "%y = BiasAdd(%a, %b)", lambda a, b: a + b[:, None], [randn(2, 3, 3), randn(3)]
    )
    yield Case(
        "sparse_entropy",
        "%y = SparseSoftmaxCrossEntropyWithLogits(%a, %b)",
        lambda a, b: functional.cross_entropy(a.flatten(0, 1), b.flatten()),
        [randn(2, 2, 5) * 50, tensor([[4, -100], [0, 2]])],
    )
    yield Case(
        "dense_entropy",
        "%y, %g = SoftmaxCrossEntropyWithLogits(%a, %b)",
        lambda a, b: functional.cross_entropy(a, b, reduction="none"),
        [randn(3, 4), torch.rand(3, 4)],
    )
    yield Case(
        "binary_entropy",
        "%y = SigmoidCrossEntropyWithLogits(%a, %b)",
        lambda a, b: functional.binary_cross_entropy_with_logits(a, b, reduction="none"),
        [wide, torch.rand(10)],
    )
    yield Case(
        "batch_norm_inference",
        "%k = StopGradient(%d)\n  %y = BatchNorm(%a, %b, %c, %k, %k) {epsilon = 0.001}",
        lambda a, b, c, d: functional.batch_norm(a, d.detach(), d.detach(), b, c, eps=1e-3),
        [randn(2, 3, 4), randn(3), randn(3), torch.rand(3)],
    )


def reducing_cases(dtype: torch.dtype) -> Iterator[Case]:
    """The squares and sums of these values overflow float16, unless computed in float32."""
    suffix = TYPES[dtype]
    large = (randn(4, 3, 40) * 400 + 1000).to(dtype)
    small = randn(2, 5, 3).to(dtype)
    yield Case(
        f"mean_{suffix}", "%y = ReduceMean(%a) {axes = [0,2]}", lambda a: a.mean((0, 2)), [large]
    )
    yield Case(
        f"softmax_{suffix}", "%y = Softmax(%a) {axis = 1}", lambda a: a.softmax(1), [small + 90]
    )
    yield Case(
        f"log_softmax_{suffix}",
        "%y = LogSoftmax(%a) {axis = 1}",
        lambda a: a.log_softmax(1),
        [small],
    )
    yield Case(
        f"layer_norm_{suffix}",
        "%y, %m, %v = LayerNorm(%a, %b, %c) {axis = 2, epsilon = 0.001}",
        lambda a, b, c: functional.layer_norm(a, [40], b, c, 1e-3),
        [large, randn(40).to(dtype), randn(40).to(dtype)],
    )
    yield Case(
        f"batch_norm_{suffix}",
        "%y, %m, %v = BatchNorm(%a, %b, %c, %c, %b) {epsilon = 0.001, is_training = true}",
        lambda a, b, c: functional.batch_norm(a, None, None, b, c, training=True, eps=1e-3),
        [large, randn(3), randn(3)],
    )


def kink_cases() -> Iterator[Case]:
    left, right = tensor([1, 2, 3, -INF, -INF, INF]), tensor([1, 5, 0, 4, -INF, 2])
    ties = tensor([[3, 1, 3, 1], [-INF, 2, -INF, 0], [-INF, -INF, -INF, -INF]])
    around_zero = tensor([-INF, -1, -0.0, 0, 2, INF])
    yield Case("exact_relu", "%y = ReLU(%a)", torch.relu, [around_zero])
    yield Case("exact_abs", "%y = Abs(%a)", torch.abs, [around_zero])
    yield Case("exact_sqrt", "%y = Sqrt(%a)", torch.sqrt, [tensor([0.0, 4])])
    yield Case("exact_maximum", "%y = Maximum(%a, %b)", torch.maximum, [left, right])
    yield Case("exact_minimum", "%y = Minimum(%a, %b)", torch.minimum, [left, right])
    yield Case("exact_reduce_max", "%y = ReduceMax(%a) {axes = [1]}", lambda a: a.amax(1), [ties])
    yield Case("exact_reduce_min", "%y = ReduceMin(%a) {axes = [1]}", lambda a: a.amin(1), [ties])
    yield Case(
        "exact_clip",
        "%y = ClipByValue(%a, %b, %c)",
        torch.clamp,
        [
            tensor([-INF, -1, 3, INF, 7, 1]),
            tensor([0.0, 0, 0, 0, 0, 5]),
            tensor([6.0, 6, 6, 6, 6, 2]),
        ],
    )
    yield Case(
        "exact_relu6",
        "%low = Constant(0) : f32[]\n  %high = Constant(6) : f32[]\n"
        "  %y = ClipByValue(%a, %low, %high)",
        functional.relu6,
        [tensor([-INF, -1, -0.0, 0, 2, 6, 7, INF])],
    )
    yield Case(
        "exact_pow",
        "%y = Pow(%a, %b)",
        torch.pow,
        [tensor([0.0, 0, 0, 0, 2, -2]), tensor([0, 1, 2, 0.5, 0, 3])],
    )
    yield Case(
        "exact_atan2", "%y = Atan2(%a, %b)", torch.atan2, [tensor([0.0, 1]), tensor([0.0, 0])]
    )
    zeros = tensor([[2.0, 0, 3, 4], [0, 5, 0, 2], [1, 2, 3, 4]])
    yield Case("exact_prod", "%y = ReduceProd(%a) {axes = [1]}", lambda a: a.prod(1), [zeros])
    yield Case("exact_cumprod", "%y = CumProd(%a) {axis = 1}", lambda a: a.cumprod(1), [zeros])
    yield Case(
        "exact_max_pool",
        "%y = MaxPool(%a)\n"
        "      {kernel_size = [2,2], strides = [1,2], dilations = [1,1], pads = [0,0,0,0]}",
        lambda a: functional.max_pool2d(a, 2, (1, 2)),
        [ties[None, None]],
    )
    yield Case(
        "exact_scatter_max",
        "%y = TensorScatterElements(%a, %b, %c) {axis = 0, reduction = max}",
        lambda a, b, c: a.scatter_reduce(0, b, c, "amax"),
        [tensor([2.0, 1, 7]), tensor([0, 0, 1, 1, 2]), tensor([2.0, 2, 4, 4, -INF])],
    )


def masking_cases() -> Iterator[Case]:
    keep = tensor([[True, False, True], [False, False, True]])
    masked = randn(2, 3).masked_fill(~keep, -INF)
    yield Case("exact_softmax", "%y = Softmax(%a) {axis = 1}", lambda a: a.softmax(1), [masked])
    yield Case(
        "exact_masked_fill",
        "%s = Select(%a, %b, %c)\n  %y = Softmax(%s) {axis = 1}",
        lambda a, b, c: torch.where(a, b, c).softmax(1),
        [keep, randn(2, 3), tensor(-INF)],
    )
    yield Case(
        "exact_infinite_gradient",
        "%s = Select(%a, %b, %c)\n  %y = Log(%s)",
        lambda a, b, c: torch.where(a, b, c).log(),
        [keep, torch.rand(2, 3), torch.zeros(2, 3)],
    )
    for name, labels in [("masked_classes", [0, 2]), ("all_ignored", [-100, -100])]:
        yield Case(
            f"exact_{name}",
            "%y = SparseSoftmaxCrossEntropyWithLogits(%a, %b)",
            functional.cross_entropy,
            [masked, tensor(labels)],
        )


def record(case: Case, tensors: dict[str, Tensor]) -> str:
    """Adds the case's inputs and expected outputs to `tensors`, and returns its graph."""
    given = dict(zip("abcd", case.operands, strict=False))
    wide = {
        k: v.double().requires_grad_() if v.is_floating_point() else v for k, v in given.items()
    }
    y = case.reference(*wide.values())
    sens = (torch.rand(y.shape) + 0.5).half()
    y.backward(sens.double())
    gradients = {
        f"{k}.grad": torch.zeros_like(v) if v.grad is None else v.grad
        for k, v in wide.items()
        if v.requires_grad
    }
    for name, value in (given | gradients | {"y": y, "y.sens": sens}).items():
        tensors[f"{case.name}/{name}"] = value.detach().float().contiguous().clone()
    parameters = ", ".join(f"%{k}: {TYPES[v.dtype]}{list(v.shape)}" for k, v in given.items())
    return f"graph @{case.name}({parameters}) {{\n  {case.body}\n  return %y\n}}\n"


def main() -> None:
    torch.manual_seed(0)
    cases = [
        *composite_cases(),
        *reducing_cases(torch.float32),
        *reducing_cases(torch.float16),
        *kink_cases(),
        *masking_cases(),
    ]
    tensors: dict[str, Tensor] = {}
    graphs = [record(case, tensors) for case in cases]
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "ops.ir").write_text(
        "\n".join([f"// Made by scripts/{Path(__file__).name}.\n", *graphs])
    )
    save_file(tensors, FOLDER / "ops.safetensors")


if __name__ == "__main__":
    main()
