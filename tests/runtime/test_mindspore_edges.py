"""Values and sizes at which MindSpore Lite fails unless the writer guards its kernels."""

import numpy as np
import pytest

from harness import noise, onnx_model


@pytest.mark.parametrize("width", [1, 3, 35])
def test_softmax_of_a_row_that_is_all_masked(ferry, width):
    """As in a left-padded batch: two masks of the lowest float add up to minus infinity."""
    model = onnx_model(
        """(float[3,w] x, bool[3,w] seen, bool[3,w] real) => (float[] y) {
            a = Where(seen, x, lowest)  b = Where(real, zero, lowest)  s = Add(a, b)
            p = Softmax(s)  lost = IsNaN(p)  y = Where(lost, zero, p) }""",
        zero=0.0,
        lowest=np.finfo("float32").min,
    )
    seen, real = np.ones((2, 3, width), bool)
    seen[0], seen[1, 1:], real[:2] = False, False, False
    ferry.check(model, "ms", inputs={"x": noise(3, width), "seen": seen, "real": real})


@pytest.mark.parametrize(
    "body",
    ["t = Clip(x, low, high)", "t = Sigmoid(x)", "t = Exp(x)", "t = Max(x, low)", "s = Add(x, high)  t = Relu(s)"],
)
def test_nan_reaches_the_test_for_it(ferry, body):
    model = onnx_model(f"(float[35] x) => (bool[35] y) {{ {body}  y = IsNaN(t) }}", low=-0.5, high=0.5)
    x = np.resize(np.float32([1, np.nan, -np.inf, 0, np.inf]), 35)
    ferry.check(model, "ms", inputs={"x": x}, expected={"y": np.isnan(x)})


def test_logarithm_outside_its_domain(ferry):
    x = np.resize(np.float32([0, -1, 1e-30, 3, 1e30]), 35)
    ferry.check(onnx_model("(float[35] x) => (float[35] y) { y = Log(x) }"), "ms", inputs={"x": x})


def test_a_model_without_infinities_gets_no_guards(ferry):
    model = onnx_model("(float[2,35] x) => (float[] y) { p = Softmax(x)  s = Add(p, one)  y = Log(s) }", one=1.0)
    assert ferry.check(model, "ms").report["ops"] == {"Softmax": 1, "AddFusion": 1, "Log": 1}


@pytest.mark.parametrize(("op", "x"), [("Tanh", [3e6, -3e6, 4.9]), ("Exp", [88.5, 80, 0]), ("Gelu", [400, -400, 1])])
def test_large_finite_operands(ferry, op, x):
    attributes = '<approximate = "tanh">' if op == "Gelu" else ""
    model = onnx_model(f"(float[35] x) => (float[35] y) {{ y = {op}{attributes}(x) }}", opset=20)
    ferry.check(model, "ms", inputs={"x": np.resize(np.float32(x), 35)})


@pytest.mark.parametrize(("scale", "activations"), [(0.1, 1), (300, 2)])
def test_gelu_after_a_norm_is_guarded_only_if_its_weights_are_large(ferry, scale, activations):
    model = onnx_model(
        """(float[4,8] x) => (float[] y) {
            n = LayerNormalization(x, ones)  t = MatMul(n, w)  y = Gelu<approximate = "tanh">(t) }""",
        opset=20,
        ones=np.ones(8, "float32"),
        w=noise(8, 32) * scale,
    )
    assert ferry.check(model, "ms").report["ops"]["Activation"] == activations


def test_one_query_over_a_long_cache(ferry):
    model = onnx_model("(float[2,m,k] p, float[2,k,19] v) => (float[] y) { y = MatMul(p, v) }")
    sizes = [(1, 1500), (3, 1600), (1, 3100), (1, 1)]
    ferry.check(model, "ms", inputs=[{"p": noise(2, m, k), "v": noise(2, k, 19)} for m, k in sizes])


@pytest.mark.parametrize(
    "op", ["Slice(x, starts, ends, axes)", "Transpose<perm = [0,2,3,1]>(x)", "GlobalMaxPool(x)", "ReduceSum(x, axes)"]
)
def test_an_op_that_does_nothing_in_some_runs(ferry, op):
    model = onnx_model(
        f"(float[1,4,h,w] x) => (float[] y, float[] z) {{ t = {op}  y = Neg(t)  z = Abs(x) }}",
        starts=[0, 0],
        ends=[2, 2],
        axes=[2, 3],
    )
    sizes = [(1, 1), (5, 4), (1, 1), (70, 60), (1, 3)]
    ferry.check(model, "ms", inputs=[{"x": noise(1, 4, *size, seed=run)} for run, size in enumerate(sizes)])


@pytest.mark.parametrize(
    "body",
    [
        "t = ReduceProd<axes = [0]>(rows)",
        "t = Gemm<transA = 1>(rows, rows)",
        "t = Tile(rows, repeats)",
        "t = Slice(rows, start, end)",
        "q = QuantizeLinear(rows, scale)  t = DequantizeLinear(q, scale)",
    ],
)
def test_a_tensor_that_is_empty_in_some_runs(ferry, body):
    model = onnx_model(
        f"""(float[6,4] x, bool[6] keep) => (float[] y) {{
            rows = Compress<axis = 0>(x, keep)  {body}  y = ReduceSum(t) }}""",
        repeats=[2, 1],
        start=[2],
        end=[99],
        scale=0.02,
    )
    ferry.check(model, "ms", inputs=[{"x": noise(6, 4), "keep": np.arange(6) < count} for count in (0, 4, 0, 1)])


@pytest.mark.parametrize("groups", [1, 2])
def test_a_wide_convolution_fills_its_block_of_filters(ferry, groups):
    """With AVX-512, the runtime would otherwise reserve memory by the square of the width."""
    model = onnx_model(
        f"(float[1,20,1,3000] x) => (float[] y) {{ y = Conv<group = {groups}>(x, w, b) }}",
        w=noise(6, 20 // groups, 1, 7),
        b=noise(6),
    )
    assert ferry.check(model, "ms").report["ops"]["StridedSlice"] == 1


def test_int8_is_as_close_as_the_report_says_with_gates_and_wide_pools(ferry):
    model = onnx_model(
        """(float[n,4,24,24] x) => (float[] y) {
            p = Pad(x, pads)  c = Conv(p, w)  g = Sigmoid(c)  a = GlobalAveragePool(g)  f = Flatten(a)
            y = Softmax(f) }""",
        pads=[0, 0, 1, 2, 0, 0, 2, 0],
        w=noise(600, 4, 1, 1),
    )
    feed = {"x": noise(2, 4, 24, 24, low=0, high=2)}
    np.savez(ferry.folder / "samples.npz", **feed)
    flags = ["--quantize", "int8", "--calibration", ferry.folder / "samples.npz", "--verify"]
    result = ferry.check(model, "ms", *flags, inputs=feed, tolerance=0.02)
    actual, expected = result.run.samples[0][0], ferry.run(model, feed).samples[0][0]
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    assert error < 2 * result.report["verification"]["outputs"][0]["error"]


def test_large_integers_are_ranked_exactly(ferry):
    model = onnx_model("(int32[2,9] x) => (int32[] v, int64[] i) { v, i = TopK(x, k) }", k=[5])
    ferry.check(model, "ms", inputs={"x": noise(2, 9, dtype="int32") + np.int32([[2**30], [-(2**30) - 2]])})


def test_one_pixel_of_many_channels_with_computed_weights(ferry):
    ferry.check(onnx_model("(float[1,1600,1,1] x, float[8,1600,1,1] w) => (float[] y) { y = Conv(x, w) }"), "ms")


@pytest.mark.parametrize("padding", ["pads=[3,3,3,3]", 'auto_pad="SAME_UPPER"'])
@pytest.mark.parametrize("width", ["2", "w"])
def test_depthwise_convolution_pads_more_than_its_width(ferry, padding, width):
    model = onnx_model(
        f"(float[1,40,4,{width}] x) => (float[1,40,4,{width}] y) {{ y = Conv<group=40, {padding}>(x, f) }}",
        f=noise(40, 1, 7, 7),
    )
    ferry.check(model, "ms", inputs={"x": noise(1, 40, 4, 2)})


def test_layer_norm_of_five_axes(ferry):
    model = onnx_model(
        "(float[n,2,3,2,8] x) => (float[n,2,3,2,8] y) { y = LayerNormalization(x, scale) }", scale=noise(8)
    )
    ferry.check(model, "ms")


ON_UNKNOWN_RANK = {
    "reshape": "gated = Relu(x)  y = Reshape(gated, matrix)",
    "gather a size": "sizes = Shape(x)  last = Gather(sizes, two)  y = Cast<to = 1>(last)",
    "add to the sizes": "sizes = Shape(x)  sums = Add(sizes, three)  y = Cast<to = 1>(sums)",
    "repeat by a size": "sizes = Shape(x)  last = Gather(sizes, two)  y = Tile(row, last)",
    "branch": """go = Less(flag, zero)  y = If(go) <
        then_branch = g () => (float[6,4] a) { a = Reshape(x, matrix) },
        else_branch = g () => (float[6,4] b) { negated = Neg(x)  b = Reshape(negated, matrix) }
    >""",
}


@pytest.mark.parametrize("form", ON_UNKNOWN_RANK)
def test_an_input_of_unknown_rank_whose_sizes_matter(ferry, form):
    graph = f"(float[] x, float[] flag) => (float[] y, float[] z) {{ {ON_UNKNOWN_RANK[form]}  z = Neg(flag) }}"
    model = onnx_model(graph, matrix=[6, 4], two=[2], three=[1, 2, 3], row=noise(5), zero=0.0)
    feeds = [{"x": noise(2, 3, 4), "flag": np.float32(1)}, {"x": noise(4, 1, 6), "flag": np.float32(-1)}]
    assert "--input-shape" in ferry.refuse(model, "ms")
    ferry.check(model, "ms", "--input-shape", "x=?,?,?", inputs=feeds)


def test_an_input_of_unknown_rank_and_one_element_stays_a_scalar(ferry):
    model = onnx_model("(float[] x) => (float[1,1] y) { y = Reshape(x, single) }", single=[1, 1])
    feeds = [{"x": np.float32(2)}, {"x": noise(1)}]
    assert ferry.check(model, "ms", inputs=feeds).run.inputs[0][1] == []
