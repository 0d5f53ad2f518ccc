"""Models that are more than an op on tensors: those with state or fused layers, and those that give containers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import wraps

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

from harness import noise, onnx_model

from .cases import FLOAT, Model
from .edges import PLAIN, Edge
from .elements import Element, between, fill
from .recipes import LiteSource, OnnxSource

RELU, TANH = 1, 4
RUNS = 3


@dataclass(frozen=True)
class WholeModel:
    rows: str
    build: Callable  # from an element to a Model
    elements: str  # the types that it is built in, with commas between them
    options: dict = field(default_factory=dict)  # of the conversion

    def takes(self, element):
        return element.name in self.elements.split(", ")


@dataclass
class WholeCase:
    recipe: WholeModel
    element: Element
    edge: Edge

    @property
    def options(self):
        return self.recipe.options

    @property
    def name(self):
        return self.recipe.build.__name__

    def model(self):
        return self.recipe.build(self.element) if self.edge == PLAIN else None


def run_in_litert(content, feeds):
    lite = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    lite.allocate_tensors()
    for feed in feeds:
        for end in lite.get_input_details():
            lite.set_tensor(end["index"], feed[end["name"]])
        lite.invoke()
        yield [lite.get_tensor(end["index"]) for end in lite.get_output_details()]


def run_in_micro(content, feeds):
    micro = pytest.importorskip("tflite_micro.python.tflite_micro.runtime").Interpreter.from_bytes(content)
    for feed in feeds:
        micro.set_input(feed["x"], 0)
        micro.invoke()
        yield [micro.get_output(0)]


def of_layers(layers):
    """For a function that adds layers and gives their results. Their meaning is that of the reference kernels."""

    @wraps(layers)
    def build(element):
        source = Layers()
        outputs = layers(source, element.spanning(-1, 1))
        for output in outputs:
            source.output(*output)
        # Only TFLite Micro has layers for int16.
        run = run_in_micro if element.dtype == "int16" else run_in_litert
        expected = [
            [e.real(y) for y, (_, e) in zip(ys, outputs, strict=True)] for ys in run(source.content(), source.feeds)
        ]
        return Model(source.content(), source.suffix, source.feeds, expected, [element for _, element in outputs])

    return build


class Layers(LiteSource):
    def __init__(self):
        super().__init__()
        self.random, self.feeds = np.random.default_rng(0), [{} for _ in range(RUNS)]

    def fed(self, name, shape, element):
        for feed in self.feeds:
            feed[name] = fill(self.random, shape, element, between(-1, 1), widest_integer=31)
        return self.input(name, shape, element)

    def weights(self, shape, element):
        return self.constant(element.stored(self.random.uniform(-1, 1, shape)), element)

    def tensor(self, shape, element, **fields):
        return self.model.tensor(shape, **self.fields(element), **fields)


def like(element, dtype, scale):
    """A quantized type with no zero point, or floats in a float model."""
    return Element(dtype, True, np.float32(scale)) if element.is_quantized else FLOAT


@of_layers
def delay(m, element):
    """Gives the input of the run before."""

    def handle(graph):
        resource = graph.tensor([], "resource")
        return graph.op("VAR_HANDLE", [], "VarHandleOptions", container="", sharedName="last", to=resource)

    start = m.model.subgraph()
    start.op("ASSIGN_VARIABLE", [handle(start), start.constant(noise(2, 3, dtype=element.dtype))], to=[])
    m.model.op("CALL_ONCE", [], "CallOnceOptions", initSubgraphIndex=start.index, to=[])
    last = handle(m.model)
    y = m.model.op("READ_VARIABLE", [last], to=m.tensor([2, 3], element))
    m.model.op("ASSIGN_VARIABLE", [last, m.fed("x", [2, 3], element)], to=[])
    return [(y, element)]


@of_layers
def flattened_transpose(m, element):
    """MindSpore Lite would drop the transpose of a square, but for an Unsqueeze after it."""
    turned = m.model.op("TRANSPOSE", [m.fed("x", [4, 4], element), [1, 0]], to=m.tensor([4, 4], element))
    return [(m.model.op("RESHAPE", [turned, [16]], to=m.tensor([16], element)), element)]


@of_layers
def svdf(m, element):
    memory, result = like(element, "int16", 2**-12), like(element, "int8", 2**-4)
    inputs = [m.fed("x", [2, 6], element), m.weights([8, 6], like(element, "int8", 2**-7)), m.weights([8, 3], memory)]
    inputs += [m.weights([4], like(element, "int32", 2**-24)), m.tensor([2, 24], memory, isVariable=True)]
    y = m.model.op("SVDF", inputs, "SVDFOptions", rank=2, fusedActivationFunction=RELU, to=m.tensor([2, 4], result))
    return [(y, result)]


@of_layers
def lstm(m, element):
    steps, cell = like(element, "int8", 2**-7), like(element, "int16", 2**-11)
    bias = like(element, "int64" if element.dtype == "int16" else "int32", element.scale * 2**-7)
    inputs = [m.fed("x", [2, 5, 3], element), *(m.weights([4, depth], steps) for depth in (3, 4) for _ in range(4))]
    inputs += [*[None] * 3, *(m.weights([4], bias) for _ in range(4)), None, None]
    inputs += [m.tensor([2, 4], state, isVariable=True) for state in (element, cell)] + [None] * 4
    gates = [m.tensor([0], like(element, "int16", 2**-12)) for _ in range(4)] + [m.tensor([0], element)]
    options = {"fusedActivationFunction": TANH, "intermediates": gates if element.is_quantized else None}
    y = m.tensor([2, 5, 4], element)
    m.model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, "UnidirectionalSequenceLSTMOptions", to=y, **options)
    return [(y, element)]


def fresh_lstm(element):
    """Converted to fill its states at each run, which are of 8 and 16 bits if it is quantized."""
    model = lstm(Element("int8", True) if element.is_quantized else element)
    return replace(model, feeds=model.feeds[:1] * 2, expected=model.expected[:1] * 2)


@of_layers
def spectrum(m, element):
    bins = m.model.op(
        "RFFT2D", [m.fed("x", [2, 1, 512], element), [1, 512]], to=m.model.tensor([2, 1, 257], "complex64")
    )
    return [(m.model.op(part, [bins], to=m.tensor([2, 1, 257], FLOAT)), FLOAT) for part in ("REAL", "IMAG")]


@of_layers
def detection(m, element):
    options = {"num_classes": 3, "max_detections": 4, "max_classes_per_detection": 1}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    anchors = m.constant(element.stored(noise(20, 4, low=0.2, high=0.8)), element)
    inputs = [m.fed("boxes", [1, 20, 4], element), m.fed("scores", [1, 20, 4], element), anchors]
    results = [m.tensor(shape, FLOAT) for shape in ([1, 4, 4], [1, 4], [1, 4], [1])]
    m.model.op("TFLite_Detection_PostProcess", inputs, custom=flexbuffers.Dumps(options), to=results)
    return [(y, FLOAT) for y in results]


def container(kind, call, meaning):
    """A sequence comes back from the runtime as one array."""

    def giving_container(element):
        type, x = OnnxSource.type_name(element), noise(2, 3, dtype=element.dtype)
        call_of_type = call.replace("$T", str(OnnxSource.code(element)))
        model = onnx_model(f"({type}[n,3] x) => ({kind}({type}[]) y) {{ y = {call_of_type} }}")
        return Model(model.SerializeToString(), "onnx", [{"x": x}], [[np.array(meaning(x))]], [element])

    return WholeModel(re.match(r"\w+", call)[0], giving_container, "float16, float32, float64, int32, int64, bool")


RECIPES = [
    container("seq", "SequenceConstruct(x, x)", lambda x: [x, x]),
    container("seq", "SequenceEmpty<dtype=$T>()", lambda x: []),
    container("seq", "SplitToSequence<keepdims=0>(x)", lambda x: x),
    container("optional", "Optional(x)", lambda x: x),
    WholeModel("CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE", delay, "float32, int32, int64, bool, uint8"),
    WholeModel("RFFT2D REAL IMAG PACK", spectrum, "float32"),
    WholeModel("FILL", fresh_lstm, "float32, quantized int8, quantized int16", {"state": "reset"}),
    WholeModel("Unsqueeze", flattened_transpose, "float32, int32, bool, quantized int8"),
    WholeModel("SVDF", svdf, "float32, quantized int8"),
    WholeModel("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm, "float32, quantized int8, quantized int16"),
    WholeModel("TFLite_Detection_PostProcess", detection, "float32, quantized uint8"),
]
