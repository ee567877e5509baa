"""Writes the files of as-they-come.test into the current folder, with their results."""

import struct
from pathlib import Path

import tensors
from onnx_writer import external, field, graph, node, save, tensor, value, varint
from tensors import Tensor


def zstd(content):
    """One frame of one raw block, by RFC 8878."""
    return b"\x28\xb5\x2f\xfd\x00\x38" + (len(content) << 3 | 1).to_bytes(3, "little") + content


def case(name, given, expected):
    tensors.save(f"{name}.in", given)
    tensors.save(f"{name}.expected", expected)


def vector(*values):
    return Tensor("F32", [len(values)], values)


def scale(x, w, y, stored=None):
    """y = x * w, where w is also listed as an input."""
    inputs = [value(x, [2]), value(w, [2])]
    return graph([node("Mul", [x, w], [y])], inputs, [y], [stored or tensor(w, [2], [3, 4])])


save("plain.onnx", scale("x", "w", "y"))
case("plain", {"x": vector(1, 2)}, {"y": vector(3, 8)})
save("open.onnx", graph([node("Neg", "x:0", "y")], [value("x:0", [None] * 4)], "y"))
Path("reordered.onnx").write_bytes(field(8, field(2, 17)) + field(7, scale("x", "w", "y")))
Path("x.npy").write_bytes(tensors.npy("<f4", [2], struct.pack("<2f", 1, 2)))

text = "graph @g(%x: f32[2], %w: weight f32[2] = [3, 4]) {\n  %y = Mul(%x, %w)\n  return %y\n}\n"
Path("windows.ir").write_text("\ufeff" + text, encoding="utf-8", newline="\r\n")
Path("utf16.ir").write_text(text, encoding="utf-16")

save("split.onnx", scale("x", "w", "y", tensor("w", [2], data=external(location="split.data"))))
Path("split.data.zst").write_bytes(zstd(struct.pack("<2f", 3, 4)))
for name in ("plain.onnx", "plain.in", "x.npy"):
    Path(f"{name}.packed").write_bytes(zstd(Path(name).read_bytes()))

Path("pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
save("lfs.onnx", scale("x", "w", "y", tensor("w", [2], data=external(location="pointer"))))
Path("config.json").write_text('{"hidden_size": 768}')

x, w, y = "in:0/'a'", '../../escaped "w"\n\\', "*/ </script>\r%y"
save("names.onnx", scale(x, w, y))
case("names", {x: vector(1, 2)}, {y: vector(3, 8), f"{w}.grad": vector(1, 2)})

nodes = [node("MatMul", "x w", "rows"), node("ReduceSum", "rows", "y", keepdims=0)]
save("empty.onnx", graph(nodes, [value("x", [0, 2])], "rows y", [tensor("w", [2, 1], [3, 4])]))
nothing = {"rows": Tensor("F32", [0, 1], []), "y": Tensor("F32", [], [0])}
case(
    "empty", {"x": Tensor("F32", [0, 2], [])}, {**nothing, "w.grad": Tensor("F32", [2, 1], [0, 0])}
)

lookup = node("Gather", "w i", "y", name="lookup")
save("index.onnx", graph([lookup], [value("i", [2], "I64")], "y", [tensor("w", [3], [1, 2, 3])]))
Path("i.npy").write_bytes(tensors.npy("<i8", [2], struct.pack("<2q", 1, 3)))

# Sparse files: the last of more than 2^32 bytes is read, and no other.
size = 2**32 + 1
with Path("large.data").open("wb") as file:
    file.seek(size - 1)
    file.write(b"\7")
last = tensor("last", [1], dtype="U8", data=external(location="large.data", offset=size - 1))
save("large-split.onnx", graph([node("Identity", "last", "y")], [], "y", [last]))


def opening(number, head, missing):
    """The start of a field whose content is `head` and `missing` bytes more."""
    return varint(number << 3 | 2) + varint(len(head) + missing) + head


stored = opening(5, tensor("w", [size], dtype="U8") + opening(9, b"", size), size)
main = graph([node("Size", "w", "y")], [], "y") + stored
with Path("large.onnx").open("wb") as file:
    file.write(field(1, 8) + field(8, field(2, 17)) + opening(7, main, size))
    file.truncate(file.tell() + size)
