import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import Model
from flatbuffers import number_types
from flatbuffers.table import Table

from harness import noise, onnx_model
from tflite_models import LiteModel, metadata_of


def classifier(shape, channels=3):
    return onnx_model(
        f"""(float[{shape}] image) => (float[1,4] scores) {{
            c = Conv<pads=[1,1,1,1]>(image, w)
            g = GlobalAveragePool(c)
            scores = Flatten(g)
        }}""",
        w=noise(4, channels, 3, 3),
    )


MODEL = classifier("1,3,8,8")
NHWC = ["--io-layout", "nhwc"]
PER_CHANNEL = ["--mean", "120,110,100", "--std", "50,60,70"]


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "classes.txt").write_bytes("\ufeffcat\r\nhot dog\r\n\r\nété\r\n\r\n".encode())
    return ["--labels", tmp_path / "classes.txt"]


@pytest.fixture
def int8(tmp_path):
    np.save(tmp_path / "samples.npy", noise(4, 8, 8, 3))
    return ["--quantize", "int8", "--calibration", tmp_path / "samples.npy"]


def follow(table, slot, *, first=False):
    """The table in a field, or the first in its list."""
    field = table.Offset(4 + 2 * slot)
    return Table(table.Bytes, table.Indirect(table.Vector(field) if first else table.Pos + field))


def normalization_of(result):
    """The first input's mean and deviation, by the field numbers of TFLite's metadata schema."""
    model = Model.GetRootAs(result.path.read_bytes())
    (entry,) = (model.Metadata(i) for i in range(model.MetadataLength()))
    data = model.Buffers(entry.Buffer()).DataAsNumpy().tobytes()
    assert (entry.Name(), data[4:8]) == (b"TFLITE_METADATA", b"M001")
    graph = follow(Table(data, int.from_bytes(data[:4], "little")), 3, first=True)
    options = follow(follow(follow(graph, 2, first=True), 4, first=True), 1)
    return [options.GetVectorAsNumpy(number_types.Float32Flags, options.Offset(field)).tolist() for field in (4, 6)]


def test_labels_and_normalization_are_written(ferry, labels):
    result = ferry.convert(MODEL, "tflite", *NHWC, *labels, "--mean", "127.5", "--std", "128")
    assert result.report["warnings"] == []
    assert normalization_of(result) == [[127.5], [128]]
    assert zipfile.ZipFile(result.path).read("labels.txt").decode() == "cat\nhot dog\n\nété\n"
    again = ferry.check(result, "tflite")
    assert zipfile.ZipFile(again.path).namelist() == ["labels.txt"]
    assert normalization_of(again) == [[127.5], [128]]


def test_a_scale_for_each_channel_leaves_the_inputs_as_they_are(ferry):
    result = ferry.convert(MODEL, "tflite", *NHWC, *PER_CHANNEL, "--verify")
    assert normalization_of(result) == [[120, 110, 100], [50, 60, 70]]
    assert "--normalize" in result.report["warnings"][0]


def test_normalize_makes_the_model_take_pixels(ferry, target):
    pixels = noise(1, 3, 8, 8, low=0, high=255)
    mean, deviation = np.float32([[120, 110, 100], [50, 60, 70]]).reshape(2, 3, 1, 1)
    expected = ferry.run(MODEL, {"image": (pixels - mean) / deviation}).named()
    feed = {"image": pixels.transpose(0, 2, 3, 1)}
    result = ferry.check(MODEL, target, *NHWC, *PER_CHANNEL, "--normalize", "--verify", inputs=feed, expected=expected)
    assert target != "tflite" or normalization_of(result) == [[0], [1]]


def test_integer_pixels_are_described_as_the_input_takes_them(ferry, labels, int8):
    flags = [*NHWC, *labels, *int8, "--io-type", "uint8"]
    uniform = ferry.convert(MODEL, "tflite", *flags, "--mean", "120", "--std", "50")
    assert (normalization_of(uniform), uniform.report["warnings"]) == ([[120], [50]], [])
    scaled_inside = ferry.convert(MODEL, "tflite", *flags, *PER_CHANNEL)
    assert (normalization_of(scaled_inside), scaled_inside.report["warnings"]) == ([[0], [1]], [])


def test_labels_that_fit_nothing_are_refused(ferry, labels):
    assert "no place for labels" in ferry.refuse(MODEL, "onnx", *labels, status=2)
    labels[1].write_text("cat\ndog\n")
    assert "2 lines" in ferry.refuse(MODEL, "tflite", *labels, status=2)


def test_what_mediapipe_would_refuse_is_said(ferry, labels, int8):
    def warning(model, *flags):
        (only,) = ferry.convert(model, "tflite", *labels, *flags).report["warnings"]
        return only

    scale = ["--mean", "0", "--std", "255"]
    assert "--io-layout nhwc" in warning(MODEL)
    assert "--mean" in warning(MODEL, *NHWC)
    assert "int8; it takes --io-type uint8" in warning(MODEL, *NHWC, *scale, *int8, "--io-type", "int8")
    assert "only colour" in warning(classifier("1,1,8,8", channels=1), *NHWC, *scale)
    assert "--input-shape" in warning(classifier("1,3,h,w"), *NHWC, *scale)
    calibrated = ferry.convert(MODEL, "tflite", *NHWC, *int8, "--io-type", "uint8")
    assert "raw pixels" in warning(calibrated, *scale)


def test_a_source_description_follows_the_input(ferry, labels, int8):
    source = ferry.convert(classifier("1,3,h,w"), "tflite", *NHWC, *labels, "--mean", "120", "--std", "50")
    assert metadata_of(ferry.convert(source, "tflite", *NHWC, "--rename", "image=x")) == metadata_of(source)

    def revised(model, *flags):
        result = ferry.convert(model, "tflite", *flags)
        assert result.report["warnings"] == []
        assert zipfile.ZipFile(result.path).namelist() == ["labels.txt"]
        assert b"labels.txt" in metadata_of(result)["TFLITE_METADATA"]
        return result

    fixed = revised(source, "--input-shape", "1,8,8,3")
    assert normalization_of(fixed) == [[120], [50]]
    assert normalization_of(revised(fixed, "--mean", "120", "--std", "50", "--normalize")) == [[0], [1]]
    in_bytes = revised(fixed, *int8, "--io-type", "uint8", "--mean", "100", "--std", "64")
    assert normalization_of(in_bytes) == [[100], [64]]
    assert normalization_of(revised(in_bytes, "--dequantize")) == [[100], [64]]
    assert "raw pixels" in ferry.convert(fixed, "tflite", *int8, "--io-type", "uint8").report["warnings"][0]


@pytest.mark.parametrize("flags", [["--io-layout", "nchw"], ["--outputs", "c"]], ids=" ".join)
def test_a_source_description_of_other_tensors_is_dropped(ferry, labels, flags):
    source = ferry.convert(MODEL, "tflite", *NHWC, *labels, "--mean", "120", "--std", "50")
    result = ferry.convert(source, "tflite", *flags)
    assert metadata_of(result) == {}
    assert "TFLITE_METADATA" in result.report["warnings"][0]


def description_with_stats():
    """One output, whose stored values are said to reach 255."""
    builder = flatbuffers.Builder()

    def table(slot, field):
        builder.StartObject(slot + 1)
        builder.PrependUOffsetTRelativeSlot(slot, field, 0)
        return builder.EndObject()

    def list_of(item):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    stats = table(0, builder.CreateNumpyVector(np.float32([255])))
    graph = table(3, list_of(table(5, stats)))
    builder.Finish(table(3, list_of(graph)), b"M001")
    return bytes(builder.Output())


def test_the_range_of_stored_values_goes_with_their_type(ferry):
    def has_maximum(result):
        data = metadata_of(result)["TFLITE_METADATA"]
        graph = follow(Table(data, int.from_bytes(data[:4], "little")), 3, first=True)
        return follow(follow(graph, 3, first=True), 5).Offset(4) != 0

    model = LiteModel()
    shares = model.tensor([2], "uint8", scale=1 / 256)
    model.output(model.op("LOGISTIC", [model.input("x", [2], "uint8", scale=0.1)], to=shares), "y")
    model.metadata("TFLITE_METADATA", description_with_stats())
    source = model.save(ferry)
    assert has_maximum(ferry.convert(source, "tflite", "--io-type", "uint8"))
    assert not has_maximum(ferry.convert(source, "tflite", "--io-type", "float32"))
