"""The loops in which Keras saves an LSTM or a GRU become those layers, and their near misses stay loops."""

import numpy as np
import pytest

from harness import noise
from tensorflow_models import Graph

SIZE = 8


class NumPy:
    """The ops of a cell, on arrays."""

    MatMul, Add, Sub, Mul, Tanh = np.matmul, np.add, np.subtract, np.multiply, np.tanh

    @staticmethod
    def Sigmoid(x):
        return 1 / (1 + np.exp(-x))


def gates_of(f, x, count):
    if f is NumPy:
        return np.split(x, count, axis=1)
    split = f.Split(1, x, num_split=count)
    return [f"{split}:{index}" for index in range(count)]


def projected(f, x, inputs, count, seed):
    return f.Add(f.MatMul(x, noise(inputs, count * SIZE, seed=seed)), noise(count * SIZE, seed=seed))


def lstm(f, x, hidden, cell, squash="Tanh"):
    i, forget, g, o = gates_of(f, f.Add(projected(f, x, 3, 4, "x"), projected(f, hidden, SIZE, 4, "h")), 4)
    cell = f.Add(f.Mul(f.Sigmoid(forget), cell), f.Mul(f.Sigmoid(i), getattr(f, squash)(g)))
    return [f.Mul(f.Sigmoid(o), f.Tanh(cell)), cell]


def gru(f, x, hidden):
    xz, xr, xh = gates_of(f, projected(f, x, 3, 3, "x"), 3)
    hz, hr, hh = gates_of(f, projected(f, hidden, SIZE, 3, "h"), 3)
    z = f.Sigmoid(f.Add(xz, hz))
    candidate = f.Tanh(f.Add(xh, f.Mul(f.Sigmoid(f.Add(xr, hr)), hh)))
    return [f.Add(f.Mul(z, hidden), f.Mul(f.Sub(1.0, z), candidate))]


def check(ferry, target, cell, states, *, first=0, last=5):
    """Runs the cell over the rows from `first` to `last` of five. Gives the written ops."""
    g = Graph()
    rows = g.TensorListFromTensor(g.input("x", [5, 2, 3]), [2, 3])
    names = ["i", "rows", "all", *(f"state{index}" for index in range(len(states)))]

    def step(f, i, rows, collected, *now):
        after = cell(f, f.TensorListGetItem(rows, i, [2, 3]), *now)
        return [f.Add(i, 1), rows, f.TensorListSetItem(collected, i, after[0]), *after]

    condition = g.function(names, lambda f, i, *_: [f.Less(i, last)])
    empty = g.TensorListReserve([2, SIZE], 5, element_dtype=np.float32)
    loop = g.While(first, rows, empty, *states, cond=condition, body=g.function(names, step))
    results = [g.TensorListStack(f"{loop}:2", [2, SIZE]), *(f"{loop}:{3 + index}" for index in range(len(states)))]
    outputs = [g.Identity(result, name=f"y{index}") for index, result in enumerate(results)]

    x, collected = noise(5, 2, 3), np.zeros((5, 2, SIZE), np.float32)
    for index in range(first, last):
        states = cell(NumPy, x[index], *states)
        collected[index] = states[0]
    expected = dict(zip(outputs, [collected, *states], strict=True))
    flags = ("--outputs", ",".join(outputs))
    return ferry.check(g.save(ferry), target, *flags, inputs={"x": x}, expected=expected).report["ops"]


STATES = [noise(2, SIZE, seed="hidden"), noise(2, SIZE, seed="cell")]


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(("cell", "count"), [(lstm, 2), (gru, 1)])
def test_the_loop_becomes_a_layer(ferry, target, cell, count, start):
    ops = check(ferry, target, cell, [state * start for state in STATES[:count]])
    assert not {"Loop", "WHILE", "Switch"} & set(ops)
    assert target != "onnx" or cell.__name__.upper() in ops


def test_near_misses_stay_loops(ferry):
    assert "Loop" in check(ferry, "onnx", lstm, STATES, first=1)
    assert "Loop" in check(ferry, "onnx", lstm, STATES, last=4)
    assert "Loop" in check(ferry, "onnx", lambda *values: lstm(*values, squash="Sigmoid"), STATES)
    assert "Loop" in check(ferry, "onnx", lambda f, x, hidden, cell: lstm(f, x, cell, cell), STATES)
