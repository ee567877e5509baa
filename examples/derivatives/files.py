"""Writes what the examples need: model.onnx, loss.onnx and data.safetensors."""

import inspect
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn


def inputs_of(module: nn.Module) -> list[str]:
    return list(inspect.signature(module.forward).parameters)


def export(module: nn.Module, tensors: dict[str, Tensor], outputs: list[str], path: Path) -> None:
    """Each input has the name of its argument of `forward`, and an open batch."""
    inputs = inputs_of(module)
    torch.onnx.export(
        module,
        tuple(tensors[name] for name in inputs),
        path,
        input_names=inputs,
        output_names=outputs,
        dynamic_axes={name: {0: "batch"} for name in inputs},
        training=torch.onnx.TrainingMode.PRESERVE,
        do_constant_folding=False,
        dynamo=False,
    )


def write(
    folder: Path,
    model: nn.Module,
    loss: nn.Module,
    data: dict[str, Tensor],
    outputs: dict[str, Tensor],
    derivatives: dict[str, Tensor],
) -> None:
    """Only the names and shapes of `outputs` and `derivatives` matter."""
    folder.mkdir(parents=True, exist_ok=True)
    export(model, data, list(outputs), folder / "model.onnx")
    export(loss, data | outputs | derivatives, ["loss"], folder / "loss.onnx")
    save_file(data, folder / "data.safetensors")
