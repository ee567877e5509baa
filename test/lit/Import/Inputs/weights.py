"""Writes the models of weights.test into the current folder."""

import math
import random

from onnx_writer import graph, ints, node, save, scalar, tensor, value

random.seed(0)
x = [value("x", [4, 4])]


def noise(name, *shape):
    return tensor(name, shape, [random.uniform(0.5, 1) for _ in range(math.prod(shape))])


def table(name, element):
    return tensor(name, [4, 4], [element(row, column) for row in range(4) for column in range(4)])


def chain(path, steps, stored, before=(), producer="test", **more):
    """Each step is an op, and the inputs that it takes after the last step's result."""
    names = ["x", *(f"t{index}" for index in range(len(steps)))]
    nodes = [node(op, [names[i], *rest], [names[i + 1]]) for i, (op, *rest) in enumerate(steps)]
    save(path, graph([*before, *nodes], x, names[-1:], stored, **more), producer=producer)


steps = [
    ("MatMul", "onnx::MatMul_1", noise, 4, 4),
    ("Mul", "onnx::Mul_2", noise, 4, 1),
    ("Add", "fc.bias", noise, 1),
    ("Add", "mask_token", noise, 4),
    ("Mul", "logit_scale", noise),
    ("Div", "std", noise, 4),
    ("Mul", "val_3", noise),
    ("Pow", "two", noise),
    ("Add", "attn.causal_mask", noise, 4, 4),
    ("Add", "additive", table, lambda row, column: -math.inf if column > row else 0),
    ("Mul", "attn.bias", table, lambda row, column: column <= row),
    ("Add", "positions", table, lambda row, column: math.sin(row * 0.1**column)),
    ("MatMul", "identity", table, lambda row, column: column == row),
]
stored = [make(name, *arguments) for _, name, make, *arguments in steps]
chain("plain.onnx", [step[:2] for step in steps], stored)

merged = [("bn.weight", "bn.running_var"), ("bn.bias", "bn.running_mean")]
before = [node("Identity", *pair, name="Identity_0") for pair in merged]
step = ("BatchNormalization", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var")
chain("merged.onnx", [step], [noise("bn.weight", 4), noise("bn.bias", 4)], before, "pytorch")
before = [node("Identity", "w", "alias")]
chain("alias.onnx", [("MatMul", "w"), ("MatMul", "alias")], [noise("w", 4, 4)], before)

before = [node("Identity", "onnx::MatMul_1", "onnx::MatMul_2", name="Identity_0")]
steps = [("MatMul", "onnx::MatMul_1"), ("MatMul", "onnx::MatMul_2")]
chain("refolded.onnx", steps, [noise("onnx::MatMul_1", 4, 4)], before, "pytorch")
before.append(node("Identity", "0.bias", "1.bias", name="Identity_1"))
chain("cloned.onnx", steps, [noise("onnx::MatMul_1", 4, 4), noise("0.bias", 4)], before, "pytorch")

statistics = [noise(name, 4) for name in ("ones", "zeros")]
step = ("BatchNormalization", "ones", "zeros", "zeros", "ones")
chain("shared.onnx", [step], statistics)

KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
FOLDED = "pkg.onnxscript.optimizer.folded_from"
notes = {
    "head.mask": {KIND: "PARAMETER"},
    "offset": {KIND: "BUFFER"},
    "val_1": {FOLDED: "['fc.weight']"},
    "embedding_1": {FOLDED: "['fc.weight', 'arange']"},
    "where": {FOLDED: "['arange']"},
}
signature = "# inputs\np_fc_weight: PARAMETER target='fc.weight'\n"
chain(
    "dynamo.onnx",
    [("Add", name) for name in notes],
    [noise(name, 4, 4) for name in notes],
    value_info=[value(name, metadata=note) for name, note in notes.items()],
    metadata={"pkg.torch.export.ExportedProgram.graph_signature": signature},
)

copies = [table("a", lambda i, j: i * 4 + j), table("b", lambda i, j: j * 4 + i), noise("c", 4, 4)]
chain("tied.onnx", [("MatMul", name) for name in "abc"], copies)

before = [node("ConstantOfShape", "size", "w", value=tensor("", [1], [0.5]))]
chain("stripped.onnx", [("Gemm", "w")], [ints("size", 4, 4)], before)
chain("filled.onnx", [("Add", "w")], [ints("size", 4, 4)], before)

before = [node("Range", "start limit step", "ramp")]
chain(
    "setting.onnx",
    [("Add", "ramp")],
    [scalar("start", 0), scalar("a.b", 2), scalar("step", 1)],
    [node("Mul", "a.b a.b", "limit"), *before],
)

steps = [("Sub", "shift"), ("Add", "mask_embedding"), ("Mul", "log_std"), ("Add", "freq_bias")]
steps += [("Sub", "learned_shift"), ("Mul", "inv_freq"), ("Mul", "window_buffer")]
chain("used.onnx", steps, [noise(name, 4) for _, name in steps])

before = [node("Constant", "", name, value=noise("", 4, 4)) for name in ("fc.w_0", "const_1")]
chain("in_nodes.onnx", [("MatMul", "fc.w_0"), ("Add", "const_1")], [], before)

rnn = [node("RNN", ["in", "w", "r", "", "", "onnx::RNN_9"], ["out"], hidden_size=1)]
stored = [noise("w", 1, 1, 1), noise("r", 1, 1, 1), tensor("onnx::RNN_9", [1, 2, 1], [0, 0])]
save("state.onnx", graph(rnn, [value("in", [1, 2, 1])], ["out"], stored))
