"""A recipe is one op on operands of any element type and size. Its model is built in TFLite or in ONNX."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from string import Template

import numpy as np
import onnx

from harness import onnx_model
from tflite_models import LiteModel

from .elements import ANY, Domain, Element

KEPT = "kept"  # a quantized result has the first operand's scale, unless the edge changes that
SHARED = "shared"  # all have one scale, since TFLite's kernel copies the stored integers


@dataclass(frozen=True)
class Data:
    """An operand whose numbers the sweep chooses.

    Each word of `shape` is a number, a letter, or a multiple such as 2c. The letters n, h and w may be dynamic, c is a
    row or the channels, and j and k are a window that fits within h and w.
    """

    shape: str = "n h w c"
    domain: Domain = ANY
    element: str | None = None  # by default that of the table's row
    is_constant: bool = False

    def sized(self, sizes):
        return [int(factor or 1) * sizes.get(letter, 1) for factor, letter in self.axes()]

    def declared(self, sizes, dynamic):
        """With a name for each dynamic axis."""
        pairs = zip(self.axes(), self.sized(sizes), strict=True)
        return [letter + factor if letter in set(dynamic) else size for (factor, letter), size in pairs]

    def axes(self):
        return [re.fullmatch(r"(\d*)(\w?)", word).groups() for word in self.shape.split()]


@dataclass(frozen=True)
class Weights(Data):
    """Quantized as a layer's weights are, with a scale for each row if `is_per_axis` and the type allows it."""

    is_constant: bool = True
    is_per_axis: bool = True


@dataclass(frozen=True)
class Bias(Data):
    """Stays a float in a quantized model, whose reader rounds it."""

    is_constant: bool = True


@dataclass(frozen=True, kw_only=True)
class Recipe:
    rows: str  # the ops of the runtimes that it is meant to reach
    operands: dict  # by name: Data, a literal, or a function from c, j and k to a literal
    gives: tuple = (None,)  # the element of each result; None is that of the table's row
    scale: object = None  # of a quantized result: KEPT, SHARED, the range that kernels insist on, or None to fit
    kinds: str = "fiubq"  # of the elements that it makes sense for
    dtypes: str = ""  # if it is only for these
    orders: bool = False  # it ranks its operands, so runtimes may differ on NaN
    is_finite: bool = False  # what it gives for infinities and NaN is undefined, or depends on the algorithm
    options: dict = field(default_factory=dict)  # of the conversion

    def takes(self, element):
        return element.kind in self.kinds and element.dtype in (self.dtypes or element.dtype).split()


@dataclass(frozen=True, kw_only=True)
class LiteRecipe(Recipe):
    op: str
    meaning: Callable
    table: str | None
    fields: dict

    def __str__(self):
        operands = (f"[{x.shape}]" if isinstance(x, Data) else "_" for x in self.operands.values())
        return f"{self.op}({', '.join(operands)})"

    def evaluate(self, operands, sizes, results):
        wide = [x.astype("f8") if x.dtype.kind == "f" else x for x in operands.values()]
        values = self.meaning(*wide)
        return [np.asarray(y) for y in (values if len(results) > 1 else [values])]

    def source(self):
        return LiteSource()


@dataclass(frozen=True, kw_only=True)
class OnnxRecipe(Recipe):
    text: str  # it gives y, or y and z. $c, $j and $k are sizes, and $T and $type the code and name of y's type.
    opset: int

    def __str__(self):
        return " ".join(self.text.split())[:100]

    def evaluate(self, operands, sizes, results):
        import onnxruntime

        def computed_in(dtype):
            return "float32" if dtype == "float16" else dtype

        source, feed = self.source(), {}
        for name, array in operands.items():
            is_real = array.dtype.kind == "f" and results[0].dtype != "float64"
            feed[name] = array.astype("float32") if is_real else array
        tensors = {name: source.constant(array, Element(array.dtype.name)) for name, array in feed.items()}
        plain = [Element("float32" if y.is_quantized else computed_in(y.dtype)) for y in results]
        for y, element in zip(source.apply(self, tensors, sizes, plain), plain, strict=True):
            source.output(y, element)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(source.content(), options).run(None, {})

    def source(self):
        return OnnxSource(self.opset)


def lite(rows, meaning, *operands, op=None, table=None, fields=None, **traits):
    """The operator is the first of `rows`, unless `op` names it. `table` and `fields` are its options."""
    named = {f"x{i}": operand for i, operand in enumerate(operands)}
    op, table = op or rows.split()[0], table and table + "Options"
    return LiteRecipe(rows=rows, operands=named, op=op, meaning=meaning, table=table, fields=fields or {}, **traits)


def node(rows, text, operands, opset=20, **traits):
    return OnnxRecipe(rows=rows, operands=operands, text=text, opset=opset, **traits)


class LiteSource:
    suffix = "tflite"

    def __init__(self):
        self.model = LiteModel()

    @staticmethod
    def fields(element):
        return {"dtype": element.dtype} | (
            {"scale": element.scale, "zero": element.zero} if element.is_quantized else {}
        )

    def input(self, name, shape, element):
        return self.model.input(name, [-1 if isinstance(n, str) else n for n in shape], **self.fields(element))

    def constant(self, stored, element):
        return self.model.constant(stored, **self.fields(element))

    def literal(self, value):
        return value if isinstance(value, np.ndarray | np.generic) else np.array(value, "int32")

    def apply(self, recipe, operands, sizes, results):
        tensors = [self.model.tensor(**self.fields(element)) for element in results]
        return self.model.op(recipe.op, list(operands.values()), recipe.table, to=tensors, **recipe.fields)

    def select(self, mask, chosen, other):
        return self.model.op("SELECT_V2", [mask, chosen, other])

    def relu(self, x):
        return self.model.op("RELU", [x])

    def flattened(self, x, element):
        return self.model.op("RESHAPE", [x, [-1]], to=self.model.tensor(**self.fields(element)))

    def repeatedly_added(self, x, count):
        """x, and x again in each of `count` passes of a loop."""
        test, body = self.model.subgraph(), self.model.subgraph()
        ends = [("left", [], "int32"), ("total", None), ("term", None)]
        left, _, _ = (test.input(*end) for end in ends)
        test.output(test.op("GREATER", [left, np.int32(0)], to=test.tensor([], "bool")))
        left, total, term = (body.input(*end) for end in ends)
        body.output(body.op("SUB", [left, np.int32(1)], "SubOptions", to=body.tensor([], "int32")))
        body.output(body.op("ADD", [total, term], "AddOptions"))
        body.output(term)
        results = [self.model.tensor([], "int32"), self.model.tensor(), self.model.tensor()]
        graphs = {"condSubgraphIndex": test.index, "bodySubgraphIndex": body.index}
        return self.model.op("WHILE", [count, x, x], "WhileOptions", to=results, **graphs)[1]

    def output(self, x, element):
        self.model.output(x)

    def content(self):
        return self.model.content()


class OnnxSource:
    """A quantized tensor is an integer one with a DequantizeLinear for each reader, as quantizers write it."""

    suffix = "onnx"

    def __init__(self, opset):
        self.opset, self.inputs, self.outputs, self.lines, self.constants, self.quantized = opset, [], [], [], {}, {}

    @staticmethod
    def code(element):
        return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(element.dtype))

    @classmethod
    def type_name(cls, element):
        return onnx.TensorProto.DataType.Name(cls.code(element)).lower()

    def add(self, call):
        self.lines.append(f"t{len(self.lines)} = {call}")
        return f"t{len(self.lines) - 1}"

    def typed(self, name, element):
        if element.is_quantized:
            self.opset = max(self.opset, 21 if element.dtype.endswith("16") else 0)
            scale = np.asarray(element.scale, "float32")
            parameters = scale, np.full(scale.shape, element.zero, element.dtype)
            self.quantized[name] = ", ".join(self.constant(x, Element(x.dtype.name)) for x in parameters)
        return name

    def input(self, name, shape, element):
        axes = f"[{','.join(map(str, shape))}]" if shape else ""
        self.inputs.append(f"{self.type_name(element)}{axes} {name}")
        return self.typed(name, element)

    def constant(self, stored, element):
        name = f"c{len(self.constants)}"
        self.constants[name] = stored
        return self.typed(name, element)

    def literal(self, value):
        return np.asarray(value)

    def apply(self, recipe, operands, sizes, results):
        for name, x in operands.items():
            call = f"DequantizeLinear<axis=0>({x}, {self.quantized[x]})" if x in self.quantized else f"Identity({x})"
            self.lines.append(f"{name} = {call}")
        real = Element("float32") if results[0].is_quantized else results[0]
        self.lines.append(Template(recipe.text).substitute(sizes, T=self.code(real), type=self.type_name(real)))
        return [self.stored(name, element) for name, element in zip("yz", results, strict=False)]

    def stored(self, name, element):
        if element.is_quantized:
            self.typed(f"{name}_stored", element)
            self.lines.append(f"{name}_stored = QuantizeLinear({name}, {self.quantized[f'{name}_stored']})")
        return name + "_stored" * element.is_quantized

    def select(self, mask, chosen, other):
        return self.add(f"Where({mask}, {chosen}, {other})")

    def relu(self, x):
        return self.add(f"Relu({x})")

    def flattened(self, x, element):
        return self.add(f"Reshape({x}, {self.constant(np.array([-1]), Element('int64'))})")

    def repeatedly_added(self, x, count):
        """x, and x again in each of `count` passes of a loop."""
        passes, n = self.add(f"Cast<to=7>({count})"), len(self.lines)
        body = f"""g{n} (int64 i{n}, bool go{n}, float[] total{n}) => (bool on{n}, float[] sum{n})
            {{ on{n} = Identity(go{n})  sum{n} = Add(total{n}, {x}) }}"""
        return self.add(f'Loop({passes}, "", {x}) <body = {body}>')

    def output(self, x, element):
        self.outputs.append(f"{self.type_name(element)}[] {self.add(f'Identity({x})')}")

    def content(self):
        graph = f"({', '.join(self.inputs)}) => ({', '.join(self.outputs)}) {{ {' '.join(self.lines)} }}"
        return onnx_model(graph, self.opset, **self.constants).SerializeToString()
