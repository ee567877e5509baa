"""What `gradfuse run` does with a folder of CUDA, besides computing its kernels.

usage: check_engine.py GRADFUSE
"""

import math
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import tensors
from cases import call
from tensors import Tensor

GRADFUSE = Path(sys.argv[1]).resolve()
NET = Path(__file__).resolve().parent / "program/net.ir"
CUDA = ["--target=gpu", "--codegen=native", "--quiet"]
ON_HOST = "host-nvcc" in os.environ.get("CUDACXX", "")


def run(folder, *flags, status=0, **environment):
    """Return all that the run prints."""
    done = subprocess.run(
        [GRADFUSE, "run", folder, "--inputs", "data", *flags],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def compile_text(text, *flags):
    Path("model.ir").write_text(text)
    call(GRADFUSE, "compile", "model.ir", "-o", "out", *CUDA, *flags)


def floats(*shape):
    return Tensor("F32", list(shape), [random.uniform(-1, 1) for _ in range(math.prod(shape))])


def wholes(below, *shape):
    return Tensor("I64", list(shape), [random.randrange(below) for _ in range(math.prod(shape))])


def check_training():
    weights = {"table": floats(12, 16), "filter": floats(8, 8, 1, 3), "w": floats(128, 5)}
    tensors.save("first", weights)
    tensors.save("data", {"ids": wholes(12, 20, 8), "labels": wholes(5, 20)})
    compile_text(NET.read_text(), "--loss=softmax-ce", "--optimizer=momentum", "--lr=0.01")
    epochs = ["--load-weights=first", "--epochs=2", "--shuffle"]
    assert "reference engine" not in run("out", *epochs, "--save-weights=native")
    run("out", *epochs, "--save-weights=again", HOST_CUDA_SEED="12345")
    assert Path("native").read_bytes() == Path("again").read_bytes()
    run("out", *epochs, "--save-weights=reference", "--engine=reference")
    native, reference = tensors.load(Path("native")), tensors.load(Path("reference"))
    for name in weights:
        assert tensors.relative_error(weights[name], reference[name]) > 1e-2
        assert tensors.relative_error(native[name], reference[name]) < 1e-4

    assert "all kernels" in run("out", *epochs, "--profile")
    assert "there is no CUDA compiler" in run("out", *epochs, CUDACXX="/no/such/nvcc")
    assert "cannot build with cuBLAS and cuDNN" in run("out", *epochs, CUDACXX="false")
    assert "no CUDA-capable device" in run("out", *epochs, CUDA_VISIBLE_DEVICES="")
    if ON_HOST:
        assert "cudaMalloc failed: out of memory" in run(
            "out", *epochs, status=3, HOST_CUDA_BYTES="1"
        )

    tensors.save("first", weights | {"w": Tensor("F32", [128, 5], [3e38] * 640)})
    assert "training stops: step 1" in run("out", *epochs, status=1)


def check_control_flow():
    compile_text(
        """graph @g(%x: f32[3], %n: i64[], %flip: bool[]) {
  %y, %left = While(%x, %n)
    region(%a: f32[3], %i: i64[]) {
      %zero = Constant(0) : i64[] %go = Greater(%i, %zero) return %go }
    region(%a: f32[3], %i: i64[]) {
      %one = Constant(1) : i64[] %j = Sub(%i, %one) %b = Add(%a, %a) return %b, %j }
  %z = If(%flip, %y)
    region(%a: f32[3]) { %b = Neg(%a) return %b }
    region(%a: f32[3]) { return %a }
  return %z }""",
        "--grad=none",
    )
    for turns, flip in (0, 0), (5, 1):
        inputs = {"n": Tensor("I64", [], [turns]), "flip": Tensor("BOOL", [], [flip])}
        tensors.save("data", inputs | {"x": Tensor("F32", [3], [1, 2, 3])})
        assert "reference engine" not in run("out", "--outputs=y")
        assert list(tensors.load(Path("y"))["z"].values) == [
            (-1) ** flip * x * 2**turns for x in (1, 2, 3)
        ]


def check_padded_classes():
    """The gradients of a language model's head, against their formula."""
    rows, width, classes = 6, 8, 1027
    compile_text(
        f"""graph @g(%h: f32[2,3,{width}], %w: weight f32[{classes},{width}],
    %b: weight f32[{classes}]) {{
  %flat = Reshape(%h) {{shape = [{rows}, {width}]}} %p = MatMul(%flat, %w) {{transpose_b = true}}
  %sum = Add(%p, %b) %logits = Reshape(%sum) {{shape = [2, 3, {classes}]}} return %logits }}""",
        *("--loss=softmax-ce", "--loss-only", "--grad=all", "--precision=bf16"),
    )
    assert "[6,1032]" in Path("out/kernel_graph.ir").read_text()
    h, w, b, labels = (
        floats(2, 3, width),
        floats(classes, width),
        floats(classes),
        wholes(classes, 2, 3),
    )
    labels.values[0] = classes - 1
    tensors.save("data", {"h": h, "w": w, "b": b, "labels": labels})
    run("out", "--outputs=y")
    loss, dh, dw, db = 0, [0] * len(h.values), [0] * len(w.values), [0] * classes
    for row, label in enumerate(labels.values):
        pairs = [[(row * width + i, c * width + i) for i in range(width)] for c in range(classes)]
        powers = [
            math.exp(bias + sum(h.values[i] * w.values[j] for i, j in terms))
            for bias, terms in zip(b.values, pairs, strict=True)
        ]
        total = sum(powers)
        loss -= math.log(powers[label] / total) / rows
        for c, terms in enumerate(pairs):
            slope = (powers[c] / total - (c == label)) / rows
            db[c] += slope
            for i, j in terms:
                dh[i] += slope * w.values[j]
                dw[j] += slope * h.values[i]
    actual = tensors.load(Path("y"))
    expected = {"loss": [loss], "h.grad": dh, "w.grad": dw, "b.grad": db}
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        assert (
            tensors.relative_error(actual[name], Tensor("F32", actual[name].shape, values)) < 2**-7
        ), name


if __name__ == "__main__":
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        check_training()
        check_control_flow()
        check_padded_classes()
