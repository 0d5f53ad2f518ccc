"""A refusal's way out must work."""

import numpy as np
import pytest

from harness import noise, onnx_model
from tflite_models import LiteModel

WIDE = {"s": np.float32(1e-4), "z": np.int16(50)}


def test_a_cut_is_offered_after_the_last_real_work(ferry):
    model = onnx_model("(float[2,3] x) => (float[2,3] y) { a = Relu(x)  b = Identity(a)  y = Mystery(b) }")
    assert "add --outputs b\n" in ferry.refuse(model, "tflite")
    x = noise(2, 3)
    ferry.check(model, "tflite", "--outputs", "b", inputs={"x": x}, expected={"b": np.maximum(x, 0)})


@pytest.mark.parametrize("step", ["a = Identity(x)", "a = Transpose(x)", "s = Shape(x)  a = ReduceProd(s)"])
def test_no_cut_is_offered_that_leaves_nothing_to_compute(ferry, step):
    model = onnx_model(f"(float[n,3] x) => (float[] y) {{ {step}  y = Mystery(a) }}")
    assert "add --outputs" not in ferry.refuse(model, "tflite")


def test_a_layout_for_one_processor_says_how_to_save_again(ferry):
    model = onnx_model("(float[1,8,2,2] x) => (float[] y) { y = com.microsoft.nchwc.ReorderInput(x) }")
    assert "ORT_ENABLE_EXTENDED" in ferry.refuse(model, "tflite")


@pytest.mark.parametrize("to", ["ms", "circle"])
def test_16_bit_rounding_is_kept_in_floats(ferry, to):
    graph = "(float[2,3] x) => (float[2,3] y) { q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }"
    result = ferry.check(onnx_model(graph, opset=21, **WIDE), to, tolerance=1e-6)
    assert "dequantize" in result.report["warnings"][0]


def test_16_bit_ends_name_dequantize(ferry):
    model = LiteModel()
    x = model.input("x", [2, 3], "int16", scale=1e-3)
    model.output(model.op("ADD", [x, x], "AddOptions", to=model.tensor([2, 3], "int16", scale=2e-3)), "y")
    path = model.save(ferry)
    assert "add --dequantize\n" in ferry.refuse(path, "ms")
    ferry.check(path, "ms", "--dequantize", inputs={"x": noise(2, 3)}, expected={"y": 2 * noise(2, 3)})
