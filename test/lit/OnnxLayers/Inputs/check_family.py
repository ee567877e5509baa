"""usage: check_family.py FOLDER SCRATCH. Checks outputs and gradients."""

import subprocess
import sys

from tensors import load, relative_error

folder, scratch = sys.argv[1:]
result = f"{scratch}.safetensors"
compiling = ["compile", f"{folder}/model.onnx", "-o", scratch, "--target=cpu", "--grad=inputs"]
running = ["run", scratch, "--inputs", f"{folder}/inputs.safetensors", "--outputs", result]
for command in (compiling, running):
    subprocess.run(["gradfuse", *command], check=True)

actual, expected = load(result), load(f"{folder}/expected.safetensors")
errors = {name: relative_error(actual[name], tensor) for name, tensor in expected.items()}
wrong = {name: error for name, error in errors.items() if not error < 1e-5}
assert expected and not wrong, wrong
