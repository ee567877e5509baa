"""Write noisy images in which each class has a bright stroke of its own."""

import random

from tensors import Tensor, save

random.seed(0)
labels = [random.randrange(10) for _ in range(256)]
images = [[16 if i // 6 == label else random.randrange(5) for i in range(64)] for label in labels]
with open("strokes.csv", "w") as file:
    for image, label in zip(images, labels, strict=True):
        print(*image, label, sep=",", file=file)
pixels = Tensor("F32", [32, 64], [value / 16 for image in images[:32] for value in image])
save("strokes.safetensors", {"pixels": pixels, "labels": Tensor("I64", [32], labels[:32])})
