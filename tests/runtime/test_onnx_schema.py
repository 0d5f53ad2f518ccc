"""Our onnx.proto against the descriptors of the `onnx` package."""

import re
from pathlib import Path

import onnx
from google.protobuf.descriptor import FieldDescriptor

SCHEMA = re.sub(r"//.*", "", (Path(__file__).parents[2] / "src/formats/onnx/onnx.proto").read_text())
STATEMENT = re.compile(
    r"(?:message|enum) (?P<opens>\w+) \{|(?P<closes>\})"
    r"|(?P<label>optional|repeated) (?P<type>\w+) (?P<field>\w+) = (?P<number>\d+)(?P<packed> \[packed = true\])?;"
    r"|(?P<constant>[A-Z_]+) = (?P<value>\d+);"
)


def type_of(field):
    named = field.message_type or field.enum_type
    scalars = {getattr(FieldDescriptor, name): name[5:].lower() for name in dir(FieldDescriptor) if name[:5] == "TYPE_"}
    return named.name if named else scalars[field.type]


def test_every_field_agrees():
    scopes, checked = [], 0
    for statement in STATEMENT.finditer(SCHEMA):
        if name := statement["opens"]:
            inner = scopes and {**scopes[-1].nested_types_by_name, **scopes[-1].enum_types_by_name}
            scopes.append(inner[name] if scopes else getattr(onnx, name).DESCRIPTOR)
        elif statement["closes"]:
            scopes.pop()
        elif statement["constant"]:
            assert scopes[-1].values_by_name[statement["constant"]].number == int(statement["value"])
            checked += 1
        else:
            field = scopes[-1].fields_by_name[statement["field"]]
            ours = (
                int(statement["number"]),
                statement["type"],
                statement["label"] == "repeated",
                bool(statement["packed"]),
            )
            assert ours == (field.number, type_of(field), field.is_repeated, field.GetOptions().packed), field.full_name
            checked += 1
    assert checked == len(re.findall(r"= \d+", SCHEMA))
