"""Flex operators become the target's own, so the result runs without TensorFlow."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from harness import noise
from tensorflow_models import Graph
from tflite_models import LiteModel, op_names, parse

X, W = noise(2, 8), noise(8)


def flex(graph, op, inputs, to=None, **attributes):
    g = Graph()
    getattr(g, op)(**attributes)
    builder = flexbuffers.Builder()
    with builder.Vector():
        builder.String(op)
        node = g.message.node[0].SerializeToString()
        builder._WriteBlob(node, append_zero=True, type_=flexbuffers.Type.STRING)  # a string that is not UTF-8
    return graph.op(f"Flex{op}", inputs, to=to, custom=builder.Finish())


def test_ops_with_attributes(ferry, target):
    model = LiteModel()
    x = model.input("x", [2, 8])
    rolled = flex(model, "Roll", [x, [3], [1]], T=np.float32)
    model.output(flex(model, "LeakyRelu", [rolled], alpha=0.5), "y")
    expected = np.roll(np.maximum(X, X / 2), 3, 1)
    ferry.check(model.save(ferry), target, inputs={"x": X}, expected={"y": expected})


def test_complex_numbers_between_flex_ops(ferry):
    model = LiteModel()
    spectrum = flex(model, "RFFT", [model.input("x", [2, 8]), [8]], model.tensor([2, 5], "complex64"))
    mirrored = flex(model, "Conj", [spectrum], model.tensor([2, 5], "complex64"), T=np.complex64)
    model.output(flex(model, "IRFFT", [mirrored, [8]]), "y")
    expected = np.fft.irfft(np.fft.rfft(X).conj()).astype("float32")
    ferry.check(model.save(ferry), "tflite", inputs={"x": X}, expected={"y": expected})


def loop_over_list(finish):
    """Writes x * (i + 1) to a list in each of three passes."""
    model = LiteModel()
    x = model.input("x", [-1, 8])
    condition, body = model.subgraph(), model.subgraph()

    def variables(graph):
        return graph.input("i", [], "int32"), graph.input("list", [], "variant"), graph.input("x", [-1, 8])

    condition.output(condition.op("LESS", [variables(condition)[0], np.int32(3)], to=condition.tensor([], "bool")))
    i, items, inner = variables(body)
    following = body.op("ADD", [i, np.int32(1)], to=body.tensor([], "int32"))
    item = body.op("MUL", [inner, body.op("CAST", [following])])
    written = flex(body, "TensorListSetItem", [items, i, item], body.tensor([], "variant"), element_dtype=np.float32)
    for result in following, written, inner:
        body.output(result)

    empty = flex(
        model, "TensorListReserve", [[-1, 8], np.int32(3)], model.tensor([], "variant"), element_dtype=np.float32
    )
    results = [model.tensor([], "int32"), model.tensor([], "variant"), model.tensor([-1, 8])]
    model.op("WHILE", [np.int32(0), empty, x], "WhileOptions", to=results, condSubgraphIndex=1, bodySubgraphIndex=2)
    model.output(finish(model, results[1]), "y")
    return model


@pytest.mark.parametrize("to", ["tflite", "onnx"])
@pytest.mark.parametrize("op, join", [("TensorListStack", np.stack), ("TensorListConcatV2", np.concatenate)])
def test_a_list_that_a_loop_fills(ferry, to, op, join):
    model = loop_over_list(lambda model, items: flex(model, op, [items, [-1, 8]], element_dtype=np.float32))
    inputs = [{"x": X}, {"x": noise(5, 8)}]
    expected = [{"y": join([feed["x"] * k for k in (1, 2, 3)])} for feed in inputs]
    ferry.check(model.save(ferry), to, inputs=inputs, expected=expected)


def test_a_list_that_an_unknown_op_uses_is_refused(ferry):
    model = loop_over_list(lambda model, items: model.op("Mystery", [items]))
    assert "Mystery" in ferry.refuse(model.save(ferry), "onnx")


def test_what_the_tensorflow_reader_refuses_stays_a_flex_op(ferry):
    model = LiteModel()
    x = flex(model, "Erf", [model.input("x", [2, 8])], model.tensor([2, 8]), novelty=3)
    model.output(flex(model, "Igamma", [x, W], model.tensor([2, 8])), "y")
    result = ferry.convert(model.save(ferry), "tflite")
    assert op_names(result) == ["FlexErf", "FlexIgamma"]
    assert bytes(parse(result).subgraphs[0].operators[0].customOptions) == bytes(model.graph.operators[0].customOptions)
    assert "Flex delegate" in result.report["warnings"][0]
    assert "novelty=3" in result.report["warnings"][0]
