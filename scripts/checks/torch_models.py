#!/usr/bin/env python3
"""Trains stock models from .pt2 files for five AdamW steps, and compares the losses with PyTorch's.

usage: torch_models.py GRADFUSE FOLDER [PATTERN] [--decomposed] [--float64] [--flags FLAGS]

The exports and PyTorch's losses are kept in FOLDER for the next run. The loss is the mean squared
error of the first output. Needs torch, torchvision, timm, transformers and safetensors, and
Hugging Face's hub for the pretrained models.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file
from safetensors.torch import save_file
from torch.utils._pytree import tree_leaves
from torch_architectures import ARCHITECTURES
from transformers.models.llama import modeling_llama
from verdicts import Verdict, first_error

STEPS, RATE, DECAY = 5, 1e-5, 0.01
# Each loss must be this near PyTorch's, as a share of how far training has moved that.
TOLERANCE = 0.01


def losses_in_pytorch(model: Any, inputs: dict[str, Any], labels: Any) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), RATE, weight_decay=DECAY)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(tree_leaves(model(**inputs))[0], labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def keep_llama_in_float64() -> None:
    """transformers computes Llama's norms and rotations in float32, whatever the model's type."""

    def normalize(self: Any, x: Any) -> Any:
        return self.weight * x / (x.square().mean(-1, keepdim=True) + self.variance_epsilon).sqrt()

    def rotations(self: Any, _: Any, position_ids: Any) -> Any:
        angles = (position_ids[..., None] * self.inv_freq).repeat(1, 1, 2)
        return angles.cos(), angles.sin()

    modeling_llama.LlamaRMSNorm.forward = normalize
    modeling_llama.LlamaRotaryEmbedding.forward = rotations


def prepare(name: str, case: Path, decomposed: bool, in_float64: bool) -> None:
    torch.manual_seed(0)
    model, inputs = ARCHITECTURES[name]()
    if in_float64:
        model.double()
        keep_llama_in_float64()
        inputs = {name: x.double() if x.is_floating_point() else x for name, x in inputs.items()}
    with torch.no_grad():
        # Labels near the output leave a loss that five small steps move by much.
        output = tree_leaves(model.train()(**inputs))[0]
        labels = output + 0.1 * output.std() * torch.randn_like(output)
    program = torch.export.export(model, (), inputs)
    case.mkdir(parents=True, exist_ok=True)
    torch.export.save(program.run_decompositions() if decomposed else program, case / "model.pt2")
    save_file(inputs | {"labels": labels.contiguous()}, case / "inputs.safetensors")
    (case / "losses.json").write_text(json.dumps(losses_in_pytorch(model, inputs, labels)))


def compare(gradfuse: str, case: Path, flags: list[str], scratch: Path) -> Verdict:
    out, results = scratch / "out", scratch / "results"
    training = ["--loss=mse", "--optimizer=adamw", f"--lr={RATE}", f"--weight-decay={DECAY}"]
    files = [f"--inputs={case}/inputs.safetensors", f"--outputs={results}"]
    if message := first_error(
        gradfuse,
        ["compile", case / "model.pt2", "-o", out, *training, *flags],
        ["run", out, f"--steps={STEPS}", "--collect=loss", *files],
    ):
        return False, message
    ours, theirs = load_file(results)["loss"], json.loads((case / "losses.json").read_text())
    error = np.abs(ours - theirs).max() / np.ptp(theirs)
    detail = f"{theirs[0]:.4g} to {theirs[-1]:.4g}, off by {error:.1e} of that"
    return bool(error <= TOLERANCE), detail


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gradfuse")
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="picks models by name")
    parser.add_argument("--decomposed", action="store_true", help="after run_decompositions()")
    parser.add_argument("--float64", action="store_true", help="tells rounding from a fault")
    parser.add_argument("--flags", default="--target=cpu", help="for compile")
    options = parser.parse_intermixed_args()
    verdicts = []
    for name in (name for name in ARCHITECTURES if re.search(options.pattern, name)):
        case = options.folder / (
            name + "-decomposed" * options.decomposed + "-64" * options.float64
        )
        if not (case / "losses.json").exists():
            prepare(name, case, options.decomposed, options.float64)
        with tempfile.TemporaryDirectory() as scratch:
            right, detail = compare(options.gradfuse, case, options.flags.split(), Path(scratch))
        print(f"{'right' if right else 'WRONG'} {name}: {detail}", flush=True)
        verdicts.append(right)
    print(f"{sum(verdicts)} of {len(verdicts)} follow PyTorch")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
