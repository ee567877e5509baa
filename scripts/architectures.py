"""The networks that make_cases.py exports and benchmark_torch.py times.

Each import stands where it is needed, so that it adds to no other network's memory.
"""

from torch import nn


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(20, 48), nn.ReLU(), nn.Linear(48, 33), nn.Tanh(), nn.Linear(33, 10)
    )


def lenet() -> nn.Module:
    features = [nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
    features += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    head = [nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)]
    return nn.Sequential(*features, *head)


def resnet() -> nn.Module:
    from transformers import ResNetConfig, ResNetForImageClassification

    sizes = {"embedding_size": 16, "hidden_sizes": [32, 40, 64, 96], "depths": [2, 1, 2, 1]}
    return ResNetForImageClassification(ResNetConfig(num_labels=10, **sizes))


def resnet50() -> nn.Module:
    import torchvision

    return torchvision.models.resnet50()


def bert_base(**sizes: float) -> nn.Module:
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, **sizes)
    return BertForSequenceClassification(config)


def bert() -> nn.Module:
    return bert_base(
        vocab_size=200,
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=112,
        max_position_embeddings=32,
        num_labels=3,
        initializer_range=0.15,
    )
