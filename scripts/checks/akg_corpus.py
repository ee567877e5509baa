#!/usr/bin/env python3
"""Compares gradfuse with NumPy's reading of AKG kernels. Needs numpy and safetensors.

Each kernel is checked in three ways:
  run       `gradfuse run KERNEL` gives NumPy's values;
  emit      `gradfuse opt --emit=akg` writes a kernel with the same inputs, outputs and values;
  compile   `gradfuse compile --grad=none` gives a folder with those values and well-formed kernels.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import akg_eval
import numpy as np
from akg_eval import Array, Json
from safetensors.numpy import load_file, save_file

WAYS = ("run", "emit", "compile")


class Mismatch(Exception):
    pass


def call(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Mismatch(f"status {done.returncode}: {done.stderr.strip()[:300]}")
    return done.stdout


def largest_tensor(kernel: Json) -> int:
    inputs = [d for group in kernel["input_desc"] or [] for d in group]
    results = [op["output_desc"][0] for op in kernel["op_desc"]]
    return max(math.prod(d["shape"]) for d in inputs + results)


def interface(kernel: Json) -> list[tuple[str, str, list[int]]]:
    tensors = [d for group in kernel["input_desc"] or [] for d in group] + kernel["output_desc"]
    return [(d["tensor_name"], d["data_type"], d["shape"] or [1]) for d in tensors]


def compare(actual: dict[str, Array], expected: dict[str, Array], tolerance: float) -> None:
    """The L2 error of each tensor, relative to its norm or to that of a tensor of 0.1s."""
    if actual.keys() != expected.keys():
        raise Mismatch(f"gives {sorted(actual)}, not {sorted(expected)}")
    for name, tensor in expected.items():
        if (actual[name].dtype, actual[name].size) != (tensor.dtype, tensor.size):
            raise Mismatch(f"{name} has another type or size")
        found, wanted = (x.ravel().astype(np.float64) for x in (actual[name], tensor))
        finite = np.isfinite(wanted)
        if not np.array_equal(found[~finite], wanted[~finite], equal_nan=True):
            raise Mismatch(f"{name} differs where it is not finite")
        error = np.linalg.norm(found[finite] - wanted[finite])
        if not error <= tolerance * max(np.linalg.norm(wanted[finite]), 0.1 * wanted.size**0.5):
            raise Mismatch(f"{name} differs by {error:.2g}")


def check(gradfuse: Path, path: Path, ways: list[str], scratch: Path) -> list[str]:
    """Returns a message for each way that fails."""
    text = path.read_text()
    kernel = json.loads(text)
    inputs = akg_eval.random_inputs(kernel)
    expected = akg_eval.evaluate(kernel, inputs)
    save_file(inputs, scratch / "in")

    def run(program: Path) -> dict[str, Array]:
        call(gradfuse, "run", program, "--inputs", scratch / "in", "--outputs", scratch / "out")
        return load_file(scratch / "out")

    def emit() -> dict[str, Array]:
        written = json.loads(call(gradfuse, "opt", path, "--emit=akg"))
        if interface(written) != interface(kernel):
            raise Mismatch("the inputs or outputs changed")
        return akg_eval.evaluate(written, inputs)

    def compile_and_run() -> dict[str, Array]:
        call(gradfuse, "compile", path, "-o", scratch / "folder", "--grad=none")
        for info in (scratch / "folder").glob("kernels/*.info"):
            emitted = json.loads(info.read_text())
            akg_eval.evaluate(emitted, akg_eval.random_inputs(emitted))
        return run(scratch / "folder")

    results = {"run": lambda: run(path), "emit": emit, "compile": compile_and_run}
    failures = []
    for way in ways:
        try:
            compare(results[way](), expected, 5e-3 if '"float16"' in text else 1e-4)
        except (Mismatch, akg_eval.Malformed) as error:
            failures.append(f"{way}: {error}")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("gradfuse", type=Path)
    parser.add_argument("corpus", type=Path, help="a folder that is searched for kernels")
    parser.add_argument(
        "--max-elements", type=int, default=1 << 20, help="skip kernels with a larger tensor"
    )
    parser.add_argument("--way", action="append", choices=WAYS, help="by default all three")
    args = parser.parse_args()

    counts: Counter[str] = Counter()
    for path in sorted(p for p in args.corpus.rglob("*") if p.suffix in (".info", ".json")):
        if largest_tensor(json.loads(path.read_text())) > args.max_elements:
            counts["too large"] += 1
            continue
        try:
            with tempfile.TemporaryDirectory() as scratch:
                failures = check(args.gradfuse, path, args.way or list(WAYS), Path(scratch))
        except akg_eval.Malformed:
            counts["unknown to NumPy's reading"] += 1
            continue
        counts["failed" if failures else "passed"] += 1
        for failure in failures:
            print(f"{path}: {failure}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
