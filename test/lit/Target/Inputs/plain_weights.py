"""Five momentum steps with plain weights on ascend must give the weights of the cpu target.

usage: plain_weights.py SCRATCH CASES NAME...
"""

import statistics
import sys
from pathlib import Path

import tensors
from cases import call, compile_case


def train(scratch, case, *flags):
    out, saved = scratch / "out", scratch / "saved.safetensors"
    graph = compile_case("gradfuse", case, out, "--optimizer=momentum", "--dump-ir=none", *flags)
    files = ["--inputs", case / "inputs.safetensors", "--outputs", scratch / "y.safetensors"]
    call("gradfuse", "run", out, *files, "--steps=5", "--engine=reference", "--save-weights", saved)
    return graph, tensors.load(saved)


def check(scratch, case):
    flags = ["--lr=1e-6", "--precision=fp32"]
    _, expected = train(scratch, case, *flags, "--target=cpu")
    # The momentum buffers are compared too: they hold the gradients, which a small step would hide.
    floor = 0.01 * statistics.median(tensors.rms(tensor.values) for tensor in expected.values())
    for layout in ["global", "greedy"]:
        graph, found = train(scratch, case, *flags, "--weight-layout=plain", f"--layout={layout}")
        for name, tensor in expected.items():
            error = tensors.relative_error(found[name], tensor, floor)
            assert error <= 1e-3, f"{case.name}, {layout}: {name} differs by {error:.2g}"
        stored = [entry for entry in graph["tensors"] if entry["role"] in ("weight", "state")]
        assert all(entry["format"] == "DefaultFormat" for entry in stored)
        converted = {k["outputs"][0] for k in graph["kernels"] if k["op"] == "TransData"}
        assert layout == "global" or any(p["output"] in converted for p in graph["ref_pairs"])


if __name__ == "__main__":
    for case_name in sys.argv[3:]:
        check(Path(sys.argv[1]), Path(sys.argv[2]) / case_name)
