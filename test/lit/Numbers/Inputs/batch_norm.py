"""BatchNorm of data with a large mean, and the running statistics of a 16-bit model.

usage: batch_norm.py FOLDER
"""

import sys

from text_graph import TARGETS, Graph, expect

SIGNS = [-1, 1, -1, 1]
SETTINGS = {"epsilon": 1e-9, "momentum": 0.5, "is_training": True}
STORED = {
    "scale": ("weight", 1),
    "bias": ("weight", 0),
    "mean": ("buffer", 4),
    "var": ("buffer", 2),
}


def step(dtype, channels, mean, flags):
    """Each channel holds mean - 1/8 and mean + 1/8, twice each."""
    graph = Graph(sys.argv[1])
    shape = [len(SIGNS), channels, 1, 1]
    values = [mean + sign / 8 for sign in SIGNS for _ in range(channels)]
    operands = [graph.op("Cast", graph.input("x", shape, values), dst_type=dtype)]
    for name, (kind, value) in STORED.items():
        stored = graph.stored(name, f"{kind} {dtype}[{channels}] = {value}")
        operands.append(stored if dtype == "f32" else graph.op("Cast", stored, dst_type="f32"))
    y = graph.op("BatchNorm", *operands, results=3, **SETTINGS)
    graph.output(graph.op("Cast", y, dst_type="f32"), "y")
    graph.give("labels", shape, [0] * len(values))
    graph.compile(*flags, "--loss=mse", "--optimizer=sgd", "--wrt=*a*")
    expected = {
        "y": [sign for sign in SIGNS for _ in range(channels)],
        "mean": [(4 + mean) / 2] * channels,
        "var": [(2 + 4 / 3 / 64) / 2] * channels,
    }
    expect(graph.run(), expected, relative=1e-5 if dtype == "f32" else 1e-3)


step("f32", 1, 1000, ["--target=ascend"])
for level in "-O0", "-O1", "-O2":
    step("f32", 3, 1000, ["--target=ascend", level])
for target in TARGETS:
    step("f16", 2, 10, target)
