"""Weights that stay small: dynamic range, blocks, and copies."""

import numpy as np
import onnx
import pytest

from harness import TARGETS, noise, onnx_model

MICROSOFT = {"com.microsoft": 1}
IDS = {"ids": noise(2, 5, dtype="int64", low=0, high=200)}


def bytes_of(ferry, model):
    return ferry.path_of(model).stat().st_size


def language_model(copy=lambda table: table.T):
    """Its table is stored twice, as exporters store a tied embedding."""
    table = noise(200, 64)
    return onnx_model(
        """(int64[n,t] ids) => (float[n,t,200] y) {
            e = Gather(table, ids)  p = MatMul(e, up)  s = Add(p, b)  r = Relu(s)  d = MatMul(r, down)
            g = Mul(d, gain)  y = MatMul(g, head)
        }""",
        table=table,
        up=noise(64, 128) / 8,
        b=noise(128),
        down=noise(128, 64) / 8,
        gain=noise(64, low=0.5, high=1.5),
        head=copy(table).copy(),
    )


@pytest.mark.parametrize("to", ["tflite", "onnx"])
def test_dynamic_feeds_its_layers_integers(ferry, to):
    result = ferry.check(language_model(), to, "--quantize", "dynamic", "--verify", inputs=IDS, tolerance=0.02)
    assert not {"DEQUANTIZE", "DequantizeLinear", "MatMul"} & set(result.report["ops"])
    assert result.report["bytes"] < 0.4 * ferry.convert(language_model(), to).report["bytes"]


@pytest.mark.parametrize("to", ["tflite", "onnx", "ms", "circle"])
def test_dynamic_rounds_each_row_on_its_own_scale(ferry, to):
    model = onnx_model("(float[3,64] x) => (float[3,32] y) { y = MatMul(x, w) }", w=noise(64, 32))
    feed = {"x": noise(3, 64) * np.float32([[1e3], [1e-3], [0]])}
    actual = ferry.run(ferry.convert(model, to, "--quantize", "dynamic"), feed).samples[0][0]
    expected = ferry.run(model, feed).samples[0][0]
    assert np.linalg.norm(actual[1] - expected[1]) < 0.02 * np.linalg.norm(expected[1])
    assert not actual[2].any()


@pytest.mark.parametrize("to", ["tflite", "onnx", "ms", "circle"])
@pytest.mark.parametrize("rows", ["1", "n", "n,3", "2,n,5"])
def test_dynamic_products_of_any_shape(ferry, to, rows):
    model = onnx_model(
        f"(float[{rows},1600] x) => (float[{rows},13] y) {{ p = MatMul(x, w)  s = Add(p, b)  y = Relu(s) }}",
        w=noise(1600, 13),
        b=noise(13),
    )
    result = ferry.check(model, to, "--quantize", "dynamic", "--verify", tolerance=0.02)
    assert result.report["bytes"] < 0.35 * bytes_of(ferry, model)
    for number in (0, 3):
        feed = {name: np.full_like(x, number) for name, x in ferry.noise_for(model)[0].items()}
        ferry.check(model, to, "--quantize", "dynamic", inputs=feed, tolerance=0.02)


@pytest.mark.parametrize("mode", ["weights", "dynamic"])
def test_the_signed_profile_has_no_uint8(ferry, mode):
    flags = ["--quantize", mode, "--target", "signed"]
    result = ferry.check(language_model(), "onnx", *flags, inputs=IDS, tolerance=0.02)
    types = {value["type"] for value in ferry.inspect(result)["graphs"][0]["values"]}
    assert "int8" in types
    assert "uint8" not in types


def test_the_signed_profile_has_no_blocks(ferry):
    assert "no int4" in ferry.refuse(language_model(), "onnx", "--quantize", "int4", "--target", "signed")


def test_dynamic_convolutions(ferry):
    model = onnx_model(
        """(float[n,3,12,12] x) => (float[n,24,12,12] y) {
            a = Conv<pads=[1,1,1,1]>(x, first)  d = Conv<pads=[1,1,1,1], group=128>(a, depthwise)  y = Conv(d, w, b)
        }""",
        first=noise(128, 3, 3, 3),
        depthwise=noise(128, 1, 3, 3),
        w=noise(24, 128, 1, 1),
        b=noise(24),
    )
    result = ferry.check(model, "tflite", "--quantize", "dynamic", tolerance=0.02)
    assert [value["type"] for value in ferry.inspect(result)["graphs"][0]["values"]].count("int8") == 1


@pytest.mark.parametrize("to", ["tflite", "onnx", "circle"])
def test_a_weight_that_is_stored_twice_is_written_once(ferry, to):
    result = ferry.check(language_model(), to, inputs=IDS)
    assert result.report["bytes"] < 0.8 * bytes_of(ferry, language_model())


def test_weights_that_differ_in_one_element_stay_apart(ferry):
    def nearly(table):
        copy = table.T.copy()
        copy[3, 150] += 100
        return copy

    ferry.check(language_model(nearly), "tflite", inputs=IDS)


@pytest.mark.parametrize(
    ("target", "mode"),
    [(to, mode) for to in [*TARGETS, "mnn"] for mode in (None, "fp16", "dynamic") if (to, mode) != ("circle", "fp16")],
)
def test_a_weight_of_many_layers_is_written_once(ferry, target, mode):
    steps = "".join(f"p{i} = MatMul(x{i}, w)  s{i} = Add(p{i}, b)  x{i + 1} = Tanh(s{i})  " for i in range(8))
    weights = noise(96, 96) / 8
    model = onnx_model(f"(float[2,96] x0) => (float[2,96] x8) {{ {steps} }}", w=weights, b=noise(96))
    result = ferry.check(model, target, *(["--quantize", mode] if mode else []), tolerance=0.05 if mode else 1e-4)
    assert result.report["bytes"] < 1.3 * weights.nbytes


def test_int8_weights_survive_a_trip_through_onnx(ferry):
    model = onnx_model("(float[2,400] x) => (float[2,300] y) { y = MatMul(x, w) }", w=noise(400, 300))
    small = ferry.convert(model, "onnx", "--quantize", "weights")
    assert "DequantizeLinear" not in small.report["ops"]  # which ONNX Runtime would run each time
    assert ferry.check(small, "tflite", tolerance=1e-5).report["bytes"] < 1.1 * small.report["bytes"]


@pytest.mark.parametrize(
    ("to", "mode", "better"),
    [("tflite", "weights", "dynamic"), ("tflite", "fp16", "dynamic"), ("ms", "dynamic", "fp16")],
)
def test_a_mode_that_is_slower_than_float_names_a_better_one(ferry, to, mode, better):
    (warning,) = ferry.convert(language_model(), to, "--quantize", mode).report["warnings"]
    assert "slower" in warning
    assert f"--quantize {better}" in warning
    assert not ferry.convert(language_model(), to, "--quantize", better).report["warnings"]


@pytest.mark.parametrize(("channels", "is_slow"), [(3, True), (8, False)])
def test_int8_on_few_channels_names_a_better_mode(ferry, channels, is_slow):
    model = onnx_model(
        f"(float[1,{channels},64,64] x) => (float[1,32,58,58] y) {{ y = Conv(x, w) }}", w=noise(32, channels, 7, 7)
    )
    samples = ferry.folder / "samples.npy"
    np.save(samples, noise(2, channels, 64, 64))
    warnings = ferry.convert(model, "tflite", "--quantize", "int8", "--calibration", samples).report["warnings"]
    assert ["--quantize dynamic" in warning for warning in warnings] == [True] * is_slow


def exact_in_blocks(rows, blocks, size=32):
    """Sixteen levels in each block, so nothing is lost unless two blocks share a scale."""
    steps = np.floor(noise(rows, blocks, size, low=-8, high=8))
    steps[:, :, :2] = [-8, 7]
    scales = 2 ** np.floor(noise(rows, blocks, 1, low=-7, high=0))
    return (steps * scales).reshape(rows, blocks * size)


@pytest.mark.parametrize("to", ["tflite", "onnx"])
@pytest.mark.parametrize("size", [32, 64])
def test_int4_has_a_scale_for_each_block(ferry, to, size):
    weights = exact_in_blocks(48, 256 // size, size).T.copy()
    model = onnx_model(
        "(float[n,3,256] x) => (float[n,3,48] y) { p = MatMul(x, w)  s = Add(p, b)  y = Relu(s) }",
        w=weights,
        b=noise(48),
    )
    # The kernels round the input to eight bits.
    result = ferry.check(model, to, "--quantize", "int4", "--block-size", size, "--verify", tolerance=1e-2)
    assert result.report["bytes"] < weights.nbytes / 5


@pytest.mark.parametrize("to", ["tflite", "onnx"])
def test_int4_covers_embeddings(ferry, to):
    table = exact_in_blocks(200, 2)
    model = onnx_model("(int64[n,t] ids) => (float[n,t,64] y) { y = Gather(table, ids) }", table=table)
    result = ferry.check(model, to, "--quantize", "int4", inputs={"ids": IDS["ids"] - 100})
    assert result.report["bytes"] < table.nbytes / 4


@pytest.mark.parametrize("to", ["ms", "circle"])
def test_int4_is_refused_where_the_runtime_has_no_blocks(ferry, to):
    assert "has no int4 weights" in ferry.refuse(language_model(), to, "--quantize", "int4")


def n_bit_product(accuracy, has_zero_points=False, lowest_scale=0.01):
    return onnx_model(
        f"""(float[n,256] x) => (float[n,800] y) {{
            y = com.microsoft.MatMulNBits<K=256, N=800, bits=4, block_size=32, accuracy_level={accuracy}>(
                x, w, s{", z" if has_zero_points else ""})
        }}""",
        domains=MICROSOFT,
        w=noise(800, 8, 16, dtype="uint8", low=0, high=256),
        s=np.round(noise(800 * 8, low=lowest_scale, high=0.1), 2),
        **({"z": noise(800 * 4, dtype="uint8", low=0, high=256)} if has_zero_points else {}),
    )


@pytest.mark.parametrize("has_zero_points", [False, True])
def test_blocks_cross_with_their_own_integers(ferry, has_zero_points):
    model = n_bit_product(4, has_zero_points)
    lite = ferry.check(model, "tflite", "--verify", tolerance=0.02)
    assert lite.report["bytes"] < 1.25 * bytes_of(ferry, model)
    back = ferry.check(lite, "onnx", tolerance=0.02)
    stored = {tensor.raw_data for tensor in onnx.load(back.path).graph.initializer}
    assert model.graph.initializer[0].raw_data in stored


@pytest.mark.parametrize("has_zero_points", [False, True])
def test_blocks_with_scales_that_are_zero_or_negative_stay_small(ferry, has_zero_points):
    model = n_bit_product(4, has_zero_points, lowest_scale=-0.1)
    assert ferry.check(model, "tflite", tolerance=0.02).report["bytes"] < 1.25 * bytes_of(ferry, model)
    ferry.check(n_bit_product(0, has_zero_points, lowest_scale=-0.1), "tflite", tolerance=1e-5)


def test_blocks_under_an_exact_product_are_widened_unless_asked(ferry):
    model = n_bit_product(0)
    assert "--quantize int4" in " ".join(ferry.check(model, "tflite").report["warnings"])
    # Rounding the weights again would be far worse than this.
    small = ferry.check(model, "tflite", "--quantize", "int4", tolerance=0.02)
    assert small.report["bytes"] < 1.25 * bytes_of(ferry, model)


def test_dequantize_widens_blocks(ferry):
    expected = ferry.run(n_bit_product(0), {"x": noise(2, 256)}).samples[0][0]
    ferry.check(n_bit_product(4), "tflite", "--dequantize", inputs={"x": noise(2, 256)}, expected={"y": expected})


@pytest.mark.parametrize("bits", [4, 8])
def test_a_table_in_blocks_stays_small_and_exact(ferry, bits):
    model = onnx_model(
        f"""(int64[n,t] ids) => (float[n,t,128] y) {{
            y = com.microsoft.GatherBlockQuantized<bits={bits}, block_size=32>(table, ids, s)
        }}""",
        domains=MICROSOFT,
        table=noise(200, 16 * bits, dtype="uint8", low=0, high=256),
        s=noise(200, 4, low=0.01, high=1),
    )
    assert ferry.check(model, "tflite", inputs=IDS, tolerance=1e-6).report["bytes"] < 1.25 * bytes_of(ferry, model)


def test_a_tied_table_with_signed_scales_is_stored_once(ferry):
    """As ONNX Runtime's builder of language models writes it."""
    model = onnx_model(
        """(int64[n,t] ids) => (float[n,t,800] y) {
            table = Reshape(w, rows)
            x = com.microsoft.GatherBlockQuantized<bits=4, block_size=32>(table, ids, s)
            y = com.microsoft.MatMulNBits<K=256, N=800, bits=4, block_size=32, accuracy_level=4>(x, w, s)
        }""",
        domains=MICROSOFT,
        w=noise(800, 8, 16, dtype="uint8", low=0, high=256),
        rows=np.int64([800, 128]),
        s=noise(800, 8, low=-0.1, high=0.1),
    )
    assert ferry.check(model, "tflite", inputs=IDS, tolerance=0.02).report["bytes"] < 1.4 * bytes_of(ferry, model)


def dynamically_quantized(layer, shapes, weights, zero, outputs="", **constants):
    return onnx_model(
        f"""(float[{shapes[0]}] x) => (float[{shapes[1]}] y{outputs}) {{
            q, xs, xz = DynamicQuantizeLinear(x)  s = Mul(xs, ws)  sums = {layer}(q, w, xz, wz)
            f = Cast<to=1>(sums)  p = Mul(f, s)  y = Add(p, b)
        }}""",
        w=weights,
        wz=np.asarray(zero, weights.dtype),
        **constants,
    )


def spread_bytes(*shape, zero):
    return np.clip(np.round(noise(*shape) ** 3 * 190 + zero), 0, 255).astype(np.uint8)


DYNAMIC_SOURCES = {
    "product": ("MatMulInteger", ["n,3,600", "n,3,16"], noise(600, 16, dtype="int8", low=-63, high=64), [0] * 16),
    "unsigned product": ("MatMulInteger", ["n,3,600", "n,3,16"], spread_bytes(600, 16, zero=90), 90),
    "convolution": ("ConvInteger<pads=[1,1]>", ["n,200,9", "n,16,9"], spread_bytes(16, 200, 3, zero=150), 150),
}


@pytest.mark.parametrize("name", DYNAMIC_SOURCES)
@pytest.mark.parametrize("to", ["tflite", "ms", "circle"])
def test_a_dynamically_quantized_source_becomes_one_layer(ferry, name, to):
    layer, shapes, weights, zero = DYNAMIC_SOURCES[name]
    scales = noise(*np.shape(zero), low=0.01, high=0.02)
    bias = noise(16, 1) if name == "convolution" else noise(16)
    model = dynamically_quantized(layer, shapes, weights, zero, ws=scales, b=bias)
    result = ferry.check(model, to, "--verify", tolerance=0.02)
    assert not {"ROUND", "Round"} & set(result.report["ops"])
    assert to != "tflite" or not result.report["dequantized"]
    assert to != "tflite" or ("DEQUANTIZE" not in result.report["ops"] and result.report["bytes"] < 1.5 * weights.size)


@pytest.mark.parametrize("to", ["tflite", "ms", "circle"])
def test_a_bias_that_is_rounded_at_each_run_joins_its_layer(ferry, to):
    model = onnx_model(
        """(float[n,200,9] x) => (float[n,16,9] y) {
            q, xs, xz = DynamicQuantizeLinear(x)  s = Mul(xs, ws)  sums = ConvInteger<pads=[1,1]>(q, w, xz, wz)
            ratio = Div(b, s)  whole = Floor(ratio)  steps = Cast<to=6>(whole)  column = Reshape(steps, shape)
            biased = Add(sums, column)  f = Cast<to=1>(biased)  y = Mul(f, s)
        }""",
        w=spread_bytes(16, 200, 3, zero=150),
        wz=np.uint8(150),
        ws=np.float32(0.01),
        b=noise(16, low=-20, high=20),
        shape=np.int64([1, -1, 1]),
    )
    ops = ferry.check(model, to, "--verify", tolerance=0.02).report["ops"]
    assert not {"ROUND", "Round", "FLOOR", "Floor"} & set(ops)


def test_a_weight_of_many_dynamically_quantized_layers_is_written_once(ferry):
    steps = "".join(
        f"""q{i}, xs{i}, xz{i} = DynamicQuantizeLinear(x{i})  s{i} = Mul(xs{i}, ws)
        sums{i} = MatMulInteger(q{i}, w, xz{i}, wz)  f{i} = Cast<to=1>(sums{i})  x{i + 1} = Mul(f{i}, s{i})  """
        for i in range(4)
    )
    weights = spread_bytes(256, 256, zero=90)
    model = onnx_model(
        f"(float[2,256] x0) => (float[2,256] x4) {{ {steps} }}", w=weights, wz=np.uint8(90), ws=np.float32(0.001)
    )
    assert ferry.check(model, "tflite", tolerance=0.05).report["bytes"] < 1.3 * weights.size


@pytest.mark.parametrize(("dtype", "low"), [("uint8", 0), ("int8", -128)])
def test_an_embedding_of_bytes_stays_small(ferry, target, dtype, low):
    table = noise(200, 512, dtype=dtype, low=low, high=low + 256)
    model = onnx_model(
        "(int64[n,t] ids) => (float[n,t,512] y) { rows = Gather(table, ids)  y = DequantizeLinear(rows, scale, zero) }",
        table=table,
        scale=np.float32(0.01),
        zero=np.asarray(low + 120, dtype),
    )
    report = ferry.check(model, target, inputs=IDS).report
    if target == "ms":  # which looks up only floats and int32
        assert "times the size of the source" in report["warnings"][0]
    else:
        assert report["bytes"] < 1.3 * table.size


def test_sums_that_are_outputs_stay_exact(ferry):
    layer, shapes, weights, zero = DYNAMIC_SOURCES["unsigned product"]
    model = dynamically_quantized(layer, shapes, weights, zero, ", int32[n,3,16] sums", ws=0.01, b=noise(16))
    # Whole numbers from 0 to 255 are their own steps, so no runtime rounds them otherwise.
    x = noise(1, 3, 600, dtype="uint8", low=0, high=256).astype(np.float32)
    x[..., :2] = [0, 255]
    ferry.check(model, "tflite", inputs={"x": x}, tolerance=0.02)
