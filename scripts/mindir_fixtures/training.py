"""Whole training steps, which hold MindSpore's own gradient and optimizer ops."""

# ruff: noqa: B905 (MindSpore 2.0 needs Python 3.9, whose zip has no `strict`)

from __future__ import annotations

import mindspore as ms
from mindspore import Tensor, nn, ops

from .case import Case, floats, integers


class Optimizers(nn.Cell):
    """Each optimizer updates a weight of its own."""

    def __init__(self) -> None:
        super().__init__()
        makers = [
            lambda w: nn.SGD(w, 0.1, 0.9, 0.1, 0.01),
            lambda w: nn.SGD(w, 0.1, 0.9, nesterov=True),
            lambda w: nn.Momentum(w, 0.1, 0.9, 0.01),
            lambda w: nn.Adam(w, 0.1, eps=0.01),
            lambda w: nn.Adam(w, [0.1, 0.2, 0.05, 0.1], use_nesterov=True),
            lambda w: nn.AdamWeightDecay(w, 0.1, weight_decay=0.1),
            lambda w: nn.Adagrad(w, learning_rate=0.1),
            lambda w: nn.Adadelta(w),
            lambda w: nn.AdaMax(w, 0.1),
            lambda w: nn.RMSProp(w, momentum=0.5, epsilon=0.01),
            lambda w: nn.RMSProp(w, centered=True, epsilon=0.01),
            lambda w: nn.FTRL(w, learning_rate=0.1, l2=0.1),
        ]
        weights = [ms.Parameter(floats(2, 3), f"weight{index}") for index in range(len(makers))]
        self.weights = ms.ParameterTuple(weights)
        optimizers = [make([weight]) for make, weight in zip(makers, weights)]
        for index, optimizer in enumerate(optimizers):
            for state in optimizer.get_parameters():
                if not state.name.startswith("weight"):
                    state.name = f"optimizer{index}.{state.name}"
        self.optimizers = nn.CellList(optimizers, auto_prefix=False)

    def construct(self, x: Tensor) -> Tensor:
        before = self.weights[0] * 2
        for index in range(len(self.weights)):
            self.optimizers[index]((self.weights[index] * x + 1,))
        return before + self.weights[0]


def optimizers() -> Case:
    return Case(Optimizers(), [floats(2, 3)], steps=3)


def step_of(layers: list[nn.Cell], x: Tensor) -> Case:
    net = nn.SequentialCell(layers)
    loss = nn.WithLossCell(net, nn.SoftmaxCrossEntropyWithLogits(True, "mean"))
    step = nn.TrainOneStepCell(loss, nn.Momentum(net.trainable_params(), 0.1, 0.9))
    return Case(step.set_train(), [x, integers(3, x.shape[0])], steps=3)


def cnn_step() -> Case:
    layers = [nn.Conv2d(2, 3, 3, 2), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2, 1)]
    layers += [nn.Conv2d(3, 2, 2, has_bias=True), nn.ReLU6(), nn.AvgPool2d(2, 1), nn.Flatten()]
    return step_of([*layers, nn.Dense(8, 3)], floats(4, 2, 8, 8))


class FirstToken(nn.Cell):
    def construct(self, x: Tensor) -> Tensor:
        return ops.matmul(ops.softmax(ops.matmul(x, x.swapaxes(1, 2))), x)[:, 0]


def encoder_step() -> Case:
    layers = [nn.Embedding(9, 4), nn.LayerNorm((4,)), nn.Dense(4, 4), nn.GELU(), FirstToken()]
    layers += [nn.Tanh(), nn.Dense(4, 4), nn.Sigmoid(), nn.Dense(4, 3), nn.LogSoftmax()]
    return step_of(layers, integers(9, 4, 3))


def regression_step(layers: list[nn.Cell], loss: nn.Cell, x: Tensor, y: Tensor) -> Case:
    net = nn.SequentialCell(layers)
    optimizer = nn.AdaFactor(net.trainable_params(), 0.1, beta1=0.5, relative_step=False)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer)
    return Case(step.set_train(), [x, ops.sigmoid(y)], steps=3)


class Sequence(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(3, 2)

    def construct(self, x: Tensor) -> Tensor:
        return self.lstm(x)[0]


def lstm_step() -> Case:
    layers = [nn.Dense(2, 3), nn.FastGelu(), Sequence()]
    return regression_step(layers, nn.BCEWithLogitsLoss(), floats(3, 2, 2), floats(3, 2, 2))


def decoder_step() -> Case:
    layers = [nn.Conv2d(2, 4, 2), nn.GroupNorm(2, 4), nn.PReLU(4), nn.ReplicationPad2d(1)]
    layers += [nn.Upsample((7, 8), mode="bilinear"), nn.MaxPool2d(3, 2, "pad", 1)]
    layers += [nn.AvgPool2d(2, 1, "pad", 1), nn.AdaptiveAvgPool2d((2, 3))]
    loss = nn.SmoothL1Loss(0.5, "mean")
    return regression_step(layers, loss, floats(2, 2, 3, 3), floats(2, 4, 2, 3))


class Counter(nn.Cell):
    """Reads a weight between writes, and writes it in one arm of a branch."""

    def __init__(self) -> None:
        super().__init__()
        self.total = ms.Parameter(floats(3))

    def construct(self, x: Tensor) -> tuple[Tensor, ...]:
        first = self.total * 1
        ops.assign_add(self.total, x)
        second = self.total * 1
        if self.total.sum() > 4:
            ops.assign(self.total, x * 0.25)
        ops.assign_sub(self.total, first * 0.1)
        return first, second, self.total + 0


def assignments() -> Case:
    return Case(Counter(), [floats(3).abs() + 0.5], steps=3)


CASES = [optimizers, cnn_step, encoder_step, lstm_step, decoder_step, assignments]
