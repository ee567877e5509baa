"""Gradient reversal: an op that ONNX lacks, which is the identity with a negated gradient.

python gradient_reversal.py     writes model.onnx and rules.onnx; needs torch and onnx
gradfuse compile model.onnx -o train --grad-rules=rules.onnx --loss=mse --optimizer=sgd
"""

from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

RULES = """
<ir_version: 10, opset_import: ["" : 18]>
rules () => () {}

<domain: "example", opset_import: ["" : 18]>
Reverse <strength> (x) => (y) {
  y = Identity (x)
}

<domain: "example", opset_import: ["" : 18]>
Reverse_grad <strength> (x, y, dy) => (dx) {
  strength = Constant <value_float: float = @strength> ()
  factor = Neg (strength)
  dx = Mul (dy, factor)
}
"""


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, strength: float) -> Tensor:
        context.strength = strength
        return x.clone()

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor, None]:
        return -context.strength * dy, None

    @staticmethod
    def symbolic(graph: Any, x: Any, strength: float) -> Any:
        """The exporter keeps this node, and drops `backward`."""
        return graph.op("example::Reverse", x, strength_f=strength).setType(x.type())


class Model(nn.Module):
    """The features learn to help the first output, and to hinder the second."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Linear(4, 6)
        self.task = nn.Linear(6, 1)
        self.adversary = nn.Linear(6, 1)

    def forward(self, x: Tensor) -> Tensor:
        features = self.features(x).tanh()
        return torch.cat([self.task(features), self.adversary(Reverse.apply(features, 0.5))], 1)


def export(model: Model, folder: Path) -> None:
    example = (torch.zeros(5, 4),)
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(model, example, folder / "model.onnx", dynamo=False, **names)
    onnx.save(onnx.parser.parse_model(RULES), folder / "rules.onnx")


if __name__ == "__main__":
    export(Model(), Path())
