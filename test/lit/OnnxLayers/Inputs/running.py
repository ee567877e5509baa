"""Runs gradfuse on models in the current folder."""

import subprocess

import tensors


def gradfuse(*words):
    subprocess.run(["gradfuse", *words], check=True)


def run(program, given, *flags):
    """The values of the outputs of a model or a folder, by name."""
    tensors.save("in.safetensors", given)
    gradfuse("run", program, "--inputs=in.safetensors", "--outputs=out.safetensors", *flags)
    return {name: one.values for name, one in tensors.load("out.safetensors").items()}
