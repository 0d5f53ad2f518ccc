"""Our schema against the descriptors that TensorBoard publishes. It lacks the outermost and the checkpoint messages."""

import re
from pathlib import Path

from tensorboard.compat.proto import meta_graph_pb2, types_pb2

SCHEMA = re.sub(r"//.*", "", (Path(__file__).parents[2] / "src/formats/tensorflow/tensorflow.proto").read_text())
SCALARS = {
    "double": 1,
    "float": 2,
    "int64": 3,
    "uint64": 4,
    "int32": 5,
    "bool": 8,
    "string": 9,
    "bytes": 12,
    "uint32": 13,
}


def declared_fields():
    messages, scopes = {}, []
    pattern = r"(?:message|enum) (\w+) \{|(optional|repeated) (\w+) (\w+) = (\d+)|\}"
    for name, label, *rest in re.findall(pattern, SCHEMA):
        if name:
            scopes.append(messages.setdefault(name, []))
        elif label:
            scopes[-1].append((label, *rest))
        else:
            scopes.pop()
    return messages


def test_fields_agree():
    messages, checked = declared_fields(), set()
    pending = [("MetaGraphDef", meta_graph_pb2.MetaGraphDef.DESCRIPTOR)]
    for message, published in pending:
        for label, kind, name, number in messages[message]:
            field = published.fields_by_name[name]
            assert (field.number, field.is_repeated) == (int(number), label == "repeated"), field.full_name
            if kind in SCALARS:
                assert field.type == SCALARS[kind], field.full_name
            elif kind == "DataType":
                assert field.enum_type.name == kind, field.full_name
            elif field.full_name not in checked:
                pending.append((kind, field.message_type))
            checked.add(field.full_name)
    unchecked = set(messages) - {message for message, _ in pending} - {"DataType"}
    assert unchecked == {
        *("SavedModel", "BundleHeaderProto", "BundleEntryProto", "DotDimensionNumbers"),
        *("WebModel", "Quantization", "Weight", "Group", "Metadata"),
    }


def test_data_types_agree():
    ours = {name: int(number) for name, number in re.findall(r"(DT_\w+) = (\d+)", SCHEMA)}
    assert len(ours) > 20
    assert ours == {name: types_pb2.DataType.Value(name) for name in ours}
