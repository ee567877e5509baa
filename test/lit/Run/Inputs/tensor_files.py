"""Trains the linear classifier in the folder `out` from one data set in many forms."""

import json
import math
import zipfile
from pathlib import Path

from running import gradfuse
from tensors import Tensor, load, npy, pack, save

X, LABELS, W, B = [1, 2, 0, 3, 2, 1, 4, 0], [0, 1, 1, 0], [0.5, -1, 0.25, 2], [1, -0.5]
DATA = {"x": Tensor("F32", [4, 2], X), "labels": Tensor("I64", [4], LABELS)}
WEIGHTS = {"w": Tensor("F32", [2, 2], W), "b": Tensor("F32", [2], B)}


def trained_weights():
    w, b = list(W), list(B)
    for batch in (0, 1), (2, 3):
        before = w + b
        for row in batch:
            x = X[2 * row : 2 * row + 2]
            logits = [x[0] * before[c] + x[1] * before[2 + c] + before[4 + c] for c in (0, 1)]
            for c in 0, 1:
                error = math.exp(logits[c]) / sum(map(math.exp, logits)) - (c == LABELS[row])
                w[c] -= error * x[0] / 2
                w[2 + c] -= error * x[1] / 2
                b[c] -= error / 2
    return w + b


def run(inputs, weights, *flags, status=0):
    """Return the messages."""
    files = ["--inputs", inputs, "--load-weights", weights, "--save-weights=result", *flags]
    return gradfuse("run", "out", *files, status=status).stderr


def accept(inputs="data", weights="weights"):
    messages = run(inputs, weights)
    result = load("result")
    pairs = zip(result["w"].values + result["b"].values, trained_weights(), strict=True)
    assert all(abs(ours - right) < 1e-5 for ours, right in pairs)
    return messages


def refuse(message, inputs="data", weights="weights", *flags):
    messages = run(inputs, weights, *flags, status=1)
    assert message in messages, messages


def changed(tensors, **changes):
    save("changed", tensors | changes)
    return "changed"


def npz(method, **arrays):
    with zipfile.ZipFile("arrays.npz", "w", method) as archive:
        for name, content in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                member.write(content)
    return "arrays.npz"


def check_types():
    for dtype in "F64", "F16", "U8", "I32":
        accept(changed(DATA, x=Tensor(dtype, [4, 2], X)))
    for dtype in "I32", "U8", "F64", "BOOL":
        accept(changed(DATA, labels=Tensor(dtype, [4, 1], LABELS)))
    accept(weights=changed(WEIGHTS, w=Tensor("F16", [2, 2], W), b=Tensor("F64", [2], B)))
    for dtype, label, message in (
        ("F32", 0.5, "'labels' must be int64, which cannot hold its element 3, the float32 0.5"),
        ("F64", math.nan, "cannot hold its element 3"),
        ("U64", 2**64 - 100, "the uint64 18446744073709551516"),
        ("U8", 156, "'labels' holds 156, but there are 2 classes"),
    ):
        refuse(message, changed(DATA, labels=Tensor(dtype, [4], [0, 1, 1, label])))
    refuse("must have the shape", changed(DATA, labels=Tensor("I64", [2, 2], LABELS)))
    refuse(
        "'b' must be float32, but is int8", "data", changed(WEIGHTS, b=Tensor("I8", [2], [1, 2]))
    )


def check_archives():
    x, labels = npy("<f4", [4, 2], pack(DATA["x"])), npy("<i8", [4], pack(DATA["labels"]))
    for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
        accept(npz(method, x=x, labels=labels))
    names = npy("<U1", [1], b"a\0\0\0")
    assert "'names' is left out" in accept(npz(method, x=x, labels=labels, names=names))
    refuse("it has 'arr_0', 'arr_1'", npz(method, arr_0=x, arr_1=labels))
    refuse("array 'x': f32[4,2] takes 32 bytes", npz(method, x=x[:-1], labels=labels))
    # A zstd frame that asks for a window of 2^30 bytes, and holds one raw block.
    plain = Path("data").read_bytes()
    block = (len(plain) << 3 | 1).to_bytes(3, "little") + plain
    Path("long.zst").write_bytes(b"\x28\xb5\x2f\xfd\x00" + bytes([(30 - 10) << 3]) + block)
    accept("long.zst")


def check_shards():
    index = Path("sharded/model.safetensors.index.json")
    index.parent.mkdir()
    for name, tensor in WEIGHTS.items():
        save(f"sharded/{name}.safetensors", {name: tensor})
    shards = {name: f"{name}.safetensors" for name in WEIGHTS}
    index.write_text("\ufeff" + json.dumps({"metadata": {}, "weight_map": shards}, indent=2))
    accept(weights=index)
    accept(weights="sharded")
    refuse("which this run reads", "data", index, "--save-weights=sharded/w.safetensors")
    for shard, message in (
        ("w.safetensors", "lacks 'b'"),
        ("gone.safetensors", "cannot read sharded/gone.safetensors"),
        ("../weights", "must be a file beside the index"),
    ):
        index.write_text(json.dumps({"weight_map": shards | {"b": shard}}))
        refuse(message, "data", index)


save("data", DATA)
save("weights", WEIGHTS)
accept()
check_types()
check_archives()
check_shards()
