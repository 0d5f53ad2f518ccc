"""Metadata reaches every format that can hold it, and never describes inputs and outputs that are gone."""

import io
import json
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import noise, onnx_model
from tensorflow_models import Graph, web_model
from tflite_models import LiteModel, metadata_of

PROPERTIES = {"licence": "Apache-2.0", "classes": "chat\nété"}


def annotated(properties, shape="n,3,8,8"):
    model = onnx_model(f"(float[{shape}] x) => (y) {{ c = Conv(x, w)  y = Relu(c) }}", w=noise(2, 3, 1, 1))
    helper.set_model_props(model, properties)
    return model


def properties_of(result):
    return {entry.key: entry.value for entry in onnx.load(result.path).metadata_props}


@pytest.mark.parametrize("between", ["tflite", "circle"])
def test_onnx_metadata_crosses_another_format_and_comes_back(ferry, between):
    model = annotated(PROPERTIES, "1,3,8,8")
    model.doc_string, model.graph.doc_string, model.domain, model.model_version = "pets", "main", "org.pets", 7
    model.graph.metadata_props.add(key="trained", value="yes")
    crossed = ferry.check(model, between)
    shown = {entry["key"]: entry.get("text") for entry in ferry.inspect(crossed)["metadata"]}
    assert (PROPERTIES | {"onnx.doc_string": "pets"}).items() <= shown.items()
    back = ferry.check(crossed, "onnx")
    assert crossed.report["warnings"] == back.report["warnings"] == []
    assert properties_of(back) == PROPERTIES
    written = onnx.load(back.path)
    assert (written.doc_string, written.graph.doc_string) == ("pets", "main")
    assert (written.domain, written.model_version) == ("org.pets", 7)
    assert written.graph.metadata_props == model.graph.metadata_props


def test_what_a_format_cannot_hold_is_reported(ferry):
    (warning,) = ferry.convert(annotated(PROPERTIES), "ms").report["warnings"]
    assert "licence, classes is dropped" in warning

    model = LiteModel()
    model.output(model.op("TANH", [model.input("x", [2])]), "y")
    model.metadata("note", b"plain")
    model.metadata("table", b"\xff\xfe")
    file = io.BytesIO(model.content())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    result = ferry.check(ferry.save(file.getvalue(), "tflite"), "onnx")
    assert properties_of(result) == {"note": "plain"}
    assert "table, packed files is dropped" in result.report["warnings"][0]


def test_an_empty_entry_leaves_the_file_loadable(ferry, target):
    warnings = ferry.check(annotated({"note": ""}, "1,3,8,8"), target).report["warnings"]
    assert len(warnings) == (target in ("circle", "ms", "mnn", "ncnn"))


def test_a_name_that_litert_acts_on_is_not_taken_from_another_format(ferry):
    result = ferry.check(annotated({"model_control_dependencies": "none", "TFLITE_METADATA": "none"}), "tflite")
    assert metadata_of(result) == {}
    assert "is dropped" in result.report["warnings"][0]


def test_a_web_model_keeps_its_own_metadata(ferry):
    g = Graph()
    g.Tanh(g.input("x", [2]), name="y")
    own = {"labels": ["cat", "dog"], "author": "me"}
    model = web_model(ferry, g, [], userDefinedMetadata=own | {"structuredOutputKeys": ["y"]})
    assert {key: json.loads(value) for key, value in properties_of(ferry.convert(model, "onnx")).items()} == own


@pytest.mark.parametrize(
    "flags",
    [["--io-layout", "nhwc"], ["--mean", "1", "--normalize"], ["--outputs", "c"], ["--bypass", "y"]],
    ids=" ".join,
)
def test_a_convention_about_the_input_goes_when_that_changes(ferry, flags):
    result = ferry.convert(annotated({"Image.NominalPixelRange": "Normalized_0_1", "licence": "MIT"}), "onnx", *flags)
    assert properties_of(result) == {"licence": "MIT"}
    dropped, kept = result.report["warnings"]
    assert "Image.NominalPixelRange is dropped" in dropped
    assert "licence" in kept


@pytest.mark.parametrize("flags", [["--io-layout", "nchw"], ["--dequantize"], ["--dim", "n=2"]], ids=" ".join)
def test_it_stays_when_an_option_leaves_it_true(ferry, flags):
    properties = {"Image.NominalPixelRange": "Normalized_0_1"}
    result = ferry.convert(annotated(properties), "onnx", *flags)
    assert (properties_of(result), result.report["warnings"]) == (properties, [])


def test_recorded_sizes_follow_the_input(ferry):
    model = annotated({"imgsz": "[640, 640]", "batch": "1"}, "n,3,h,w")
    assert properties_of(ferry.convert(model, "onnx", "--dim", "n=4")) == {"imgsz": "[640, 640]", "batch": "4"}
    resized = ferry.convert(model, "onnx", "--input-shape", "?,3,32,48", "--io-layout", "nhwc")
    assert properties_of(resized) == {"imgsz": "[32, 48]", "batch": "1"}


def test_a_description_that_cannot_be_revised_is_dropped(ferry):
    model = LiteModel()
    model.output(model.op("CAST", [model.input("ids", [2], "int64")]), "y")
    model.metadata("TFLITE_METADATA", np.arange(8, dtype=np.uint8).tobytes())
    result = ferry.convert(model.save(ferry), "tflite", "--target", "gpu")
    assert metadata_of(result) == {}
    assert any("TFLITE_METADATA is dropped" in warning for warning in result.report["warnings"])
