"""A GAN's critic tells real images from fakes, under a penalty on its slope at the real ones.

python penalty.py critic
gradfuse compile critic/model.onnx -o step --target=cpu --dim=batch:16 --optimizer=adam \\
    --derivative=slope=score,image --loss-graph=critic/loss.onnx
gradfuse run step --inputs critic/data.safetensors --epochs 20 --shuffle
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
        self.conv, self.out = nn.Conv2d(1, 4, 3, padding=1), nn.Linear(36, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.out(functional.avg_pool2d(functional.silu(self.conv(image)), 2).flatten(1))


class Loss(nn.Module):
    def forward(self, score: Tensor, slope: Tensor, is_real: Tensor) -> Tensor:
        penalty = is_real * slope.square().flatten(1).sum(1, keepdim=True)
        return (functional.softplus(score * (1 - 2 * is_real)) + 5 * penalty).mean()


def write(folder: Path, rows: int = 256) -> tuple[Model, Loss]:
    model, loss, is_real = Model(), Loss(), torch.arange(rows).remainder(2).float()[:, None]
    image = torch.randn(rows, 1, 6, 6) + is_real[..., None, None]
    data = {"image": image, "is_real": is_real}
    files.write(folder, model, loss, data, {"score": model(image)}, {"slope": image})
    return model, loss


if __name__ == "__main__":
    write(Path(sys.argv[1]))
