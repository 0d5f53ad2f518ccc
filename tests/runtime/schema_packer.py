"""Builds flatbuffers from one of our schemas, for formats that publish no bindings. Their runtimes prove it too."""

import re
from pathlib import Path

import flatbuffers
import numpy as np

SCALARS = {"bool": "Bool", "byte": "Int8", "ubyte": "Uint8", "ushort": "Uint16", "int": "Int32", "uint": "Uint32"}
SCALARS |= {"long": "Int64", "float": "Float32", "double": "Float64"}


def numbered(body, first):
    """The members of an enum or a union by name, each with its number and any table."""
    members, number = {}, first
    for name, table, given in re.findall(r"([A-Za-z]\w*)(?::(\w+))?(?: = (\d+))?", body):
        number = int(given or number)
        members[name] = number, table
        number += 1
    return members


class Schema:
    """A table is a dict of its fields. An enum is a member's name, and a union is that name with its fields."""

    def __init__(self, path):
        text = re.sub(r"//.*", "", (Path(__file__).parents[2] / "src/formats" / path).read_text())
        enums, unions = (
            re.findall(r"enum (\w+) : (\w+) \{(.*?)\}", text, re.S),
            re.findall(r"union (\w+) \{(.*?)\}", text, re.S),
        )
        self.enums = {name: (base, numbered(body, 0)) for name, base, body in enums}
        self.unions = {name: numbered(body, 1) for name, body in unions}
        tables = re.findall(r"table (\w+) \{(.*?)\}", text, re.S)
        self.tables = {name: re.findall(r"(\w+): ([\w\[\]]+)", body) for name, body in tables}

    def content(self, root, fields, identifier=None):
        builder = flatbuffers.Builder()
        builder.Finish(self.pack(builder, root, fields), identifier)
        return bytes(builder.Output())

    def pack(self, builder, kind, value):
        """Gives the offset of a string, a vector or a table."""
        if kind == "string":
            return builder.CreateString(value)
        if kind in self.tables:
            return self.pack_table(builder, kind, value)
        item = kind.strip("[]")
        if item in SCALARS:
            return builder.CreateNumpyVector(np.asarray(value, SCALARS[item].lower()).ravel())
        offsets = [self.pack(builder, item, each) for each in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def slots(self, table, fields):
        """The type and value of each. The field `surplus` is an integer in the slot after the schema's last."""
        layout = [*self.tables[table], ("surplus", "int")]
        assert fields.keys() <= dict(layout).keys(), f"{table} lacks one of {list(fields)}"
        for name, kind in layout:
            value = fields.get(name)
            if kind in self.unions:
                number, member = self.unions[kind][value[0]] if value else (None, None)
                yield from (("ubyte", number), (member, value and value[1]))
            elif kind in self.enums:
                base, members = self.enums[kind]
                yield base, members[value][0] if isinstance(value, str) else value
            else:
                yield kind, value

    def pack_table(self, builder, table, fields):
        slots = list(self.slots(table, fields))
        given = [
            (slot, SCALARS[kind], value)
            if kind in SCALARS
            else (slot, "UOffsetTRelative", self.pack(builder, kind, value))
            for slot, (kind, value) in enumerate(slots)
            if value is not None
        ]
        builder.StartObject(len(slots))
        for slot, kind, value in given:
            getattr(builder, f"Prepend{kind}Slot")(slot, value, None)
        return builder.EndObject()
