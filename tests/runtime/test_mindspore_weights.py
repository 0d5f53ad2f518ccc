"""The codes in which converter_lite compresses weights. Its runtime cannot load most such models, so we encode."""

import struct

import numpy as np
import pytest

from harness import noise
from mindspore_models import MindSporeModel

SCALE = 0.25
WEIGHTS = np.int8([[0, 3, -8, 0, 0, 7, 0, 3], [0, 0, 0, -1, 3, 0, 0, 0], [3, 0, 0, 0, 0, 0, -8, 0]])
VALUES = WEIGHTS.ravel().tolist()
BITS = 4


def bits_of(number, count):
    """Highest first."""
    return [number >> shift & 1 for shift in reversed(range(count))]


def joined(fields):
    return np.packbits([bit for number, count in fields for bit in bits_of(number, count)]).tobytes()


def palette_of(values):
    """The values that occur, the fields that list them, and the width of an index."""
    palette = sorted(set(values))
    fields = [(len(palette), BITS), *((value + 2 ** (BITS - 1), BITS) for value in palette)]
    return palette, fields, (len(palette) - 1).bit_length()


def bit_packed():
    bits = [bit for value in VALUES for bit in reversed(bits_of(value + 2 ** (BITS - 1), BITS))]
    return np.packbits(bits, bitorder="little").tobytes(), {"compression": "BitPacked"}


def indexed():
    palette, header, width = palette_of(VALUES)
    return joined([*header, *((palette.index(value), width) for value in VALUES)]), {"compression": "Indexed"}


def sparse():
    positions, gap_bits = np.flatnonzero(VALUES), 3
    values = [VALUES[position] for position in positions]
    palette, header, width = palette_of(values)
    gaps = [(int(step) - 1, gap_bits) for step in np.diff(positions, prepend=-1)]
    indices = [(palette.index(value), width) for value in values]
    return joined([(gap_bits, 8), (len(values), 32), *header, *indices, *gaps]), {"compression": "Sparse"}


def huffman():
    codes = {0: "0", 3: "10", -8: "110", 7: "1110", -1: "1111"}
    header = f"{' '.join(map(str, codes))} #{' '.join(codes.values())} #".encode()
    return header + np.packbits([int(bit) for value in VALUES for bit in codes[value]]).tobytes(), {"huffman": True}


def entropy_coded(stored_values):
    """Finite state entropy: the first element is encoded first, onto a stack of bits, and so is decoded last."""
    table_bits, size, frequencies = 5, 32, {0: 18, 3: 6, -8: 4, 7: 2, -1: 2}
    symbols, position = [None] * size, 0
    for symbol, frequency in frequencies.items():
        for _ in range(frequency):
            symbols[position] = symbol
            position = (position + size // 2 + size // 8 + 3) % size
    states = {symbol: [state for state in range(size) if symbols[state] == symbol] for symbol in frequencies}

    stack, state = [], states[VALUES[0]][0]
    for value in VALUES[1:]:
        count = 0
        while (state + size) >> count >= 2 * frequencies[value]:
            count += 1
        stack += bits_of(state + size, count)
        state = states[value][((state + size) >> count) - frequencies[value]]
    stack += bits_of(state, table_bits)

    used = len(stack) % 64
    words = np.packbits(stack + [0] * (64 - used)).view(">u8").astype("<u8")
    content = struct.pack("<HHI", len(frequencies), table_bits, len(words))
    for column in (np.uint32(list(frequencies.values())), stored_values(list(frequencies))):
        content += column.tobytes() + bytes(-column.nbytes % 8)
    return content + words.tobytes() + bytes([used])


def entropy_of_integers():
    return entropy_coded(np.int32), {"compression": "EntropyIntegers"}


def entropy_of_floats():
    return entropy_coded(lambda values: np.float32(values) * np.float32(SCALE)), {"compression": "Entropy"}


def clustered():
    centres = np.arange(-128, 128) * SCALE
    return (-WEIGHTS - 1).tobytes(), {"clusters": centres[::-1], "quantization": [{"bits": 8}]}


def check(ferry, data, fields, expected):
    m, x = MindSporeModel(), noise(2, 8)
    fields = {"quantization": [{"scale": SCALE, "bits": BITS}], "data": np.frombuffer(data, "uint8")} | fields
    y = m.op("FullConnection", [m.input("x", [2, 8]), m.constant(WEIGHTS, **fields)])
    m.output(y)
    ferry.check(m.save(ferry), "onnx", inputs={"x": x}, expected={m.tensors[y]["name"]: np.float32(x @ expected.T)})


@pytest.mark.parametrize(
    "code", [bit_packed, indexed, sparse, huffman, entropy_of_integers, entropy_of_floats, clustered]
)
def test_code(ferry, code):
    check(ferry, *code(), WEIGHTS * SCALE)


def test_corrections_of_each_channel(ferry):
    rows = [(0.5, 1, 1.5, 0.1), (0.25, -2, 0.5, 0), (1, 0, 1, -0.3)]
    keys = ("scale", "zero_point", "variance_correction", "mean_correction")
    scale, zero, variance, mean = np.array(rows).T[..., None]
    fields = {"quantization": [dict(zip(keys, row, strict=True)) for row in rows]}
    check(ferry, WEIGHTS.tobytes(), fields, (WEIGHTS - zero) * scale * variance + mean)
