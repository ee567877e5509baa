"""Two encoders learn to match pairs, under CLIP's loss with a temperature that is trained too.

python contrastive.py pairs
gradfuse compile pairs/model.onnx -o step --target=cpu --dim=batch:16 --optimizer=adam \\
    --loss-graph=pairs/loss.onnx --wrt='*.weight' --wrt=loss.log_scale
gradfuse run step --inputs pairs/data.safetensors --epochs 100 --shuffle
"""

import sys
from pathlib import Path

import files
import torch
from torch import Tensor, nn
from torch.nn import functional


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.left, self.right = nn.Linear(6, 4, bias=False), nn.Linear(5, 4, bias=False)

    def forward(self, image: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        return self.left(image), self.right(text)


class Loss(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.tensor(1.5))

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        scores = functional.normalize(a) @ functional.normalize(b).T * self.log_scale.exp()
        own = torch.arange(scores.shape[0])
        return (functional.cross_entropy(scores, own) + functional.cross_entropy(scores.T, own)) / 2


def write(folder: Path, rows: int = 256) -> tuple[Model, Loss]:
    model, loss, image = Model(), Loss(), torch.randn(rows, 6)
    data = {"image": image, "text": image @ torch.randn(6, 5)}
    a, b = model(**data)
    files.write(folder, model, loss, data, {"a": a, "b": b}, {})
    return model, loss


if __name__ == "__main__":
    write(Path(sys.argv[1]))
