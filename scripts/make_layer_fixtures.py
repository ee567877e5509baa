#!/usr/bin/env python3
"""Writes testdata/onnx_layers: for each family of larger ONNX ops, a model of unconnected nodes.

PyTorch gives a node's outputs and gradients in float64. Where PyTorch has no such layer,
onnxruntime gives the outputs alone.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from onnx import helper, numpy_helper
from safetensors.numpy import save_file
from torch import Tensor


def normal(*shape: int) -> Tensor:
    return torch.randn(shape).double().requires_grad_()


def stored(x: Tensor) -> Any:
    return (x.float() if x.is_floating_point() else x).detach().numpy().copy()


def model_of(nodes: list[Any], inputs: dict[str, Any], constants: list[Any]) -> onnx.ModelProto:
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for node in nodes for name in node.output]
    graph = helper.make_graph(nodes, "layers", declared, outputs, constants)
    opsets = [helper.make_opsetid("", 23)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="pytorch")


class Family:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: dict[str, Any] = {}
        self.sens: dict[str, Any] = {}
        self.expected: dict[str, Any] = {}

    def add(self, op: str, operands: list[Any], results: list[Tensor] | int, **attrs: Any) -> None:
        """A tensor is an input and an array a constant. A count of results asks onnxruntime."""
        prefix = f"{op}{len(self.nodes)}"
        named = {f"{prefix}.x{index}": x for index, x in enumerate(operands)}
        inputs = {name: stored(x) for name, x in named.items() if torch.is_tensor(x)}
        constants = [
            numpy_helper.from_array(x, name) for name, x in named.items() if type(x) is np.ndarray
        ]
        count = results if isinstance(results, int) else len(results)
        outputs = [f"{prefix}.y{index}" for index in range(count)]
        names = ["" if x is None else name for name, x in named.items()]
        self.nodes.append(helper.make_node(op, names, outputs, prefix, **attrs))
        self.inputs |= inputs
        self.constants += constants
        if isinstance(results, int):
            alone = model_of(self.nodes[-1:], inputs, constants).SerializeToString()
            values = onnxruntime.InferenceSession(alone).run(None, inputs)
            self.expected |= zip(outputs, values, strict=True)
            return
        sens = [normal(*y.shape) for y in results]
        variables = {k: x for k, x in named.items() if torch.is_tensor(x) and x.requires_grad}
        gradients = torch.autograd.grad(results, list(variables.values()), sens)
        self.sens |= {f"{k}.sens": stored(s) for k, s in zip(outputs, sens, strict=True)}
        self.expected |= {k: stored(y) for k, y in zip(outputs, results, strict=True)}
        self.expected |= {f"{k}.grad": stored(g) for k, g in zip(variables, gradients, strict=True)}

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model_of(self.nodes, self.inputs, self.constants), folder / "model.onnx")
        save_file(self.inputs | self.sens, folder / "inputs.safetensors")
        save_file(self.expected, folder / "expected.safetensors")


def resize(family: Family) -> None:
    x = normal(1, 2, 5, 10)

    def add(operands: list[Any], y: Tensor | None, coordinates: str, **attrs: Any) -> None:
        results: list[Tensor] | int = 1 if y is None else [y]
        attrs |= {"axes": [2, 3], "coordinate_transformation_mode": coordinates}
        family.add("Resize", [x, *operands], results, **attrs)

    scales, sizes = [None, np.array([2, 0.7], np.float32)], [None, None, np.array([7, 4])]
    scaled = partial(F.interpolate, x, scale_factor=(2, 0.7))
    sized = partial(F.interpolate, x, (7, 4))
    add(scales, scaled(), "asymmetric", nearest_mode="floor")
    add(sizes, sized(mode="nearest-exact"), "half_pixel", nearest_mode="round_prefer_ceil")
    for mode in ("linear", "cubic"):
        add(scales, scaled(mode=f"bi{mode}"), "pytorch_half_pixel", mode=mode)
        add(sizes, sized(mode=f"bi{mode}", align_corners=True), "align_corners", mode=mode)
        smooth = {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
        add(sizes, sized(mode=f"bi{mode}", antialias=True), "half_pixel", mode=mode, **smooth)
    fractions = [None, np.array([1.5, 0.55], np.float32)]
    y = F.interpolate(x, scale_factor=(1.5, 0.55), mode="bilinear", align_corners=True)
    add(fractions, y, "align_corners", mode="linear")
    add(fractions, None, "half_pixel_symmetric", mode="linear")
    add(sizes, None, "half_pixel", keep_aspect_ratio_policy="not_smaller")
    crop = [np.array([0.2, 0.4, 1.3, 0.9], np.float32), *sizes[1:]]
    add(crop, None, "tf_crop_and_resize", mode="linear", extrapolation_value=9.0)


def sampling(family: Family) -> None:
    modes = {"linear": "bilinear", "cubic": "bicubic", "nearest": "nearest"}
    for row, (mode, torch_mode) in enumerate(modes.items()):
        for column, padding in enumerate(("zeros", "border", "reflection")):
            x, grid, aligned = normal(2, 2, 3, 4), normal(2, 3, 2, 2), (row + column) % 2 == 0
            y = F.grid_sample(x, grid, torch_mode, padding, aligned)
            attrs = {"mode": mode, "padding_mode": padding, "align_corners": int(aligned)}
            family.add("GridSample", [x, grid], [y], **attrs)
    x, grid = normal(1, 2, 2, 3, 4), normal(1, 2, 2, 2, 3)
    family.add("GridSample", [x, grid], [F.grid_sample(x, grid, align_corners=False)])


def recurrent(family: Family) -> None:
    steps, batch, features, hidden = 4, 3, 2, 3
    lengths = torch.tensor([2, 4, 1], dtype=torch.int32)

    def layer_inputs(gates: int, directions: int) -> list[Any]:
        rows = (directions, gates * hidden)
        weights = [normal(*rows, features), normal(*rows, hidden), normal(directions, 2 * rows[1])]
        states = [normal(directions, batch, hidden) for _ in range(2 if gates == 4 else 1)]
        return [normal(steps, batch, features), *weights, lengths, *states]

    # Each list gives ONNX's gates in PyTorch's order.
    for op, order in (("RNN", [0]), ("GRU", [1, 0, 2]), ("LSTM", [0, 2, 3, 1])):
        x, w, r, b, _, *states = layer_inputs(len(order), 2)
        parameters = {}
        for side, suffix in enumerate(("_l0", "_l0_reverse")):
            parts = (w[side], r[side], *b[side].chunk(2))
            for name, part in zip(
                ("weight_ih", "weight_hh", "bias_ih", "bias_hh"), parts, strict=True
            ):
                parameters[name + suffix] = torch.cat([part.chunk(len(order))[g] for g in order])
        layer = getattr(torch.nn, op)(features, hidden, bidirectional=True).double()
        packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
        first = tuple(states) if op == "LSTM" else states[0]
        y, last = torch.func.functional_call(layer, parameters, (packed, first))
        y = torch.nn.utils.rnn.pad_packed_sequence(y)[0].unflatten(2, (2, hidden)).transpose(1, 2)
        attrs: dict[str, Any] = {"hidden_size": hidden, "direction": "bidirectional"}
        if op == "GRU":  # This one also has the batch first.
            x, states[0] = (t.detach().transpose(0, 1) for t in (x, states[0]))
            y, last = y.permute(2, 0, 1, 3), last.transpose(0, 1)
            attrs |= {"linear_before_reset": 1, "layout": 1}
        results = [y, *last] if op == "LSTM" else [y, last]
        family.add(op, [x, w, r, b, lengths, *states], results, **attrs)

    add = partial(family.add, hidden_size=hidden)
    add("GRU", layer_inputs(3, 1), 2, direction="reverse", clip=0.8)
    add("LSTM", [*layer_inputs(4, 1), normal(1, 3 * hidden)], 3, clip=0.8)
    add("LSTM", layer_inputs(4, 1)[:3], 3, input_forget=1)
    names = ["HardSigmoid", "LeakyRelu", "Softsign", "Softplus", "ScaledTanh", "Elu"]
    coefficients = {"activation_alpha": [0.3, 0.1, 0.9, 0.7], "activation_beta": [0.4, 0.6]}
    add("LSTM", layer_inputs(4, 2), 3, direction="bidirectional", activations=names, **coefficients)
    names, coefficients = ["Affine", "ThresholdedRelu"], {k: v[:2] for k, v in coefficients.items()}
    add("GRU", layer_inputs(3, 1), 2, activations=names, **coefficients)


def attention(family: Family) -> None:
    attend = partial(F.scaled_dot_product_attention, enable_gqa=True)
    q, k, v = normal(2, 4, 3, 2), normal(2, 2, 5, 2), normal(2, 2, 5, 3)
    family.add("Attention", [q, k, v], [attend(q, k, v, is_causal=True)], is_causal=1)
    bias = normal(4, 3, 5)
    family.add("Attention", [q, k, v, bias], [attend(q, k, v, bias, scale=0.25)], scale=0.25)
    mask = torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 1, 0, 0, 0]]).bool()
    family.add("Attention", [q, k, v, mask], [attend(q, k, v, mask)])
    packed = [normal(2, 3, 8), normal(2, 3, 4), normal(2, 3, 6), None, k, v]
    family.add("Attention", packed, 3, q_num_heads=4, kv_num_heads=2, is_causal=1, softcap=0.7)

    caches = [normal(6, 2), normal(6, 2), torch.randint(6, (2, 3))]
    family.add("RotaryEmbedding", [normal(2, 2, 3, 4), *caches], 1)
    attrs = {"num_heads": 2, "interleaved": 1, "rotary_embedding_dim": 4}
    family.add("RotaryEmbedding", [normal(2, 3, 12), *caches], 1, **attrs)


def einsum(family: Family) -> None:
    equations: dict[str, list[tuple[int, ...]]] = {
        "ba": [(2, 3)],
        "iji->j": [(3, 2, 3)],
        "...iii->i...": [(2, 3, 3, 3)],
        "i,j": [(2,), (3,)],
        ",ij->ji": [(), (2, 3)],
        "bqhd, bkhd -> bhqk": [(2, 3, 2, 4), (2, 5, 2, 4)],
        "...ji,...jk": [(2, 1, 3, 2), (4, 3, 5)],
        "ij,jk->ik": [(2, 1), (3, 4)],
        "a...b,Bb->aB": [(2, 3, 2, 4), (3, 4)],
        "ij,jkm,kl,j->li": [(2, 3), (3, 4, 2), (4, 5), (3,)],
    }
    for equation, shapes in equations.items():
        operands = [normal(*shape) for shape in shapes]
        family.add("Einsum", operands, [torch.einsum(equation, *operands)], equation=equation)


def losses(family: Family) -> None:
    x, labels = normal(2, 4, 3), torch.tensor([[0, 3, -100], [2, -100, 2]])
    for reduction, weight in (("mean", None), ("mean", torch.rand(4).double()), ("none", None)):
        attrs: dict[str, Any] = {"reduction": reduction, "ignore_index": -100}
        results = [F.cross_entropy(x, labels, weight, **attrs), x.log_softmax(1)]
        family.add("SoftmaxCrossEntropyLoss", [x, labels, weight], results, **attrs)
    labels, weight = labels.clamp(min=1), torch.rand(4).double()
    y = F.nll_loss(x, labels, weight, reduction="sum")
    family.add("NegativeLogLikelihoodLoss", [x, labels, weight], [y], reduction="sum")


def main() -> None:
    fillers: list[Callable[[Family], None]] = [
        resize,
        sampling,
        recurrent,
        attention,
        einsum,
        losses,
    ]
    for fill in fillers:
        torch.manual_seed(0)
        family = Family()
        fill(family)
        family.save(Path(__file__).parents[1] / "testdata/onnx_layers" / fill.__name__)


if __name__ == "__main__":
    main()
