"""Builds .mnn files.

model = MnnModel()
model.output(model.op("BinaryOp", [model.input("x", [4]), noise(4)], function="ADD"))
"""

import numpy as np

from schema_packer import Schema

SCHEMA = Schema("mnn/mnn.fbs")

# The ops whose table is not named after them.
TABLES = {
    op: table
    for table, ops in {
        "ArgMax": "ArgMin",
        "Axis": "Concat Softmax Unpack GatherND",
        "BinaryOp": "ScatterNd ScatterElements",
        "Blob": "Const",
        "Blocks": "SpaceToBatchND BatchToSpaceND",
        "Convolution": "ConvolutionDepthwise Deconvolution DeconvolutionDepthwise ConvInt8 DepthwiseConvInt8",
        "Depth": "DepthToSpace SpaceToDepth",
        "ELU": "Threshold",
        "Extra": "Where",
        "Int8": "FloatToInt8 Int8ToFloat",
        "LSTM": "RNN",
        "Squeeze": "Unsqueeze",
    }.items()
    for op in ops.split()
}
FIELDS = {"float32": ("Float32", "float32s"), "int32": ("Int32", "int32s"), "float16": ("Float16", "uint8s")}


def blob(value, format="NCHW"):
    array = value if isinstance(value, np.ndarray | np.generic) else np.array(value, "int32")
    data_type, field = FIELDS[array.dtype.name]
    items = np.frombuffer(array.tobytes(), "uint8") if field == "uint8s" else array
    return {"dims": array.shape, "format": format, "data_type": data_type, field: items}


class MnnModel:
    """Also a subgraph. Tensors are their indices. An array or a list among an op's inputs becomes a constant."""

    def __init__(self, name="", format="NCHW"):
        self.name, self.format = name, format
        self.tensors, self.ops, self.inputs, self.outputs, self.subgraphs, self.descriptions = [], [], [], [], [], []

    def op(self, kind, inputs, count=None, /, *, name=None, sees=None, **fields):
        """With `count`, gives a list of that many results. `sees` is the op's own format."""
        operands = [x if type(x) is int else self.op("Const", [], **blob(x, self.format)) for x in inputs]
        results = [len(self.tensors) + i for i in range(count or 1)]
        self.tensors += [name or f"{self.name}{kind}_{index}" for index in results]
        table = TABLES.get(kind, kind)
        op = {
            "kind": kind,
            "name": self.tensors[-1],
            "inputs": operands,
            "outputs": results,
            "format": sees or self.format,
        }
        self.ops.append(op | ({"parameter": (table, fields)} if table in SCHEMA.unions["Parameter"] else {}))
        return results if count else results[0]

    def input(self, name, shape, data_type="Float32", format=None):
        self.inputs.append(
            self.op("Input", [], name=name, dims=shape, data_type=data_type, format=format or self.format)
        )
        return self.inputs[-1]

    def packed(self, x):
        return self.op("ConvertTensor", [x], **{"from": self.format, "to": "NC4HW4"})

    def unpacked(self, x):
        return self.op("ConvertTensor", [x], **{"from": "NC4HW4", "to": self.format})

    def describe(self, tensor, scale, zero_point=0):
        grid = {"scale": scale, "zero_point": zero_point, "min": -127, "max": 127, "data_type": "Int8"}
        self.descriptions.append({"tensor": tensor, "quantization": grid})
        return tensor

    def output(self, *tensors):
        self.outputs += tensors

    def save(self, ferry, **fields):
        subgraphs = [
            {key: getattr(each, key) for key in ("name", "inputs", "outputs", "tensors", "ops")}
            for each in self.subgraphs
        ]
        net = {"ops": self.ops, "tensors": self.tensors, "outputs": [self.tensors[y] for y in self.outputs] or None}
        net |= {"subgraphs": subgraphs or None, "descriptions": self.descriptions or None, "framework": "Onnx"}
        return ferry.save(SCHEMA.content("Net", net | fields), "mnn")
