"""Each op of a .mnn file is read with the meaning that MNN's runtime gives it."""

import struct

import numpy as np
import pytest

from harness import noise
from mnn_models import MnnModel, blob

f32 = np.float32


def elementwise(m):
    x, y = m.input("x", [2, 3]), m.input("y", [3])
    positive = m.op("UnaryOp", [x], function="EXP")
    for function in (
        "ABS",
        "NEG",
        "CEIL",
        "SQUARE",
        "ATAN",
        "SIGN",
        "ERFC",
        "EXPM1",
        "HARDSWISH",
        "GELU",
        "GELU_STANDARD",
        "SILU",
        "BNLL",
    ):
        yield m.op("UnaryOp", [x], function=function)
    for function in ("LOG1P", "RSQRT"):
        yield m.op("UnaryOp", [positive], function=function)
    yield m.op(
        "UnaryOp",
        [m.op("BinaryOp", [m.op("UnaryOp", [x], function="SIGN"), f32(2.5)], function="MUL")],
        function="ROUND",
    )
    for function in ("ADD", "SUB", "REALDIV", "MINIMUM", "FLOORDIV", "FLOORMOD", "MOD", "SquaredDifference", "ATAN2"):
        yield m.op("BinaryOp", [x, y], function=function)
    yield m.op("BinaryOp", [x, y], function="MUL", activation=1)
    yield m.op("BinaryOp", [positive, y], function="POW")
    yield m.op("BinaryOp", [x, noise(3, dtype="float16")], function="ADD")
    for mode in ("Product", "Sum", "Maximum", "Difference"):
        yield m.op("Eltwise", [x, positive, x], mode=mode)
    yield from (m.op(kind, [x]) for kind in ("ReLU", "Sigmoid", "TanH"))
    yield m.op("ReLU", [x], slope=0.2)
    yield m.op("ReLU6", [x], min=-0.2, max=0.4)
    yield m.op("ELU", [x], alpha=0.7)
    yield m.op("Selu", [x], scale=1.2, alpha=0.7)
    yield m.op("Threshold", [x], alpha=0.1)


def integers(m):
    x = m.input("x", [2, 5])
    whole = m.op("Cast", [m.op("BinaryOp", [x, f32(20)], function="MUL")], to="Int32")
    for function in ("REALDIV", "FLOORDIV", "FLOORMOD", "MOD", "BITWISE_AND", "LOGICALXOR"):
        yield m.op("BinaryOp", [whole, [3, -3, 7, 4, -5]], function=function)
    for function in ("LEFTSHIFT", "RIGHTSHIFT"):
        yield m.op("BinaryOp", [m.op("UnaryOp", [whole], function="ABS"), [2]], function=function)
    tests = [m.op("BinaryOp", [whole, [3]], function=each) for each in ("LESS", "GREATER_EQUAL", "NOTEQUAL")]
    yield from tests
    yield m.op("BinaryOp", [tests[0], whole], function="LOGICALOR")
    yield m.op("Select", [tests[0], x, f32(2)])
    yield m.op("Cast", [whole], to="Bool")
    yield m.op("CastLike", [whole, x])
    yield m.op("Reduction", [tests[0]], mode="Any", axes=[1])
    yield m.op("Reduction", [tests[2]], mode="All", axes=[0])
    yield m.op("Reduction", [whole], mode="Any", axes=[0])
    yield m.op("BinaryOp", [whole, [3]], function="ADD", activation=1)
    yield m.op("Where", [whole])


def movement(m):
    x = m.input("x", [-1, 3, 4])
    shape = m.op("Shape", [x])
    yield m.op("Reshape", [x], dims=[0, -1, 2])
    yield m.op("Reshape", [x, m.op("Concat", [m.op("SliceTf", [shape, [0], [1]]), [12]], axis=0)])
    yield m.op("Flatten", [x], axis=2)
    yield m.op("Flatten", [x], axis=1, end_axis=-1)
    yield m.op("Squeeze", [m.op("ExpandDims", [x], axis=-1)], dims=[3])
    yield m.op("BroadcastTo", [m.op("Unsqueeze", [x, [1]]), [2, 1, 4]])
    yield m.op("Permute", [x], dims=[2, 0, 1])
    yield m.op("Transpose", [x, [1, 0, 2]])
    yield m.op("Pack", [x, x], axis=-1)
    yield from m.op("Unpack", [x], 3, axis=1)
    yield from m.op("Slice", [x], 3, axis=2, points=[1, 3])
    yield from m.op("Slice", [x], 2, axis=-1, points=[-1, 1], framework="TensorFlow")
    yield from m.op("Slice", [x], 2, axis=2, points=[2], framework="TensorFlow")
    yield from m.op("Slice", [x, [1, 2]], 2, axis=1, framework="Torch")
    yield m.op("SliceTf", [x, [0, -2, 1], [-1, 2, -1]])
    yield m.op("StridedSlice", [x, [0, 1, 0], [0, 2, 4], [1, 1, 2]], begin_mask=1, end_mask=1, shrink_mask=2)
    yield m.op("StridedSlice", [x, [1], [99], [-1], [2]], lists_axes=1)
    yield m.op("Crop", [x, noise(1, 2, 2)], axis=1, offsets=[1])
    yield m.op("Tile", [x, [1, 2, 1]])
    yield m.op("Reverse", [x, [1]])
    yield m.op("ReverseSequence", [x, [2, 4, 1]], batch_axis=1, step_axis=2)
    for border in ("Constant", "Reflect", "Symmetric", "Edge"):
        yield m.op("Padding", [x, [0, 0, 1, 0, 2, 1]], border=border)
    yield m.op("Fill", [shape, f32(1.5)])
    yield m.op("Range", [m.op("Rank", [x]), m.op("Size", [x]), np.int32(5)])
    yield from (m.op(kind, [x]) for kind in ("ZerosLike", "Identity"))


def selection(m):
    x, picks = m.input("x", [3, 4, 5]), m.input("picks", [2, 2], "Int32")
    yield m.op("Gather", [m.op("Permute", [x], dims=[1, 0, 2]), picks])
    yield m.op("GatherV2", [x, picks, np.int32(2)])
    yield m.op("GatherND", [x, [[2, 3], [0, 1]]])
    yield m.op("GatherElements", [x, noise(3, 2, 5, dtype="int32"), np.int32(1)])
    yield m.op("ScatterNd", [[[2], [0]], noise(2, 4, 5), [3, 4, 5], x], function=-1)
    yield m.op("ScatterNd", [[[1], [1]], m.op("SliceTf", [x, [0, 0, 0], [2, -1, -1]]), [3, 4, 5]], function="ADD")
    yield m.op("ScatterElements", [x, noise(3, 1, 5, dtype="int32"), noise(3, 1, 5), np.int32(1)], function=-1)
    yield m.op("OneHot", [picks, np.int32(4), f32(2), f32(-1)], axis=1)
    for mode in ("Sum", "Mean", "Max", "Min", "Prod"):
        yield m.op("Reduction", [x], mode=mode, axes=[0, -1], keep_dims=True)
    yield m.op("Reduction", [x, [1]], mode="Sum")
    yield m.op("Reduction", [x], mode="Mean")
    yield from (m.op(kind, [x], axis=1, top_k=1) for kind in ("ArgMax", "ArgMin"))
    yield from m.op("TopKV2", [x, np.int32(2)], 2)
    yield from m.op("TopKV2", [x, np.int32(2), np.int32(1)], 2, largest=False)
    yield m.op("CumSum", [x, np.int32(1)], exclusive=True, reverse=True)


def layers(m):
    x = m.input("x", [3, 2, 4])
    yield m.op("MatMul", [m.op("Flatten", [x], axis=2), noise(5, 4), noise(5)], transpose_b=True)
    yield m.op("BatchMatMul", [x, x], transpose_a=True)
    yield m.op("Softmax", [x], axis=1)
    yield m.op("LayerNorm", [x], axes=[-2, -1], epsilon=1e-5, scale=noise(8), bias=noise(8, seed=1))
    yield m.op("LayerNorm", [x], axes=[-1], epsilon=1e-5, scale=noise(4), rms=True)
    yield m.op("LayerNorm", [x], epsilon=1e-5, groups=2)
    yield from (m.op("LayerNorm", [x], axes=axes, epsilon=1e-5) for axes in ([0, 1], [-3, -2], [1, 0], [0, 2]))
    state = noise(2, 2, 3)
    yield from m.op("LSTM", [x, noise(2, 12, 4), noise(2, 12, 3), noise(2, 12), state, state], 3, size=3)
    yield from m.op("RNN", [x, noise(1, 3, 4), noise(1, 3, 3), noise(1, 3), state[:1]], 2, size=3)
    weights = [noise(7, 6), noise(1, 6), noise(7, 3), noise(1, 3), noise(1, 9)]
    yield from m.op("RNNSequenceGRU", [x, *weights, state[:1]], 2, size=3, keeps_all=True, linear_before_reset=True)


def convolution(m, kind, x, shape, outputs, *operands, **window):
    window |= {"kernel_y": shape[2], "kernel_x": shape[3], "out_channels": outputs}
    return m.op(kind, [x, *operands], window=window, weights=noise(*shape), bias=noise(outputs))


def images(m):
    shape = [2, 4, 6, 7] if m.format == "NCHW" else [2, 6, 7, 4]
    x = m.packed(m.input("x", shape))
    halving, uneven = {"stride_y": 2, "stride_x": 2}, {"pads": [1, 0, 0, 2]}
    square = {"kernel_y": 3, "kernel_x": 3} | halving
    even = m.op("Crop", [x, m.packed(m.input("like", [2, 4, 4, 4]))], axis=2, offsets=[1, 2])
    blocks = {"block": blob([2, 2]), "margins": blob([[2, 2], [2, 0]])}
    results = [
        convolution(m, "Convolution", x, [5, 4, 3, 2], 5, pad_mode="Same", relu=True, **halving),
        convolution(m, "Convolution", x, [6, 2, 2, 2], 6, groups=2, dilation_x=2, relu6=True, **uneven),
        convolution(m, "ConvolutionDepthwise", x, [4, 1, 3, 3], 4, groups=4, pad_x=1),
        convolution(m, "Deconvolution", x, [4, 3, 3, 3], 3, output_padding=[1, 0], **halving, **uneven),
        convolution(m, "Deconvolution", x, [4, 3, 4, 3], 3, pad_mode="Same", **halving),
        convolution(m, "DeconvolutionDepthwise", x, [4, 1, 2, 2], 4, groups=4, **halving),
        m.op("Pooling", [x], mode="Max", **square),
        m.op("Pooling", [x], mode="Average", pad_x=1, pad_y=1, rounds_up=False, **square),
        m.op("Pooling", [x], mode="Average", pads=[1, 0, 1, 1], rounds_up=False, **square),
        m.op("Pooling", [x], mode="Average", pad_mode="Same", **square),
        convolution(m, "Convolution", m.op("Pooling", [x], mode="Max", **{"global": True}), [3, 4, 1, 1], 3),
        m.op("Pooling3D", [x], mode="Average", **{"global": True}),
        m.op("Interp", [x], method="Linear", height=9, width=5, aligns_corners=True),
        m.op("Interp", [x], method="Nearest", height_scale=2, width_scale=3),
        m.op("Interp", [x, [8, 9]], method="NearestRounded", coordinates="HalfPixel"),
        m.op("Interp", [x, f32([1, 1, 1.5, 2.5])], method="Linear", coordinates="PytorchHalfPixel"),
        m.op("Interp", [x, f32([1, 1, 1.5, 2.5])], method="Linear", coordinates="HalfPixel"),
        m.op("Interp", [x, [2, 4, 9, 9]], method="Cubic", coordinates="AlignCorners"),
        m.op("Resize", [x], height_scale=2, width_scale=2),
        m.op("GridSample", [x, noise(2, 3, 3, 2)], outside="Border"),
        m.op("Scale", [x], count=4, scale=noise(4), bias=noise(4, seed=1)),
        m.op("PReLU", [x], count=4, slopes=noise(4)),
        m.op("LRN", [x], size=3, alpha=0.3, beta=0.75),
        m.op("Normalize", [x], epsilon=1e-5, scale=noise(4)),
        m.op("DepthToSpace", [x], block=2, channel_major=True),
        m.op("SpaceToDepth", [even], block=2),
        m.op(
            "BatchToSpaceND", [m.op("SpaceToBatchND", [even], **blocks)], **blocks | {"margins": blob([[0, 2], [0, 1]])}
        ),
        m.op("Reshape", [x, [2, 3, 14, 4]], format=m.format),
    ]
    yield from map(m.unpacked, results)
    yield m.op("Shape", [x])


def lines(m):
    """The runtime takes three axes for an image of width 1."""
    x = m.packed(m.input("x", [1, 4, 9]))
    yield m.unpacked(convolution(m, "Convolution", x, [5, 4, 3, 1], 5, pads=[1, 0, 1, 0]))
    yield m.unpacked(m.op("Pooling", [x], kernel_y=2, kernel_x=1, stride_y=2, stride_x=1, pads=[0, 0], rounds_up=False))


def branch(m):
    x, sides = m.input("x", [2, 3]), [MnnModel("a"), MnnModel("b")]
    for side, function in zip(sides, ("NEG", "EXP"), strict=True):
        side.output(side.op("UnaryOp", [side.input("operand", [2, 3])], name=function, function=function))
    m.subgraphs += sides
    flag = m.op("BinaryOp", [m.op("Reduction", [x], mode="Sum"), f32(0)], function="GREATER")
    graphs = {"then_graph": "a", "else_graph": "b", "inputs": [{}, {"names": ["operand"]}]}
    yield m.op("If", [flag, x], **graphs)
    yield m.op(
        "If", [m.op("BinaryOp", [np.int32(1), flag], function="SUB"), x], **graphs, outputs=[{"names": ["NEG", "EXP"]}]
    )


def counted_loop(m):
    body = MnnModel("body")
    step, proceeds, total = body.input("step", [], "Int32"), body.input("go", [], "Int32"), body.input("total", [3])
    total = body.op("BinaryOp", [total, body.op("Cast", [step], to="Float32")], function="ADD")
    body.output(body.op("Identity", [proceeds]), total, body.op("TanH", [total]))
    m.subgraphs.append(body)
    yield from m.op("While", [np.int32(4), np.int32(1), m.input("x", [3])], 2, body="body")


def named_loop(m):
    test, body = MnnModel("test"), MnnModel("body")
    test.output(test.op("BinaryOp", [test.input("i", [], "Int32"), np.int32(3)], function="LESS"))
    count, total, term = body.input("i", [], "Int32"), body.input("total", [3]), body.input("term", [3])
    body.output(body.op("BinaryOp", [count, np.int32(1)], name="next", function="ADD"))
    body.output(body.op("BinaryOp", [total, term], name="product", function="MUL"))
    m.subgraphs += [test, body]
    x = m.input("x", [3])
    names = {"inputs": [{"names": [name]} for name in ("i", "total", "term")], "outputs": ["total"]}
    updates = [{"names": ["next", "i"]}, {"names": ["product", "total"]}]
    yield m.op("While", [np.int32(0), x, x], condition="test", body="body", updates=updates, **names)


GROUPS = [elementwise, integers, movement, selection, layers, images, lines, branch, counted_loop, named_loop]


@pytest.mark.parametrize(("ops", "format"), [*((ops, "NCHW") for ops in GROUPS), (images, "NHWC")])
def test_ops(ferry, ops, format):
    m = MnnModel(format=format)
    m.output(*ops(m))
    ferry.check(m.save(ferry), "onnx", tolerance=1e-3)


def packed_bits(numbers, bits):
    return np.packbits(np.unpackbits(np.uint8(numbers)[:, None], axis=1)[:, 8 - bits :]).tobytes()


def indexed(steps, palette):
    header = struct.pack("<B2HB", 2, *steps.shape, len(palette) % 256) + np.int8(palette).tobytes()
    return header + packed_bits(np.searchsorted(palette, steps.ravel()), (len(palette) - 1).bit_length())


def sparse(steps):
    positions = np.flatnonzero(steps)
    palette, indices = np.unique(steps.ravel()[positions], return_inverse=True)
    header = struct.pack("<B2HIB", 2, *steps.shape, len(positions), 6) + packed_bits(np.diff(positions, prepend=0), 6)
    return header + bytes([len(palette)]) + palette.tobytes() + packed_bits(indices, (len(palette) - 1).bit_length())


def steps_within(bound):
    return noise(4, 64, dtype="int8", low=-bound, high=bound)


def scales(*shape):
    return noise(*shape, low=0.01, high=0.05)


ENCODINGS = {
    "float16": {"encoding": "Float16", "buffer": noise(4, 64, dtype="float16").tobytes()},
    "int8": {"encoding": "Int8", "buffer": steps_within(128).tobytes(), "scales": scales(4), "factor": 0.5},
    "old int8": {"encoding": "Int8", "buffer": steps_within(128).tobytes(), "scales": scales(4, 2), "factor": 0},
    "8 bits": {"buffer": indexed(steps_within(128), range(-128, 128)), "scales": scales(4, 2), "scale_pairs": 4},
    "4 bits in blocks": {"buffer": indexed(steps_within(8), range(-8, 8)), "scales": scales(8)},
    "3 bits": {
        "buffer": indexed(steps_within(4), range(-4, 4)),
        "scales": scales(8, 2),
        "scale_pairs": 8,
        "lowest": -4,
    },
    "palette": {"buffer": indexed(steps_within(2) * 9, [-18, -9, 0, 9, 50]), "scales": scales(4)},
    "sparse": {"encoding": "Sparse", "buffer": sparse(steps_within(9) // 7 * steps_within(20)), "scales": scales(4)},
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("is_external", [False, True])
def test_compressed_weights(ferry, encoding, is_external):
    table = {"encoding": "Indexed", "factor": 1} | ENCODINGS[encoding]
    arrays = [table["buffer"], f32(table.get("scales", [])).tobytes(), noise(4).tobytes(), b""]
    layer = {"compressed": table | {"buffer": np.frombuffer(table["buffer"], "int8")}, "bias": noise(4)}
    if is_external:
        layer = {"compressed": table | {"buffer": None, "scales": None}, "external": [3, *map(len, arrays)]}
    m = MnnModel()
    window = {"in_channels": 16, "out_channels": 4, "kernel_x": 2, "kernel_y": 2}
    m.output(m.unpacked(m.op("Convolution", [m.packed(m.input("x", [1, 16, 3, 3]))], window=window, **layer)))
    path = m.save(ferry)
    if is_external:
        assert f"{path.name}.weight" in ferry.refuse(path, "onnx")
        path.with_suffix(".mnn.weight").write_bytes(b"".join([b"abc", *arrays]))
    ferry.check(path, "onnx")


def test_a_calibrated_model_stays_in_int8(ferry):
    m = MnnModel()
    x = m.describe(m.packed(m.input("x", [1, 64, 3, 3])), 1 / 127)
    table = {"encoding": "Int8", "buffer": steps_within(127), "scales": scales(4) / 8, "factor": 1}
    y = m.op("Convolution", [x], window={"in_channels": 64, "out_channels": 4}, compressed=table, bias=noise(4))
    m.output(m.unpacked(m.describe(y, 0.04, 5)))
    assert ferry.check(m.save(ferry), "tflite", tolerance=0.02).run.quantized


def test_an_old_int8_model(ferry):
    m = MnnModel()
    x = m.op("FloatToInt8", [m.packed(m.input("x", [1, 64, 3, 3]))], tensor_scales=np.linspace(60, 120, 64))
    bias = noise(4, dtype="int32", low=-999, high=999)
    table = {"weights": steps_within(127), "bias": bias, "scales": scales(4) / 40}
    y = m.op("ConvInt8", [x], window={"in_channels": 64, "out_channels": 4, "relu": True}, int8=table)
    window = {"in_channels": 4, "out_channels": 4, "groups": 4, "kernel_x": 2, "pad_x": 1}
    table = {"weights": steps_within(127)[:, :2], "bias": bias, "scales": scales(4) / 4}
    z = m.op("DepthwiseConvInt8", [y], window=window, int8=table)
    m.output(m.unpacked(m.op("Int8ToFloat", [z], tensor_scales=[0.1] * 4)))
    assert ferry.check(m.save(ferry), "tflite", tolerance=0.04).run.quantized


def test_a_file_that_names_no_outputs_and_gives_no_shape(ferry):
    m = MnnModel(format="NHWC")
    x = m.packed(m.input("x", None))
    m.op("Sigmoid", [m.unpacked(convolution(m, "Convolution", x, [5, 4, 1, 1], 5))])
    m.op("TanH", [m.unpacked(x)])
    result = ferry.check(m.save(ferry), "tflite", inputs=[{"x": noise(1, 2, 3, 4)}, {"x": noise(2, 5, 1, 4)}])
    assert len(result.run.outputs) == 2


@pytest.mark.parametrize(
    ("kind", "fields", "word"),
    [
        ("Interp", {"method": "Cubic", "height": 9, "width": 9, "half_pixel": True}, "cubic"),
        ("Pooling", {"kernel_x": 1, "kernel_y": 1, "stride_x": 3, "stride_y": 3}, "last window"),
        ("ReLU", {"surplus": 1}, "#1"),
        ("Det", {}, "do not know"),
        ("Convolution", {"window": {"out_channels": 3}, "weights": noise(7), "bias": noise(3)}, "7 weights"),
        ("If", {"then_graph": "a", "else_graph": "b"}, "no subgraph"),
    ],
)
def test_refusals(ferry, kind, fields, word):
    m = MnnModel()
    m.output(m.op(kind, [m.input("x", [1, 2, 2, 2])], **fields))
    assert word in ferry.refuse(m.save(ferry), "onnx")


def test_a_gather_by_batch_is_refused(ferry):
    m = MnnModel()
    m.output(m.op("GatherND", [m.input("x", [2, 4]), [[1], [3]]], axis=1))
    assert "first item" in ferry.refuse(m.save(ferry), "onnx")


def test_a_truncated_or_static_file_is_refused(ferry):
    m = MnnModel()
    m.output(m.op("BinaryOp", [m.input("x", [4096]), noise(4096)]))
    assert "static" in ferry.refuse(m.save(ferry, usage="Static"), "onnx")
    assert "truncated" in ferry.refuse(ferry.save(m.save(ferry).read_bytes()[:-5000], "mnn"), "onnx")
