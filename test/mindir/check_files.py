"""Check the reader on files that MindSpore's exporter does not write today, and on bad ones.

usage: check_files.py GRADFUSE
"""

import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tensors
from cases import call
from mindir_writer import constant, external, graph, node, save, tensor
from onnx_writer import field

GRADFUSE = sys.argv[1]
MODEL = Path("net_graph.mindir")


def run(*flags):
    """The outputs for x = [1, 2]."""
    tensors.save("in", {"x": tensors.Tensor("F32", [2], [1, 2])})
    call(GRADFUSE, "run", MODEL, "--inputs", "in", "--outputs", "out", *flags)
    return {name: value.values for name, value in tensors.load("out").items()}


def expect_close(actual, expected):
    pairs = zip(actual, expected, strict=True)
    assert all(math.isclose(a, b, rel_tol=1e-4) for a, b in pairs), (actual, expected)


def expect_refusal(*phrases):
    done = subprocess.run([GRADFUSE, "compile", MODEL, "-o", "dir"], capture_output=True, text=True)
    assert done.returncode == 1 and all(words in done.stderr for words in phrases), done


def save_nodes(nodes, *functions, weights=()):
    save(MODEL, graph("g", {"x": [2]}, nodes, "y", weights), *functions)


def check_a_load_reads_the_version_of_its_monad():
    nodes = [
        constant("u0", "U"),
        node("AssignAdd", "g:w x u0", "write"),
        node("UpdateState", "u0 write", "u1"),
        node("Load", "g:w u1", "new"),
        node("Load", "g:w u0", "old"),
        node("make_tuple", "old new", "y"),
    ]
    save_nodes(nodes, weights=[tensor("g:w", [2], [10, 20])])
    assert run() == {"output_0": [10, 20], "output_1": [11, 22]}


def check_a_function_sees_its_callers_values():
    body = graph("f", {"a": [2]}, [node("TensorAdd", "a square", "sum")], "sum")
    calls = [node("REF::f", "x", "once"), node("REF::f", "once", "y")]
    save_nodes([node("Mul", "x x", "square"), *calls], body)
    assert run() == {"output": [3, 10]}


def check_a_lookup_through_unique():
    int32 = 34
    nodes = [constant("zero", 0), constant("one", 1), constant("int32", int32)]
    nodes += [constant("twice", (2,)), node("Tile", "x twice", "tiled")]
    nodes += [node("Cast", "tiled int32", "ids"), node("Unique", "ids", "both")]
    nodes += [node("tuple_getitem", "both zero", "set"), node("tuple_getitem", "both one", "at")]
    nodes += [node("Gather", "g:w set zero", "rows"), node("Gather", "rows at zero", "y")]
    save_nodes(nodes, weights=[tensor("g:w", [3], [10, 20, 30])])
    assert run() == {"output": [20, 30, 20, 30]}


def check_what_an_in_place_op_leaves_unknown():
    start = [constant("u", "U"), constant("zero", 0), node("Neg", "x", "base")]
    view = node("ExpandDimsView", "base zero u", "view")
    for written, read in [("view", "base"), ("base", "view")]:
        save_nodes(
            [*start, view, node("InplaceMul", f"{written} x u", "w"), node("Abs", read, "y")]
        )
        expect_refusal("Abs node 'y'", "through another view")
    of_weight = [node("ExpandDimsView", "g:w zero u", "view"), node("InplaceMul", "view x u", "y")]
    save_nodes([*start, *of_weight], weights=[tensor("g:w", [2], [3, 4])])
    expect_refusal("a view of a Parameter")
    writes = graph("writes", {"a": [2]}, [node("InplaceMul", "a x u", "product")], "product")
    branch = [node("ReduceSum", "x", "sum"), node("Switch", "sum writes keeps", "arm")]
    branch += [node("REF::arm", "base", "joined"), node("Abs", "base", "y")]
    save_nodes([*start, *branch], writes, graph("keeps", {"b": [2]}, [], "b"))
    expect_refusal("Abs node 'y'", "in a branch")


def check_an_in_place_op_on_an_input():
    """Every step starts from the caller's data."""
    nodes = [constant("u", "U"), node("InplaceAddExt", "x x", "sum"), node("Load", "x u", "old")]
    save_nodes([*nodes, node("make_tuple", "old x", "y")])
    assert run("--steps=2", "--quiet") == {"output_0": [1, 2], "output_1": [2, 4]}


def check_lamb():
    """The first step's direction is sign(x) + decay * w, scaled to the length of w."""
    values = {"w": [3, 4], "m": [0, 0], "v": [0, 0], "lr": [0.1], "b1": [0.9], "b2": [0.99]}
    values |= {"eps": [0], "step": [1]}
    weights = [tensor(f"g:{name}", [len(value)], value) for name, value in values.items()]
    inputs = "g:w g:m g:v g:lr g:b1 g:b2 g:eps decay g:step x"
    save_nodes([constant("decay", 1), node("Lamb", inputs, "y")], weights=weights)
    rate = 0.1 * 5 / math.hypot(4, 5)
    expect_close(run()["output"], [3 - rate * 4, 4 - rate * 5])


def check_lars():
    nodes = [constant("zero", 0), constant("one", 1), node("SquareSumAll", "g:w x", "sums")]
    nodes += [node("tuple_getitem", f"sums {index}", f"{index}th") for index in ("zero", "one")]
    nodes.append(node("LARSUpdate", "g:w x zeroth oneth one one", "y"))
    save_nodes(nodes, weights=[tensor("g:w", [2], [3, 4])])
    trust = 1e-3 * 5 / (math.sqrt(5) + 5 + 1e-5)
    expect_close(run()["output"], [trust * (1 + 3), trust * (2 + 4)])


def check_overflow_flags():
    nodes = [node("Mul", "x g:w", "huge"), node("AllFinite", "x huge", "some")]
    nodes += [node("AllFinite", "x g:w", "none"), node("make_tuple", "some none", "y")]
    save_nodes(nodes, weights=[tensor("g:w", [2], [3e38, 3e38])])
    assert run() == {"output_0": [True], "output_1": [False]}


def check_split_weights():
    product = [node("Mul", "x g:w", "y")]
    data = Path("net_variables/data_0")
    data.parent.mkdir()
    data.write_bytes(field(3, tensor("g:w", [2], [3, 4])))
    save_nodes(product)
    assert run() == {"output": [3, 8]}

    data.write_bytes(b"\1".ljust(64, b"\0") + tensor("", [], [5, 6])[-8:])
    save_nodes(product, weights=[tensor("g:w", [2], data=external(str(data), 64, 8))])
    assert run() == {"output": [5, 12]}
    for location, offset, phrase in [
        (str(data.resolve()), 64, "outside the model's folder"),
        (f"net_variables/../{data}", 64, "outside the model's folder"),
        (str(data), 65, "truncated"),
        (str(data), -1, "truncated"),
        ("net_variables/data_1", 64, "missing"),
    ]:
        save_nodes(product, weights=[tensor("g:w", [2], data=external(location, offset, 8))])
        expect_refusal("weight 'w'", phrase)
    data.unlink()


def check_the_format_is_told_by_structure():
    negation = graph("g", {"x": [2]}, [node("Neg", "x", "y")], "y")
    for header in (field(1, "12.0-beta") + field(2, "A converter"), field(1, "2")):
        save(MODEL, negation, header=header)
        assert run() == {"output": [-1, -2]}
    # A checkpoint has messages in field 1, and this text reads as field 1 and the tag of a graph.
    MODEL.write_bytes(field(1, field(1, "w") + field(2, field(1, 2)), field(1, "b")))
    expect_refusal("this is not a")
    MODEL.write_text("\n\nAn example: this is prose, and long enough to hold what it announces.")
    expect_refusal("this is not a")


def check_refusals():
    MODEL.write_bytes(b"\xd8\x5e\x3a\x7f" + bytes(60))
    expect_refusal("encrypted")
    save_nodes([node("S-Prim-Mul", "x x", "y")])
    expect_refusal("unspecialised")
    save_nodes([node("Svd", "x", "a"), node("NonZero", "a", "b"), node("Svd", "b", "y")])
    expect_refusal("2 unsupported ops", "NonZero (1 node", "Svd (2 nodes")
    save_nodes([node("Unique", "x", "y")])
    expect_refusal("what Unique gives depends on data")
    save_nodes([node("Neg", "y", "a"), node("Neg", "a", "y")])
    expect_refusal("cycle")
    save_nodes([constant("shape", (3,)), node("Reshape", "x shape", "y")])
    expect_refusal("Reshape node 'y' on f32[2]")
    save_nodes([node("Reshape", "x x", "y")])
    expect_refusal("known at compile time", "'x'")
    save_nodes([node("Mul", "x g:w", "y")], weights=[tensor("g:w", [2**40, 2**40], [1])])
    expect_refusal("weight 'w'", "elements")
    MODEL.write_bytes(MODEL.read_bytes()[:-3])
    expect_refusal("truncated")
    save(MODEL, graph("g", {"g:x": [-1, 2]}, [], "g:x"))
    expect_refusal("--input-shape=x:1x2")


def check_limits():
    doubling = [node("make_tuple", f"t{level} t{level}", f"t{level + 1}") for level in range(60)]
    save_nodes([node("Neg", "x", "t0"), *doubling, node("make_tuple", "t60", "y")])
    expect_refusal("a tuple may nest")
    # The nodes after the call count against the limit, and are never reached.
    endless = [node("REF::f", "a", "b")] + [node("Neg", "b", f"n{index}") for index in range(500)]
    save_nodes([node("REF::f", "x", "y")], graph("f", {"a": [2]}, endless, "b"))
    expect_refusal("unroll to more than")
    again = [node("ReduceSum", "x", "sum"), node("Switch", "sum f f", "arm")]
    again.append(node("REF::arm", "a", "b"))
    save_nodes([node("REF::f", "x", "y")], graph("f", {"a": [2]}, again, "b"))
    expect_refusal("a loop whose end depends on data")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        check_a_load_reads_the_version_of_its_monad()
        check_a_function_sees_its_callers_values()
        check_a_lookup_through_unique()
        check_what_an_in_place_op_leaves_unknown()
        check_an_in_place_op_on_an_input()
        check_lamb()
        check_lars()
        check_overflow_flags()
        check_split_weights()
        check_the_format_is_told_by_structure()
        check_refusals()
        check_limits()
