"""State is kept, exposed or reset, over several runs in the real runtimes."""

import numpy as np
import pytest

from harness import noise
from tflite_models import LiteModel, op_names

TANH = 4
STEPS = 3


def variable(m, *shape, **fields):
    return m.tensor(shape, isVariable=True, **fields)


def lstm_weights(gates, cells=4, outputs=4, seed=0):
    """The input weights, recurrent weights, peepholes and biases. `gates` is 3 without an input gate."""

    def group(count, *shape):
        return [None] * (4 - gates) + [noise(*shape, seed=(seed, count, i)) for i in range(count - 4 + gates)]

    return [*group(4, cells, 3), *group(4, cells, outputs), *group(3, cells), *group(4, cells)]


def sequence_lstm(m):
    weights = [*lstm_weights(4), None, None, variable(m, 2, 4), variable(m, 2, 4)]
    x = m.input("x", [2, 5, 3])
    options = "UnidirectionalSequenceLSTMOptions"
    return m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *weights], options, fusedActivationFunction=TANH, cellClip=0.7)


def projected_lstm(m):
    norms = [None, *(noise(4, seed=i) for i in range(3))]
    weights = [*lstm_weights(3, outputs=5), noise(5, 4), noise(5), variable(m, 2, 5), variable(m, 2, 4), *norms]
    return m.op("LSTM", [m.input("x", [2, 3]), *weights], "LSTMOptions", fusedActivationFunction=TANH, projClip=0.9)


def bidirectional_lstm(m):
    weights = [*lstm_weights(4), None, None, *lstm_weights(4, seed=1), None, None]
    inputs = [m.input("x", [5, 2, 3]), *weights, *(variable(m, 2, 4) for _ in range(4)), *[None] * 9]
    options = "BidirectionalSequenceLSTMOptions"
    return m.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, options, fusedActivationFunction=TANH, mergeOutputs=True)


def rnn(m):
    inputs = [m.input("x", [2, 3]), noise(4, 3), noise(4, 4), noise(4), variable(m, 2, 4)]
    return m.op("RNN", inputs, "RNNOptions", fusedActivationFunction=TANH)


def sequence_rnn(m):
    inputs = [m.input("x", [5, 2, 3]), noise(4, 3), noise(4, 4), noise(4), variable(m, 2, 4)]
    return m.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, "SequenceRNNOptions", fusedActivationFunction=1, timeMajor=True)


def bidirectional_rnn(m):
    inputs = [m.input("x", [2, 5, 3])]
    for seed in (0, 1):
        inputs += [noise(4, 3, seed=seed), noise(4, 4, seed=seed), noise(4, seed=seed), variable(m, 2, 4)]
    options = "BidirectionalSequenceRNNOptions"
    return m.op(
        "BIDIRECTIONAL_SEQUENCE_RNN", [*inputs, None, None, None], options, fusedActivationFunction=1, mergeOutputs=True
    )


def svdf(m):
    inputs = [m.input("x", [2, 3]), noise(8, 3), noise(8, 5), noise(4), variable(m, 2, 40)]
    return m.op("SVDF", inputs, "SVDFOptions", rank=2, fusedActivationFunction=1)


def resource(m):
    def handle(graph):
        return graph.op(
            "VAR_HANDLE", [], "VarHandleOptions", container="", sharedName="total", to=graph.tensor([], "resource")
        )

    initialiser = m.subgraph()
    initialiser.op("ASSIGN_VARIABLE", [handle(initialiser), noise(2, 3)], to=[])
    m.op("CALL_ONCE", [], "CallOnceOptions", initSubgraphIndex=1, to=[])
    total = handle(m)
    before = m.op("READ_VARIABLE", [total], to=m.tensor([2, 3]))
    m.op(
        "ASSIGN_VARIABLE",
        [total, m.op("ADD", [before, m.input("x", [2, 3])], "AddOptions", to=m.tensor([2, 3]))],
        to=[],
    )
    return m.op("MUL", [before, m.op("READ_VARIABLE", [total], to=m.tensor([2, 3]))], "MulOptions")


def integer_svdf(m):
    def weights(dtype, scale, *shape):
        return m.constant(noise(*shape, dtype=dtype, low=-100, high=100), scale=scale)

    inputs = [
        m.input("x", [1, 6], "int8", scale=0.5, zero=1),
        weights("int8", 0.01, 4, 6),
        weights("int16", 0.01, 4, 3),
    ]
    inputs += [weights("int32", 1e-4, 4), variable(m, 1, 12, dtype="int16", scale=0.01)]
    return m.op("SVDF", inputs, "SVDFOptions", rank=1, fusedActivationFunction=1, to=m.tensor(None, "int8", 0.03, -3))


def stream(ferry, layer):
    """The model's file, a feed for each step, and what LiteRT gives for them in one instance."""
    model = LiteModel()
    model.output(layer(model), "y")
    source = model.save(ferry)
    ((_, shape, dtype),) = ferry.run(source, []).inputs
    feeds = [{"x": noise(*shape, dtype=dtype, seed=step)} for step in range(STEPS)]
    return source, feeds, [{"y": y} for (y,) in ferry.run(source, feeds).samples]


LAYERS = pytest.mark.parametrize(
    "layer", [sequence_lstm, projected_lstm, bidirectional_lstm, rnn, sequence_rnn, bidirectional_rnn, svdf, resource]
)


@LAYERS
def test_state_is_kept_through_circle(ferry, layer):
    source, feeds, expected = stream(ferry, layer)
    ferry.check(source, "tflite", inputs=feeds, expected=expected)
    refusal = ferry.refuse(source, "circle")
    assert "--state expose" in refusal
    assert "--target one" in refusal
    circle = ferry.convert(source, "circle", "--target", "one")
    ferry.check(circle, "tflite", inputs=feeds, expected=expected)


@pytest.mark.parametrize(
    ("layer", "to"),
    [
        (projected_lstm, "onnx"),
        (sequence_lstm, "circle"),
        (svdf, "ms"),
        (resource, "tflite"),
        (bidirectional_lstm, "tflite"),
    ],
)
def test_exposed_state_carries_over(ferry, layer, to):
    source, feeds, expected = stream(ferry, layer)
    result = ferry.convert(source, to, "--state", "expose")
    states = {end["name"]: np.zeros(end["shape"], "float32") for end in result.report["inputs"][1:]}
    if layer is resource:
        states["total"] = noise(2, 3)
    for feed, wanted in zip(feeds, expected, strict=True):
        outputs = ferry.run(result, feed | states).named()
        np.testing.assert_allclose(outputs["y"], wanted["y"], atol=1e-4)
        states = {name: outputs[name + "_next"] for name in states}


@pytest.mark.parametrize("layer", [sequence_lstm, resource, integer_svdf])
def test_reset_state_starts_afresh_at_each_run(ferry, layer):
    source, feeds, expected = stream(ferry, layer)
    ferry.check(source, "tflite", "--state", "reset", inputs=[feeds[0]] * 2, expected=[expected[0]] * 2)


def test_integer_layer_stays_whole(ferry):
    source, feeds, expected = stream(ferry, integer_svdf)
    result = ferry.check(ferry.convert(source, "circle", "--target", "one"), "tflite", inputs=feeds, expected=expected)
    assert op_names(result) == ["SVDF"]


def test_state_is_never_dropped_in_silence(ferry):
    source, _, _ = stream(ferry, sequence_lstm)
    assert "--state expose" in ferry.refuse(source, "onnx")
