"""What `inspect` says of a file, and so what the page draws, agrees with each format's own parser."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import noise, onnx_model
from mindspore_models import MindSporeModel
from tensorflow_models import Graph, field, saved_model, web_model
from tflite_models import LiteModel, circle_schema, tflite_schema

BRANCHES = """(float[2] x, bool c) => (float[2] y) {
    y = If(c) <then_branch = p() => (float[2] r) { r = Sin(x) }, else_branch = o() => (float[2] s) { s = Cos(x) }>
}"""


def values_of(ferry, model, *flags):
    return {value["name"]: value for value in ferry.inspect(model, *flags)["graphs"][0]["values"]}


def wiring_of(graph):
    """Each node's op, with the names of its inputs and outputs."""

    def names(indices):
        return [None if index is None else graph["values"][index]["name"] for index in indices]

    return [(node["op"], names(node["inputs"]), names(node["outputs"])) for node in graph["nodes"]]


def assert_holds(value, array):
    assert (value["type"], value["shape"]) == (array.dtype.name, list(array.shape))
    np.testing.assert_array_equal(np.array(value["elements"]).astype(array.dtype), array.ravel())


def test_onnx(ferry):
    model = onnx_model(
        """(float[2,3] x, string[2] words) => (float[2,3] y, string[2] same) {
            k = Constant<value = float[3] {0.5, -2, 3}>()
            a = Mul(x, k)
            y = LeakyRelu<alpha = 0.25>(a)
            same = Identity(words)
        }""",
        half=noise(2, 2, dtype="float16"),
        special=np.float32([np.nan, np.inf, -np.inf]),
        huge=np.int64([2**63 - 1, -(2**63), 7]),
        flag=np.array(True),
    )
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    arrays["k"] = numpy_helper.to_array(model.graph.node[0].attribute[0].t)
    model.graph.initializer.append(helper.make_tensor("nibbles", TensorProto.INT4, [3], [-8, 0, 7]))
    graph = ferry.inspect(model)["graphs"][0]
    values = {value["name"]: value for value in graph["values"]}

    assert wiring_of(graph) == [(node.op_type, list(node.input), list(node.output)) for node in model.graph.node]
    assert graph["nodes"][2]["attributes"] == {"alpha": "0.25"}
    for name, array in arrays.items():
        assert_holds(values[name], array)
    assert (values["nibbles"]["type"], values["nibbles"]["elements"]) == ("int4", [-8, 0, 7])
    assert values["words"]["type"] == "string"


def test_an_outer_tensor_that_both_branches_read_is_one_input(ferry):
    assert wiring_of(ferry.inspect(onnx_model(BRANCHES))["graphs"][0]) == [("If", ["c", "x"], ["y"])]


def test_a_cut_marks_the_nodes_that_it_leaves_out(ferry):
    model = onnx_model("(float[2] x) => (float[2] y) { a = Exp(x)  b = Neg(a)  y = Abs(b) }")
    nodes = ferry.inspect(model, "--inputs", "a", "--outputs", "b")["graphs"][0]["nodes"]
    assert [node["op"] for node in nodes if node.get("unused")] == ["Exp", "Abs"]


def lite_model_of_many_kinds(schema):
    m = LiteModel(schema)

    def handle(graph):
        return graph.op("VAR_HANDLE", [], "VarHandleOptions", sharedName="total", to=graph.tensor([], "resource"))

    initialiser = m.subgraph()
    initialiser.op("ASSIGN_VARIABLE", [handle(initialiser), noise(2, 4)], to=[])
    m.op("CALL_ONCE", [], "CallOnceOptions", initSubgraphIndex=1, to=[])
    total = handle(m)
    before = m.op("READ_VARIABLE", [total], to=m.tensor([2, 4]))
    weights = m.constant(noise(4, 4, dtype="int8", low=-9, high=9), scale=[0.5, 0.25, 2, 1])
    product = m.op("FULLY_CONNECTED", [before, weights, None], "FullyConnectedOptions", to=m.tensor([2, 4]))
    after = m.op("ADD", [product, m.input("x", [2, 4])], "AddOptions", to=m.tensor([2, 4]))
    m.op("ASSIGN_VARIABLE", [total, after], to=[])
    spectrum = m.op("RFFT2D", [after, [2, 4]], to=m.tensor([2, 3], "complex64"))
    m.output(m.op("COMPLEX_ABS", [spectrum], to=m.tensor([2, 3])))
    return m


@pytest.mark.parametrize("schema", [tflite_schema, circle_schema], ids=["tflite", "circle"])
def test_tflite_and_circle(ferry, schema):
    def names_in(enumeration):
        return {code: name for name, code in vars(enumeration).items() if name.isupper()}

    m = lite_model_of_many_kinds(schema)
    file = schema.ModelT.InitFromObj(schema.Model.GetRootAs(m.content()))
    ops, types = names_in(schema.BuiltinOperator), names_in(schema.TensorType)
    for graph, parsed in zip(ferry.inspect(m.save(ferry))["graphs"], file.subgraphs, strict=True):
        names = {index: tensor.name.decode() for index, tensor in enumerate(parsed.tensors)}
        assert wiring_of(graph) == [
            (
                ops[file.operatorCodes[op.opcodeIndex].builtinCode],
                [names.get(index) for index in op.inputs],
                [names[index] for index in op.outputs],
            )
            for op in parsed.operators
        ]
        for node in graph["nodes"]:
            assert ("structural" in node) == ("VAR" in node["op"] or node["op"] == "CALL_ONCE")
        for value, tensor in zip(graph["values"], parsed.tensors, strict=False):
            assert (value["type"], value["shape"]) == (types[tensor.type].lower(), list(tensor.shape))
            if tensor.buffer:
                assert_holds(value, file.buffers[tensor.buffer].data.view(value["type"]).reshape(tensor.shape))
            if tensor.quantization:
                assert value["quantization"]["scales"] == list(tensor.quantization.scale)


def test_mindspore(ferry):
    m, stored = MindSporeModel(), noise(3, 4, dtype="int8", low=-9, high=9)
    corrected = [{"scale": scale, "mean_correction": 0.1} for scale in (0.5, 0.25, 1)]
    plain = m.constant(stored, name="plain", quantization=[{"scale": 0.5, "zero_point": 2}])
    for weights in (plain, m.constant(stored, name="corrected", quantization=corrected)):
        m.output(m.op("FullConnection", [m.input(f"x{weights}", [2, 4]), weights], activation="Relu"))
    graph = ferry.inspect(m.save(ferry))["graphs"][0]
    values = {value["name"]: value for value in graph["values"]}

    assert graph["nodes"][0]["attributes"]["activation"] == "Relu"
    assert_holds(values["plain"], stored)
    assert values["plain"]["quantization"] == {"scales": [0.5], "zeroPoints": [2]}
    assert (values["corrected"]["type"], values["corrected"]["quantization"]["scales"]) == ("int8", [0.5, 0.25, 1])


def test_mindspore_branches_show_every_node(ferry):
    result = ferry.convert(onnx_model(BRANCHES), "ms")
    assert ferry.inspect(result)["ops"] == result.report["ops"]


def test_tensorflow(ferry):
    g, weights = Graph(), noise(4, 4)
    x, kernel = g.input("x", [2, 4]), g.VarHandleOp(name="kernel", shared_name="kernel")
    product = g.MatMul(x, g.ReadVariableOp(kernel), transpose_b=True, name="product")
    spectrum = g.RFFT(product, g.Const(value=np.int32([4]), name="length"), name="spectrum")
    y = g.ComplexAbs(spectrum, T=np.complex64)
    folder = saved_model(ferry, g, {"serve": ({"x": x}, {"y": y})}, {"k": (kernel, weights)})
    nodes = {node["name"]: node for node in ferry.inspect(folder)["graphs"][0]["nodes"]}
    values = values_of(ferry, folder)

    assert (nodes["kernel"]["op"], nodes["product"]["attributes"]) == ("VarHandleOp", {"transpose_b": "true"})
    assert_holds(values["kernel"], weights)
    assert_holds(values["length"], np.int32([4]))
    assert (values["spectrum"]["type"], values["spectrum"]["shape"]) == ("complex64", [2, 3])


def test_tensorflow_js(ferry):
    g, weights = Graph(), noise(3, 4, dtype="float16")
    g.MatMul(g.input("x", [2, 3]), g.Const(name="w", dtype=np.float32))
    entry = {"name": "w", "shape": [3, 4], "dtype": "float32", "quantization": {"dtype": "float16"}}
    assert_holds(values_of(ferry, web_model(ferry, g, [(entry, weights.tobytes())]))["w"], weights)


def test_tensorflow_js_layers(ferry):
    weights = noise(3, 4, dtype="float16")
    dense = {"name": "dense", "units": 4, "use_bias": False, "batch_input_shape": [None, 3]}
    topology = {"class_name": "Sequential", "config": {"layers": [{"class_name": "Dense", "config": dense}]}}
    entry = {"name": "dense/kernel", "shape": [3, 4], "dtype": "float32", "quantization": {"dtype": "float16"}}
    model = web_model(ferry, Graph(), [(entry, weights.tobytes())], format="layers-model", modelTopology=topology)
    assert_holds(values_of(ferry, model)["dense/kernel"], weights)
    x = noise(2, 3)
    result = ferry.convert(model, "onnx")
    (actual,) = ferry.run(result, {result.report["inputs"][0]["name"]: x}).samples[0]
    np.testing.assert_allclose(actual, x @ np.float32(weights), atol=1e-6)


def test_caffe(ferry):
    """The bias has the four sizes of old files, and the weights a shape."""
    weights, bias = noise(2, 3, 1, 2), noise(1, 1, 1, 2)
    blobs = [
        field(7, field(1, bytes(weights.shape))) + field(5, weights.tobytes()),
        b"".join(field(number, size) for number, size in enumerate(bias.shape, 1)) + field(5, bias.tobytes()),
    ]
    layer = field(1, b"conv") + b"".join(field(7, blob) for blob in blobs)
    (ferry.folder / "net.caffemodel").write_bytes(field(100, layer))
    (ferry.folder / "net.prototxt").write_text("""input: "x" input_shape { dim: 1 dim: 3 dim: 4 dim: 4 }
        layer { name: "conv" type: "Convolution" bottom: "x" top: "y"
                convolution_param { num_output: 2 kernel_h: 1 kernel_w: 2 } }""")
    values = values_of(ferry, ferry.folder / "net.prototxt")
    assert_holds(values["conv/blob0"], weights)
    assert_holds(values["conv/blob1"], bias)


def test_a_transpose_of_the_result_names_the_one_that_it_came_from(ferry):
    """As in a Swin transformer, where windows are split off between two other ops."""
    model = onnx_model(
        """(float[2,3,4,5] x) => (float[2,4,3,6] y) {
            a = MatMul(x, v)
            turned = Transpose<perm = [0,2,1,3]>(a)
            b = Tanh(turned)
            y = MatMul(b, w)
        }""",
        v=noise(5, 5),
        w=noise(2, 4, 5, 6),
    )
    result = ferry.convert(model, "tflite")
    nodes = ferry.inspect(result)["graphs"][0]["nodes"]
    assert [result.report["origins"][node["name"]] for node in nodes if node["op"] == "TRANSPOSE"] == [["turned"]]
