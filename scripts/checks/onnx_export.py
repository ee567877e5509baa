#!/usr/bin/env python3
"""Give the files of --emit-onnx to onnx.checker and onnxruntime, and compare with PyTorch.

usage: onnx_export.py GRADFUSE [GROUP...]        needs onnx, onnxruntime and numpy

The groups are those of test/models/check_onnx_export.py, and by default all run.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

TESTS = Path(__file__).resolve().parents[2] / "test"
sys.path += [str(TESTS / "python"), str(TESTS / "models")]

from check_onnx_export import GROUPS, RoundTrip, check_groups  # noqa: E402
from tensors import CODES, Tensor  # noqa: E402

DTYPES = {np.dtype(code): name for name, code in CODES.items()}


class InOnnxRuntime(RoundTrip):
    def emit(self, model: Path | str, *flags: str) -> None:
        super().emit(model, *flags)
        onnx.checker.check_model(self.file, full_check=True)
        self.session = onnxruntime.InferenceSession(self.file, providers=["CPUExecutionProvider"])

    def run(self, inputs: dict[str, Any]) -> dict[str, Any]:
        feed = {n: np.array(x.values, CODES[x.dtype]).reshape(x.shape) for n, x in inputs.items()}
        results = zip(self.session.get_outputs(), self.session.run(None, feed), strict=True)
        return {
            output.name: Tensor(DTYPES[y.dtype], list(y.shape), y.ravel().tolist())
            for output, y in results
        }


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(3)
    sys.exit(check_groups(InOnnxRuntime, sys.argv[1], sys.argv[2:] or GROUPS) > 0)
