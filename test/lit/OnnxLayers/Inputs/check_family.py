"""usage: check_family.py FOLDER SCRATCH. Checks outputs and gradients."""

import sys

from running import gradfuse
from tensors import load, require_within

folder, scratch = sys.argv[1:]
result = f"{scratch}.safetensors"
gradfuse("compile", f"{folder}/model.onnx", "-o", scratch, "--target=cpu", "--grad=inputs")
gradfuse("run", scratch, "--inputs", f"{folder}/inputs.safetensors", "--outputs", result)
require_within(1e-5, load(result), load(f"{folder}/expected.safetensors"), folder)
