"""Writes the loss graphs of loss-graph.test for a model with `u` [batch,1], and their inputs."""

from pathlib import Path

import mindir_writer as mindir
from onnx_writer import graph, node, save, value
from tensors import Tensor
from tensors import save as save_tensors

inputs = [value("u", ["rows", 1]), value("target", ["batch", "width"]), value("scale", [])]
nodes = [node("Sub", "u target", "gap"), node("Mul", "gap scale", "terms")]
save("wide.onnx", graph(nodes, inputs, ["terms", "gap"]))
mindir.save("relu.mindir", mindir.graph("g", {"u": [-1, 1]}, [mindir.node("ReLU", "u", "y")], "y"))

TEXTS = {
    "teacher": "%u: f64[2,1], %w: weight f64[16,1]) { %y = MatMul(%u, %w) {transpose_b = true}",
    "random": "%u: f32[2,1]) { %y, %mask = Dropout(%u) {keep_prob = 0.5}",
    "other": "%v: f32[2,1]) { %y = Neg(%v)",
    "fixed": "%u: f32[3,1]) { %y = Neg(%u)",
    "counts": "%u: f32[2,1]) { %y = IsNan(%u)",
    "writes": "%u: f32[2,1]) { %n = Neg(%u) %y = Assign(%u, %n)",
}
for name, text in TEXTS.items():
    Path(f"{name}.ir").write_text(f"graph @g({text} return %y }}")

column = Tensor("F32", [2, 1], [0.25, 0.5])
save_tensors("rows", {"x": column, "t": column})
save_tensors("wide", {"x": column, "t": column, "target": Tensor("F32", [2, 3], [1] * 6)})
save_tensors("teacher", {"loss.w": Tensor("F64", [16, 1], list(range(16)))})
