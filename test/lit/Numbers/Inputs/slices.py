"""Random reads and writes of slices, in each spelling, against where each element came from.

usage: slices.py FOLDER FIRST_SEED COUNT
"""

import itertools
import math
import random
import sys

from text_graph import TARGETS, Graph, expect


def positions(ranges):
    return list(itertools.product(*ranges))


def whole(shape):
    return [range(size) for size in shape]


def sizes(ranges):
    return [len(span) for span in ranges]


class Value:
    """`terms` lists, for each position, the elements of inputs that it is the sum of."""

    def __init__(self, name, shape, terms):
        self.name, self.shape = name, shape
        self.terms = dict(zip(positions(whole(shape)), terms, strict=True))


class Model:
    def __init__(self, seed):
        self.graph, self.draw = Graph(sys.argv[1]), random.Random(seed)
        self.op, self.expected, self.outputs = self.graph.op, {}, 0

    def numbers(self, count):
        return [self.draw.randint(-9, 9) for _ in range(count)]

    def input(self, shape):
        name, count = f"x{len(self.graph.parameters)}", math.prod(shape)
        self.graph.input(name, shape, self.numbers(count))
        self.expected[name + ".grad"] = [0] * count
        return Value(name, shape, [[(name, index)] for index in range(count)])

    def output(self, value):
        self.outputs += 1
        name, sens = f"y{self.outputs}", self.numbers(len(value.terms))
        self.graph.output(value.name, name)
        self.graph.give(name + ".sens", value.shape, sens)
        self.expected[name] = []
        for terms, weight in zip(value.terms.values(), sens, strict=True):
            self.expected[name].append(sum(self.graph.inputs[x].values[at] for x, at in terms))
            for x, at in terms:
                self.expected[x + ".grad"][at] += weight

    def box(self, shape, axis, step=1):
        """Narrow on that axis, and now and then on others."""
        ranges = whole(shape)
        for other, size in enumerate(shape):
            if other == axis or self.draw.random() < 0.2:
                begin, stride = self.draw.randrange(size), step if other == axis else 1
                end = min(size, begin + self.draw.randint(1, 3) * stride)
                ranges[other] = range(begin, end, stride)
        return ranges

    def sliced(self, op, operand, ranges, **attrs):
        begin, end, strides = zip(*((r.start, r.stop, r.step) for r in ranges), strict=True)
        return self.op(op, operand, begin=[*begin], end=[*end], strides=[*strides], **attrs)

    def read(self, x, ranges):
        terms = [x.terms[at] for at in positions(ranges)]
        return Value(self.sliced("StridedSlice", x.name, ranges), sizes(ranges), terms)

    def indices(self, values, shape):
        return self.graph.constant(values, shape, "i64")

    def rows(self, ranges):
        """The indices of GatherNd, as one constant or as a Concat of broadcast ranges."""
        shape = sizes(ranges)
        if self.draw.random() < 0.5:
            return self.indices([i for at in positions(ranges) for i in at], [*shape, len(shape)])
        columns = []
        for axis, span in enumerate(ranges):
            line = self.indices([*span], [len(span)] + [1] * (len(shape) - axis - 1))
            spread = self.op("BroadcastTo", line, shape=shape)
            columns.append(self.op("Reshape", spread, shape=[*shape, 1]))
        return self.op("Concat", *columns, axis=len(shape))

    def gather(self, x, axis):
        ranges = whole(x.shape)
        ranges[axis] = [self.draw.randrange(x.shape[axis]) for _ in range(self.draw.randint(1, 2))]
        places, shape = positions(ranges), sizes(ranges)
        op = self.draw.choice(["Gather", "GatherD", "GatherNd"])
        if op == "GatherNd":
            name = self.op(op, x.name, self.rows(ranges))
        elif op == "GatherD":
            name = self.op(op, x.name, self.indices([at[axis] for at in places], shape), axis=axis)
        else:
            name = self.op(op, x.name, self.indices(ranges[axis], [shape[axis]]), axis=axis)
        return Value(name, shape, [x.terms[at] for at in places])

    def transpose(self, x, perm):
        shape = [x.shape[axis] for axis in perm]
        moved = {tuple(at[axis] for axis in perm): terms for at, terms in x.terms.items()}
        terms = [moved[at] for at in positions(whole(shape))]
        return Value(self.op("Transpose", x.name, perm=perm), shape, terms)

    def concat(self, parts, axis):
        shape, terms = [*parts[0].shape], {}
        shape[axis] = 0
        for part in parts:
            for at, found in part.terms.items():
                terms[(*at[:axis], at[axis] + shape[axis], *at[axis + 1 :])] = found
            shape[axis] += part.shape[axis]
        name = self.op("Concat", *(part.name for part in parts), axis=axis)
        return Value(name, shape, [terms[at] for at in positions(whole(shape))])

    def write_by_concat(self, y, axis):
        begin, size = self.draw.randrange(y.shape[axis]), y.shape[axis]
        before, inside, after = (whole(y.shape) for _ in range(3))
        before[axis], inside[axis], after[axis] = range(begin), range(1), range(begin + 1, size)
        new = self.input(sizes(inside))
        parts = [self.read(y, before)] if begin else []
        parts += [new, self.read(y, after)] if after[axis] else [new]
        return self.concat(self.draw.choice([parts, parts, [y, new], [new, y]]), axis)

    def write(self, y, axis):
        ranges = self.box(y.shape, axis, self.draw.choice([1] * 9 + [2]))
        op = self.draw.choice(["TensorScatterUpdate", "TensorScatterAdd", "Elements", "Select"])
        if op == "Elements":
            ranges = [r if other == axis else range(len(r)) for other, r in enumerate(ranges)]
        places, shape = positions(ranges), sizes(ranges)
        new = self.input(shape)
        if op == "Select":
            mask = self.graph.constant([at in places for at in y.terms], y.shape, "bool")
            spread = self.sliced("StridedSliceGrad", new.name, ranges, shape=y.shape)
            name = self.op(op, mask, spread, y.name)
        elif op == "Elements":
            indices = self.indices([at[axis] for at in places], shape)
            attrs = {"axis": axis, "reduction": "none"}
            name = self.op("TensorScatterElements", y.name, indices, new.name, **attrs)
        else:
            name = self.op(op, y.name, self.rows(ranges), new.name)
        terms = dict(y.terms)
        for at, added in zip(places, new.terms.values(), strict=True):
            terms[at] = added + (terms[at] if op == "TensorScatterAdd" else [])
        return Value(name, y.shape, terms.values())


def check(seed):
    model = Model(seed)
    draw, shape = model.draw, [3, 4, 2]
    axis = draw.randrange(len(shape))
    shape[axis] = 11
    x, y = model.input(shape), model.input(shape)
    for _ in range(12):
        model.output(model.read(x, model.box(shape, axis, draw.choice([1, 1, 3]))))
        model.output(model.gather(x, axis))
    for _ in range(16):
        written = draw.choice([model.write, model.write_by_concat])(y, axis)
        if draw.random() < 0.1:
            model.output(written)
        else:
            y = written
        if draw.random() < 0.2:
            perm = draw.sample(range(len(shape)), len(shape))
            y, axis = model.transpose(y, perm), perm.index(axis)
        model.output(model.read(y, model.box(y.shape, axis)))
    model.output(y)
    model.graph.compile(*TARGETS[seed % len(TARGETS)], "--grad=inputs")
    expect(model.graph.run(), model.expected, relative=0, absolute=0)


for seed in range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3])):
    check(seed)
