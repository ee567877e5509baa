"""PyTorch's side of gpu.py.

usage: torch_gpu.py export|eager|compile MODEL FOLDER DEVICE

`export` writes model.pt2 and inputs.safetensors into FOLDER. The other two train the same model on
those inputs. They print a line after their first steps, and then one for each number of steps that
they read from standard input.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "fixtures"))
import architectures  # noqa: E402

LEARNING_RATE = 0.001
FIRST_STEPS = 10


def images(*shape: int, classes: int) -> dict[str, Tensor]:
    return {"x": torch.randn(shape), "labels": torch.randint(classes, shape[:1])}


def sentences(batch: int, length: int, words: int, classes: int) -> dict[str, Tensor]:
    lengths = torch.randint(length // 2, length + 1, (batch, 1))
    return {
        "x": torch.randint(2, words, (batch, length)),
        "mask": (torch.arange(length) < lengths).long(),
        "labels": torch.randint(classes, (batch,)),
    }


INPUTS: dict[str, Callable[[], dict[str, Tensor]]] = {
    "mlp": lambda: images(6, 20, classes=10),
    "lenet": lambda: images(4, 1, 28, 28, classes=10),
    "bert": lambda: sentences(3, 20, 200, 3),
    "resnet": lambda: images(4, 3, 64, 64, classes=10),
    "bert_base": lambda: sentences(64, 128, 30522, 2),
    "resnet50": lambda: images(128, 3, 224, 224, classes=1000),
    "gpt2_124m": lambda: {key: torch.randint(2, 50257, (8, 1024)) for key in ("x", "labels")},
}


class Logits(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.model = getattr(architectures, name)().train()

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        out = self.model(x) if mask is None else self.model(x, attention_mask=mask)
        return getattr(out, "logits", out)


def export(name: str, folder: Path) -> None:
    model = Logits(name)
    tensors = INPUTS[name]()
    save_file(tensors, folder / "inputs.safetensors")
    del tensors["labels"]
    torch.export.save(torch.export.export(model, tuple(tensors.values())), folder / "model.pt2")


def training_step(name: str, folder: Path, device: str, compiled: bool) -> Callable[[], Tensor]:
    """The inputs stay on the device, and nothing waits for a step."""
    torch.backends.cudnn.benchmark = True
    model = Logits(name).to(device)
    tensors = load_file(folder / "inputs.safetensors", device)
    labels = tensors.pop("labels").flatten()
    if tensors["x"].dim() == 4:
        model.to(memory_format=torch.channels_last)
        tensors["x"] = tensors["x"].contiguous(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE, fused=True)

    def loss() -> Tensor:
        with torch.autocast(device, torch.bfloat16):
            return nn.functional.cross_entropy(model(**tensors).flatten(0, -2), labels)

    forward = torch.compile(loss, mode="reduce-overhead") if compiled else loss

    def step() -> Tensor:
        optimizer.zero_grad()
        value = forward()
        value.backward()
        optimizer.step()
        return value

    return step


def main() -> None:
    task, name, folder, device = sys.argv[1:]
    if task == "export":
        return export(name, Path(folder))
    step = training_step(name, Path(folder), device, task == "compile")
    start = time.perf_counter()
    losses = [step().item()]
    first_step_s = time.perf_counter() - start
    losses += [step().item() for _ in range(FIRST_STEPS - 1)]
    print(json.dumps([first_step_s, losses[0], losses[-1]]), flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        for _ in range(int(line) - 1):
            step()
        step().item()
        print(1e3 * (time.perf_counter() - start) / int(line), flush=True)


if __name__ == "__main__":
    main()
