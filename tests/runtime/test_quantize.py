import numpy as np
import pytest
from PIL import Image

from harness import noise, onnx_model

MODEL = onnx_model(
    """(float[1,3,16,16] x) => (float[1,40] y) {
        a = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w1, b1)
        r = Relu(a)
        d = Conv<pads=[1,1,1,1], group=32>(r, w2)
        s = Add(r, d)
        t = Relu(s)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(t)
        j = Conv(p, w3)
        g = GlobalAveragePool(j)
        f = Flatten(g)
        y = Gemm<transB=1>(f, w4, b4)
    }""",
    w1=noise(32, 3, 3, 3) / 3,
    b1=noise(32) / 4,
    w2=noise(32, 1, 3, 3) / 3,
    w3=noise(48, 32, 1, 1) / 4,
    w4=noise(40, 48) / 4,
    b4=noise(40),
)
UNSEEN = {"x": noise(1, 3, 16, 16, seed="unseen")}


@pytest.fixture
def calibration(tmp_path):
    np.save(tmp_path / "samples.npy", noise(24, 3, 16, 16))
    return ["--calibration", tmp_path / "samples.npy"]


def check(ferry, target, *flags, tolerance):
    return ferry.check(MODEL, target, *flags, inputs=UNSEEN, tolerance=tolerance)


@pytest.mark.parametrize(("mode", "share", "tolerance"), [("fp16", 0.85, 1e-3), ("weights", 0.8, 1e-2)])
def test_weights_shrink(ferry, target, mode, share, tolerance):
    if (target, mode) in [("ms", "weights"), ("circle", "fp16")]:  # their runtimes cannot load it
        message = ferry.refuse(MODEL, target, "--quantize", mode)
        assert "cannot be stored" in message
        assert target != "ms" or "use --quantize fp16" in message
        return
    result = check(ferry, target, "--quantize", mode, tolerance=tolerance)
    assert result.report["bytes"] < share * ferry.convert(MODEL, target).report["bytes"]


def test_int8_is_as_close_as_the_report_says(ferry, target, calibration):
    result = check(ferry, target, "--quantize", "int8", *calibration, "--verify", tolerance=0.03)
    expected = ferry.run(MODEL, UNSEEN).samples[0][0]
    error = np.linalg.norm(result.run.samples[0][0] - expected) / np.linalg.norm(expected)
    assert 1e-4 < error < 2 * result.report["quantization"]["error"]


@pytest.mark.parametrize("to", [["tflite"], ["circle", "--target", "one"]], ids=" ".join)
def test_int8_has_no_float_op_inside(ferry, to, calibration):
    ops = ferry.convert(MODEL, *to, "--quantize", "int8", *calibration).report["ops"]
    assert (ops["QUANTIZE"], ops["DEQUANTIZE"]) == (1, 1)


def test_int16_activations(ferry, calibration):
    result = check(ferry, "tflite", "--quantize", "int16", *calibration, tolerance=0.01)
    assert "int16" in {value["type"] for value in ferry.inspect(result)["graphs"][0]["values"]}


@pytest.mark.parametrize("io_type", ["int8", "uint8"])
def test_integer_inputs_and_outputs(ferry, calibration, io_type):
    result = ferry.convert(MODEL, "tflite", "--quantize", "int8", *calibration, "--io-type", io_type)
    (x,), (y,) = ([end["quantization"] for end in result.report[ends]] for ends in ("inputs", "outputs"))
    limits = np.iinfo(io_type)
    stored = np.clip(np.round(UNSEEN["x"] / x["scales"][0]) + x["zeroPoints"][0], limits.min, limits.max)
    actual = ferry.run(result, {"x": stored.astype(io_type)}).samples[0][0]
    assert actual.dtype == io_type
    expected = ferry.run(MODEL, UNSEEN).samples[0][0]
    reals = (actual.astype(np.float32) - y["zeroPoints"][0]) * y["scales"][0]
    np.testing.assert_allclose(reals, expected, atol=0.03 * np.abs(expected).max())


@pytest.mark.parametrize(("mode", "progressive"), [("RGB", False), ("RGB", True), ("L", False), ("CMYK", False)])
def test_a_jpeg_calibrates_as_its_pixels_do(ferry, tmp_path, mode, progressive):
    patches = Image.fromarray(noise(2, 2, 3, low=40, high=180).astype(np.uint8)).resize((16, 16))
    patches.convert(mode).save(tmp_path / "a.jpg", progressive=progressive)
    np.save(tmp_path / "a.npy", np.float32(Image.open(tmp_path / "a.jpg").convert("RGB")).transpose(2, 0, 1)[None])
    flags = ["--quantize", "int8", "--io-type", "int8", "--mean", 0, "--std", 1, "--calibration"]
    reports = [ferry.convert(MODEL, "tflite", *flags, tmp_path / name).report for name in ("a.jpg", "a.npy")]
    actual, expected = (
        [report[ends][0]["quantization"]["scales"] for ends in ("inputs", "outputs")] for report in reports
    )
    np.testing.assert_allclose(actual, expected, rtol=0.02)


def test_a_named_node_stays_float(ferry, calibration):
    result = check(ferry, "tflite", "--quantize", "int8", *calibration, "--keep-float", "d", tolerance=0.03)
    assert result.report["ops"]["DEQUANTIZE"] == 2
    assert "d" not in [layer["node"] for layer in result.report["quantization"]["layers"]]


def test_full_quantization_without_data_is_refused(ferry):
    assert "--calibration" in ferry.refuse(MODEL, "tflite", "--quantize", "int8", status=2)
