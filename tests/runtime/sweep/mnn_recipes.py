"""The recipes for MNN's kernels, which are mostly those of other runtimes' ops."""

from dataclasses import replace

import numpy as np

from . import lite_recipes, onnx_recipes
from .elements import between
from .onnx_recipes import IMAGE, SMALL, layer, unary
from .recipes import Bias, Data, Weights, node

# The rows whose recipes reach each op, where those have another name. Case does not matter.
SHARED_ROWS = {
    "SIGMOID": "LOGISTIC",
    "HARDSWISH": "HARD_SWISH",
    "BNLL": "Softplus",
    "GELU_STANDARD": "Gelu",
    "ReLU": "RELU LEAKY_RELU",
    "ReLU6": "RELU6 Clip",
    "REALDIV": "DIV",
    "SquaredDifference": "SQUARED_DIFFERENCE",
    "MUL": "MUL LOGICAL_AND",
    "BITWISE_AND": "BitwiseAnd",
    "BITWISE_OR": "BitwiseOr",
    "Select": "SELECT_V2",
    "Where": "NonZero",
    "FloatToInt8": "QUANTIZE",
    "Int8ToFloat": "DEQUANTIZE",
    "Convolution": "CONV_2D FULLY_CONNECTED CONV_3D",
    "ConvInt8": "CONV_2D FULLY_CONNECTED",
    "ConvolutionDepthwise": "DEPTHWISE_CONV_2D",
    "DepthwiseConvInt8": "DEPTHWISE_CONV_2D",
    "Deconvolution": "ConvTranspose",
    "ConvertTensor": "MaxPool FULLY_CONNECTED TRANSPOSE",
    "Pack": "MUL",
    "Pooling": "MaxPool AveragePool GlobalAveragePool",
    "Interp": "Resize",
    "LayerNorm": "LayerNormalization RMSNormalization InstanceNormalization",
    "RNNSequenceGRU": "GRU",
    "SliceTf": "SLICE SPLIT",
    "Padding": "PAD PADV2 MIRROR_PAD",
    "GatherV2": "GATHER GATHER_ND GatherElements",
    "GatherElements": "TOPK_V2",
    "ScatterNd": "ScatterND SCATTER_ND",
    "Reduction": "ReduceFusion",
    "TopKV2": "TOPK_V2",
}


def after_pool(rows, call, **operands):
    """The pool leaves its result packed."""
    text = f"p = MaxPool<kernel_shape=[1,1], strides=[1,2]>(x)  {call}"
    return node(rows, text, {"x": IMAGE} | operands, kinds="f", orders=True)


def transposed_depthwise(window, kernel):
    operands = {"x": IMAGE, "w": Weights(f"c 1 {kernel}", SMALL), "b": Bias("c", SMALL)}
    text = f"y = ConvTranspose<group=$c, {window}>(x, w, b)"
    return node("DeconvolutionDepthwise", text, operands, kinds="f", is_finite=True)


def resize(mode, coordinates, factors):
    text = f'y = Resize<mode="{mode}", coordinate_transformation_mode="{coordinates}">(x, "", s)'
    return node("Resize", text, {"x": IMAGE, "s": np.float32([1, 1, *factors])}, kinds="f", is_finite=True)


def recurrent(rows, op, gates, attributes):
    small = between(-0.25, 0.25)
    operands = {"x": Data("w n c", SMALL), "w": Weights(f"2 {8 * gates} c", small)}
    operands |= {"r": Weights(f"2 {8 * gates} 8", small), "b": Bias(f"2 {16 * gates}", SMALL)}
    text = f'y, z = {op}<hidden_size=8, direction="bidirectional"{attributes}>(x, w, r, b)'
    return node(rows, text, operands, gives=(None, None), kinds="f", is_finite=True)


# The runtime chooses a Winograd transform that keeps only three digits, and a file has no say in that.
BY_WINOGRAD = "y = Conv<pads=[1,1,1,1]>(x, w, b)"

OWN = [
    layer("Convolution", "Conv<pads=[1,1,1,0]>", "9 c 3 2", "9"),
    node("SILU", "s = Sigmoid(x)  y = Mul(x, s)", {"x": Data()}, kinds="f"),
    after_pool("Scale", "m = Mul(p, s)  y = Add(m, b)", s=Bias("c 1 1"), b=Bias("c 1 1")),
    after_pool("PReLU", "y = PRelu(p, s)", s=Bias("c 1 1")),
    after_pool("ConvertTensor", "q = Relu(x)  e = Abs(p)  y = Concat<axis=1>(p, e)"),
    after_pool("ConvertTensor", "m = GlobalAveragePool(p)  y = Mul(p, m)"),
    after_pool("ConvertTensor", "y = Pad(p, pads)", pads=[0, 1, 0, 2, 0, 2, 1, 0]),
    transposed_depthwise("strides=[2,2]", "2 2"),
    transposed_depthwise("strides=[2,3], pads=[1,1,0,1], output_padding=[1,0]", "3 4"),
    resize("cubic", "align_corners", [2, 3]),
    resize("cubic", "half_pixel", [2, 2]),
    recurrent("LSTM", "LSTM", 4, ""),
    recurrent("RNN", "RNN", 1, ""),
    recurrent("RNNSequenceGRU", "GRU", 3, ""),
    recurrent("RNNSequenceGRU", "GRU", 3, ", linear_before_reset=1"),
    node("Squeeze", "y = Squeeze(x)", {"x": Data("n 1 w c")}),
    unary("Identity", call="Cast<to=$T>", kinds="iu"),
]


def recipes_for(op):
    def letters(name):
        return name.replace("_", "").lower()

    rows = set(map(letters, [op, *SHARED_ROWS.get(op, "").split()]))
    known = lite_recipes.RECIPES + onnx_recipes.RECIPES + OWN
    suited = [recipe for recipe in known if rows & set(map(letters, recipe.rows.split()))]
    if op == "GridSample":  # whether an infinity with no weight counts is not defined
        return [replace(recipe, is_finite=True) for recipe in suited]
    return [recipe for recipe in suited if op != "Convolution" or str(recipe) != BY_WINOGRAD]
