"""Deep and wide ONNX graphs on 4 x 4 tensors, for the scaling test and benchmark.

Each builder makes about that many nodes, which lead from the input v0 and the weight w to the last
node's result. A node is its op, its inputs and its output.
"""

from collections.abc import Callable
from pathlib import Path

from onnx_writer import graph, node, save, tensor, value

Nodes = list[tuple[str, str, str]]
Builder = Callable[[int], Nodes]

SHAPE = [4, 4]
WEIGHT = [(index + 1) / 32 for index in range(16)]


def repeat(steps: list[tuple[str, str]], count: int) -> Nodes:
    """Each step is an op, and what it takes besides the result of the step before."""
    cycle = (steps[index % len(steps)] for index in range(count))
    return [(op, f"v{i} {other}", f"v{i + 1}") for i, (op, other) in enumerate(cycle)]


def chain(count: int) -> Nodes:
    """Elementwise ops, each on the one before."""
    return repeat([("Mul", "w"), ("Tanh", ""), ("Add", "w"), ("Sigmoid", "")], count)


def layers(count: int) -> Nodes:
    """A chain that does not fuse whole: every fourth op is a matrix product."""
    return repeat([("MatMul", "w"), ("Add", "w"), ("Relu", ""), ("Mul", "w")], count)


def users(count: int) -> Nodes:
    """One value with `count` users, no two of which compute the same."""
    return [("Tanh", "w", "shared"), *repeat([("Mul", "shared"), ("Add", "shared")], count)]


def terms(count: int) -> Nodes:
    """One sum of `count` values."""
    nodes = chain(count)
    return [*nodes, ("Sum", " ".join(output for _, _, output in nodes), "sum")]


def diamonds(count: int) -> Nodes:
    """2^count paths."""
    nodes: Nodes = []
    for i in range(count):
        nodes += [("Tanh", f"v{i}", f"a{i}"), ("Mul", f"v{i} w", f"b{i}")]
        nodes.append(("Add", f"a{i} b{i}", f"v{i + 1}"))
    return nodes


def write_model(path: Path, build: Builder, count: int) -> None:
    nodes = build(count)
    inputs, weights = [value("v0", SHAPE)], [tensor("w", SHAPE, WEIGHT)]
    save(path, graph([node(*each) for each in nodes], inputs, nodes[-1][2], weights))
