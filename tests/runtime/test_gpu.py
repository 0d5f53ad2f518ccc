"""`--target gpu` in LiteRT's WebGPU accelerator. Its shaders compile slowly in software, so the models are small."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_tensor

from harness import noise, onnx_model
from random_graphs import RandomGraph
from test_random_graphs import SEEDS
from tflite_models import LiteModel


def case(graph, feed=None, **constants):
    """A model and its inputs, which are noise unless `feed` has them."""
    return onnx_model(graph, **constants), feed


def floats(*rows):
    return np.array(rows, "float32")


def ints(*rows):
    return np.array(rows, "int32")


def each(cases):
    return pytest.mark.parametrize(("model", "feed"), cases.values(), ids=cases)


def check_wholly(ferry, model, *flags, **checks):
    result = ferry.check_on_gpu(model, *flags, **checks)
    assert result.report["warnings"] == []
    assert result.run.accelerated
    return result


CONSTANTS = {
    "matrix": case("(float[3,5] x) => (float[3,5] y) { y = Add(x, c) }", c=noise(3, 5)),
    "vector": case("(float[6] x) => (float[6] y) { y = Sub(c, x) }", c=noise(6)),
    "three axes": case("(float[2,3,5] x) => (float[2,3,5] y) { y = Mul(x, c) }", c=noise(2, 1, 5)),
    "larger than the input": case("(float[1,1,1,4] x) => (float[1,2,3,4] y) { y = Sub(c, x) }", c=noise(1, 2, 3, 4)),
    "integers": case("(int32[1,4] x) => (int32[1,4] y) { y = Add(x, c) }", c=ints([1, -2, 3, 70000])),
    "an integer that no float holds": case("(int32[1,4] x) => (int32[1,4] y) { y = Add(x, c) }", c=np.int32(2**24 + 1)),
    "repeated to pad the batch": case(
        "(float[2,20,20,8] x) => (float[8,20,20,8] y) { y = Pad(x, pads) }", pads=[3, 0, 0, 0] * 2
    ),
    "as a convolution's image": case(
        "(float[2,3,3,3] w) => (float[1,2,3,3] y) { y = Conv(image, w) }", image=noise(1, 3, 5, 5)
    ),
}

NEIGHBOURS = {
    "average pool that counts padding": case(
        """(float[1,4,6,6] x) => (float[1,4,6,6] y) {
            y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x)
        }"""
    ),
    "zeros before a max pool": case(
        """(float[1,4,6,6] x) => (float[1,4,7,7] y) {
            t = Tanh(x)  p = Pad(t, pads)  y = MaxPool<kernel_shape=[2,2]>(p)
        }""",
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
    ),
    "ones before a convolution": case(
        "(float[1,4,5,5] x) => (float[1,2,5,5] y) { p = Pad(x, pads, one)  y = Conv(p, w) }",
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
        one=1.0,
        w=noise(2, 4, 3, 3),
    ),
    "zeros before a broadcast": case(
        "(float[1,3,3,4] x, float[1,1,1,8] z) => (float[1,3,3,8] y) { p = Pad(x, pads)  y = Add(p, z) }",
        pads=[0, 0, 0, 0, 0, 0, 0, 4],
    ),
    "factors before groups": case(
        "(float[1,8,4,4] x) => (float[1,8,4,4] y) { m = Mul(x, c)  y = Conv<group=2>(m, w) }",
        c=noise(8, 1, 1),
        w=noise(8, 4, 1, 1),
    ),
    "norm of a large mean": case(
        "(float[1,2,3,8] x) => (float[1,2,3,8] y) { y = LayerNormalization(x, scale) }",
        {"x": 1000 + np.floor(noise(1, 2, 3, 8) * 4)},
        scale=noise(8),
    ),
    "mean that is also an output": case(
        """(float[1,2,3,8] x) => (float[1,2,3,8] y, float[1,2,3,1] mean, float[1,2,3,1] rest) {
            y, mean, rest = LayerNormalization(x, scale)
        }""",
        scale=noise(8),
    ),
    "output that is read again": case(
        "(float[1,8] x) => (float[1,8] y, float[1,8] z) { y = Tanh(x)  z = Sigmoid(y) }",
    ),
    "one tensor as both operands": case("(float[1,4,4] x) => (float[1,4,4] y) { y = MatMul(x, x) }"),
    "rounding by addition": case(
        "(float[2,8] x) => (float[2,8] y) { big = Add(x, magic)  y = Sub(big, magic) }", magic=1.5 * 2**23
    ),
    "spare lanes": case(
        "(float[1,2,2,3] x) => (float[1,2,2,5] y) { l = Log(x)  y = MatMul(l, w) }",
        {"x": noise(1, 2, 2, 3, low=1, high=2)},
        w=noise(3, 5),
    ),
}

ELEMENTWISE = {
    "whole powers of negatives": case(
        "(float[1,8] x, float[1,8] p) => (float[1,8] y) { y = Pow(x, p) }",
        {"x": floats([-2, -2, -3, 0, 0, 2, 0, -np.inf]), "p": floats([2, 3, -1, 0, 2, 0.5, -1.5, 0.5])},
    ),
    "cube": case("(float[1,8] x) => (float[1,8] y) { y = Pow(x, p) }", p=3.0),
    "NaN replaced": case(
        "(float[1,4] x) => (float[1,4] y) { bad = IsNaN(x)  y = Where(bad, zero, x) }",
        {"x": floats([1, np.nan, -np.inf, np.inf])},
        zero=0.0,
    ),
    "NaN found by equality": case(
        "(float[1,4] x) => (bool[1,4] y) { y = Equal(x, x) }", {"x": floats([1, np.nan, -np.inf, np.inf])}
    ),
    "NaN through clamps": case(
        """(float[1,8] x) => (float[1,8] y) {
            root = Sqrt(x)  t = Tanh(root)  s = Sub(t, half)  r = Relu(s)  y = Clip(r, low, half)
        }""",
        low=0.1,
        half=0.5,
    ),
    "mean of an infinity": case(
        "(float[1,2,6,12] x) => (float[1,2,1,1] y) { a = Abs(x)  l = Log(a)  y = GlobalAveragePool(l) }",
        {"x": noise(1, 2, 6, 12) * floats([[0]], [[1]])},
    ),
    "steep leak": case("(float[1,8] x) => (float[1,8] y) { y = LeakyRelu<alpha=2.5>(x) }"),
    "slope for each element": case("(float[1,3,4] x) => (float[1,3,4] y) { y = PRelu(x, s) }", s=noise(3, 4)),
    "condition of fewer axes": case(
        "(bool[3] c, float[3,3] a, float[3,3] b) => (float[3,3] y) { y = Where(c, a, b) }",
        {"c": np.array([True, False, False]), "a": noise(3, 3), "b": noise(3, 3, seed=1)},
    ),
    "integers clipped": case(
        "(int32[1,4] a, int32[1,4] b) => (int32[1,4] y) { d = Sub(a, b)  y = Relu(d) }",
        {"a": ints([5, 1, 7, 0]), "b": ints([2, 3, 1, 0])},
    ),
    "bytes that wrap": case(
        "(uint8[1,4] x) => (uint8[1,4] y) { y = Add(x, c) }",
        {"x": np.array([[0, 100, 200, 255]], "uint8")},
        c=np.array([[9, 200, 100, 1]], "uint8"),
    ),
    "scalar result": case("(float[1,1] x) => (float y) { e = Exp(x)  y = Squeeze(e) }"),
}

LAYERS = {
    "plain convolution": case("(float[1,3,8,8] x) => (float[1,4,6,6] y) { y = Conv(x, w) }", w=noise(4, 3, 3, 3)),
    "odd transposed convolution": case(
        "(float[1,2,4,4] x) => (float[1,3,7,7] y) { y = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(x, w) }",
        w=noise(2, 3, 3, 3),
    ),
    "computed bias": case(
        "(float[1,3,4,4] x, float[2] b) => (float[1,2,2,2] y) { y = Conv(x, w, b) }", w=noise(2, 3, 3, 3)
    ),
    "computed weights with a bias": case(
        "(float[2,4] x, float[3,4] w) => (float[2,3] y) { y = Gemm<transB=1>(x, w, b) }", b=noise(3)
    ),
    "computed weights in groups": case(
        "(float[1,8,3,3] x, float[8,4,2,2] w) => (float[1,8,2,2] y) { y = Conv<group=2>(x, w) }"
    ),
    "several results for each channel": case(
        "(float[1,3,5,5] x) => (float[1,6,3,3] y) { y = Conv<group=3>(x, w) }", w=noise(6, 1, 3, 3)
    ),
    "softmax of a vector": case("(float[6] x) => (float[6] y) { y = Softmax(x) }"),
    "softmax of masked rows": case(
        """(bool[2,6] keep, float[2,6] x) => (float[2,6] y) {
            masked = Where(keep, x, low)  s = Softmax(masked)  bad = IsNaN(s)  y = Where(bad, zero, s)
        }""",
        {"keep": np.arange(6) >= [[4], [6]], "x": noise(2, 6)},
        low=-np.inf,
        zero=0.0,
    ),
    "max pool of low numbers": case(
        "(float[1,4,4,4] x) => (float[1,4,2,2] y) { y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) }",
        {"x": noise(1, 4, 4, 4, low=-9e4, high=-2e4)},
    ),
    "long max pool of low numbers": case(
        "(float[1,2,200] x) => (float[1,2,3] y) { y = MaxPool<kernel_shape=[150], strides=[25]>(x) }",
        {"x": noise(1, 2, 200, low=-9e4, high=-2e4)},
    ),
}

MOVES = {
    "running sum backwards": case(
        "(float[1,2,3,4] x) => (float[1,2,3,4] y) { y = CumSum<reverse=1, exclusive=1>(x, axis) }", axis=2
    ),
    "running sum of a matrix": case("(float[3,5] x) => (float[3,5] y) { y = CumSum(x, axis) }", axis=0),
    "padded matrix": case("(float[3,5] x) => (float[4,8] y) { y = Pad(x, pads) }", pads=[1, 2, 0, 1]),
    "padded integers": case("(int32[1,2,2,4] x) => (int32[1,3,3,4] y) { y = Pad(x, pads) }", pads=[0, 1, 1] + [0] * 5),
    "padded with infinity": case(
        "(float[1,2,2,4] x) => (float[1,3,3,4] y) { y = Pad(x, pads, low) }", pads=[0, 1, 1] + [0] * 5, low=-np.inf
    ),
    "gather with batch axes": case(
        "(float[3,4] x, int32[3,2] at) => (float[3,2] y) { y = GatherElements<axis=1>(x, at) }"
    ),
    "split with an empty part": case(
        "(float[2,4] x) => (float[2,4] y) { all, none = Split<axis=1>(x, sizes)  y = Exp(all) }", sizes=[4, 0]
    ),
    "split of long rows": case("(float[2,8198] x) => (float[2,4099] y, float[2,4099] z) { y, z = Split<axis=1>(x) }"),
    "one hot": case(
        "(int32[2,3] at) => (float[2,3,4] y) { y = OneHot(at, depth, values) }", depth=4.0, values=[0.5, 2.0]
    ),
    "first of low maxima": case(
        "(float[2,5] x) => (int32[2] y) { at = ArgMax<axis=1, keepdims=0>(x)  y = Cast<to=6>(at) }",
        {"x": floats([-9e9, -8e9, -7e9, -7e9, -9e9], [1, 3, 2, 3, 3])},
    ),
    "top of a masked row": case(
        "(bool[1,8] keep, float[1,8] x) => (float[1,3] y) { masked = Where(keep, x, low)  y, at = TopK(masked, k) }",
        {"keep": np.arange(8) >= [[6]], "x": noise(1, 8)},
        low=-np.inf,
        k=[3],
    ),
    "top of negatives": case(
        "(float[1,9] x) => (float[1,2] best) { best, at = TopK(x, k) }", {"x": noise(1, 9, low=-2, high=-1)}, k=[2]
    ),
}


@each(CONSTANTS)
def test_constants_are_read_rightly(ferry, model, feed):
    check_wholly(ferry, model, inputs=feed)


@each(NEIGHBOURS)
def test_neighbours_are_not_merged_wrongly(ferry, model, feed):
    check_wholly(ferry, model, inputs=feed)


@each(ELEMENTWISE | LAYERS | MOVES)
def test_a_form_that_the_gpu_gets_wrong_is_avoided(ferry, model, feed):
    check_wholly(ferry, model, inputs=feed)


def test_a_max_pool_stays_whole_after_an_activation(ferry):
    model = onnx_model(
        """(float[1,4,6,6] x) => (float[1,4,2,2] y) {
            gate = Sigmoid(x)  swish = Mul(x, gate)
            once = MaxPool<kernel_shape=[3,3]>(swish)  y = MaxPool<kernel_shape=[3,3]>(once)
        }"""
    )
    assert check_wholly(ferry, model).report["ops"]["MAX_POOL_2D"] == 2


WEIGHTS = {
    "strided points": case(
        "(float[1,32,5,5] x) => (float[1,64,3,3] y) { y = Conv<strides=[2,2]>(x, w) }", w=noise(64, 32, 1, 1)
    ),
    "points in groups": case(
        "(float[1,64,2,2] x) => (float[1,64,2,2] y) { y = Conv<group=2>(x, w) }", w=noise(64, 32, 1, 1)
    ),
    "table": case("(int32[1,3] at) => (float[1,3,64] y) { y = Gather(table, at) }", table=noise(40, 64)),
    "product": case("(float[1,3,32] x) => (float[1,3,64] y) { y = MatMul(x, w) }", w=noise(32, 64)),
}


@pytest.mark.parametrize("mode", ["fp16", "weights"])
@each(WEIGHTS)
def test_narrow_weights(ferry, model, feed, mode):
    check_wholly(ferry, model, "--quantize", mode, inputs=feed, tolerance=0.02)


def test_integer_weights_of_few_axes(ferry):
    model = LiteModel()
    stored = model.constant(noise(3, 5, dtype="int8", low=-100, high=100), scale=0.01)
    weights = model.op("DEQUANTIZE", [stored], to=model.tensor([3, 5]))
    model.output(model.op("MUL", [model.input("x", [3, 5]), weights], "MulOptions"), "y")
    check_wholly(ferry, model.save(ferry))


def test_a_table_with_one_scale(ferry):
    model = LiteModel()
    table = model.constant(noise(4, 8, dtype="int8", low=-100, high=100), scale=0.01)
    model.output(model.op("EMBEDDING_LOOKUP", [model.input("at", [6], "int32"), table]), "y")
    check_wholly(ferry, model.save(ferry))


def test_stored_integers_at_the_ends(ferry):
    model = onnx_model(
        """(uint8[1,8] x) => (uint8[1,8] y) {
            real = DequantizeLinear(x, scale, zero)  t = Tanh(real)  y = QuantizeLinear(t, scale, zero)
        }""",
        scale=0.01,
        zero=np.uint8(120),
    )
    check_wholly(ferry, model, inputs={"x": noise(1, 8, dtype="uint8", high=256)}, steps=1)


def test_an_integer_classifier_flattens_its_features(ferry, tmp_path):
    model = onnx_model(
        "(float[1,4,6,6] x) => (float[1,3] y) { c = Conv(x, w)  r = Relu(c)  f = Flatten(r)  y = Gemm(f, v) }",
        w=noise(5, 4, 3, 3),
        v=noise(80, 3),
    )
    np.save(tmp_path / "samples.npy", noise(32, 4, 6, 6))
    check_wholly(ferry, model, "--quantize", "int8", "--calibration", tmp_path / "samples.npy", tolerance=0.05)


def test_a_convolution_with_weights_of_four_bits(ferry):
    model = onnx_model(
        """(float[1,2,4,4] x) => (float[1,1,3,3] y) {
            q = QuantizeLinear(x, scale, zero)  image = DequantizeLinear(q, scale, zero)
            w = DequantizeLinear(stored, step)  c = Conv(image, w)
            r = QuantizeLinear(c, scale, zero)  y = DequantizeLinear(r, scale, zero)
        }""",
        opset=21,
        scale=0.01,
        step=0.03,
        zero=np.int8(0),
    )
    model.graph.initializer.append(make_tensor("stored", TensorProto.INT4, [1, 2, 2, 2], [-8, 7, 1, -3, 5, 0, 2, -6]))
    check_wholly(ferry, model, tolerance=0.03)


def test_a_product_of_unsigned_integers(ferry):
    model = onnx_model(
        "(uint8[2,4] x) => (uint8[2,3] y) { y = QLinearMatMul(x, scale, zero, w, scale, zero, scale, zero) }",
        w=noise(4, 3, dtype="uint8", high=256),
        scale=0.005,
        zero=np.uint8(120),
    )
    check_wholly(ferry, model, inputs={"x": noise(2, 4, dtype="uint8", high=256)}, steps=1)


def test_the_angle_at_the_origin(ferry):
    model = LiteModel()
    model.output(model.op("ATAN2", [model.input("a", [1, 4]), model.input("b", [1, 4])]), "y")
    check_wholly(ferry, model.save(ferry), inputs={"a": floats([0, 0, 1, -1]), "b": floats([0, -1, 0, -1])})


def test_what_the_gpu_lacks_runs_on_the_cpu(ferry):
    model = onnx_model("(float[1,9] x) => (int64[1] y) { e = Exp(x)  y = ArgMin<axis=1, keepdims=0>(e) }")
    assert not ferry.check_on_gpu(model).run.accelerated


def test_a_tensor_that_both_devices_read(ferry):
    model = onnx_model(
        """(float[1,8] x) => (float[1,8] y, int64[1,8] z) {
            e = Exp(x)  y = Sigmoid(e)  z = Cast<to=7>(e)
        }"""
    )
    assert not ferry.check_on_gpu(model).run.accelerated


def test_a_size_that_depends_on_the_data_is_refused(ferry):
    model = onnx_model("(float[6] x) => (int64[1,n] y) { r = Relu(x)  y = NonZero(r) }")
    assert "WHERE finds its result's size only as it runs" in ferry.refuse(model, "tflite", "--target", "gpu")


def test_sizes_that_are_known_at_load_are_taken(ferry):
    model = onnx_model(
        "(float[n,w,4] x) => (float[n,w,4] y) { s = Shape(x)  t = Transpose<perm=[2,0,1]>(x)  y = Reshape(t, s) }"
    )
    ferry.check_on_gpu(model, inputs={"x": noise(1, 1, 4)})


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_random_graph(ferry, seed):
    graph = RandomGraph(seed, dynamic=False)
    ferry.check_on_gpu(graph.model(), inputs=graph.feeds()[0], tolerance=1e-3)


def test_a_loop_whose_result_grows_is_not_unrolled_from_under_its_size(ferry):
    model = onnx_model(
        """(float[1,2] x, int64[1] margin) => (float[k,4] y) {
            y = Loop(two, go, none) <body = step (int64 i, bool on, float[n,4] rows) => (bool more, float[m,4] longer) {
                pads = Concat<axis=0>(zero, margin, zero, margin)
                row = Pad(x, pads)
                longer = Concat<axis=0>(rows, row)
                more = Identity(on)
            }>
        }""",
        two=2,
        go=True,
        zero=[0],
        none=np.zeros((0, 4), np.float32),
    )
    assert "GPU" in ferry.refuse(model, "tflite", "--target", "gpu")
