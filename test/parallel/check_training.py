"""Two and three ranks train as PyTorch does on their batches together.

usage: check_training.py FLAG...        the flags that choose a target
"""

import json
import math
import re
import sys
from pathlib import Path

import tensors
from ranks import (
    CLIPPED,
    DATA,
    EXPECTED,
    MOMENTUM,
    ROWS,
    command_of,
    compile_model,
    require_weights,
    run_ranks,
    scratch_folder,
)
from running import execute, gradfuse
from tensors import Tensor

TARGET = sys.argv[1:]
TRAIN = ["--inputs=data", "--save-weights=trained"]
LOSSES = ["--collect=loss", "--outputs=outputs"]


def run(count, *arguments):
    done = run_ranks(count, *arguments)
    assert "reference engine" not in done.stderr and done.stdout.count("Ran ") == 1, done.stderr
    return done


def require_losses(name, every=1):
    losses = tensors.load("outputs")["loss"].values[every - 1 :: every]
    actual = {"loss": Tensor("F32", [len(losses)], losses)}
    tensors.require_within(1e-5, actual, {"loss": EXPECTED[f"{name}/loss"]}, f"{name} losses")


def check_buckets(folder):
    """Each bucket lies together, and starts before the backward pass has filled the next."""
    graph = json.loads(Path(folder, "kernel_graph.json").read_text())
    kernels, tensor = graph["kernels"], {each["name"]: each for each in graph["tensors"]}
    origin = {pair["output"]: pair["origin"] for pair in graph["ref_pairs"]}
    writer = {name: at for at, kernel in enumerate(kernels) for name in kernel["outputs"]}

    def owner(name):
        while base := tensor[name].get("view_of", origin.get(name)):
            name = base
        return tensor[name]

    assert graph["version"] == 2 and kernels[0]["op"] == "Broadcast" and kernels[0]["attrs"]["once"]
    kept = [each["name"] for each in graph["tensors"] if each["role"] in ("weight", "state")]
    assert [owner(name)["name"] for name in kernels[0]["outputs"]] == kept
    starts = [at for at, kernel in enumerate(kernels) if kernel["op"] == "AllReduce"]
    assert len(starts) >= 4
    for before, at in zip(starts, starts[1:], strict=False):
        bucket = [owner(name) for name in kernels[at]["outputs"]]
        assert bucket == [owner(name) for name in kernels[at]["inputs"]]
        for one, following in zip(bucket, bucket[1:], strict=False):
            assert 0 <= following["offset"] - one["offset"] - one["bytes"] <= 544
        assert all(kernels[writer[each["name"]]]["op"] != "TensorMove" for each in bucket)
        filled = max(writer[each["name"]] for each in bucket)
        assert filled > before or kernels[at - 1]["op"] == "AllReduce"
    # The first exchange only counts the labels. No other is awaited until the last has started.
    sums = {name for at in starts[1:] for name in kernels[at]["outputs"]}
    assert not any(sums & set(kernel["inputs"]) for kernel in kernels[: starts[-1]])
    if graph["target"] == "ascend":
        formats = {tensor[name]["format"] for at in starts for name in kernels[at]["inputs"]}
        assert "FracZ" in formats, formats


def check_clipping_and_ignored_labels():
    for count, batch in (2, 3), (3, 2):
        compile_model("tagger", f"by{batch}", batch, *TARGET, *CLIPPED)
        assert f"on {count} ranks" in run(count, f"by{batch}", *TRAIN, *LOSSES).stdout
        require_weights("clipped")
        require_losses("clipped")
    check_buckets("by3")


def check_one_rank():
    compile_model("tagger", "by6", 6, *TARGET, *CLIPPED)
    gradfuse("run", "by6", *TRAIN, f"--check={DATA / 'tagger.onnx'}")
    require_weights("clipped")


def check_resuming():
    run(2, "by3", *TRAIN, "--steps=1")
    run(3, "by2", *TRAIN, "--load-weights=trained", "--steps=2")
    gradfuse("run", "by6", *TRAIN, "--load-weights=trained", "--steps=1")
    require_weights("clipped")

    run(2, "by2", *TRAIN, "--steps=3")
    resumed = run(3, "by2", *TRAIN, "--load-weights=trained", "--steps=2")
    assert "from 2 ranks, so the batches change from 4 to 6 rows\n" in resumed.stderr
    require_weights("regrouped")


def check_first_weights():
    first = tensors.load("by3/weights.safetensors")
    tensors.save("first", first)
    tensors.save("other", {k: Tensor(x.dtype, x.shape, x.values[::-1]) for k, x in first.items()})
    ranks = [["by3", *TRAIN, f"--load-weights={file}"] for file in ("first", "other")]
    assert "all start from those of rank 0" in execute(*command_of(*ranks)).stderr
    require_weights("clipped")


def check_own_loss():
    compile_model("with_loss", "own", 3, *TARGET, "--loss=output", *MOMENTUM)
    run(2, "own", *TRAIN, *LOSSES)
    require_weights("clipped")
    require_losses("clipped")


def check_penalty():
    """A masked mean plus a penalty, where rank 1 has no term, against its formula."""
    Path("penalty.ir").write_text("""graph @g(%x: f32[2], %mask: f32[2], %w: weight f32[] = 3) {
      %kept = Mul(%x, %mask) %terms = Mul(%kept, %w) %sum = ReduceSum(%terms) {axes = [0]}
      %count = ReduceSum(%mask) {axes = [0]} %mean = RealDiv(%sum, %count)
      %square = Square(%w) %y = Add(%square, %mean) return %y }""")
    gradfuse("compile", "penalty.ir", "-o", "penalty", "--data-parallel", "--loss=output", *TARGET)
    x, mask = Tensor("F32", [6], [1, 2, 3, 4, 5, 9]), Tensor("F32", [6], [1, 1, 0, 0, 0, 1])
    tensors.save("masked", {"x": x, "mask": mask})
    run(3, "penalty", "--inputs=masked", "--outputs=outputs")
    expected = {"loss": Tensor("F32", [], [9 + 3 * 4]), "w.grad": Tensor("F32", [], [6 + 4])}
    tensors.require_within(1e-6, tensors.load("outputs"), expected, "penalty")


def check_accumulation():
    adamw = ["--optimizer=adamw", "--lr=0.05", "--epsilon=0.01", "--clip-norm=0.2"]
    for batch in 3, 2:
        flags = ["--loss=softmax-ce", *adamw, "--accumulate=2"]
        compile_model("tagger", f"cycles{batch}", batch, *TARGET, *flags)
    run(2, "cycles3", *TRAIN, *LOSSES)
    require_weights("accumulated")
    require_losses("accumulated", every=2)
    # The checkpoint stands within a cycle.
    run(3, "cycles2", *TRAIN, "--steps=3")
    run(2, "cycles3", *TRAIN, "--load-weights=trained", "--steps=1")
    require_weights("accumulated")


def check_entries():
    compile_model("tagger", "entries", "3,1", *TARGET, *CLIPPED, "--with-eval")
    held_out, scoring = DATA / "held_out.safetensors", "--metric=accuracy"
    whole = f"--inputs={DATA / 'data.safetensors'}"
    done = run(2, "entries", whole, "--save-weights=trained", f"--validate={held_out}", scoring)
    require_weights("entries")
    [scores] = re.findall(r"validation .* loss (\S+) +accuracy (\S+)", done.stdout)
    for printed, expected in zip(scores, EXPECTED["entries/scores"].values, strict=True):
        assert math.isclose(float(printed), expected, abs_tol=1e-4), scores

    gathering = ["--eval", "--load-weights=trained", "--collect=logits", "--outputs=outputs"]
    run(3, "entries", f"--inputs={held_out}", *gathering)
    logits = {"logits": EXPECTED["entries/logits"]}
    tensors.require_within(1e-5, tensors.load("outputs"), logits, "collected logits")


def check_reshuffled_epoch():
    """Batches that were shuffled by length cannot go on with another size."""
    trimmed = ["by2", *TRAIN, "--trim=ids", "--shuffle"]
    run(2, *trimmed, "--steps=3")
    assert "the epoch repeats 12 rows" in run(3, *trimmed, "--load-weights=trained").stderr


def check_gradients():
    compile_model("tagger", "squares", 2, *TARGET, "--loss=mse")
    zeros = Tensor("F32", [6, 4, 7], [0] * 168)
    tensors.save("six", tensors.rows(ROWS, 0, 6) | {"labels": zeros})
    run(3, "squares", "--inputs=six", "--outputs=outputs")
    expected = tensors.under("squares/", EXPECTED)
    tensors.require_within(1e-5, tensors.load("outputs"), expected, "gradients")


def check_batch_norm():
    compile_model("norm", "norm", 3, *TARGET, "--loss=softmax-ce", "--optimizer=sgd", "--lr=0.5")
    ids = tensors.rows(ROWS, 0, 18)["ids"]
    tensors.save("copies", {"ids": ids, "labels": ids})
    run(2, "norm", "--inputs=copies", "--save-weights=trained", *LOSSES)
    require_weights("norm")
    require_losses("norm")


def check_dropout():
    Path("dropout.ir").write_text("""graph @g(%x: f32[1,256], %w: weight f32[256]) {
      %p = Mul(%x, %w) %y, %mask = Dropout(%p) {keep_prob = 0.5} return %y }""")
    gradfuse("compile", "dropout.ir", "-o", "dropout", "--data-parallel", "--loss=output", *TARGET)
    tensors.save("ones", {"x": Tensor("F32", [6, 256], [1] * 1536)})
    tensors.save("w", {"w": Tensor("F32", [256], [1] * 256)})
    run(3, "dropout", "--inputs=ones", "--load-weights=w", "--collect=y", "--outputs=outputs")
    values = tensors.load("outputs")["y"].values
    masks = [values[start : start + 256] for start in range(0, 1536, 256)]
    for at, mask in enumerate(masks):
        for other in masks[:at]:
            assert 96 < sum(a == b for a, b in zip(mask, other, strict=True)) < 160


if __name__ == "__main__":
    with scratch_folder():
        check_clipping_and_ignored_labels()
        check_one_rank()
        check_resuming()
        check_first_weights()
        check_own_loss()
        check_penalty()
        check_accumulation()
        check_entries()
        check_reshuffled_epoch()
        check_gradients()
        check_batch_norm()
        check_dropout()
