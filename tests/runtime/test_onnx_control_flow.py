"""If, Loop and Scan."""

import numpy as np
import pytest

from harness import noise, onnx_model


@pytest.fixture(params=["onnx", "tflite", "ms"])
def target(request):
    """onert runs no subgraph whose sizes are dynamic."""
    return request.param


def test_nested_branches_capture_outer_values(ferry, target):
    model = onnx_model(
        """(float[n,3] x, float[1] s) => (float[n,3] y) {
            positive = Greater(s, zero)
            y = If(positive) <
                then_branch = outer () => (float[n,3] a) {
                    large = Greater(s, half)
                    a = If(large) <then_branch = inner () => (float[n,3] b) { b = MatMul(x, w) },
                                   else_branch = other () => (float[n,3] c) { c = Identity(x) }>
                },
                else_branch = rest () => (float[n,3] d) { d = Mul(x, s) }>
        }""",
        zero=0.0,
        half=0.5,
        w=noise(3, 3),
    )
    ferry.check(model, target, inputs=[{"x": noise(2, 3), "s": np.float32([s])} for s in (-1, 0.2, 1)])


def test_loop_stops_by_count_or_condition(ferry, target):
    model = onnx_model(
        """(float[3] x, int64 most) => (float[3] y, float[k,3] steps) {
            y, steps = Loop(most, go, x) <body = step (int64 i, bool on, float[3] v) => (bool more, float[3] w,
         float[3] u) {
                count = Cast<to=1>(i)
                w = Add(v, count)
                top = ReduceMax<keepdims=0>(w)
                more = Less(top, limit)
                u = Neg(w)
            }>
        }""",
        go=True,
        limit=7.0,
    )
    ferry.check(model, target, inputs=[{"x": noise(3), "most": np.array(most)} for most in (2, 50)])


def test_a_function_is_mapped_over_a_sequence(ferry):
    model = onnx_model(
        """(float[2] x, float[3] z) => (float[5] y) {
            items = SequenceConstruct(x, z)
            mapped = SequenceMap(items) <body = each (float[] item) => (float[] result) { result = Exp(item) }>
            y = ConcatFromSequence<axis=0>(mapped)
        }"""
    )
    ferry.check(model, "tflite")


def test_short_loop_builds_a_ragged_sequence(ferry):
    model = onnx_model(
        """(float[2] x) => (float[14] y) {
            none = SequenceEmpty()
            last, all = Loop(three, , x, none) <body = step (int64 i, bool on, float[] v, seq(float[]) s)
                                                          => (bool more, float[] w, seq(float[]) t) {
                t = SequenceInsert(s, v)
                w = Concat<axis=0>(v, v)
                more = Identity(on)
            }>
            y = ConcatFromSequence<axis=0>(all)
        }""",
        three=3,
    )
    ferry.check(model, "tflite")


def test_scan_with_axes_and_directions(ferry, target):
    model = onnx_model(
        """(float[2] start, float[2,n] x) => (float[2] y, float[2,n] z) {
            y, z = Scan(start, x) <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
                                   scan_output_axes=[-1], scan_output_directions=[1],
                                   body = step (float[2] s, float[2] row) => (float[2] t, float[2] u) {
                t = Add(s, row)
                u = Mul(t, row)
            }>
        }"""
    )
    ferry.check(model, target)


def test_a_branch_guards_on_a_size_that_its_ops_need(ferry, target):
    model = onnx_model(
        """(float[2,n] x) => (float[2,3] y) {
            width = Shape<start=1>(x)
            is_narrow = Equal(width, four)
            y = If(is_narrow) <then_branch = narrow () => (float[2,3] a) { a = MatMul(x, w4) },
                               else_branch = wide () => (float[2,3] b) { b = MatMul(x, w6) }>
        }""",
        four=[4],
        w4=noise(4, 3),
        w6=noise(6, 3),
    )
    ferry.check(model, target, inputs=[{"x": noise(2, width)} for width in (4, 6, 4)])


def test_a_loop_guards_on_the_size_of_a_variable_that_shrinks(ferry, target):
    model = onnx_model(
        """(float[n] x) => (float[2] y) {
            size = Size(x)
            start = Greater(size, two)
            rest, y = Loop(, start, x, zeros) <body = step (int64 i, bool on, float[k] v, float[2] sum)
                                                       => (bool more, float[m] w, float[2] next) {
                head = Gather(v, pair)
                w = Slice(v, cut, far)
                next = Add(sum, head)
                left = Size(w)
                more = Greater(left, two)
            }>
        }""",
        two=2,
        zeros=np.zeros(2, np.float32),
        pair=[0, 1],
        cut=[2],
        far=[1000],
    )
    ferry.check(model, target, inputs=[{"x": noise(size)} for size in (7, 1, 4)])


def test_a_long_loop_collects_every_row(ferry, target):
    """Some runtimes get loops that append in batches of 8, 32, 128 and 512."""
    graph = """(float[3] x, int64 n) => (float[3] last, float[steps,3] rows, float[steps] sums) {
        last, rows, sums = Loop(n, yes, x)
            <body = step (int64 i, bool c, float[3] h) => (bool d, float[3] k, float[3] row, float sum)
            { d = Identity(c)  k = Add(h, x)  row = Neg(k)  sum = ReduceSum<keepdims=0>(k) }>
    }"""
    feeds = [{"x": noise(3), "n": np.array(steps)} for steps in (1, 8, 9, 32, 33, 129, 512, 600, 2)]
    ferry.check(onnx_model(graph, yes=True), target, inputs=feeds)


def test_loops_nest_deeply(ferry):
    depth = 30
    body = f"y{depth} = Add(x{depth}, x0)"
    for inner in range(depth, 0, -1):
        count = "n" if inner % 10 == 0 else "once"
        body = f"""y{inner - 1} = Loop({count}, yes, x{inner - 1})
            <body = g{inner} (int64 i{inner}, bool c{inner}, float[4] x{inner})
            => (bool d{inner}, float[4] y{inner}) {{ d{inner} = Identity(c{inner})  {body} }}>"""
    model = onnx_model(f"(float[4] x0, int64 n, int64 once) => (float[4] y0) {{ {body} }}", yes=True)
    feed = {"x0": noise(4), "n": np.array(2), "once": np.array(1)}
    ferry.check(model, "tflite", inputs=feed, expected={"y0": 9 * feed["x0"]})
