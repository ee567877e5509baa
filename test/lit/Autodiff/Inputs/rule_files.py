"""Write models, files of gradient rules and inputs into the current folder."""

import math

import tensors
from onnx_writer import Reference, function, graph, ints, node, save, scalar, tensor, value
from tensors import Tensor


def rule(op, inputs, outputs, *nodes, domain="rules", **defaults):
    return function(domain, f"{op}_grad", inputs, outputs, nodes, **defaults)


def rules(name, *functions):
    save(f"{name}.onnx", graph([], [], []), functions=functions)


def model(name, *nodes, shape=(2, 3), weights=(), functions=()):
    main = graph(nodes, [value("x", shape)], ["y"], weights)
    save(f"{name}.onnx", main, functions=functions)


def constant(name, number, dtype="F32"):
    return node("Constant", "", name, value=scalar("", number, dtype))


def scaled(op, factor, **more):
    return rule(op, "x y dy", "dx", constant("k", factor), node("Mul", "dy k", "dx"), **more)


def by_sign_of_sum(result, if_positive, otherwise):
    """The nodes of an If on whether the elements of x sum to more than zero."""
    return [
        node("ReduceSum", "x", "sum", keepdims=0),
        constant("zero", 0.0),
        node("Greater", "sum zero", "positive"),
        node("If", "positive", result, then_branch=if_positive, else_branch=otherwise),
    ]


def floats(name, shape, values, output="x"):
    tensors.save(f"{name}.safetensors", {output: Tensor("F32", shape, values)})


X = [-1.5, -0.25, 0.0, 0.5, 1.25, 2.0]
floats("x", [2, 3], X)

# True rules for every op of testdata/cases/mlp, whose Gemms have transB.
relu = rule("Relu", "x y dy", "dx", node("Sign", "y", "s"), node("Mul", "dy s", "dx"))
square = [node("Mul", "y y", "s"), node("Mul", "dy s", "t")]
tanh = rule("Tanh", "x y dy", "dx", *square, node("Sub", "dy t", "dx"))
gemm = rule(
    "Gemm",
    "a b c y dy",
    "da db dc",
    node("MatMul", "dy b", "da"),
    node("Gemm", "dy a", "db", transA=1),
    node("Shape", "c", "columns"),
    node("Expand", "dy columns", "dc"),
)
rules("true", relu, tanh, gemm)
rules("wrong_tanh", relu, gemm, rule("Tanh", "x y dy", "dx", *square, node("Add", "dy t", "dx")))
nearly = [node("Sign", "y", "s"), constant("k", 1.002), node("Mul", "s k", "t")]
rules("nearly", rule("Relu", "x y dy", "dx", *nearly, node("Mul", "dy t", "dx")))

model("relu", node("Relu", "x", "y", "r"))
rules("few", rule("Relu", "x dy", "dx", node("Neg", "dy", "dx")))
rules("many", rule("Relu", "x y dy", "a b", node("Neg", "dy", "a"), node("Neg", "dy", "b")))
rules("shape", rule("Relu", "x y dy", "dx", node("Transpose", "dy", "dx")))
rules("unknown_op", rule("Relu", "x y dy", "dx", node("Frobnicate", "dy", "dx")))
rules("random", rule("Relu", "x y dy", "dx", node("RandomUniformLike", "dy", "dx")))
rules("twice", scaled("Relu", 1.0), scaled("Relu", 2.0, domain="other"))
rules("stray", scaled("Rellu", 1.0), function("rules", "Relu", "x", "y", [node("Abs", "x", "y")]))
rules("none")
rules("thrice", scaled("Relu", 3.0), scaled("Sigmoid", 3.0))

# An attribute and its default, and an If that depends on data: dy * alpha if sum(x) > 0, else -dy.
model("leaky", node("LeakyRelu", "x", "h", "first", alpha=0.5), node("LeakyRelu", "h", "y", "last"))
arms = graph([node("Mul", "dy alpha", "a")], [], ["a"]), graph([node("Neg", "dy", "b")], [], ["b"])
leaky = [
    node("Constant", "", "alpha", value_float=Reference("alpha")),
    *by_sign_of_sum("dx", *arms),
]
rules("branching", rule("LeakyRelu", "x y dy", "dx", *leaky, alpha=0.25))
rules("no_default", rule("LeakyRelu", "x y dy", "dx", *leaky))
floats("eighth", [2, 3], [0.125] * 6, "x.grad")
floats("negative", [2, 3], [-1.0] * 6)
floats("one", [2, 3], [1.0] * 6, "x.grad")

# `recognize` would make this a Softplus.
model("log_sigmoid", node("Sigmoid", "x", "s", "sigmoid"), node("Log", "s", "y", "log"))
floats("over_sigmoid", [2, 3], [3 * (1 + math.exp(-x)) for x in X], "x.grad")
rules("true_log", rule("Log", "x y dy", "dx", node("Div", "dy x", "dx")))

# A local function with two outputs, of which one is unused, and an op with an integer input.
pair = function("local", "Pair", "x", "a b", [node("Floor", "x", "a"), node("Ceil", "x", "b")])
model(
    "pair",
    node("Pair", "x", "a b", "p", domain="local"),
    node("Reshape", "b shape", "y"),
    weights=[ints("shape", 3, 2)],
    functions=[pair],
)
back = [node("Shape", "x", "s"), node("Reshape", "dy s", "dx")]
rules(
    "pair_rules",
    rule("Pair", "x a b da db", "dx", node("Mul", "db x", "t"), node("Add", "t da", "dx")),
    rule("Reshape", "x shape y dy", "dx", *back),
)
floats("itself", [2, 3], X, "x.grad")

# For one row, with a Gemm that has no bias. Mul's rule leaves the sum over rows to gradfuse.
W, SCALE = [1.0, 2.0, 3.0, -1.0, 0.5, 4.0], [2.0, -1.0, 0.5]
model(
    "row",
    node("Mul", "x scale", "h", "mul"),
    node("Gemm", "h w", "y", "gemm", transB=1),
    shape=(1, 3),
    weights=[tensor("scale", [3], SCALE), tensor("w", [2, 3], W)],
)
mul = rule("Mul", "a b y dy", "da db", node("Mul", "dy b", "da"), node("Mul", "dy a", "db"))
rules("row_rules", mul, gemm)
sums, columns = [X[i] + X[i + 3] for i in range(3)], [W[i] + W[i + 3] for i in range(3)]
tensors.save(
    "rows.safetensors",
    {
        "x.grad": Tensor("F32", [2, 3], [SCALE[i] * columns[i] for i in range(3)] * 2),
        "scale.grad": Tensor("F32", [3], [sums[i] * columns[i] for i in range(3)]),
        "w.grad": Tensor("F32", [2, 3], [sums[i] * SCALE[i] for i in range(3)] * 2),
    },
)

# A rule in the arm of an If, beside a StopGradient.
arm = [node("Relu", "x", "a", "inner"), node("StopGradient", "x", "b"), node("Mul", "a b", "c")]
model("arm", *by_sign_of_sum("y", graph(arm, [], ["c"]), graph([node("Neg", "x", "d")], [], ["d"])))
