#!/usr/bin/env python3
"""Export models at batch 1, raise the batch with --input-shape, and compare the step with others.

usage: raised_batch.py GRADFUSE WORK_DIR [GLOB...] [--COMPILE_FLAG...]
needs: torch, transformers, onnx, onnxscript, onnxruntime, safetensors

Each model is exported as NAME.script, NAME.dynamo and NAME.pt2. The output must be onnxruntime's,
row by row, and the gradients PyTorch's on the whole batch. The kernels are counted beside those of
an export at the full batch. WORK_DIR keeps the exports between runs.
"""

import copy
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from torch import nn
from verdicts import Verdict, check_exports, first_error

ROWS = 3
Tensors = dict[str, torch.Tensor]
# A module, its inputs at the full batch, and the batch axis of those and of the output.
Example = tuple[nn.Module, Tensors, int]
SIZES: dict[str, Any] = dict(
    hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=4,
    initializer_range=0.15,
)  # fmt: skip
TEXT: dict[str, Any] = dict(SIZES, vocab_size=60, max_position_embeddings=32, use_cache=False)


class FirstOutput(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        result = self.inner(x) if mask is None else self.inner(x, attention_mask=mask)
        return result if isinstance(result, torch.Tensor) else result[0]


def on_text(model: nn.Module) -> Example:
    mask = (torch.arange(10) < torch.tensor([[10], [7], [4]])).long()
    return model, {"x": torch.randint(3, 60, (ROWS, 10)), "mask": mask}, 0


def on_random(model: nn.Module, *shape: int, axis: int = 0) -> Example:
    return model, {"x": torch.randn(*shape[:axis], ROWS, *shape[axis:])}, axis


def resnet() -> Example:
    config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 24], depths=[1, 2], num_labels=5)
    return on_random(hf.ResNetForImageClassification(config), 3, 32, 32)


def vit() -> Example:
    config = hf.ViTConfig(**SIZES, image_size=16, patch_size=4)
    return on_random(hf.ViTForImageClassification(config), 3, 16, 16)


def swin() -> Example:
    sizes: dict[str, Any] = dict(
        image_size=16, patch_size=2, embed_dim=8, depths=[2, 2], num_heads=[2, 2], window_size=2
    )
    return on_random(hf.SwinForImageClassification(hf.SwinConfig(**sizes)), 3, 16, 16)


def decoder() -> Example:
    layers = [
        nn.Conv2d(1, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.SiLU(), nn.MaxPool2d(2),
        nn.Upsample((7, 9), mode="bilinear"), nn.ConvTranspose2d(8, 8, 2, 2),
        nn.InstanceNorm2d(8, affine=True), nn.PixelShuffle(2), nn.Upsample(scale_factor=2),
        nn.ReflectionPad2d(1),
    ]  # fmt: skip
    return on_random(nn.Sequential(*layers), 1, 8, 8)


MODELS: dict[str, Callable[[], Example]] = {
    **{build.__name__: build for build in [resnet, vit, swin, decoder]},
    "bert": lambda: on_text(hf.BertForSequenceClassification(hf.BertConfig(**TEXT))),
    "gpt2": lambda: on_text(hf.GPT2Model(hf.GPT2Config(**TEXT))),
    "llama": lambda: on_text(hf.LlamaForCausalLM(hf.LlamaConfig(**TEXT, num_key_value_heads=2))),
    "lstm": lambda: on_random(nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True), 5, 6),
    "gru": lambda: on_random(nn.GRU(6, 8, 2), 5, 6, axis=1),
    "encoder": lambda: on_random(nn.TransformerEncoderLayer(16, 2, 24), 7, 16, axis=1),
}


def export(model: nn.Module, inputs: Tensors, exporter: str, path: Path) -> None:
    arguments = tuple(x.contiguous() for x in inputs.values())
    if exporter == "pt2":
        with path.open("wb") as file:
            torch.export.save(torch.export.export(copy.deepcopy(model), arguments), file)
    else:
        torch.onnx.export(
            copy.deepcopy(model).eval(), arguments, str(path), input_names=list(inputs),
            dynamo=exporter == "dynamo", verbose=False,
        )  # fmt: skip


def make_case(folder: Path) -> None:
    torch.manual_seed(0)
    name, exporter = folder.name.split(".")
    inner, inputs, axis = MODELS[name]()
    model = FirstOutput(inner).eval()
    with torch.no_grad():  # An exporter would merge equal parameters.
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    rows = [{k: x.narrow(axis, row, 1) for k, x in inputs.items()} for row in range(ROWS)]
    export(model, rows[0], exporter, folder / "one")
    export(model, inputs, exporter, folder / "full")

    floats = {k: x.clone().requires_grad_() for k, x in inputs.items() if x.is_floating_point()}
    output = model(**(inputs | floats))
    labels = torch.randn_like(output)
    nn.functional.mse_loss(output, labels).backward()
    variables: Tensors = floats | dict(model.named_parameters())
    expected = {f"{k}.grad": x.grad for k, x in variables.items() if x.grad is not None}
    if exporter != "pt2":
        session = onnxruntime.InferenceSession(folder / "one")
        results = [session.run(None, {k: x.numpy() for k, x in row.items()})[0] for row in rows]
        output = torch.cat([torch.from_numpy(result) for result in results], axis)
    expected["output"] = output.detach()
    save_file(inputs | {"labels": labels.contiguous()}, folder / "inputs.safetensors")
    save_file({k: x.contiguous() for k, x in expected.items()}, folder / "expected.safetensors")


def check_case(gradfuse: str, folder: Path, flags: list[str]) -> Verdict:
    given, result = folder / "inputs.safetensors", folder / "result.safetensors"
    shape = "x".join(map(str, load_file(given)["x"].shape))
    flags = ["--grad=all", "--loss=mse", "--precision=fp32", f"--input-shape=x:{shape}", *flags]
    if message := first_error(
        gradfuse,
        ["compile", folder / "one", "-o", folder / "one.out", *flags],
        ["compile", folder / "full", "-o", folder / "full.out", *flags],
        ["run", folder / "one.out", "--inputs", given, "--outputs", result],
    ):
        return False, message

    actual, expected = load_file(result), load_file(folder / "expected.safetensors")
    actual["output"] = next(x for k, x in actual.items() if k != "loss" and ".grad" not in k)
    # An ONNX export renames some weights, and folds a BatchNorm into the filter before it.
    folds = folder.name.startswith("resnet") and folder.suffix != ".pt2"
    names = [
        k for k in expected if k in actual and actual[k].shape == expected[k].shape
        and not (folds and "convolution" in k)
    ]  # fmt: skip
    # Some gradients are zero but for rounding.
    floor = 0.01 * torch.tensor([expected[k].norm() for k in names]).median()
    error = max(
        float((actual[k] - expected[k]).norm() / expected[k].norm().maximum(floor)) for k in names
    )
    raised, full = (
        json.loads((folder / out / "report.json").read_text())["after_fusion"]["launches"]
        for out in ("one.out", "full.out")
    )
    passed = "output" in names and error <= 1e-3
    return passed, f"{len(names)} tensors within {error:.1e}; {raised} kernels, against {full}"


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    cases = [f"{name}.{exporter}" for name in MODELS for exporter in ("script", "dynamo", "pt2")]
    sys.exit(check_exports(cases, make_case, check_case, sys.argv[1:]))
