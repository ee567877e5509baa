"""Stock models of torchvision, timm and transformers, each with a small batch of inputs.

gradfuse draws other random numbers than PyTorch, so every kind of dropout is off.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import nn

Task = tuple[Any, dict[str, Any]]


def images(size: int, name: str = "x", batch: int = 4) -> dict[str, Any]:
    return {name: torch.randn(batch, 3, size, size)}


def tokens() -> dict[str, Any]:
    mask = torch.ones(2, 12, dtype=torch.long)
    mask[1, 9:] = 0
    return {"input_ids": torch.randint(3, 90, (2, 12)) * mask, "attention_mask": mask}


def decoder_tokens() -> dict[str, Any]:
    return {"decoder_input_ids": torch.randint(3, 90, (2, 7))}


def inputs_of(config: Any, main_input: str) -> dict[str, Any]:
    if main_input == "pixel_values":
        inputs = images(getattr(config, "image_size", 64), main_input, 2)
    elif main_input == "input_values":
        inputs = {main_input: torch.randn(2, 4000)}
    elif main_input == "input_features":
        inputs = {main_input: torch.randn(2, config.num_mel_bins, 2 * config.max_source_positions)}
    else:
        inputs = tokens()
    return inputs | (decoder_tokens() if config.is_encoder_decoder else {})


def without_randomness(config: Any) -> Any:
    for key, value in config.to_dict().items():
        if "drop" in key and isinstance(value, float):
            setattr(config, key, 0.0)
    config.apply_spec_augment = config.use_cache = False
    return config


def from_torchvision(name: str, size: int = 64, **options: Any) -> Task:
    model = torchvision.models.get_model(name, num_classes=10, **options)
    for layer in model.modules():
        if isinstance(layer, nn.Dropout | torchvision.ops.StochasticDepth):
            layer.p = 0.0
    return model, images(size, next(iter(inspect.signature(model.forward).parameters)))


def from_timm(name: str, size: int = 64, **options: Any) -> Task:
    return timm.create_model(name, **options), images(size)


def from_config(kind: str, head: str = "", **options: Any) -> Task:
    config = without_randomness(transformers.AutoConfig.for_model(kind, **options))
    model = getattr(transformers, f"AutoModel{head}").from_config(config)
    return model, inputs_of(config, model.main_input_name)


def from_hub(name: str, head: str = "") -> Task:
    config = without_randomness(transformers.AutoConfig.from_pretrained(name))
    loader = getattr(transformers, f"AutoModel{head}")
    model = loader.from_pretrained(name, config=config, dtype=torch.float32)
    return model, inputs_of(config, model.main_input_name)


ENCODER: dict[str, Any] = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
TEXT: dict[str, Any] = ENCODER | {"vocab_size": 99}
DECODER: dict[str, Any] = TEXT | {"num_key_value_heads": 2, "head_dim": 8, "pad_token_id": 0}
BOTH: dict[str, Any] = {"d_model": 32, "vocab_size": 99, "pad_token_id": 0} | {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in {"layers": 2, "attention_heads": 4, "ffn_dim": 48}.items()
}
SPEECH: dict[str, Any] = ENCODER | {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16}
CAUSAL, SEQ2SEQ = "ForCausalLM", "ForSeq2SeqLM"

FRESH: dict[str, Callable[[], Task]] = {
    "resnet18": partial(from_torchvision, "resnet18"),
    "mobilenet_v3": partial(from_torchvision, "mobilenet_v3_small"),
    "efficientnet": partial(from_torchvision, "efficientnet_b0"),
    "shufflenet": partial(from_torchvision, "shufflenet_v2_x0_5"),
    "squeezenet": partial(from_torchvision, "squeezenet1_1"),
    "regnet": partial(from_torchvision, "regnet_y_400mf"),
    "swin": partial(from_torchvision, "swin_v2_t"),
    "lraspp": partial(from_torchvision, "lraspp_mobilenet_v3_large", weights_backbone=None),
    "convnext": partial(from_timm, "convnextv2_atto"),
    "deit": partial(from_timm, "deit_tiny_patch16_224", img_size=64, depth=2),
    "eva": partial(from_timm, "eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    "mambaout": partial(from_timm, "test_mambaout"),
    "nfnet": partial(from_timm, "test_nfnet"),
    "poolformer": partial(from_timm, "poolformer_s12"),
    "mobilevit": partial(from_timm, "mobilevit_xxs"),
    "bert": partial(from_config, "bert", "ForMaskedLM", **TEXT),
    "deberta": partial(from_config, "deberta-v2", relative_attention=True, **TEXT),
    "modernbert": partial(from_config, "modernbert", pad_token_id=0, **TEXT),
    "gpt2": partial(from_config, "gpt2", CAUSAL, n_embd=32, n_layer=2, n_head=4, vocab_size=99),
    "llama": partial(from_config, "llama", CAUSAL, **DECODER),
    "gemma2": partial(from_config, "gemma2", CAUSAL, sliding_window=4, **DECODER),
    "qwen3": partial(from_config, "qwen3", CAUSAL, **DECODER),
    "gpt_neox": partial(from_config, "gpt_neox", CAUSAL, **TEXT),
    "bloom": partial(from_config, "bloom", CAUSAL, hidden_size=32, vocab_size=99),
    "t5": partial(from_config, "t5", SEQ2SEQ, d_model=32, d_ff=48, num_layers=2, vocab_size=99),
    "bart": partial(from_config, "bart", SEQ2SEQ, **BOTH),
    "whisper": partial(from_config, "whisper", max_source_positions=20, **BOTH),
    "wav2vec2": partial(from_config, "wav2vec2", "ForCTC", **SPEECH),
    "wavlm": partial(from_config, "wavlm", **SPEECH),
    "segformer": partial(from_config, "segformer", "ForSemanticSegmentation"),
}

PRETRAINED: dict[str, Callable[[], Task]] = {
    "resnet18": partial(from_timm, "resnet18.a1_in1k", pretrained=True),
    "resnet50": partial(from_hub, "microsoft/resnet-50", "ForImageClassification"),
    "dinov2": partial(from_hub, "facebook/dinov2-small"),
    "minilm": partial(from_hub, "sentence-transformers/all-MiniLM-L6-v2"),
    "mpnet": partial(from_hub, "sentence-transformers/all-mpnet-base-v2"),
    "distilbert": partial(from_hub, "distilbert/distilbert-base-uncased", "ForMaskedLM"),
    "roberta": partial(from_hub, "FacebookAI/roberta-base"),
    "distilgpt2": partial(from_hub, "distilbert/distilgpt2", CAUSAL),
    "smollm2": partial(from_hub, "HuggingFaceTB/SmolLM2-135M-Instruct", CAUSAL),
    "t5": partial(from_hub, "google-t5/t5-small", SEQ2SEQ),
    "whisper": partial(from_hub, "openai/whisper-tiny"),
    "wav2vec2": partial(from_hub, "facebook/wav2vec2-base-960h", "ForCTC"),
}

ARCHITECTURES = FRESH | {f"pretrained_{name}": make for name, make in PRETRAINED.items()}
