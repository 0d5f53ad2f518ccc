"""Branches and loops whose ranks and sizes stay open until one looks further."""

import pytest

from harness import noise, onnx_model

SQUEEZE_IF_ONE = """(float[2,3,n] x) => (float[?,?] y) {
    size = Shape<start = 2>(x)
    is_one = Equal(size, one)
    chosen = If(is_one) <
        then_branch = g () => (float[2,3] a) { a = Squeeze(x, last) },
        else_branch = g () => (float[2,3,n] b) { b = Identity(x) }
    >
    %s
}"""


def test_only_the_squeezed_side_suits_what_follows(ferry, target):
    model = onnx_model(SQUEEZE_IF_ONE % "y = Gemm(chosen, w)", one=[1], last=[2], w=noise(3, 4))
    ferry.check(model, target, inputs={"x": noise(2, 3, 1)})


def test_no_side_is_dropped_while_both_can_run(ferry):
    model = onnx_model(SQUEEZE_IF_ONE % "y = Flatten(chosen)", one=[1], last=[2])
    assert "how many axes" in ferry.refuse(model, "tflite")


def test_a_fault_in_a_branch_that_may_not_run_proves_nothing(ferry):
    guarded = """y = If(is_wanted) <
        then_branch = g () => (float[2,4] c) { c = Gemm(chosen, w) },
        else_branch = g () => (float[?,?] d) { d = Flatten(chosen) }
    >"""
    graph = (SQUEEZE_IF_ONE % guarded).replace("float[2,3,n] x", "float[2,3,n] x, bool is_wanted")
    assert "how many axes" in ferry.refuse(onnx_model(graph, one=[1], last=[2], w=noise(3, 4)), "tflite")


def test_a_search_that_stops_early_says_so(ferry):
    step = """size{0} = Shape<start = 2>(x)  is_one{0} = Equal(size{0}, one)  y{0} = Gemm(chosen{0}, w)
        chosen{0} = If(is_one{0}) <
            then_branch = g () => (float[2,3] a{0}) {{ a{0} = Squeeze(x, last) }},
            else_branch = g () => (float[2,3,n] b{0}) {{ b{0} = Identity(x) }}
        >"""
    body = " ".join(map(step.format, range(33))) + f" y = Sum({', '.join(f'y{i}' for i in range(33))})"
    model = onnx_model(f"(float[2,3,n] x) => (float[2,4] y) {{ {body} }}", one=[1], last=[2], w=noise(3, 4))
    assert "only the first 32" in ferry.refuse(model, "tflite")
    ferry.convert(model, "tflite", "--input-shape", "2,3,1")


@pytest.mark.may_be_refused_by("ncnn")
def test_a_squeeze_with_no_axes_drops_a_batch_of_one(ferry, target):
    graph = """(float[n,1,3] x) => (float[] y, float[?] flat) {
        squeezed = Squeeze(x)
        gate = Sigmoid(squeezed)
        gated = Mul(squeezed, gate)
        y = Add(gated, one)
        flat = Reshape(squeezed, all)
    }"""
    model = onnx_model(graph, one=1.0, all=[-1])
    feeds = [{"x": noise(n, 1, 3)} for n in (1, 4, 1)]
    result = ferry.check(model, target, inputs=feeds)
    assert [y.shape for y, _ in result.run.samples] == [(3,), (4, 3), (3,)]
    ferry.check(result, "onnx", inputs=feeds)


def test_loop_variable_that_starts_as_a_dummy(ferry, target):
    graph = """(float[2,3] x) => (float[3,2] y) {
        state, last = Loop(passes, "", x, dummy) <
            body = g (int64 i, bool go, float[2,3] now, float[] old) => (bool on, float[2,3] next, float[2,3] kept) {
                on = Identity(go)
                next = Tanh(now)
                kept = Neg(next)
            }
        >
        y = Transpose(last)
    }"""
    ferry.check(onnx_model(graph, passes=3, dummy=0.0), target)


def test_loop_that_ends_by_the_size_of_its_variable(ferry, target):
    graph = """(float[2] x) => (float[?] y) {
        y = Loop(most, yes, x) <
            body = g (int64 i, bool go, float[?] now) => (bool on, float[?] next) {
                next = Concat<axis = 0>(now, x)
                size = Size(next)
                on = Less(size, limit)
            }
        >
    }"""
    result = ferry.check(onnx_model(graph, most=9, yes=True, limit=7), target)
    assert result.run.samples[0][0].shape == (8,)
