"""Models that are more than an op on tensors: those with state or fused layers, and those that give containers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps

import numpy as np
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

    def takes(self, element):
        return element.name in self.elements.split(", ")


@dataclass
class WholeCase:
    recipe: WholeModel
    element: Element
    edge: Edge
    options: dict = field(default_factory=dict)

    @property
    def name(self):
        return self.recipe.build.__name__

    def model(self):
        return self.recipe.build(self.element) if self.edge == PLAIN else None


def in_litert(layers):
    """For a function that adds layers and gives their results. Their meaning is that of LiteRT's reference kernels."""

    @wraps(layers)
    def build(element):
        source = Layers()
        outputs = layers(source, element.spanning(-1, 1))
        for output in outputs:
            source.output(*output)
        lite = Interpreter(model_content=source.content(), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
        lite.allocate_tensors()
        expected = []
        for feed in source.feeds:
            for end in lite.get_input_details():
                lite.set_tensor(end["index"], feed[end["name"]])
            lite.invoke()
            expected.append([element.real(lite.get_tensor(tensor)) for tensor, element in outputs])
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


@in_litert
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


@in_litert
def svdf(m, element):
    memory, result = like(element, "int16", 2**-12), like(element, "int8", 2**-4)
    inputs = [m.fed("x", [2, 6], element), m.weights([8, 6], like(element, "int8", 2**-7)), m.weights([8, 3], memory)]
    inputs += [m.weights([4], like(element, "int32", 2**-24)), m.tensor([2, 24], memory, isVariable=True)]
    y = m.model.op("SVDF", inputs, "SVDFOptions", rank=2, fusedActivationFunction=RELU, to=m.tensor([2, 4], result))
    return [(y, result)]


@in_litert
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


@in_litert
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
        model = onnx_model(f"({type}[2,3] x) => ({kind}({type}[]) y) {{ y = {call_of_type} }}")
        return Model(model.SerializeToString(), "onnx", [{"x": x}], [[np.array(meaning(x))]], [element])

    return WholeModel(re.match(r"\w+", call)[0], giving_container, "float16, float32, float64, int32, int64, bool")


RECIPES = [
    container("seq", "SequenceConstruct(x, x)", lambda x: [x, x]),
    container("seq", "SequenceEmpty<dtype=$T>()", lambda x: []),
    container("seq", "SplitToSequence<keepdims=0>(x)", lambda x: x),
    container("optional", "Optional(x)", lambda x: x),
    WholeModel("CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE", delay, "float32, int32, int64, bool, uint8"),
    WholeModel("SVDF", svdf, "float32, quantized int8"),
    WholeModel("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm, "float32, quantized int8, quantized int16"),
    WholeModel("TFLite_Detection_PostProcess", detection, "float32, quantized uint8"),
]
