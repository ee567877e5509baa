"""Trains a model under the least budget and a larger one, and requires the bytes of a run without.

usage: budget.py SCRATCH MODEL INPUTS ENGINE [COMPILE_FLAG...]
"""

import json
import re
import subprocess
import sys
from pathlib import Path

scratch, model, inputs, engine, *flags = sys.argv[1:]
folder = Path(scratch)


def gradfuse(*words, status=0):
    done = subprocess.run(["gradfuse", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def compile_step(*more, status=0):
    return gradfuse("compile", model, "-o", "step", "--dump-ir=none", *flags, *more, status=status)


def train(*more):
    """Return the arena, and the weights, state and outputs after three steps."""
    compile_step(*more)
    files = ["--save-weights=weights", "--outputs=outputs"]
    gradfuse("run", "step", "--inputs", inputs, "--steps=3", f"--engine={engine}", *files)
    arena = json.loads((folder / "step/report.json").read_text())["arena_bytes"]
    return arena, [(folder / name).read_bytes() for name in ("weights", "outputs")]


def main():
    folder.mkdir(parents=True, exist_ok=True)
    whole, expected = train()
    refusal = compile_step("--memory-budget=0", status=1)
    least = int(re.search(r"the least that works is --memory-budget=(\d+)B", refusal)[1])
    assert f"={least}B" in compile_step(f"--memory-budget={least - 1}", status=1)
    for budget in ((least + whole) // 2, least):
        arena, actual = train(f"--memory-budget={budget}B")
        assert arena <= budget, f"{arena} bytes under a budget of {budget}"
        assert actual == expected, f"other results under a budget of {budget}"
    print(f"least: {100 * least // whole}% of the arena")


main()
