"""PyTorch's side of cpu.py: the architectures of the cases, with fresh weights.

usage: torch_step.py [--compile] [--bf16] [--ddp] MODEL|mkl|onednn INPUTS STEPS

With --ddp, it is one of the ranks that Open MPI has started on this machine.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from timing import print_times
from torch import nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "fixtures"))
import architectures  # noqa: E402


def join_ranks(model: nn.Module) -> nn.Module:
    rank, count = (int(os.environ[f"OMPI_COMM_WORLD_{fact}"]) for fact in ("RANK", "SIZE"))
    store = Path(sys.argv[-2]).with_name(f"ranks-of-{os.getppid()}")
    torch.distributed.init_process_group("gloo", store.as_uri(), rank=rank, world_size=count)
    if rank > 0:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (it stays open)
    return nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)


def training_step(
    name: str, tensors: dict[str, torch.Tensor], compiled: bool, bf16: bool
) -> Callable[[], object]:
    model = getattr(architectures, name)().train()
    inputs = [tensors[key] for key in ("x", "input_ids", "attention_mask") if key in tensors]
    if inputs[0].dim() == 4:
        model.to(memory_format=torch.channels_last)
        inputs[0] = inputs[0].contiguous(memory_format=torch.channels_last)
    if "--ddp" in sys.argv:
        model = join_ranks(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)

    def loss() -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            out = model(*inputs)
            logits = getattr(out, "logits", out).flatten(0, -2)
            return nn.functional.cross_entropy(logits, tensors["labels"].flatten())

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
    if name in ("mkl", "onednn") and "--bf16" in sys.argv:
        tensors = {key: value.bfloat16() for key, value in tensors.items()}
    if name == "mkl":
        print_times(lambda: tensors["a"] @ tensors["b"], int(steps))
    elif name == "onednn":
        a, b = tensors["a"].to_mkldnn(), tensors["b"].to_mkldnn()
        print_times(lambda: nn.functional.linear(a, b), int(steps))
    else:
        step = training_step(name, tensors, "--compile" in sys.argv, "--bf16" in sys.argv)
        print_times(step, int(steps))


if __name__ == "__main__":
    main()
