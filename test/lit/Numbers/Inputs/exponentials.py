"""Values and gradients of spelled-out formulas, where float32 overflows and at their kinks.

usage: exponentials.py FOLDER
"""

import math
import sys

import tensors
from text_graph import TARGETS, Graph, expect

XS = [-90, -18, -1, 0, 2, 18, 90]
LABEL = 0.25
graph = Graph(sys.argv[1])
op = graph.op
ONE = graph.stored("one", "buffer f32[] = 1")


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def softplus(x):
    return math.log1p(math.exp(x))


def spelled_bump(x):
    return op("Log1p", op("Exp", op("Neg", op("Abs", x))))


def spelled_entropy(p):
    """As PyTorch decomposes binary_cross_entropy."""
    missed = op("Mul", LABEL - 1, op("Maximum", op("Log1p", op("Neg", p)), -100))
    return op("Sub", missed, op("Mul", LABEL, op("Maximum", op("Log", p), -100)))


def beside_zero(x):
    column = op("Reshape", x, shape=[len(XS), 1])
    return op("Concat", column, graph.constant(0, [len(XS), 1]), axis=1)


def first_column(x):
    return op("Gather", x, graph.constant(0, dtype="i64"), axis=1)


def spelled_softmax(x):
    powers = op("Exp", beside_zero(x))
    return op("RealDiv", powers, op("ReduceSum", powers, axes=[1], keep_dims=True))


# A function and its derivative.
SIGMOID = sigmoid, lambda x: sigmoid(x) * sigmoid(-x)
SOFTPLUS = softplus, sigmoid
LOG_SIGMOID = lambda x: -softplus(-x), lambda x: sigmoid(-x)
LOG_COMPLEMENT = lambda x: -softplus(x), lambda x: -sigmoid(x)
ENTROPY = lambda x: softplus(x) - x * LABEL, lambda x: sigmoid(x) - LABEL
SILU = lambda x: x * sigmoid(x), lambda x: sigmoid(x) * (1 + x * sigmoid(-x))
ELU = lambda x: x if x > 0 else math.expm1(x), lambda x: math.exp(min(x, 0))

CASES = [
    (SIGMOID, lambda x: op("Reciprocal", op("Add", op("Exp", op("Neg", x)), 1))),
    (SIGMOID, lambda x: op("Pow", op("Add", 1, op("Exp", op("Mul", x, -1))), -1)),
    (SIGMOID, lambda x: op("RealDiv", op("Exp", x), op("Add", op("Exp", x), 1))),
    (SIGMOID, lambda x: first_column(spelled_softmax(x))),
    (SILU, lambda x: op("RealDiv", x, op("Add", 1, op("Exp", op("Sub", 0, x))))),
    (SOFTPLUS, lambda x: op("Log", op("Add", op("Exp", x), 1))),
    (SOFTPLUS, lambda x: op("Select", op("Greater", x, 20), x, op("Log1p", op("Exp", x)))),
    (SOFTPLUS, lambda x: op("Add", op("ReLU", x), spelled_bump(x))),
    (SOFTPLUS, lambda x: op("Log", op("Add", op("Exp", x), op("Exp", 0)))),
    (SOFTPLUS, lambda x: op("Log", op("ReduceSum", op("Exp", beside_zero(x)), axes=[1]))),
    (LOG_SIGMOID, lambda x: op("Log", op("Reshape", op("Sigmoid", x), shape=[1, len(XS)]))),
    (LOG_SIGMOID, lambda x: op("Sub", op("Select", op("Greater", x, 0), 0, x), spelled_bump(x))),
    (LOG_SIGMOID, lambda x: op("Neg", op("Add", spelled_bump(x), op("ReLU", op("Neg", x))))),
    (LOG_SIGMOID, lambda x: op("Log", first_column(op("Softmax", beside_zero(x), axis=1)))),
    (LOG_COMPLEMENT, lambda x: op("Log", op("Sub", 1, op("Sigmoid", x)))),
    (LOG_COMPLEMENT, lambda x: op("Log", op("Add", op("Neg", op("Sigmoid", x)), 1))),
    (ENTROPY, lambda x: spelled_entropy(op("Sigmoid", x))),
    (ENTROPY, lambda x: op("Add", op("Sub", op("ReLU", x), op("Mul", x, LABEL)), spelled_bump(x))),
    (ELU, lambda x: op("Select", op("Greater", x, 0), x, op("Sub", op("Exp", x), 1))),
]
# Each also has the function that it is once a checkpoint has made the weight 2.
WITH_STORED_ONE = [
    (
        SIGMOID,
        lambda x: op("RealDiv", ONE, op("Add", ONE, op("Exp", op("Neg", x)))),
        lambda x: 2 / (2 + math.exp(-x)),
    ),
    (
        SOFTPLUS,
        lambda x: op("Log", op("Add", op("Exp", x), ONE)),
        lambda x: math.log(math.exp(x) + 2),
    ),
    (
        LOG_COMPLEMENT,
        lambda x: op("Log", op("Sub", ONE, op("Sigmoid", x))),
        lambda x: math.log(2 - sigmoid(x)),
    ),
]

expected, with_two = {}, {}
for index, ((function, derivative), spell, *changed) in enumerate(CASES + WITH_STORED_ONE):
    graph.output(spell(graph.input(f"x{index}", [len(XS)], XS)), f"y{index}")
    expected[f"y{index}"] = [function(x) for x in XS]
    expected[f"x{index}.grad"] = [derivative(x) for x in XS]
    if changed:
        with_two[f"y{index}"] = [changed[0](x) for x in XS]

# A probability of exactly 0 or 1 meets the bound of its logarithm, which passes no gradient.
graph.output(spelled_entropy(graph.input("p", [3], [0, 0.5, 1])), "bounded")
expected["bounded"] = [100 * LABEL, math.log(2), 100 * (1 - LABEL)]
expected["p.grad"] = [1 - LABEL, 2 - 4 * LABEL, -LABEL]

for target in TARGETS:
    graph.compile(*target, "--grad=inputs")
    expect(graph.run(), expected)
tensors.save(graph.folder / "two", {"one": tensors.Tensor("F32", [], [2])})
expect(graph.run("--load-weights", graph.folder / "two"), with_two)
