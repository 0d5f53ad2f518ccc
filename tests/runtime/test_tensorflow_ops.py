"""TensorFlow's spellings of ops, against NumPy. Each test puts many ops side by side in one graph."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from harness import TARGETS, noise
from tensorflow_models import Graph, Shape

COMPLEX = {"T": np.complex64}


@pytest.fixture(params=["onnx", "tflite"])
def check(request, ferry):
    """`cases(g, name, array)` gives (tensor, expected) pairs. The input's first axis is dynamic."""

    def run(array, cases, **options):
        g = Graph()
        pairs = cases(g, g.input("x", [-1, *array.shape[1:]], array.dtype), array)
        expected = {}
        for tensor, value in pairs:
            value = np.asarray(value)
            expected[g.Identity(tensor, name=f"{tensor.replace(':', '_')}_result")] = (
                value.astype(np.float32) if value.dtype == np.float64 else value
            )
        flags = ("--outputs", ",".join(expected))
        return ferry.check(g.save(ferry), request.param, *flags, inputs={"x": array}, expected=expected, **options)

    return run


def test_formulas(check):
    def cases(g, x, a):
        floor = np.floor(a)
        return [
            (g.Selu(x), 1.050701 * np.where(a > 0, a, 1.673263 * np.expm1(a))),
            (g.Softsign(x), a / (1 + abs(a))),
            (g.Erfc(g.Mul(g.Neg(x), 0.7)), np.vectorize(math.erfc)(-0.7 * a)),
            (g.Erfc(x), np.vectorize(math.erfc)(a)),
            (g.LeakyRelu(x), np.where(a > 0, a, a * 0.2)),
            (g.DivNoNan(x, g.Floor(x)), a * floor),
            (g.TruncateDiv(x, 0.3), np.trunc(a / 0.3)),
            (g.ClipByValue(x, -0.2, 0.3), a.clip(-0.2, 0.3)),
            (g.Select([True, False, True], x, g.Neg(x)), a * [[1], [-1], [1]]),
            (g.Sum(x, [1, -1]), a.sum(1)),
            (g.ArgMin(x, -1, output_type=np.int32), np.int32(a.argmin(1))),
            (g.Cumprod(x, 1, reverse=True), a[:, ::-1].cumprod(1)[:, ::-1]),
            (g.Bitcast(g.Bitcast(x, type=np.int32), type=np.float32), a),
        ]

    check(noise(3, 3), cases)


def test_shapes_and_slices(check):
    def cases(g, x, a):
        rows = g.StridedSlice(g.Shape(x), [0], [1], [1], shrink_axis_mask=1)
        return [
            (
                g.StridedSlice(
                    x, [0, 0, -1], [0, 0, 0], [-1, 1, 1], begin_mask=1, end_mask=1, new_axis_mask=2, shrink_axis_mask=4
                ),
                a[::-1, None, -1],
            ),
            (
                g.StridedSlice(x, [0, -2, 0], [0, 0, 0], [1, -2, 1], ellipsis_mask=1, new_axis_mask=4),
                a[..., -2:0:-2, None],
            ),
            (g.Slice(x, [1, 0, 1], [-1, 2, -1]), a[1:, :2, 1:]),
            (g.SplitV(x, [1, -1, 2], 2) + ":1", a[..., 1:3]),
            (g.Unpack(x, num=4, axis=1) + ":2", a[:, 2]),
            (g.Concat(1, np.zeros(0, np.float32), x, x), np.concatenate([a, a], 1)),
            (g.Roll(x, [1, -2], [0, 2]), np.roll(a, (1, -2), (0, 2))),
            (
                g.MirrorPad(x, [[0, 0], [2, 1], [0, 3]], mode="SYMMETRIC"),
                np.pad(a, [(0, 0), (2, 1), (0, 3)], "symmetric"),
            ),
            (g.Range(g.Size(x), rows, -7), np.arange(60, 3, -7, dtype=np.int32)),
            (g.LinSpace(1.0, 2.0, rows), [1, 1.5, 2]),
            (g.Fill(g.BroadcastArgs(g.Pack(rows, 1), [2]), g.Rank(x)), np.full((3, 2), 3, np.int32)),
            (
                g.SpaceToBatchND(x, [2], [[1, 1]]),
                np.concatenate([np.pad(a, [(0, 0), (1, 1), (0, 0)])[:, i::2] for i in (0, 1)]),
            ),
            (g.BatchToSpaceND(g.SpaceToBatchND(x, [3], [[0, 2]]), [3], [[1, 2]]), a[:, 1:]),
        ]

    check(noise(3, 4, 5), cases)


def test_xla_products(check):
    def cases(g, x, a):
        w = noise(5, 2, 3)
        plain, batched = "\x0a\x01\x02\x12\x01\x00", "\x0a\x01\x02\x12\x01\x00\x1a\x01\x01\x22\x01\x02"
        return [
            (g.XlaDot(x, w, dimension_numbers=plain, precision_config=""), np.einsum("abc,cde->abde", a, w)),
            (
                g.XlaDotV2(x, w, dimension_numbers=batched, preferred_element_type=np.float32),
                np.einsum("abc,cdb->bad", a, w),
            ),
        ]

    check(noise(4, 3, 5), cases)


def test_indexing(check):
    def cases(g, x, a):
        picks = np.int32([[2, 0], [1, 1], [0, 3]])
        updated = a.copy()
        updated[1:, ::2] = 9
        return [
            (g.GatherV2(x, picks, 1, batch_dims=-1), np.take_along_axis(a, picks, 1)),
            (g.UnsortedSegmentSum(x, [1, -1, 1], 3), [a[0] * 0, a[0] + a[2], a[0] * 0]),
            (g.SegmentMean(x, [0, 0, 2]), [(a[0] + a[1]) / 2, a[0] * 0, a[2]]),
            (g.ReverseSequence(x, [2, 4, 0], seq_dim=1), [a[0, [1, 0, 2, 3]], a[1, ::-1], a[2]]),
            (g.MatrixBandPart(x, -1, 1), np.tril(a, 1)),
            (g.MatrixDiagPart(x), a.diagonal()),
            (g.MatrixDiag(x), a[:, :, None] * np.eye(4)),
            (g.Bucketize(x, boundaries=[-0.5, 0.0, 0.5]), np.int32(np.digitize(a, [-0.5, 0, 0.5]))),
            (g.TensorStridedSliceUpdate(x, [1, 0], [3, 4], [1, 2], 9.0), updated),
        ]

    check(noise(3, 4), cases)


def windows(a, kernel, pads=((0, 0), (0, 0)), stride=1, dilation=1):
    """[batch, row, column, channel, row in window, column in window]"""
    reach = [(size - 1) * dilation + 1 for size in kernel]
    view = sliding_window_view(np.pad(a, [(0, 0), *pads, (0, 0)]), reach, (1, 2))
    return view[:, ::stride, ::stride, :, ::dilation, ::dilation]


def test_layers(check):
    def cases(g, x, a):
        w, scale = noise(3, 2, 4, 5), noise(4, low=1, high=2)
        plain = {"strides": [1, 1, 1, 1], "padding": "VALID"}
        halving = {"strides": [1, 2, 2, 1], "padding": "SAME"}
        spread = np.zeros((2, 13, 14, 5))
        for row, column in np.ndindex(3, 2):
            spread[:, row : row + 12 : 2, column : column + 14 : 2] += a @ w[row, column]
        first = g.Conv2D(
            g.Transpose(x, [0, 3, 1, 2]),
            w,
            data_format="NCHW",
            strides=[1, 1, 1, 1],
            padding="EXPLICIT",
            explicit_paddings=[0, 0, 0, 0, 1, 2, 0, 1],
        )
        return [
            (g.Conv2D(x, w, **halving), np.einsum("nhwcij,ijco->nhwo", windows(a, (3, 2), [(0, 1), (0, 1)], 2), w)),
            (first, np.einsum("nhwcij,ijco->nohw", windows(a, (3, 2), [(1, 2), (0, 1)]), w)),
            (
                g.DepthwiseConv2dNative(x, w, **plain),
                np.einsum("nhwcij,ijcm->nhwcm", windows(a, (3, 2)), w).reshape(2, 4, 6, 20),
            ),
            (g.Conv2DBackpropInput([12, 13], w.transpose(0, 1, 3, 2), x, **halving), spread[:, :12, :13]),
            (g.MaxPoolV2(x, [1, 2, 3, 1], [1, 2, 2, 1], padding="VALID"), windows(a, (2, 3), stride=2).max((4, 5))),
            (
                g.FusedBatchNormV3(x, scale, -scale, scale, scale, is_training=False),
                (a - scale) * scale / np.sqrt(scale + 1e-4) - scale,
            ),
            (
                g.FusedBatchNorm(x, scale, scale, [], []),
                (a - a.mean((0, 1, 2))) / np.sqrt(a.var((0, 1, 2)) + 1e-4) * scale + scale,
            ),
            (
                g.ExtractImagePatches(x, ksizes=[1, 3, 2, 1], rates=[1, 2, 2, 1], **plain),
                windows(a, (3, 2), dilation=2).transpose(0, 1, 2, 4, 5, 3).reshape(2, 2, 5, 24),
            ),
        ]

    check(noise(2, 6, 7, 4), cases)


def test_ops_without_a_kernel_in_tensorflow_itself(check):
    """Old graphs, graph optimisers, XLA and TensorFlow.js have these."""

    def cases(g, x, a):
        w, volume, scale = noise(1, 1, 4, 1), noise(1, 1, 1, 4, 4), noise(4, low=1, high=2)
        plain = {"strides": [1] * 4, "padding": "VALID"}
        biased = {"fused_ops": ["BiasAdd", "Relu"], "num_args": 1}
        scaled = np.maximum(a * w.ravel() + scale, 0)
        product = a @ volume[0, 0, 0]
        start = g._ParallelConcatStart(shape=Shape([1, 2, 3, 3, 4]), dtype=np.float32)
        return [
            (g.Prelu(x, scale), np.where(a > 0, a, a * scale)),
            (g.TopK(x, k=2), np.sort(a)[..., :1:-1]),
            (
                g.QuantizeAndDequantize(x, range_given=True, input_min=-1.28, input_max=1.27),
                on_grid(a, 0.01, -128, 127),
            ),
            (
                g.BatchNormWithGlobalNormalization(
                    x, -scale, scale, scale, scale, variance_epsilon=0.5, scale_after_normalization=True
                ),
                (a + scale) / np.sqrt(scale + 0.5) * scale + scale,
            ),
            (g.FusedDepthwiseConv2dNative(x, w, scale, **plain, **biased), scaled),
            (g._FusedDepthwiseConv2dNative(x, w, scale, **plain, **biased), scaled),
            (
                g._FusedConv2D(x, volume[0], scale, scale, fused_ops=["BiasAdd", "Prelu"], **plain),
                np.where(product + scale > 0, 1, scale) * (product + scale),
            ),
            (
                g._FusedConv3D(g.ExpandDims(x, 1), volume, scale, strides=[1] * 5, padding="VALID", **biased),
                np.maximum(product + scale, 0)[:, None],
            ),
            (g._ParallelConcatUpdate(start, x, loc=0), a[None]),
            (g.SegmentSumV2(x, [1, 1], 2), [a[0] * 0, a.sum(0)]),
            (g.SegmentProdV2(x, [1, 1], 2), [a[0] ** 0, a.prod(0)]),
            (g.SegmentMinV2(x, [0, 0], 1), [a.min(0)]),
            (g.SegmentMaxV2(x, [0, 0], 1), [a.max(0)]),
            (g.RefSwitch(x, True) + ":1", a),
        ]

    check(noise(2, 3, 3, 4), cases)


def test_blocks_around_a_convolution_become_a_dilation(check):
    def cases(g, x, a):
        w = noise(3, 3, 2, 4)
        convolved = g.Conv2D(g.SpaceToBatchND(x, [2, 2], [[2, 3], [2, 2]]), w, strides=[1, 1, 1, 1], padding="VALID")
        expected = np.einsum("nhwcij,ijco->nhwo", windows(a, (3, 3), [(2, 2), (2, 2)], dilation=2), w)
        return [(g.BatchToSpaceND(convolved, [2, 2], [[0, 1], [0, 0]]), expected)]

    assert not {"Reshape", "RESHAPE", "Pad", "PAD"} & set(check(noise(1, 5, 6, 2), cases).report["ops"])


def test_images(check):
    def cases(g, x, a):
        boxes = np.float32([[0, 0, 1, 1], [1, 0.1, -1, 0.5]])
        flipped = [(a[0, 3, :3] + a[0, 3, 1:4]) / 2, (a[0, 0, :3] + a[0, 0, 1:4]) / 2, np.full((3, 3), 7)]
        whole = (a[1, [0, 1, 3]] + a[1, [0, 2, 3]]) / 2
        whole = (whole[:, [0, 2, 5]] + whole[:, [0, 3, 5]]) / 2
        halves = a.reshape(2, 2, 2, 3, 2, 3).mean((2, 4))
        return [
            (g.ResizeArea(x, [2, 3]), halves),
            (g.ScaleAndTranslate(x, [2, 3], [0.5, 0.5], [0.0, 0.0], kernel_type="box"), halves),
            (g.ResizeBilinear(x, [2, 3], half_pixel_centers=True), halves),
            (g.ResizeNearestNeighbor(x, [3, 3], align_corners=True), a[:, [0, 2, 3]][:, :, [0, 3, 5]]),
            (g.ResizeBicubic(x, [1, 4]), [np.einsum("ow,wc->oc", BICUBIC, image[0])[None] for image in a]),
            (g.CropAndResize(x, boxes, [1, 0], [3, 3], extrapolation_value=7.0), [whole, flipped]),
        ]

    check(noise(2, 4, 6, 3), cases)


# From six pixels to four, which lie at 0, 1.5, 3 and 4.5.
BICUBIC = np.array([[32, 0, 0, 0, 0, 0], [-3, 19, 19, -3, 0, 0], [0, 0, 0, 32, 0, 0], [0, 0, 0, -3, 19, 16]]) / 32


def test_suppression(check):
    def cases(g, x, a):
        boxes = np.float32([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3]])
        combined = g.CombinedNonMaxSuppression(boxes[None, :, None], x, 2, 4, 0.5, 0.25, clip_boxes=False)
        return [
            (g.NonMaxSuppressionV3(boxes, g.Max(x, [0, 2]), 5, 0.5, 0.0), np.int32([1, 2])),
            (combined, [[*boxes[[1, 0, 2]], [0, 0, 0, 0]]]),
            (f"{combined}:1", [[0.9, 0.8, 0.3, 0]]),
            (f"{combined}:2", [[1.0, 0, 1, 0]]),
            (f"{combined}:3", np.int32([3])),
        ]

    check(np.float32([[[0.8, 0.6], [0.7, 0.9], [0.2, 0.3]]]), cases)


def test_complex_numbers(check):
    def cases(g, x, a):
        spectrum, z = g.RFFT(x, [8]), np.fft.rfft(a, 8)
        turned = g.Mul(spectrum, g.Exp(np.array(0.5j, np.complex64), **COMPLEX), **COMPLEX)
        both = g.Transpose(g.FFT2D(g.Complex(x, g.Neg(x))), [1, 0], **COMPLEX)
        return [
            (g.ComplexAbs(spectrum, **COMPLEX), abs(z)),
            (g.Angle(turned, **COMPLEX), np.angle(z * np.exp(0.5j))),
            (g.IRFFT(turned, [8]), np.fft.irfft(z * np.exp(0.5j))),
            (g.Imag(both, **COMPLEX), np.fft.fft2(a - 1j * a).T.imag),
        ]

    check(noise(2, 6), cases)


def test_dropout_keeps_its_randomness(ferry):
    g = Graph()
    x, keep = g.input("x", [-1, 500]), g.input("keep", None)
    g.Mul(g.RealDiv(x, keep), g.Floor(g.Add(keep, g.RandomUniform(g.Shape(x)))), name="y")
    feeds = [{"x": np.ones((2, 500), np.float32), "keep": np.array(share, np.float32)} for share in (1, 0.5)]
    for to in ("onnx", "tflite"):
        (whole,), (half,) = ferry.run(ferry.convert(g.save(ferry), to), feeds).samples
        assert (whole == 1).all()
        assert set(half.flat) == {0, 2}


def on_grid(a, scale, low, high):
    return np.float32(np.clip(np.round(a / scale), low, high) * scale)


def test_rounding_to_grids(check):
    def cases(g, x, a):
        return [
            (g.FakeQuantWithMinMaxArgs(x, min=-0.33, max=0.81, num_bits=4), on_grid(a, 0.076, -4, 11)),
            (g.FakeQuantWithMinMaxVars(x, -0.5, 0.5, narrow_range=True), on_grid(a, 1 / 254, -127, 127)),
            (g.QuantizeAndDequantizeV2(x, -0.64, 0.1, range_given=True), on_grid(a, 0.005, -128, 127)),
            (g.QuantizeAndDequantizeV3(x, 0.0, 0.63, 6, signed_input=False), on_grid(a, 0.01, 0, 63)),
        ]

    check(noise(4, 6), cases)


def test_quantization_aware_graph_becomes_int8(ferry):
    g, x, w, limits = Graph(), noise(2, 16), noise(16, 4), np.float32([1, 1.1, 1.2, 1.3])
    weights = g.FakeQuantWithMinMaxVarsPerChannel(w, -limits, limits, narrow_range=True)
    product = g.MatMul(g.FakeQuantWithMinMaxVars(g.input("x", [2, 16]), -1.0, 1.55), weights)
    g.FakeQuantWithMinMaxVars(g.Relu(g.BiasAdd(product, w[0])), 0.0, 5.1, name="y")
    y = on_grid(on_grid(x, 0.01, -100, 155) @ on_grid(w, limits / 127, -127, 127) + w[0], 0.02, 0, 255)
    result = ferry.check(g.save(ferry), "tflite", inputs={"x": x}, expected={"y": y}, tolerance=0.021 / y.max())
    assert "FULLY_CONNECTED" in result.report["ops"] and result.run.quantized
    assert ferry.convert(g.save(ferry), "tflite", "--io-type", "int8").report["ops"] == {"FULLY_CONNECTED": 1}


@pytest.mark.parametrize(("to", "flags"), [*((to, []) for to in TARGETS), ("onnx", ["--target", "ort-web"])])
def test_remainders_of_floats_near_a_multiple(ferry, to, flags):
    g = Graph()
    x, tenth = np.float32([0.5, 1, 2, -7, 0.25, 100]), np.float32(0.1)
    g.FloorMod(g.input("x", [6]), tenth, name="floored")
    g.Mod("x", tenth, name="truncated")
    expected = {"floored": np.mod(x, tenth), "truncated": np.fmod(x, tenth)}
    model = ferry.save(g.message.SerializeToString(), "pb")
    ferry.check(model, to, "--outputs", "floored,truncated", *flags, inputs={"x": x}, expected=expected)
