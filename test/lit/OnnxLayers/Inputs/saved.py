"""Saves models whose tensors lie in unusual places, and reads the files back."""

import struct
from collections import defaultdict
from pathlib import Path

from onnx_writer import (
    external,
    field,
    function,
    graph,
    ints,
    node,
    save,
    scalar,
    sparse,
    tensor,
    value,
)
from running import gradfuse, run
from tensors import Tensor


def fields(message):
    """The integers and messages of each number."""
    found, stream = defaultdict(list), iter(message)

    def varint(byte):
        return byte if byte < 128 else byte - 128 + (varint(next(stream)) << 7)

    for byte in stream:
        number, kind = divmod(varint(byte), 8)
        size = 4 if kind == 5 else varint(next(stream))
        found[number].append(size if kind == 0 else bytes(next(stream) for _ in range(size)))
    return found


def check_scopes(message):
    """Each output must be defined in its own graph."""
    parts = fields(message)
    nodes = [fields(one) for one in parts[1]]
    own = {name for one in nodes for name in one[2]}
    own |= {fields(one)[1][0] for one in parts[11]} | {fields(one)[8][0] for one in parts[5]}
    assert all(fields(output)[1][0] in own for output in parts[12]), parts[12]
    for attribute in (attribute for one in nodes for attribute in one[5]):
        for subgraph in fields(attribute)[6]:
            check_scopes(subgraph)


def saved(given, *flags):
    """Saves source/m.onnx to a folder without its external data."""
    gradfuse("compile", "source/m.onnx", "-o", "out", "--target=gpu", *flags)
    got = run("out", given, "--save-model=saved.onnx")
    model = fields(Path("saved.onnx").read_bytes())
    check_scopes(model[7][0])
    return got, model


Path("source").mkdir()
Path("source/data").write_bytes(struct.pack("<2f", 10, 20))
inputs = [value("x", [2]), value("c", [], "BOOL")]
given = {"x": Tensor("F32", [2], [1, 2]), "c": Tensor("BOOL", [], [True])}


def outside(name):
    return tensor(name, [2], data=external(location="data"))


def choose(result, name):
    return node(
        "If",
        "c",
        result,
        then_branch=graph([], [], name, [outside(name)]),
        else_branch=graph([node("Neg", "x", "logits")], [], "logits"),
    )


body = [
    node("Constant", "", "k", value=outside("")),
    choose("j", "inner"),
    node("Sum", "x k j", "y"),
]
nodes = [
    choose("picked", "k"),
    node("Shift", "x c", "shifted", domain="local"),
    node("DequantizeLinear", "nibbles step", "unpacked"),
    node("Sum", "picked shifted unpacked thin", "y"),
]
stored = [tensor("nibbles", [2], dtype="I4", data=field(9, b"\x78")), scalar("step", 0.5)]
thin = sparse(tensor("thin", [1], [100]), ints("", 1), [2])
main = graph(nodes, inputs, "y", stored, sparse=[thin])
save("source/m.onnx", main, 21, [function("local", "Shift", "x c", "y", body)])

got, model = saved(given)
assert got["y"] == run("saved.onnx", given)["y"] == [10 + 21 - 4, 20 + 42 + 3.5 + 100], got
nibbles = next(fields(one) for one in fields(model[7][0])[5] if fields(one)[8] == [b"nibbles"])
assert (nibbles[1], nibbles[2], nibbles[9]) == ([2], [22], [b"\x78"]), nibbles

# The head takes the name `logits` from a subgraph's output.
got, _ = saved(given, "--new-head=y:3")
pairs = zip(got["logits"], run("saved.onnx", given)["logits"], strict=True)
assert all(abs(a - b) < 1e-4 for a, b in pairs)
