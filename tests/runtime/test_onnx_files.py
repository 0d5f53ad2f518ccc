"""The ways in which an ONNX file can hold a model, and can fail to."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import noise, onnx_model


def dense_model():
    return onnx_model("(float[2,40] x) => (float[2,30] y) { y = MatMul(x, w) }", w=noise(40, 30))


def save_with_external_data(ferry):
    path = ferry.folder / "external.onnx"
    onnx.save(dense_model(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_external_data(ferry):
    ferry.check(save_with_external_data(ferry), "onnx")


def test_external_data_that_is_short_or_missing(ferry):
    path = save_with_external_data(ferry)
    weights = ferry.folder / "weights.bin"
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "weights.bin is truncated" in ferry.refuse(path, "onnx")
    weights.unlink()
    assert "needs the file weights.bin" in ferry.refuse(path, "onnx")


def test_external_data_stays_within_the_folder(ferry):
    model = onnx.load(save_with_external_data(ferry), load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights.bin"
    assert "outside its folder" in ferry.refuse(model, "onnx")


@pytest.mark.parametrize("length", [2, 20, 3000, -6, -1])
def test_truncated_file(ferry, length):
    assert "truncated" in ferry.refuse(ferry.save(dense_model().SerializeToString()[:length], "onnx"), "onnx")


def test_weights_of_the_wrong_size(ferry):
    model = dense_model()
    model.graph.initializer[0].dims[1] = 31
    assert "the tensor w of shape [40,31] has 4800 bytes" in ferry.refuse(model, "onnx")


def test_tensors_in_typed_fields(ferry):
    kinds = ["FLOAT", "DOUBLE", "FLOAT16", "INT8", "UINT16", "INT32", "INT64", "UINT32", "BOOL", "INT4", "UINT4"]
    casts = " ".join(f"{kind}_real = Cast<to=1>({kind}_values)" for kind in kinds)
    terms = ", ".join(f"{kind}_real" for kind in kinds)
    model = onnx_model(f"(float[301] x) => (float[301] y) {{ {casts} y = Sum(x, {terms}) }}", 21)
    for kind in kinds:
        values = noise(301, dtype="int64", low=0 if kind[0] in "UB" else -8, high=2 if kind == "BOOL" else 8, seed=kind)
        model.graph.initializer.append(helper.make_tensor(f"{kind}_values", getattr(TensorProto, kind), [301], values))
    ferry.check(model, "tflite")


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights(ferry, indices):
    model = onnx_model("(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    values, positions = numpy_helper.from_array(noise(2), "w"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, positions, [2, 3]))
    ferry.check(model, "onnx")


def test_axes_share_a_size_only_by_a_real_name(ferry):
    model = onnx_model(
        "(float[n,n] x, float[n] v) => (int64[3] y) { a = Shape(x) b = Shape(v) y = Concat<axis=0>(a, b) }"
    )
    ferry.check(model, "onnx", inputs={"x": noise(2, 3), "v": noise(4)})
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "?"
    ferry.check(model, "onnx", inputs={"x": noise(2, 3), "v": noise(4)})


def test_functions_with_defaults_and_omitted_inputs(ferry, target):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 17, "local": 1]>
        main (float[2,3] x) => (float[2,3] y, float[2,3] z) { y = local.Outer<steep=0.5>(x) z = local.Inner(x) }
        <domain: "local", opset_import: ["": 17, "local": 1]>
        Outer<steep>(a) => (b) { top = Constant<value_float=0.2>() b = local.Inner<slope: float = @steep>(a, top) }
        <domain: "local", opset_import: ["": 17]>
        Inner<slope: float = 0.3>(a, top) => (b) { r = LeakyRelu<alpha: float = @slope>(a) b = Clip(r, , top) }
    """)
    x = noise(2, 3)
    expected = {"y": np.minimum(np.where(x > 0, x, x * 0.5), 0.2), "z": np.where(x > 0, x, x * np.float32(0.3))}
    ferry.check(model, target, inputs={"x": x}, expected=expected)


def test_function_that_calls_itself(ferry):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 17, "local": 1]> main (float[2] x) => (float[2] y) { y = local.Again(x) }
        <domain: "local", opset_import: ["local": 1]> Again(a) => (b) { b = local.Again(a) }
    """)
    assert "call themselves" in ferry.refuse(model, "onnx")


def test_training_graphs(ferry):
    graph = "(float[2,3] x) => (float[2,3] y) { y, m, v = BatchNormalization<training_mode=1>(x, c, c, c, c) }"
    assert "training graph" in ferry.refuse(onnx_model(graph, c=noise(3)), "onnx")
    model = dense_model()
    model.training_info.add()
    assert "training graph" in ferry.refuse(model, "onnx")


def test_opset_from_the_future(ferry):
    assert "opset 99" in ferry.refuse(onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }", 99), "onnx")
