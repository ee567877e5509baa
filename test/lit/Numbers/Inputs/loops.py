"""The memory and traffic of unrolled loops.

usage: loops.py FOLDER
"""

import sys

from text_graph import TARGETS, Graph, expect

ROWS, WIDTH = 8, 256


def recurrent(steps):
    """y[t] = tanh(x.T[t] + table[t'] + y[t - 1]), with t' known only at run time."""
    graph = Graph(sys.argv[1])
    op = graph.op
    x, table = graph.input("x", [ROWS, steps, WIDTH]), graph.input("table", [ROWS * steps, WIDTH])
    y = graph.constant(0, [steps, ROWS, WIDTH])

    def at(tensor, t):
        end = [t + 1, ROWS, WIDTH]
        return op("StridedSlice", tensor, begin=[t, 0, 0], end=end, strides=[1, 1, 1])

    for t in range(steps):
        word = op("Gather", table, graph.input(f"word{t}", [ROWS], dtype="i32"), axis=0)
        given = op("Add", at(op("Transpose", x, perm=[1, 0, 2]), t), word)
        state = op("Tanh", op("Add", given, at(y, max(t - 1, 0))))
        y = op("TensorScatterUpdate", y, graph.constant(t, [1, 1], "i32"), state)
    graph.output(y, "y")
    return graph


def running_sum(steps):
    """The sum of x w, 2x w, 4x w and so on. One kernel could add all these products at once."""
    graph = Graph(sys.argv[1])
    x, w = graph.input("x", [128, 1], [1] * 128), graph.input("w", [1, 256], range(256))
    total = graph.op("MatMul", x, w)
    for _ in range(steps - 1):
        x = graph.op("Add", x, x)
        total = graph.op("Add", total, graph.op("MatMul", x, w))
    graph.output(total, "total")
    return graph


for target in TARGETS:
    short, long = (recurrent(steps).compile(*target, "--grad=inputs") for steps in (12, 36))
    for cost in (lambda r: r["arena_bytes"], lambda r: r["after_fusion"]["bytes"]):
        assert cost(long) < 3.3 * cost(short), f"{cost(short)} bytes grow to {cost(long)}"

    graph = running_sum(16)
    unfused, fused = (graph.compile(*target, "--grad=none", level) for level in ("-O0", "-O2"))
    assert fused["arena_bytes"] <= unfused["arena_bytes"] + (260 << 10), fused["arena_bytes"]
    assert fused["after_fusion"]["launches"] < unfused["after_fusion"]["launches"]
    expect(graph.run(), {"total": [65535 * column for column in range(256)] * 128})
