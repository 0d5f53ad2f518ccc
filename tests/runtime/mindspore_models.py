"""Builds .ms files from our schema, since MindSpore Lite publishes no bindings. Its runtime then proves the schema too.

model = MindSporeModel()
model.output(model.op("AddFusion", [model.input("x", [4]), noise(4)], activation="Relu"))
"""

import re
from pathlib import Path

import flatbuffers
import numpy as np

SCHEMA = re.sub(r"//.*", "", (Path(__file__).parents[2] / "src/formats/mindspore/mindspore.fbs").read_text())
TABLES = {
    name: re.findall(r"(\w+): ([\w\[\]]+)", body) for name, body in re.findall(r"table (\w+) \{(.*?)\}", SCHEMA, re.S)
}
TABLES["Primitive"] = [("kind", "ubyte"), ("value", "offset")]
PRIMITIVES = dict(re.findall(r"(\w+):(\w+)", re.search(r"union Kind \{(.*?)\}", SCHEMA, re.S)[1]))
ENUMS = {
    name: (base, re.findall(r"[A-Za-z]\w*", body))
    for name, base, body in re.findall(r"enum (\w+) : (\w+) \{(.*?)\}", SCHEMA, re.S)
}
SCALARS = {"bool": "Bool", "byte": "Int8", "ubyte": "Uint8", "int": "Int32", "uint": "Uint32", "long": "Int64"}
SCALARS |= {"float": "Float32", "double": "Float64"}
DATA_TYPES = {"bool": 30, "int8": 32, "int16": 33, "int32": 34, "float32": 43}
LIST = 17


def pack(builder, kind, value):
    """Gives the offset of a string, a vector or a table."""
    if kind == "string":
        return builder.CreateString(value)
    if kind == "offset":
        return pack(builder, *value)
    if kind in TABLES:
        return pack_table(builder, kind, value)
    item = kind.strip("[]")
    if item in SCALARS:
        return builder.CreateNumpyVector(np.asarray(value, SCALARS[item].lower()))
    offsets = [pack(builder, item, each) for each in value]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def pack_table(builder, table, fields):
    """The field `surplus` is an integer in the slot after the schema's last."""
    slots = []
    layout = [*TABLES[table], ("surplus", "int")]
    assert fields.keys() <= dict(layout).keys(), f"{table} lacks one of {list(fields)}"
    for slot, (name, kind) in enumerate(layout):
        if (value := fields.get(name)) is None:
            continue
        if kind in ENUMS:
            kind, value = ENUMS[kind][0], ENUMS[kind][1].index(value)
        is_scalar = kind in SCALARS
        slots.append(
            (slot, SCALARS[kind], value) if is_scalar else (slot, "UOffsetTRelative", pack(builder, kind, value))
        )
    builder.StartObject(len(layout))
    for slot, kind, value in slots:
        getattr(builder, f"Prepend{kind}Slot")(slot, value, None)
    return builder.EndObject()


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
        primitive = {"kind": list(PRIMITIVES).index(kind) + 1, "value": (PRIMITIVES[kind], attributes)}
        self.nodes.append(
            {"name": f"node{len(self.nodes)}", "primitive": primitive, "inputs": operands, "outputs": results}
        )
        return results if isinstance(to, list) else results[0]

    def save(self, ferry):
        builder = flatbuffers.Builder()
        graph = {"inputs": self.inputs, "outputs": self.outputs, "nodes": self.nodes, "tensors": self.tensors}
        builder.Finish(pack_table(builder, "MetaGraph", graph | {"version": "MindSpore Lite 2.0.0"}), b"MSL2")
        return ferry.save(bytes(builder.Output()), "ms")
