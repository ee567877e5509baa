"""Trains a model under the least budget and a larger one. No bit of the results may change.

usage: budget.py SCRATCH MODEL INPUTS ENGINE [COMPILE_FLAG...]
"""

import json
import re
import sys
from pathlib import Path

from running import gradfuse, work_in

scratch, model, inputs, engine, *flags = sys.argv[1:]


def compile_step(*more, status=0):
    """Return the messages."""
    words = [model, "-o", "step", "--dump-ir=none", *flags, *more]
    return gradfuse("compile", *words, status=status).stderr


def train(*more):
    """Return the arena, and the weights, state and outputs after three steps."""
    compile_step(*more)
    files = ["--save-weights=weights", "--outputs=outputs"]
    gradfuse("run", "step", "--inputs", inputs, "--steps=3", f"--engine={engine}", *files)
    arena = json.loads(Path("step/report.json").read_text())["arena_bytes"]
    return arena, [Path(name).read_bytes() for name in ("weights", "outputs")]


def main():
    work_in(scratch)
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
