"""Builds .ms files.

model = MindSporeModel()
model.output(model.op("AddFusion", [model.input("x", [4]), noise(4)], activation="Relu"))
"""

import numpy as np

from schema_packer import Schema

SCHEMA = Schema("mindspore/mindspore.fbs")
DATA_TYPES = {"bool": 30, "int8": 32, "int16": 33, "int32": 34, "float32": 43}
LIST = 17


class MindSporeModel:
    """Tensors are their indices. An array or a list among an op's inputs becomes a constant."""

    def __init__(self):
        self.tensors, self.nodes, self.inputs, self.outputs = [], [], [], []

    def tensor(self, dtype="float32", **fields):
        defaults = {"role": "Computed", "format": "NHWC", "name": f"t{len(self.tensors)}"}
        self.tensors.append(defaults | {"data_type": DATA_TYPES.get(dtype, dtype)} | fields)
        return len(self.tensors) - 1

    def constant(self, value, **fields):
        array = value if isinstance(value, np.ndarray | np.generic) else np.array(value, "int32")
        stored = {"dtype": array.dtype.name, "dims": array.shape, "data": np.frombuffer(array.tobytes(), "uint8")}
        return self.tensor(role="Constant", **stored | fields)

    def input(self, name, shape, dtype="float32"):
        self.inputs.append(self.tensor(dtype, name=name, dims=shape))
        return self.inputs[-1]

    def output(self, tensor):
        self.outputs.append(tensor)

    def op(self, kind, inputs, to="float32", /, **attributes):
        """`to` is the result's type or tensor, or a list of those."""
        operands = [x if type(x) is int else self.constant(x) for x in inputs]
        results = [
            each if type(each) is int else self.tensor(each, name=f"{kind}_{len(self.tensors)}")
            for each in (to if isinstance(to, list) else [to])
        ]
        primitive = {"value": (kind, attributes)}
        self.nodes.append(
            {"name": f"node{len(self.nodes)}", "primitive": primitive, "inputs": operands, "outputs": results}
        )
        return results if isinstance(to, list) else results[0]

    def save(self, ferry):
        graph = {"inputs": self.inputs, "outputs": self.outputs, "nodes": self.nodes, "tensors": self.tensors}
        return ferry.save(SCHEMA.content("MetaGraph", graph | {"version": "MindSpore Lite 2.0.0"}, b"MSL2"), "ms")
