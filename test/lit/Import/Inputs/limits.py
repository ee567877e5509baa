"""Writes the inputs of limits.test into the current folder: small files that ask too much."""

from pathlib import Path

from onnx_writer import GraphProto, field, function, graph, ints, node, save, scalar, tensor, value


def model(name, nodes, stored=(), shape=(2,), **options):
    save(f"{name}.onnx", graph(nodes, [value("x", shape)], "y", stored), **options)


negate = node("Neg", "x", "y")
model("rank", [negate], shape=[1] * 17)
model("overflow", [negate], shape=[2**62, 4])
model("product", [node("Expand", "x s", "y")], [ints("s", 2**40, 1)], [2**40])
save("nodes.onnx", GraphProto(field(1, b"") * 3_000_001))

branch = graph([negate], [], "y")
for _ in range(65):
    branch = graph([node("If", "x", "y", then_branch=branch)], [], "y")
save("nesting.onnx", branch)


def call(level, source, result):
    return node(f"F{level}", source, result, domain="local")


doubling = [
    function("local", f"F{level}", "x", "y", [call(level - 1, "x", "t"), call(level - 1, "t", "y")])
    for level in range(1, 41)
]
functions = [function("local", "F0", "x", "y", [negate]), *doubling]
model("calls", [call(40, "x", "y")], functions=functions)

body = graph([node("Add", "sum item", "next")], "sum item", "next")
scan = node("Scan", "zero x", "y", body=body, num_scan_inputs=1)
model("scan", [scan], [scalar("zero", 0)], [10**9])
matrices = [tensor(name, [1, 1, 1], [1]) for name in "WR"]
model("steps", [node("RNN", "x W R", "y")], matrices, [10**9, 1, 1])
model("window", [node("LRN", "x", "y", size=2**30)], shape=[1, 2**30, 1])
sizes = [ints("image", *[2**24] * 2), ints("block", 1, 1)]
model("blocks", [node("Col2Im", "x image block", "y")], sizes, [1, 1, 4])

ones = node("ConstantOfShape", "size", "ones", value=ints("", 1))
model("list", [ones, node("Reshape", "x ones", "y")], [ints("size", 2**24)])
bounds = [scalar(name, number, "I64") for name, number in (("a", 0), ("b", 2**40), ("c", 1))]
model("range", [node("Range", "a b c", "y")], bounds)
product = [ones, node("MatMul", "ones ones", "square"), node("ReduceMin", "square", "least")]
nodes = [*product, node("Reshape", "least flat", "s"), node("Expand", "x s", "y")]
model("folding", nodes, [ints("size", 4096, 4096), ints("flat", 1)])
fill = node("ConstantOfShape", "size", "w", value=tensor("", [1], [1]))
model("weight", [fill, node("Gemm", "x w", "y")], [ints("size", 2**20, 2**20)], [1, 2**20])

Path("rank.ir").write_text("graph @g(%x: f32[" + "1," * 16 + "1]) { return %x }")
Path("overflow.ir").write_text(f"graph @g(%x: f32[{2**62},4]) {{ return %x }}")
Path("cycle.ir").write_text("graph @g(%x: f32[2]) { %a = Neg(%y)\n %y = Neg(%a)\n return %y }")
Path("nesting.ir").write_text("graph @g() {" + " %y = Fused() region() {" * 65)
Path("nesting.json").write_text('{"a":' * 257)
