"""Our schema agrees with the bindings that the makers of TFLite and Circle publish."""

import re
from pathlib import Path

import pytest

from tflite_models import circle_schema, tflite_schema

SCHEMA = re.sub(r"//.*", "", (Path(__file__).parents[2] / "src/formats/tflite/tflite.fbs").read_text())
TABLES = dict(re.findall(r"table (\w+) \{(.*?)\}", SCHEMA, re.S))
ENUMS = {name: (base, body) for name, base, body in re.findall(r"enum (\w+) : (\w+) \{(.*?)\}", SCHEMA, re.S)}
UNIONS = dict(re.findall(r"union (\w+) \{(.*?)\}", SCHEMA, re.S))
SCALARS = {
    "bool": "Bool",
    "byte": "Int8",
    "ubyte": "Uint8",
    "int": "Int32",
    "uint": "Uint32",
    "long": "Int64",
    "ulong": "Uint64",
    "float": "Float32",
}
CIRCLE_ONLY = {"InstanceNormOptions", "GRUOptions", "RmsNormOptions", "RoPEOptions"}
TFLITE_ONLY = {"block_shape"}
CIRCLE_NAMES = {"adj_x": "adjoint_lhs", "adj_y": "adjoint_rhs", "external_buffer": "compression_type"}
BINDINGS = pytest.mark.parametrize("bindings", [tflite_schema, circle_schema], ids=["tflite", "circle"])


class Recorder:
    """Stands in for a builder, and gives back what a generated `Add` function asks of it."""

    def __getattr__(self, method):
        def record(slot, _, default):
            self.field = (slot, method.removeprefix("Prepend").removesuffix("Slot"), default)

        return record


def their_field(bindings, table, field):
    if bindings is circle_schema:
        field = CIRCLE_NAMES.get(field, field)
    recorder = Recorder()
    getattr(bindings, f"{table}Add{field.title().replace('_', '')}")(recorder, 0)
    return recorder.field


def our_fields(body):
    slot = 0
    for name, kind, default, deprecated in re.findall(r"(\w+): (\S+?)(?: = (\w+))?( \(deprecated\))?;", body):
        if kind in UNIONS:
            yield f"{name}_type", (slot, "Uint8", 0)
            slot += 1
        if not deprecated:
            scalar = SCALARS.get(ENUMS.get(kind, [kind])[0], "UOffsetTRelative")
            yield name, (slot, scalar, 1 if default == "true" else int(default or 0))
        slot += 1


def members(body, first):
    value = first - 1
    for name, given in re.findall(r"(\w+)(?: = (-?\d+))?", body):
        value = int(given) if given else value + 1
        yield name, value


@BINDINGS
def test_tables(bindings):
    tables = TABLES.keys() - (CIRCLE_ONLY if bindings is tflite_schema else set())
    assert len(tables) > 60
    for table in tables:
        for name, ours in our_fields(TABLES[table]):
            if bindings is circle_schema and name in TFLITE_ONLY:
                continue
            theirs = their_field(bindings, table, name)
            if name == "external_buffer":  # we only ask whether its first byte is zero
                assert ours[0] == theirs[0]
            else:
                assert ours == theirs, f"{table}.{name}"


@BINDINGS
def test_enums_and_unions(bindings):
    choices = [(name, members(body, 0)) for name, (_, body) in ENUMS.items()]
    choices += [(name, members(body, 1)) for name, body in UNIONS.items()]
    for name, ours in choices:
        theirs = getattr(bindings, "ActivationFunctionType" if name == "Activation" else name)
        for member, value in ours:
            is_circles = value < 0 or member in CIRCLE_ONLY
            is_tflites = name == "TensorType" and member in ("INT2", "UINT4")
            if not (is_circles if bindings is tflite_schema else is_tflites):
                assert getattr(theirs, member) == value, f"{name}.{member}"
