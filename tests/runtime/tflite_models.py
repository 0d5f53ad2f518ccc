"""Builds TFLite and Circle files with their makers' Python bindings.

model = LiteModel()
x = model.input("x", [1, 4])
model.output(model.op("ADD", [x, noise(4)], "AddOptions", fusedActivationFunction=1), "y")
path = model.save(ferry)
"""

from types import ModuleType, SimpleNamespace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tflite_schema
from circle_schema import circle

# These bindings have a module for each table.
circle_schema = SimpleNamespace(
    **{
        name: member
        for module in vars(circle).values()
        if isinstance(module, ModuleType)
        for name, member in vars(module).items()
        if not isinstance(member, ModuleType)
    }
)


class LiteGraph:
    """Tensors are their indices. An array or a list among an op's inputs becomes a constant, and None is left out."""

    def __init__(self, model):
        self.model, self.schema, self.index = model, model.schema, len(model.file.subgraphs)
        self.graph = self.schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs, self.graph.outputs = [], [], [], []
        model.file.subgraphs.append(self.graph)

    def table(self, kind, /, **fields):
        table = getattr(self.schema, kind + "T")()
        assert fields.keys() <= vars(table).keys()
        vars(table).update(fields)
        return table

    def tensor(self, shape=None, dtype="float32", scale=None, zero=0, axis=0, name=None, **fields):
        tensor = self.schema.TensorT()
        tensor.name = name or f"t{self.index}_{len(self.graph.tensors)}"
        tensor.type = getattr(self.schema.TensorType, dtype.upper())
        if shape is not None:
            tensor.shape = [1 if size < 0 else size for size in shape]
            tensor.shapeSignature = list(shape) if -1 in shape else None
        if scale is not None:
            quantization = tensor.quantization = self.schema.QuantizationParametersT()
            quantization.scale = np.atleast_1d(scale).astype("float32")
            quantization.zeroPoint = np.broadcast_to(zero, quantization.scale.shape).astype("int64")
            quantization.quantizedDimension = axis
        vars(tensor).update(fields)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, value, **fields):
        array = value if isinstance(value, np.ndarray | np.generic) else np.array(value, "int32")
        fields = {"shape": array.shape, "dtype": array.dtype.name, **fields}
        return self.tensor(buffer=self.model.buffer(array.tobytes()), **fields)

    def input(self, name, shape, dtype="float32", **fields):
        self.graph.inputs.append(self.tensor(shape, dtype, name=name, **fields))
        return self.graph.inputs[-1]

    def output(self, tensor, name=None):
        self.graph.tensors[tensor].name = name or self.graph.tensors[tensor].name
        self.graph.outputs.append(tensor)

    def op(self, code, inputs, options=None, *, to=None, custom=None, intermediates=None, **fields):
        """`to` is the result or a list of results, by default a new float tensor. `custom` holds option bytes."""
        to = self.tensor() if to is None else to
        operator = self.schema.OperatorT()
        operator.opcodeIndex = self.model.code(code)
        operator.inputs = [-1 if x is None else x if type(x) is int else self.constant(x) for x in inputs]
        operator.outputs = to if isinstance(to, list) else [to]
        operator.customOptions = custom and list(custom)
        operator.intermediates = intermediates
        if options:
            table = self.table(options, **fields)
            if hasattr(self.schema.BuiltinOptions, options):
                operator.builtinOptionsType = getattr(self.schema.BuiltinOptions, options)
                operator.builtinOptions = table
            else:
                operator.builtinOptions2Type = getattr(self.schema.BuiltinOptions2, options)
                operator.builtinOptions2 = table
        self.graph.operators.append(operator)
        return to

    def sign(self, key, inputs, outputs):
        """Makes this graph a signature whose ends have these names."""

        def entries(names, tensors):
            pairs = zip(names, tensors, strict=True)
            return [self.table("TensorMap", name=name, tensorIndex=tensor) for name, tensor in pairs]

        signature = self.schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = key, self.index
        signature.inputs, signature.outputs = entries(inputs, self.graph.inputs), entries(outputs, self.graph.outputs)
        self.model.file.signatureDefs.append(signature)


class LiteModel(LiteGraph):
    """A file, and its first subgraph."""

    def __init__(self, schema=tflite_schema):
        self.schema, self.codes = schema, {}
        self.suffix = "tflite" if schema is tflite_schema else "circle"
        self.file = schema.ModelT()
        self.file.version, self.file.buffers = 3, [schema.BufferT()]
        self.file.operatorCodes, self.file.subgraphs, self.file.metadata, self.file.signatureDefs = [], [], [], []
        super().__init__(self)

    def subgraph(self):
        return LiteGraph(self)

    def buffer(self, content):
        buffer = self.schema.BufferT()
        buffer.data = np.frombuffer(content, "uint8")
        self.file.buffers.append(buffer)
        return len(self.file.buffers) - 1

    def metadata(self, name, content):
        entry = self.schema.MetadataT()
        entry.name, entry.buffer = name, self.buffer(content)
        self.file.metadata.append(entry)

    def code(self, name):
        """A name that is no builtin's is a custom op's."""
        if name not in self.codes:
            code, builtins = self.schema.OperatorCodeT(), self.schema.BuiltinOperator
            code.builtinCode = getattr(builtins, name, builtins.CUSTOM)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            code.customCode = name if code.builtinCode == builtins.CUSTOM else None
            code.version = 2 if name == "BROADCAST_TO" else 1
            self.codes[name] = len(self.file.operatorCodes)
            self.file.operatorCodes.append(code)
        return self.codes[name]

    def content(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.file.Pack(builder), b"TFL3" if self.suffix == "tflite" else b"CIR0")
        return bytes(builder.Output())

    def save(self, ferry):
        return ferry.save(self.content(), self.suffix)


def parse(result):
    """A converted file as the bindings' objects."""
    schema = circle_schema if result.path.suffix == ".circle" else tflite_schema
    return schema.ModelT.InitFromObj(schema.Model.GetRootAs(result.path.read_bytes()))


def metadata_of(result):
    file = parse(result)
    return {entry.name.decode(): bytes(file.buffers[entry.buffer].data) for entry in file.metadata}


def ops_of(result):
    """The name and version of each operator in the first subgraph."""
    file = parse(result)
    names = {code: name for name, code in vars(circle_schema.BuiltinOperator).items() if isinstance(code, int)}
    codes = [file.operatorCodes[operator.opcodeIndex] for operator in file.subgraphs[0].operators]
    return [(code.customCode.decode() if code.customCode else names[code.builtinCode], code.version) for code in codes]


def op_names(result):
    return [name for name, _ in ops_of(result)]
