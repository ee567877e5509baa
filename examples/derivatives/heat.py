"""A network learns the temperature u(x, t) of a rod from the equation u_t = 0.1 u_xx.

It is told only that u starts as sin(pi x), and is zero at both ends.

python heat.py rod
gradfuse compile rod/model.onnx -o step --target=cpu --dim=batch:64 --optimizer=adam --lr=0.01 \\
    --derivative=u_t=u,t --derivative=u_x=u,x --derivative=u_xx=u_x,x --loss-graph=rod/loss.onnx
gradfuse run step --inputs rod/data.safetensors --epochs 4000 --shuffle --lr-schedule=cosine
"""

import sys
from pathlib import Path

import files
import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1)
        )

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        return self.net(torch.cat([x, t], 1))


class Loss(nn.Module):
    def forward(self, u: Tensor, u_t: Tensor, u_xx: Tensor, x: Tensor, is_known: Tensor) -> Tensor:
        error = is_known * (u - torch.sin(torch.pi * x))
        return ((u_t - 0.1 * u_xx).square() + 10 * error.square()).mean()


def write(folder: Path, rows: int = 256) -> tuple[Model, Loss]:
    model, loss = Model(), Loss()
    x, t, is_known = torch.rand(rows, 1), torch.rand(rows, 1), torch.zeros(rows, 1)
    # A quarter of the points lie at the start, and a quarter at the ends.
    t[0::4], x[2::4], is_known[0::2] = 0, x[2::4].round(), 1
    data = {"x": x, "t": t, "is_known": is_known}
    files.write(folder, model, loss, data, {"u": model(x, t)}, {"u_t": t, "u_xx": x})
    return model, loss


if __name__ == "__main__":
    write(Path(sys.argv[1]))
