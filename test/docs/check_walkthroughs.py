"""Run the commands of docs/fine-tuning.md on tiny models, and compare with PyTorch and PEFT.

usage: check_walkthroughs.py GRADFUSE
"""

import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import tensors
from check_docs import ROOT, WALKTHROUGHS, blocks
from running import execute

FIXTURES = ROOT / "testdata" / "walkthroughs"
EPOCHS, TOLERANCE = 12, 1e-4


def lay_out(folder):
    """Give the files the page's names. They stay compressed, which gradfuse sees by itself."""
    for path in FIXTURES.glob("*.zst"):
        shutil.copy(path, folder / path.stem)
    (folder / "minilm" / "onnx").mkdir(parents=True)
    (folder / "minilm.onnx").rename(folder / "minilm" / "onnx" / "model.onnx")


def call(words, folder):
    assert words[0] == "gradfuse"
    done = execute(GRADFUSE, *words[1:], cwd=folder)
    return done.stdout + done.stderr


def train(name, block, folder):
    """Returns the held-out losses. The run starts from PyTorch's random weights."""
    build, run = map(shlex.split, block.replace("\\\n", " ").splitlines())
    run[run.index("--epochs") + 1] = str(EPOCHS)
    call(build, folder)
    printed = call([*run, f"--load-weights={FIXTURES / name}.start"], folder)
    losses = [float(loss) for loss in re.findall(r"validation after .* loss (\S+)", printed)]
    return {"loss": tensors.Tensor("F32", [len(losses)], losses)}


def compare(name, found):
    expected = tensors.load(FIXTURES / f"{name}.expected")
    assert {*found} == {*expected}, [*found]
    tensors.require_within(TOLERANCE, found, expected, name)


def check(folder):
    lay_out(folder)
    classifier, chat = blocks(WALKTHROUGHS, "sh")
    losses = train("classifier", classifier, folder)
    predict = "gradfuse run classifier.onnx --inputs sentences-held-out.safetensors --outputs out"
    call(predict.split(), folder)
    compare("classifier", losses | tensors.load(folder / "out"))
    losses = train("chat", chat, folder)
    compare("chat", losses | tensors.load(folder / "adapters.safetensors"))


if __name__ == "__main__":
    GRADFUSE = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
