#!/usr/bin/env python3
"""Train a small network on scikit-learn's digits with `gradfuse compile` and `gradfuse run` alone.

usage: train_digits.py GRADFUSE [--fine-tune] [COMPILE_FLAG...]
needs: torch, scikit-learn and safetensors; for --fine-tune, timm and Hugging Face's hub

PyTorch only exports the network, which under --fine-tune is a ResNet-18 trained on ImageNet. Fails
below 95% on the quarter that is held out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

BATCH = 32
REQUIRED_ACCURACY = 0.95
COMMANDS = [
    "compile model.pt2 -o train --loss=softmax-ce --optimizer=adam --lr={lr} {flags}",
    "run train --inputs train.safetensors --outputs last.safetensors --epochs {epochs} --shuffle"
    " --save-weights trained.safetensors",
    "compile model.pt2 -o test --loss=softmax-ce --grad=none --eval-mode {flags}",
    "run test --inputs test.safetensors --outputs scores.safetensors --collect=linear"
    " --load-weights trained.safetensors --metric=accuracy",
]


def network(fine_tunes: bool) -> nn.Module:
    """Both networks end in their only Linear, so torch.export calls the logits `linear`."""
    torch.manual_seed(0)
    if fine_tunes:
        import timm

        pretrained = timm.create_model("resnet18.a1_in1k", True, in_chans=1, num_classes=10)
        return nn.Sequential(nn.Upsample(scale_factor=8), pretrained.train())
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(256, 10)
    )


def write_data(folder: Path) -> None:
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    train_x, test_x, train_y, test_y = train_test_split(
        images, digits.target.astype(np.int64), test_size=0.25, random_state=0
    )
    save_file({"input": train_x, "labels": train_y}, folder / "train.safetensors")
    save_file({"input": test_x, "labels": test_y}, folder / "test.safetensors")


def held_out_accuracy(gradfuse: Path, flags: list[str], folder: Path) -> float:
    fine_tunes = flags[:1] == ["--fine-tune"]
    settings = {"lr": 0.001, "epochs": 3} if fine_tunes else {"lr": 0.005, "epochs": 10}
    exported = torch.export.export(network(fine_tunes), (torch.zeros(BATCH, 1, 8, 8),))
    torch.export.save(exported, folder / "model.pt2")
    write_data(folder)
    for command in COMMANDS:
        words = command.format(flags=" ".join(flags[fine_tunes:]), **settings).split()
        print("$ gradfuse", *words, flush=True)
        subprocess.run([gradfuse, *words], cwd=folder, check=True)
    predicted = load_file(folder / "scores.safetensors")["linear"].argmax(axis=1)
    return float(np.mean(predicted == load_file(folder / "test.safetensors")["labels"]))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        accuracy = held_out_accuracy(Path(sys.argv[1]).resolve(), sys.argv[2:], Path(folder))
    print(f"held-out accuracy, counted again from the logits: {accuracy:.1%}")
    sys.exit(0 if accuracy >= REQUIRED_ACCURACY else 1)


if __name__ == "__main__":
    main()
