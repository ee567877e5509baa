"""Writes the models of files.test into the current folder."""

import struct
from pathlib import Path

from onnx_writer import external, field, graph, node, save, tensor, value, varint

x = [value("x", [2])]


def add_stored(path, stored):
    save(path, graph([node("Add", "x w", "y", name="add")], x, "y", [stored]))


def add_external(path, **settings):
    add_stored(path, tensor("w", [2], data=external(**settings)))


Path("model/data").mkdir(parents=True)
Path("blob").write_bytes(b"odd" + struct.pack("<2f", 1.5, 2.5))
Path("model/data/linked").symlink_to("../../blob")
add_external("model/linked.onnx", location="data/linked", offset=3, length=8)
add_external("model/short.onnx", location="data/linked", offset=4)
add_external("model/wraps.onnx", location="data/linked", offset=2**64 - 4)
add_external("model/missing.onnx", location="gone.bin")
add_external("model/above.onnx", location="../blob", offset=3)
add_external("model/absolute.onnx", location=Path("blob").resolve(), offset=3)
add_stored("few.onnx", tensor("w", [2], [1.0]))
add_stored("string.onnx", tensor("w", [2], dtype="STRING", data=field(6, "a", "b")))

typed = {
    "packed": tensor("", [2], data=field(4, struct.pack("<2f", 1, 2))),
    "unpacked": tensor("", [2], data=field(4, 3.0, 4.0)),
    "half": tensor("", [2], dtype="F16", data=field(5, 0x3C00, 0xC000)),
    "byte": tensor("", [2], dtype="I8", data=field(5, varint(-1) + varint(7))),
    "long": tensor("", [2], dtype="I64", data=field(7, 2**53 + 1, -5)),
    "double": tensor("", [2], dtype="F64", data=field(10, struct.pack("<2d", 0.1, 8))),
}
constants = [node("Constant", "", name, value=stored) for name, stored in typed.items()]
save("typed.onnx", graph(constants, [], list(typed)))

chain = [node("Exp", "x", "a"), node("Neg", "a", "b"), node("Add", "a b", "y")]
save("unsorted.onnx", graph(chain[::-1], x, "y"))
save("cycle.onnx", graph([node("Exp", "y", "a"), *chain[1:]], x, "y"))
save("undefined.onnx", graph(chain[1:], x, "y"))
save("twice.onnx", graph([*chain, node("Abs", "x", "a", name="again")], x, "y"))
save("old.onnx", graph(chain, x, "y"), opset=6)
Path("cut.onnx").write_bytes(Path("unsorted.onnx").read_bytes()[:40])

unsupported = [
    node("Det", "x", "a", name="first"),
    node("Det", "a", "b", name="second"),
    node("Relu", "b", "c", domain="com.example"),
    node("NonZero", "c", "y", name="where"),
]
save("unsupported.onnx", graph(unsupported, x, "y"))
save("nonzero.onnx", graph([node("NonZero", "x", "y", name="where")], x, "y"))
