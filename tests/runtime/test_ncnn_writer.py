"""What is special to ncnn's files. The sweep covers each layer."""

import numpy as np
import pytest

from harness import noise, onnx_model

BLOCK = """
    (float[{batch},8,{size},{size}] image) => (float[{batch},10] scores, float[{batch},16,?,?] features) {{
        a = Conv<pads=[1,1,1,1]>(image, w1, b1)
        r = Relu(a)
        d = Conv<group=16, pads=[1,1,1,1]>(r, w2)
        p = Conv(d, w3, b1)
        features = Add(p, r)
        g = GlobalAveragePool(features)
        f = Flatten(g)
        h = Gemm<transB=1>(f, w4)
        scores = Gemm<transB=1>(h, w5)
    }}"""


def classifier(batch=1, size=12):
    shapes = {
        "w1": (16, 8, 3, 3),
        "b1": (16,),
        "w2": (16, 1, 3, 3),
        "w3": (16, 16, 1, 1),
        "w4": (128, 16),
        "w5": (10, 128),
    }
    weights = {name: noise(*shape, seed=name) / 4 for name, shape in shapes.items()}
    return onnx_model(BLOCK.format(batch=batch, size=size), **weights)


def layers_of(result):
    return [line.split() for line in result.path.read_text().splitlines()[2:]]


def held_as(result):
    return [end["heldAs"] for end in result.report["inputs"] + result.report["outputs"]]


def test_a_plain_model_runs_in_an_old_release_and_fuses_its_activation(ferry):
    result = ferry.check(classifier(), "ncnn", "--verify")
    assert held_as(result) == ["float32 Mat w=12 h=12 c=8", "float32 Mat w=10", "float32 Mat w=12 h=12 c=16"]
    assert result.report["oldestRuntime"] == "ncnn 20240410 or later"
    assert "ReLU" not in result.run.ops


def test_independent_items_need_no_recent_release(ferry):
    feeds = [{"image": noise(n, 8, size, size)} for n, size in ((1, 5), (3, 8))]
    result = ferry.check(classifier("n", "s"), "ncnn", "--verify", inputs=feeds)
    assert held_as(result)[0] == "float32 Mat w=s h=s c=8 n=n"
    assert result.report["oldestRuntime"] == "ncnn 20240410 or later"


def test_items_that_meet_need_a_batch_of_mats(ferry):
    text = "(float[n,2,4,4] x) => (float[n,3,4,4] y) { c = Conv(x, w)  y = Softmax<axis=0>(c) }"
    feeds = [{"x": noise(n, 2, 4, 4)} for n in (3, 1)]
    result = ferry.check(onnx_model(text, w=noise(3, 2, 1, 1)), "ncnn", "--verify", inputs=feeds)
    assert "for a batch of Mats" in result.report["oldestRuntime"]


def test_batches_with_different_names_may_be_one(ferry):
    text = "(float[n,2,3,3] a, float[m,1,3,3] b) => (float[n,3,3,3] y) { y = Concat<axis=1>(a, b) }"
    ferry.check(onnx_model(text), "ncnn", inputs=[{"a": noise(n, 2, 3, 3), "b": noise(n, 1, 3, 3)} for n in (1, 3)])


def test_frames_within_a_dynamic_batch_share_the_batch_of_mats(ferry):
    text = """(float[n,3,2,4,4] x) => (float[n,3,5,4,4] y) {
        frames = Reshape(x, flat)  c = Conv(frames, w)  y = Reshape(c, clips)
    }"""
    model = onnx_model(text, w=noise(5, 2, 1, 1), flat=np.int64([-1, 2, 4, 4]), clips=np.int64([-1, 3, 5, 4, 4]))
    ferry.check(model, "ncnn", inputs=[{"x": noise(n, 3, 2, 4, 4)} for n in (1, 2)])


REST = "size = Shape<start=1>(x)  rest = Mod(size, four)"


@pytest.mark.parametrize(
    "body",
    [
        f'{REST}  pads = Concat<axis=0>(zero, rest, zero, rest)  y = Pad<mode="constant">(x, pads)',
        f'{REST}  pads = Concat<axis=0>(zero, zero, zero, rest)  y = Pad<mode="edge">(x, pads)',
        f"{REST}  a = Slice(x, rest, size, one)  b = Slice(x, zero, rest, one)  y = Concat<axis=1>(a, b)",
        "a = Slice(x, one, four, one)  y = Concat<axis=1>(a, x, a)",
    ],
    ids=["zeros", "edge", "roll", "tail"],
)
def test_parts_that_are_empty_at_some_sizes(ferry, body):
    numbers = {"zero": np.int64([0]), "one": np.int64([1]), "four": np.int64([4])}
    model = onnx_model(f"(float[2,n] x) => (float[2,?] y) {{ {body} }}", **numbers)
    ferry.check(model, "ncnn", inputs=[{"x": noise(2, n)} for n in (1, 4, 7, 8)])


def test_a_tensor_that_is_empty_now_and_then_is_refused(ferry):
    text = f"""(float[2,n] x) => (float[2,?] y) {{
        {REST}  a = Slice(x, zero, rest, one)  b = Relu(a)  y = Concat<axis=1>(x, b)
    }}"""
    model = onnx_model(text, zero=np.int64([0]), one=np.int64([1]), four=np.int64([4]))
    assert "no elements at some sizes" in ferry.refuse(model, "ncnn")


def test_a_quotient_is_exact_beside_infinities(ferry):
    text = "(float[n] x) => (float[n] y) { l = Log(x)  m = Min(l, zero)  a = Add(x, m)  q = Div(a, c)  y = Floor(q) }"
    model = onnx_model(text, c=np.float32(41), zero=np.float32(0))
    ferry.check(model, "ncnn", inputs={"x": np.arange(200, dtype="float32") * 41})


def test_a_negative_index_may_be_wrapped_by_the_model(ferry):
    text = """(int32[1,4] ids) => (float[1,4,8] y) {
        low = Less(ids, zero)  up = Add(ids, size)  at = Where(low, up, ids)  y = Gather(table, at)
    }"""
    model = onnx_model(text, table=noise(11, 8), zero=np.int32(0), size=np.int32(11))
    ferry.check(model, "ncnn", inputs={"ids": np.int32([[0, -1, 10, -11]])})


def test_sizes_that_change_become_expressions(ferry):
    text = """(float[1,h,w] x, float[1,k] v) => (float[1,?,?] y) {
        t = Transpose<perm=[0,2,1]>(x)  f = Reshape(t, column)  s = Shape(v)  y = Expand(f, s)
    }"""
    feeds = [{"x": noise(1, h, w), "v": noise(1, k)} for h, w, k in ((2, 3, 4), (5, 1, 2))]
    result = ferry.check(onnx_model(text, column=np.int64([1, -1, 1])), "ncnn", inputs=feeds)
    assert result.report["oldestRuntime"] == "ncnn 20250428 or later, for sizes as expressions"


def test_six_axes_are_merged(ferry):
    text = """(float[1,4,6,5] x) => (float[6,4,5] y) {
        r = Reshape(x, apart)  t = Transpose<perm=[0,1,3,2,4,5]>(r)  n = Neg(t)  y = Reshape(n, windows)
    }"""
    ferry.check(onnx_model(text, apart=np.int64([1, 2, 2, 3, 2, 5]), windows=np.int64([6, 4, 5])), "ncnn")


def test_layers_that_old_releases_run_on_three_axes_get_three(ferry):
    result = ferry.check(onnx_model("(float[1,2,3,4,5] x) => (float[1,2,3,4,5] y) { y = HardSwish(x) }"), "ncnn")
    assert result.run.ops == ["Input", "Reshape", "HardSwish", "Reshape"]


def test_indices_survive_16_bit_storage(ferry):
    text = "(int64[1,4] ids) => (float[1,4,8] y) { y = Gather(table, ids) }"
    table = np.repeat(np.arange(3000, dtype="float32")[:, None] % 7, 8, axis=1)
    feed = {"ids": np.int64([[2999, 1025, -1001, 257]])}
    result = ferry.check(onnx_model(text, table=table), "ncnn", "--verify", inputs=feed, runtime="ncnn16")
    assert held_as(result)[0] == "int32 Mat w=4"


def test_integers_that_floats_may_round_are_refused(ferry):
    model = onnx_model("(int32[3] a, int32[3] b) => (int32[3] y) { y = Mul(a, b) }")
    assert "--allow 32-bit" in ferry.refuse(model, "ncnn")
    ferry.check(model, "ncnn", "--allow", "32-bit")


def test_inputs_and_outputs_that_no_layer_separates(ferry):
    text = """(float[2] x, float[2] unused) => (float[2] y, float[2] twin, float[2] copy, float[2] fixed) {
        y = Neg(x)  twin = Identity(y)  copy = Identity(x)  fixed = Identity(c)
    }"""
    ferry.check(onnx_model(text, c=np.float32([np.inf, 2])), "ncnn")


@pytest.mark.parametrize(
    ("mode", "share", "tolerance"), [("fp16", 0.6, 2e-3), ("weights", 0.55, 0.02), ("dynamic", 0.5, 0.03)]
)
def test_compact_weights(ferry, mode, share, tolerance):
    whole = ferry.convert(classifier(), "ncnn").path.with_suffix(".bin").stat().st_size
    result = ferry.check(classifier(), "ncnn", "--quantize", mode, "--verify", tolerance=tolerance)
    assert result.path.with_suffix(".bin").stat().st_size < share * whole
    assert any(words[0] == "Gemm" and "18=2" in words for words in layers_of(result)) == (mode == "dynamic")


def test_int8_layers(ferry):
    samples = ferry.folder / "samples.npz"
    np.savez(samples, image=noise(16, 1, 8, 12, 12))
    feed = {"image": np.load(samples)["image"][0]}
    flags = ["--quantize", "int8", "--calibration", samples, "--verify"]
    result = ferry.check(classifier(), "ncnn", *flags, inputs=feed, tolerance=0.05)
    terms = [word for words in layers_of(result) for word in words if word.startswith("8=")]
    assert terms == ["8=1", "8=101", "8=1", "8=2", "8=2"]
    assert "UnaryOp" not in result.run.ops


def test_int8_rows_are_the_pixels_of_a_convolution(ferry):
    samples = ferry.folder / "samples.npz"
    np.savez(samples, x=noise(8, 1, 20, 24))
    model = onnx_model("(float[1,n,24] x) => (float[1,n,48] y) { y = MatMul(x, w) }", w=noise(24, 48))
    feeds = [{"x": np.load(samples)["x"][0, :, :n]} for n in (20, 1)]
    flags = ["--quantize", "int8", "--calibration", samples, "--verify"]
    assert "Convolution" in ferry.check(model, "ncnn", *flags, inputs=feeds, tolerance=0.05).run.ops


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(float[1,2,1,2,1,2] x) => (float[1,2,1,2,1,2] y) { y = Neg(x) }", "6 axes"),
        ("(float[4] x) => (int64[1,?] y) { y = NonZero(x) }", "depends on the data"),
    ],
    ids=["rank", "data"],
)
def test_what_no_mat_can_hold_is_refused(ferry, text, words):
    assert words in ferry.refuse(onnx_model(text), "ncnn")


@pytest.mark.parametrize("rows", ["16", "1,n"])
@pytest.mark.parametrize("bias", ["Add(p{i}, b)", "Identity(p{i})"])
def test_layers_on_many_rows_share_their_weights(ferry, rows, bias):
    step = f"p{{i}} = MatMul(x{{i}}, w)  s{{i}} = {bias}  x{{next}} = Relu(s{{i}})  "
    steps = "".join(step.format(i=i, next=i + 1) for i in range(4))
    weights = noise(96, 96) / 4
    model = onnx_model(f"(float[{rows},96] x0) => (float[{rows},96] x4) {{ {steps} }}", w=weights, b=noise(96))
    assert ferry.check(model, "ncnn", "--verify").report["bytes"] < 1.3 * weights.nbytes


@pytest.mark.parametrize(
    "norm",
    [
        "n = InstanceNormalization(c, scale, bias)",
        "g = Reshape(c, groups)  s = InstanceNormalization(g, ones, zeros)  n = Reshape(s, back)",
        "n = LayerNormalization<axis=2>(c, plane)",
        "n = RMSNormalization<axis=2>(c, plane)",
    ],
)
def test_a_norm_keeps_the_batch_of_mats(ferry, norm):
    text = f"(float[3,2,5,6] x) => (float[3,4,5,6] y) {{ c = Conv(x, w)  {norm}  y = Conv(n, v) }}"
    tables = {"scale": noise(4), "bias": noise(4, seed=1), "plane": noise(5, 6)}
    tables |= {"ones": np.ones(2, "float32"), "zeros": np.zeros(2, "float32")}
    shapes = {"groups": np.int64([3, 2, 60]), "back": np.int64([3, 4, 5, 6])}
    model = onnx_model(text, w=noise(4, 2, 1, 1), v=noise(4, 4, 1, 1), opset=23, **tables, **shapes)
    layers = ferry.check(model, "ncnn", "--verify").path.read_text().splitlines()
    # One for the input, and one for the output.
    assert sum(line.startswith("Reshape") and (" 12=" in line or " 13=" in line) for line in layers) == 2
