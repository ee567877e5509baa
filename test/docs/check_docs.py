"""Run the gradfuse commands that the docs show, parse their IR, and follow their links.

usage: check_docs.py GRADFUSE
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import call
from tensors import Tensor, save

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "testdata" / "cases"
#: check_walkthroughs.py runs the commands of this page.
WALKTHROUGHS = ROOT / "docs" / "fine-tuning.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def numbers(*shape):
    count = 1
    for dim in shape:
        count *= dim
    return Tensor("F32", list(shape), [random.random() for _ in range(count)])


def lay_out_examples(gradfuse, folder):
    """The files that the pages take as the reader's own."""
    (folder / "testdata").symlink_to(ROOT / "testdata")
    for name, case in {"model": "mlp", "bert": "bert_dynamic", "resnet": "resnet"}.items():
        shutil.copy(CASES / case / "model.onnx", folder / f"{name}.onnx")
    for name, case in {"lenet": "lenet-2.7", "bert": "bert_dynamic-2.7"}.items():
        shutil.copy(CASES.parent / "mindir" / case / "model.mindir", folder / f"{name}.mindir")
    shutil.copy(CASES / "mlp" / "inputs.safetensors", folder)
    labels = Tensor("I64", [24], [row % 10 for row in range(24)])
    for name in ("data", "held-out"):
        save(folder / f"{name}.safetensors", {"x": numbers(24, 20), "labels": labels})

    kernel = call(
        gradfuse, "opt", Path(__file__).with_name("kernel.ir"), "--passes=fuse", "--emit=akg"
    )
    (folder / "K.info").write_text(kernel)
    inputs = [group[0] for group in json.loads(kernel)["input_desc"]]
    save(folder / "k.safetensors", {t["tensor_name"]: numbers(*t["shape"]) for t in inputs})


def run_commands(gradfuse, page, examples):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    environment = os.environ | {"PATH": f"{gradfuse.parent}{os.pathsep}{os.environ['PATH']}"}
    commands = [line for line in lines if line.startswith("gradfuse ")]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(examples, scratch, symlinks=True, dirs_exist_ok=True)
        for command in commands:
            words = ["bash", "-o", "pipefail", "-c", command]
            done = subprocess.run(
                words, cwd=scratch, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{page.name}: {command}\n{done.stderr}"
    for text in blocks(page, "ir"):
        subprocess.run(
            [gradfuse, "opt", "-"], input=text.encode(), check=True, stdout=subprocess.PIPE
        )
    return len(commands)


def check_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {path}#{anchor}"


def check_readme_output(gradfuse, examples):
    """The lines that the README quotes are what the demo's compilation prints."""
    command = [gradfuse, "compile", "testdata/cases/bert/model.onnx", "-o", "out"]
    done = subprocess.run(command, cwd=examples, check=True, capture_output=True, text=True)
    (quoted,) = blocks(ROOT / "README.md", "text")
    assert quoted in done.stdout, f"README.md should quote from:\n{done.stdout}"


def check(gradfuse, examples):
    pages = [ROOT / folder / "README.md" for folder in (".", "scripts", "testdata")]
    pages += sorted(ROOT.glob("docs/*.md"))
    lay_out_examples(gradfuse, examples)
    assert sum(run_commands(gradfuse, page, examples) for page in pages if page != WALKTHROUGHS) > 0
    for page in pages:
        check_links(page)
    check_readme_output(gradfuse, examples)
    listed = call(ROOT / "scripts" / "list_operators.sh", gradfuse)
    assert listed == (ROOT / "docs" / "operators.md").read_text(), "run scripts/list_operators.sh"
    assert (ROOT / "examples/golden/mlp.test").read_text() in blocks(
        ROOT / "docs/embedding.md", "text"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        check(Path(sys.argv[1]).resolve(), Path(name))
