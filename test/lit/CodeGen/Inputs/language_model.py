"""Checks the step of ../language-model.ir."""

import json
import math
import random
import re
import sys
from pathlib import Path

from running import gradfuse
from tensors import Tensor, load, save

ROWS, VOCABULARY = 192, 2100
SHAPES = {
    "table": [VOCABULARY, 48],
    "wq": [48, 48],
    "frozen": [48, 768],
    "down": [768, 48],
    "head": [48, VOCABULARY],
}


def compile_with(*flags):
    step = ["--target=cpu", "--loss=softmax-ce", "--freeze=frozen", "--lr=0.5"]
    gradfuse("compile", sys.argv[1], "-o", "out", *step, *flags)
    return json.loads(Path("out/kernel_graph.json").read_text())


def run(*flags):
    return gradfuse("run", "out", "--inputs=in", "--load-weights=start", *flags).stdout


def html():
    return gradfuse("inspect", "out", "--html=-").stdout


def temps_of_size(graph, elements):
    return [
        tensor["dtype"]
        for tensor in graph["tensors"]
        if tensor["role"] in ("temp", "output")
        and "view_of" not in tensor
        and tensor["name"] not in {pair["output"] for pair in graph["ref_pairs"]}
        and math.prod(tensor["shape"]) == elements
    ]


def ops_of(graph):
    return {kernel["op"] for kernel in graph["kernels"]}


random.seed(0)
ids = [random.randrange(60) * 35 for _ in range(ROWS)]
save("in", {"ids": Tensor("I64", [ROWS], ids), "labels": Tensor("I64", [ROWS], ids[::-1])})
start = {
    name: Tensor("F32", shape, [random.randint(-32, 32) / 128 for _ in range(math.prod(shape))])
    for name, shape in SHAPES.items()
}
save("start", start)

# The logits exist once. No scores, and no gradient of the table or of a large weight, are stored.
graph = compile_with("--optimizer=sgd")
assert len(temps_of_size(graph, ROWS * VOCABULARY)) == 1
assert not temps_of_size(graph, ROWS * ROWS) and not temps_of_size(graph, 48 * VOCABULARY)
assert {"Attention", "AttentionGrad", "ScatterAdd"} <= ops_of(graph)
run(f"--check={sys.argv[1]}")

page = html()
assert "run --profile" in page and " ms</td>" not in page
table = run("--profile", "--steps=2")
parts = {
    words[5]: int(words[4]) for words in map(str.split, table.splitlines()) if "-op" in words[-1]
}
assert len(parts) == len(graph["kernels"]) and max(parts.values()) >= 64, table

page = html()
times = re.findall(r'data-value="([^"]*)">[0-9.]+ ms', page.split('id="kernels"')[1])
measured = json.loads(Path("out/kernel_profile.json").read_text())["seconds"]
assert list(map(float, times)) == sorted(measured, reverse=True)
purposes = re.findall(
    r"<td><details><summary>([^<]*)</summary>.*?<td>(forward|backward|update)</td>", page, re.S
)
assert ("Matrix product, GELU backward", "backward") in purposes, purposes
assert ("Matrix product, GELU", "forward") in purposes, purposes
assert ("Sparse SGD update of table", "update") in purposes, purposes
assert re.search(r"<td>frozen</td><td>[^<]*</td><td>no</td>", page)
trained = sum(math.prod(shape) for name, shape in SHAPES.items() if name != "frozen")
assert f"<dt>trained numbers</dt><dd>{trained}</dd>" in page

# Momentum and decay move rows that were not looked up. The old profile is not this step's.
assert "ScatterAdd" not in ops_of(compile_with("--optimizer=momentum"))
assert " ms</td>" not in html()
assert "ScatterAdd" not in ops_of(compile_with("--optimizer=sgd", "--weight-decay=0.1"))

# Saved activations are 16-bit, and the frozen weight is never widened in memory.
graph = compile_with("--optimizer=sgd", "--precision=bf16")
assert set(temps_of_size(graph, ROWS * 768)) == {"bfloat16"}
assert not temps_of_size(graph, 48 * 768)
run(f"--check={sys.argv[1]}", "--outputs=results")
assert math.isfinite(load("results")["loss"].values[0])
