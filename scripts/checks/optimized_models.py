#!/usr/bin/env python3
"""Check gradfuse on the files that onnxruntime's optimizers and quantizers write.

usage: optimized_models.py GRADFUSE WORK_DIR
needs: torch, transformers, onnx, onnx_ir, onnxruntime, safetensors

Each file must give onnxruntime's output, and so must the model that --save-model writes, which
onnx.checker must accept. A float file must train every parameter, with PyTorch's gradient where
the name has survived. A quantized file must train nothing that the quantizer added.
"""

import json
import logging
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import torch
import transformers as hf
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.optimizer import optimize_model
from safetensors.numpy import load_file, save_file
from torch import Tensor, nn
from verdicts import first_error

TOLERANCE = 1e-5
Arrays = dict[str, Any]


class OnTokens(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model(input_ids=ids, attention_mask=mask)[0]


def networks() -> Iterator[tuple[str, nn.Module, dict[str, Tensor]]]:
    tokens = {
        "ids": torch.randint(2, 99, (2, 8)),
        "mask": torch.tensor([[1] * 8, [1] * 5 + [0] * 3]),
    }
    sizes: dict[str, Any] = {
        "vocab_size": 99,
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 16,
        "attn_implementation": "eager",
        "use_cache": False,
    }
    config = hf.BertConfig(intermediate_size=64, **sizes)
    yield "bert", OnTokens(hf.BertModel(config, add_pooling_layer=False)), tokens
    yield "gpt2", OnTokens(hf.GPT2Model(hf.GPT2Config(**sizes))), tokens
    layers = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 1), nn.SiLU()]
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 8), nn.LeakyReLU(0.1)]
    yield "conv", nn.Sequential(*layers), {"x": torch.randn(2, 3, 10, 10)}


class OneBatch(quantization.CalibrationDataReader):
    def __init__(self, feed: Arrays) -> None:
        self.batches = iter([feed])

    def get_next(self) -> Arrays | None:
        return next(self.batches, None)


def session(path: Path, optimized: Path | None = None) -> ort.InferenceSession:
    options, levels = ort.SessionOptions(), ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_DISABLE_ALL
    if optimized:
        options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(optimized)
    return ort.InferenceSession(path, options)


def write_variants(name: str, plain: Path, feed: Arrays) -> None:
    """The names of quantized files start with `q`."""
    folder = plain.parent
    ops = None if name == "conv" else ["MatMul", "Gemm", "Gather"]
    for form in quantization.QuantFormat:
        path = folder / f"{form.name.lower()}.onnx"
        quantization.quantize_static(
            plain,
            path,
            OneBatch(feed),
            form,
            ops,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    quantization.quantize_dynamic(
        plain,
        folder / "qdynamic.onnx",
        per_channel=name != "conv",
        weight_type=quantization.QuantType.QUInt8,
    )
    if name != "conv":
        optimize_model(str(plain), name, 2, 32, opt_level=0).save_model_to_file(
            str(folder / "fused.onnx")
        )
    if name == "bert":
        guess = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantization.quantize_dynamic(
            folder / "fused.onnx",
            folder / "qfused.onnx",
            weight_type=quantization.QuantType.QUInt8,
            extra_options=guess,
        )
        for form in quantization.QuantFormat:
            quantizer = MatMulNBitsQuantizer(onnx.load(plain), block_size=16, quant_format=form)
            quantizer.process()
            quantizer.model.save_model_to_file(str(folder / f"q4_{form.name.lower()}.onnx"))
    for stem in plain.stem, "qdq", "qdynamic":
        session(folder / f"{stem}.onnx", folder / f"{stem}_optimized.onnx")


def error(got: Any, want: Any) -> float:
    return float(np.abs(got - want).max() / max(np.abs(want).max(), 1))


def check(gradfuse: str, path: Path, feed: Arrays, sens: Any, gradients: Arrays) -> list[str]:
    """Returns the faults."""
    reference = session(path)
    feed = {
        i.name: feed[i.name].astype(np.int32) if "int32" in i.type else feed[i.name]
        for i in reference.get_inputs()
    }
    folder, given, result, saved = (path.with_suffix(s) for s in (".out", ".in", ".y", ".saved"))
    save_file(feed | {"y.sens": sens}, given)
    shapes = [f"--input-shape={k}:{list(v.shape)}" for k, v in feed.items()]
    if message := first_error(
        gradfuse,
        ["compile", path, "-o", folder, "--target=gpu", "--grad=all", *shapes],
        ["run", folder, "--inputs", given, "--outputs", result, "--save-model", saved],
    ):
        return [message]
    onnx.checker.check_model(saved.read_bytes())
    got, want = load_file(result), reference.run(None, feed)[0]
    errors = {"y": error(got["y"], want), "saved": error(session(saved).run(None, feed)[0], want)}
    variables = set(json.loads((folder / "report.json").read_text())["variables"]) - set(feed)
    if path.stem.startswith("q"):
        faults = [f"{name} is trained" for name in variables - set(gradients) if "scale" in name]
    else:
        errors |= {k: error(got[f"{k}.grad"], gradients[k]) for k in variables & set(gradients)}
        missing = sum(g.size for g in gradients.values()) - sum(
            got[f"{k}.grad"].size for k in variables
        )
        faults = [f"{missing} elements are not trained"] if missing else []
    return faults + [f"{k} is off by {e:.1e}" for k, e in errors.items() if not e < TOLERANCE]


def main(gradfuse: str, work: Path) -> int:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.manual_seed(0)
    verdicts = []
    for name, net, inputs in networks():
        for parameter in net.eval().parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
        y = net(*inputs.values())
        sens = torch.randn_like(y)
        y.backward(sens)
        gradients = {k: p.grad.numpy() for k, p in net.named_parameters() if p.grad is not None}
        plain, feed = work / name / "plain.onnx", {k: x.numpy() for k, x in inputs.items()}
        plain.parent.mkdir(parents=True, exist_ok=True)
        axes = {k: {0: "batch", 1: "sequence"} for k in inputs if name != "conv"}
        torch.onnx.export(
            net,
            tuple(inputs.values()),
            plain,
            input_names=list(inputs),
            output_names=["y"],
            dynamo=False,
            opset_version=17,
            dynamic_axes=axes,
        )
        write_variants(name, plain, feed)
        for path in sorted(plain.parent.glob("*.onnx")):
            verdicts.append("; ".join(check(gradfuse, path, feed, sens.numpy(), gradients)))
            print(f"{name}/{path.name}: {verdicts[-1] or 'ok'}", flush=True)
    print(f"onnxruntime {ort.__version__}: {verdicts.count('')} of {len(verdicts)} files pass")
    return 1 if any(verdicts) else 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
