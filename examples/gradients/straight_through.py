"""A straight-through estimator: Round passes its gradient on, unless its input is out of range.

python straight_through.py      writes model.onnx and rules.onnx; needs torch and onnx
gradfuse compile model.onnx -o train --grad-rules=rules.onnx --loss=mse --optimizer=sgd
"""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

RULES = """
<ir_version: 10, opset_import: ["" : 18]>
rules () => () {}

<domain: "example", opset_import: ["" : 18]>
Round_grad (x, y, dy) => (dx) {
  limit = Constant <value_float = 2.0> ()
  size = Abs (x)
  inside = LessOrEqual (size, limit)
  mask = CastLike (inside, dy)
  dx = Mul (dy, mask)
}
"""


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(4, 6)
        self.second = nn.Linear(6, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.quantize(4 * self.first(x)))

    def quantize(self, x: Tensor) -> Tensor:
        return x.round()


def export(model: Model, folder: Path) -> None:
    example = (torch.zeros(5, 4),)
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(model, example, folder / "model.onnx", dynamo=False, **names)
    onnx.save(onnx.parser.parse_model(RULES), folder / "rules.onnx")


if __name__ == "__main__":
    export(Model(), Path())
