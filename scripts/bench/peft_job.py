#!/usr/bin/env python3
"""The side of transformers and PEFT in lora.py: two epochs of LoRA, with dynamic padding.

usage: peft_job.py MODEL DATA.safetensors float32|bfloat16 shuffled|grouped

Each batch is cut to its longest row. `grouped` forms the batches from rows of like length. In
bfloat16 the frozen weights have that type and the step runs under autocast. Each step prints a line
to stderr, as `gradfuse run` does.
"""

import sys

import torch
from lora_job import ACCUMULATE, ALPHA, CLIP_NORM, EPOCHS, RANK, RATE, ROWS, WARMUP
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, get_scheduler


def batches_of_epoch(data: dict[str, torch.Tensor], order: str) -> list[dict[str, torch.Tensor]]:
    lengths = data["attention_mask"].sum(1)
    parts = (lengths.argsort() if order == "grouped" else torch.randperm(len(lengths))).split(ROWS)
    return [
        {name: tensor[parts[i], : lengths[parts[i]].max()] for name, tensor in data.items()}
        for i in torch.randperm(len(parts))
    ]


def main(name: str, data_file: str, dtype: str, order: str) -> None:
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    config = LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear")
    model = get_peft_model(model, config).train()
    adapters = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(adapters, lr=RATE, fused=True)
    data = load_file(data_file)
    batches = [batch for _ in range(EPOCHS) for batch in batches_of_epoch(data, order)]
    schedule = get_scheduler("cosine", optimizer, WARMUP, len(batches) // ACCUMULATE)
    for start in range(0, len(batches), ACCUMULATE):
        cycle = batches[start : start + ACCUMULATE]
        labels = sum((batch["labels"][:, 1:] != -100).sum() for batch in cycle)
        for step, batch in enumerate(cycle, start + 1):
            with torch.autocast("cpu", enabled=dtype == "bfloat16"):
                loss = model(**batch, use_cache=False, num_items_in_batch=labels).loss
            loss.backward()
            if step % ACCUMULATE == 0:
                torch.nn.utils.clip_grad_norm_(adapters, CLIP_NORM)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            print(f"step {step}/{len(batches)}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
