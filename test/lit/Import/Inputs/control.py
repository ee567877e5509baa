"""Writes the models of control.test into the current folder, with results worked out by hand."""

import tensors
from onnx_writer import Reference, function, graph, node, save, scalar, tensor, value

x = value("x", [2])


def case(name, main, given, expected, **options):
    save(f"{name}.onnx", main, **options)
    for suffix, content in (("in", given), ("expected", expected)):
        tensors.save(f"{name}.{suffix}", {k: as_tensor(v) for k, v in content.items()})


def as_tensor(content):
    if isinstance(content, tensors.Tensor):
        return content
    return tensors.Tensor("F32", [len(content)], content)


def constant(name, number, dtype="F32"):
    return node("Constant", "", name, value=scalar("", number, dtype))


def branch(op, weight):
    return graph([node(op, "x w", "r")], [], "r", [tensor("w", [2], weight)])


def below(name, limit, result):
    return [
        node("ReduceSum", name, f"{result}_sum", keepdims=0),
        constant(f"{result}_limit", limit),
        node("Less", f"{result}_sum {result}_limit", result),
    ]


choose = node("If", "c", "y", then_branch=branch("Mul", [2, 3]), else_branch=branch("Add", [4, 5]))
kept = graph([*below("x", 0, "c"), choose], [x], "y")
case("then", kept, {"x": [-1, -2]}, {"y": [-2, -6], "x.grad": [2, 3]})
case("else", kept, {"x": [1, 2]}, {"y": [5, 7], "x.grad": [1, 1]})

unsupported = graph([node("Det", "x", "r")], [], "r")
nodes = [
    node("Size", "x", "size"),
    node("Cast", "size", "c", to=9),
    node("If", "c", "y", then_branch=branch("Mul", [2, 3]), else_branch=unsupported),
]
case("folded", graph(nodes, [x], "y"), {"x": [1, 2]}, {"y": [2, 6], "w.grad": [1, 2]})


def powers(trips, limit=None, scanned="", start="true"):
    """Multiplies by x again and again, while the sum is below the limit."""
    check = below("next", limit, "again") if limit else [node("Identity", "go", "again")]
    outputs = "again next next" if scanned else "again next"
    body = graph([node("Mul", "v x", "next"), *check], "i go v", outputs)
    nodes = [constant("true", 1, "BOOL"), constant("trips", trips or 0, "I64")]
    loop = node("Loop", ["trips" if trips else "", start, "x"], f"y {scanned}", "loop", body=body)
    return graph([*nodes, loop], [x], f"y {scanned}")


# y = x^3 and the rows are x^2 and x^3, so the gradient is 3x^2 + 2x + 3x^2.
rows = tensors.Tensor("F32", [2, 2], [1, 4, 1, 8])
start = {"x": [1, 2]}
case("counted", powers(2, scanned="all"), start, {"y": [1, 8], "all": rows, "x.grad": [8, 28]})
case("early", powers(5, limit=8), start, {"y": [1, 8], "x.grad": [3, 12]})
case("unbounded", powers(None, limit=100), start, {"y": [1, 128]})
# A Loop without a condition of its own still obeys its body's, as in onnxruntime.
case("break", powers(5, limit=8, start=""), start, {"y": [1, 8], "x.grad": [3, 12]})
case("until", powers(None, limit=100, start=""), start, {"y": [1, 128]})
save("long.onnx", powers(10**12))
save("ragged.onnx", powers(5, limit=8, scanned="all"))
save("endless.onnx", powers(None, scanned="all"))

# Backwards from 1: the rows are x1 and x1 * x0, stored in the order of x.
body = graph([node("Mul", "state item", "next")], "state item", "next next")
backwards = dict(scan_input_directions=[1], scan_output_directions=[1])
nodes = [
    constant("one", 1),
    node("Scan", "one x", "last y", body=body, num_scan_inputs=1, **backwards),
]
case("scan", graph(nodes, [x], "y"), {"x": [2, 3]}, {"y": [6, 3], "x.grad": [3, 3]})

leaky = [node("LeakyRelu", "a", "b", name="leaky", alpha=Reference("slope"))]
twice = [
    node("Leaky", "a", "t", name="first", domain="local", slope=Reference("outer")),
    node("Leaky", "t", "b", name="second", domain="local"),
]
functions = [
    function("local", "Leaky", "a", "b", leaky, slope=0.5),
    function("local", "Twice", "a", "b", twice),
]
nodes = [
    node("Twice", "x", "t", name="call", domain="local", outer=0.25),
    node("StopGradient", "x", "cut", domain="mindspore"),
    node("Add", "t cut", "y"),
]
expected = {"y": [-9, 2], "x.grad": [0.125, 1]}
case("functions", graph(nodes, [x], "y"), {"x": [-8, 1]}, expected, functions=functions)

again = node("Again", "x", "y", domain="local")
save(
    "recursive.onnx",
    graph([again], [x], "y"),
    functions=[function("local", "Again", "x", "y", [again])],
)

nodes = [
    node("SplitToSequence", "x", "parts"),
    constant("first", 0, "I64"),
    node("SequenceAt", "parts first", "head"),
    node("SequenceErase", "parts first", "tail"),
    node("SequenceInsert", "tail head", "turned"),
    node("SequenceInsert", "turned head first", "longer"),
    node("ConcatFromSequence", "longer", "y", axis=0),
]
case("sequences", graph(nodes, [x], "y"), start, {"y": [1, 2, 1], "x.grad": [2, 1]})
