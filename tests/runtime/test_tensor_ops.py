"""Elementwise, indexing and reducing ops in the real runtimes, where kernels tend to differ."""

import numpy as np
import onnx
import pytest

from harness import noise, onnx_model


def model_of(statements, inputs, dynamic=False, **constants):
    """A model whose outputs are the values that start with y. With `dynamic`, inputs have an open first axis."""

    def declaration(name, array):
        element = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(array.dtype)).lower()
        sizes = [f"{name}0" if dynamic and axis == 0 else str(size) for axis, size in enumerate(array.shape)]
        return f"{element}[{','.join(sizes)}] {name}"

    ends = ", ".join(declaration(name, array) for name, array in inputs.items())
    model = onnx_model(f"({ends}) => () {{ {statements} }}", opset=19, **constants)
    inferred = {value.name: value for value in onnx.shape_inference.infer_shapes(model).graph.value_info}
    model.graph.output.extend(inferred[name] for node in model.graph.node for name in node.output if name[0] == "y")
    return model


def each(ops, operands):
    return " ".join(f"y{number} = {op}({operands})" for number, op in enumerate(ops))


def test_functions_keep_their_accuracy_over_the_whole_range(ferry, target):
    sizes = np.array([1e-5, 0.01, 0.3, 0.5, 0.99, 1.5, 2.5, 7, 30, 85, 1e4, 1e20], np.float32)
    x = np.concatenate([sizes, -sizes, [np.float32(0)]])
    inputs = {"x": x, "small": np.clip(x, -85, 85), "unit": np.clip(x, -0.99, 0.99), "large": np.abs(x) + 1}
    functions = ["Sign", "Ceil", "Round", "Atan", "Asinh", "Erf", "Softplus", "Elu", "HardSwish"]
    # ncnn's Mish is off by a rounding of its input: see docs/differences.md.
    statements = each(functions if target == "ncnn" else [*functions, "Mish"], "x")
    statements += (
        " ya = Sinh(small) yb = Cosh(small) yc = Asin(unit) yd = Acos(unit) ye = Atanh(unit) yf = Acosh(large)"
    )
    model = model_of(statements, inputs)
    actual = ferry.run(ferry.convert(model, target), inputs).named()
    for name, expected in ferry.run(model, inputs).named().items():
        np.testing.assert_allclose(actual[name].ravel(), expected, rtol=1e-4, atol=2e-6, err_msg=name)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.may_be_refused_by("mnn", "ncnn")
def test_integers_stay_exact_beyond_float32(ferry, target, dtype):
    inputs = {
        "a": np.array([[2**30 + 1], [-(2**30) - 3], [7], [-7], [0]], dtype),
        "b": np.array([3, -2, 2**24 + 1], dtype),
    }
    statements = each(
        ["Add", "Div", "Mod", "Mod<fmod=1>", "Min", "Max", "Equal", "Less", "BitwiseAnd", "BitwiseXor"], "a, b"
    )
    statements += " ya = Abs(a) yb = Sign(a) yc = ReduceMin(a) yd = ArgMin(a) ye = Where(y7, a, b) yf = Pad(b, pads)"
    flags = ["--allow", "32-bit"] if (target, dtype) == ("ms", "int64") else []
    ferry.check(model_of(statements, inputs, pads=[1, 2]), target, *flags, inputs=inputs)


def test_bytes_wrap(ferry, target):
    inputs = {"a": np.array([[250], [3], [128]], np.uint8), "b": np.array([1, 7, 200], np.uint8)}
    ops = ["Add", "Sub", "Mul", "Div", "Max", "Greater", "BitwiseOr"]
    ferry.check(model_of(each(ops, "a, b"), inputs), target, inputs=inputs)


def test_select_leaves_infinities_alone(ferry, target):
    inputs = {"c": np.array([[True], [False]]), "x": np.array([1, np.inf, -2], np.float32)}
    ferry.check(model_of("y = Where(c, x, low)", inputs, low=-np.inf), target, inputs=inputs)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.may_be_refused_by("ncnn")
def test_scatter_with_repeated_and_negative_indices(ferry, target, dynamic):
    inputs = {"x": noise(4, 3), "i": np.array([[1], [-1], [1], [3], [0]]), "u": noise(5, 3)}
    ops = [f'ScatterND<reduction="{kind}">' for kind in ["add", "mul", "min", "max"]]
    statements = each(ops, "x, i, u") + " k = Slice(i, one, three) v = Slice(u, one, three) y = ScatterND(x, k, v)"
    model = model_of(statements, inputs, dynamic, one=[1], three=[3])
    ferry.check(model, target, inputs=inputs)


@pytest.mark.parametrize("dynamic", [False, True])
def test_gather_with_negative_indices(ferry, target, dynamic):
    inputs = {"x": noise(3, 4, 5), "i": noise(3, 2, 2, dtype="int64", low=-3, high=3)}
    ops = ["Gather<axis=1>", "GatherND", "GatherND<batch_dims=1>", "GatherElements", "GatherElements<axis=2>"]
    ferry.check(model_of(each(ops, "x, i"), inputs, dynamic), target, inputs=inputs)


def test_ties_go_to_the_lower_index(ferry, target):
    inputs = {"x": np.floor(noise(3, 20, low=0, high=3))}
    statements = each(["ArgMax<axis=1>", "ArgMin<axis=0>", "ArgMax<axis=1, select_last_index=1>"], "x")
    statements += " ya, yb = TopK(x, k) yc, yd = TopK<axis=0, largest=0>(x, k)"
    ferry.check(model_of(statements, inputs, k=[3]), target, inputs=inputs)


def test_seven_axes_inside_the_model(ferry, target):
    inputs = {"flat": noise(432)}
    steps = ["Transpose(x)", "Max(x, b)", "ReduceSum(x, axes)", "Softmax<axis=3>(x)"]
    statements = " ".join(f"t{number} = {step} y{number} = Flatten(t{number})" for number, step in enumerate(steps))
    constants = {"shape": [2, 3, 2, 3, 2, 3, 2], "b": noise(3, 1, 3, 1, 3, 1), "axes": [0, 2, 5]}
    ferry.check(model_of(f"x = Reshape(flat, shape) {statements}", inputs, **constants), target, inputs=inputs)


@pytest.mark.parametrize("element", [onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16])
def test_other_floats_inside_the_model(ferry, target, element):
    inputs = {"x": noise(2, 3)}
    statements = f"a = Cast<to={element}>(x) b = Mul(a, a) c = Transpose(b) y = Cast<to=1>(c)"
    ferry.check(model_of(statements, inputs), target, inputs=inputs, tolerance=2e-3)


def test_the_inverse_root_of_zero_is_infinite(ferry):
    model = onnx_model(
        "(float[4] x) => (float[4] y) { p = Pow(x, power)  y = Min(p, most) }",
        power=np.float32(-0.5),
        most=np.float32(9),
    )
    ferry.check(model, "tflite", inputs={"x": np.float32([0, 1, 4, np.inf])})


def test_int64_from_a_scaled_float_does_not_wrap(ferry):
    model = onnx_model(
        """(float[2] seconds) => (int64[2] micros) {
            scaled = Mul(seconds, billion)  nanos = Cast<to=7>(scaled)  micros = Div(nanos, thousand) }""",
        billion=np.float32(1e9),
        thousand=1000,
    )
    ferry.check(model, "onnx", "--target", "ort-web", inputs={"seconds": np.float32([8, -16])})
    ferry.check(model, "tflite", inputs={"seconds": np.float32([8, -16])})


@pytest.mark.parametrize(("width", "stays"), [(2, True), (20_000, False)])
def test_a_slice_up_to_a_billion_is_whole_where_no_tensor_can_be_longer(ferry, width, stays):
    model = onnx_model(
        f"(float[n,{width}] x) => (float[m,{width}] y) {{ s = Slice(x, start, end)  y = Neg(s) }}",
        start=[0],
        end=[10**9],
    )
    assert ("Slice" in ferry.check(model, "onnx").report["ops"]) == stays
