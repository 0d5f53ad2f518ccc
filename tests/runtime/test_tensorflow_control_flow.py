"""TF1 frames and switches, TF2 functions, and tensor lists, in every target."""

import numpy as np
import pytest

from harness import noise
from tensorflow_models import Graph, Shape

X, W = noise(4, 3), noise(3, 3)


def counted():
    g = Graph()
    return g, g.input("x", [4, 3]), g.input("n", [], np.int32)


def check(ferry, g, target, results, reference, counts=(0, 1, 3)):
    names = [g.Identity(result, name=f"y{i}") for i, result in enumerate(results)]
    inputs = [{"x": X, "n": np.array(n, np.int32)} for n in counts]
    expected = [dict(zip(names, reference(n), strict=True)) for n in counts]
    flags = ("--outputs", ",".join(names))
    return ferry.check(g.save(ferry), target, *flags, inputs=inputs, expected=expected)


@pytest.mark.may_be_refused_by("ncnn")
def test_nested_switches(ferry, target):
    g, x, n = counted()

    def inner(x, n):
        return [*g.cond(g.Greater(n, 2), [x], lambda x: [g.MatMul(x, W)], lambda x: [x]), g.Neg(x)]

    a, b = g.cond(g.Greater(n, 0), [x, n], inner, lambda x, n: [g.constant(X * 7, f"^{g.Identity(x)}"), x])
    check(ferry, g, target, [g.Add(a, b)], lambda n: [{0: X * 8, 1: X * 0, 3: X @ W - X}[n]])


def test_one_predicate_decides_two_conditionals_in_a_row(ferry):
    g, x, n = counted()
    predicate = g.Greater(n, 0)
    (first,) = g.cond(predicate, [x], lambda x: [g.Neg(x)], lambda x: [g.Abs(x)])
    (second,) = g.cond(predicate, [g.Exp(first)], lambda x: [g.Square(x)], lambda x: [x])
    check(ferry, g, "onnx", [second, f"{first}:1"], lambda n: [np.exp(-2 * X if n else abs(X)), np.int32(n > 0)])


def test_an_index_chooses_among_three_branches(ferry):
    g, x, n = counted()
    switch = g._SwitchN(g.RefIdentity(x), n, num_outs=3)
    y = g.Merge(g.Neg(switch), g.Square(f"{switch}:1"), g.Abs(f"{switch}:2"))
    check(ferry, g, "onnx", [y], lambda n: [[-X, X * X, abs(X)][n]], counts=(0, 1, 2))


def test_constant_predicate_leaves_one_branch(ferry):
    g, x, n = counted()
    (y,) = g.cond(g.PlaceholderWithDefault(False), [x], lambda x: [g.UnheardOf(x)], lambda x: [g.Neg(x)])
    assert "If" not in check(ferry, g, "onnx", [y, g.Neg(n)], lambda n: [-X, np.int32(-n)]).report["ops"]


def test_merge_without_a_predicate_is_refused(ferry):
    g, x, _ = counted()
    g.Merge(g.Neg(x), g.Abs(x))
    assert "which of its inputs is alive" in ferry.refuse(g.save(ferry), "onnx")


@pytest.mark.may_be_refused_by("ncnn")
def test_frames_with_a_switch_inside(ferry, target):
    g, x, n = counted()

    def step(j, x, i, w):
        return [g.Add(j, 1), *g.cond(g.Equal(j, 0), [x, w], lambda x, w: [g.MatMul(x, w)], lambda x, w: [g.Tanh(x)])]

    def outer(i, x, n, w):
        return [g.Add(i, 1), g.loop("inner", [0, x], [i, w], lambda j, x, i, w: g.LessEqual(j, i), step)[1]]

    def reference(n):
        x = X
        for j in (j for i in range(n) for j in range(i + 1)):
            x = np.tanh(x) if j else x @ W
        return [x]

    check(ferry, g, target, g.loop("outer", [0, x], [n, W], lambda i, x, n, w: g.Less(i, n), outer)[1:], reference)


def test_output_inside_a_loop_is_refused(ferry):
    g, x, n = counted()
    g.loop("f", [0, x], [n], lambda i, x, n: g.Less(i, n), lambda i, x, n: [g.Add(i, 1), g.Neg(x, name="inside")])
    assert "inside the loop" in ferry.refuse(g.save(ferry), "onnx", "--outputs", "inside")


@pytest.mark.may_be_refused_by("ncnn")
def test_if_and_case(ferry, target):
    g, x, n = counted()
    branches = [g.function(["a"], lambda f, a, op=op: [getattr(f, op)(a)]) for op in ("Neg", "Abs", "Tanh")]
    results = [g.If(n, x, then_branch=branches[0], else_branch=branches[2]), g.Case(n, x, branches=branches)]
    expected = {0: -X, 1: abs(X)}
    check(ferry, g, target, results, lambda n: [-X if n else np.tanh(X), expected.get(n, np.tanh(X))], (-1, 0, 1, 2, 5))


def counting_loop(g, n, values, body):
    """A While whose `body(graph, i, *values)` gives the next values. Gives the last ones."""
    names = ["i", "n", *(f"v{index}" for index in range(len(values)))]
    condition = g.function(names, lambda f, i, n, *_: [f.Less(i, n)])
    step = g.function(names, lambda f, i, n, *now: [f.Add(i, 1), n, *body(f, i, *now)])
    loop = g.While(0, n, *values, cond=condition, body=step)
    return [f"{loop}:{index + 2}" for index in range(len(values))]


@pytest.mark.may_be_refused_by("ncnn")
def test_while_with_lists(ferry, target):
    g, x, n = counted()

    def body(f, i, state, rows, states, weights):
        state = f.Tanh(f.Add(f.MatMul(state, weights), f.TensorListGetItem(rows, i, [-1])))
        return [state, rows, f.TensorListSetItem(states, i, state), weights]

    def reference(n):
        states = [X[:2]]
        for row in X[:n]:
            states.append(np.tanh(states[-1] @ W + row))
        return [states[-1], np.stack(states[1:] + [X[:2] * 0] * (4 - n))]

    lists = [g.TensorListFromTensor(x, [3]), g.TensorListReserve(-1, 4, element_dtype=np.float32)]
    state, _, states, _ = counting_loop(g, n, [X[:2], *lists, W], body)
    check(ferry, g, target, [state, g.TensorListStack(states, -1)], reference)


@pytest.mark.parametrize("to", ["onnx", "tflite"])
def test_list_that_grows_in_a_branch(ferry, to):
    g, x, n = counted()
    push = g.function(["kept", "row"], lambda f, kept, row: [f.TensorListPushBack(kept, row)])
    skip = g.function(["kept", "row"], lambda f, kept, row: [kept])

    def body(f, i, kept, x):
        return [f.If(f.NotEqual(i, 1), kept, f.Gather(x, i), then_branch=push, else_branch=skip), x]

    kept, _ = counting_loop(g, n, [g.EmptyTensorList(-1, -1, element_dtype=np.float32), x], body)
    check(ferry, g, to, [g.TensorListStack(kept, -1)], lambda n: [X[[i for i in range(n) if i != 1]]], (0, 2, 4))


def ragged_array(g, x, n, index_of):
    array = g.TensorArrayV3(0, dtype=np.float32, dynamic_size=True, element_shape=Shape([-1, 3]))

    def body(i, flow, n, x, handle):
        rows = g.StridedSlice(x, [0], g.Pack(g.Add(i, 1)), [1])
        return [g.Add(i, 1), g.TensorArrayWriteV3(handle, index_of(i, n), rows, flow)]

    flow = g.loop("f", [0, f"{array}:1"], [n, x, array], lambda i, flow, n, *_: g.Less(i, n), body)[1]
    return g.TensorArrayConcatV3(array, flow, name="joined")


@pytest.mark.parametrize("to", ["onnx", "tflite"])
def test_array_of_unequal_parts_is_joined(ferry, to):
    g, x, n = counted()
    joined = ragged_array(g, x, n, lambda i, n: i)
    check(ferry, g, to, [joined], lambda n: [np.concatenate([X[: i + 1] for i in range(n)])], (1, 3))


def test_unequal_parts_out_of_order_are_refused(ferry):
    g, x, n = counted()
    joined = ragged_array(g, x, n, lambda i, n: g.Sub(g.Sub(n, 1), i))
    assert "may differ" in ferry.refuse(g.save(ferry), "onnx", "--outputs", joined)


def test_joining_keeps_the_elements_that_were_never_written(ferry):
    g, x, n = counted()
    empty = g.TensorListReserve([4, 3], 3, element_dtype=np.float32)
    filled, _ = counting_loop(g, n, [empty, x], lambda f, i, items, x: [f.TensorListSetItem(items, i, x), x])
    joined = g.TensorListConcatV2(filled, [4, 3], np.zeros(0, np.int64))
    check(ferry, g, "onnx", [joined], lambda n: [np.concatenate([X] * n + [X * 0] * (3 - n))])


def test_variable_written_in_a_loop_and_a_branch(ferry):
    g, x, n = counted()
    total = g.Assign(g.TemporaryVariable(dtype=np.float32, shape=Shape([4, 3])), x)

    def write(f, variable):
        f.AssignAdd(variable, variable, name="write")
        return []

    double = g.function(["v"], write, effects=["write"])
    keep = g.function(["v"], lambda f, v: [])
    (last,) = counting_loop(g, n, [total], lambda f, i, v: [f.AssignSub(v, np.ones_like(X))])
    done = g.If(g.Equal(n, 1), last, then_branch=double, else_branch=keep)
    result = g.DestroyTemporaryVariable(last, f"^{done}")
    check(ferry, g, "onnx", [result], lambda n: [(X - n) * (2 if n == 1 else 1)])
