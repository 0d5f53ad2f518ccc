"""Forms on which MindSpore Lite crashes or gives wrong numbers unless the writer avoids them.

Each result is also read back, so that the reader is held to the same runtime.
"""

import numpy as np
import pytest

from harness import noise, onnx_model


def both_ways(ferry, model, inputs=None):
    written = ferry.check(model, "ms", inputs=inputs)
    ferry.check(written, "onnx", inputs=inputs)


FORMS = {
    "maximum of negatives": "(float[3,40] x) => (float[] y) { n = Sub(x, two) y = ReduceMax<axes = [0]>(n) }",
    "cosine": "(float[99] x) => (float[] y) { t = Mul(x, fifty) y = Cos(t) }",
    "large softplus": "(float[99] x) => (float[] y) { t = Mul(x, fifty) u = Mul(t, two) y = Softplus(u) }",
    "root of negatives": "(float[3] x) => (float[] y) { y = Sqrt(x) }",
    "activation after Sub": "(float[3,19] x, float[19] z) => (float[] y) { t = Sub(x, z) y = Relu(t) }",
    "square transpose": "(float[4,4] x) => (float[] y) { n = Neg(x) t = Transpose(n) y = Reshape(t, flat) }",
    "reversed and cut": "(float[5,4] x) => (float[] y) { y = Slice(x, starts, ends, axes, steps) }",
    "padding wider than the kernel": "(float[1,4,6,6] x) => (float[] y) { y = Conv<pads = [2,2,2,2]>(x, point) }",
    "transpose before a convolution": """(float[1,4,4,4] x) => (float[] y) {
        t = Transpose<perm = [0,3,1,2]>(x) r = Reshape(t, image) y = Conv(r, point) }""",
    "tied weights": "(float[2,8] x) => (float[] y) { t = Gemm<transB = 1>(x, tied) y = MatMul(t, tied) }",
    "scatter into a shared tensor": """(float[3,8] x) => (float[] y) {
        n = Neg(x) s = ScatterND(n, row, update) y = Add(s, n) }""",
    "norm far from zero": """(float[2,8] x) => (float[] y) {
        t = Add(x, fifty) y = LayerNormalization(t, scale) }""",
    "reshaped input read twice": "(float[n,4,40] x) => (float[] y) { r = Reshape(x, flat) y = Add(r, r) }",
    "constant output": "(float[2,3] x) => (int64[] y) { y = Shape(x) }",
}
CONSTANTS = {
    "two": 2.0,
    "fifty": 50.0,
    "flat": [-1],
    "image": [1, 4, 2, 8],
    "starts": [1, -1],
    "ends": [3, -9],
    "axes": [0, 1],
    "steps": [1, -1],
    "point": noise(5, 4, 1, 1),
    "tied": noise(6, 8),
    "row": [[1]],
    "update": noise(1, 8),
    "scale": noise(8),
}


@pytest.mark.parametrize("name", FORMS)
def test_form(ferry, name):
    both_ways(ferry, onnx_model(FORMS[name], **CONSTANTS))


def test_large_integers_divide_exactly(ferry):
    model = onnx_model("(int32[37] x, int32[37] z) => (int32[] y) { y = Div(x, z) }")
    divisors = noise(37, dtype="int32", low=-99, high=99) | 1
    ferry.check(model, "ms", inputs={"x": noise(37, dtype="int32", low=-2e9, high=2e9), "z": divisors})


@pytest.mark.parametrize(
    "body",
    [
        "s = Slice(x, k, end) y = Neg(s)",
        "s = Concat<axis = 0>(k, open) r = Reshape(x, s) y = Neg(r)",
        "v, i = TopK<axis = 0>(x, k) y = Cast<to = 1>(i)",
    ],
)
def test_sizes_from_data_change_between_runs(ferry, body):
    model = onnx_model(f"(float[6,3] x, int64[1] k) => (float[] y) {{ {body} }}", end=[6], open=[-1])
    ferry.check(model, "ms", inputs=[{"x": noise(6, 3), "k": np.array([k])} for k in (1, 3, 2)])


def test_half_precision_weights_stay_half(ferry):
    model = onnx_model("(float[2,64] x) => (float[] y) { y = MatMul(x, w) }", w=noise(64, 64))
    written = ferry.check(model, "ms", "--quantize", "fp16", tolerance=2e-3)
    assert written.path.stat().st_size < 64 * 64 * 3
    ferry.check(written, "tflite")


def test_ends_that_the_runtime_cannot_hold_are_refused(ferry):
    assert "float16" in ferry.refuse(onnx_model("(float16[2] x) => (float16[2] y) { y = Neg(x) }"), "ms")


def test_truncated_file_is_refused(ferry):
    written = ferry.convert(onnx_model("(float[2,8] x) => (float[] y) { y = MatMul(x, w) }", w=noise(8, 64)), "ms")
    assert "truncated" in ferry.refuse(ferry.save(written.path.read_bytes()[:-100], "ms"), "onnx")


def test_mask_that_selects_nothing(ferry):
    model = onnx_model(
        """(float[3,4] x) => (float[] y) {
            m = Greater(x, two) n = NonZero(m) i = Transpose(n) g = GatherND(x, i)
            h = Neg(g) y = ScatterND(x, i, h) }""",
        two=2.0,
    )
    ferry.check(model, "ms", inputs=[{"x": noise(3, 4) * factor} for factor in (1, 9, 1)])


@pytest.mark.parametrize("start", ["x = Neg(image)", "x = ReduceMax<axes=[0,2,3]>(image)"])
def test_prelu_in_a_model_with_dynamic_axes(ferry, start):
    model = onnx_model(
        f"(float[n,3,h,w] image) => (float[a,4,b,c] y) {{ {start}  c = Conv(x, k)  y = PRelu(c, slopes) }}",
        k=noise(4, 3, 1, 1),
        slopes=noise(4, 1, 1),
    )
    ferry.check(model, "ms")


def test_prelu_in_a_loop(ferry):
    model = onnx_model(
        """(float[1,2,2,3] x, int64 n) => (float[1,2,2,3] y) {
            y = Loop(n, , x) <body = step(int64 i, bool on, float[1,2,2,3] v) => (bool still, float[1,2,2,3] next) {
                still = Identity(on)  next = PRelu(v, slopes) }> }""",
        slopes=noise(3),
    )
    ferry.check(model, "ms", inputs={"x": noise(1, 2, 2, 3), "n": np.array(2)})
