"""ONNX nodes, whose meaning is what ONNX Runtime gives for them, unoptimised and on real numbers.

An op's first recipe is run at every edge, and its others at a few.
"""

from dataclasses import replace

import numpy as np

from .elements import ANY, DIVISOR, MULTIPLIED, POSITIVE, SUMMED, Domain, between
from .recipes import KEPT, Bias, Data, Weights, node

X = Data()
IMAGE = Data("n c h w")
UNIT = between(-1, 1)
SMALL = Domain(-1, 1)


def unary(rows, domain=ANY, call=None, kinds="f", **traits):
    return node(rows, f"y = {call or rows.split()[0]}(x)", {"x": Data(domain=domain)}, kinds=kinds, **traits)


def binary(rows, left=ANY, right=ANY, call=None, **traits):
    operands = {"a": Data(domain=left), "b": Data("w c", right)}
    return node(rows, f"y = {call or rows.split()[0]}(a, b)", operands, **traits)


def layer(rows, call, weights, bias="3", x=IMAGE, then="", **traits):
    operands = {"x": x, "w": weights if isinstance(weights, Data) else Weights(weights, SMALL), "b": Bias(bias, SMALL)}
    text = f"u = {call}(x, w, b)  y = {then}(u)" if then else f"y = {call}(x, w, b)"
    return node(rows, text, operands, is_finite=True, **{"kinds": "fq"} | traits)


def pools(rows, **traits):
    op = rows.split()[0]
    forms = ["kernel_shape=[$j,$k]", 'kernel_shape=[3,2], strides=[2,2], auto_pad="SAME_UPPER"']
    forms += ['kernel_shape=[$j,$k], strides=[$j,$k], auto_pad="SAME_UPPER"']
    forms += ["kernel_shape=[3,3], pads=[1,1,1,1]", "kernel_shape=[1,1], strides=[1,2]"]
    return [node(rows, f"y = {op}<{form}>(x)", {"x": IMAGE}, scale=KEPT, kinds="fq", **traits) for form in forms]


def resize(rows, mode, coordinates, factors):
    text = f'y = Resize<mode="{mode}", coordinate_transformation_mode="{coordinates}", nearest_mode="floor">(x, "", s)'
    return node(
        rows, text, {"x": IMAGE, "s": np.float32([1, 1, *factors])}, scale=KEPT, kinds="fq", is_finite=mode == "linear"
    )


def recurrent(op, gates, attributes=""):
    operands = {"x": Data("w n c", SMALL), "w": Weights(f"1 {8 * gates} c", between(-0.25, 0.25))}
    operands |= {"r": Weights(f"1 {8 * gates} 8", between(-0.25, 0.25)), "b": Bias(f"1 {16 * gates}", SMALL)}
    return node(op, f"y = {op}<hidden_size=8{attributes}>(x, w, r, b)", operands, kinds="f", is_finite=True)


def indices(shape, count):
    return Data(shape, between(-count, count - 1), "int64")


def product(a, b, rows="MatMul BATCH_MATMUL MatMulFusion"):
    return node(rows, "y = MatMul(a, b)", {"a": Data(a, Domain(bits=0.25)), "b": Data(b, Domain(bits=0.25))})


ELEMENTWISE = [
    *(unary(op, UNIT) for op in ("Acos", "Asin", "Atanh")),
    *(unary(op) for op in ("Asinh", "Atan", "Cosh", "Sinh", "Tan", "Erf", "Mish", "Gelu")),
    unary("Softplus Activation"),
    unary("Acosh", between(1, 9)),
    unary("Reciprocal", DIVISOR),
    node(
        "RSQRT",
        "s = Add(x, tiny)  r = Sqrt(s)  y = Reciprocal(r)",
        {"x": Data(domain=POSITIVE), "tiny": np.float32(1e-5)},
        dtypes="float32",
    ),
    unary("HardSigmoid Activation", call="HardSigmoid<alpha=0.16666667>", kinds="fq"),
    unary("Gelu GELU Activation", call='Gelu<approximate="tanh">', kinds="fq"),
    unary("IsNaN NOT_EQUAL NotEqual", gives=("bool",)),
    unary("BitwiseNot", kinds="iu"),
    node("Clip", "l = Cast<to=$T>(low)  h = Cast<to=$T>(high)  y = Clip(x, l, h)", {"x": X, "low": 1, "high": 5}),
    # For a runtime that has these types only within a model.
    *(
        node(
            "Cast",
            f"h = Cast<to={code}>(x)  t = Concat<axis=0>(h, h)  y = Cast<to=1>(t)",
            {"x": Data(domain=between(0, 100), element="int32")},
            gives=("float32",),
            kinds="fV",
            dtypes=dtype,
        )
        for dtype, code in (("float16", 10), ("bfloat16", 16))
    ),
    *(binary(op, kinds="iu") for op in ("BitwiseAnd", "BitwiseOr")),
    binary("Xor", kinds="b"),
    binary("Mod", SUMMED, DIVISOR, call="Mod<fmod=1>", kinds="f"),
    binary("Mod", MULTIPLIED, DIVISOR, call="Mod<fmod=1>", kinds="iu"),
    node(
        "QuantizeLinear",
        "y = QuantizeLinear(x, step, zero)",
        {"x": Data(element="float32"), "step": np.float32(1 / 16), "zero": Bias("", between(3, 9))},
        opset=21,
        kinds="iu",
    ),
    node(
        "DequantizeLinear",
        "y = DequantizeLinear(x, step)",
        {"x": X, "step": np.float32(0.1)},
        opset=21,
        gives=("float32",),
        kinds="iu",
    ),
    node("Identity", "y = Identity(x)", {"x": X}, scale=KEPT),
]

CONV = "Conv CONV_2D Conv2DFusion"
DEPTHWISE = "DEPTHWISE_CONV_2D Conv Conv2DFusion"
TRANSPOSED = "ConvTranspose TRANSPOSE_CONV Conv2dTransposeFusion"
DENSE = "Gemm FULLY_CONNECTED FullConnection MatMulFusion"
VOLUME = Data("n c 3 h w")

LAYERS = [
    layer(CONV, "Conv", "3 c j k"),
    layer(CONV, 'Conv<strides=[2,2], auto_pad="SAME_UPPER">', "3 c j k", then="Relu"),
    layer(CONV, "Conv<pads=[1,1,1,1]>", "9 c 3 3", "9"),
    layer(CONV, "Conv<dilations=[2,2], pads=[2,2,2,2]>", "3 c 3 3"),
    layer(CONV, "Conv", Weights("9 c 1 1", SMALL, is_per_axis=False), "9"),
    layer(CONV, "Conv<group=2>", "6 2c 1 1", "6", Data("n 4c h w")),
    layer(DEPTHWISE, "Conv<group=$c>", "c 1 j k", "c"),
    layer(DEPTHWISE, "Conv<group=$c, pads=[1,1,1,1]>", "c 1 3 3", "c", then="Relu"),
    layer(DEPTHWISE, 'Conv<group=$c, strides=[2,2], auto_pad="SAME_UPPER">', "2c 1 3 3", "2c"),
    layer(DEPTHWISE, "Conv<group=$c, dilations=[2,2], pads=[2,2,2,2]>", "c 1 3 3", "c"),
    *(
        layer(TRANSPOSED, f"ConvTranspose<{window}>", Weights(shape, SMALL, is_per_axis=False))
        for window, shape in [
            ("strides=[1,1]", "c 3 2 3"),
            ("strides=[2,2]", "c 3 2 2"),
            ("strides=[2,2], pads=[0,0,1,1]", "c 3 3 3"),
            ("strides=[3,2], pads=[1,1,1,1]", "c 3 5 4"),
        ]
    ),
    layer("CONV_3D Conv", "Conv", "3 c 2 j k", x=VOLUME, kinds="f"),
    layer("CONV_3D_TRANSPOSE ConvTranspose", "ConvTranspose<strides=[1,2,2]>", "c 3 2 2 3", x=VOLUME, kinds="f"),
    layer(DENSE, "Gemm<transB=1>", Weights("5 c", SMALL, is_per_axis=False), "5", Data("w c")),
    layer(DENSE, "Gemm<transB=1>", "19 c", "19", Data("n c"), then="Relu"),
    node(DENSE, "y = MatMul(x, w)", {"x": Data("n w c"), "w": Weights("c 5", SMALL, is_per_axis=False)}, kinds="fq"),
    product("n h w c", "n h c 3"),
    product("n w c", "1 c h"),
    product("n 2 h w c", "2 1 c 3"),
    node("MatMul BATCH_MATMUL", "t = Transpose<perm=[0,2,1]>(b)  y = MatMul(a, t)", product("n w c", "n h c").operands),
    node("Einsum", 'y = Einsum<equation="nwc,nhc->hnw">(a, b)', product("n w c", "n h c").operands),
    node(
        "com.microsoft.MatMulNBits",
        "signs = Sign(w)  steps = Mul(signs, most)  ones = Sign(x)  y = MatMul(ones, steps)",
        {"x": Data("w 256"), "w": Weights("256 32", between(0, 1)), "most": np.float32(7)},
        is_finite=True,
        options={"quantize": "int4"},
    ),
    node(
        "DynamicQuantizeLinear MatMulInteger DynamicQuant",
        "signs = Sign(w)  ones = Sign(x)  most = Relu(ones)  y = MatMul(most, signs)",
        {"x": Data("w 256", element="float32"), "w": Weights("256 32", element="float32")},
        gives=("float32",),
        is_finite=True,
        options={"quantize": "dynamic"},
    ),
    node(
        "com.microsoft.GatherBlockQuantized",
        "signs = Sign(w)  steps = Mul(signs, most)  y = Gather(steps, i)",
        {
            "i": indices("n 3", 32),
            "w": Weights("32 64", between(0, 1), element="float32"),
            "most": np.float32(7),
        },
        gives=("float32",),
        options={"quantize": "int4"},
    ),
    node(
        "DEQUANTIZE Cast",
        "y = MatMul(x, w)",
        {"x": Data("w c", element="float32"), "w": Weights("c 300", element="float32")},
        gives=("float32",),
        dtypes="float16",
        options={"quantize": "fp16"},
    ),
    recurrent("RNN", 1),
    recurrent("GRU", 3),
    recurrent("LSTM", 4),
    node(
        "Attention",
        "y = Attention<q_num_heads=2, kv_num_heads=2>(q, k, v)",
        dict.fromkeys("qkv", Data("n w 2c", UNIT)),
        opset=23,
    ),
]

NORMS = [
    node(
        "LayerNormalization LayerNormFusion",
        "y = LayerNormalization(x, s, b)",
        {"x": X, "s": Bias("c"), "b": Bias("c")},
    ),
    node("RMSNormalization", "y = RMSNormalization(x, s)", {"x": X, "s": Bias("c")}, opset=23),
    node("InstanceNormalization", "y = InstanceNormalization(x, s, b)", {"x": IMAGE, "s": Bias("c"), "b": Bias("c")}),
    node("LRN LOCAL_RESPONSE_NORMALIZATION", "y = LRN<size=3, alpha=0.1>(x)", {"x": IMAGE}, is_finite=True),
    node("Softmax SOFTMAX", "y = Softmax<axis=1>(x)", {"x": IMAGE}, scale=(0, 1), kinds="fq"),
]

IMAGES = [
    *pools("MaxPool MAX_POOL_2D MaxPoolFusion", orders=True),
    replace(pools("MaxPool")[0], kinds="iu"),
    node("MAX_POOL_2D", "r = Relu(x)  y = MaxPool<kernel_shape=[$j,$k]>(r)", {"x": IMAGE}, kinds="f", orders=True),
    *pools("AveragePool AVERAGE_POOL_2D AvgPoolFusion", is_finite=True),
    node("GlobalAveragePool MEAN AvgPoolFusion", "y = GlobalAveragePool(x)", {"x": IMAGE}, kinds="fq"),
    resize("RESIZE_BILINEAR Resize", "linear", "half_pixel", [2, 2]),
    resize("RESIZE_BILINEAR Resize", "linear", "align_corners", [3, 2]),
    resize("RESIZE_BILINEAR Resize", "linear", "asymmetric", [1, 4]),
    resize("RESIZE_NEAREST_NEIGHBOR Resize", "nearest", "asymmetric", [3, 2]),
    node("GridSample", "y = GridSample(x, grid)", {"x": IMAGE, "grid": Data("n 3 5 2", between(-1.5, 1.5))}, kinds="f"),
    node(
        "RoiAlign",
        "r = Cast<to=$T>(boxes)  y = RoiAlign<output_height=2, output_width=3>(x, r, image)",
        {"x": IMAGE, "boxes": np.array([[0, 0, 4, 3], [1, 2, 9, 5]]), "image": [0, 0]},
    ),
    node(
        "DeformConv",
        "y = DeformConv(x, w, offset)",
        {"x": IMAGE, "w": Weights("3 c 1 1"), "offset": Data("n 2 h w", between(-2, 2))},
    ),
    node(
        "NonMaxSuppression NON_MAX_SUPPRESSION_V5",
        """boxes = Add(corners, extent)  ranks = CumSum(steps, axis)  scores = Sin(ranks)
           y = NonMaxSuppression(boxes, scores, most, overlap)""",
        {"corners": Data("1 9 4", between(0, 1)), "extent": np.float32([0, 0, 1.01, 1.01])}
        | {"steps": Data("1 1 9", between(1, 2)), "axis": 2, "most": [5], "overlap": np.float32([0.4])},
        gives=("int64",),
        is_finite=True,
    ),
]

ROWS = np.array([[3], [0]])

# Unlike in TFLite, the operands and the result may each have a scale of their own.
RESCALED = [
    node(rows, f"y = {call}", operands, scale=KEPT, kinds="q")
    for rows, call, operands in [
        ("Concat CONCATENATION", "Concat<axis=1>(a, b)", {"a": X, "b": X}),
        ("Pad PAD PadFusion", "Pad(x, pads)", {"x": X, "pads": [0, 1, 2, 0, 0, 0, 1, 0]}),
        ("Transpose TRANSPOSE", "Transpose<perm=[0,3,1,2]>(x)", {"x": X}),
        ("MAXIMUM Maximum", "Max(a, b)", {"a": X, "b": X}),
        ("REDUCE_MAX", "ReduceMax(x, axes)", {"x": X, "axes": [2]}),
    ]
]

INDEXING = [
    node(
        "GatherElements", "y = GatherElements<axis=1>(x, i)", {"x": Data("n 5 c"), "i": indices("n 3 c", 5)}, scale=KEPT
    ),
    node(
        "ScatterND ScatterNdUpdate",
        "y = ScatterND(x, i, u)",
        {"x": Data("5 c"), "i": ROWS, "u": Data("2 c")},
        scale=KEPT,
    ),
    node(
        "ScatterElements", "y = ScatterElements(x, i, u)", {"x": Data("5 1"), "i": ROWS, "u": Data("2 1")}, scale=KEPT
    ),
    node(
        "SLICE Slice StridedSlice",
        "end = Add(at, two)  y = Slice(x, at, end, axes)",
        {"x": Data("n 5 c"), "at": Data("1", between(0, 3), "int64"), "two": [2], "axes": [1]},
        scale=KEPT,
    ),
    node("FILL BROADCAST_TO BroadcastTo Expand", "s = Shape(x)  y = Expand(v, s)", {"v": Data(""), "x": X}, scale=KEPT),
    node(
        "RANGE Range",
        "count = Size(x)  y = Range(zero, count, one)",
        {"x": Data("n w", element="float32"), "zero": 0, "one": 1},
        gives=("int64",),
    ),
    node("RandomUniform", "r = RandomUniform<shape=[3,$c]>()  zero = Floor(r)  y = Add(x, zero)", {"x": Data("3 c")}),
    node(
        "RandomUniformLike RANDOM_UNIFORM UniformReal",
        "r = RandomUniformLike(x)  zero = Floor(r)  y = Add(x, zero)",
        {"x": Data(element="float32")},
        gives=("float32",),
    ),
]

CONTROL = [
    node(
        "If IF Switch Call PartialFusion",
        """y = If(flag) <then_branch = g () => ($type[] first) { first = Concat<axis=0>(a, b) },
                         else_branch = g () => ($type[] second) { second = Concat<axis=0>(b, a) }>""",
        {"a": X, "b": X, "flag": Data("", element="bool")},
        kinds="fiub",
    ),
    node(
        "Loop WHILE Switch Call PartialFusion",
        """y, z = Loop(count, "", a, b) <body = g (int64 i, bool go, $type[] p, $type[] q)
               => (bool on, $type[] r, $type[] s) { on = Identity(go)  r = Identity(q)  s = Identity(p) }>""",
        {"a": X, "b": X, "count": Data("", between(0, 3), "int64")},
        gives=(None, None),
        kinds="fiub",
    ),
]

RECIPES = ELEMENTWISE + LAYERS + NORMS + IMAGES + RESCALED + INDEXING + CONTROL
