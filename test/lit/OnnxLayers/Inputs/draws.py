"""Checks the draws of ONNX's random ops, to within five standard errors."""

import math
from statistics import NormalDist

from onnx_writer import graph, node, save, scalar, tensor, value
from running import gradfuse, run
from tensors import Tensor

COUNT = 2000


def expect_share(draws, holds, chance):
    share = sum(map(holds, draws)) / len(draws)
    assert abs(share - chance) <= 5 * math.sqrt(chance * (1 - chance) / len(draws)), (share, chance)


nodes = [
    node("RandomUniform", "", "uniform", shape=[COUNT], low=2.0, high=6.0),
    node("RandomUniformLike", "x", "unit"),
    node("RandomUniformLike", "x", "half", dtype=10),
    node("RandomNormal", "", "normal", shape=[COUNT], mean=1.0, scale=3.0),
    node("RandomNormalLike", "x", "standard"),
    node("Bernoulli", "x", "coins", dtype=7),
    node("Multinomial", "logits", "classes", sample_size=COUNT),
    # Stochastic depth, and a quotient that is none.
    node("RandomUniformLike", "x", "draws"),
    node("Less", "draws val_1", "stays"),
    node("Cast", "stays", "mask", to=1),
    node("Div", "mask val_1", "depth"),
    node("Div", "mask val_2", "noise"),
]
logits = tensor("logits", [1, 4], [100, -math.inf, 100 + math.log(3), -math.inf])
stored = [logits, scalar("val_1", 0.25), scalar("val_2", 0.5)]
outputs = "uniform unit half normal standard coins classes depth noise"
save("m.onnx", graph(nodes, [value("x", [COUNT])], outputs, stored))
given = {"x": Tensor("F32", [COUNT], [0.125] * COUNT)}


def build(folder, *flags):
    gradfuse("compile", "m.onnx", "-o", folder, "--target=cpu", "--grad=none", *flags)
    return folder


got = run(build("out"), given)
expect_share(got["uniform"], lambda x: 2 <= x < 6, 1)
expect_share(got["uniform"], lambda x: x < 3, 0.25)
expect_share(got["half"], lambda x: 0 <= x < 1 and x * 2048 % 1 == 0, 1)
expect_share(list(zip(got["unit"], got["half"], strict=True)), lambda x: max(x) < 0.5, 0.25)
expect_share(got["normal"], lambda x: x < 4, NormalDist(1, 3).cdf(4))
expect_share(got["standard"], lambda x: x < -0.5, NormalDist().cdf(-0.5))
expect_share(got["coins"], lambda x: x == 1, 0.125)
for label, chance in enumerate([0.25, 0, 0.75, 0]):
    expect_share(got["classes"], label.__eq__, chance)
expect_share(got["depth"], lambda x: x == 4, 0.25)
expect_share(got["depth"], lambda x: x == 0, 0.75)

assert run("out", given) == got
assert run("out", given, "--steps=2")["unit"] != got["unit"]
evaluated = run(build("other", "--seed=1", "--eval-mode"), given)
assert evaluated["unit"] != got["unit"]
assert set(evaluated["depth"]) == {1} and set(evaluated["noise"]) == {0, 2}
