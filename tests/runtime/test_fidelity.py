"""What the report says of a quantized model's error, and the options that act on it."""

import json

import numpy as np
import pytest

from harness import noise, onnx_model


def named(model):
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def detector(score_gain=1.0):
    """Boxes in the hundreds, and scores that one wide layer rounds coarsely."""
    spread = noise(8, 16, 1, 1, seed=4)
    spread[0] *= 40
    graph = """(float[1,8,12,12] x) => (float[1,144,12] y) {
        stem = Conv(x, w1)  stem_relu = Relu(stem)  neck = Conv(stem_relu, w2)  neck_relu = Relu(neck)
        box_conv = Conv(neck_relu, w3, centre)
        class_conv = Conv(neck_relu, w4)  class_sin = Sin(class_conv)  class_gain = Mul(class_sin, gain)
        scores = Sigmoid(class_gain)
        both = Concat<axis=1>(box_conv, scores)  rows = Reshape(both, shape)  y = Transpose<perm=[0,2,1]>(rows)
    }"""
    weights = {"w1": noise(16, 8, 1, 1), "w2": noise(16, 16, 1, 1) / 3, "w3": noise(4, 16, 1, 1) * 9, "w4": spread}
    return named(onnx_model(graph, **weights, centre=np.full(4, 3000, "float32"), gain=score_gain, shape=[1, 12, 144]))


FEED = {"x": noise(1, 8, 12, 12, seed="unseen")}


@pytest.fixture
def int8(tmp_path):
    np.save(tmp_path / "samples.npy", noise(16, 8, 12, 12))
    return ["--quantize", "int8", "--calibration", tmp_path / "samples.npy"]


def error_of_scores(ferry, result):
    actual, expected = (ferry.run(model, FEED).samples[0][0][..., 4:] for model in (result, detector()))
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_boxes_do_not_hide_the_error_of_scores(ferry, int8):
    result = ferry.convert(detector(), "tflite", *int8)
    (output,) = result.report["quantization"]["outputs"]
    assert output["worstPart"] == "scores"
    assert output["cosine"] > 0.9999
    assert output["error"] == pytest.approx(error_of_scores(ferry, result), rel=0.3)


def test_max_error_keeps_few_layers_float(ferry, int8):
    result = ferry.convert(detector(), "tflite", *int8, "--max-error", 0.06, "--verify")
    assert error_of_scores(ferry, result) < 0.07 < error_of_scores(ferry, ferry.convert(detector(), "tflite", *int8))
    assert "box_conv" not in result.report["quantization"]["floatNodes"]


def anchored_boxes():
    """Offsets of about one cell, from anchors across a picture of 1,440 pixels."""
    graph = """(float[1,8,12,12] x) => (float[1,4,144] y) {
        offsets = Conv(x, w)  rows = Reshape(offsets, shape)  cells = Add(rows, anchors)  y = Mul(cells, strides)
    }"""
    tables = {"anchors": np.arange(144, dtype="float32"), "strides": np.float32([5, 10] * 72)}
    return named(onnx_model(graph, w=noise(4, 8, 1, 1) / 3, shape=[1, 4, 144], **tables))


def test_boxes_are_decoded_in_floats(ferry, int8, target):
    result = ferry.convert(anchored_boxes(), target, *int8)
    actual, expected = (ferry.run(model, FEED).samples[0][0].ravel() for model in (result, anchored_boxes()))
    assert np.abs(actual - expected).max() < 1


@pytest.mark.parametrize("flags", [["--target", "npu"], ["--io-type", "int8"]])
def test_boxes_are_decoded_in_integers_if_asked(ferry, int8, flags):
    assert ferry.convert(anchored_boxes(), "tflite", *int8, *flags).report["quantization"]["floatNodes"] == []


def test_verify_sees_wrong_scores_beside_right_boxes(ferry):
    done = ferry.cli("verify", *(ferry.path_of(detector(score_gain=gain)) for gain in (1.1, 1.2)), "--json")
    assert json.loads(done.stdout)["firstMismatch"]["node"] == "class_gain"


def test_parts_of_one_layer_are_told_by_their_magnitudes(ferry):
    def head(small):
        graph = "(float[1,32,6] x) => (float[1,32,6] y) { y = Mul(x, k) }"
        return ferry.path_of(onnx_model(graph, k=[640.0] * 4 + [small] * 2))

    assert ferry.cli("verify", head(1.0), head(0.9)).returncode == 1


def test_a_black_bar_in_a_picture_is_no_part_of_its_own(ferry, tmp_path):
    model = onnx_model(
        "(float[1,3,24,32] x) => (float[1,3,24,32] y) { y = Conv(x, w, b) }", w=noise(3, 3, 1, 1), b=noise(3)
    )
    picture = noise(1, 3, 24, 32, low=0, high=255)
    picture[:, :, :4] = 0
    np.save(tmp_path / "x.npy", picture)
    result = ferry.convert(model, "tflite", "--quantize", "int8", "--calibration", tmp_path / "x.npy", "--verify")
    assert result.report["quantization"]["error"] < 0.02


def test_cosine_and_top_1_are_those_of_the_runtime(ferry, tmp_path):
    model = onnx_model("(float[400,32] x) => (float[400,50] y) { y = MatMul(x, w) }", w=noise(32, 50) / 9 + 1)
    feed = {"x": noise(400, 32)}
    np.savez(tmp_path / "x.npz", **feed)
    result = ferry.convert(model, "tflite", "--quantize", "int8", "--calibration", tmp_path / "x.npz")
    actual, expected = (ferry.run(each, feed).samples[0][0] for each in (result, model))
    (output,) = result.report["quantization"]["outputs"]
    assert output["top1"] == pytest.approx(np.mean(actual.argmax(1) == expected.argmax(1)), abs=0.02)
    assert output["top1"] < 0.95
    cosine = np.vdot(actual, expected) / np.linalg.norm(actual) / np.linalg.norm(expected)
    assert 1 - output["cosine"] == pytest.approx(1 - cosine, rel=0.1)


def test_a_pattern_keeps_any_number_of_nodes_float(ferry, tmp_path):
    chain = "  ".join(f"head_{i + 1} = {'Sin' if i % 2 else 'Tanh'}(head_{i})" for i in range(100))
    graph = f"(float[1,8] x) => (float[1,8] head_100) {{ stem = MatMul(x, w)  head_0 = Tanh(stem)  {chain} }}"
    model = named(onnx_model(graph, w=noise(8, 8)))
    np.save(tmp_path / "x.npy", noise(4, 8))
    flags = ["--quantize", "int8", "--calibration", tmp_path / "x.npy", "--keep-float"]
    report = ferry.convert(model, "tflite", *flags, "he?d_*").report["quantization"]
    assert report["floatNodes"] == [f"head_{i}" for i in range(101)]
    assert "tail*" in ferry.refuse(model, "tflite", *flags, "tail*", status=2)


@pytest.mark.parametrize("workers", [2, 3])
def test_any_number_of_workers_gives_the_same_bytes(ferry, int8, workers):
    flags = [*int8, "--max-error", 0.06, "--verify", "--workers"]
    alone, shared = (ferry.convert(detector(), "tflite", *flags, count) for count in (1, workers))
    assert shared.path.read_bytes() == alone.path.read_bytes()
    assert [shared.report[key] for key in ("quantization", "verification")] == [
        alone.report[key] for key in ("quantization", "verification")
    ]


LAYERS = {
    "dense": ("[3,21]", "[3,13]", "Gemm<transB=1>(x, w, b)", (13, 21)),
    "product": ("[2,35,5]", "[2,35,9]", "MatMul(x, w)", (5, 9)),
    "pointwise": ("[1,24,41,40]", "[1,24,41,40]", "Conv(x, w, b)", (24, 24, 1, 1)),
    "grouped": ("[1,6,9,9]", "[1,10,4,4]", "Conv<group=2,strides=[2,2]>(x, w, b)", (10, 3, 3, 3)),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_calibrating_in_integers_finds_the_range_that_floats_have(ferry, tmp_path, layer):
    x, y, call, weights = LAYERS[layer]
    model = onnx_model(f"(float{x} x) => (float{y} y) {{ y = {call} }}", w=noise(*weights), b=noise(weights[0]))
    feed = {"x": noise(*json.loads(x)) * 1000}
    feed["x"][..., :2, :] = 0
    np.savez(tmp_path / "x.npz", **feed)
    flags = ["--quantize", "int8", "--calibration", tmp_path / "x.npz", "--io-type", "int8"]
    report = ferry.convert(model, "tflite", *flags).report
    (scale,) = report["outputs"][0]["quantization"]["scales"]
    assert scale == pytest.approx(np.ptp(ferry.run(model, feed).samples[0][0]) / 255, rel=3e-4)
    assert report["quantization"]["error"] < 0.015


def test_a_layer_that_stays_float_is_calibrated_in_floats(ferry, tmp_path):
    """One feature is a million times the others, which even 16 bits would lose."""
    units = np.float32([1e6, *[1] * 7])
    graph = "(float[64,8] x) => (float[64,4] y) { first = MatMul(x, w1)  even = Relu(first)  y = MatMul(even, w2) }"
    model = named(onnx_model(graph, w1=noise(8, 16) / units[:, None], w2=noise(16, 4)))
    feed = {"x": noise(64, 8) * units}
    np.savez(tmp_path / "x.npz", **feed)
    for flags in (["--keep-float", "first"], ["--max-error", 0.03]):
        flags += ["--quantize", "int8", "--calibration", tmp_path / "x.npz"]
        ferry.check(model, "tflite", *flags, inputs=feed, tolerance=0.03)


def test_wide_convolutions_calibrate_as_the_runtime_runs_them(ferry, tmp_path):
    """Calibration has its own quicker kernels for these."""
    graph = """(float[1,16,18,21] x) => (float[1,20,17,19] y) {
        a = Conv<pads=[1,0,0,0]>(x, w, b)  s = Sigmoid(a)  y = Mul(a, s)
    }"""
    model = onnx_model(graph, w=noise(20, 16, 3, 3) / 4, b=noise(20))
    feed = {"x": noise(1, 16, 18, 21)}
    np.savez(tmp_path / "x.npz", **feed)
    flags = ["--quantize", "int8", "--calibration", tmp_path / "x.npz"]
    result = ferry.check(model, "tflite", *flags, inputs=feed, tolerance=0.05)
    expected = ferry.run(model, feed).samples[0][0]
    error = np.linalg.norm(result.run.samples[0][0] - expected) / np.linalg.norm(expected)
    assert result.report["quantization"]["error"] == pytest.approx(error, rel=0.1)
