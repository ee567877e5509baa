#!/usr/bin/env python3
"""Make testdata/training: a small model, five batches, and its weights after five steps in PyTorch.

usage: make_training_fixtures.py        needs torch, onnx, numpy and safetensors

runs.json gives the flags of each run, and expected.safetensors its weights as RUN/WEIGHT.
PyTorch trains in float64. It has no LAMB, so that is written here from the paper (You et al.,
"Large Batch Optimization for Deep Learning", algorithm 2) in NumPy.
"""

import copy
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn, optim

FOLDER = Path(__file__).resolve().parents[1] / "testdata" / "training"
STEPS, BATCH = 5, 6


class Lamb:
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float = 0.01) -> None:
        self.lr, self.weight_decay, self.steps = lr, weight_decay, 0
        self.slots = [(w, np.zeros(w.shape), np.zeros(w.shape)) for w in weights]

    def step(self) -> None:
        self.steps += 1
        for weight, m, v in self.slots:
            x, g = weight.detach().numpy(), np.asarray(weight.grad)
            m += 0.1 * (g - m)
            v += 0.001 * (g * g - v)
            ratio = m / (1 - 0.9**self.steps) / (np.sqrt(v / (1 - 0.999**self.steps)) + 1e-6)
            update = ratio + self.weight_decay * x
            norms = np.linalg.norm(x), np.linalg.norm(update)
            x -= self.lr * (norms[0] / norms[1] if all(norms) else 1) * update


@dataclass
class Run:
    flags: str
    optimizer: Callable[..., Any]
    clip_norm: float | None = None
    #: Whether the first BatchNorm is frozen, and keeps to its running statistics.
    freeze_first: bool = False


RUNS = {
    "sgd": Run("--optimizer=sgd --lr=0.1", partial(optim.SGD, lr=0.1)),
    "sgd_decay_clip": Run(
        "--optimizer=sgd --lr=0.1 --weight-decay=0.1 --clip-norm=0.5",
        partial(optim.SGD, lr=0.1, weight_decay=0.1),
        clip_norm=0.5,
    ),
    "momentum": Run("--optimizer=momentum --lr=0.1", partial(optim.SGD, lr=0.1, momentum=0.9)),
    "momentum_decay_scaled": Run(
        "--optimizer=momentum --lr=0.1 --momentum=0.7 --weight-decay=0.1 --loss-scale=1000",
        partial(optim.SGD, lr=0.1, momentum=0.7, weight_decay=0.1),
    ),
    "momentum_frozen": Run(
        "--optimizer=momentum --lr=0.1 --freeze=1.*",
        partial(optim.SGD, lr=0.1, momentum=0.9),
        freeze_first=True,
    ),
    "adam": Run("--optimizer=adam", optim.Adam),
    "adam_every_flag": Run(
        "--optimizer=adam --lr=0.02 --beta1=0.7 --beta2=0.9 --epsilon=0.01 --weight-decay=0.1 "
        "--clip-norm=1 --loss-scale=128",
        partial(optim.Adam, lr=0.02, betas=(0.7, 0.9), eps=0.01, weight_decay=0.1),
        clip_norm=1,
    ),
    "adamw": Run("--optimizer=adamw --lr=0.05", partial(optim.AdamW, lr=0.05)),
    "lamb": Run("--optimizer=lamb --lr=0.05", partial(Lamb, lr=0.05)),
    "lamb_decay_clip": Run(
        "--optimizer=lamb --lr=0.05 --weight-decay=0.3 --clip-norm=0.5",
        partial(Lamb, lr=0.05, weight_decay=0.3),
        clip_norm=0.5,
    ),
}


def make_model() -> nn.Sequential:
    """No bias stands before a BatchNorm: its gradient would be noise, which Adam magnifies."""
    model = nn.Sequential(
        nn.Conv2d(3, 5, 3, bias=False),
        nn.BatchNorm2d(5),
        nn.Tanh(),
        nn.Flatten(),
        nn.Linear(20, 7, bias=False),
        nn.BatchNorm1d(7, momentum=0.3),
        nn.Tanh(),
        nn.Linear(7, 4),
    )
    for name, value in model.state_dict().items():
        if name == "7.bias":
            value.zero_()  # LAMB's trust ratio has a case for this
        elif value.dim() == 1:
            value.add_(0.2 * torch.rand_like(value))
    return model


def train(start: nn.Sequential, run: Run, x: Tensor, labels: Tensor) -> dict[str, Tensor]:
    model = copy.deepcopy(start).double().train()
    if run.freeze_first:
        model[1].requires_grad_(False).eval()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = run.optimizer(weights)
    for rows, targets in zip(x.double().split(BATCH), labels.split(BATCH), strict=True):
        model.zero_grad()
        nn.functional.cross_entropy(model(rows), targets).backward()
        if run.clip_norm:
            nn.utils.clip_grad_norm_(weights, run.clip_norm)
        optimizer.step()
    return {k: v.float() for k, v in model.state_dict().items() if v.is_floating_point()}


def main() -> None:
    torch.manual_seed(0)
    model = make_model().eval()
    x, labels = torch.randn(STEPS * BATCH, 3, 4, 4), torch.randint(4, (STEPS * BATCH,))
    labels[1] = -100
    FOLDER.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model,
        (x[:BATCH],),
        FOLDER / "model.onnx",
        input_names=["x"],
        output_names=["out"],
        dynamo=False,
        do_constant_folding=False,
    )
    save_file({"x": x, "labels": labels}, FOLDER / "data.safetensors")
    expected = {
        f"{name}/{weight}": value
        for name, run in RUNS.items()
        for weight, value in train(model, run, x, labels).items()
    }
    save_file(expected, FOLDER / "expected.safetensors")
    flags = {name: f"--loss=softmax-ce --train-mode {run.flags}" for name, run in RUNS.items()}
    (FOLDER / "runs.json").write_text(json.dumps(flags, indent=2) + "\n")


if __name__ == "__main__":
    main()
