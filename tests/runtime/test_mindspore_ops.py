"""Each primitive is read with the meaning that MindSpore Lite's runtime gives it."""

import numpy as np
import pytest

from harness import noise
from mindspore_models import DATA_TYPES, LIST, MindSporeModel

i32, f32 = np.int32, np.float32


def elementwise(m):
    x, y = m.input("x", [2, 3]), m.input("y", [3])
    positive = m.op("ExpFusion", [x])
    for kind in ("Abs", "Ceil", "Cos", "Erf", "Floor", "Neg", "Round", "Sin", "Square", "OnesLike", "ZerosLike"):
        yield m.op(kind, [x])
    for kind in ("Log", "Log1p", "Reciprocal", "Rsqrt", "Sqrt"):
        yield m.op(kind, [positive])
    for kind in ("AddFusion", "MulFusion"):
        yield m.op(kind, [x, y], activation="Relu")
    for kind in ("BiasAdd", "FloorDiv", "FloorMod", "Maximum", "Minimum", "Mod", "RealDiv", "SquaredDifference"):
        yield m.op(kind, [x, y])
    for kind in ("DivFusion", "SubFusion"):
        yield m.op(kind, [x, y])
    for function in ("Relu6", "Sigmoid", "Elu", "LeakyRelu", "Softplus", "Tanh", "HardSwish", "HardSigmoid", "Swish"):
        yield m.op("Activation", [x], function=function, alpha=0.3)
    yield m.op("Activation", [x], function="HardTanh", min=-0.2, max=0.4)
    yield m.op("Activation", [x], function="Gelu", approximate=True)
    for mode in ("Product", "Sum", "Maximum"):
        yield m.op("Eltwise", [x, positive], mode=mode)
    yield m.op("AddN", [x, positive, x])
    yield m.op("Clip", [x], min=0, max=6)
    yield m.op("ExpFusion", [x], base=-1, scale=0.5, shift=0)
    yield m.op("ExpFusion", [x], base=-1, scale=1, shift=1)
    yield m.op("PowFusion", [positive, f32([1.5])], scale=2, shift=1)
    yield m.op("ScaleFusion", [x, noise(2), noise(2, seed=1)], axis=0, activation="Relu")
    yield m.op("GLU", [m.op("Concat", [x, positive], axis=1)], axis=1)


def logic(m):
    x, y = (m.op("Round", [m.input(name, [2, 5])]) for name in "xy")
    tests = [
        m.op(kind, [x, y], "bool") for kind in ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
    ]
    yield from tests
    yield m.op("LogicalAnd", [tests[3], tests[5]], "bool")
    yield m.op("LogicalOr", [tests[0], tests[2]], "bool")
    yield m.op("LogicalNot", [tests[2]], "bool")
    yield m.op("IsFinite", [x], "bool")
    yield m.op("Where", [tests[2], x, y])
    yield m.op("Cast", [x, [DATA_TYPES["int32"]]], "int32")


def movement(m):
    x = m.input("x", [2, 3, 4])
    yield m.op("BroadcastTo", [m.op("Unsqueeze", [x], axes=[1])], dims=[2, 2, 3, 4])
    yield m.op("Squeeze", [m.op("ExpandDims", [x, [1]])], axes=[1])
    yield m.op("Concat", [x, x], axis=1)
    yield m.op("Stack", [x, x], axis=-1)
    yield m.op("Flatten", [x])
    yield m.op("Reshape", [x, [0, -1, 2]])
    yield m.op("Transpose", [x, [2, 0, 1]])
    yield m.op("TileFusion", [x, [1, 2, 2]], dims=[0, 1, 2])
    yield m.op("SliceFusion", [x, [1, 0, 1], [1, -1, 2]], axes=[0, 1, 2])
    yield m.op("StridedSlice", [x, [0, 2, 0], [0, 0, 4], [1, -1, 2]], end_mask=1, shrink_mask=0)
    yield from m.op("Split", [x], ["float32"] * 2, count=2, sizes=[1, -1], axis=2)
    yield from m.op("Unstack", [x], ["float32"] * 2, axis=0)
    yield m.op("ReverseV2", [x], axes=[1])
    yield m.op("ReverseSequence", [x, [2, 3]], sequence_axis=1, batch_axis=0)
    yield m.op("PadFusion", [x, [[0, 0], [1, 2], [2, 0]]], value=3)
    yield m.op("PadFusion", [x, [[0, 0], [1, 2], [2, 0]]], border="Reflect")
    yield m.op("Tril", [x, [1]])
    yield m.op("Triu", [x, [-1]])
    shape = m.op("Shape", [x], "int32")
    yield shape
    yield m.op("Size", [x], "int32")
    yield m.op("ConstantOfShape", [shape], data_type=DATA_TYPES["float32"], value=[2])
    yield m.op("Fill", [f32([4]), shape])
    yield m.op("Range", [f32([1]), f32([4]), f32([0.5])])


def selection(m):
    x, places = m.input("x", [4, 3]), m.input("places", [2], "int32")
    yield m.op("Gather", [x, places, [0]])
    yield m.op("GatherD", [x, [1], [[2], [0], [1], [1]]])
    yield m.op("GatherNd", [x, [[3, 1], [0, 2]]])
    yield m.op("OneHot", [places, [4], f32([2]), f32([-1])], axis=-1)
    yield m.op("TensorScatterAdd", [x, [[2], [0]], noise(2, 3)])
    yield m.op("CumSum", [x, [1]], exclusive=True, reverse=True)
    yield m.op("ArgMaxFusion", [x], "int32", axis=1, top_k=1, keep_dims=True)
    yield m.op("ArgMinFusion", [x], axis=0, top_k=2, keep_dims=True, gives_values=True)
    yield from m.op("TopKFusion", [x, [2]], ["float32", "int32"], axis=-1, largest=1)
    for mode in ("Mean", "Max", "Min", "Prod", "Sum", "SumOfSquares", "SumOfMagnitudes", "L2"):
        # Some kernels overwrite their input, so each gets its own.
        yield m.op("ReduceFusion", [m.op("Neg", [x]), [1]], mode=mode, coefficient=2)
    yield m.op("ReduceFusion", [x, [0]], mode="Sum", to_end=True, coefficient=2, keep_dims=True)


def scattering(m):
    updates = m.input("updates", [2, 3])
    yield m.op("ScatterNdUpdate", [noise(4, 3), [[2], [0]], updates])


def layers(m):
    x, rows, scale = m.input("x", [1, 5, 6, 4]), m.input("rows", [3, 4]), noise(4, low=1, high=2)
    window = {"kernel": [3, 2], "strides": [2, 1]}
    conv = window | {"dilations": [1, 1], "groups": 1, "in_channels": 4, "out_channels": 2}
    yield m.op("Conv2DFusion", [x, noise(2, 3, 2, 4), noise(2)], pads=[1, 0, 0, 1], activation="Relu", **conv)
    yield m.op("Conv2dTransposeFusion", [x, noise(4, 3, 2, 2), noise(2)], pad_mode="Same", **conv)
    for kind in ("AvgPoolFusion", "MaxPoolFusion"):
        yield m.op(kind, [x], pads=[1, 0, 0, 1], round_mode="Ceil", **window)
        yield m.op(kind, [x], **{"global": True}, **window)
    yield m.op("MatMulFusion", [rows, noise(5, 4), noise(5)], transpose_b=True, activation="Relu")
    yield m.op("FullConnection", [x, noise(5, 24), noise(5)], has_bias=True, use_axis=True, axis=2)
    yield m.op("PReLUFusion", [x, noise(4)])
    yield m.op("BatchNorm", [x, noise(4), scale], epsilon=0.1)
    yield m.op("FusedBatchNorm", [x, scale, noise(4), noise(4, seed=1), scale], epsilon=0.1, momentum=0.5)
    yield m.op("LayerNormFusion", [x, scale, noise(4)], first_axis=2, first_parameter_axis=3, affine=True)
    yield m.op("L2NormalizeFusion", [rows], axes=[1], epsilon=1e-6)
    yield m.op("LRN", [x], radius=1, bias=1, alpha=0.5, beta=0.75, region="ACROSS_CHANNELS")
    yield m.op("Softmax", [rows], axes=[0])
    yield m.op("LogSoftmax", [rows], axis=-1)


def instance_norm(m):
    x = m.input("x", [1, 4, 5, 6])
    m.tensors[x]["format"] = "NCHW"
    yield m.op("InstanceNorm", [x, noise(4), noise(4, seed=1)], epsilon=0.01)


def lstm(m):
    x, state = m.input("x", [3, 1, 2]), noise(1, 1, 8)
    operands = [x, noise(1, 32, 2), noise(1, 32, 8), noise(1, 64), state, -state]
    yield from m.op(
        "LSTM", operands, ["float32"] * 3, input_size=2, hidden_size=8, layers=1, directions=1, has_bias=True
    )


def gru(m):
    x, state = m.input("x", [3, 1, 2]), noise(1, 1, 4)
    yield from m.op("GRU", [x, noise(1, 12, 2), noise(1, 12, 4), noise(1, 24), state], ["float32"] * 2)


def images(m):
    x = m.input("x", [4, 4, 6, 4])
    for coordinates in ("Asymmetric", "AlignCorners", "HalfPixel"):
        for method in ("Nearest", "Linear", "Cubic"):
            sizes = [3, 5] if (coordinates, method) == ("HalfPixel", "Cubic") else [7, 5]
            yield m.op("Resize", [x, sizes], method=method, coordinates=coordinates, cubic_coefficient=-0.75)
    yield m.op("DepthToSpace", [x], block=2, mode="DCR")
    yield m.op("SpaceToDepth", [x], block=2, format="NHWC")
    for kind in ("BatchToSpace", "SpaceToBatch", "SpaceToBatchND"):
        yield m.op(kind, [x], block=[2, 2], margins={"data": [{"data": [1, 1]}, {"data": [0, 2]}]})
    yield m.op("Crop", [x, noise(4, 2, 3, 4)], axis=1, offsets=[1, 2, 0])


def detection(m):
    boxes = m.op("AddFusion", [m.input("corners", [1, 12, 4]), f32([0, 0, 2, 2])])
    yield m.op("NonMaxSuppression", [boxes, m.input("scores", [1, 1, 12]), [5], f32([0.3]), f32([-1])], "int32")
    inputs = [m.input("boxes", [1, 20, 4]), m.input("classes", [1, 20, 4]), noise(20, 4, low=0.2, high=0.8)]
    counts = {"classes": 3, "max_detections": 4, "classes_per_detection": 1, "detections_per_class": 100}
    limits = {"scales": [10, 9, 5, 4], "overlap_threshold": 0.5, "score_threshold": 0.1}
    yield from m.op("DetectionPostProcess", inputs, ["float32"] * 4, **counts, **limits)


def quantization(m):
    stored = m.tensor("int8", quantization=[{"scale": 0.01, "zero_point": 3, "is_set": True}])
    real, integer = DATA_TYPES["float32"], DATA_TYPES["int8"]
    m.op("QuantDTypeCast", [m.input("x", [2, 8])], stored, **{"from": real, "to": integer})
    yield m.op("QuantDTypeCast", [stored], **{"from": integer, "to": real})


FAMILIES = [elementwise, logic, movement, selection, scattering, layers, instance_norm, lstm, gru, images, detection]
FAMILIES += [quantization]


@pytest.mark.parametrize("family", FAMILIES)
def test_primitives(ferry, family):
    model = MindSporeModel()
    for result in family(model):
        model.output(result)
    ferry.check(model.save(ferry), "onnx", tolerance=1e-3)


def test_primitives_that_the_runtime_cannot_check(ferry):
    """Version 2.0.0 has no float kernel for these, or runs them only inside control flow."""
    m, x = MindSporeModel(), noise(3, 2)
    given = m.input("x", [3, 2])

    def as_list(kind, inputs, **attributes):
        return m.op(kind, inputs, m.tensor(LIST), **attributes)

    whole = as_list("TensorListFromTensor", [given, [2]])
    empty = as_list("TensorListReserve", [[2], i32(2)], data_type=DATA_TYPES["float32"])
    written = as_list("TensorListSetItem", [empty, i32(1), m.op("TensorListGetItem", [whole, i32(2), [2]])])
    step = (x.max() - x.min()) / 255
    cases = {
        m.op("TensorListStack", [written, [2]], count=2): np.stack([x[0] * 0, x[2]]),
        m.op("Elu", [given], slope=0.5): np.where(x > 0, x, np.expm1(x) / 2),
        m.op("LeakyRelu", [given], slope=0.5): np.where(x > 0, x, x / 2),
        m.op("Dropout", [given], keep_probability=0.8): x,
        m.op("Depend", [given, m.op("Neg", [given])]): x,
        m.op("Neg", [m.op("DynamicQuant", [given])]): -step * np.round(x / step),
        m.op("Select", [x > 0, given, -x]): abs(x),
        m.op("ScatterNd", [[[2], [0], [3]], given, [4, 2]]): np.stack([x[1], x[0] * 0, x[0], x[2]]),
        m.op("NonZero", [m.op("Greater", [given, f32(0)], "bool")], "int32"): i32(np.nonzero(x > 0)),
        m.op("BatchToSpaceND", [m.op("Reshape", [given, [6, 1, 1, 1]]), [3, 2], [[0, 0], [0, 0]]]): x[None, ..., None],
        m.op("Rank", [given], "int32"): i32([2]),
        m.op("Floor", [m.op("UniformReal", [[2, 50]])]): np.zeros((2, 50), f32),
    }
    for tensor in cases:
        m.output(tensor)
    expected = {m.tensors[tensor]["name"]: value for tensor, value in cases.items()}
    ferry.check(m.save(ferry), "onnx", inputs={"x": x}, expected=expected)


@pytest.mark.parametrize(
    ("kind", "operands", "attributes", "word"),
    [
        ("DivFusion", [noise(2)], {"activation": "Relu"}, "activation"),
        ("ExpFusion", [], {"base": 2, "scale": 1}, "base"),
        ("GLU", [], {"axis": 1}, "axis"),
        ("Resize", [[7, 5]], {"method": "Cubic", "coordinates": "HalfPixel"}, "cubic"),
    ],
)
def test_a_form_that_the_runtime_gets_wrong_is_refused(ferry, kind, operands, attributes, word):
    m = MindSporeModel()
    m.output(m.op(kind, [m.input("x", [1, 2, 2, 2]), *operands], **attributes))
    assert word in ferry.refuse(m.save(ferry), "onnx")


def test_an_input_without_a_shape_needs_one_unless_a_use_shows_it(ferry):
    m = MindSporeModel()
    m.output(m.op("AddFusion", [m.input("x", None), noise(3)]))
    assert "--input-shape" in ferry.refuse(m.save(ferry), "onnx")
    assert ferry.convert(m.save(ferry), "onnx", "--input-shape", "x=2,3").report["inputs"][0]["shape"] == [2, 3]

    m = MindSporeModel()
    m.output(m.op("Fill", [m.input("x", None), [3]]))
    report = ferry.convert(m.save(ferry), "onnx").report
    assert (report["inputs"][0]["shape"], report["warnings"]) == ([], [])
