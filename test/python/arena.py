"""Checks the memory plan of a kernel graph that has no If or While, from its JSON alone."""

import json
import sys

ALIGNMENT = {"ascend": (512, 32), "gpu": (256, 0), "cpu": (64, 0)}


def lifetimes(graph):
    """Map each temp that owns a buffer to the first and last step that needs the buffer."""
    shared = {pair["output"]: pair["origin"] for pair in graph["ref_pairs"]}
    shared |= {t["name"]: t["view_of"] for t in graph["tensors"] if "view_of" in t}
    owners = {t["name"] for t in graph["tensors"] if t["role"] == "temp"} - shared.keys()
    steps = [kernel["inputs"] + kernel["outputs"] for kernel in graph["kernels"]]
    steps.append([output["tensor"] for output in graph["outputs"]])
    spans = {}
    for step, names in enumerate(steps):
        for name in names:
            while name in shared:
                name = shared[name]
            if name in owners:
                spans[name] = (spans.get(name, (step,))[0], step)
    return spans, len(steps)


def check(graph):
    alignment, spare = ALIGNMENT[graph["target"]]
    tensors = {t["name"]: t for t in graph["tensors"]}
    spans, steps = lifetimes(graph)
    peak = 0
    for step in range(steps):
        live = [tensors[name] for name, (first, last) in spans.items() if first <= step <= last]
        end = total = 0
        for tensor in sorted((t for t in live if t["bytes"]), key=lambda t: t["offset"]):
            assert tensor["offset"] % alignment == 0, f"{tensor['name']} is not aligned"
            assert tensor["offset"] >= end, f"{tensor['name']} overlaps a live temp"
            size = -(-(tensor["bytes"] + spare) // alignment) * alignment
            end, total = tensor["offset"] + size, total + size
        assert end <= graph["arena_bytes"], "a temp leaves the arena"
        peak = max(peak, total)
    assert graph["arena_bytes"] <= 1.05 * peak, f"arena {graph['arena_bytes']}, live {peak}"


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        check(json.load(file))
