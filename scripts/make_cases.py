#!/usr/bin/env python3
"""Export PyTorch models as ONNX cases whose expected values come from PyTorch autograd.

usage: make_cases.py OUT_DIR [NAME...]      (resnet50 and bert_base are built only when named)
needs: torch, torchvision, transformers, onnx, onnxscript, safetensors

A case is a folder: model.onnx, inputs.safetensors (graph inputs and `out.sens`),
expected.safetensors (`out` and `NAME.grad`, computed in float64) and case.json (extra flags).
"""

import copy
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import architectures
import onnx
import torch
import torchvision
import transformers as hf
from exporting import FirstOutput, Tensors, padded_mask, write_tensors
from torch import Tensor, nn


@dataclass
class Case:
    model: nn.Module
    inputs: Tensors
    dynamo: bool = False  # the torch.export-based exporter instead of the TorchScript one
    training: bool = False  # BatchNormalization with training_mode=1
    fold: bool = False  # let the exporter fold constants, as it does by default
    opset: int = 17
    dynamic_axes: dict[str, dict[int, str]] = field(default_factory=dict)
    kink_margin: float = 0  # how far every input of a ReLU6 must be from 0 and 6


def perturb(model: nn.Module) -> None:
    """Move biases, norm scales and running statistics off 0 and 1, where mistakes hide."""
    with torch.no_grad():
        for p in model.parameters():
            if p.dim() == 1 or not p.any():
                p.add_(0.1 * torch.randn_like(p))
        for name, b in model.named_buffers():
            if name.endswith("running_mean"):
                b.add_(0.1 * torch.randn_like(b))
            elif name.endswith("running_var"):
                b.mul_(0.5 + torch.rand_like(b))


def export(case: Case, path: Path) -> None:
    mode = torch.onnx.TrainingMode.TRAINING if case.training else torch.onnx.TrainingMode.EVAL
    options = (
        dict(dynamo=True, verbose=False, external_data=True)
        if case.dynamo
        else dict(
            dynamo=False,
            training=mode,
            do_constant_folding=case.fold,
            dynamic_axes=case.dynamic_axes or None,
        )
    )
    torch.onnx.export(
        copy.deepcopy(case.model),
        tuple(case.inputs.values()),
        str(path),
        input_names=list(case.inputs),
        output_names=["out"],
        opset_version=case.opset,
        **options,
    )
    model = onnx.load(str(path), load_external_data=False)
    for node in model.graph.node:  # stack traces hold paths of the exporting machine
        node.doc_string = ""
        del node.metadata_props[:]
    path.write_bytes(model.SerializeToString())


def avoid_kinks(case: Case) -> None:
    """Draws the inputs again until float32's rounding cannot take a ReLU6 across a kink."""
    distances: list[float] = []

    def measure(_: nn.Module, inputs: tuple[Tensor]) -> None:
        distances.append(float(((inputs[0] - 3).abs() - 3).abs().min()))

    model = copy.deepcopy(case.model).double().requires_grad_(False)
    for module in model.modules():
        if isinstance(module, nn.ReLU6):
            module.register_forward_pre_hook(measure)
    while not distances or min(distances) < case.kink_margin:
        distances.clear()
        model(*(x.normal_().double() for x in case.inputs.values()))


def write_case(build: Callable[[], Case], folder: Path) -> None:
    torch.manual_seed(0)
    case = build()
    perturb(case.model)
    case.model.train(case.training)
    if case.kink_margin:
        avoid_kinks(case)
    folder.mkdir(parents=True, exist_ok=True)
    export(case, folder / "model.onnx")
    matched = write_tensors(folder, case.model, case.inputs)
    flags = [
        f"--input-shape={k}:{'x'.join(map(str, v.shape))}"
        for k, v in case.inputs.items()
        if k in case.dynamic_axes
    ]
    (folder / "case.json").write_text(json.dumps({"flags": flags}) + "\n")
    parameters = len(list(case.model.parameters()))
    print(f"{folder.name}: gradients for {matched} of {parameters} parameters", flush=True)


def tokens(batch: int, length: int, vocab: int) -> Tensor:
    # 0 and 1 are padding ids, whose gradient PyTorch drops.
    return torch.randint(2, vocab, (batch, length))


def mlp() -> Case:
    return Case(architectures.mlp(), {"x": torch.randn(6, 20)})


def lenet() -> Case:
    net = architectures.lenet()
    return Case(net, {"x": torch.randn(4, 1, 28, 28)}, opset=11, dynamic_axes={"x": {0: "batch"}})


def resnet(training: bool = True) -> Case:
    net = FirstOutput(architectures.resnet(), "pixel_values")
    return Case(net, {"x": torch.randn(4, 3, 64, 64)}, training=training)


def resnet_frozen_bn() -> Case:
    return resnet(training=False)


def mobilenet_v2() -> Case:
    blocks = [[1, 16, 1, 1], [4, 24, 2, 2], [4, 40, 2, 2]]
    net = torchvision.models.MobileNetV2(10, 0.5, blocks, dropout=0.0)
    return Case(net, {"x": torch.randn(4, 3, 32, 32)}, training=True, kink_margin=2e-5)


def small_bert() -> tuple[nn.Module, Tensors]:
    net = FirstOutput(architectures.bert(), "input_ids", "attention_mask")
    return net, {"input_ids": tokens(3, 20, 200), "attention_mask": padded_mask(3, 20)}


def bert() -> Case:
    return Case(*small_bert(), dynamo=True, opset=20)


def bert_dynamic() -> Case:
    axes = {0: "batch", 1: "sequence"}
    return Case(
        *small_bert(), fold=True, opset=14, dynamic_axes={"input_ids": axes, "attention_mask": axes}
    )


def gpt2() -> Case:
    config = hf.GPT2Config(
        vocab_size=150,
        n_positions=32,
        n_embd=48,
        n_layer=2,
        n_head=3,
        use_cache=False,
        initializer_range=0.15,
        bos_token_id=0,
        eos_token_id=0,
    )
    net = FirstOutput(hf.GPT2LMHeadModel(config), "input_ids", "attention_mask")
    return Case(
        net,
        {"input_ids": tokens(2, 18, 150), "attention_mask": padded_mask(2, 18)},
        dynamo=True,
        opset=18,
    )


def vit() -> Case:
    config = hf.ViTConfig(
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        image_size=32,
        patch_size=8,
        num_labels=10,
        initializer_range=0.15,
    )
    return Case(
        FirstOutput(hf.ViTForImageClassification(config), "pixel_values"),
        {"x": torch.randn(2, 3, 32, 32)},
    )


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down1 = nn.Sequential(nn.Conv2d(3, 12, 3, padding=1), nn.GroupNorm(3, 12), nn.SiLU())
        self.down2 = nn.Sequential(
            nn.AvgPool2d(2), nn.Conv2d(12, 24, 3, padding=2, dilation=2), nn.LeakyReLU(0.1)
        )
        self.down3 = nn.Sequential(
            nn.Conv2d(24, 24, 3, 2, 1, groups=4, padding_mode="reflect"), nn.PReLU(24)
        )
        self.up = nn.ConvTranspose2d(24, 8, 3, 2, 1, output_padding=1)
        self.head = nn.Sequential(nn.Conv2d(44, 5, 1), nn.LogSoftmax(1))

    def forward(self, x: Tensor) -> Tensor:
        a = self.down1(x)
        b = self.down2(a)
        c = torch.cat([self.up(self.down3(b)), b], 1)
        return self.head(
            torch.cat([nn.functional.interpolate(c, scale_factor=2.0, mode="bilinear"), a], 1)
        )


def unet() -> Case:
    return Case(UNet(), {"x": torch.randn(2, 3, 24, 24)})


class Recurrent(nn.Module):
    def __init__(self, cell: nn.Module) -> None:
        super().__init__()
        self.embed, self.rnn, self.head = nn.Embedding(50, 12), cell, nn.Linear(40, 7)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.rnn(self.embed(ids))[0])


def lstm() -> Case:
    return Case(
        Recurrent(nn.LSTM(12, 20, batch_first=True, bidirectional=True)), {"ids": tokens(3, 9, 50)}
    )


def resnet50() -> Case:
    return Case(architectures.resnet50(), {"x": torch.randn(8, 3, 224, 224)}, training=True)


def bert_base() -> Case:
    net = FirstOutput(architectures.bert_base(), "input_ids", "attention_mask")
    return Case(
        net,
        {"input_ids": tokens(8, 128, 30522), "attention_mask": padded_mask(8, 128)},
        dynamo=True,
        opset=20,
    )


SMALL: list[Callable[[], Case]] = [
    mlp,
    lenet,
    resnet,
    resnet_frozen_bn,
    mobilenet_v2,
    bert,
    bert_dynamic,
    gpt2,
    vit,
    unet,
    lstm,
]
FULL_SIZE = [resnet50, bert_base]

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    by_name = {f.__name__: f for f in SMALL + FULL_SIZE}
    for builder in [by_name[n] for n in sys.argv[2:]] or SMALL:
        write_case(builder, Path(sys.argv[1]) / builder.__name__)
