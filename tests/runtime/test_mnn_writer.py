"""What the kernel sweep cannot show of .mnn files: their forms, their weights, and faults of particular numbers."""

import math

import numpy as np
import pytest

from harness import noise, onnx_model
from random_graphs import RandomGraph
from tflite_models import LiteModel


def network():
    return onnx_model(
        """(float[n,16,8,8] x) => (float[n,40] y) {
            a = Conv<pads=[1,1,1,1]>(x, first, bias)  b = Relu(a)
            c = Conv<group=32, pads=[1,1,1,1]>(b, depthwise)  d = Add(b, c)
            e = MaxPool<kernel_shape=[4,4], strides=[4,4]>(d)  f = Flatten(e)  y = MatMul(f, dense)
        }""",
        first=noise(32, 16, 3, 3),
        bias=noise(32),
        depthwise=noise(32, 1, 3, 3),
        dense=noise(128, 40),
    )


def ops_in(ferry, result):
    return ferry.inspect(result)["ops"]


def test_images_stay_packed_and_the_file_verifies(ferry):
    result = ferry.check(network(), "mnn", "--verify")
    ops = ops_in(ferry, result)
    assert (ops["ConvertTensor"], ops["Convolution"], "ReLU" in ops) == (4, 2, False)


def test_rows_stay_packed_between_dense_layers(ferry):
    model = onnx_model(
        """(float[2,n,16] x) => (float[2,n,16] y, float[2,n,24] gate) {
            a = MatMul(x, first)  b = MatMul(x, second)  gate = Tanh(a)  c = Mul(gate, b)  y = MatMul(c, third)
        }""",
        first=noise(16, 24),
        second=noise(16, 24, seed=1),
        third=noise(24, 16),
    )
    assert ops_in(ferry, ferry.check(model, "mnn", "--verify"))["Reshape"] == 4


def test_gelu_is_exact_without_its_slow_kernel(ferry):
    model = onnx_model("(float[n] x) => (float[n] y) { y = Gelu(x) }", opset=20)
    x = np.float32([*np.linspace(-12, 12, 4001), -1e30, -1e5, 1e5, 3e38])
    result = ferry.convert(model, "mnn")
    exact = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    np.testing.assert_allclose(ferry.run(result, {"x": x}).samples[0][0], exact, rtol=3e-7, atol=3e-7)
    assert "BinaryOp" in ops_in(ferry, result)


def test_a_single_channel_takes_the_depthwise_kernel(ferry):
    graph = "(float[n,1,9,40] x) => (float[n,1,9,19] y) { y = Conv<strides=[1,2], pads=[1,0,1,1]>(x, w, b) }"
    result = ferry.check(onnx_model(graph, w=noise(1, 1, 3, 5), b=noise(1)), "mnn")
    assert "ConvolutionDepthwise" in ops_in(ferry, result)


def test_a_squeeze_with_no_axes_drops_a_batch_of_one(ferry):
    model = onnx_model("(float[n,1,3] x) => (float[] y) { squeezed = Squeeze(x)  y = Neg(squeezed) }")
    feeds = [{"x": noise(n, 1, 3)} for n in (1, 4, 1)]
    ferry.check(ferry.check(model, "mnn", inputs=feeds), "onnx", inputs=feeds)


def test_floats_that_are_cast_to_int64_keep_every_bit(ferry):
    model = onnx_model(
        """(float[n] x) => (int32[n] low, float[n] whole, bool[n] is_small, int32[n] rest) {
            i = Cast<to=7>(x)  low = Cast<to=6>(i)  whole = Cast<to=1>(i)  is_small = Less(i, limit)
            r = Mod(i, prime)  rest = Cast<to=6>(r)
        }""",
        limit=2**30 + 1,
        prime=1009,
    )
    sizes = [0, 0.5, 1, 7.9, 2**24 + 2, 2**30, 2**31 - 128, 2**31, 3e9, 2**32, 2**32 + 512, 1.7e12, 2**55 + 2**32, 9e18]
    ferry.check(model, "mnn", inputs={"x": np.float32([*sizes, *np.negative(sizes)])}, tolerance=0)


@pytest.mark.parametrize(
    ("mode", "share", "tolerance"),
    [("fp16", 0.6, 1e-3), ("weights", 0.4, 0.02), ("dynamic", 0.4, 0.03), ("int4", 0.35, 0.2)],
)
def test_compressed_weights(ferry, mode, share, tolerance):
    plain = ferry.convert(network(), "mnn")
    result = ferry.check(network(), "mnn", "--quantize", mode, tolerance=tolerance)
    assert result.path.stat().st_size < share * plain.path.stat().st_size
    assert any("Memory_Low" in warning for warning in result.report["warnings"]) == (mode in ("dynamic", "int4"))
    low = ferry.check(network(), "mnn", "--quantize", mode, tolerance=tolerance + 0.02, runtime="mnn_low")
    assert np.allclose(low.run.samples[0][0], result.run.samples[0][0], atol=1e-4) == (mode == "fp16")
    ferry.check(result, "onnx")


def test_blocks_with_zero_points(ferry):
    model = onnx_model(
        """(float[3,64] x) => (float[3,8] y) {
            y = com.microsoft.MatMulNBits<K=64, N=8, bits=4, block_size=32>(x, w, s, z)
        }""",
        domains={"com.microsoft": 1},
        w=noise(8, 2, 16, dtype="uint8", high=256),
        s=noise(16),
        z=noise(8, dtype="uint8", high=256),
    )
    assert ferry.check(model, "mnn").path.stat().st_size < 2000
    ferry.check(model, "mnn", tolerance=0.03, runtime="mnn_low")


def test_calibrated_int8(ferry):
    samples = ferry.folder / "samples.npz"
    np.savez(samples, x=noise(8, 1, 16, 8, 8))
    flags = "--quantize", "int8", "--calibration", samples, "--verify"
    result = ferry.check(network(), "mnn", *flags, inputs={"x": noise(8, 1, 16, 8, 8)[:2, 0]}, tolerance=0.04)
    ops = ops_in(ferry, result)
    assert (ops["ConvInt8"], ops["DepthwiseConvInt8"], "Convolution" in ops) == (2, 1, False)
    assert any("slower on integers" in warning for warning in result.report["warnings"])
    assert ferry.check(result, "tflite", tolerance=0.03).run.quantized


def test_weights_with_a_zero_point_round_as_in_the_source(ferry):
    model = onnx_model(
        "(uint8[1,8,40,40] x) => (uint8[1,16,39,39] y) { y = QLinearConv(x, sx, zx, w, sw, zw, sy, zy, b) }",
        w=noise(16, 8, 2, 2, dtype="uint8", high=256),
        b=noise(16, dtype="int32", low=-999, high=999),
        **{"sx": 0.02, "sw": 0.013, "sy": 0.11, "zx": np.uint8(120), "zw": np.uint8(140), "zy": np.uint8(117)},
    )
    result = ferry.check(model, "mnn", inputs={"x": noise(1, 8, 40, 40, dtype="uint8", high=256)})
    assert any("zero point" in warning for warning in result.report["warnings"])


@pytest.mark.parametrize("count", [1, 7, 60])
def test_equal_elements_keep_their_order_in_top_k(ferry, count):
    model = onnx_model("(float[3,n] x) => (float[3,m] y, int64[3,m] i) { y, i = TopK(x, k) }", k=[count])
    ferry.check(model, "mnn", inputs=[{"x": np.round(noise(3, n) * 3)} for n in (60, 201)])


def test_integers_beyond_the_precision_of_floats(ferry):
    model = onnx_model(
        """(int32[2,8] x, int32[8] y) => (int32[2,8] product, int32[2,8] least, int32[2,8] most) {
            product = Mul(x, y)  least = Min(product, y)  most = Max(product, y)
        }"""
    )
    wide = {"dtype": "int32", "low": -46000, "high": 46000}
    ferry.check(model, "mnn", inputs={"x": noise(2, 8, **wide), "y": noise(8, **wide)})


@pytest.mark.parametrize("op", ["Less", "LessOrEqual", "Greater", "GreaterOrEqual"])
def test_negative_floats_compare_rightly(ferry, op):
    graph = f"(float[9,1] x, float[9] y) => (bool[9,9] a, bool[9] b) {{ a = {op}(x, y)  b = {op}(y, w) }}"
    ferry.check(onnx_model(graph, w=noise(9, seed=1)), "mnn")


def test_zero_equals_minus_zero(ferry):
    graph = "(float[9,1] x, float[9] y) => (bool[9,9] a, bool[9] b) { a = Equal(x, y)  b = Equal(y, zero) }"
    y = np.float32([0, -0.0, 1, -1, 2, -0.0, 0, -2, -0.0])
    ferry.check(onnx_model(graph, zero=0.0), "mnn", inputs={"x": y[:, None], "y": y})


def test_computed_weights(ferry):
    model = onnx_model(
        """(float[n,4,9,8] x, float[5,4,3,2] w, float[5] b, float[4,1,3,2] d)
        => (float[n,5,4,8] y, float[n,5,5,7] z, float[n,4,4,4] each) {
            c = Conv<strides=[2,1], pads=[1,0,0,1]>(x, w, b)  y = Relu(c)  z = Conv<dilations=[2,1]>(x, w)
            each = Conv<group=4, strides=[2,2]>(x, d)
        }"""
    )
    result = ferry.check(model, "mnn", "--verify")
    assert ops_in(ferry, result)["Convolution"] == 2


@pytest.mark.parametrize("io_type", ["uint8", "int8"])
def test_integer_ends_keep_their_scales(ferry, io_type):
    samples = ferry.folder / "samples.npz"
    np.savez(samples, x=noise(8, 1, 16, 8, 8, low=-1, high=3))
    flags = "--quantize", "int8", "--calibration", samples, "--io-type", io_type, "--verify"
    result = ferry.convert(network(), "mnn", *flags)
    ferry.check(result, "onnx", steps=2)
    feed = {"x": noise(8, 1, 16, 8, 8, low=-1, high=3)[0]}
    floats, source = ferry.convert(result, "onnx", "--io-type", "float32"), ferry.run(network(), feed).samples[0][0]
    np.testing.assert_allclose(ferry.run(floats, feed).samples[0][0], source, atol=0.04 * np.abs(source).max())


@pytest.mark.parametrize("mode", ["reflect", "edge"])
def test_padding_along_many_axes(ferry, mode):
    graph = f"""(float[3,4,3,5] x) => (float[?,?,?,?] every, float[?,?,?,?] apart, float[?,?,?,?] first) {{
        every = Pad<mode="{mode}">(x, a)  apart = Pad<mode="{mode}">(x, b)  first = Pad<mode="{mode}">(x, c)
    }}"""
    pads = {"a": [1, 0, 2, 1, 0, 1, 2, 0], "b": [1, 0, 0, 0, 2, 0, 2, 0], "c": [2, 1, 0, 0, 1, 2, 0, 0]}
    ferry.check(onnx_model(graph, **pads), "mnn")


@pytest.mark.parametrize("mode", ["float", "int8"])
def test_a_transposed_axis_as_long_as_the_channels(ferry, mode):
    model = onnx_model(
        """(float[1,8,5,8] x) => (float[1,8,8,5] y, float[1,8,5,8] z) {
            a = Conv(x, w)  y = Transpose<perm=[0,3,1,2]>(a)
            b = Sin(y)  c = Transpose<perm=[0,2,3,1]>(b)  z = Conv(c, w)
        }""",
        w=noise(8, 8, 1, 1),
    )
    samples = ferry.folder / "samples.npz"
    np.savez(samples, x=noise(1, 1, 8, 5, 8))
    flags, tolerance = (["--quantize", mode, "--calibration", samples], 0.04) if mode == "int8" else ([], 1e-4)
    ferry.check(model, "mnn", *flags, inputs={"x": noise(1, 1, 8, 5, 8)[0]}, tolerance=tolerance)


@pytest.mark.parametrize("permutation", [[2, 3, 1, 0], [1, 2, 3, 0], [2, 3, 0, 1]])
def test_a_transposed_batch_as_long_as_the_channels(ferry, permutation):
    shape = [[3, 3, 2, 2][axis] for axis in permutation]
    model = onnx_model(
        f"""(float[3,3,3,3] x, float{shape} u) => (y, z) {{
            a = MaxPool<kernel_shape=[2,2]>(x)  y = Transpose<perm={permutation}>(a)
            b = Transpose<perm={np.argsort(permutation).tolist()}>(u)  z = MaxPool<kernel_shape=[2,2]>(b)
        }}"""
    )
    ferry.check(model, "mnn")


def test_a_cast_to_bfloat16_rounds(ferry):
    model = onnx_model("(float[9] x) => (float[9] y) { b = Cast<to=16>(x)  y = Cast<to=1>(b) }")
    ferry.check(model, "mnn", tolerance=0)


def test_a_reversed_lstm(ferry):
    graph = '(float[5,2,3] x) => (float[5,1,2,4] y) { y = LSTM<hidden_size=4, direction="reverse">(x, w, r) }'
    ferry.check(onnx_model(graph, w=noise(1, 16, 3), r=noise(1, 16, 4)), "mnn")


def test_same_padding_with_gaps_between_the_windows(ferry):
    m = LiteModel()
    window = {"padding": 0, "strideH": 4, "strideW": 4, "dilationHFactor": 1, "dilationWFactor": 1}
    m.output(m.op("CONV_2D", [m.input("x", [1, 8, 12, 2]), noise(3, 1, 1, 2), noise(3)], "Conv2DOptions", **window))
    ferry.check(ferry.save(m.content(), "tflite"), "mnn")


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_there_and_back(ferry, seed):
    graph = RandomGraph(seed, dynamic=seed % 2 == 1, control_flow=seed % 4 > 1)
    result = ferry.check(graph.model(), "mnn", inputs=graph.feeds(), tolerance=1e-3)
    ferry.check(result, "onnx", inputs=graph.feeds(), tolerance=1e-3)
