"""Results that fit the app which loads them: Ultralytics' predictor, and runtimes without int64."""

import json
import zipfile

import numpy as np
import pytest
from onnx.helper import set_model_props

from harness import noise, onnx_model

HEIGHT, WIDTH = 4, 6
NAMES = {0: "cat", 1: 'it\'s a "dog"\\\n', 2: "猫\U0001f431\x7f"}
IMAGE = noise(1, 3, HEIGHT, WIDTH, low=0)
FOR_ULTRALYTICS = ["--target", "ultralytics"]


def export(task, features, *, batch=1, **more):
    """A model with the ends and the metadata of Ultralytics' exporter. Boxes are in pixels, and scores are below 1."""
    outputs = {"classify": "float[?,?] output0", "segment": "float[?,?,?] output0, float[?,?,?,?] output1"}
    head = "Transpose<perm = [0,2,1]>(all)" if more.get("end2end") else "Identity(all)"
    if task == "classify":
        head = "ReduceMean<axes = [2], keepdims = 0>(scores)"
    model = onnx_model(
        f"""(float[{batch},3,{HEIGHT},{WIDTH}] images) => ({outputs.get(task, "float[?,?,?] output0")}) {{
            b = Conv(images, box_weights)
            boxes = Reshape(b, flat)
            output1 = Conv(images, weights)
            s = Reshape(output1, flat)
            scores = Sigmoid(s)
            all = Concat<axis = 1>(boxes, scores)
            output0 = {head}
        }}""",
        box_weights=noise(4, 3, 1, 1, low=0, high=2),
        weights=noise(features, 3, 1, 1),
        flat=[0, 0, -1],
    )
    arguments = {"dynamic": batch != 1, "nms": False, "opset": None, "conf": 1e-05}
    metadata = {"task": task, "stride": 32, "batch": 1, "imgsz": [HEIGHT, WIDTH], "names": NAMES, "args": arguments}
    set_model_props(model, {key: str(value) for key, value in (metadata | {"end2end": False} | more).items()})
    return model


def metadata_of(result):
    return json.loads(zipfile.ZipFile(result.path).read("metadata.json"))


def predicted(ferry, result):
    """The outputs in pixels and with channels first, as the predictor has them before it picks the boxes."""
    metadata = metadata_of(result)
    outputs = ferry.run(result, {"images": np.moveaxis(IMAGE, 1, -1)}).samples[0]
    if outputs[0].ndim == 3 and metadata.get("head") != "RTDETRDecoder":
        features = np.moveaxis(outputs[0], 2 if metadata["end2end"] else 1, -1)
        features[..., :4] *= [WIDTH, HEIGHT] * 2
        if metadata["task"] == "pose":
            keypoints = features[..., 6 if metadata["end2end"] else 4 + len(metadata["names"]) :]
            count, size = metadata["kpt_shape"]
            keypoints *= [WIDTH, HEIGHT, 1][:size] * count
    return [np.moveaxis(output, -1, 1) if output.ndim == 4 else output for output in outputs]


@pytest.mark.parametrize(
    ("task", "features", "metadata"),
    [
        ("detect", 3, {}),
        ("detect", 2, {"end2end": True}),
        ("detect", 2, {"head": "RTDETRDecoder"}),
        ("segment", 5, {}),
        ("pose", 9, {"kpt_shape": [2, 3]}),
        ("pose", 9, {"kpt_shape": (3, 2)}),
        ("pose", 8, {"kpt_shape": [2, 3], "end2end": True}),
        ("obb", 4, {}),
        ("classify", 3, {}),
    ],
)
def test_the_predictor_gets_the_numbers_of_the_source(ferry, task, features, metadata):
    model = export(task, features, **metadata)
    result = ferry.convert(model, "tflite", *FOR_ULTRALYTICS, "--verify")
    for actual, expected in zip(predicted(ferry, result), ferry.run(model, {"images": IMAGE}).samples[0], strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert result.report["warnings"] == []


def test_the_metadata_is_json_with_the_sizes_of_the_file(ferry):
    model = export("detect", 3, batch="batch")
    assert "--dim batch=N" in ferry.refuse(model, "tflite", *FOR_ULTRALYTICS)
    assert metadata_of(ferry.convert(model, "tflite", *FOR_ULTRALYTICS, "--dim", "batch=2")) == {
        "task": "detect",
        "stride": 32,
        "batch": 2,
        "channels": 3,
        "imgsz": [HEIGHT, WIDTH],
        "names": {str(number): name for number, name in NAMES.items()},
        "args": {"dynamic": False, "nms": False, "opset": None, "conf": 1e-05},
        "end2end": False,
    }


def test_a_result_is_not_scaled_again(ferry):
    once = ferry.convert(export("detect", 3), "tflite", *FOR_ULTRALYTICS)
    twice = ferry.convert(once, "tflite", *FOR_ULTRALYTICS)
    np.testing.assert_allclose(predicted(ferry, twice)[0], predicted(ferry, once)[0], atol=1e-6)


def test_int8_boxes_leave_the_scores_their_steps(ferry):
    np.save(ferry.folder / "samples.npy", np.moveaxis(IMAGE, 1, -1))
    model = export("detect", 3)
    flags = [*FOR_ULTRALYTICS, "--quantize", "int8", "--calibration", ferry.folder / "samples.npy"]
    scores = predicted(ferry, ferry.convert(model, "tflite", *flags))[0][:, 4:]
    np.testing.assert_allclose(scores, ferry.run(model, {"images": IMAGE}).samples[0][0][:, 4:], atol=0.008)


def test_the_target_is_suggested_for_an_export(ferry):
    assert "--target ultralytics" in ferry.convert(export("detect", 3), "tflite").report["warnings"][0]
    assert ferry.convert(export("detect", 3), "onnx").report["warnings"] == []


@pytest.mark.parametrize(
    ("change", "flags", "reason"),
    [
        ({"task": "teleport"}, [], "teleport"),
        ({"names": "{0: cat}"}, [], "metadata names"),
        ({"stride": None}, [], "with its metadata"),
        ({}, ["--outputs", "boxes"], "the whole model"),
        ({}, ["--io-layout", "nhwc"], "leave out --io-layout"),
    ],
)
def test_what_the_predictor_would_misread_is_refused(ferry, change, flags, reason):
    model = export("detect", 3)
    metadata = {entry.key: entry.value for entry in model.metadata_props} | change
    set_model_props(model, {key: value for key, value in metadata.items() if value})
    assert reason in ferry.refuse(model, "tflite", *FOR_ULTRALYTICS, *flags)


def test_int64_ends_become_int32_on_request(ferry, target):
    model = onnx_model(
        """(int64[2,3] ids) => (float[2,3,4] rows, int64[2,3] best) {
            rows = Gather(table, ids)
            best = ArgMax<axis = 2, keepdims = 0>(rows)
        }""",
        table=noise(5, 4),
    )
    ids = noise(2, 3, dtype="int32")
    rows, best = ferry.run(model, {"ids": np.int64(ids)}).samples[0]
    expected = {"rows": rows, "best": np.int32(best)}
    ferry.check(model, target, "--io-type", "int32", "--verify", inputs={"ids": ids}, expected=expected)


def test_int32_without_int64_ends_says_so(ferry):
    result = ferry.convert(onnx_model("(float[2] x) => (float[2] y) { y = Neg(x) }"), "tflite", "--io-type", "int32")
    assert "changed nothing" in result.report["warnings"][0]
