#!/usr/bin/env python3
"""Keep what one release writes in testdata/releases/VERSION, for every later release to open.

usage: make_release_fixtures.py GRADFUSE

Run it once for each release, and never change the result. The folders and the checkpoint, which
stands after two steps, are gradfuse's. The expected weights, after four, are PyTorch's in float64.
Needs torch, onnx and safetensors.
"""

import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import torch
from safetensors.torch import save_file

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
net (float[2,2,3,3] x) => (float[2,3] y) {
  c = Conv(x, filter, bias)
  r = Relu(c)
  f = Flatten(r)
  h = MatMul(f, matrix)
  total = ReduceSum <keepdims = 0> (x)
  zero = Constant <value = float {0}> ()
  positive = Greater(total, zero)
  z = If(positive) <
    then_branch = a () => (float[2,3] t) { t = Tanh(h) },
    else_branch = b () => (float[2,3] n) { n = Neg(h) }>
  factors = Constant <value = float[3] {1, 2, 3}> ()
  y = Mul(z, factors)
}
"""
SHAPES = {"filter": (2, 2, 2, 2), "bias": (2,), "matrix": (8, 3)}
TRAINING = "--loss=softmax-ce --optimizer=adam --lr=0.1 --epsilon=0.01 --precision=fp32"
Tensors = dict[str, torch.Tensor]


def train(start: Tensors, data: Tensors, steps: int) -> Tensors:
    weights = {name: tensor.double().requires_grad_() for name, tensor in start.items()}
    optimizer = torch.optim.Adam(weights.values(), lr=0.1, eps=0.01)
    for step in range(steps):
        rows = slice(step % 3 * 2, step % 3 * 2 + 2)
        x = data["x"][rows].double()
        h = (
            torch.conv2d(x, weights["filter"], weights["bias"]).relu().flatten(1)
            @ weights["matrix"]
        )
        y = (h.tanh() if x.sum() > 0 else -h) * torch.tensor([1, 2, 3])
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(y, data["labels"][rows]).backward()
        optimizer.step()
    return {name: tensor.detach().float() for name, tensor in weights.items()}


def main(gradfuse: Path) -> None:
    version = subprocess.check_output([gradfuse, "--version"], text=True).split()[1]
    folder = Path(__file__).resolve().parents[1] / "testdata" / "releases" / version
    folder.mkdir(parents=True)

    torch.manual_seed(0)
    weights = {name: torch.randn(shape) / 2 for name, shape in SHAPES.items()}
    # The last batch takes the other arm of the If.
    shifts = torch.tensor([0.5, 0.5, 0.5, 0.5, -0.5, -0.5]).view(6, 1, 1, 1)
    data = {"x": torch.randn(6, 2, 3, 3) + shifts, "labels": torch.randint(3, (6,))}
    model = onnx.parser.parse_model(MODEL)
    for name, tensor in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(tensor.numpy(), name))
    onnx.save(model, folder / "model.onnx")
    save_file(data, folder / "data.safetensors")
    save_file(train(weights, data, 4), folder / "expected.safetensors")

    for command in (
        f"compile model.onnx -o ascend {TRAINING}",
        f"compile model.onnx -o cpu {TRAINING} --target=cpu --compress --dump-ir=none",
        "run ascend --inputs data.safetensors --steps 2 --save-weights checkpoint.safetensors",
    ):
        subprocess.run([gradfuse, *command.split()], cwd=folder, check=True)
    # gradfuse never reads these.
    for file in [*folder.glob("cpu/*.[ch]"), folder / "cpu" / "CMakeLists.txt"]:
        file.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
