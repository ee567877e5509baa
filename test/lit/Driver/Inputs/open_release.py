"""Train on from the folders, dumps and checkpoint of each release, to PyTorch's weights.

usage: open_release.py RELEASES
"""

import os
import shutil
import sys
from pathlib import Path

from cases import call
from tensors import load, relative_error

RESUME = ["--load-weights", "checkpoint.safetensors", "--steps=2"]


def check_training(program, *flags):
    files = ["--inputs=data.safetensors", "--save-weights=trained.safetensors"]
    call("gradfuse", "run", program, "--quiet", *files, *flags)
    trained = load("trained.safetensors")
    for name, expected in load("expected.safetensors").items():
        assert relative_error(trained[name], expected) < 1e-5, (program, flags, name)


def check_release():
    for folder in sorted(path.parent for path in Path().glob("*/report.json")):
        engine = ["--engine=reference"] if folder.name == "cuda" else []
        whole = ["--steps=4", "--check=model.onnx", "--save-model=saved.onnx"]
        check_training(folder, *whole, *engine)
        for checkpoint in sorted(Path().glob("weights_alone.safetensors")):
            check_training(folder, *RESUME, "--load-weights", checkpoint, *engine)
        check_training(folder, *RESUME, *engine)
        assert "Conv2D" in call("gradfuse", "inspect", folder, "--html=-")
    # The first dump has no optimizer yet.
    for dump in [*sorted(Path("ascend/ir").glob("*.ir"))[1:], "ascend/kernel_graph.ir"]:
        call("gradfuse", "compile", dump, "-o", "again", "--precision=fp32", "--quiet")
        check_training("again", *RESUME)
    assert "Conv2D" in call("gradfuse", "opt", "ascend/ir/00_import.ir")

    call("gradfuse", "compile", "model.onnx", "-o", "ascend", "-O0", "--dump-ir=none")
    assert not Path("ascend/kernels").exists() and not Path("ascend/ir").exists()


if __name__ == "__main__":
    releases = sorted(Path(sys.argv[1]).iterdir())
    assert releases
    scratch = Path.cwd()
    for release in releases:
        os.chdir(shutil.copytree(release, scratch / release.name))
        check_release()
