"""MindSpore's side of cpu.py: the same architectures in graph mode.

usage: mindspore_step.py O0|O1 MODEL INPUTS STEPS
"""

import contextlib
import sys
import tempfile
from typing import Any

import mindspore as ms
from mindspore import nn, ops
from safetensors.numpy import load_file
from timing import print_times


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> list[Any]:
    return [nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2), nn.BatchNorm2d(outputs)]


class Bottleneck(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        width = outputs // 4
        layers = [*convolution(inputs, width, 1), nn.ReLU(), *convolution(width, width, 3, stride)]
        self.main = nn.SequentialCell([*layers, nn.ReLU(), *convolution(width, outputs, 1)])
        shortcut = convolution(inputs, outputs, 1, stride) if inputs != outputs else [nn.Identity()]
        self.shortcut = nn.SequentialCell(shortcut)

    def construct(self, x: Any) -> Any:
        return ops.relu(self.main(x) + self.shortcut(x))


class GlobalAverage(nn.Cell):
    def construct(self, x: Any) -> Any:
        return x.mean((2, 3))


def resnet(width: int, widths: list[int], depths: list[int], classes: int) -> Any:
    layers = [*convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "same")]
    for stage, (outputs, depth) in enumerate(zip(widths, depths, strict=True)):
        for block in range(depth):
            layers.append(Bottleneck(width, outputs, 2 if stage > 0 and block == 0 else 1))
            width = outputs
    return nn.SequentialCell([*layers, GlobalAverage(), nn.Dense(width, classes)])


class Encoder(nn.Cell):
    def __init__(self, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.query, self.key, self.value, self.out = (nn.Dense(width, width) for _ in range(4))
        self.feed = nn.SequentialCell([nn.Dense(width, inner), nn.GELU(), nn.Dense(inner, width)])
        self.norm1, self.norm2 = nn.LayerNorm((width,)), nn.LayerNorm((width,))

    def by_head(self, x: Any) -> Any:
        return x.reshape(x.shape[0], x.shape[1], self.heads, -1).transpose(0, 2, 1, 3)

    def construct(self, x: Any, bias: Any) -> Any:
        keys = self.by_head(self.key(x)).transpose(0, 1, 3, 2)
        weights = ops.softmax(ops.bmm(self.by_head(self.query(x)), keys) * self.scale + bias)
        mixed = ops.bmm(weights, self.by_head(self.value(x))).transpose(0, 2, 1, 3)
        x = self.norm1(x + self.out(mixed.reshape(x.shape)))
        return self.norm2(x + self.feed(x))


class Bert(nn.Cell):
    def __init__(self, words: int, length: int, sizes: list[int], depth: int, classes: int) -> None:
        super().__init__()
        width = sizes[0]
        self.words, self.norm = nn.Embedding(words, width), nn.LayerNorm((width,))
        self.positions = ms.Parameter(ops.zeros((length, width)))
        self.layers = nn.CellList([Encoder(*sizes) for _ in range(depth)])
        self.head = nn.SequentialCell([nn.Dense(width, width), nn.Tanh(), nn.Dense(width, classes)])

    def construct(self, ids: Any, mask: Any) -> Any:
        x = self.norm(self.words(ids) + self.positions)
        bias = (mask.astype(ms.float32).reshape(mask.shape[0], 1, 1, -1) - 1) * 1e4
        for layer in self.layers:
            x = layer(x, bias)
        return self.head(x[:, 0])


def mlp() -> Any:
    return nn.SequentialCell(
        [nn.Dense(20, 48), nn.ReLU(), nn.Dense(48, 33), nn.Tanh(), nn.Dense(33, 10)]
    )


def lenet() -> Any:
    layers = [nn.Conv2d(1, 6, 5, 1, "pad", 2, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)]
    layers += [nn.Conv2d(6, 16, 5, 1, "valid", has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)]
    head = [nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)]
    return nn.SequentialCell([*layers, nn.Flatten(), *head])


MODELS = {
    "mlp": mlp,
    "lenet": lenet,
    "resnet": lambda: resnet(16, [32, 40, 64, 96], [2, 1, 2, 1], 10),
    "resnet50": lambda: resnet(64, [256, 512, 1024, 2048], [3, 4, 6, 3], 1000),
    "bert": lambda: Bert(200, 20, [48, 4, 112], 2, 3),
    "bert_base": lambda: Bert(30522, 128, [768, 12, 3072], 12, 2),
}


class WithLoss(nn.Cell):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")

    def construct(self, labels: Any, *inputs: Any) -> Any:
        return self.loss(self.model(*inputs), labels)


def main() -> None:
    level, name, path, steps = sys.argv[1:]
    ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": level})
    ms.set_context(enable_graph_kernel=level == "O1")
    ms.set_device("CPU")
    tensors = load_file(path)
    keys = ("labels", "x", "input_ids", "attention_mask")
    inputs = [ms.Tensor(tensors[key]) for key in keys if key in tensors]
    model = MODELS[name]()
    step = nn.TrainOneStepCell(WithLoss(model), nn.SGD(model.trainable_params(), 0.001)).set_train()
    # AKG keeps its kernels in the working directory, and would find them there in the next round.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        print_times(lambda: step(*inputs).asnumpy(), int(steps))


if __name__ == "__main__":
    main()
