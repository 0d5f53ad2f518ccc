"""Inputs that share an axis name may still differ in that size, unless the graph ties them together."""

import numpy as np

from harness import noise, onnx_model

# Divides by the length of b, which is read from its shape.
MEAN_OF_B = "n = Shape<start = 1>(b)  count = Cast<to = 1>(n)  total = ReduceSum(b, last)  mean = Div(total, count)"
UNRELATED = (
    f"(float[1,n] a, float[1,n] b) => (float[1,1] y) {{ {MEAN_OF_B}  most = ReduceMax(a)  y = Add(mean, most) }}"
)


def feeds(*lengths):
    return [{"a": noise(1, first), "b": noise(1, second)} for first, second in lengths]


def shapes(result, ends="inputs"):
    return [end["shape"] for end in result.report[ends]]


def test_each_size_is_read_from_its_own_input(ferry, target):
    ferry.check(onnx_model(UNRELATED, last=[1]), target, inputs=feeds((2, 5), (4, 3)))


def test_a_broadcast_does_not_make_sizes_equal(ferry):
    graph = f"(float[1,n] a, float[1,n] b) => (float[1,n] y) {{ {MEAN_OF_B}  sum = Add(a, b)  y = Mul(sum, mean) }}"
    for to in ("tflite", "onnx"):
        result = ferry.check(onnx_model(graph, last=[1]), to, inputs=feeds((4, 1), (1, 3), (2, 2)))
    assert shapes(result) + shapes(result, "outputs") == [[1, "n"]] * 3
    written = ferry.inspect(result)["graphs"][0]
    assert [written["values"][end]["shape"] for end in written["inputs"] + written["outputs"]] == [[1, "n"]] * 3


def test_a_branch_that_is_not_taken_proves_nothing(ferry):
    graph = f"""(float[1,n] a, float[1,n] b, bool joins) => (float[?,?] y) {{
        {MEAN_OF_B}
        y = If(joins) <
            then_branch = g () => (float[2,n] both) {{ both = Concat<axis = 0>(a, b) }},
            else_branch = g () => (float[1,1] one) {{ one = Identity(mean) }}
        >
    }}"""
    inputs = [feed | {"joins": np.array(feed["a"].shape == feed["b"].shape)} for feed in feeds((2, 5), (3, 3))]
    ferry.check(onnx_model(graph, last=[1]), "onnx", inputs=inputs)


def test_sizes_that_an_op_needs_equal_are_one(ferry):
    """The Reshape changes nothing, but only if the two lengths are known to be equal."""
    graph = """(float[1,n] a, float[1,n] b) => (float[2,n] y) {
        shape = Shape(a)  same = Reshape(b, shape)  both = Concat<axis = 0>(a, b)  y = Mul(both, same)
    }"""
    assert ferry.check(onnx_model(graph), "onnx").report["ops"] == {"Concat": 1, "Mul": 1}


def test_one_name_fixes_every_axis_that_has_it(ferry):
    assert (
        shapes(ferry.check(onnx_model(UNRELATED, last=[1]), "tflite", "--dim", "n=3", inputs=feeds((3, 3))))
        == [[1, 3]] * 2
    )


def test_verification_gives_them_one_size(ferry):
    graph = "(float[1,n] a, float[1,n] b) => (float[1,n] y) { y = Add(a, b) }"
    ferry.check(onnx_model(graph), "tflite", "--verify")
