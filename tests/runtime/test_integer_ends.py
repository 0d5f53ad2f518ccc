"""Inputs and outputs under --io-type: what they take, and how they are verified."""

import json

import numpy as np
import pytest
from PIL import Image

from harness import noise, onnx_model

MODEL = onnx_model(
    """(float[n,3,8,8] x) => (float[n,32] y) {
        c = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w, b)
        y = Flatten(c)
    }""",
    w=noise(2, 3, 3, 3),
    b=noise(2),
)
SCALES = {
    "uniform": ([110], [60]),
    "between two pixel values": ([127.5], [127.5]),
    "for each channel": ([124, 116, 90], [58, 70, 40]),
    "mean below black": ([-20], [100]),
}


def convert(ferry, to, *flags):
    """onert has no sound int8 convolution, so Circle is written for ONE's compilers, and LiteRT runs that."""
    return ferry.convert(MODEL, to, *flags, *(["--target", "one"] if to == "circle" else []))


def flags_for(mean, deviation):
    return [f"--mean={','.join(map(str, mean))}", f"--std={','.join(map(str, deviation))}"]


def scaled(pixels, mean, deviation):
    return np.float32((pixels - np.reshape(mean, (-1, 1, 1))) / np.reshape(deviation, (-1, 1, 1)))


@pytest.fixture
def photos(tmp_path):
    """None of them holds black or white, so their range is not that of pixels."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for seed in range(8):
        Image.fromarray(noise(8, 8, 3, low=15, high=235, seed=seed).astype(np.uint8)).save(folder / f"{seed}.png")
    return folder


def assert_takes_pixels(ferry, result, io_type, mean, deviation):
    pixels = np.float32(Image.open(ferry.folder / "photos/0.png")).transpose(2, 0, 1)[None]
    stored = (pixels + np.iinfo(io_type).min).astype(io_type)
    runtime = "tflite" if result.path.suffix == ".circle" else None
    actual = ferry.run(result, {"x": stored}, runtime=runtime).samples[0][0]
    output = result.report["outputs"][0]["quantization"]
    reals = (np.float32(actual) - output["zeroPoints"][0]) * output["scales"][0]
    expected = ferry.run(MODEL, {"x": scaled(pixels, mean, deviation)}).samples[0][0]
    np.testing.assert_allclose(reals, expected, atol=0.02 * np.abs(expected).max())


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("io_type", ["uint8", "int8"])
@pytest.mark.not_for("ncnn")
def test_an_image_input_takes_raw_pixels(ferry, target, photos, io_type, scale):
    flags = ["--dim", "n=1", "--quantize", "int8", "--calibration", photos, "--io-type", io_type, "--verify"]
    result = convert(ferry, target, *flags, *flags_for(*SCALES[scale]))
    assert_takes_pixels(ferry, result, io_type, *SCALES[scale])


@pytest.mark.parametrize("scale", ["uniform", "for each channel"])
@pytest.mark.parametrize("mode", [["int8", "--normalize"], ["int16"]], ids=" ".join)
def test_pixels_stay_raw_however_the_rest_is_quantized(ferry, photos, mode, scale):
    flags = ["--quantize", *mode, "--calibration", photos, "--io-type", "uint8", "--verify", *flags_for(*SCALES[scale])]
    assert_takes_pixels(ferry, ferry.convert(MODEL, "tflite", *flags), "uint8", *SCALES[scale])


def test_the_scale_and_zero_point_follow_from_the_flags_at_no_cost(ferry, photos):
    flags = ["--quantize", "int8", "--calibration", photos, "--io-type", "int8", "--mean", "110", "--std", "64"]
    report = ferry.convert(MODEL, "tflite", *flags).report
    assert report["inputs"][0]["quantization"] == {"scales": [1 / 64], "zeroPoints": [110 - 128]}
    assert not {"QUANTIZE", "DEQUANTIZE"} & set(report["ops"])


@pytest.mark.parametrize("scale", ["uniform", "for each channel"])
@pytest.mark.not_for("ncnn")
def test_a_model_that_is_quantized_already_takes_raw_pixels(ferry, target, photos, scale):
    flags = flags_for(*SCALES[scale])
    arrays = ferry.folder / "scaled.npy"
    np.save(arrays, scaled(noise(8, 3, 8, 8, low=15, high=235), *SCALES[scale]))
    quantizing = ["--dim", "n=1", "--quantize", "int8", "--calibration", arrays, "--io-type", "int8"]
    source = convert(ferry, target, *quantizing)
    result = ferry.convert(source, "tflite", "--io-type", "uint8", *flags, "--verify", "--data", photos)
    assert_takes_pixels(ferry, result, "uint8", *SCALES[scale])


@pytest.mark.parametrize("io_type", ["uint8", "int8"])
@pytest.mark.not_for("ncnn")
def test_verifying_reads_integer_ends_as_real_numbers(ferry, target, tmp_path, io_type):
    np.save(tmp_path / "x.npy", noise(8, 3, 8, 8, low=0, high=3))
    flags = ["--quantize", "int8", "--calibration", tmp_path / "x.npy", "--io-type", io_type]
    result = convert(ferry, target, *flags, "--verify")
    assert result.report["verification"]["outputs"][0]["error"] < 0.02
    assert ferry.json("verify", ferry.path_of(MODEL), result.path)["matches"]
    for other_type in {"float32", "int8", "uint8"} - {io_type}:
        again = ferry.convert(result, "onnx", "--io-type", other_type, "--verify").report
        assert [again[ends][0]["type"] for ends in ("inputs", "outputs")] == [other_type, other_type]


def test_verifying_still_finds_a_fault_behind_integer_ends(ferry, tmp_path):
    np.save(tmp_path / "x.npy", noise(8, 3, 8, 8))
    result = ferry.convert(
        MODEL, "onnx", "--quantize", "int8", "--calibration", tmp_path / "x.npy", "--io-type", "int8"
    )
    other = onnx_model(
        "(float[n,3,8,8] x) => (float[n,32] y) { c = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w)  y = Flatten(c) }",
        w=noise(2, 3, 3, 3, seed="other"),
    )
    assert not json.loads(ferry.cli("verify", ferry.path_of(other), result.path, "--json").stdout)["matches"]


def test_a_model_that_onert_would_run_all_in_floats_is_refused_with_a_way_out(ferry, photos):
    flags = ["--quantize", "int8", "--calibration", photos, *flags_for(*SCALES["uniform"])]
    assert "--target one" in ferry.refuse(MODEL, "circle", *flags)
