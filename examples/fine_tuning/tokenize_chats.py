#!/usr/bin/env python3
"""Turn chats into a data set for --loss=next-token, in which only each last answer is learned.

usage: tokenize_chats.py MODEL LENGTH IN.jsonl OUT.safetensors
Needs transformers, jinja2 and safetensors. Each line is {"messages": [{"role", "content"}, ...]}.
"""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from transformers import AutoTokenizer

IGNORED = -100


def main(name: str, length: str, source: str, destination: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(name)
    lines = Path(source).read_text(encoding="utf-8").strip().split("\n")
    ids = np.zeros((len(lines), int(length)), np.int64)
    mask, labels = np.zeros_like(ids), np.full_like(ids, IGNORED)
    for row, line in enumerate(lines):
        messages = json.loads(line)["messages"]
        prompt = tokenizer.apply_chat_template(
            messages[:-1], add_generation_prompt=True, return_dict=False
        )
        tokens = tokenizer.apply_chat_template(messages, return_dict=False)[: int(length)]
        ids[row, : len(tokens)] = tokens
        mask[row, : len(tokens)] = 1
        labels[row, len(prompt) : len(tokens)] = tokens[len(prompt) :]
    save_file({"input_ids": ids, "attention_mask": mask, "labels": labels}, destination)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
