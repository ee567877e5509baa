"""Runs the gradfuse that is on the PATH, with files in the current folder."""

import os
import subprocess

import tensors


def work_in(folder):
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)


def execute(*command, status=0, **settings):
    """Require that exit status, and return the process with all that it printed."""
    done = subprocess.run(command, capture_output=True, **{"text": True} | settings)
    assert done.returncode == status, f"{command} exits with {done.returncode}:\n{done.stderr}"
    return done


def gradfuse(*words, **settings):
    return execute("gradfuse", *words, **settings)


def run(program, given, *flags):
    """The values of the outputs of a model or a folder, by name."""
    tensors.save("in.safetensors", given)
    gradfuse("run", program, "--inputs=in.safetensors", "--outputs=out.safetensors", *flags)
    return {name: one.values for name, one in tensors.load("out.safetensors").items()}
