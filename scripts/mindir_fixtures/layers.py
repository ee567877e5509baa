"""Cases that apply many layers, functions or losses side by side."""

from __future__ import annotations

import mindspore as ms
from mindspore import Tensor, nn, ops

from .case import Case, floats, integers

Tensors = tuple[Tensor, ...]


class SideBySide(nn.Cell):
    def __init__(self, *layers: nn.Cell) -> None:
        super().__init__()
        self.layers = nn.CellList(list(layers))

    def construct(self, *inputs: Tensor) -> Tensors:
        results = ()  # type: Tensors
        for layer in self.layers:
            results += (layer(*inputs),)
        return results


def activations() -> Case:
    net = SideBySide(
        nn.ReLU6(), nn.LeakyReLU(0.1), nn.ELU(), nn.CELU(2.0), nn.PReLU(4), nn.HSwish(),
        nn.HSigmoid(), nn.GELU(False), nn.FastGelu(), nn.SiLU(), nn.Mish(), nn.Softsign(),
        nn.LogSigmoid(), nn.Softmax(1), nn.LogSoftmax(), nn.Hardtanh(), nn.SoftShrink(),
        nn.HShrink(), nn.Tanhshrink(), nn.Softmin(), nn.GLU(1), nn.Threshold(0.1, 2.0),
    )  # fmt: skip
    return Case(net, [floats(2, 4, 3) * 3])


def image_layers() -> Case:
    net = SideBySide(
        nn.Conv2d(4, 4, 3, group=4, has_bias=True), nn.Conv2d(4, 2, (2, 3), dilation=2, group=2),
        nn.Conv2d(4, 2, 3, 2, "pad", (0, 1, 2, 1)), nn.Conv2dTranspose(4, 2, 3, 2, has_bias=True),
        nn.Conv2dTranspose(4, 2, 4, 2, "pad", 1), nn.Conv2dTranspose(4, 1, 2, 3, "valid"),
        nn.AvgPool2d(2, 2), nn.AvgPool2d(3, 2, "same"), nn.AvgPool2d(3, 2, "pad", 1),
        nn.MaxPool2d(3, 2, "pad", 1), nn.MaxPool2d(2, 2, "pad", ceil_mode=True),
        nn.AdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d((4, 2)), nn.AdaptiveMaxPool2d((2, 3)),
        nn.GroupNorm(2, 4), nn.LayerNorm((5,), 1, 3), nn.PixelShuffle(2), nn.ChannelShuffle(2),
        nn.ZeroPad2d((1, 0, 0, 2)), nn.ReflectionPad2d(1), nn.ReplicationPad2d((1, 2, 0, 1)),
        nn.Pad(((0, 0), (0, 0), (1, 1), (0, 2)), "SYMMETRIC"), nn.Upsample((9, 10)),
        nn.Upsample((8, 7), mode="bilinear"),
        nn.Upsample((4, 9), mode="bilinear", align_corners=True),
    )  # fmt: skip
    return Case(net, [floats(1, 4, 6, 5)])


def line_layers() -> Case:
    net = SideBySide(
        nn.Conv1d(3, 2, 3, 2, has_bias=True), nn.Conv1dTranspose(3, 2, 3, 2), nn.MaxPool1d(2, 2),
        nn.AvgPool1d(3, 2), nn.AdaptiveAvgPool1d(2), nn.AdaptiveMaxPool1d(4), nn.BatchNorm1d(3),
    )  # fmt: skip
    return Case(net, [floats(2, 3, 8)])


def volume_layers() -> Case:
    net = SideBySide(
        nn.Conv3d(2, 2, 2, 2, has_bias=True), nn.Conv3dTranspose(2, 1, 2, 2), nn.MaxPool3d(2, 2),
        nn.AvgPool3d(2, 1), nn.BatchNorm3d(2),
    )  # fmt: skip
    return Case(net, [floats(1, 2, 3, 4, 3)])


class Arithmetic(nn.Cell):
    def construct(self, x: Tensor, y: Tensor, n: Tensor) -> Tensors:
        positive = x.abs() + 1
        return (
            x / positive - y, positive**y, x**2, -x.exp(), positive.log(), positive.sqrt(),
            ops.rsqrt(positive), ops.sin(x) * ops.cos(y), ops.erf(x), ops.log1p(positive),
            ops.maximum(x, y), ops.minimum(x, 0.3), ops.clip_by_value(x, -0.5, 0.5), x * n,
            ops.floor(x) + ops.ceil(y) + ops.round(x), n // 2, n % 3, x % positive,
            ops.addn([x, y]),
            ops.where(ops.logical_or(x > y, n == 1), x, y), x.masked_fill(n >= 2, -1.0),
            x.sum(), x.max(1), x.amin((0, 2)), x.prod(2), x.var(1), x.std(), x.cumsum(1),
            x.argmax(1), ops.max(x, 2)[0], ops.logsumexp(x, 1), ops.L2Normalize(1)(x),
            ops.norm(x, dim=2), (x > 0).any(1), ops.matmul(x, y[0, 0]),
            ops.bmm(x, y.swapaxes(1, 2)),
            ops.Softplus()(x), ops.cosine_similarity(x, y),
        )  # fmt: skip


def arithmetic() -> Case:
    return Case(Arithmetic(), [floats(2, 3, 4), floats(2, 3, 4), integers(5, 3, 4)])


class Movement(nn.Cell):
    def construct(self, x: Tensor, index: Tensor) -> Tensors:
        return (
            x[1, ::2], x[..., -1], x[:, None, 1:], x[index], x[:, index[0]], x.T,
            ops.concat((x, x * 2), 1), ops.stack((x, -x), -1), ops.unstack(x, 1)[2],
            ops.split(x, 2, 2)[1], ops.split(x, [1, 2], 1)[1], ops.tile(x, (2, 1, 1, 2)),
            ops.broadcast_to(x[:, :1], (2, 2, 4)), ops.slice(x, (0, 1, 1), (2, 2, 2)),
            x[:1].squeeze(0), ops.flatten(x), ops.flip(x, (0, 2)), ops.tril(x), ops.pad(x, (1, 2)),
            ops.gather(x, index, 2), ops.gather(x, index, 2, 1), ops.gather_nd(x, index),
            ops.gather_elements(x[0, :2], 1, index), ops.topk(x, 2)[0], ops.sort(x, 1)[0],
            ops.one_hot(index, 3, Tensor(1.0, ms.float32), Tensor(0.0, ms.float32)),
            ops.unsorted_segment_sum(x, index[0], 3), ops.tensor_scatter_add(x, index, x[0, :2]),
            ops.zeros_like(x) + ops.ones_like(x) + ops.arange(4), x.repeat_interleave(2, 1),
        )  # fmt: skip


def movement() -> Case:
    return Case(Movement(), [floats(2, 3, 4), integers(2, 2, 2)])


class Losses(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        weights = floats(4).abs()
        self.by_label = SideBySide(
            nn.SoftmaxCrossEntropyWithLogits(True, "mean"), nn.SoftmaxCrossEntropyWithLogits(True),
            nn.CrossEntropyLoss(), nn.CrossEntropyLoss(weights, 1, "sum", 0.1), nn.NLLLoss(weights),
        )  # fmt: skip
        self.by_value = SideBySide(
            nn.MSELoss(), nn.L1Loss("sum"), nn.SmoothL1Loss(0.5), nn.HuberLoss(), nn.RMSELoss(),
            nn.SoftmaxCrossEntropyWithLogits(), nn.CrossEntropyLoss(),
            nn.BCEWithLogitsLoss("mean", weights, weights + 1), nn.BCEWithLogitsLoss("none"),
        )  # fmt: skip
        self.by_probability = SideBySide(
            nn.BCELoss(weights.tile((3, 1)), "mean"), nn.KLDivLoss("sum"), nn.DiceLoss()
        )

    def construct(self, logits: Tensor, labels: Tensor, scores: Tensor) -> Tensors:
        targets = ops.softmax(scores)
        results = self.by_label(logits, labels) + self.by_value(logits, targets)
        return results + self.by_probability(ops.sigmoid(logits), targets)


def losses() -> Case:
    # MindSpore 2.0 gives the targets of BCELoss no gradient.
    unchecked = ("scores.grad",) if ms.__version__.startswith("2.0.") else ()
    return Case(Losses(), [floats(3, 4), integers(4, 3), floats(3, 4)], unchecked=unchecked)


class RankingAndCtc(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.margin = nn.MultiMarginLoss(2, 0.7, "none", floats(4).abs())
        self.sparse_ctc = ops.CTCLoss()
        self.places = Tensor([[0, 0], [0, 1], [1, 0]], ms.int64)
        self.labels = Tensor([[1, 1], [2, 0]], ms.int32)
        self.steps, self.lengths = Tensor([4, 3], ms.int32), Tensor([2, 1], ms.int32)

    def construct(self, x: Tensor) -> Tensors:
        return (
            self.margin(x[0], self.lengths.astype(ms.int64)),
            ops.ctc_loss(ops.log_softmax(x), self.labels, self.steps, self.lengths)[0],
            self.sparse_ctc(x, self.places, self.labels.reshape(-1)[:3], self.lengths * 0 + 4)[0],
        )


def ranking_and_ctc() -> Case:
    return Case(RankingAndCtc(), [floats(4, 2, 4)])


class Patches(nn.Cell):
    def construct(self, x: Tensor, ids: Tensor) -> Tensors:
        pooled, places = ops.max_pool2d(x, 2, 2, return_indices=True)
        blocks = ops.space_to_batch_nd(x, [2, 2], [[0, 2], [1, 1]])
        plane = x[0, 0]
        return (
            ops.unfold(x, (2, 3), 1, 1, 2), ops.fold(x.reshape(1, 8, 12), Tensor([4, 5]), 2),
            ops.max_unpool2d(pooled, places, 2, 2), ops.adaptive_max_pool2d(x, 3, True)[1],
            ops.DepthToSpace(2)(x), ops.SpaceToDepth(2)(x),
            ops.batch_to_space_nd(blocks, [2, 2], [[0, 0], [1, 0]]),
            ops.interpolate(x, (5, 3), mode="bicubic"), ops.diagonal(x, 1, 3, 2),
            ops.diag(plane[0]), ops.meshgrid(plane[0], plane[:, 0])[0], ops.cdist(plane, x[0, 1]),
            ops.matrix_band_part(plane, 1, 0), ops.unsorted_segment_min(plane, ids * 0, 1),
            ops.grid_sample(x, x[:, :2, :, :2], padding_mode="border"),
        )  # fmt: skip


def patches() -> Case:
    return Case(Patches(), [floats(1, 4, 4, 6), integers(3, 4)])


CASES = [
    activations, image_layers, line_layers, volume_layers, arithmetic, movement, losses,
    ranking_and_ctc, patches,
]  # fmt: skip
