"""Seeded random ONNX graphs: spatial ops in both layouts, broadcasts, reshapes, dynamic axes, loops and branches."""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

# What each dynamic axis takes in the two samples.
DYNAMIC_SIZES = {"n": (3, 5), "w": (6, 4)}
# The sample of each run of one loaded model, so that sizes grow, shrink and repeat.
RUNS = (0, 1, 1, 0)
LARGEST_TENSOR = 20_000
TO_THE_END = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Size:
    """One axis in each of the two samples."""

    first: int
    second: int

    @property
    def is_static(self):
        return self.first == self.second

    @property
    def least(self):
        return min(self.first, self.second)

    def map(self, function):
        return Size(function(self.first), function(self.second))


ONE = Size(1, 1)


def static(size):
    return Size(size, size)


def count(shape):
    return Size(math.prod(size.first for size in shape), math.prod(size.second for size in shape))


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[Size, ...]

    @property
    def rank(self):
        return len(self.shape)

    def with_size(self, axis, size):
        return (*self.shape[:axis], size, *self.shape[axis + 1 :])

    def declaration(self):
        return helper.make_tensor_value_info(self.name, onnx.TensorProto.FLOAT, [None] * self.rank)


class RandomGraph:
    """Each step takes a float tensor and gives another, or None if it does not fit that tensor.

    Steps are continuous in their input and keep magnitudes moderate, so that rounding cannot grow into a mismatch.
    """

    def __init__(self, seed, dynamic, control_flow=False):
        self.steps = STEPS + CONTROL_FLOW * control_flow
        self.names = (f"t{number}" for number in itertools.count())
        self.depth = 0
        self.random = random.Random(seed)
        self.numbers = np.random.RandomState(seed)
        # With equal sizes a wrong axis gives wrong values, with distinct ones a wrong shape.
        self.sizes = self.random.choice([[3], [4], [1, 2, 3, 4, 5], [2, 3, 4, 6]])
        self.nodes, self.constants = [], []
        shape = [self.any_size() for _ in range(self.random.choice([2, 3, 4, 4, 4, 5]))]
        self.declared = [size.first for size in shape]
        for name, axis in [("n", 0), ("w", -1)][: self.random.randint(1, 2) if dynamic else 0]:
            shape[axis], self.declared[axis] = Size(*DYNAMIC_SIZES[name]), name
        self.tensors = [Tensor("x", tuple(shape))]
        for _ in range(self.random.randint(3, 14)):
            self.grow()

    def grow(self):
        while True:
            known = len(self.nodes), len(self.constants)
            x = self.random.choice(self.tensors[-2:] if self.chance(0.8) else self.tensors)
            y = self.random.choice(self.steps)(self, x)
            if y and 1 <= y.rank <= 6 and count(y.shape).least <= LARGEST_TENSOR:
                return self.tensors.append(y)
            del self.nodes[known[0] :], self.constants[known[1] :]

    def nested(self, x):
        """The nodes of a subgraph, which go a few steps from x and may read outer tensors, and a result like x."""
        outer = self.nodes, self.tensors
        self.nodes, self.tensors = [], [*self.tensors, x]
        self.depth += 1
        for _ in range(self.random.randint(1, 4)):
            self.grow()
        last = self.tensors[-1]
        # A tensor of another shape counts through its mean.
        term = last if last.shape == x.shape else self.node("ReduceMean", last, keepdims=0)
        result = self.add(x.shape, "Tanh", self.node("Add", x, term))
        nodes, (self.nodes, self.tensors) = self.nodes, outer
        self.depth -= 1
        return nodes, result

    def model(self):
        used = {name for node in self.nodes for name in node.input}
        ends = [tensor for tensor in self.tensors[1:] if tensor.name not in used]
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.declared)],
            [end.declaration() for end in ends],
            self.constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)

    def feeds(self):
        """The first element tells the samples apart, for loops and branches to go by."""
        shapes = list(zip(*((size.first, size.second) for size in self.tensors[0].shape), strict=True))
        arrays = [self.numbers.uniform(-1, 1, shapes[sample]).astype(np.float32) for sample in RUNS]
        for sample, array in zip(RUNS, arrays, strict=True):
            array.flat[0] = -0.5 if sample else 0.5
        return [{"x": array} for array in arrays]

    def is_first_sample(self):
        """A condition on the input's numbers, or on its size if that changes."""
        x = self.tensors[0]
        if not x.shape[0].is_static and self.chance(0.5):
            return self.node("Less", self.node("Gather", self.node("Shape", x), self.ints(0)), self.ints(4))
        first = self.node("Gather", self.node("Reshape", x, self.ints([-1])), self.ints(0))
        return self.node("Greater", first, self.constant(np.float32(0)))

    def chance(self, probability):
        return self.random.random() < probability

    def any_size(self):
        return static(self.random.choice(self.sizes))

    def any_axis(self, x):
        return self.random.randrange(x.rank)

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def ints(self, values):
        return self.constant(np.asarray(values, np.int64))

    def weights(self, *shape, scale=1.0):
        return self.constant(np.asarray(self.numbers.uniform(-scale, scale, shape), np.float32))

    def node(self, op, *inputs, **attributes):
        name = next(self.names)
        self.nodes.append(helper.make_node(op, [getattr(x, "name", x) for x in inputs], [name], name, **attributes))
        return name

    def add(self, shape, op, *inputs, **attributes):
        return Tensor(self.node(op, *inputs, **attributes), tuple(shape))

    def transposed(self, x, order):
        return self.add([x.shape[axis] for axis in order], "Transpose", x, perm=order)

    def size_of(self, x, begin, end):
        """The product of some of x's sizes, read at run time as exporters do."""
        return self.node("ReduceProd", self.node("Shape", x, start=begin, end=end))

    def partner(self, x):
        """A tensor or constant that broadcasts to x."""

        def fits(y):
            return y.rank <= x.rank and all(b in (a, ONE) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))

        others = [y for y in self.tensors if y != x and fits(y)]
        if others and self.chance(0.7):
            return self.random.choice(others)
        trailing = x.shape[self.random.randint(0, x.rank) :]
        return self.weights(*(size.first if size.is_static and self.chance(0.5) else 1 for size in trailing))


def unary(g, x):
    op = g.random.choice(["Relu", "Tanh", "Sigmoid", "Abs", "Neg", "HardSwish", "LeakyRelu", "Softplus", "Erf", "Sin"])
    return g.add(x.shape, op, x)


def binary(g, x):
    operands = [x, g.partner(x)]
    g.random.shuffle(operands)
    return g.add(x.shape, g.random.choice(["Add", "Add", "Sub", "Mul", "Mul", "Min", "Max"]), *operands)


def select(g, x):
    y = g.partner(x)
    return g.add(x.shape, "Where", g.node(g.random.choice(["Less", "GreaterOrEqual"]), x, y), x, y)


def transpose(g, x):
    return g.transposed(x, g.random.sample(range(x.rank), x.rank))


def merge_axes(g, x):
    if x.rank < 2:
        return None
    axis = g.random.randrange(x.rank - 1)
    merged = count(x.shape[axis : axis + 2])
    parts = [g.node("Shape", x, end=axis), g.ints([-1]) if g.chance(0.5) else g.size_of(x, axis, axis + 2)]
    sizes = g.node("Concat", *parts, g.node("Shape", x, start=axis + 2), axis=0)
    return g.add((*x.shape[:axis], merged, *x.shape[axis + 2 :]), "Reshape", x, sizes)


def split_axis(g, x):
    axis = g.any_axis(x)
    size = x.shape[axis]
    factor = g.random.choice([n for n in range(1, size.least + 1) if size.first % n == size.second % n == 0])
    sizes = g.node(
        "Concat", g.node("Shape", x, end=axis), g.ints([factor, -1]), g.node("Shape", x, start=axis + 1), axis=0
    )
    shape = (*x.shape[:axis], static(factor), size.map(lambda n: n // factor), *x.shape[axis + 1 :])
    return g.add(shape, "Reshape", x, sizes)


def reduce(g, x):
    axes = g.random.sample(range(x.rank), g.random.randint(1, min(x.rank, 3)))
    keeps = g.chance(0.7)
    shape = [ONE if axis in axes else size for axis, size in enumerate(x.shape) if keeps or axis not in axes]
    op = g.random.choice(["ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin"])
    return g.add(shape, op, x, g.ints(axes), keepdims=keeps)


def softmax(g, x):
    return g.add(x.shape, "Softmax", x, axis=g.any_axis(x))


def cumulate(g, x):
    axis = g.ints(g.any_axis(x))
    return g.add(x.shape, "Tanh", g.node("CumSum", x, axis, exclusive=g.chance(0.3), reverse=g.chance(0.3)))


def concat(g, x):
    axis = g.any_axis(x)
    y = g.random.choice([y for y in g.tensors if y.rank == x.rank and y.with_size(axis, ONE) == x.with_size(axis, ONE)])
    a, b = x.shape[axis], y.shape[axis]
    return g.add(x.with_size(axis, Size(a.first + b.first, a.second + b.second)), "Concat", x, y, axis=axis)


def slice_axis(g, x):
    axis = g.any_axis(x)
    start, stop, step = g.random.choice(
        [
            (1, TO_THE_END, 1),
            (0, -1, 1),
            (0, TO_THE_END, 2),
            (-1, -TO_THE_END, -1),
            (-2, -TO_THE_END, -2),
            (-2, TO_THE_END, 1),
            (0, 1, 1),
        ]
    )
    if x.shape[axis].least < 2:
        return None
    size = x.shape[axis].map(lambda n: len(range(n)[start:stop:step]))
    return g.add(x.with_size(axis, size), "Slice", x, *(g.ints([n]) for n in (start, stop, axis, step)))


def pad(g, x):
    mode = g.random.choice(["constant", "constant", "reflect", "edge", "wrap"])
    amounts = [[g.random.randint(0, min(2, size.least - 1)) * g.chance(0.4) for size in x.shape] for _ in range(2)]
    shape = [size.map(lambda n, more=a + b: n + more) for size, a, b in zip(x.shape, *amounts, strict=True)]
    fill = [g.weights()] if mode == "constant" and g.chance(0.3) else []
    return g.add(shape, "Pad", x, g.ints(amounts[0] + amounts[1]), *fill, mode=mode)


def gather(g, x):
    axis = g.any_axis(x)
    indices = g.numbers.randint(
        -x.shape[axis].least, x.shape[axis].least, [g.any_size().first] * g.random.randint(0, 2)
    )
    shape = (*x.shape[:axis], *map(static, np.shape(indices)), *x.shape[axis + 1 :])
    return g.add(shape, "Gather", x, g.ints(indices), axis=axis)


def repeat(g, x):
    axis = g.any_axis(x)
    times = g.ints([2 if other == axis else 1 for other in range(x.rank)])
    op = "Expand" if x.shape[axis] == ONE else "Tile"
    return g.add(x.with_size(axis, x.shape[axis].map(lambda n: 2 * n)), op, x, times)


def gate(g, x):
    axis = g.any_axis(x)
    if x.shape[axis].first % 2 or x.shape[axis].second % 2:
        return None
    halves = [g.node("Split", x, axis=axis, num_outputs=2), next(g.names)]
    g.nodes[-1].output.append(halves[1])
    return g.add(x.with_size(axis, x.shape[axis].map(lambda n: n // 2)), "Mul", halves[0], g.node("Sigmoid", halves[1]))


def clip(g, x):
    bounds = g.random.choice([(0, 6), (-1, 1), (-0.3, 0.2)])
    return g.add(x.shape, "Clip", x, *(g.constant(np.float32(bound)) for bound in bounds))


def mask_positions(g, x):
    """Zeroes the later half of an axis, with integers as an attention mask is made."""
    axis = g.any_axis(x)
    size = g.node("Gather", g.node("Shape", x), g.ints(axis))
    is_early = g.node("Less", g.node("Mul", g.node("Range", g.ints(0), size, g.ints(1)), g.ints(2)), size)
    mask = g.node("Reshape", is_early, g.ints([-1] + [1] * (x.rank - 1 - axis)))
    return g.add(x.shape, "Where", mask, x, g.constant(np.float32(0)))


def project(g, x):
    if not x.shape[-1].is_static:
        return None
    depth, width = x.shape[-1].first, g.any_size()
    return g.add((*x.shape[:-1], width), "MatMul", x, g.weights(depth, width.first, scale=depth**-0.5))


def attend(g, x):
    if x.rank < 2:
        return None
    keys = g.transposed(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])
    return g.add(x.shape, "MatMul", g.node("Softmax", g.node("MatMul", g.node("Tanh", x), keys)), x)


def window(g, x, kernel, dilation):
    """Attributes with any padding, and the spatial sizes that they give; or None if a size is too small."""
    spatial, stride, reach = x.rank - 2, g.random.choice([1, 1, 2]), (kernel - 1) * dilation + 1
    pads = [kernel // 2 if g.chance(0.7) else g.random.randrange(kernel) for _ in range(2 * spatial)]
    sizes = [
        size.map(lambda n, more=pads[axis] + pads[spatial + axis]: (n + more - reach) // stride + 1)
        for axis, size in enumerate(x.shape[2:])
    ]
    attributes = {"pads": pads, "strides": [stride] * spatial, "kernel_shape": [kernel] * spatial}
    return attributes, sizes if all(size.least > 0 for size in sizes) else None


def convolve(g, x):
    channels, kernel, dilation = x.shape[1].first, g.random.choice([1, 2, 3, 3]), g.random.choice([1, 1, 1, 2])
    groups = g.random.choice([n for n in (1, 1, 2, channels) if channels % n == 0])
    filters = groups * g.random.choice([1, 2]) if groups > 1 else g.any_size().first
    attributes, sizes = window(g, x, kernel, dilation)
    depth = channels // groups
    operands = (
        x,
        g.weights(filters, depth, *attributes["kernel_shape"], scale=(depth * kernel) ** -0.5),
        g.weights(filters),
    )
    attributes.update(group=groups, dilations=[dilation] * (x.rank - 2))
    return sizes and g.add((x.shape[0], static(filters), *sizes), "Conv", *operands, **attributes)


def pool(g, x):
    attributes, sizes = window(g, x, g.random.choice([2, 3]), 1)
    op, extra = g.random.choice([("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})])
    return sizes and g.add((*x.shape[:2], *sizes), op, x, **attributes, **extra)


def normalize(g, x):
    channels = x.shape[1].first
    variance = g.constant(g.numbers.uniform(0.5, 2, channels).astype(np.float32))
    return g.add(x.shape, "BatchNormalization", x, *(g.weights(channels) for _ in range(3)), variance)


def deconvolve(g, x):
    channels, filters, spatial = x.shape[1].first, g.any_size(), x.rank - 2
    kernel, stride, padding = g.random.choice([(2, 2, 0), (3, 1, 1), (3, 2, 1), (4, 2, 1), (3, 3, 0)])
    weights = g.weights(channels, filters.first, *[kernel] * spatial, scale=(channels * kernel) ** -0.5)
    sizes = [size.map(lambda n: (n - 1) * stride + kernel - 2 * padding) for size in x.shape[2:]]
    window = {"pads": [padding] * 2 * spatial, "strides": [stride] * spatial}
    return g.add((x.shape[0], filters, *sizes), "ConvTranspose", x, weights, **window)


def enlarge(g, x):
    factor = g.random.choice([2, 3])
    mode, coordinates = g.random.choice(
        [("nearest", "asymmetric"), ("linear", "half_pixel"), ("linear", "align_corners")]
    )
    scales = g.constant(np.array([1, 1, *[factor] * (x.rank - 2)], np.float32))
    shape = (*x.shape[:2], *(size.map(lambda n: n * factor) for size in x.shape[2:]))
    return g.add(
        shape, "Resize", x, "", scales, mode=mode, coordinate_transformation_mode=coordinates, nearest_mode="floor"
    )


def shuffle_pixels(g, x):
    if x.rank != 4 or x.shape[1].first % 4:
        return None
    shape = (x.shape[0], static(x.shape[1].first // 4), *(size.map(lambda n: 2 * n) for size in x.shape[2:]))
    return g.add(shape, "DepthToSpace", x, blocksize=2, mode=g.random.choice(["DCR", "CRD"]))


def spatial_op(g, x):
    """With the channels first as ONNX has them, or last as exporters from TensorFlow write it."""
    is_last = g.chance(0.4)
    if x.rank not in (3, 4, 5) or not x.shape[-1 if is_last else 1].is_static:
        return None
    step = g.random.choice([*[convolve] * 4, *[pool, normalize] * 2, deconvolve, enlarge, shuffle_pixels])
    if not is_last:
        return step(g, x)
    y = step(g, g.transposed(x, [0, x.rank - 1, *range(1, x.rank - 1)]))
    return y and g.transposed(y, [0, *range(2, x.rank), 1])


def branch(g, x):
    """One side may give a longer axis than the other."""
    if g.depth > 1:
        return None
    (then_nodes, first), (else_nodes, second) = g.nested(x), g.nested(x)
    shape, axis = x.shape, g.any_axis(x)
    if shape[axis].is_static and g.chance(0.3):
        shape = x.with_size(axis, Size(shape[axis].first, 2 * shape[axis].first))
        doubled = Tensor(next(g.names), shape)
        else_nodes.append(helper.make_node("Concat", [second.name, x.name], [doubled.name], axis=axis))
        second = doubled
    sides = {
        side: helper.make_graph(nodes, side, [], [result.declaration()])
        for side, nodes, result in [("then_branch", then_nodes, first), ("else_branch", else_nodes, second)]
    }
    return g.add(shape, "If", g.is_first_sample(), **sides)


def loop(g, x):
    """It makes a fixed number of passes, or one for each sample, which may be none. It may stack their results."""
    if g.depth > 1:
        return None
    stacks = g.chance(0.3)
    passes = Size(*g.random.choice([(2, 2), (3, 1), (1, 2)] + [(0, 2), (2, 0)] * (not stacks)))
    counter, goes, goes_on, carried, row = (next(g.names) for _ in range(5))
    nodes, result = g.nested(Tensor(carried, x.shape))
    nodes += [helper.make_node("Identity", [goes], [goes_on]), helper.make_node("Neg", [result.name], [row])]

    def scalar(name, type=onnx.TensorProto.BOOL):
        return helper.make_tensor_value_info(name, type, [])

    inputs = [scalar(counter, onnx.TensorProto.INT64), scalar(goes), Tensor(carried, x.shape).declaration()]
    outputs = [scalar(goes_on), result.declaration()] + [Tensor(row, x.shape).declaration()] * stacks
    count = g.ints(passes.first)
    if not passes.is_static:
        count = g.node("Where", g.is_first_sample(), count, g.ints(passes.second))
    last = g.add(x.shape, "Loop", count, "", x, body=helper.make_graph(nodes, "body", inputs, outputs))
    if not stacks:
        return last
    g.nodes[-1].output.append(next(g.names))
    return Tensor(g.nodes[-1].output[1], (passes, *x.shape))


CONTROL_FLOW = [branch, loop] * 3
STEPS = [
    *[spatial_op] * 8,
    *[binary] * 4,
    *[unary, transpose, merge_axes, split_axis, reduce] * 2,
    *[select, softmax, cumulate, concat, slice_axis, pad, gather, repeat, gate, clip, mask_positions, project, attend],
]
