"""TFLite operators, with their meaning in NumPy. Unlike ONNX's, they take quantized tensors of any op as they are.

An op's first recipe is run at every edge, and its others at a few.
"""

import math

import numpy as np

from .elements import ANY, DIVISOR, MULTIPLIED, POSITIVE, SUMMED, Domain, between
from .recipes import SHARED, Data, Weights, lite

X = Data()
BOOL = ("bool",)
REALS, NUMBERS, INTEGERS = "fq", "fiuq", "iu"
BROADCASTS = [
    ("n h w c", "c"),
    ("n h w c", ""),
    ("", "n w c"),
    ("n h w 1", "n 1 1 c"),
    ("n c", "n 1"),
    ("n 2 h w c", "2 1 w 1"),
    ("n 2 h 1 w c", "2 1 3 1 c"),
    ("", ""),
]


def unary(rows, meaning, domain=ANY, kinds=REALS, shapes=("n c", "n 2 h 2 w c"), **traits):
    return [lite(rows, meaning, Data(shape, domain), kinds=kinds, **traits) for shape in (X.shape, *shapes)]


def binary(rows, meaning, left=ANY, right=None, kinds=NUMBERS, **traits):
    shapes = [(X.shape, X.shape), *BROADCASTS]
    return [lite(rows, meaning, Data(a, left), Data(b, right or left), kinds=kinds, **traits) for a, b in shapes]


def arithmetic(rows, meaning, left, right=None):
    table, operands = rows.split()[0].title(), (Data(domain=left), Data("c", right or left))
    relu = {"table": table, "fields": {"fusedActivationFunction": 1}, "kinds": "fiq", "orders": True}
    fused = lite(rows, lambda a, b: np.maximum(meaning(a, b), 0), *operands, **relu)
    return [*binary(rows, meaning, left, right, table=table), fused]


def comparison(rows, meaning, kinds=NUMBERS):
    return binary(rows, meaning, kinds=kinds, gives=BOOL)


def reduction(rows, function, domain=ANY, kinds=NUMBERS, **traits):
    def recipe(shape, axes, keeps):
        def meaning(x, _):
            return function(x, axis=tuple(axes), keepdims=keeps)

        options = {"table": "Reducer", "fields": {"keepDims": keeps}, "kinds": kinds}
        return lite(rows, meaning, Data(shape, domain), axes, **options, **traits)

    forms = [("n h w c", [3], True), ("n h w c", [1, 2], True), ("n h w c", [1, 2], False), ("n h w c", [0], False)]
    forms += [("n h w c", [0, 1, 2, 3], False), ("n w c", [1], False), ("n 2 h w c", [1, 3], True), ("c", [0], True)]
    return [recipe(*form) for form in forms]


def arg_reduction(rows, function, table):
    def recipe(shape, axis, dtype):
        options = {"table": table, "fields": {"outputType": {"int32": 2, "int64": 4}[dtype]}, "gives": (dtype,)}
        return lite(rows, function, Data(shape), np.int32(axis), orders=True, **options)

    return [recipe("n h w c", 3, "int32"), recipe("n h w c", 1, "int64"), recipe("c", 0, "int32")]


def move(rows, meaning, *operands, **traits):
    return lite(rows, meaning, *operands, scale=SHARED, **traits)


def indices(shape, count, dtype="int32"):
    return Data(shape, between(0, count - 1), dtype)


def strided(shape, *slices):
    bounds = [[getattr(each, name) or 0 for each in slices] for name in ("start", "stop")]
    masks = {
        mask: sum(1 << axis for axis, each in enumerate(slices) if getattr(each, name) is None)
        for mask, name in (("beginMask", "start"), ("endMask", "stop"))
    }
    steps = [each.step or 1 for each in slices]
    rows = "STRIDED_SLICE StridedSlice Slice SLICE"
    return move(rows, lambda x, *_: x[slices], Data(shape), *bounds, steps, table="StridedSlice", fields=masks)


def concatenation(axis, *shapes):
    options = {"table": "Concatenation", "fields": {"axis": axis}}
    return move("CONCATENATION Concat", lambda *parts: np.concatenate(parts, axis), *map(Data, shapes), **options)


def mirror(mode, shape, amounts):
    options = {"table": "MirrorPad", "fields": {"mode": ["reflect", "symmetric"].index(mode)}}
    return move("MIRROR_PAD Pad PadFusion", lambda x, pads: np.pad(x, pads, mode), Data(shape), amounts, **options)


def gather(shape, picks, axis):
    options = {"table": "Gather", "fields": {"axis": axis}}
    return move("GATHER Gather", lambda x, i: np.take(x, i, axis), Data(shape), picks, **options)


def cumulative(shape, axis, exclusive=False, reverse=False):
    def meaning(x, _):
        x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        sums = np.cumsum(np.concatenate([np.zeros_like(x[:1]), x[:-1]]) if exclusive else x, 0)
        return np.moveaxis(sums[:: -1 if reverse else 1], 0, axis)

    options = {"table": "Cumsum", "fields": {"exclusive": exclusive, "reverse": reverse}, "kinds": NUMBERS}
    return lite("CUMSUM CumSum", meaning, Data(shape, MULTIPLIED), np.int32(axis), **options)


def bit_cast(dtype, to):
    return lite("BITCAST BitCast", lambda x: x.astype(dtype).view(to), X, gives=(to,), kinds="fiu", dtypes=dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def mean(x, axis, keepdims):
    count = math.prod(x.shape[each] for each in axis)
    total = np.sum(x, axis, keepdims=keepdims)
    return divide(total, np.array(count, total.dtype))


def top(x, count):
    order = np.flip(x.shape[-1] - 1 - np.argsort(np.flip(x, -1), kind="stable"), -1)[..., :count]
    return np.take_along_axis(x, order, -1), order


def box(start, sizes):
    return tuple(slice(begin, begin + size) for begin, size in zip(start, sizes, strict=True))


def updated(x, update, start):
    y = x.copy()
    y[box(start, update.shape)] = update
    return y


def scattered(rows, updates, shape):
    y = np.zeros(shape, updates.dtype)
    np.add.at(y, rows[:, 0], updates)
    return y


def blocks(x, order, shape):
    return x.transpose(order).reshape(shape)


def space_to_depth(x):
    n, h, w, c = x.shape
    return blocks(x.reshape(n, h // 2, 2, w // 2, 2, c), (0, 1, 3, 2, 4, 5), (n, h // 2, w // 2, 4 * c))


def depth_to_space(x):
    n, h, w, c = x.shape
    return blocks(x.reshape(n, h, w, 2, 2, c // 4), (0, 1, 3, 2, 4, 5), (n, 2 * h, 2 * w, c // 4))


def space_to_batch(x, _, pads):
    x = np.pad(x, [(0, 0), *pads, (0, 0)])
    n, h, w, c = x.shape
    return blocks(x.reshape(n, h // 2, 2, w // 2, 2, c), (2, 4, 0, 1, 3, 5), (4 * n, h // 2, w // 2, c))


def batch_to_space(x, *_):
    n, h, w, c = x.shape
    return blocks(x.reshape(2, 2, n // 4, h, w, c), (2, 3, 0, 4, 1, 5), (n // 4, 2 * h, 2 * w, c))[:, 1:]


def doubled(x, _):
    return x.repeat(2, 1).repeat(2, 2)


def unchanged(x):
    return x


ACTIVATIONS = [
    *unary("ABS Abs", np.abs, SUMMED, NUMBERS),
    *unary("NEG Neg", np.negative, SUMMED, "fiq"),
    *unary("SIGN Sign", np.sign, kinds=NUMBERS, orders=True),
    *unary("FLOOR Floor", np.floor),
    *unary("CEIL Ceil", np.ceil),
    *unary("ROUND Round", np.rint),
    *unary("SQUARE Square", np.square),
    *unary("SQRT Sqrt", np.sqrt, POSITIVE),
    *unary("RSQRT", lambda x: 1 / np.sqrt(x), POSITIVE, dtypes="float32 int8"),
    # Its table is coarse near zero. The quantizer's integer norms stay clear of that.
    *unary("RSQRT", lambda x: 1 / np.sqrt(x), between(0.25, 8), dtypes="int16"),
    *unary("EXP Exp ExpFusion", np.exp, Domain(-5, 3)),
    *unary("LOG Log", np.log, POSITIVE),
    *unary("SIN Sin", np.sin),
    *unary("COS Cos", np.cos),
    *unary("LOGISTIC Sigmoid Activation", sigmoid, scale=(0, 1)),
    *unary("TANH Tanh Activation", np.tanh, scale=(-1, 1)),
    *unary("RELU Relu Activation", lambda x: np.maximum(x, 0)),
    lite("RELU Activation", lambda x: np.maximum(x, 0), X, scale=SHARED, kinds="q"),
    *unary("RELU6 Clip Activation", lambda x: np.clip(x, 0, 6)),
    lite("RELU6 Activation", lambda x: np.clip(x, 0, 6), X, scale=SHARED, kinds="q"),
    lite("RELU6 Activation", lambda x: np.clip(x, 0, 6), Data(domain=between(0, 1)), scale=SHARED, kinds="q"),
    *unary("RELU_N1_TO_1 Activation", lambda x: np.clip(x, -1, 1)),
    *unary("RELU_0_TO_1 Activation", lambda x: np.clip(x, 0, 1)),
    *unary("HARD_SWISH HardSwish Activation", lambda x: x * np.clip(x + 3, 0, 6) / 6),
    *unary("ELU Elu Activation", lambda x: np.where(x < 0, np.expm1(x), x)),
    *unary("GELU Activation", gelu, table="Gelu"),
    *unary(
        "LEAKY_RELU LeakyRelu Activation",
        lambda x: np.where(x < 0, x / 4, x),
        table="LeakyRelu",
        fields={"alpha": 0.25},
    ),
    *unary("LOGICAL_NOT Not LogicalNot", np.logical_not, kinds="b"),
    *unary("SOFTMAX Softmax", lambda x: np.exp(log_softmax(x)), scale=(0, 1), table="Softmax", fields={"beta": 1}),
    *unary("LOG_SOFTMAX LogSoftmax", log_softmax, scale=(-255 / 16, 1 / 16)),
    *unary(
        "L2_NORMALIZATION",
        lambda x: x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-6),
        scale=(-1, 1),
        table="L2Norm",
    ),
]

PAIRS = [
    *arithmetic("ADD Add AddFusion", np.add, SUMMED),
    *arithmetic("SUB Sub SubFusion", np.subtract, SUMMED),
    *arithmetic("MUL Mul MulFusion", np.multiply, MULTIPLIED),
    *arithmetic("DIV Div DivFusion", divide, SUMMED, DIVISOR),
    *binary("FLOOR_DIV FloorDiv", lambda a, b: np.floor(a / b) if a.dtype.kind == "f" else a // b, SUMMED, DIVISOR),
    *binary("FLOOR_MOD FloorMod Mod", np.mod, SUMMED, DIVISOR),
    *binary("POW Pow PowFusion", np.power, between(-4, 4), between(0, 3), "iu"),
    *binary("POW Pow PowFusion", np.power, Domain(0, 4, has_zero=False), between(-2, 2), "f"),
    lite("POW", np.power, Data(domain=POSITIVE), np.float32(0.3), kinds="f", dtypes="float32", is_finite=True),
    *binary("MINIMUM Min Minimum", np.minimum, scale=SHARED, orders=True),
    *binary("MAXIMUM Max Maximum", np.maximum, scale=SHARED, orders=True),
    *binary("SQUARED_DIFFERENCE SquaredDifference", lambda a, b: (a - b) ** 2, MULTIPLIED),
    *binary("PRELU PRelu PReLUFusion", lambda x, slope: np.where(x < 0, x * slope, x), kinds=REALS),
    lite("PReLUFusion", lambda x, slope: np.where(x < 0, x * slope, x), X, Data("c", is_constant=True), op="PRELU"),
    lite("BATCH_MATMUL", np.matmul, Data("n h w c"), Data("n h c 3"), table="BatchMatMul", kinds=REALS),
    *binary("ATAN2", np.arctan2, kinds="f"),
    *comparison("EQUAL Equal", np.equal, "fiubq"),
    *comparison("NOT_EQUAL NotEqual", np.not_equal, "fiubq"),
    *comparison("LESS Less", np.less),
    *comparison("LESS_EQUAL LessOrEqual LessEqual", np.less_equal),
    *comparison("GREATER Greater", np.greater),
    *comparison("GREATER_EQUAL GreaterOrEqual GreaterEqual", np.greater_equal),
    *binary("LOGICAL_AND And LogicalAnd", np.logical_and, kinds="b"),
    *binary("LOGICAL_OR Or LogicalOr", np.logical_or, kinds="b"),
    *binary("BITWISE_XOR BitwiseXor", np.bitwise_xor, kinds=INTEGERS),
    *binary("RIGHT_SHIFT BitShift", np.right_shift, ANY, between(0, 7), INTEGERS),
    *(
        move("SELECT_V2 Where", np.where, Data(mask, element="bool"), Data(a), Data(b))
        for mask, a, b in [[X.shape] * 3, ("n h w 1", X.shape, ""), ("c", "n 1", "n c"), ("", "", "")]
    ),
]

CONVERSIONS = [
    *(
        lite("CAST Cast", unchanged, Data(domain=between(0, 100)), gives=(to,), kinds="fiub", is_finite=True)
        for to in ["int32", "float32", "bool", "int64", "uint8", "int8", "int16", "uint32", "float16", "float64"]
    ),
    lite("CAST Cast", np.trunc, Data(domain=SUMMED), gives=("int32",), kinds="f", is_finite=True),
    lite("CAST Cast QuantDTypeCast", unchanged, X, gives=("float32",), kinds="iu"),
    *(bit_cast(f"{kind}{bits}", f"float{bits}") for kind in ("int", "uint") for bits in (16, 32, 64)),
    *(bit_cast(f"float{bits}", f"int{bits}") for bits in (16, 32, 64)),
    *(
        lite("QUANTIZE QuantDTypeCast", unchanged, X, gives=(f"quantized {to}",), kinds=REALS)
        for to in ["int8", "uint8", "int16"]
    ),
    lite("DEQUANTIZE DequantizeLinear QuantDTypeCast", unchanged, X, gives=("float32",), kinds="q"),
]

REDUCTIONS = [
    *reduction("SUM ReduceSum ReduceFusion", np.sum, MULTIPLIED),
    *reduction("MEAN ReduceMean ReduceFusion", mean, MULTIPLIED),
    *reduction("REDUCE_PROD ReduceProd ReduceFusion", np.prod, between(-1, 1), is_finite=True),
    *reduction("REDUCE_MIN ReduceMin ReduceFusion", np.min, scale=SHARED, orders=True),
    *reduction("REDUCE_MAX ReduceMax ReduceFusion", np.max, scale=SHARED, orders=True),
    *reduction("REDUCE_ALL ReduceFusion", np.all, kinds="b"),
    *reduction("REDUCE_ANY ReduceFusion", np.any, kinds="b"),
    *arg_reduction("ARG_MAX ArgMax ArgMaxFusion", np.argmax, "ArgMax"),
    *arg_reduction("ARG_MIN ArgMin ArgMinFusion", np.argmin, "ArgMin"),
    *(
        move("TOPK_V2 TopK TopKFusion", top, Data(shape), count, gives=(None, "int32"), kinds=NUMBERS, orders=True)
        for shape, count in [("n h w c", lambda c, **_: np.int32(min(c, 3))), ("c", lambda c, **_: np.int32(c))]
    ),
    cumulative("n h w c", 3),
    cumulative("n h w c", 1, exclusive=True),
    cumulative("n w c", 1, reverse=True),
    cumulative("c", 0, exclusive=True, reverse=True),
]

ALL = slice(None)
PADS = [[0, 0], [1, 2], [0, 3], [0, 0]]
HALVES = {"table": "Split", "fields": {"numSplits": 2}, "gives": (None, None)}
UNEVEN = HALVES | {"table": "SplitV"}
BLOCKS = {"fields": {"blockSize": 2}}

MOVEMENTS = [
    move("RESHAPE Reshape Cast", np.reshape, X, lambda c, **_: [-1, c]),
    move("RESHAPE Reshape SQUEEZE Squeeze", np.reshape, Data("1 1"), np.zeros(0, "int32")),
    move("SQUEEZE Squeeze", lambda x: x[:, 0], Data("n 1 w c"), table="Squeeze", fields={"squeezeDims": [1]}),
    move("Unsqueeze", np.expand_dims, Data("n w c"), np.int32(1), op="EXPAND_DIMS"),
    lite("SHAPE Shape", np.shape, X, table="Shape", fields={"outType": 2}, gives=("int32",)),
    *(
        move("TRANSPOSE Transpose Cast", np.transpose, Data(shape), order)
        for shape, order in [
            ("n h w c", [0, 3, 1, 2]),
            ("n h w c", [0, 2, 3, 1]),
            ("n h w c", [3, 1, 0, 2]),
            ("w c", [1, 0]),
            ("n w c", [1, 0, 2]),
            ("n 2 h w c", [4, 2, 0, 3, 1]),
            ("n 2 h 3 w c", [5, 3, 1, 4, 2, 0]),
        ]
    ),
    move("BROADCAST_TO BroadcastTo Expand", np.broadcast_to, Data("3 1 c"), lambda c, k, **_: [2, 3, k + 1, c]),
    move("BROADCAST_TO BroadcastTo Expand", np.broadcast_to, Data(""), lambda c, **_: [2, c]),
    move("FILL", np.full, lambda c, **_: [2, c], Data("")),
    move("TILE Tile TileFusion", np.tile, X, [1, 2, 1, 3]),
    move("TILE Tile TileFusion", np.tile, Data("n c"), [3, 1]),
    strided("n h 2w c", ALL, slice(-1, None), slice(1, None, 2), ALL),
    strided("n h w c", ALL, slice(None, 3), ALL, slice(None, None, -1)),
    strided("n w 2c", ALL, slice(None, 5), slice(1, None)),
    strided("n 2 h w c", ALL, slice(1, 2), slice(None, None, -2), slice(-2, None), ALL),
    strided("2c", slice(-2, None, -3)),
    move("SLICE", lambda x, at, sizes: x[box(at, sizes)], Data("4 5 2c"), indices("3", 2), lambda c, **_: [3, 2, c]),
    concatenation(3, "n h w c", "n h w 3"),
    concatenation(1, "n h w c", "n 1 w c", "n h w c"),
    concatenation(0, *["n c"] * 12),
    move("SPLIT Split", lambda axis, x: np.split(x, 2, axis), np.int32(3), Data("n h w 2c"), **HALVES),
    move("SPLIT Split", lambda axis, x: np.split(x, 2, axis), np.int32(1), Data("n 4 c"), **HALVES),
    move("SPLIT_V Split", lambda x, _, axis: np.split(x, [1], axis), Data("n h w 3c"), [1, -1], np.int32(3), **UNEVEN),
    move("PAD Pad PadFusion", np.pad, X, PADS),
    move("PAD Pad PadFusion", np.pad, X, [[1, 0], [0, 0], [0, 0], [2, 1]]),
    move("PAD Pad PadFusion", np.pad, Data("n c"), [[0, 1], [2, 0]]),
    move("PAD Pad PadFusion", np.pad, Data("n 2 h w c"), [[0, 0], [1, 1], [0, 1], [1, 0], [0, 0]]),
    move("PADV2 Pad PadFusion", lambda x, pads, fill: np.pad(x, pads, constant_values=fill), X, PADS, Data("")),
    mirror("reflect", "n 2h 2w c", [[0, 0], [1, 0], [1, 1], [0, 0]]),
    mirror("symmetric", "n w 2c", [[0, 0], [1, 0], [1, 2]]),
    gather("7 w c", indices("n h", 7), 0),
    gather("n h 5 c", indices("3", 5, "int64"), 2),
    gather("n 5", indices("", 5), 1),
    move("GATHER_ND GatherND GatherNd", lambda x, i: x[i[..., 0], i[..., 1]], Data("5 5 c"), indices("n w 2", 5)),
    move("DYNAMIC_UPDATE_SLICE", updated, Data("n 5 c"), Data("n 2 c"), [0, 3, 0]),
    move("DYNAMIC_UPDATE_SLICE", updated, Data("2 3 9 5"), Data("1 2 4 3"), indices("4", 2)),
    lite(
        "SCATTER_ND TensorScatterAdd",
        scattered,
        indices("w 1", 5),
        Data("w c", MULTIPLIED),
        lambda c, **_: [5, c],
        kinds="fiu",
    ),
    lite(
        "ONE_HOT",
        lambda i, depth, on, off: np.where(i[..., None] == np.arange(depth), on, off),
        indices("n w", 5),
        lambda c, **_: np.int32(c),
        Data(""),
        Data(""),
        table="OneHot",
        fields={"axis": -1},
        kinds="fiub",
    ),
    lite("WHERE NonZero Where", np.argwhere, Data("n w c", element="bool"), gives=("int64",), kinds="b"),
    *(
        lite("EMBEDDING_LOOKUP", lambda i, x: x[i], indices("w", 300), table, gives=("float32",), kinds="q")
        for table in (Weights("300 c"), Weights("300 c", is_per_axis=False))
    ),
    move("SPACE_TO_DEPTH SpaceToDepth", space_to_depth, Data("n 2h 2w c"), table="SpaceToDepth", **BLOCKS),
    move("DEPTH_TO_SPACE DepthToSpace", depth_to_space, Data("n h w 4c"), table="DepthToSpace", **BLOCKS),
    move("SPACE_TO_BATCH_ND", space_to_batch, Data("n 2h 2w c"), [2, 2], [[1, 1], [0, 2]]),
    move("SPACE_TO_BATCH_ND", space_to_batch, Data("n 2h 2w c"), [2, 2], [[0, 0], [0, 0]]),
    move("BATCH_TO_SPACE_ND", batch_to_space, Data("4n h w c"), [2, 2], [[1, 0], [0, 0]]),
    move("RESIZE_NEAREST_NEIGHBOR Resize", doubled, Data("n 3 5 c"), [6, 10], table="ResizeNearestNeighbor"),
]

RECIPES = ACTIVATIONS + PAIRS + CONVERSIONS + REDUCTIONS + MOVEMENTS
