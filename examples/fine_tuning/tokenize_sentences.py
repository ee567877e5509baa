#!/usr/bin/env python3
"""Turn a CSV file with the columns `text` and `label` into a data set for an encoder such as BERT.

usage: tokenize_sentences.py TOKENIZER.json LENGTH IN.csv OUT.safetensors
Needs tokenizers, numpy and safetensors. A label is the number of a class, counted from 0.
"""

import csv
import sys

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer


def encode(tokenizer_file: str, texts: list[str], length: int) -> dict[str, np.ndarray]:
    """The model's inputs, with each row cut or padded to `length`."""
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    rows = tokenizer.encode_batch(texts)
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def main(tokenizer_file: str, length: str, source: str, destination: str) -> None:
    with open(source, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    tensors = encode(tokenizer_file, [row["text"] for row in rows], int(length))
    tensors["labels"] = np.array([int(row["label"]) for row in rows], np.int64)
    save_file(tensors, destination)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
