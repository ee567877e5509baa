"""Nets as MindSpore builds them for a GPU or Ascend. Their twins for a CPU give the results."""

from __future__ import annotations

from collections.abc import Callable
from unittest import mock

from mindspore import Tensor, context, nn, ops

from .case import Case, floats


def built_for(device: str, make: Callable[[], nn.Cell]) -> nn.Cell:
    """A layer asks for the device when it is made, and an export needs no kernels."""
    real = context.get_context

    def setting(name: str) -> object:
        return device if name == "device_target" else real(name)

    with mock.patch.object(context, "get_context", setting):
        return make()


class Recurrent(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.gru = nn.LSTM(3, 2), nn.GRU(3, 16)

    def construct(self, x: Tensor) -> tuple[Tensor, ...]:
        y, (_, c) = self.lstm(x)
        return y, c, self.gru(x)[0]


def recurrent_gpu() -> Case:
    return Case(Recurrent(), [floats(3, 2, 3)], exported=built_for("GPU", Recurrent))


def recurrent_ascend() -> Case:
    return Case(Recurrent(), [floats(3, 2, 3)], exported=built_for("Ascend", Recurrent))


class Block(nn.Cell):
    """Its image, filter and result have the channels last, whatever its layers have."""

    def __init__(self, layout: str) -> None:
        super().__init__()
        self.inward = (0, 3, 1, 2) if layout == "NCHW" else (0, 1, 2, 3)
        self.outward = (0, 2, 3, 1) if layout == "NCHW" else (0, 1, 2, 3)
        self.conv = ops.Conv2D(3, (3, 2), pad_mode="same", stride=(2, 1), data_format=layout)
        self.norm = nn.BatchNorm2d(3, data_format=layout)

    def construct(self, image: Tensor, kernel: Tensor) -> Tensor:
        y = self.conv(image.transpose(self.inward), kernel.transpose(self.inward))
        return self.norm(y).transpose(self.outward)


def channels_last() -> Case:
    twin = built_for("GPU", lambda: Block("NHWC"))
    return Case(Block("NCHW"), [floats(2, 6, 5, 2), floats(3, 3, 2, 2)], exported=twin)


CASES = [recurrent_gpu, recurrent_ascend, channels_last]
