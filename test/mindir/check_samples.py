"""Compile files that others exported with MindSpore 1.1 to 2.0, and check the gradients of their
weights and inputs against finite differences.

usage: check_samples.py GRADFUSE [FOLDER]
"""

import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import tensors
from cases import call

SKIPPED = 77
STEP = 1e-3


def random_inputs(described, generator):
    inputs = {}
    for entry in described:
        if entry["role"] == "input" and not entry["name"].endswith(".sens"):
            count = math.prod(entry["shape"])
            if entry["dtype"] == "float32":
                dtype, values = "F32", [generator.gauss(0, 1) for _ in range(count)]
            else:
                dtype, values = "I" + entry["dtype"][-2:], generator.choices(range(3), k=count)
            inputs[entry["name"]] = tensors.Tensor(dtype, entry["shape"], values)
    return inputs


def check(gradfuse, model, scratch):
    out = scratch / "out"
    call(gradfuse, "compile", model, "-o", out, "--target=gpu", "--grad=all")
    described = json.loads((out / "kernel_graph.json").read_text())["tensors"]
    inputs = random_inputs(described, random.Random(1))
    weights = tensors.load(out / "weights.safetensors")

    def run():
        tensors.save(scratch / "in", inputs)
        tensors.save(scratch / "weights", weights)
        files = ["--inputs", scratch / "in", "--load-weights", scratch / "weights"]
        call(gradfuse, "run", out, *files, "--outputs", scratch / "result")
        return tensors.load(scratch / "result")

    def total(results):
        return sum(sum(t.values) for name, t in results.items() if not name.endswith(".grad"))

    gradients = {name[:-5]: t.values for name, t in run().items() if name.endswith(".grad")}
    length = math.hypot(*(value for values in gradients.values() for value in values))

    def total_after_moving(distance):
        for name, gradient in gradients.items():
            moved = inputs.get(name) or weights[name]
            pairs = zip(moved.values, gradient, strict=True)
            moved.values = [value + distance * slope / length for value, slope in pairs]
        return total(run())

    # Along the gradient, the slope is the gradient's length.
    slope = (total_after_moving(STEP) - total_after_moving(-2 * STEP)) / (2 * STEP)
    assert math.isclose(slope, length, rel_tol=0.02), f"{model.name}: {slope}, {length}"


def main(gradfuse, folder):
    models = sorted(Path(folder).glob("*.mindir"))
    assert models, f"{folder} holds no MindIR file"
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            if "bprop" in model.name:
                command = [gradfuse, "compile", model, "-o", Path(scratch) / "out"]
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 1 and "unspecialised" in done.stderr, done
            else:
                check(gradfuse, model, Path(scratch))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else SKIPPED)
