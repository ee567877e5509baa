"""PyTorch's side of benchmark_cpu.py: the architectures of the cases, with fresh weights.

usage: benchmark_torch.py [--compile] MODEL|mkl|onednn INPUTS STEPS
"""

import os
import sys
from collections.abc import Callable

import torch
from benchmark_timing import print_times
from safetensors.torch import load_file
from torch import nn


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(20, 48), nn.ReLU(), nn.Linear(48, 33), nn.Tanh(), nn.Linear(33, 10)
    )


def lenet() -> nn.Module:
    features = [nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
    features += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    head = [nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)]
    return nn.Sequential(*features, *head)


# Each import stands where it is needed, so that it adds to no other model's memory.
def resnet() -> nn.Module:
    from transformers import ResNetConfig, ResNetForImageClassification

    sizes = {"embedding_size": 16, "hidden_sizes": [32, 40, 64, 96], "depths": [2, 1, 2, 1]}
    return ResNetForImageClassification(ResNetConfig(num_labels=10, **sizes))


def resnet50() -> nn.Module:
    import torchvision

    return torchvision.models.resnet50()


def bert_base(**sizes: int) -> nn.Module:
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, **sizes)
    return BertForSequenceClassification(config)


def bert() -> nn.Module:
    return bert_base(
        vocab_size=200,
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=112,
        max_position_embeddings=32,
        num_labels=3,
    )


def training_step(
    name: str, tensors: dict[str, torch.Tensor], compiled: bool
) -> Callable[[], object]:
    models: list[Callable[[], nn.Module]] = [mlp, lenet, resnet, resnet50, bert, bert_base]
    model = next(build for build in models if build.__name__ == name)().train()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    inputs = [tensors[key] for key in ("x", "input_ids", "attention_mask") if key in tensors]

    def loss() -> torch.Tensor:
        out = model(*inputs)
        return nn.functional.cross_entropy(getattr(out, "logits", out), tensors["labels"])

    forward = torch.compile(loss) if compiled else loss

    # OpenMP has bound this thread to one CPU, which the compilers of the first step would inherit.
    bound = [os.sched_getaffinity(0)]
    os.sched_setaffinity(0, os.sched_getaffinity(os.getppid()))

    def step() -> None:
        optimizer.zero_grad()
        forward().backward()
        optimizer.step()
        if bound:
            os.sched_setaffinity(0, bound.pop())

    return step


def main() -> None:
    name, inputs, steps = sys.argv[-3:]
    tensors = load_file(inputs)
    if name == "mkl":
        print_times(lambda: tensors["a"] @ tensors["b"], int(steps))
    elif name == "onednn":
        a, b = tensors["a"].to_mkldnn(), tensors["b"].to_mkldnn()
        print_times(lambda: nn.functional.linear(a, b), int(steps))
    else:
        print_times(training_step(name, tensors, "--compile" in sys.argv), int(steps))


if __name__ == "__main__":
    main()
