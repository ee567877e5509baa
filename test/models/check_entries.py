"""Trains testdata/entries on several entries, and compares weights and scores with PyTorch's.

usage: check_entries.py GRADFUSE [COMPILE_FLAG...] [--engine=KIND]
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import tensors

FIXTURES = Path(__file__).resolve().parents[2] / "testdata" / "entries"
TOLERANCE = 1e-4
PROGRAM = Path(sys.argv[1]).resolve()
ENGINE = [word for word in sys.argv[2:] if word.startswith("--engine")]
FLAGS = [word for word in sys.argv[2:] if word not in ENGINE]
DATA, HELD_OUT = FIXTURES / "data.safetensors", FIXTURES / "held_out.safetensors"
STORED = tensors.load(FIXTURES / "expected.safetensors")


def gradfuse(*words):
    return subprocess.check_output([PROGRAM, *words, "--quiet"], text=True)


def compile_with(*flags):
    training = ["--loss=next-token", "--optimizer=momentum", "--lr=0.1", "--with-eval"]
    gradfuse("compile", FIXTURES / "model.onnx", "-o", "out", *training, *flags, *FLAGS)


def run(*flags):
    return gradfuse("run", "out", *flags, *ENGINE)


def check_scores(text, name, epochs):
    scores = re.findall(r"^validation.* loss (\S+)  accuracy (\S+)$", text, re.MULTILINE)
    assert len(scores) == len(epochs), text
    for epoch, found in zip(epochs, scores, strict=True):
        for kind, value in zip(("loss", "accuracy"), found, strict=True):
            expected = STORED[f"{name}/{kind}"].values[epoch]
            assert abs(float(value) - expected) <= TOLERANCE, f"{name}: {kind} {value}, {expected}"


def check_tensors(path, name, least):
    actual = tensors.load(path)
    errors = {
        key: tensors.relative_error(value, STORED[f"{name}/{key}"])
        for key, value in actual.items()
        if f"{name}/{key}" in STORED and key != "loss"
    }
    assert len(errors) >= least and max(errors.values()) <= TOLERANCE, f"{name}: {errors}"


def main():
    scoring = ["--validate", HELD_OUT, "--metric=accuracy"]
    # The first entry is neither the largest nor the longest.
    compile_with("--dim=batch:2,4,1", "--dim=length:4,8")
    for name, flags in ("trimmed", ["--trim=mask"]), ("whole", []):
        text = run("--inputs", DATA, "--epochs=2", "--save-weights", name, *scoring, *flags)
        check_scores(text, name, [0, 1])
        check_tensors(name, name, 8)
    run("--eval", "--load-weights=whole", "--inputs", HELD_OUT, "--collect=logits", "--outputs=y")
    check_tensors("y", "whole", 1)

    shuffled = ["--inputs", DATA, "--trim=mask", "--shuffle"]
    run(*shuffled, "--steps=7", "--save-weights=unbroken")
    run(*shuffled, "--steps=3", "--save-weights=resumed", *scoring)
    run(*shuffled, "--steps=4", "--save-weights=resumed", "--load-weights=resumed")
    assert Path("resumed").read_bytes() == Path("unbroken").read_bytes()

    # Seven rows leave a partial batch, whose filling must not count.
    compile_with("--dim=batch:4", "--dim=length:8")
    check_scores(run("--load-weights=whole", *scoring), "whole", [1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
