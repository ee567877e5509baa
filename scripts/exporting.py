"""What make_cases.py and check_exports.py share: from a PyTorch model to the files of a case."""

import copy
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from safetensors.torch import save_file
from torch import Tensor, nn

Tensors = dict[str, Tensor]


class FirstOutput(nn.Module):
    """Takes positional tensors, as exporters need, and returns the model's first output.

    A transformers model gets them under `keywords`.
    """

    def __init__(self, model: nn.Module, *keywords: str) -> None:
        super().__init__()
        self.m, self.keywords = model, keywords

    def forward(self, *inputs: Tensor) -> Tensor:
        if not self.keywords:
            return self.m(*inputs)[0]
        return self.m(**dict(zip(self.keywords, inputs, strict=True)), return_dict=False)[0]


def padded_mask(batch: int, length: int) -> Tensor:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[0, -3:] = 0
    return mask


def parameter_gradients(graph: onnx.GraphProto, model: nn.Module) -> Tensors:
    """Finds each parameter among the initializers by value: as it is, reshaped or transposed."""
    stored = {i.name: torch.tensor(numpy_helper.to_array(i)).double() for i in graph.initializer}
    gradients: Tensors = {}
    for parameter in model.parameters():
        if parameter.grad is None:
            continue
        forms = [(parameter, parameter.grad)]
        if parameter.dim() == 2:
            forms.append((parameter.T, parameter.grad.T))
        found = {
            f"{name}.grad": gradient.reshape(tensor.shape)
            for name, tensor in stored.items()
            for form, gradient in forms
            if tensor.numel() == form.numel() and torch.equal(tensor.flatten(), form.flatten())
        }
        if len(found) == 1:  # each copy of a tied weight has only part of the gradient
            gradients |= found
    return gradients


def write_tensors(folder: Path, model: nn.Module, inputs: Tensors) -> int:
    """Writes the inputs of the folder's model.onnx, and PyTorch's results in float64.

    Returns how many parameters have their gradient among those.
    """
    graph = onnx.load(str(folder / "model.onnx")).graph
    model = copy.deepcopy(model).double()
    wide = {
        k: v.double().requires_grad_() if v.is_floating_point() else v for k, v in inputs.items()
    }
    result = model(*wide.values())
    sens = torch.randn(result.shape)
    result.backward(sens.double())
    output, gradients = graph.output[0].name, parameter_gradients(graph, model)
    expected = {output: result, **gradients}
    expected |= {f"{k}.grad": v.grad for k, v in wide.items() if v.grad is not None}
    save_file({**inputs, f"{output}.sens": sens}, folder / "inputs.safetensors")
    compact = {k: v.detach().float().contiguous() for k, v in expected.items()}
    save_file(compact, folder / "expected.safetensors")
    return len(gradients)
