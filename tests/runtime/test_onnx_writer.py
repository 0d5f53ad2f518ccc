"""ONNX as a target, and ONNX to ONNX as a simplifier."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import noise, onnx_model


def checked(result):
    onnx.checker.check_model(result.path, full_check=True)
    return onnx.load(result.path)


def ops_of(model):
    return [node.op_type for node in model.graph.node]


def ops_after_optimising(ferry, result):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(ferry.folder / "optimised.onnx")
    onnxruntime.InferenceSession(result.path, options)
    return ops_of(onnx.load(options.optimized_model_filepath))


def layers():
    return onnx_model(
        """(float[n,4,h,8] x, float[n,2,3,2] grid)
            => (float[n,4,a,16] y, float[n,4,1,1] z, float[n,4,b,2] u, float[n,4,2,3] v) {
            c = Conv<pads=[1,1,1,1]>(x, w)
            g = Gelu(c)
            l = LayerNormalization(g, row, row)
            r = RMSNormalization(l, row)
            y = Resize<mode="linear">(r, , scales)
            m = Mish(x)
            z = ReduceMax(m, axes)
            u = AveragePool<kernel_shape=[1,3], dilations=[1,3]>(x)
            s = HardSwish(x)
            v = GridSample(s, grid)
        }""",
        23,
        w=noise(4, 4, 3, 3),
        row=noise(8),
        scales=[1.0, 1.0, 2.0, 2.0],
        axes=[2, 3],
    )


@pytest.mark.parametrize("opset", range(13, 29))
def test_every_opset(ferry, opset):
    model = checked(ferry.check(layers(), "onnx", "--opset", opset))
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", opset)]


def test_older_opsets_keep_their_fusions(ferry):
    ops = ops_after_optimising(ferry, ferry.convert(layers(), "onnx", "--opset", 13))
    assert {"Gelu", "LayerNormalization", "SimplifiedLayerNormalization"} <= set(ops)


@pytest.mark.parametrize("opset", [12, 29])
def test_opset_out_of_range(ferry, opset):
    assert "from 13 to 28" in ferry.refuse(layers(), "onnx", "--opset", opset, status=2)


@pytest.mark.parametrize(("source", "written"), [(9, 13), (15, 15)])
def test_default_opset(ferry, source, written):
    model = onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }", source)
    assert checked(ferry.convert(model, "onnx")).opset_import[0].version == written


def test_simplifies_and_keeps_names_and_metadata(ferry):
    model = onnx_model(
        """(float[batch,3,height,4] x) => (float[batch,features] y) {
            c = Conv(x, w)
            n = BatchNormalization(c, p, p, p, p)
            s = Shape<end=1>(n)
            flat = Concat<axis=0>(s, rest)
            y = Reshape(n, flat)
        }""",
        w=noise(2, 3, 1, 1),
        p=noise(2, low=0.5),
        rest=[-1],
    )
    helper.set_model_props(model, {"labels": "cat,dog"})
    model.doc_string, model.model_version = "pets", 7
    written = checked(ferry.check(model, "onnx"))
    assert "BatchNormalization" not in ops_of(written)
    for field in ["doc_string", "model_version", "metadata_props"]:
        assert getattr(written, field) == getattr(model, field)
    assert (written.graph.input, written.graph.output) == (model.graph.input, model.graph.output)


def test_keeps_ops_that_it_does_not_know(ferry):
    model = onnx_model(
        """(float[n,3,3] x) => (float[n] y, float[n,3,3] z) {
            d = Det(x)
            y = Softmax(d)
            inverse = com.microsoft.Inverse(x)
            z = Relu(inverse)
        }""",
        domains={"com.microsoft": 1, "unused": 1},
    )
    written = checked(ferry.check(model, "onnx"))
    assert ops_of(written) == ["Det", "Softmax", "Inverse", "Relu"]
    assert [entry.domain for entry in written.opset_import] == ["", "com.microsoft"]
    assert "Det" in ferry.refuse(model, "tflite")
    assert "cannot move from opset 17 to 13" in ferry.refuse(model, "onnx", "--opset", 13)


def test_keeps_strings(ferry):
    model = onnx_model("(int64[2] k) => (string[2] y) { y = Gather(labels, k) }")
    model.graph.initializer.append(helper.make_tensor("labels", TensorProto.STRING, [3], [b"ant", b"bee", b"cat"]))
    result = ferry.convert(model, "onnx")
    assert checked(result).graph.output == model.graph.output
    assert onnxruntime.InferenceSession(result.path).run(None, {"k": np.array([2, 0])})[0].tolist() == ["cat", "ant"]


def test_keeps_a_loop_over_a_ragged_sequence(ferry):
    model = onnx_model(
        """(float[2] x, int64 count) => (float[k] y) {
            none = SequenceEmpty()
            tail = Neg(x)
            last, all = Loop(count, , x, none) <body = step (int64 i, bool on, float[] v, seq(float[]) s)
                                                          => (bool more, float[] w, seq(float[]) t) {
                t = SequenceInsert(s, v)
                w = Concat<axis=0>(v, tail)
                more = Identity(on)
            }>
            y = ConcatFromSequence<axis=0>(all)
        }"""
    )
    checked(ferry.check(model, "onnx", inputs={"x": noise(2), "count": np.array(3)}))


def test_compressed_weights_stay_compressed(ferry):
    model = onnx_model(
        """(float[2,64] x) => (float[2,64] y) {
            h = com.microsoft.MatMulNBits<K=64, N=64, bits=4, block_size=32>(x, packed, s)
            w = DequantizeLinear<axis=1, block_size=32>(nibbles, s)
            r = MatMul(x, w)
            y = Add(h, r)
        }""",
        21,
        {"com.microsoft": 1},
        packed=noise(64, 2, 16, dtype="uint8", high=256),
        s=noise(64, 2, low=0.1),
    )
    values = noise(64 * 64, dtype="int8", low=-8, high=8)
    model.graph.initializer.append(helper.make_tensor("nibbles", TensorProto.INT4, [64, 64], values))
    assert ferry.check(model, "onnx").path.stat().st_size < 6000


def quantized_convolution():
    return onnx_model(
        """(float[1,16,5,5] x) => (float[1,4,3,3] y) {
            q = QuantizeLinear(x, sx, zx)
            c = QLinearConv(q, sx, zx, w, sw, zw, sy, zx)
            y = DequantizeLinear(c, sy, zx)
        }""",
        sx=2.0**-7,
        zx=np.int8(0),
        w=noise(4, 16, 3, 3, dtype="int8", low=100, high=128),
        sw=np.full(4, 2.0**-7, np.float32),
        zw=np.zeros(4, np.int8),
        sy=1.0,
    )


@pytest.mark.parametrize("dequantizes", [False, True])
def test_quantized_ops_fuse_and_do_not_saturate(ferry, dequantizes):
    model = quantized_convolution()
    weights = numpy_helper.to_array(model.graph.initializer[2]) / 128
    expected = np.broadcast_to(np.round(weights.sum(axis=(1, 2, 3)) * 0.75)[:, None, None], (1, 4, 3, 3))
    inputs = {"x": np.full((1, 16, 5, 5), 0.75, np.float32)}
    source = ferry.convert(model, "onnx", "--target", "signed") if dequantizes else model
    result = ferry.check(source, "onnx", inputs=inputs, expected={"y": expected.astype(np.float32)})
    checked(result)
    assert "QLinearConv" in ops_after_optimising(ferry, result)


def test_signed_profile_keeps_int8_weights(ferry):
    model = quantized_convolution()
    written = checked(ferry.convert(model, "onnx", "--target", "signed"))
    (weights,) = (tensor for tensor in written.graph.initializer if len(tensor.dims) == 4)
    assert (weights.data_type, weights.raw_data) == (TensorProto.INT8, model.graph.initializer[2].raw_data)


@pytest.mark.parametrize("dtype", ["float16", "double", "int8", "uint8", "int16", "uint32", "int64"])
def test_element_types_without_kernels(ferry, dtype):
    model = onnx_model(
        f"""({dtype}[2,3] x, {dtype}[2,3] v) => ({dtype}[2,3] a, {dtype}[2,3] m) {{
            a = Add(x, v)
            less = Less(x, v)
            m = Where(less, a, x)
        }}"""
    )
    x, v = (noise(2, 3, dtype=dtype, seed=seed) for seed in (1, 2))
    expected = {"a": x + v, "m": np.where(x < v, x + v, x)}
    checked(ferry.check(model, "onnx", "--opset", 13, inputs={"x": x, "v": v}, expected=expected, tolerance=1e-3))


def test_round_trip_through_channels_last(ferry):
    model = checked(ferry.check(ferry.convert(layers(), "tflite", "--outputs", "c,u"), "onnx"))
    assert "Transpose" not in ops_of(model)


@pytest.mark.parametrize("shape", [(64,), (4, 64), (2, 4, 64)])
def test_quantized_weights_leave_the_input_unrounded(ferry, shape):
    weights, scales, x = noise(64, 32, dtype="int8", low=-127, high=128), noise(32, low=0.1), noise(*shape)
    graph = f"(float{list(shape)} x) => (float[] y) {{ d = DequantizeLinear(w, s) y = MatMul(x, d) }}"
    model = onnx_model(graph, w=weights, s=scales)
    checked(ferry.check(model, "onnx", inputs={"x": x}, expected={"y": x @ (weights * scales)}))


@pytest.mark.parametrize("opset", [20, 21])
def test_int8_values_reach_a_reshape(ferry, opset):
    graph = "(int8[2,2] x) => (float[4] y) { d = DequantizeLinear(x, s, z) r = Reshape(d, flat) y = Exp(r) }"
    checked(ferry.check(onnx_model(graph, s=0.1, z=np.int8(3), flat=[4]), "onnx", "--opset", opset))


def test_integer_reciprocal_is_not_merged_into_a_product(ferry):
    model = onnx_model("(int64[3] x) => (int64[3] y) { r = Div(one, x) y = Mul(r, k) }", one=1, k=[8, 8, 8])
    ferry.check(model, "onnx", inputs={"x": np.array([1, -1, 2])}, expected={"y": [8, -8, 0]})


def test_declared_sizes_do_not_outlive_a_new_input_shape(ferry):
    model = onnx_model("(float[2,3,3] x) => (int64[1] y) <float[2] d> { d = Det(x) y = Shape(d) }")
    ferry.check(model, "onnx", "--input-shape", "5,3,3", inputs={"x": noise(5, 3, 3)}, expected={"y": [5]})


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_zeros_before_a_pool_stay_zeros(ferry, pool):
    graph = f"(float[1,1,2,2] x) => (float[1,1,2,2] y) {{ p = Pad(x, pads) y = {pool}<kernel_shape=[3,3]>(p) }}"
    expected = np.full((1, 1, 2, 2), 0 if pool == "MaxPool" else -4 / 9, np.float32)
    model = onnx_model(graph, pads=[0, 0, 1, 1, 0, 0, 1, 1])
    ferry.check(model, "onnx", inputs={"x": np.full((1, 1, 2, 2), -1, np.float32)}, expected={"y": expected})


@pytest.mark.parametrize("to", ["onnx", "tflite"])
def test_infinities_meet_only_the_bounds_that_are_there(ferry, to):
    model = onnx_model(
        "(float[3] x) => (a, b, c, d) { a = Max(x, two)  b = Min(x, two)  c = Clip(x, two)  d = Clip(x, , two) }",
        two=np.float32(2),
    )
    inputs = {"x": np.float32([np.inf, -np.inf, 1])}
    actual, expected = (ferry.run(each, inputs).samples[0] for each in (ferry.convert(model, to), model))
    np.testing.assert_array_equal(actual, expected)


def test_float_weights_between_integers_stay_floats(ferry):
    model = onnx_model(
        """(float[1,3,1,1] x) => (float[1,1,1,1] y) {
            q = QuantizeLinear(x, scale, zero)
            d = DequantizeLinear(q, scale, zero)
            c = Conv(d, w)
            r = QuantizeLinear(c, scale, zero)
            y = DequantizeLinear(r, scale, zero)
        }""",
        scale=1.0,
        zero=np.uint8(0),
        w=np.float32([1000, 1, 2]).reshape(1, 3, 1, 1),
    )
    inputs = {"x": np.float32([0, 10, 20]).reshape(1, 3, 1, 1)}
    ferry.check(model, "onnx", inputs=inputs, expected={"y": np.full((1, 1, 1, 1), 50, np.float32)})


@pytest.mark.parametrize("op", ["MaxPool<kernel_shape=[2,2], pads=[0,0,1,1]>(q)", "Max(q, floor)", "Clip(q, floor)"])
def test_plain_ops_on_quantized_integers(ferry, op):
    model = onnx_model(
        f"""(float[1,2,3,3] x) => (uint8[1,2,3,3] y) {{
            q = QuantizeLinear(x, scale, zero)
            y = {op}
        }}""",
        scale=0.01,
        zero=np.uint8(128),
        floor=np.uint8(100),
    )
    ferry.check(model, "onnx")
