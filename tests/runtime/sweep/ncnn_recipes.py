"""The recipes that reach each of ncnn's layers: those of the other runtimes' ops, and a few of its own."""

from dataclasses import replace

import numpy as np

from . import lite_recipes, onnx_recipes
from .elements import Element, between
from .onnx_recipes import IMAGE, SMALL, VOLUME, X, indices, layer, recurrent
from .recipes import Bias, Data, Weights, node

# By layer, the ops whose recipes lead to it.
OPS = {
    "BinaryOp": """ADD SUB MUL DIV MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD POW ATAN2 SQUARED_DIFFERENCE SELECT_V2
        LOGICAL_AND LOGICAL_OR LOGICAL_NOT BROADCAST_TO FILL QUANTIZE DEQUANTIZE LOG_SOFTMAX L2_NORMALIZATION
        Softplus""",
    "UnaryOp": """ABS NEG FLOOR CEIL ROUND SQUARE SQRT RSQRT EXP SIN COS Tan Asin Acos Atan Reciprocal Sinh Cosh Asinh
        Acosh Atanh""",
    "Threshold": "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL IsNaN SIGN CAST ONE_HOT",
    "Reduction": "SUM MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ALL REDUCE_ANY ARG_MAX ARG_MIN TOPK_V2 SHAPE",
    "GridSample": "GATHER GATHER_ND GatherElements SCATTER_ND ScatterND",
    "Clip": "RELU6 RELU_N1_TO_1 Clip",
    "Concat": "CONCATENATION",
    "Convolution": "CONV_2D",
    "Convolution3D": "CONV_3D",
    "ConvolutionDepthWise": "DEPTHWISE_CONV_2D",
    "Crop": "SLICE STRIDED_SLICE",
    "CumulativeSum": "CUMSUM RANGE",
    "Deconvolution": "TRANSPOSE_CONV",
    "Deconvolution3D": "CONV_3D_TRANSPOSE",
    "ELU": "ELU",
    "Erf": "Erf",
    "GELU": "GELU",
    "Gemm": "FULLY_CONNECTED",
    "GroupNorm": "InstanceNormalization",
    "GRU": "GRU",
    "HardSigmoid": "HardSigmoid",
    "HardSwish": "HARD_SWISH",
    "InnerProduct": "FULLY_CONNECTED",
    "Input": "Identity",
    "Interp": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    "LayerNorm": "LayerNormalization",
    "Log": "LOG",
    "LRN": "LRN",
    "LSTM": "LSTM",
    "MatMul": "BATCH_MATMUL",
    "MemoryData": "ADD",
    "Mish": "Mish",
    "Padding": "PAD PADV2 MIRROR_PAD",
    "Permute": "TRANSPOSE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND",
    "PixelShuffle": "DEPTH_TO_SPACE",
    "Pooling": "MAX_POOL_2D AVERAGE_POOL_2D GlobalAveragePool",
    "ReLU": "RELU LEAKY_RELU",
    "Reorg": "SPACE_TO_DEPTH",
    "Reshape": "RESHAPE SQUEEZE",
    "RMSNorm": "RMSNormalization",
    "RNN": "RNN",
    "Sigmoid": "LOGISTIC",
    "Slice": "SPLIT SPLIT_V",
    "Softmax": "SOFTMAX",
    "Split": "Identity",
    "TanH": "TANH",
    "Tile": "TILE",
}

BORROWED = [
    replace(recipe, rows=f"{name} {op}")
    for name, ops in OPS.items()
    for op in ops.split()
    for recipe in lite_recipes.RECIPES + onnx_recipes.RECIPES
    if op in recipe.rows.split()
]

OWN = [
    recurrent("GRU", 3, ", linear_before_reset=1"),
    node("Cast", "h = Cast<to=10>(x)  y = Cast<to=1>(h)", {"x": X}, kinds="f"),
    node("Dequantize", "y = Cast<to=1>(x)", {"x": X}, gives=("float32",), kinds="i"),
    node("Exp", "l = Log(x)  y = Exp(l)", {"x": Data(domain=between(0, 9))}, kinds="f"),
    # Between the pixels: on one, the source multiplies an infinite neighbour by 0 and gives NaN, and we do not.
    node(
        "GridSample",
        "between = Add(grid, nudge)  y = GridSample(x, between)",
        {"x": IMAGE, "grid": Data("n 3 5 2", between(-1.5, 1.5)), "nudge": np.float32(0.001)},
        kinds="f",
    ),
    node("Noop", "y = Neg(x)", {"x": X, "unused": X}),
    node("Power", "y = Pow(x, e)", {"x": Data(domain=between(0, 9)), "e": np.float32(1.3)}, kinds="f"),
    node("PReLU", "y = PRelu(x, s)", {"x": IMAGE, "s": Bias("c 1 1")}, kinds="f"),
    node("Swish", "s = Sigmoid(x)  y = Mul(x, s)", {"x": X}, kinds="f", is_finite=True),
    node(
        "Embed GridSample MemoryData Reshape",
        "y = Gather(table, i)",
        {"i": replace(indices("n w", 700), element=None), "table": Weights("700 8c", element="float32")},
        gives=("float32",),
        kinds="i",
        dtypes="int32",
    ),
    node(
        "ShuffleChannel",
        "r = Relu(x)  g = Reshape(r, apart)  t = Transpose<perm=[0,2,1,3,4]>(g)  y = Reshape(t, whole)",
        {"x": Data("1 6c 3 5"), "apart": [1, 3, -1, 3, 5], "whole": [1, -1, 3, 5]},
        kinds="f",
    ),
    layer("Scale", "Conv", Weights("9 c j k", SMALL, element="quantized int8"), "9", kinds="f"),
    layer("ConvolutionDepthWise3D", "Conv<group=2>", "6 c 2 j k", "6", Data("n 2c 3 h w"), kinds="f"),
    layer(
        "DeconvolutionDepthWise", "ConvTranspose<group=2, strides=[2,2]>", "2c 3 3 2", "6", Data("n 2c h w"), kinds="f"
    ),
    layer("DeconvolutionDepthWise3D", "ConvTranspose<group=2>", "2c 3 2 2 2", "6", Data("n 2c 3 h w"), kinds="f"),
    layer("Convolution", "Conv<pads=[0,1,1,0,1,1], strides=[1,2,2]>", "3 c 1 3 3", x=VOLUME, kinds="f"),
    layer("Convolution", "Conv<pads=[1,0,0,1,0,0]>", "3 c 3 1 1", x=VOLUME, kinds="f"),
    layer("Convolution", "Conv<strides=[2]>", "3 c k", x=Data("n c w"), kinds="f"),
    node("Pooling3D", "y = MaxPool<kernel_shape=[2,$j,$k]>(x)", {"x": VOLUME}, kinds="f", orders=True),
    node(
        "Pooling3D",
        "y = AveragePool<kernel_shape=[3,3,3], pads=[1,1,1,1,1,1]>(x)",
        {"x": VOLUME},
        kinds="f",
        is_finite=True,
    ),
    node(
        "Split",
        "size = Shape(x)  wide = Expand(v, size)  y = Concat<axis=0>(wide, x)",
        {"x": Data("n w"), "v": Data("1")},
        kinds="i",
    ),
]

# The layers in which the other types' own arithmetic is done.
EMULATING = ("BinaryOp", "UnaryOp", "Threshold", "Reduction")


def recipes_for(layer):
    return [recipe for recipe in BORROWED + OWN if layer in recipe.rows.split()]


def elements_held_as(type, layer):
    """Every Mat but an int32 input holds floats, whatever the type of its value."""
    others = ["bool", "int8", "uint8", "int16", "int32"] * (type == "float32" and layer in EMULATING)
    return map(Element.named, [type, *others])
