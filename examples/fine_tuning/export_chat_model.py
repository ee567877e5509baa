#!/usr/bin/env python3
"""Export a causal language model of transformers, for batches of ROWS rows of any length.

usage: export_chat_model.py MODEL ROWS OUT.pt2 [float32|bfloat16]
Needs torch and transformers.
"""

import sys

import torch
from transformers import AutoModelForCausalLM


def export(model: torch.nn.Module, rows: int) -> torch.export.ExportedProgram:
    tokens = torch.ones(rows, 8, dtype=torch.int64)
    inputs = {"input_ids": tokens, "attention_mask": tokens.clone(), "use_cache": False}
    length = {1: torch.export.Dim.AUTO}
    open_dims = {"input_ids": length, "attention_mask": length, "use_cache": None}
    return torch.export.export(model.train(), (), inputs, dynamic_shapes=open_dims)


def main(name: str, rows: str, destination: str, dtype: str = "float32") -> None:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    torch.export.save(export(model, int(rows)), destination)


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
