"""Graphs on which plain quantization stops the runtime or loses a result."""

import numpy as np
import pytest

from harness import noise, onnx_model

SPREAD = np.float32([1, 10, 100, 5e4] * 8)
ROWS = np.abs(noise(8, 8))
LOUD_COLUMN = np.float32([[-5000] + [0.1] * 7] * 8)
NPU = ["--target", "npu"]


def quantizing(ferry, mode, samples):
    if mode not in ("int8", "int16"):
        return ["--quantize", mode]
    np.savez(ferry.folder / "samples.npz", **samples)
    return ["--quantize", mode, "--calibration", ferry.folder / "samples.npz"]


def check(ferry, model, to, mode, samples, *flags, inputs=None):
    flags += tuple(quantizing(ferry, mode, samples))
    return ferry.check(model, to, *flags, inputs=inputs or samples, tolerance=0.05)


@pytest.mark.parametrize("to", ["tflite", "onnx"])
def test_features_of_unlike_sizes(ferry, to):
    model = onnx_model(
        "(float[8,32] x) => (float[8,64] y) { a = Sub(x, mean)  n = Div(a, spread)  y = MatMul(n, w) }",
        mean=7 * SPREAD,
        spread=SPREAD,
        w=noise(32, 64),
    )
    check(ferry, model, to, "weights", {"x": (noise(8, 32) / 10 + 7) * SPREAD})


@pytest.mark.may_be_refused_by("mnn", "ncnn")
def test_a_divisor_that_rounds_to_zero(ferry, target):
    model = onnx_model(
        "(float[8,8] x) => (float[8,8] y) { r = Relu(x)  s = ReduceSum(r, axes)  d = Add(s, tiny)  y = Div(r, d) }",
        axes=[1],
        tiny=np.float32(0.05),
    )
    inputs = {"x": ROWS * np.float32([[10]] * 7 + [[0]])}
    result = ferry.convert(model, target, *quantizing(ferry, "int8", {"x": ROWS * 10}))
    np.testing.assert_allclose(ferry.run(result, inputs).samples[0][0][:7].sum(1), 1, atol=0.05)


@pytest.mark.parametrize(("to", "mode"), [("tflite", "int16"), ("tflite", "int8"), ("ms", "int8"), ("onnx", "int8")])
def test_results_far_smaller_than_their_operands(ferry, to, mode):
    model = onnx_model(
        """(float[8,8] x, float[8,8] z) => (float[8,16] y, float[8,8] plain) {
            a = Add(x, z)  sum = Relu(a)  p = MatMul(x, w)  silent = Relu(p)  y = Concat<axis=1>(sum, silent)
            plain = Tanh(z) }""",
        w=ROWS * 1000 + 1000,
    )
    samples = {"x": LOUD_COLUMN, "z": np.maximum(LOUD_COLUMN, -1)}
    result = ferry.convert(model, to, *quantizing(ferry, mode, samples))
    y = ferry.run(result, samples).samples[0][0]
    assert (y[:, 8:] == 0).all()
    assert (y[:, 0] == 0).all()


def test_scores_survive_beside_boxes(ferry, target):
    model = onnx_model(
        """(float[16,8] x) => (float[16,8] y) {
            boxes = MatMul(x, w)  logits = MatMul(x, v)  scores = Sigmoid(logits)
            y = Concat<axis=1>(boxes, scores) }""",
        w=noise(8, 4) * 300,
        v=noise(8, 4),
    )
    samples = {"x": noise(16, 8)}
    actual, expected = (
        run.samples[0][0] for run in (check(ferry, model, target, "int8", samples).run, ferry.run(model, samples))
    )
    np.testing.assert_allclose(actual[:, 4:], expected[:, 4:], atol=0.02)


def test_one_of_two_layers_after_a_norm_stays_float(ferry):
    model = onnx_model(
        """(float[8,32] x) => (float[8,32] y) {
            n = LayerNormalization(x, scale)  q = MatMul(n, wq)  k = MatMul(n, wk)  y = Add(q, k) }""",
        scale=np.float32([20] + [1] * 31),
        wq=noise(32, 32),
        wk=noise(32, 32, seed="k"),
    )
    check(ferry, model, "tflite", "int8", {"x": noise(8, 32)}, "--keep-float", "q")


@pytest.mark.may_be_refused_by("mnn", "ncnn")
def test_rows_of_a_table_that_the_samples_never_picked(ferry, target):
    model = onnx_model(
        "(int64[8] ids) => (float[8,16] y) { rows = Gather(table, ids)  y = Tanh(rows) }",
        table=noise(16, 16) * np.float32([[0.2]] * 8 + [[2]] * 8),
    )
    ids = np.arange(16, dtype=np.int64)
    check(ferry, model, target, "int8", {"ids": ids[:8]}, inputs={"ids": ids[8:]})


@pytest.mark.parametrize("mode", ["int8", "int16"])
def test_arithmetic_on_indices_stays_exact(ferry, mode):
    model = onnx_model(
        """(float[4,400] x, float[4,8] z) => (float[4,1] column, float[4,8] y) {
            best = ArgMax<axis=1>(x)  place = Cast<to=1>(best)  share = Div(place, width)  row = Floor(share)
            start = Mul(row, width)  column = Sub(place, start)  y = MatMul(z, w) }""",
        width=np.float32(20),
        w=noise(8, 8),
    )
    samples = {"x": noise(4, 400), "z": noise(4, 8)}
    column = check(ferry, model, "tflite", mode, samples).run.samples[0][0]
    np.testing.assert_array_equal(column[:, 0], samples["x"].argmax(1) % 20)


def types_in(ferry, result):
    """The element types of what the ops compute, but for the conversions between them."""
    graph = ferry.inspect(result)["graphs"][0]
    nodes = [node for node in graph["nodes"] if not node["op"].endswith("QUANTIZE")]
    return [(node["op"], graph["values"][node["outputs"][0]]["type"]) for node in nodes]


def normed_rows(loudest):
    """Rows of which one has an outlier, as a transformer's separator token does."""
    x = noise(8, 64)
    x[0, 0] = loudest
    model = onnx_model(
        """(float[8,64] x) => (float[8,16] y) {
            sum = Add(x, shift)  n = LayerNormalization(sum, scale, shift)  y = MatMul(n, w) }""",
        scale=noise(64, low=0.5, high=1),
        shift=noise(64) / 10,
        w=noise(64, 16),
    )
    return model, {"x": x}


@pytest.mark.parametrize(("loudest", "wanted"), [(1, "int8"), (80, "int16"), (3e4, "float32")])
def test_a_norm_gets_the_fewest_bits_that_hold_it(ferry, loudest, wanted):
    model, samples = normed_rows(loudest)
    result = check(ferry, model, "tflite", "int8", samples, *NPU)
    types = types_in(ferry, result)
    assert ("SUB", wanted) in types
    assert bool(result.report["quantization"]["floatNodes"]) == (wanted == "float32")
    assert any(type == "float32" for _, type in types) == (wanted == "float32")
    assert any(op == "BATCH_MATMUL" for op, _ in types) == (wanted != "float32")


@pytest.mark.parametrize("mode", ["int8", "int16"])
def test_an_integer_norm_takes_quieter_rows_than_the_samples(ferry, mode):
    model, samples = normed_rows(1)
    check(ferry, model, "tflite", mode, samples, *NPU, inputs={"x": samples["x"] / 4})


def test_a_late_sample_that_is_far_quieter_keeps_the_norm_float(ferry):
    model = onnx_model(
        "(float[8,64] x) => (float[8,16] y) { n = LayerNormalization<epsilon=1e-12>(x, scale)  y = MatMul(n, w) }",
        scale=noise(64),
        w=noise(64, 16),
    )
    x = noise(8, 8, 64) / np.float32([1] * 7 + [150]).reshape(8, 1, 1)
    check(ferry, model, "tflite", "int8", {"x": x}, *NPU, inputs={"x": x[7]})


@pytest.mark.parametrize(("mode", "size", "low"), [("int16", 400, 0.8), ("int8", 1000, 0)])
def test_a_norm_over_more_pixels_than_an_int16_sum_holds(ferry, mode, size, low):
    model = onnx_model(
        f"(float[1,1,{size},{size}] x) => (y) {{ n = InstanceNormalization(x, one, one)  y = Conv(n, w) }}",
        one=np.ones(1, np.float32),
        w=noise(2, 1, 1, 1),
    )
    check(ferry, model, "tflite", mode, {"x": noise(1, 1, size, size, low=low, high=1)}, *NPU)


@pytest.mark.parametrize("flags", [[], [*NPU, "--keep-float", "norms"]], ids=["for a CPU", "on request"])
def test_norms_stay_float(ferry, flags):
    model, samples = normed_rows(1)
    types = types_in(ferry, check(ferry, model, "tflite", "int8", samples, *flags))
    assert [op for op, type in types if type != "float32"] == ["FULLY_CONNECTED"]


@pytest.mark.parametrize("mode", ["int8", "int16"])
@pytest.mark.parametrize(
    "norm",
    ["InstanceNormalization(x, ones, ones)", "LpNormalization<axis=1>(x)", "RMSNormalization<axis=2>(x, one)"],
)
@pytest.mark.may_be_refused_by("mnn", "ncnn")
def test_other_norms(ferry, target, mode, norm):
    model = onnx_model(
        f"(float[2,8,6,6] x) => (float[2,4,6,6] y) {{ n = {norm}  y = Conv(n, w) }}",
        opset=23,
        ones=np.ones(8, np.float32),
        one=np.ones((6, 6), np.float32),
        w=noise(4, 8, 1, 1),
    )
    if mode == "int8" or target not in ("ms", "circle"):
        check(ferry, model, target, mode, {"x": noise(2, 8, 6, 6)}, *(NPU if target == "tflite" else []))


@pytest.mark.parametrize("function", ["HardSwish", "Gelu"])
def test_what_is_slow_in_integers_stays_float_on_a_cpu(ferry, function):
    model = onnx_model(
        f"(float[8,64] x) => (float[8,64] y) {{ p = MatMul(x, w)  a = {function}(p)  y = MatMul(a, w) }}",
        opset=20,
        w=noise(64, 64) / 4,
    )
    samples = {"x": noise(8, 64)}
    assert check(ferry, model, "tflite", "int8", samples).report["quantization"]["floatNodes"] == ["a"]
    integer = check(ferry, model, "tflite", "int8", samples, *NPU)
    assert not integer.report["quantization"]["floatNodes"]
    assert ferry.convert(integer, "tflite").report["ops"] == integer.report["ops"]


@pytest.mark.parametrize("seen", [5, 8], ids=["seen", "unseen"])
@pytest.mark.parametrize(
    "mask", ["gap = Sub(one, keep)  m = Mul(gap, low)", "gap = Sub(keep, one)  m = Mul(gap, high)"]
)
def test_a_mask_works_whether_or_not_the_samples_used_it(ferry, target, mask, seen):
    model = onnx_model(
        f"""(float[8,8] x, float[1,8] keep) => (float[8,8] y) {{
            {mask}  scores = MatMul(x, w)  masked = Add(scores, m)  y = Softmax(masked) }}""",
        one=np.float32(1),
        low=np.finfo(np.float32).min,
        high=np.float32(1e9),
        w=noise(8, 8),
    )
    samples, inputs = ({"x": noise(8, 8), "keep": np.float32([np.arange(8) < count])} for count in (seen, 4))
    for flags in [(), ("--keep-float", "masked")]:
        result = check(ferry, model, target, "int8", samples, *flags, inputs=inputs)
        assert np.abs(result.run.samples[0][0][:, 4:]).max() < 0.005


def attention(length, masking):
    model = onnx_model(
        f"""(float[4,8] q, float[1,{length}] m) => (float[4,8] y) {{
            s = MatMul(q, k)  {masking}  p = Softmax(masked)  y = MatMul(p, v) }}""",
        k=noise(8, length, seed="k"),
        v=noise(length, 8, seed="v"),
        bias=noise(4, length, low=-40, high=-30),
        apart=[2, 2, length],
        rows=[4, length],
        low=np.finfo(np.float32).min,
    )
    return model, lambda count: {"q": noise(4, 8), "m": np.float32([np.where(np.arange(length) < count, 0, -1e9)])}


@pytest.mark.parametrize("seen", [12, 16], ids=["seen", "unseen"])
@pytest.mark.parametrize(
    "masking",
    [
        "r = Reshape(s, apart)  a = Add(r, m)  masked = Reshape(a, rows)",
        "t = Transpose(s)  c = Concat<axis=0>(t)  n = Tanh(c)  r = Transpose(n)  masked = Add(r, m)",
        "a = Add(s, m)  masked = Max(a, low)",
        "b = Add(bias, m)  masked = Add(s, b)",
    ],
)
def test_masks_that_reach_the_softmax_in_other_ways(ferry, masking, seen):
    model, inputs = attention(16, masking)
    result = ferry.convert(model, "tflite", *quantizing(ferry, "int8", inputs(seen)), "--outputs", "p")
    assert ferry.run(result, inputs(2)).samples[0][0][:, 2:].max() < 0.005


@pytest.mark.parametrize("mode", ["int8", "int16"])
@pytest.mark.parametrize("length", [200, 2048])
def test_long_rows_of_attention(ferry, mode, length):
    model, inputs = attention(length, "masked = Add(s, m)")
    check(ferry, model, "tflite", mode, inputs(length - 8), *NPU)
