"""Writes GraphDefs, SavedModels and TF.js models without TensorFlow, from the messages that TensorBoard publishes."""

import json
import struct
from dataclasses import dataclass

import numpy as np
from google.protobuf import json_format, text_format
from tensorboard.compat.proto import attr_value_pb2, function_pb2, graph_pb2, meta_graph_pb2, types_pb2

DATA_TYPES = {
    "float16": types_pb2.DT_HALF,
    "float32": types_pb2.DT_FLOAT,
    "complex64": types_pb2.DT_COMPLEX64,
    "uint8": types_pb2.DT_UINT8,
    "int32": types_pb2.DT_INT32,
    "int64": types_pb2.DT_INT64,
    "bool": types_pb2.DT_BOOL,
}


@dataclass
class Shape:
    sizes: list | None  # None is an unknown rank

    def fill(self, message):
        message.SetInParent()
        message.unknown_rank = self.sizes is None
        for size in self.sizes or []:
            message.dim.add(size=size)


def as_array(value):
    """Python numbers become 32-bit."""
    array = np.asarray(value)
    narrow = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
    return array if isinstance(value, np.ndarray) or not narrow else array.astype(narrow)


def fill_attribute(message, value):
    if isinstance(value, attr_value_pb2.AttrValue):
        message.CopyFrom(value)
    elif isinstance(value, Shape):
        value.fill(message.shape)
    elif isinstance(value, Graph):
        message.func.name = value.name
    elif isinstance(value, type | np.dtype):
        message.type = DATA_TYPES[np.dtype(value).name]
    elif isinstance(value, np.ndarray):
        Shape(list(value.shape)).fill(message.tensor.tensor_shape)
        message.tensor.dtype = DATA_TYPES.get(value.dtype.name, types_pb2.DT_STRING)
        if value.dtype.kind == "U":
            message.tensor.string_val.extend(item.encode() for item in value.flat)
        else:
            message.tensor.tensor_content = value.tobytes()
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, Graph):
                message.list.func.add(name=item.name)
            elif isinstance(item, str):
                message.list.s.append(item.encode())
            else:
                (message.list.f if isinstance(item, float) else message.list.i).append(item)
    elif isinstance(value, str):
        message.s = value.encode()
    else:
        setattr(message, {bool: "b", int: "i", float: "f"}[type(value)], value)


class Graph:
    """`g.Add(x, 1.0, name="y")` adds a node and gives its name. An operand that is not a name becomes a constant."""

    def __init__(self, name="", library=None):
        self.name, self.message = name, graph_pb2.GraphDef()
        self.library = self.message.library if library is None else library

    def __getattr__(self, op):
        def add(*operands, name=None, **attributes):
            inputs = [item if isinstance(item, str) else self.constant(item) for item in operands]
            node = self.message.node.add(name=name or f"{op}_{len(self.message.node)}", op=op, input=inputs)
            for key, value in attributes.items():
                fill_attribute(node.attr[key], value)
            return node.name

        return add

    def constant(self, value, *controls):
        return self.Const(*controls, value=as_array(value))

    def input(self, name, shape, dtype=np.float32):
        return self.Placeholder(name=name, dtype=dtype, shape=Shape(shape))

    def function(self, parameters, body, effects=()):
        """`body(graph, *parameters)` gives the results. `effects` names nodes that run although no result uses them."""
        inner = Graph(library=self.library)
        results = body(inner, *parameters)
        inner.name = f"function_{len(self.library.function)}"
        function = function_pb2.FunctionDef(node_def=inner.message.node, control_ret={name: name for name in effects})
        function.signature.name = inner.name
        for name in parameters:
            function.signature.input_arg.add(name=name)
        for index, result in enumerate(results):
            function.ret[function.signature.output_arg.add(name=f"result_{index}").name] = result
        self.library.function.append(function)
        return inner

    def cond(self, predicate, values, if_true, if_false):
        """A TF1 conditional. Each branch takes the values and gives a list."""
        switches = [self.Switch(value, predicate) for value in values]
        results = zip(if_false(*switches), if_true(*(f"{switch}:1" for switch in switches)), strict=True)
        return [self.Merge(*pair) for pair in results]

    def loop(self, frame, initial, invariants, condition, body):
        """A TF1 loop. The callbacks take the variables and then the invariants."""
        fixed = [self.Enter(value, frame_name=frame, is_constant=True) for value in invariants]
        now = [self.Merge(self.Enter(value, frame_name=frame), f"{frame}/next{i}") for i, value in enumerate(initial)]
        proceeds = self.LoopCond(condition(*now, *fixed))
        switches = [self.Switch(value, proceeds) for value in now]
        for i, value in enumerate(body(*(self.Identity(f"{switch}:1") for switch in switches), *fixed)):
            self.NextIteration(value, name=f"{frame}/next{i}")
        return [self.Exit(switch) for switch in switches]

    def save(self, ferry, text=False):
        if text:
            return ferry.save(text_format.MessageToString(self.message).encode(), "pbtxt")
        return ferry.save(self.message.SerializeToString(), "pb")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def table_block(entries):
    content, previous = b"", b""
    for key, value in entries:
        shared = next((i for i, (a, b) in enumerate(zip(key, previous, strict=False)) if a != b), len(previous))
        content += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value
        previous = key
    return content + struct.pack("<II", 0, 1)


def write_checkpoint(folder, arrays):
    """Each array gets a shard to itself."""
    folder.mkdir()
    entries = [(b"", field(1, len(arrays)))]
    for shard, (key, array) in enumerate(sorted(arrays.items())):
        (folder / f"variables.data-{shard:05}-of-{len(arrays):05}").write_bytes(b"pad" + array.tobytes())
        shape = b"".join(field(2, field(1, size)) for size in array.shape)
        place = field(3, shard) + field(4, 3) + field(5, array.nbytes)
        entries.append((key.encode(), field(1, DATA_TYPES[array.dtype.name]) + field(2, shape) + place))
    table, handles = b"", []
    for part in filter(None, [entries[:3], entries[3:]]):
        handles.append((part[-1][0], varint(len(table)) + varint(len(table_block(part)))))
        table += table_block(part) + bytes(5)
    footer = (bytes(2) + varint(len(table)) + varint(len(table_block(handles)))).ljust(40, b"\0")
    magic = struct.pack("<Q", 0xDB4775248B80FB57)
    (folder / "variables.index").write_bytes(table + table_block(handles) + bytes(5) + footer + magic)


def saved_model(ferry, graph, signatures, variables, restores=True, objects=""):
    """`signatures` maps keys to (inputs, outputs), and `variables` maps the keys of a checkpoint to (node, value)."""
    meta = meta_graph_pb2.MetaGraphDef()
    text_format.Parse(objects, meta.object_graph_def)
    meta.meta_info_def.tags.append("serve")
    if restores and variables:
        read = graph.RestoreV2(np.array("prefix"), np.array(list(variables)), np.array([""] * len(variables)))
        writes = [graph.AssignVariableOp(node, f"{read}:{i}") for i, (node, _) in enumerate(variables.values())]
        meta.saver_def.restore_op_name = graph.NoOp(*(f"^{write}" for write in writes))
    meta.graph_def.CopyFrom(graph.message)
    for key, (inputs, outputs) in signatures.items():
        for ends, tensors in ((meta.signature_def[key].inputs, inputs), (meta.signature_def[key].outputs, outputs)):
            for name, tensor in tensors.items():
                ends[name].name = tensor if ":" in tensor else f"{tensor}:0"
    folder = ferry.folder / f"saved{next(ferry.numbers)}"
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(field(1, 1) + field(2, meta.SerializeToString()))
    if variables:
        write_checkpoint(folder / "variables", {key: value for key, (_, value) in variables.items()})
    return folder


def web_model(ferry, graph, weights, shard_size=50, **more):
    """`weights` lists (manifest entry, bytes)."""
    folder = ferry.folder / f"web{next(ferry.numbers)}"
    folder.mkdir()
    content = b"".join(data for _, data in weights)
    paths = [f"shard{start}.bin" for start in range(0, len(content), shard_size)]
    for index, path in enumerate(paths):
        (folder / path).write_bytes(content[index * shard_size :][:shard_size])
    model = {
        "format": "graph-model",
        "modelTopology": json_format.MessageToDict(graph.message),
        "weightsManifest": [{"paths": paths, "weights": [entry for entry, _ in weights]}],
    }
    (folder / "model.json").write_text(json.dumps(model | more, indent=1))
    return folder / "model.json"
