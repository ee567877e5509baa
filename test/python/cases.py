"""Calls programs, and compiles the models of testdata/cases."""

import json
import subprocess


def call(*command):
    """Return what the command prints; its errors pass through."""
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_case(gradfuse, case, out, *flags):
    own = json.loads((case / "case.json").read_text())["flags"]
    call(gradfuse, "compile", case / "model.onnx", "-o", out, *own, *flags)
    return json.loads((out / "kernel_graph.json").read_text())


def content(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
