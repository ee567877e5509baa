"""Small versions of the networks that MindSpore's users export."""

from __future__ import annotations

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

from .case import Case, floats, integers


def lenet() -> Case:
    layers = [nn.Conv2d(1, 3, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)]
    layers += [nn.Conv2d(3, 4, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()]
    layers += [nn.Dense(16, 12), nn.ReLU(), nn.Dense(12, 10)]
    return Case(nn.SequentialCell(layers), [floats(2, 1, 20, 20)])


class Residual(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.SequentialCell(
            nn.Conv2d(inputs, outputs, 3, stride),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, pad_mode="pad", padding=1),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride)

    def construct(self, x: Tensor) -> Tensor:
        return ops.relu(self.body(x) + self.shortcut(x))


class ResNet(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        stem = [nn.Conv2d(3, 4, 5, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(3, 2, "same")]
        self.features = nn.SequentialCell([*stem, Residual(4, 4, 1), Residual(4, 6, 2)])
        self.head = nn.Dense(6, 5)

    def construct(self, image: Tensor) -> Tensor:
        return self.head(self.features(image).mean((2, 3)))


def resnet() -> Case:
    return Case(ResNet(), [floats(2, 3, 16, 16)])


def resnet_training() -> Case:
    return Case(ResNet().set_train(), [floats(3, 3, 16, 16)])


class Bert(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(20, 8)
        self.positions = ms.Parameter(floats(1, 10, 8))
        self.norms = nn.CellList([nn.LayerNorm((8,), epsilon=1e-5) for _ in range(3)])
        self.qkv, self.mix = nn.Dense(8, 24), nn.Dense(8, 8)
        self.ffn = nn.SequentialCell(nn.Dense(8, 16), nn.GELU(), nn.Dense(16, 8), nn.Dropout(p=0.1))
        self.pooler = nn.Dense(8, 8, activation="tanh")

    def construct(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        batch, length = ids.shape
        x = self.norms[0](self.words(ids) + self.positions[:, :length])
        heads = self.qkv(x).view(batch, length, 3, 2, 4).transpose(2, 0, 3, 1, 4)
        scores = ops.BatchMatMul(transpose_b=True)(heads[0], heads[1]) / 2
        scores += (1.0 - mask.astype(ms.float32))[:, None, None, :] * -10000.0
        context = ops.matmul(ops.softmax(scores), heads[2]).transpose(0, 2, 1, 3)
        x = self.norms[1](x + self.mix(context.reshape(batch, length, 8)))
        x = self.norms[2](x + self.ffn(x))
        return x, self.pooler(x[:, 0])


def bert() -> Case:
    mask = Tensor(np.array([[1] * 6, [1] * 4 + [0] * 2], np.int32))
    return Case(Bert(), [integers(20, 2, 6), mask])


def bert_dynamic() -> Case:
    case = bert()
    case.open_dims = [(0, 1), (0, 1)]
    return case


class Transformer(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.model = nn.Transformer(8, 2, 1, 1, 12, activation="gelu", batch_first=True)

    def construct(self, source: Tensor, target: Tensor, padding: Tensor) -> Tensor:
        causal = ops.triu(ops.ones((3, 3), ms.float32), 1) * -1e4
        return self.model(source, target, tgt_mask=causal, src_key_padding_mask=padding)


def transformer() -> Case:
    padding = Tensor(np.array([[False] * 4, [False] * 3 + [True]]))
    return Case(Transformer(), [floats(2, 4, 8), floats(2, 3, 8), padding])


class WideAndDeep(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.wide = nn.EmbeddingLookup(30, 1, target="DEVICE", sparse=False)
        self.deep = nn.EmbeddingLookup(30, 4, target="DEVICE", sparse=False, max_norm=1.0)
        self.one_hot = nn.Embedding(30, 4, use_one_hot=True)
        self.tower = nn.SequentialCell(nn.Dense(20, 8, activation="relu"), nn.Dense(8, 1))

    def construct(self, ids: Tensor, values: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        mask = values.expand_dims(2)
        deep = (self.deep(ids) + self.one_hot(ids)) * mask
        pairs = ops.square(deep.sum(1)) - ops.square(deep).sum(1)
        logit = (self.wide(ids) * mask).sum(1) + self.tower(deep.reshape(-1, 20))
        logit += 0.5 * pairs.sum(1, keepdims=True)
        return ops.sigmoid(logit), ops.SigmoidCrossEntropyWithLogits()(logit, label).mean()


def wide_and_deep() -> Case:
    return Case(WideAndDeep(), [integers(30, 4, 5), floats(4, 5), floats(4, 1) * 0.1 + 0.5])


class Lstm(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.stacked = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)
        self.plain = nn.LSTM(3, 2, has_bias=False)
        self.cell = nn.LSTMCell(3, 3)

    def construct(self, x: Tensor) -> tuple[Tensor, ...]:
        y, (h, c) = self.stacked(x)
        return y, h, c, self.plain(x)[0], self.cell(x[0], (x[1], x[1]))[0]


def lstm() -> Case:
    return Case(Lstm(), [floats(2, 4, 3)])


class Recurrent(nn.Cell):
    """MindSpore writes these layers as loops over time."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(3, 4, bidirectional=True)
        self.rnn = nn.RNN(3, 2, batch_first=True)

    def construct(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        return self.gru(x, None, lengths) + self.rnn(x)


def gru() -> Case:
    return Case(Recurrent(), [floats(3, 2, 3), Tensor(np.array([3, 2], np.int32))])


class Branches(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Dense(3, 3), nn.Dense(3, 3)

    def construct(self, x: Tensor) -> Tensor:
        count = ops.zeros((), ms.int32)
        while count < 3:
            x = self.first(x) if x.sum() > 0 else ops.tanh(self.second(x)) + 1
            count += 1
        if x.max() > 100:
            return x
        return x * self.first.bias


def control_flow() -> Case:
    return Case(Branches(), [floats(2, 3)])


CASES = [
    lenet, resnet, resnet_training, bert, bert_dynamic, transformer, wide_and_deep, lstm, gru,
    control_flow,
]  # fmt: skip
