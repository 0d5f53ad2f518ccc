"""What Circle adds to TFLite."""

import json
import struct

import numpy as np
import pytest

from harness import noise
from tflite_models import LiteModel, circle_schema, metadata_of, op_names, parse


def words(*numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


def single(code, shape, operands, options, **fields):
    model = LiteModel(circle_schema)
    result = model.tensor(shape)
    model.output(model.op(code, [model.input("x", shape), *operands], options, to=result, **fields), "y")
    return model


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def instance_norm():
    x, scale, bias = noise(2, 3, 4, 5), noise(5), noise(5, seed=1)
    model = single(
        "INSTANCE_NORM", x.shape, [scale, bias], "InstanceNormOptions", epsilon=0.01, fusedActivationFunction=1
    )
    centred = x - x.mean((1, 2), keepdims=True)
    return model, x, np.maximum(centred / np.sqrt(x.var((1, 2), keepdims=True) + 0.01) * scale + bias, 0)


def rms_norm():
    x, scale = noise(2, 3, 8), noise(8)
    model = single("RMS_NORM", x.shape, [scale], "RmsNormOptions", epsilon=0.01)
    return model, x, x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.01) * scale


def rope():
    x, sin, cos = noise(1, 2, 3, 6), noise(1, 1, 1, 6), noise(1, 1, 1, 6, seed=1)
    turned = np.concatenate([-x[..., 3:], x[..., :3]], -1)
    return single("ROPE", x.shape, [sin, cos], "RoPEOptions"), x, x * cos + turned * sin


def gru():
    x, state = noise(5, 1, 3), noise(1, 4)
    operands = [noise(12, 4), noise(12), noise(12, 3), noise(12, seed=1)]
    model = single("GRU", x.shape, [*operands, state], "GRUOptions")
    for step in x:
        fed, given = (
            np.split(state @ operands[0].T + operands[1], 3, 1),
            np.split(step @ operands[2].T + operands[3], 3, 1),
        )
        update, reset = sigmoid(fed[0] + given[0]), sigmoid(fed[1] + given[1])
        state = update * state + (1 - update) * np.tanh(given[2] + reset * fed[2])
    return model, x, state[None]


@pytest.mark.parametrize("to", ["circle", "onnx"])
@pytest.mark.parametrize("case", [instance_norm, rms_norm, rope, gru])
def test_own_ops(ferry, case, to):
    model, x, y = case()
    ferry.check(model.save(ferry), to, inputs={"x": x}, expected={"y": y})


@pytest.mark.parametrize(("case", "code"), [(instance_norm, "INSTANCE_NORM"), (rms_norm, "RMS_NORM")])
def test_target_one_keeps_norms_whole(ferry, case, code):
    model, x, y = case()
    result = ferry.convert(model.save(ferry), "circle", "--target", "one")
    assert op_names(result)[0] == code
    ferry.check(result, "tflite", inputs={"x": x}, expected={"y": y})


@pytest.mark.parametrize(
    ("code", "options", "fields"),
    [
        ("BCQ_GATHER", "BCQGatherOptions", {"inputHiddenSize": 7, "axis": 1}),
        ("BCQ_FULLY_CONNECTED", "BCQFullyConnectedOptions", {"weightsHiddenSize": 9, "fusedActivationFunction": 1}),
        ("RUN_MODEL", "RunModelOptions", {"location": b"other.circle", "signature": b"main"}),
        ("ATTENTION", "AttentionOptions", {}),
    ],
)
def test_ops_that_only_pass_through(ferry, code, options, fields):
    source = single(code, [2, 3], [noise(3)], options, **fields).save(ferry)
    assert "--target one" in ferry.refuse(source, "circle")
    result = ferry.convert(source, "circle", "--target", "one")
    assert op_names(result) == [code]
    assert vars(parse(result).subgraphs[0].operators[0].builtinOptions) == fields
    assert code in ferry.refuse(source, "tflite")


def with_tables():
    model = LiteModel(circle_schema)
    inner = model.op("EXP", [model.input("x", [2])], to=model.tensor([2]))
    model.output(model.op("NEG", [inner], to=model.tensor([2])), "y")
    names = b"".join(words(i, len(name) + 1) + name + b"\0" for i, name in [(5, b"grow"), (8, b"flip"), (9, b"end")])
    model.metadata("ONE_source_table", words(3) + names)
    model.metadata("ONE_op_table", words(2, 0, 1, 5, 1, 2, 8, 9))
    model.metadata("ONE_execution_plan_table", words(1, 2, 3, 1, 64, 128))
    return model


def test_tables_survive_while_the_operators_do(ferry):
    source = with_tables().save(ferry)
    assert "order 1, offsets [64,128]" in json.dumps(ferry.inspect(source))
    result = ferry.check(source, "circle")
    tables = metadata_of(result)
    assert tables["ONE_source_table"] == words(3, 0, 5) + b"grow\0" + words(1, 5) + b"flip\0" + words(2, 4) + b"end\0"
    assert tables["ONE_op_table"] == words(2, 0, 1, 0, 1, 2, 1, 2)
    assert tables["ONE_execution_plan_table"] == words(1, 2, 3, 1, 64, 128)
    assert not result.report["warnings"]

    changed = ferry.convert(source, "circle", "--input-shape", "x=3")
    assert "ONE_execution_plan_table" not in metadata_of(changed)
    assert "ONE_execution_plan_table" in changed.report["warnings"][0]


def test_tensor_without_shape(ferry):
    model = LiteModel(circle_schema)
    model.output(model.op("ABS", [model.input("x", None)]), "y")
    x = noise(2, 3)
    ferry.check(model.save(ferry), "tflite", "--input-shape", "x=2,3", inputs={"x": x}, expected={"y": abs(x)})
    assert parse(ferry.convert(model.save(ferry), "circle")).subgraphs[0].tensors[0].shape is None
