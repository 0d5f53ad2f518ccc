"""GraphDefs, SavedModels and TF.js models as containers: their ends, their weights and their faults."""

import struct

import numpy as np
import pytest
from google.protobuf import text_format
from tensorboard.compat.proto.attr_value_pb2 import AttrValue

from harness import noise
from tensorflow_models import Graph, Shape, saved_model, web_model

X, W, BIAS = noise(2, 3), noise(3, 4), noise(4)


def dense():
    g = Graph()
    g.Relu(g.BiasAdd(g.MatMul(g.input("x", [-1, 3]), W), BIAS, name="logits"), name="y")
    return g


def check_dense(ferry, model, to="onnx", *flags, weights=W):
    return ferry.check(model, to, *flags, inputs={"x": X}, expected={"y": np.maximum(X @ weights + BIAS, 0)})


@pytest.mark.parametrize("text", [False, True])
def test_graph_def(ferry, target, text):
    check_dense(ferry, dense().save(ferry, text), target)


def test_text_as_an_editor_saves_it(ferry):
    clean = dense().save(ferry, text=True)
    edited = b"\xef\xbb\xbf# a note\r\n" + clean.read_bytes().replace(b"\n", b"\r\n").replace(b"  ", b"\t")
    converted = [ferry.convert(model, "tflite").path.read_bytes() for model in (clean, ferry.save(edited, "pbtxt"))]
    assert converted[0] == converted[1]
    assert "line 2: expected a string" in ferry.refuse(ferry.save(b"node {\n name: 3 }", "pbtxt"), "onnx")


def test_constant_encodings(ferry):
    g = Graph()
    x = g.input("x", [2, 3])
    expected = {}
    for name, dtype, values, full in [
        ("splat", "FLOAT", "float_val: 2", [2, 2, 2]),
        ("short", "FLOAT", "float_val: [1, 5]", [1, 5, 5]),
        ("absent", "FLOAT", "", [0, 0, 0]),
        ("half", "HALF", "half_val: [15360, 49152]", [1, -2, -2]),
        ("int8", "INT8", "int_val: [-3, 4, 5]", [-3, 4, 5]),
    ]:
        tensor = f"tensor {{ dtype: DT_{dtype} tensor_shape {{ dim {{ size: 3 }} }} {values} }}"
        g.Add(x, g.Cast(g.Const(value=text_format.Parse(tensor, AttrValue())), DstT=np.float32), name=name)
        expected[name] = X + np.float32(full)
    ferry.check(g.save(ferry), "onnx", inputs={"x": X}, expected=expected)


def test_training_parts_make_the_outputs_unclear(ferry):
    g = dense()
    loss = g.Sum(g.SquaredDifference("y", g.input("labels", [-1, 4])), [0, 1], name="loss")
    g.ApplyGradientDescent(g.VariableV2(), 0.1, g.UnheardOf(loss, name="gradients/loss"))
    g.ArgMax("y", 1, name="prediction")
    model = g.save(ferry)
    assert "--outputs, perhaps among loss, prediction" in ferry.refuse(model, "onnx")
    assert ferry.inspect(model)["ops"]["ApplyGradientDescent"] == 1
    check_dense(ferry, model, "onnx", "--outputs", "y")


def test_default_is_an_input_only_when_named(ferry):
    g = Graph()
    g.Mul(
        g.input("x", [2, 3]), g.PlaceholderWithDefault([2.0], name="k", dtype=np.float32, shape=Shape([-1])), name="y"
    )
    ferry.check(g.save(ferry), "onnx", inputs={"x": X}, expected={"y": X * 2})
    ferry.check(g.save(ferry), "onnx", "--inputs", "k", inputs={"k": X[0], "x": X}, expected={"y": X * X[0]})


@pytest.mark.parametrize("shape", [None, []])
def test_rank_follows_from_the_first_layer(ferry, shape):
    g = Graph()
    g.Relu(g.BiasAdd(g.MatMul(g.Mul(g.input("x", shape), 1.0), W), BIAS), name="y")
    assert check_dense(ferry, g.save(ferry), "tflite").run.inputs[0][1] == [-1, 3]


def test_cut_after_an_input_pipeline(ferry):
    g = Graph()
    g.Relu(g.BiasAdd(g.MatMul(g.IteratorGetNext(g.Iterator(), name="x"), W), BIAS), name="y")
    assert "IteratorGetNext" in ferry.refuse(g.save(ferry), "onnx", "--outputs", "y")
    check_dense(ferry, g.save(ferry), "onnx", "--inputs", "x", "--input-shape", "x=2,3")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.Relu("missing"), "uses missing, which nothing makes"),
        (lambda g, x: g.Relu(x, name="x"), "two nodes are named x"),
        (lambda g, x: g.Relu(g.Add(x, g.Identity("ring"), name="ring")), "depends on its own result"),
        (lambda g, x: g.Add(x, g.VariableV2()), "freeze the graph"),
        (lambda g, x: g.Add(g.Zeta(x), g.Digamma(x)), "Zeta"),
        (lambda g, x: g.Complex(x, x), "complex numbers"),
        (lambda g, x: g.PartitionedCall(x, f=Graph("nowhere")), "called but not defined"),
    ],
)
def test_refusals(ferry, build, message):
    g = Graph()
    build(g, g.input("x", [2]))
    assert message in ferry.refuse(g.save(ferry), "onnx")


def test_recursion_is_refused(ferry):
    g = Graph()
    g.PartitionedCall(g.input("x", [2]), f=g.function(["a"], lambda f, a: [f.function_0(a)]))
    assert "calls itself" in ferry.refuse(g.save(ferry), "onnx")


def keras_like():
    """A signature that calls a wrapper that calls the model, with the variables as its last arguments."""
    g = Graph()
    x, kernel, bias = g.input("serving_default_x", [-1, 3]), g.VarHandleOp(), g.VarHandleOp()

    def layer(f, x, kernel, bias):
        logits = f.BiasAdd(f.MatMul(x, f.ReadVariableOp(kernel)), f.ReadVariableOp(bias))
        return [f"{f.Relu(logits)}:activations:0", f"{f.TopKV2(logits, 1)}:indices:0", f.UnheardOf(x)]

    def wrapper(f, *arguments):
        call = f.StatefulPartitionedCall(*arguments, f=g.function(["x", "k", "b"], layer))
        return [f"{call}:output:0", f"{call}:output:1"]

    call = g.StatefulPartitionedCall(x, kernel, bias, f=g.function(["x", "k", "b"], wrapper))
    return g, x, call, kernel, bias


def test_saved_model(ferry, target):
    g, x, call, kernel, bias = keras_like()
    variables = {"layer/kernel": (kernel, W), "layer/bias": (bias, BIAS), "unused": (g.VarHandleOp(), X)}
    folder = saved_model(ferry, g, {"serving_default": ({"x": x}, {"y": call})}, variables)
    check_dense(ferry, folder, target)


def test_variables_found_through_the_objects(ferry):
    g, x, call, kernel, bias = keras_like()
    objects = """nodes { children { node_id: 1 local_name: "a.b" } children { node_id: 2 local_name: "bias" } }
        nodes { children { node_id: 2 local_name: "again" } children { node_id: 3 local_name: "c/d" } }
        nodes {} nodes {}
        concrete_functions { key: "function_1" value { bound_inputs: [3, 2] } }"""
    variables = {"a..b/c.Sd/.ATTRIBUTES/VARIABLE_VALUE": (kernel, W), "bias/.ATTRIBUTES/VARIABLE_VALUE": (bias, BIAS)}
    folder = saved_model(ferry, g, {"serve": ({"x": x}, {"y": call})}, variables, restores=False, objects=objects)
    check_dense(ferry, folder / "saved_model.pb")


def test_signatures(ferry):
    g, x, call, kernel, bias = keras_like()
    signatures = {"scores": ({"x": x}, {"y": call}), "best": ({"x": x}, {"index": f"{call}:1"})}
    folder = saved_model(ferry, g, signatures, {"k": (kernel, W), "b": (bias, BIAS)})
    assert "best, scores" in ferry.refuse(folder, "onnx", status=2)
    index = (X @ W + BIAS).argmax(1, keepdims=True).astype(np.int32)
    ferry.check(folder, "onnx", "--signature", "best", inputs={"x": X}, expected={"index": index})


def test_damaged_checkpoint(ferry):
    g, x, call, kernel, bias = keras_like()
    folder = saved_model(ferry, g, {"serve": ({"x": x}, {"y": call})}, {"k": (kernel, W), "b": (bias, BIAS)})
    shard, index = folder / "variables/variables.data-00001-of-00002", folder / "variables/variables.index"
    shard.write_bytes(shard.read_bytes()[:-1])
    assert "truncated" in ferry.refuse(folder, "onnx")
    shard.unlink()
    assert shard.name in ferry.refuse(folder, "onnx")
    index.write_bytes(index.read_bytes()[20:])
    assert "index of its variables" in ferry.refuse(folder, "onnx")


def test_written_variable_is_state(ferry):
    g = Graph()

    def accumulate(f, x, total):
        before = f.ReadVariableOp(total)
        f.AssignAddVariableOp(total, x, f"^{before}", name="add")
        return [before, f.ReadVariableOp(total, "^add")]

    x, total = g.input("x", [4]), g.VarHandleOp(shared_name="total")
    call = g.StatefulPartitionedCall(x, total, f=g.function(["x", "total"], accumulate, effects=["add"]))
    folder = saved_model(ferry, g, {"serve": ({"x": x}, {"a": call, "b": f"{call}:1"})}, {"t": (total, BIAS)})
    assert "--state" in ferry.refuse(folder, "onnx")
    ferry.check(folder, "onnx", "--state", "reset", inputs={"x": W[0]}, expected={"a": BIAS, "b": BIAS + W[0]})
    expected = {"a": W[1], "b": W[1] + W[0], "total_next": W[1] + W[0]}
    ferry.check(folder, "onnx", "--state", "expose", inputs={"x": W[0], "total": W[1]}, expected=expected)


STORED = noise(3, 4, dtype="uint8", high=256)


@pytest.mark.parametrize(
    ("entry", "stored", "weights"),
    [
        ({}, W, W),
        ({"quantization": {"dtype": "float16"}}, W.astype(np.float16), W.astype(np.float16).astype(np.float32)),
        ({"quantization": {"dtype": "uint8", "scale": 0.01, "min": -1}}, STORED, np.float32(STORED * 0.01 - 1)),
    ],
)
def test_web_model(ferry, entry, stored, weights):
    g = Graph()
    operands = g.input("x", [-1, 3]), g.Const(name="w", dtype=np.float32), g.Const(name="b", dtype=np.float32)
    g._FusedMatMul(*operands, fused_ops=["BiasAdd", "Relu"], name="Identity")
    manifest = [
        ({"name": "words", "shape": [2], "dtype": "string"}, struct.pack("<I2sI", 2, b"hi", 0)),
        ({"name": "w", "shape": [3, 4], "dtype": "float32"} | entry, stored.tobytes()),
        ({"name": "b", "shape": [4], "dtype": "float32"}, BIAS.tobytes()),
    ]
    inputs = {f"{name}:0": {"name": f"{name}:0"} for name in ("x", "w", "removed")}
    signature = {"inputs": inputs, "outputs": {"y": {"name": "Identity:0"}}}
    model = web_model(ferry, g, manifest, shard_size=13, signature=signature)
    check_dense(ferry, model, "tflite", weights=weights)
    (model.parent / "shard13.bin").unlink()
    assert "shard13.bin" in ferry.refuse(model, "onnx")


@pytest.mark.parametrize("to", ["tflite", "onnx"])
@pytest.mark.parametrize("dtype", ["float16", "uint8"])
def test_web_model_weights_stay_small(ferry, to, dtype):
    stored = noise(400, 300, dtype="uint8", low=0, high=256) if dtype == "uint8" else noise(400, 300, dtype=dtype)
    linear = {"scale": 0.0123, "min": -0.0123 * 101} if dtype == "uint8" else {}
    g = Graph()
    g.MatMul(g.input("x", [-1, 400]), g.Const(name="w", dtype=np.float32), name="y")
    entry = {"name": "w", "shape": [400, 300], "dtype": "float32", "quantization": {"dtype": dtype, **linear}}
    model = web_model(ferry, g, [(entry, stored.tobytes())], shard_size=1 << 20)
    x = noise(2, 400)
    expected = np.float32(x @ (np.float64(stored) * linear.get("scale", 1) + linear.get("min", 0)))
    result = ferry.check(model, to, inputs={"x": x}, expected={"y": expected}, tolerance=1e-5)
    assert result.report["bytes"] < 1.1 * stored.nbytes


def test_web_model_keeps_the_order_of_its_signature(ferry):
    g = Graph()
    b, a = g.input("b", [2, 3]), g.input("a", [2, 3])
    ends = {"inputs": {"b": b, "a": a}, "outputs": {"z": g.Sub(a, b), "m": g.Neg(a), "y": g.Abs(b)}}
    signature = {side: {key: {"name": f"{node}:0"} for key, node in ends[side].items()} for side in ends}
    first, second = noise(2, 3), noise(2, 3, seed=1)
    expected = {"z": first - second, "m": -first, "y": abs(second)}
    ferry.check(
        web_model(ferry, g, [], signature=signature), "onnx", inputs={"b": second, "a": first}, expected=expected
    )


def test_web_model_has_the_constants_of_its_functions_in_shards_too(ferry):
    def body(f, x):
        factor = f.Const(name="function_0/factor", dtype=np.float32)
        return [f.Mul(x, f"{factor}:output:0", "^factor"), "factor:output:0"]

    g = Graph()
    call = g.PartitionedCall(g.input("x", [2, 3]), f=g.function(["x"], body))
    g.Add(call, f"{call}:1", name="y")
    manifest = [({"name": "function_0/factor", "shape": [3], "dtype": "float32"}, BIAS[:3].tobytes())]
    ferry.check(web_model(ferry, g, manifest), "onnx", inputs={"x": X}, expected={"y": (X + 1) * BIAS[:3]})
    assert "manifest lacks" in ferry.refuse(web_model(ferry, g, []), "onnx")
