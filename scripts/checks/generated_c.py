#!/usr/bin/env python3
"""Build the generated C of some cases with any compiler, run it, and compare with PyTorch's values.

usage: generated_c.py GRADFUSE CASE... [--bf16] [--cpu=NAME] [--cc=COMMAND] [--emulator=COMMAND]

This reaches CPUs other than the host's, which the native engine cannot. Needs no Python package.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2] / "test"
sys.dont_write_bytecode = True
sys.path[:0] = [str(TESTS / "python"), str(TESTS / "models")]
import tensors  # noqa: E402
from cases import call, compile_case  # noqa: E402
from check_case import AUTOCAST_ERRORS, compare, compare_with_autocast  # noqa: E402

FLAGS = ["-O2", "-Wall", "-Wextra", "-Werror", "-fopenmp", "-fno-math-errno"]
#: Its arguments are the weights, and then a name and a file of raw elements for each tensor.
PROGRAM = r"""
#include "step.h"
#include <assert.h>
#include <stdio.h>

static void transfer(const step_model *model, char **words, step_role role) {
  for (; *words; words += 2) {
    const step_tensor *tensor = step_find(model, words[0]);
    assert(tensor);
    if (tensor->role != role)
      continue;
    FILE *file = fopen(words[1], role == step_INPUT ? "rb" : "wb");
    assert(file);
    const size_t bytes = role == step_INPUT ? fread(tensor->data, 1, tensor->bytes, file)
                                            : fwrite(tensor->data, 1, tensor->bytes, file);
    assert(bytes == tensor->bytes && fclose(file) == 0);
  }
}

int main(int count, char **words) {
  step_model *model = step_create(NULL);
  assert(count > 1 && model && step_load_weights(model, words[1]) == 0);
  transfer(model, words + 2, step_INPUT);
  assert(step_step(model) == 0);
  transfer(model, words + 2, step_OUTPUT);
  step_destroy(model);
  return 0;
}
"""


def check(case: Path, options: argparse.Namespace, out: Path) -> None:
    cpu = [f"--cpu={options.cpu}"] if options.cpu else []
    flags = ["--target=cpu", "--name=step", "--grad=all", "--quiet", *cpu]
    flags += ["--precision=bf16"] if options.bf16 else []
    compile_case(options.gradfuse, case, out, *flags)
    (out / "main.c").write_text(PROGRAM)
    call(*options.cc, *FLAGS, *out.glob("*.c"), "-lm", "-o", out / "step")

    given, expected = (tensors.load(case / f"{n}.safetensors") for n in ("inputs", "expected"))
    files = {name: out / f"{index}.raw" for index, name in enumerate(given | expected)}
    for name, tensor in given.items():
        files[name].write_bytes(tensors.pack(tensor))
    pairs = [word for pair in files.items() for word in pair]
    call(*options.emulator, out / "step", out / "weights.safetensors", *pairs)
    actual = {
        name: tensors.unpack(tensor.dtype, tensor.shape, files[name].read_bytes())
        for name, tensor in expected.items()
    }
    if options.bf16:
        error = compare_with_autocast(actual, expected, AUTOCAST_ERRORS[case.name])
        print(f"{case.name}: the median gradient differs by {error:.2g}")
    else:
        print(f"{case.name}: the largest error is {compare(actual, expected):.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gradfuse")
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--bf16", action="store_true", help="compile with --precision=bf16")
    parser.add_argument("--cpu", help="the flag of `gradfuse compile`")
    parser.add_argument("--cc", type=shlex.split, default="cc")
    parser.add_argument("--emulator", type=shlex.split, default="")
    options = parser.parse_args()
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            check(case, options, Path(folder))


if __name__ == "__main__":
    main()
