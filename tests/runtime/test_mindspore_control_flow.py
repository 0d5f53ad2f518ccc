"""Branches and loops as tail calls between subgraphs, written and read back."""

import numpy as np
import pytest

from harness import noise, onnx_model

COUNTED = """(float[2,3] x, int64 n) => (float[2,3] y) {
    y = Loop(n, go, x) <body = b(int64 i, bool c, float[2,3] v) => (bool d, float[2,3] w) {
        d = Identity(c)
        w = Sin(v)
    }>
}"""

CAPTURES = """(float[2,3] x, int64 n) => (float[2,3] y, float[2,3] before) {
    before = Abs(x)
    a, z = Loop(n, go, x, x)
    <body = b(int64 i, bool c, float[2,3] u, float[2,3] v) => (bool d, float[2,3] w, float[2,3] s) {
        d = Identity(c)
        w = Add(v, x)
        s = Identity(u)
    }>
    t = Mul(a, z)
    y = Sub(t, x)
}"""

SCAN = """(float[2,3] x, int64 n) => (float[2,3] y, float[t,2,3] all) {
    y, all = Loop(n, go, x) <body = b(int64 i, bool c, float[2,3] v) => (bool d, float[2,3] w, float[2,3] s) {
        d = Identity(c)
        w = Sin(v)
        s = Neg(w)
    }>
}"""

GROWING = """(float[2,3] x, int64 n) => (float[t,3] y) {
    y = Loop(n, go, x) <body = b(int64 i, bool c, float[k,3] v) => (bool d, float[m,3] w) {
        d = Identity(c)
        s = Sin(v)
        w = Concat<axis = 0>(s, x)
    }>
}"""

NESTED = """(float[2,3] x, int64 n) => (float[2,3] y) {
    y = Loop(n, go, x) <body = b(int64 i, bool c, float[2,3] v) => (bool d, float[2,3] w) {
        d = Identity(c)
        odd = Greater(i, one)
        w = If(odd) <
            then_branch = p() => (float[2,3] r) {
                r = Loop(i, go, v) <body = inner(int64 j, bool e, float[2,3] u) => (bool f, float[2,3] q) {
                    f = Identity(e)
                    q = Add(u, x)
                }>
            },
            else_branch = o() => (float[2,3] s) { s = Neg(v) }>
    }>
}"""

BRANCHES = """(float[2,3] x, int64 n) => (float[2,3] y, float[2,3] z) {
    c = Greater(n, one)
    z = If(c) <then_branch = p() => (float[2,3] r) { r = Identity(k) },
        else_branch = o() => (float[2,3] s) { s = Neg(x) }>
    d = Not(c)
    y = If(d) <then_branch = q() => (float[2,3] t) { t = Add(z, k) },
        else_branch = m() => (float[2,3] u) { u = Identity(x) }>
}"""

IN_TURN = """(float[2,3] x, int64 n) => (float[2,3] y, float[2,3] z) {
    y = Loop(n, go, k) <body = a(int64 i, bool c, float[2,3] v) => (bool d, float[2,3] w) {
        d = Identity(c)
        w = Add(v, x)
    }>
    z = Loop(n, go, k) <body = b(int64 j, bool e, float[2,3] u) => (bool f, float[2,3] s) {
        f = Identity(e)
        s = MatMul(u, square)
    }>
}"""

GRAPHS = {
    "counted": COUNTED,
    "captures": CAPTURES,
    "scan": SCAN,
    "growing": GROWING,
    "nested": NESTED,
    "branches": BRANCHES,
    "in turn": IN_TURN,
}


@pytest.mark.parametrize("rows", ["2", "rows"])
@pytest.mark.parametrize("name", GRAPHS)
def test_control_flow(ferry, name, rows):
    graph = GRAPHS[name].replace("2,3]", f"{rows},3]")
    model = onnx_model(graph, go=np.array(True), one=np.array(1), k=noise(2, 3, seed=1), square=noise(3, 3))
    sizes = [2, 2, 2] if rows == "2" or "(k)" in graph or ", k)" in graph else [2, 5, 1]
    feeds = [{"x": noise(size, 3, seed=n), "n": np.array(n)} for size, n in zip(sizes, [4, 1, 3], strict=True)]
    written = ferry.check(model, "ms", inputs=feeds)
    ferry.check(written, "onnx", inputs=feeds)


def test_grouped_convolutions_in_and_after_a_loop(ferry):
    graph = """(float[n,4,5,5] x, int64 count) => (float[n,6,3,3] y) {
        z = Loop(count, "", x) <body = b(int64 i, bool c, float[n,4,5,5] v) => (bool d, float[n,4,5,5] next) {
            d = Identity(c)
            next = Conv<group = 2, pads = [1, 1, 1, 1]>(v, inner)
        }>
        y = Conv<group = 2>(z, outer)
    }"""
    model = onnx_model(graph, inner=noise(4, 2, 3, 3), outer=noise(6, 2, 3, 3))
    ferry.check(model, "ms", inputs=[{"x": noise(n, 4, 5, 5), "count": np.array(n - 1)} for n in (3, 1, 2)])
