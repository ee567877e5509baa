#!/usr/bin/env python3
"""Compare gradfuse's gradients with PyTorch's on stock ONNX exports.

usage: exports.py GRADFUSE WORK_DIR [GLOB...] [--COMPILE_FLAG...]
needs: torch, torchvision, transformers, onnx, onnxscript, safetensors

Each architecture is built small, with random weights, and exported with default settings by both
of PyTorch's exporters, as NAME.script and NAME.dynamo. `minilm.download` is the published ONNX file
of all-MiniLM-L6-v2. WORK_DIR keeps the exports and PyTorch's float64 results between runs.

Every output and gradient must be within 1e-3 (relative L2), and every initializer that is one of
PyTorch's parameters must be trained by default.
"""

import copy
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision.models as vision
import transformers as hf
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from verdicts import Verdict, check_exports, first_error

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "fixtures"))
from exporting import FirstOutput, Tensors, padded_mask, write_tensors  # noqa: E402

Example = tuple[nn.Module, Tensors]

TEXT: dict[str, Any] = dict(
    vocab_size=60, hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=4,
    max_position_embeddings=32, initializer_range=0.15, use_cache=False, pad_token_id=0,
)  # fmt: skip


def by_keyword(model: nn.Module, **inputs: torch.Tensor) -> Example:
    return FirstOutput(model, *inputs), inputs


def tokens() -> torch.Tensor:
    return torch.randint(3, 60, (2, 10))  # PyTorch gives the padding ids no gradient


def on_text(model: nn.Module, **more: torch.Tensor) -> Example:
    return by_keyword(model, input_ids=tokens(), attention_mask=padded_mask(2, 10), **more)


def on_random(model: nn.Module, *shape: int) -> Example:
    return model, {"x": torch.randn(shape)}


def t5() -> Example:
    config = hf.T5Config(vocab_size=60, d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4)
    config.use_cache = False
    return on_text(hf.T5Model(config), decoder_input_ids=tokens())


def whisper() -> Example:
    sizes: dict[str, Any] = dict(
        vocab_size=60, num_mel_bins=8, d_model=32, encoder_layers=1, decoder_layers=1,
        encoder_attention_heads=2, decoder_attention_heads=2, encoder_ffn_dim=48,
        decoder_ffn_dim=48, max_source_positions=12, max_target_positions=16, init_std=0.15,
        pad_token_id=0, bos_token_id=1, eos_token_id=1, decoder_start_token_id=1, use_cache=False,
    )  # fmt: skip
    model = hf.WhisperModel(hf.WhisperConfig(**sizes))
    return by_keyword(model, input_features=torch.randn(2, 8, 24), decoder_input_ids=tokens())


def wav2vec2() -> Example:
    sizes: dict[str, Any] = dict(
        TEXT, conv_dim=(8, 8), conv_stride=(5, 2), conv_kernel=(10, 3), num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
    )  # fmt: skip
    return by_keyword(
        hf.Wav2Vec2Model(hf.Wav2Vec2Config(**sizes)), input_values=torch.randn(2, 200)
    )


def swin() -> Example:
    return on_random(vision.SwinTransformer([2, 2], 8, [2, 2], [2, 2], [2, 2]), 2, 3, 16, 16)


def convnext() -> Example:
    blocks = [vision.convnext.CNBlockConfig(8, 16, 1), vision.convnext.CNBlockConfig(16, None, 2)]
    return on_random(vision.ConvNeXt(blocks, layer_scale=0.5, num_classes=5), 2, 3, 32, 32)


def efficientnet() -> Example:
    block = vision.efficientnet.MBConvConfig
    blocks = [block(1, 3, 1, 8, 8, 1), block(4, 5, 2, 8, 16, 2)]
    return on_random(vision.EfficientNet(blocks, 0.2, num_classes=5), 2, 3, 32, 32)


def shufflenet() -> Example:
    return on_random(vision.ShuffleNetV2([2, 1, 1], [8, 16, 24, 32, 40], 5), 2, 3, 64, 64)


def segformer() -> Example:
    sizes: dict[str, Any] = dict(
        num_encoder_blocks=2, depths=[1, 1], sr_ratios=[2, 1], hidden_sizes=[8, 16],
        patch_sizes=[7, 3], strides=[4, 2], num_attention_heads=[1, 2], mlp_ratios=[2, 2],
        decoder_hidden_size=12, initializer_range=0.15,
    )  # fmt: skip
    model = hf.SegformerForSemanticSegmentation(hf.SegformerConfig(**sizes))
    return by_keyword(model, pixel_values=torch.randn(2, 3, 32, 32))


def transformer() -> Example:
    layer = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True, norm_first=True)
    return on_random(nn.TransformerEncoder(layer, 2, enable_nested_tensor=False), 2, 7, 16)


def volume() -> Example:
    layers = [
        nn.Conv3d(2, 4, 3, padding=1, padding_mode="circular"), nn.InstanceNorm3d(4, affine=True),
        nn.ELU(), nn.MaxPool3d(2, ceil_mode=True), nn.ConvTranspose3d(4, 4, 2, 2, groups=2),
        nn.GroupNorm(2, 4), nn.Hardswish(), nn.AvgPool3d(3, 2, 1), nn.Flatten(3),
        nn.PixelShuffle(2), nn.Mish(), nn.Flatten(2), nn.ConvTranspose1d(1, 3, 3, 2), nn.PReLU(3),
        nn.LPPool1d(2, 3),
    ]  # fmt: skip
    return on_random(nn.Sequential(*layers), 2, 2, 5, 6, 7)


ARCHITECTURES: dict[str, Callable[[], Example]] = {
    "llama": lambda: on_text(hf.LlamaForCausalLM(hf.LlamaConfig(**TEXT, num_key_value_heads=2))),
    "neox": lambda: on_text(hf.GPTNeoXModel(hf.GPTNeoXConfig(**TEXT))),
    "roberta": lambda: on_text(hf.RobertaModel(hf.RobertaConfig(**TEXT))),
    "deberta": lambda: on_text(
        hf.DebertaV2Model(
            hf.DebertaV2Config(**TEXT, relative_attention=True, pos_att_type=["c2p", "p2c"])
        )
    ),
    "gru": lambda: on_random(FirstOutput(nn.GRU(6, 8, 2, bidirectional=True)), 5, 2, 6),
    **{build.__name__: build for build in [t5, whisper, wav2vec2, swin, convnext, efficientnet]},
    **{build.__name__: build for build in [shufflenet, segformer, transformer, volume]},
}


def export(name: str, exporter: str, path: Path) -> Example:
    model, inputs = ARCHITECTURES[name]()
    with torch.no_grad():  # equal parameters could not be told apart
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    torch.onnx.export(
        copy.deepcopy(model.eval()), tuple(inputs.values()), str(path), input_names=list(inputs),
        dynamo=exporter == "dynamo", verbose=False,
    )  # fmt: skip
    return model, inputs


def download_minilm(path: Path) -> Example:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    model = hf.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return on_text(model.eval(), token_type_ids=torch.randint(0, 2, (2, 10)))


def make_case(folder: Path) -> None:
    torch.manual_seed(0)
    name, source = folder.name.split(".")
    path = folder / "model.onnx"
    model, inputs = download_minilm(path) if source == "download" else export(name, source, path)
    write_tensors(folder, model, inputs)


def rms(tensor: torch.Tensor) -> float:
    return float(tensor.double().square().mean().sqrt())


def check_case(gradfuse: str, folder: Path, flags: list[str]) -> Verdict:
    given, result = folder / "inputs.safetensors", folder / "result.safetensors"
    shapes = [
        f"--input-shape={name}:{'x'.join(map(str, tensor.shape))}"
        for name, tensor in load_file(given).items()
        if not name.endswith(".sens")
    ]
    flags = ["--grad=all", "--precision=fp32", *shapes, *flags]
    if message := first_error(
        gradfuse,
        ["compile", folder / "model.onnx", "-o", folder / "out", *flags],
        ["run", folder / "out", "--inputs", given, "--outputs", result],
    ):
        return False, message

    actual, expected = load_file(result), load_file(folder / "expected.safetensors")
    if missing := sorted(expected.keys() - actual.keys()):
        return False, f"missing {missing}"
    # Some gradients are zero but for rounding.
    floor = 0.01 * float(torch.tensor([rms(v) for v in expected.values()]).median())
    errors = {k: rms(actual[k] - v) / max(rms(v), floor) for k, v in expected.items()}
    if wrong := {k: f"{error:.1e}" for k, error in errors.items() if not error <= 1e-3}:
        return False, f"{len(wrong)} of {len(errors)} differ: {list(wrong.items())[:4]}"
    unmatched = len(actual) - len(expected)
    return True, f"{len(errors)} tensors within {max(errors.values()):.1e}, {unmatched} unmatched"


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    cases = [f"{name}.{exporter}" for name in ARCHITECTURES for exporter in ("script", "dynamo")]
    sys.exit(check_exports(["minilm.download", *cases], make_case, check_case, sys.argv[1:]))
