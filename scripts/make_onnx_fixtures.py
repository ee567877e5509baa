#!/usr/bin/env python3
"""Make the models that test the import of single ONNX ops, with PyTorch's values and gradients.

usage: make_onnx_fixtures.py testdata/onnx          needs torch, onnx and safetensors

There is a model for each opset, whose nodes are independent of one another. Tensors become
inputs of the model, and plain numbers and lists become Constant nodes.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from onnx import TensorProto, checker, helper, numpy_helper
from safetensors.torch import save_file

# Every kink and bound of the ops below, and a value whose exponential overflows.
KINKS = torch.tensor([-4, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 800])
INF = float("inf")


def randn(*shape: int) -> torch.Tensor:
    return torch.randn(shape)


def clip(x: torch.Tensor, low: float, high: float) -> torch.Tensor:
    """With the gradient at the bounds, on which versions of `torch.clamp` differ."""
    return torch.where(x < low, low, torch.where(x > high, high, x))


class Fixture:
    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.graph = helper.make_graph([], f"opset{opset}", [], [])
        self.given: dict[str, torch.Tensor] = {}
        self.expected: dict[str, torch.Tensor] = {}

    def add(self, op: str, reference: Callable[..., Any], *inputs: Any, **attributes: Any) -> None:
        """`reference` takes the float inputs. It may return a tuple, for several outputs."""
        name = f"{op}{len(self.graph.output)}"
        names = ["" if x is None else f"{name}_in{i}" for i, x in enumerate(inputs)]
        variables = {}
        for input_name, x in zip(names, inputs, strict=True):
            if isinstance(x, torch.Tensor):
                self.graph.input.append(
                    helper.make_tensor_value_info(input_name, TensorProto.FLOAT, x.shape)
                )
                self.given[input_name] = x.clone()
                variables[input_name] = x.double().requires_grad_()
            elif x is not None:
                value = numpy_helper.from_array(torch.tensor(x).numpy())
                self.graph.node.append(helper.make_node("Constant", [], [input_name], value=value))

        results = reference(*variables.values())
        results = results if isinstance(results, tuple) else (results,)
        outputs = [f"{name}_out{i}" for i in range(len(results))]
        self.graph.node.append(helper.make_node(op, names, outputs, **attributes))
        for output, result in zip(outputs, results, strict=True):
            self.add_output(output, result)
        for input_name, x in variables.items():
            gradient = torch.zeros(x.shape) if x.grad is None else x.grad.float()
            self.expected[f"{input_name}.grad"] = gradient.contiguous()

    def add_output(self, name: str, result: torch.Tensor) -> None:
        stored = (result.float() if result.is_floating_point() else result).detach().contiguous()
        element_type = helper.np_dtype_to_tensor_dtype(stored.numpy().dtype)
        self.graph.output.append(helper.make_tensor_value_info(name, element_type, stored.shape))
        self.expected[name] = stored.clone()
        if result.requires_grad:
            self.given[f"{name}.sens"] = torch.randn(result.shape)
            result.backward(self.given[f"{name}.sens"].double(), retain_graph=True)

    def save(self, root: Path) -> None:
        folder = root / self.graph.name
        folder.mkdir(parents=True, exist_ok=True)
        model = helper.make_model(self.graph, opset_imports=[helper.make_opsetid("", self.opset)])
        checker.check_model(model)
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        save_file(self.given, folder / "inputs.safetensors")
        save_file(self.expected, folder / "expected.safetensors")


def add_elementwise(add: Callable[..., None]) -> None:
    add("LeakyRelu", lambda x: F.leaky_relu(x, 0.25), KINKS, alpha=0.25)
    add("PRelu", lambda x, a: F.prelu(x, a[:, 0]), KINKS.reshape(1, 2, 5), randn(2, 1))
    add("Elu", lambda x: F.elu(x, 0.5), KINKS, alpha=0.5)
    add("Selu", F.selu, KINKS)
    add("Celu", lambda x: F.celu(x, 2.0), KINKS, alpha=2.0)
    add("HardSigmoid", F.hardsigmoid, KINKS, alpha=1 / 6)
    add("HardSwish", F.hardswish, KINKS)
    add("ThresholdedRelu", lambda x: F.threshold(x, 1, 0), KINKS)
    add("Shrink", F.softshrink, KINKS, bias=0.5)
    add("Softsign", F.softsign, KINKS)
    add("Mish", F.mish, KINKS)
    add("Swish", F.silu, KINKS)
    add("Gelu", lambda x: F.gelu(x, approximate="tanh"), KINKS, approximate="tanh")
    add("Clip", F.relu6, KINKS, 0.0, 6.0)
    add("Clip", lambda x: clip(x, -1, 3), KINKS, -1.0, 3.0)
    add("Clip", lambda x: clip(x, 0, INF), KINKS, 0.0)
    add("Clip", lambda x: clip(x, -INF, 1), KINKS, None, 1.0)
    add("Max", torch.maximum, KINKS, torch.zeros(1))
    add("Mean", lambda a, b, c: (a + b + c) / 3, randn(2, 3), randn(3), randn(2, 1))
    add("Pow", lambda x: x**3, randn(4), 3)
    add("Pow", lambda: torch.tensor([2, 3]), [4, 9], 0.5)
    add("Mod", lambda: torch.tensor([2, -2]), [-4, 4], [3, -3])
    add("Mod", torch.fmod, randn(4), randn(4), fmod=1)
    add("IsInf", lambda: torch.tensor([False, False, True]), [-INF, 0, INF], detect_negative=0)
    add("Hardmax", lambda: torch.tensor([[0.0, 1, 0]]), [[1.0, 2, 2]])


def add_reductions(add: Callable[..., None]) -> None:
    zero_row = torch.tensor([[0.0, 0, 0], [3, 0, -4]])
    add("ReduceL1", lambda x: x.norm(1, 1), zero_row, [1], keepdims=0)
    add("ReduceL2", lambda x: x.norm(2, 1, True), zero_row, [-1])
    add(
        "ReduceLogSumExp",
        lambda x: x.logsumexp(0),
        torch.tensor([[-INF, 800], [1, 801]]),
        [0],
        keepdims=0,
    )
    add("ReduceSumSquare", torch.square, randn(3), noop_with_empty_axes=1)
    add("ReduceMax", lambda x: x.amax((0, 1), True), torch.tensor([[1.0, 2], [2, 0]]))
    add(
        "ArgMax", lambda: torch.tensor([2]), [[5, 1, 5, 0]], axis=1, keepdims=0, select_last_index=1
    )
    add(
        "CumSum", lambda x: x.flip(1).cumsum(1).flip(1) - x, randn(2, 3), -1, exclusive=1, reverse=1
    )
    add("TopK", lambda x: tuple(x.topk(2, 0, largest=False)), randn(4, 2), [2], axis=0, largest=0)


def add_movement(add: Callable[..., None]) -> None:
    add("Reshape", lambda x: x.reshape(2, 6, 2), randn(2, 3, 4), [0, -1, 2])
    add("Unsqueeze", lambda x: x[None, :, None], randn(3), [-1, 0])
    add(
        "Slice",
        lambda x: x[1:].flip(1)[:, ::2],
        randn(3, 5),
        [-1, 1],
        [-(2**63), 2**63 - 1],
        [1, 0],
        [-2, 1],
    )
    add("Split", lambda x: x.split(3), randn(7), num_outputs=3)
    for mode, same in {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}.items():
        add(
            "Pad", lambda x, m=same: F.pad(x, (2, 1), m), randn(2, 4), [2, 1], None, [-1], mode=mode
        )
    add("Pad", lambda x, v: F.pad(x - v, (-1, 2)) + v, randn(4), [-1, 2], randn())
    add("DepthToSpace", lambda x: F.pixel_shuffle(x, 2), randn(1, 8, 1, 2), blocksize=2, mode="CRD")
    add(
        "SpaceToDepth",
        lambda x: F.pixel_unshuffle(x, 2)[:, [0, 4, 1, 5, 2, 6, 3, 7]],
        randn(1, 2, 2, 4),
        blocksize=2,
    )
    add("Trilu", lambda x: x.tril(-1), randn(2, 3, 3), -1, upper=0)
    add(
        "ReverseSequence",
        lambda x: x.gather(0, torch.tensor([[1, 2], [0, 1], [2, 0]])),
        randn(3, 2),
        [2, 3],
    )
    add("Gather", lambda x: x[:, -1], randn(2, 3), -1, axis=1)
    add("GatherND", lambda x: x[[0, 1], [2, 0]], randn(2, 3, 2), [[2], [0]], batch_dims=1)
    add("OneHot", lambda: torch.tensor([[5, 2], [2, 2], [2, 5]]), [0, -1], 3, [2, 5], axis=0)
    rows = torch.tensor([[2, 2], [2, 2], [0, 0]])
    for mode, same in {"add": "sum", "mul": "prod", "max": "amax"}.items():
        add(
            "ScatterND",
            lambda x, u, m=same: x.scatter_reduce(0, rows, u, m),
            randn(3, 2),
            [[2], [-1], [0]],
            randn(3, 2),
            reduction=mode,
        )
    add("Range", lambda: torch.arange(10, 3, -3), 10, 3, -3)
    add("NonZero", lambda: torch.tensor([[0, 1], [1, 0]]), [[0, 3], [4, 0]])
    add("AffineGrid", lambda x: F.affine_grid(x, [2, 1, 2, 3], False), randn(2, 2, 3), [2, 1, 2, 3])


def add_layers(add: Callable[..., None]) -> None:
    for a, b in [
        ((2, 3, 4), (4, 2)),
        ((4,), (2, 4, 3)),
        ((2, 1, 3, 4), (4,)),
        ((2, 1, 2, 3), (3, 3, 1)),
    ]:
        add("MatMul", torch.matmul, randn(*a), randn(*b))
    add(
        "Gemm",
        lambda a, b, c: 2 * a.T @ b.T + 0.5 * c,
        randn(3, 2),
        randn(4, 3),
        randn(2, 1),
        alpha=2.0,
        beta=0.5,
        transA=1,
        transB=1,
    )
    add(
        "Conv",
        lambda x, w, b: F.conv1d(x, w, b, 2, 1, 2, 2),
        randn(2, 4, 7),
        randn(6, 2, 2),
        randn(6),
        strides=[2],
        pads=[1, 1],
        dilations=[2],
        group=2,
    )
    add(
        "Conv",
        lambda x, w: F.conv2d(F.pad(x, (1, 0, 1, 0)), w),
        randn(1, 2, 3, 3),
        randn(2, 2, 2, 2),
        auto_pad="SAME_LOWER",
    )
    add(
        "Conv",
        lambda x, w: F.conv3d(x, w, stride=(1, 2, 1)),
        randn(1, 2, 3, 4, 2),
        randn(2, 2, 2, 2, 1),
        strides=[1, 2, 1],
    )
    add(
        "ConvTranspose",
        lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1, 2),
        randn(1, 4, 2, 3),
        randn(4, 1, 3, 3),
        randn(2),
        strides=[2, 2],
        pads=[1] * 4,
        output_padding=[1, 1],
        group=2,
    )
    add(
        "ConvTranspose",
        lambda x, w: F.conv_transpose1d(x, w, None, 1, 1, 2, 1, 3),
        randn(1, 2, 3),
        randn(2, 2, 2),
        pads=[1, 1],
        output_padding=[2],
        dilations=[3],
    )
    add(
        "ConvTranspose",
        lambda x, w: F.conv_transpose1d(x, w, stride=2)[..., :-1],
        randn(1, 2, 3),
        randn(2, 2, 3),
        strides=[2],
        auto_pad="SAME_UPPER",
    )
    add(
        "Col2Im",
        lambda x: F.fold(x, (3, 3), (2, 2), padding=(1, 0), stride=(2, 1)),
        randn(1, 8, 4),
        [3, 3],
        [2, 2],
        pads=[1, 0, 1, 0],
        strides=[2, 1],
    )
    add(
        "MaxPool",
        lambda x: F.max_pool1d(x, 2, 2, ceil_mode=True, return_indices=True),
        randn(1, 1, 5),
        kernel_shape=[2],
        strides=[2],
        ceil_mode=1,
    )
    add(
        "AveragePool",
        lambda x: F.avg_pool3d(x, 3, 2, 1, True, False),
        randn(1, 1, 3, 4, 3),
        kernel_shape=[3] * 3,
        strides=[2] * 3,
        pads=[1] * 6,
        ceil_mode=1,
    )
    add(
        "LpPool",
        lambda x: F.lp_pool2d(F.pad(x, (0, 1)), 2, 2),
        randn(1, 2, 2, 3),
        kernel_shape=[2, 2],
        strides=[2, 2],
        ceil_mode=1,
    )
    add("GlobalMaxPool", lambda x: F.adaptive_max_pool1d(x, 1), torch.tensor([[[1.0, 3, 3]]]))
    add(
        "MaxUnpool",
        lambda x: F.max_unpool1d(x, torch.tensor([[[1, 2]]]), 2),
        randn(1, 1, 2),
        [[[1, 2]]],
        kernel_shape=[2],
        strides=[2],
    )


def add_normalizations(add: Callable[..., None]) -> None:
    x, scale, bias = randn(2, 4, 3), randn(4), randn(4)
    add(
        "InstanceNormalization",
        lambda x, s, b: F.instance_norm(x, weight=s, bias=b),
        x,
        scale,
        bias,
    )
    add(
        "GroupNormalization", lambda x, s, b: F.group_norm(x, 2, s, b), x, scale, bias, num_groups=2
    )
    add(
        "LayerNormalization",
        lambda x, s: (
            F.layer_norm(x, (4, 3)) * s,
            x.mean((1, 2), True),
            (x.var((1, 2), False, True) + 1e-5).rsqrt(),
        ),
        x,
        randn(3),
        axis=1,
    )
    add("RMSNormalization", lambda x, s: F.rms_norm(x, (3,), s, 1e-5), x, randn(3))
    add("LpNormalization", lambda x: F.normalize(x, 1, 1), x, axis=1, p=1)
    add("MeanVarianceNormalization", lambda x: F.layer_norm(x, (3,), eps=0), x, axes=[2])
    add("LRN", lambda x: F.local_response_norm(x, 3, 0.5, 0.75, 2), x, size=3, alpha=0.5, bias=2.0)
    add(
        "BatchNormalization",
        lambda x, s, b: (
            F.batch_norm(x, None, None, s, b, True),
            0.75 + 0.25 * x.mean((0, 2)),
            1.5 + 0.25 * x.var((0, 2), False),
        ),
        x,
        scale,
        bias,
        [1.0] * 4,
        [2.0] * 4,
        momentum=0.75,
        training_mode=1,
    )


def add_old_spellings(add: Callable[..., None]) -> None:
    add("Softmax", lambda x: x.flatten(1).softmax(1).reshape(x.shape), randn(2, 2, 3))
    add("Clip", lambda x: clip(x, -1, 3), KINKS, min=-1.0, max=3.0)
    add("Slice", lambda x: x[:, 1:-1], randn(2, 4), starts=[1], ends=[-1], axes=[1])
    add("Pad", lambda x: F.pad(x, (1, 2), value=1.5), randn(2), pads=[1, 2], value=1.5)
    add("Split", lambda x: x.split([1, 3]), randn(4), split=[1, 3])
    add("Squeeze", lambda x: x[0], randn(1, 2, 1), axes=[0])
    add("ReduceSum", lambda x: x.sum(1, True), randn(2, 3), axes=[1])
    add("TopK", lambda x: tuple(x.topk(2)), randn(5), k=2)
    add("Dropout", lambda x: x * 1, randn(3), ratio=0.5)
    add(
        "BatchNormalization",
        lambda x, s, b: (x - 1) / (4 + 1e-5) ** 0.5 * s + b,
        randn(2, 2, 2),
        randn(2, 2),
        randn(2, 2),
        [[1.0] * 2] * 2,
        [[4.0] * 2] * 2,
        spatial=0,
    )


def main(root: str) -> None:
    torch.manual_seed(0)
    recent, oldest = Fixture(24), Fixture(7)
    for family in add_elementwise, add_reductions, add_movement, add_layers, add_normalizations:
        family(recent.add)
    add_old_spellings(oldest.add)
    recent.save(Path(root))
    oldest.save(Path(root))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
