"""An attribute that a reader does not take into account is a refusal that names it, in every format."""

import flatbuffers
import numpy as np
import pytest

from harness import noise, onnx_model
from mindspore_models import MindSporeModel
from tensorflow_models import Graph
from test_caffe import field, one_layer, save
from tflite_models import LiteModel

FANCY_RELU = "(float[3] x) => (float[3] y) { a = Neg(x) y = Relu<fancy = 2>(a) }"


def test_onnx(ferry):
    assert "fancy=2" in ferry.refuse(onnx_model(FANCY_RELU), "tflite")


def test_onnx_keeps_the_node_for_onnx(ferry):
    assert b"fancy" in ferry.convert(onnx_model(FANCY_RELU), "onnx").path.read_bytes()


@pytest.mark.parametrize("flags", [["--outputs", "a"], ["--bypass", "y"]])
def test_a_node_that_is_not_in_use_does_no_harm(ferry, flags):
    assert ferry.convert(onnx_model(FANCY_RELU), "tflite", *flags).report["ops"] == {"NEG": 1}


def test_an_input_after_the_last_that_we_know(ferry):
    assert "input number 2" in ferry.refuse(onnx_model("(float[3] x) => (float[3] y) { y = Relu(x, x) }"), "tflite")


def test_tensorflow(ferry):
    g = Graph()
    g.Relu(g.input("x", [3]), name="y", T=np.float32, _class=["loc:@x"], fancy=True)
    assert "attribute fancy=true" in ferry.refuse(g.save(ferry), "onnx")


class Surplus:
    """Stands in for a table of the bindings, and has an integer in one slot."""

    def __init__(self, slot):
        self.slot = slot

    def Pack(self, builder: flatbuffers.Builder):  # noqa: N802
        builder.StartObject(self.slot + 1)
        builder.PrependInt32Slot(self.slot, 7, 0)
        return builder.EndObject()


@pytest.mark.parametrize(
    ("code", "options", "slot"), [("SOFTMAX", "SoftmaxOptions", 1), ("NEG", "NegOptions", 0), ("NEG", "AddOptions", 5)]
)
@pytest.mark.parametrize("to", ["onnx", "tflite"])
def test_tflite_option_that_our_schema_lacks(ferry, code, options, slot, to):
    model = LiteModel()
    model.output(model.op(code, [model.input("x", [3])], options))
    model.graph.operators[0].builtinOptions = Surplus(slot)
    assert f"#{slot}" in ferry.refuse(model.save(ferry), to)


def test_tflite_option_that_is_known_and_not_read(ferry):
    model = LiteModel()
    inputs = [model.input("x", [1, 3]), noise(2, 3), None]
    model.output(model.op("FULLY_CONNECTED", inputs, "FullyConnectedOptions", quantSpec=[1]))
    assert "quant_spec" in ferry.refuse(model.save(ferry), "onnx")


def test_tflite_tensor_field_that_our_schema_lacks(ferry):
    model = LiteModel()
    model.output(model.op("NEG", [model.input("x", [3])], to=model.tensor(quantization=Surplus(9))))
    assert "tensor.quantization.#9" in ferry.refuse(model.save(ferry), "onnx")


@pytest.mark.parametrize(
    ("fields", "mention"), [({"beta": 0.5}, "beta=0.5"), ({"surplus": 1}, "#6"), ({"beta": 0}, "")]
)
def test_mindspore(ferry, fields, mention):
    """Our schema marks `beta` as deprecated. At its default it changes nothing."""
    model = MindSporeModel()
    model.output(model.op("Activation", [model.input("x", [3])], function="Tanh", **fields))
    if mention:
        assert mention in ferry.refuse(model.save(ferry), "onnx")
    else:
        ferry.check(model.save(ferry), "onnx")


@pytest.mark.parametrize("parameters", ["relu_param { fancy: 1 }", "fancy_param { bits: 8 }", "fancy: true"])
def test_caffe_text(ferry, parameters):
    assert "fancy" in ferry.refuse(save(ferry.folder, one_layer("ReLU", parameters)), "onnx")


@pytest.mark.parametrize(("number", "is_known"), [(2, True), (9, False)])
def test_caffe_binary(ferry, number, is_known):
    """Field 2 of a ReLU's parameters is its engine."""
    layer = field(1, b"it") + field(2, b"ReLU") + field(3, b"x") + field(4, b"y") + field(123, bytes([number << 3, 1]))
    model = ferry.save(field(3, b"x") + field(8, field(1, bytes([3]))) + field(100, layer), "caffemodel")
    if is_known:
        assert ferry.convert(model, "onnx").report["ops"] == {"Relu": 1}
    else:
        assert "#9" in ferry.refuse(model, "onnx")
