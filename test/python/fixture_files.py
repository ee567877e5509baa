"""What the tests must know of three folders of testdata, beyond the names of their files."""

import tensors


def fine_tuning_inputs(folder, run):
    """The data set of one of the runs in testdata/fine_tuning/runs.json."""
    stored = tensors.load(folder / "data.safetensors")
    inputs = {"ids": stored["ids"], "mask": stored["mask"]}
    if run["target"]:
        name, source = run["target"]
        inputs[name] = stored[source]
    return inputs


def fine_tuning_head(folder, run):
    """The weights that the run's new head starts from, if it has one."""
    return tensors.load(folder / "head.safetensors") if "--new-head" in run["flags"] else {}


LORA_TRAINING = ["--loss=mse", "--optimizer=momentum", "--lr=0.1"]


def lora_flags(case):
    """The adapters that PEFT trained for that case of testdata/lora."""
    globs = ["blocks.?", "twice.weight", "pool*", "head"] if case == "layers" else ["*"]
    return ["--lora-rank=2", "--lora-alpha=3", *(f"--lora={glob}" for glob in globs)]


def lora_tolerance(case):
    """Two models round their activations to 16 bits. Each gets four times its unit roundoff."""
    return {"half": 4 * 2**-11, "bfloat16": 4 * 2**-8}.get(case, 1e-5)


def torch_ops(model):
    """The inputs of a model in testdata/torch/ops, and PyTorch's results."""
    stored = tensors.load(model.with_name(model.name.split(".")[0] + ".safetensors"))
    inputs = {name: x for name, x in stored.items() if "/" not in name}
    return inputs, tensors.under("expected/", stored)
