"""What a case is, and how it is exported and run in MindSpore."""

# ruff: noqa: B905 (MindSpore 2.0 needs Python 3.9, whose zip has no `strict`)

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops
from mindspore.train.mind_ir_pb2 import ModelProto
from safetensors.numpy import save_file

Arrays = dict[str, np.ndarray]
OPTIMIZER_STATE = ("moment", "exp_avg", "optimizer", "learning_rate", "global_step", "afactor_step")


@dataclass
class Case:
    net: nn.Cell
    inputs: list[Tensor]
    # For each input, the axes that the export leaves dynamic.
    open_dims: list[tuple[int, ...]] = field(default_factory=list)
    # For a net that updates its weights: how often to run it. It is not differentiated.
    steps: int = 0
    # A twin of the net for another device, which is exported in its place and cannot run here.
    exported: nn.Cell | None = None
    # The results that this release gets wrong.
    unchecked: tuple[str, ...] = ()


def floats(*shape: int) -> Tensor:
    return Tensor(np.asarray(np.random.randn(*shape), np.float32))


def integers(limit: int, *shape: int) -> Tensor:
    return Tensor(np.random.randint(0, limit, shape).astype(np.int32))


def randomize(net: nn.Cell) -> None:
    """The default weights are too uniform to show a mix-up."""
    for weight in net.get_parameters():
        if weight.name.endswith(("gamma", "moving_variance")):
            weight.set_data(floats(*weight.shape).abs() + 0.5)
        elif weight.requires_grad and not weight.name.startswith(OPTIMIZER_STATE):
            weight.set_data(floats(*weight.shape) * 0.4)
        elif weight.name.endswith("moving_mean"):
            weight.set_data(floats(*weight.shape) * 0.2)


def export(case: Case, path: Path) -> list[str]:
    """Return the names of the inputs."""
    inputs = list(case.inputs)
    for index, axes in enumerate(case.open_dims):
        shape = [None if axis in axes else dim for axis, dim in enumerate(inputs[index].shape)]
        inputs[index] = Tensor(shape=shape, dtype=inputs[index].dtype)
    if case.exported is not None:
        for twin, weight in zip(case.exported.get_parameters(), case.net.get_parameters()):
            twin.set_data(weight)
    net = case.net if case.exported is None else case.exported
    ms.export(net, *inputs, file_name=str(path), file_format="MINDIR")
    model = ModelProto.FromString(path.read_bytes())
    return [given.name.split(":", 1)[1] for given in model.graph.input]


def named_outputs(result: Tensor | tuple[Tensor, ...]) -> Arrays:
    if isinstance(result, tuple):
        return {f"output_{index}": part.asnumpy().copy() for index, part in enumerate(result)}
    return {"output": result.asnumpy().copy()}


class Weighted(nn.Cell):
    """The scalar whose gradient is the net's, given the incoming gradients `senses`."""

    def __init__(self, net: nn.Cell, senses: dict[int, Tensor]) -> None:
        super().__init__(auto_prefix=False)
        self.net, self.positions, self.senses = net, tuple(senses), tuple(senses.values())

    def construct(self, *inputs: Tensor) -> Tensor:
        result = self.net(*inputs)
        parts = result if isinstance(result, tuple) else (result,)
        total = 0
        for index in range(len(self.positions)):
            total += (parts[self.positions[index]] * self.senses[index]).sum()
        return total


def differentiate(case: Case, names: list[str], inputs: Arrays, expected: Arrays) -> None:
    senses = {}
    for index, (name, output) in enumerate(expected.items()):
        if output.dtype == np.float32:
            inputs[f"{name}.sens"] = np.asarray(np.random.randn(*output.shape), np.float32)
            senses[index] = Tensor(inputs[f"{name}.sens"])
    weights = ms.ParameterTuple(case.net.trainable_params())
    gradient = ops.GradOperation(get_all=True, get_by_list=bool(weights))
    if weights:
        of_inputs, of_weights = gradient(Weighted(case.net, senses), weights)(*case.inputs)
    else:
        of_inputs, of_weights = gradient(Weighted(case.net, senses))(*case.inputs), ()
    for name, value in zip([*names, *(w.name for w in weights)], [*of_inputs, *of_weights]):
        if value.dtype == ms.float32:
            expected[f"{name}.grad"] = value.asnumpy()


def write(case: Case, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    randomize(case.net)
    names = export(case, folder / "model.mindir")
    inputs = {name: value.asnumpy() for name, value in zip(names, case.inputs)}
    shapes = [f"{name}:{'x'.join(map(str, value.shape))}" for name, value in inputs.items()]
    flags = [f"--input-shape={shape}" for shape in shapes if case.open_dims]

    before = {weight.name: weight.asnumpy().copy() for weight in case.net.get_parameters()}
    for _ in range(max(case.steps, 1)):
        expected = named_outputs(case.net(*case.inputs))
    after = {weight.name: weight.asnumpy() for weight in case.net.get_parameters()}
    changed = {name: value for name, value in after.items() if (value != before[name]).any()}
    if changed:
        save_file(changed, folder / "weights.safetensors")
    if not case.steps:
        differentiate(case, names, inputs, expected)
    for name in case.unchecked:
        del expected[name]
    save_file(inputs, folder / "inputs.safetensors")
    save_file(expected, folder / "expected.safetensors")
    description = {"flags": flags, **({"steps": case.steps} if case.steps else {})}
    (folder / "case.json").write_text(json.dumps(description) + "\n")
