"""Each TFLite operator is read with LiteRT's meaning. The files are built with the makers' bindings."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from harness import noise
from tflite_models import LiteModel, op_names

SAME, VALID = 0, 1
i32, f32 = np.int32, np.float32


def elementwise(m):
    x, y = m.input("x", [2, 3]), m.input("y", [3])
    positive = m.op("EXP", [x])
    for code in [
        "ABS",
        "NEG",
        "SIGN",
        "FLOOR",
        "CEIL",
        "ROUND",
        "SQUARE",
        "SIN",
        "COS",
        "TANH",
        "LOGISTIC",
        "HARD_SWISH",
        "ELU",
        "ZEROS_LIKE",
    ]:
        yield m.op(code, [x])
    for code in ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "SQRT", "RSQRT", "LOG"]:
        yield m.op(code, [positive])
    for code in ["FLOOR_DIV", "FLOOR_MOD", "POW", "MINIMUM", "MAXIMUM", "SQUARED_DIFFERENCE"]:
        yield m.op(code, [positive, y])
    for code in ("ADD", "SUB", "MUL", "DIV"):
        yield m.op(code, [x, y], code.title() + "Options", fusedActivationFunction=2)
    for code in ("LESS", "GREATER_EQUAL", "NOT_EQUAL"):
        yield m.op(code, [x, y], to=m.tensor(dtype="bool"))
    yield m.op("PRELU", [x, noise(3)])
    yield m.op("ATAN2", [x, positive])
    yield m.op("ADD_N", [x, positive, x])
    yield m.op("GELU", [x], "GeluOptions", approximate=True)
    yield m.op("LEAKY_RELU", [x], "LeakyReluOptions", alpha=0.3)
    yield m.op("SELECT", [np.array([True, False]), x, positive])
    yield m.op("FAKE_QUANT", [x], "FakeQuantOptions", min=-0.4, max=0.9, numBits=4)
    yield m.op("BUCKETIZE", [x], "BucketizeOptions", boundaries=[-0.5, 0, 0.25], to=m.tensor(dtype="int32"))


def movement(m):
    x = m.input("x", [2, 4, 6, 4])
    row = m.op("SLICE", [x, [1, 0, 2, 0], [1, -1, 1, 3]], to=m.tensor([1, 4, 1, 3]))
    yield m.op("RESHAPE", [x], "ReshapeOptions", newShape=[8, -1])
    yield m.op("SQUEEZE", [row], "SqueezeOptions")
    yield m.op("EXPAND_DIMS", [row, i32(-2)])
    yield m.op("TILE", [row, [2, 1, 3, 1]])
    yield m.op("BROADCAST_TO", [row, [2, 4, 2, 3]])
    yield m.op("REVERSE_V2", [x, [1, 2]])
    yield m.op(
        "STRIDED_SLICE",
        [x, [1, 0, -2], [0, 0, 0], [1, 1, -2]],
        "StridedSliceOptions",
        shrinkAxisMask=1,
        ellipsisMask=2,
        endMask=4,
    )
    yield m.op("STRIDED_SLICE", [x, [0, 1, 2, 0], [1, 2, 3, 4], [1, 1, 1, 1]], "StridedSliceOptions", offset=True)
    yield m.op("DYNAMIC_UPDATE_SLICE", [x, row, [5, 0, 3, -1]])
    yield m.op("PACK", [row, row], "PackOptions", valuesCount=2, axis=-2)
    yield from m.op("UNPACK", [x], "UnpackOptions", num=2, to=[m.tensor(), m.tensor()])
    yield from m.op("SPLIT_V", [x, [-1, 2], i32(2)], "SplitVOptions", numSplits=2, to=[m.tensor(), m.tensor()])
    yield m.op("PADV2", [row, [[0, 1], [2, 0], [0, 0], [1, 1]], f32(7)])
    for mode in (0, 1):
        yield m.op("MIRROR_PAD", [x, [[0, 0], [2, 1], [0, 3], [0, 0]]], "MirrorPadOptions", mode=mode)
    yield m.op("DEPTH_TO_SPACE", [x], "DepthToSpaceOptions", blockSize=2)
    yield m.op("SPACE_TO_DEPTH", [x], "SpaceToDepthOptions", blockSize=2)
    yield m.op("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [0, 3]]])
    yield m.op("BATCH_TO_SPACE_ND", [x, [2, 1], [[1, 0], [0, 2]]])


def indexing(m):
    x, ids = m.input("x", [4, 5]), m.input("ids", [4], "int32")
    column = m.op("RESHAPE", [ids, [4, 1]], to=m.tensor(dtype="int32"))
    yield m.op("GATHER", [x, column], "GatherOptions", axis=1, batchDims=1)
    yield m.op("GATHER_ND", [x, column])
    yield m.op("EMBEDDING_LOOKUP", [ids, m.constant(noise(4, 6, dtype="int8", low=-90, high=90), scale=0.1)])
    yield m.op("SCATTER_ND", [column, x, [6, 5]])
    yield m.op(
        "SPARSE_TO_DENSE",
        [[1, 3], [5], m.op("SLICE", [m.op("RESHAPE", [x, [-1]]), [0], [2]]), f32(9)],
        "SparseToDenseOptions",
    )
    yield m.op("ONE_HOT", [ids, i32(3), f32(5), f32(2)], "OneHotOptions", axis=0)
    yield m.op("SEGMENT_SUM", [x, [0, 0, 1, 2]])
    for code in ("SUM", "PROD", "MIN", "MAX"):
        yield m.op(f"UNSORTED_SEGMENT_{code}", [x, [1, 0, 1, 2], i32(3)])
    yield m.op("REVERSE_SEQUENCE", [x, ids], "ReverseSequenceOptions", seqDim=1)
    yield m.op("MATRIX_DIAG", [x])
    yield m.op("MATRIX_SET_DIAG", [x, noise(4)])
    yield m.op("WHERE", [ids], to=m.tensor(dtype="int64"))


def reductions(m):
    x = m.input("x", [2, 3, 4, 8])
    for code in ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MIN", "REDUCE_MAX"]:
        yield m.op(code, [x, [-1, 1, 3]], "ReducerOptions", keepDims=code == "MEAN")
    yield m.op("ARG_MIN", [x, [1]], "ArgMinOptions", outputType=2, to=m.tensor(dtype="int32"))
    yield from m.op("TOPK_V2", [x, i32(3)], to=[m.tensor(), m.tensor(dtype="int32")])
    yield m.op("CUMSUM", [x, i32(2)], "CumsumOptions", exclusive=True, reverse=True)
    yield m.op("SOFTMAX", [x], "SoftmaxOptions", beta=2.5)
    yield m.op("LOG_SOFTMAX", [x])
    yield m.op("L2_NORMALIZATION", [x], "L2NormOptions")
    yield m.op(
        "LOCAL_RESPONSE_NORMALIZATION", [x], "LocalResponseNormalizationOptions", radius=2, bias=2, alpha=0.7, beta=0.6
    )
    for lengths in ([1, 16], [4, 4]):
        spectrum = m.op("RFFT2D", [x, lengths], to=m.tensor(dtype="complex64"))
        yield from (m.op(code, [spectrum]) for code in ("REAL", "IMAG", "COMPLEX_ABS"))


def layers(m):
    x, volume = m.input("x", [2, 7, 6, 4]), m.input("volume", [1, 4, 5, 6, 2])
    strides = {"strideH": 2, "strideW": 3}
    for padding, size, deep in ((SAME, [13, 18], [8, 5, 18]), (VALID, [15, 19], [8, 7, 19])):
        yield m.op(
            "CONV_2D", [x, noise(6, 3, 2, 2), noise(6)], "Conv2DOptions", padding=padding, dilationHFactor=2, **strides
        )
        yield m.op(
            "DEPTHWISE_CONV_2D",
            [x, noise(1, 2, 3, 8), noise(8)],
            "DepthwiseConv2DOptions",
            padding=padding,
            depthMultiplier=2,
            dilationWFactor=2,
            **strides,
        )
        yield m.op(
            "TRANSPOSE_CONV",
            [[2, *size, 3], noise(3, 3, 4, 4), x, noise(3)],
            "TransposeConvOptions",
            padding=padding,
            fusedActivationFunction=1,
            **strides,
        )
        for code in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"):
            yield m.op(code, [x], "Pool2DOptions", padding=padding, filterHeight=3, filterWidth=2, **strides)
        depth = {"padding": padding, "strideD": 2, "strideH": 1, "strideW": 3}
        yield m.op("CONV_3D", [volume, noise(2, 3, 4, 2, 3), noise(3)], "Conv3DOptions", **depth)
        yield m.op("CONV_3D_TRANSPOSE", [[1, *deep, 3], noise(2, 3, 4, 3, 2), volume], "Conv3DOptions", **depth)
    for code, options in (("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")):
        for mode in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            yield m.op(code, [x, [10, 4]], options + "Options", **mode)
    yield m.op("FULLY_CONNECTED", [x, noise(5, 24), None], "FullyConnectedOptions")
    yield m.op("FULLY_CONNECTED", [x, noise(5, 4), noise(5)], "FullyConnectedOptions", keepNumDims=True)
    yield m.op("BATCH_MATMUL", [x, noise(3, 6)], "BatchMatMulOptions", adjX=True, adjY=True)


def dynamic_shapes(m):
    x = m.input("x", [-1, -1, 4])
    shape = m.op("SHAPE", [x], "ShapeOptions", outType=2, to=m.tensor(dtype="int32"))
    length = m.op("GATHER", [shape, i32(1)], to=m.tensor(dtype="int32"))
    yield m.op("RANGE", [i32(1), length, i32(1)], to=m.tensor(dtype="int32"))
    yield m.op("FILL", [shape, f32(2)])
    yield m.op(
        "RESHAPE", [x, m.op("PACK", [length, i32(-1)], "PackOptions", valuesCount=2, to=m.tensor(dtype="int32"))]
    )
    yield m.op("STRIDED_SLICE", [x, [1, -2], [0, -1], [1, 1]], "StridedSliceOptions", endMask=1)


def control_flow(m):
    x, count = m.input("x", [2, 3]), m.input("count", [], "int32")
    condition, body, double, negate = (m.subgraph() for _ in range(4))
    ends = [("i", [], "int32"), ("limit", [], "int32"), ("value", [2, 3])]
    i, limit, _ = (condition.input(*end) for end in ends)
    condition.output(condition.op("LESS_EQUAL", [i, limit], to=condition.tensor([], "bool")))
    i, limit, value = (body.input(*end) for end in ends)
    body.output(body.op("ADD", [i, i32(1)], "AddOptions", to=body.tensor([], "int32")))
    body.output(limit)
    body.output(body.op("COS", [value]))
    double.output(double.op("MUL", [double.input("value", [2, 3]), f32(2)], "MulOptions"))
    negate.output(negate.op("NEG", [negate.input("value", [2, 3])]))
    results = [m.tensor([], "int32"), m.tensor([], "int32"), m.tensor()]
    yield m.op("WHILE", [i32(0), count, x], "WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2, to=results)[2]
    is_large = m.op("GREATER", [count, i32(1)], to=m.tensor(dtype="bool"))
    yield m.op("IF", [is_large, x], "IfOptions", thenSubgraphIndex=3, elseSubgraphIndex=4)
    yield m.op(
        "STABLEHLO_COMPOSITE",
        [x],
        "StableHLOCompositeOptions",
        name="own.double",
        decompositionSubgraphIndex=3,
        compositeAttributes=[0],
    )


def suppression(m):
    corners = m.op("ABS", [m.input("corners", [12, 4])])
    boxes = m.op("ADD", [corners, np.array([0, 0, 1, 1], f32)], "AddOptions")
    inputs = [boxes, m.input("scores", [12]), i32(5), f32(0.4), f32(-0.5)]
    yield from m.op("NON_MAX_SUPPRESSION_V4", inputs, to=[m.tensor(dtype="int32"), m.tensor(dtype="int32")])
    results = [m.tensor(dtype="int32"), m.tensor(), m.tensor(dtype="int32")]
    yield from m.op("NON_MAX_SUPPRESSION_V5", [*inputs, f32(0)], to=results)


def logic(m):
    x, k = m.input("x", [2, 4]), m.input("k", [4], "int32")

    def giving(dtype, code, inputs, *options, **fields):
        return m.op(code, inputs, *options, to=m.tensor(dtype=dtype), **fields)

    above, same = giving("bool", "GREATER", [x, f32(0)]), giving("bool", "EQUAL", [k, i32(1)])
    for code in ("LOGICAL_AND", "LOGICAL_OR"):
        yield giving("bool", code, [above, same])
    yield giving("bool", "LOGICAL_NOT", [same])
    for code in ("REDUCE_ALL", "REDUCE_ANY"):
        yield giving("bool", code, [above, [0]], "ReducerOptions")
    yield m.op("SELECT_V2", [same, x, f32(2)])
    yield m.op("CAST", [k], "CastOptions", inDataType=2)
    yield giving("int32", "BITWISE_XOR", [k, i32(-6)])
    yield giving("int32", "RIGHT_SHIFT", [[64, -64, 9, -9], giving("int32", "MUL", [k, [-1, 1, 40, 1]], "MulOptions")])
    yield giving("int32", "BITCAST", [x])
    yield giving("int32", "ARG_MAX", [x, i32(1)], "ArgMaxOptions", outputType=2)
    yield giving("int32", "RANK", [x])
    yield giving("int32", "BROADCAST_ARGS", [giving("int32", "SHAPE", [x], "ShapeOptions", outType=2), [3, 1, 1]])
    halves = m.op("SPLIT", [i32(1), x], "SplitOptions", numSplits=2, to=[m.tensor(), m.tensor()])
    yield m.op("CONCATENATION", halves, "ConcatenationOptions", axis=0)
    yield m.op("PAD", [m.op("TRANSPOSE", [x, [1, 0]]), [[1, 0], [0, 2]]])


def built(group):
    model = LiteModel()
    for result in group(model):
        model.output(result)
    return model


GROUPS = [elementwise, logic, movement, indexing, reductions, layers, dynamic_shapes, control_flow, suppression]


# ONNX Runtime shares no code with our TFLite writer, so a misreading cannot cancel out there.
@pytest.mark.parametrize("to", ["onnx", "tflite"])
@pytest.mark.parametrize("group", GROUPS)
def test_operators(ferry, group, to):
    assert ferry.check(built(group).save(ferry), to).report["opaqueOps"] == 0


def test_case(ferry):
    model = LiteModel()
    for code in ("SIN", "COS"):
        branch = model.subgraph()
        branch.output(branch.op(code, [branch.input("value", [3])]))
    inputs = [model.input("index", [], "int32"), model.input("x", [3])]
    model.output(model.op("STABLEHLO_CASE", inputs, "StablehloCaseOptions", branchSubgraphIndices=[1, 2]), "y")
    x = noise(3)
    feeds = [{"index": np.array(index, i32), "x": x} for index in (0, 1, -1)]
    ferry.check(model.save(ferry), "onnx", inputs=feeds, expected=[{"y": f(x)} for f in (np.sin, np.cos, np.cos)])


def test_random_numbers(ferry):
    model = LiteModel()
    model.output(model.op("ADD", [model.op("RANDOM_UNIFORM", [[50000]], "RandomOptions"), model.input("x", [1])]))
    (numbers,) = ferry.run(ferry.convert(model.save(ferry), "onnx"), {"x": f32([2])}).samples[0]
    np.testing.assert_allclose([numbers.min(), numbers.mean(), numbers.max()], [2, 2.5, 3], atol=0.02)


@pytest.mark.may_be_refused_by("ncnn")
def test_detection_post_process(ferry, target):
    model = LiteModel()
    options = {"num_classes": 3, "max_detections": 4, "max_classes_per_detection": 1}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    inputs = [model.input("boxes", [1, 20, 4]), model.input("scores", [1, 20, 4]), noise(20, 4, low=0.2, high=0.8)]
    results = [model.tensor() for _ in range(4)]
    for result in model.op("TFLite_Detection_PostProcess", inputs, custom=flexbuffers.Dumps(options), to=results):
        model.output(result)
    source = model.save(ferry)
    feed = ferry.noise_for(source)
    result = ferry.check(source, target, inputs=feed, expected=ferry.run(source, feed).named())
    assert target != "tflite" or op_names(result) == ["TFLite_Detection_PostProcess"]


def test_mediapipe_transposed_convolution(ferry, target):
    model = LiteModel()
    inputs = [model.input("x", [1, 4, 6, 3]), noise(5, 2, 2, 3), noise(5)]
    options = np.array([1, 2, 2], i32).tobytes()
    model.output(model.op("Convolution2DTransposeBias", inputs, custom=options, to=model.tensor([1, 8, 12, 5])), "y")
    x = noise(1, 4, 6, 3)
    expected = np.einsum("nhwi,oyxi->nhywxo", x, inputs[1]).reshape(1, 8, 12, 5) + inputs[2]
    ferry.check(model.save(ferry), target, inputs={"x": x}, expected={"y": expected})
