"""64-bit numbers in runtimes that lack their kernels: the same results, or a refusal that names the way out."""

import json

import numpy as np
import pytest

from harness import noise, onnx_model

NARROW_TARGETS = ["tflite", "ms", "circle"]

EDGES = [0, 1, -1, 7, 2**24 + 1, 2**31 - 1, 2**31, -(2**31) - 1, 2**32, 2**32 + 7, -(2**32), 1_700_000_000_123]
EDGES += [-1_700_000_000_999, 2**53 + 1, 2**62 + 12345, 2**63 - 1, -(2**63) + 9, 1_700_000_000_124]
X = np.array(EDGES, np.int64)
OTHERS = np.array([3, -1, 2**40, 7, -5, 2**31, 1000, 9, 2**32, 7, 3, 1000, 1000, -3, 2**33 + 1, 1, 2, X[11]], np.int64)
SMALL = np.array([0, 1, -1, 2**31 - 1, -(2**31), 46_341, 65_536, -65_537, 123_456_789, -7, 2**30, 99], np.int32)
TIMES = 1.7e9 + noise(2, 6, dtype="float64")


def model_of(statements, inputs, opset=18, **constants):
    names = {"float32": "float", "float64": "double"}
    ends = ", ".join(
        f"{names.get(x.dtype.name, x.dtype.name)}{list(x.shape) or ''} {name}" for name, x in inputs.items()
    )
    return onnx_model(f"({ends}) => (y) {{ {statements} }}", opset, **constants)


def check_or_refuse(ferry, target, refusing, statements, inputs, **constants):
    model = model_of(statements, inputs, **constants)
    if target in refusing.split():
        assert "--allow 32-bit" in ferry.refuse(model, target)
    else:
        ferry.check(model, target, inputs=inputs, tolerance=1e-6)


# The statements, and the targets that refuse them.
ON_INT64 = {
    "add": ("y = Add(x, z)", "ms"),
    "multiply": ("y = Mul(x, z)", "ms"),
    "divide": ("y = Div(x, z)", "ms"),
    "divide by a constant": ("y = Div(x, thousand)", "ms"),
    "remainder": ("y = Mod(x, z)", "ms"),
    "hour of the day": ("h = Div(x, hour)  y = Mod(h, day)", "ms"),
    "absolute": ("y = Abs(x)", "ms"),
    "sign": ("y = Sign(x)", ""),
    "maximum": ("y = Max(x, z)", "ms"),
    "less": ("y = Less(x, z)", "ms"),
    "equal": ("y = Equal(x, z)", "ms"),
    "equal to a small number": ("y = Equal(x, seven)", ""),
    "clipped": ("y = Clip(x, seven, thousand)", ""),
    "chosen": ("c = Less(x, seven)  y = Where(c, x, z)", "ms"),
    "gathered": ("y = Gather(x, order)", "ms"),
    "passed on": ("y = Identity(x)", ""),
    "reshaped": ("y = Reshape(x, grid)", ""),
    "joined": ("y = Concat<axis=0>(x, z)", "ms"),
    "running sum": ("y = CumSum(x, zero)", "ms"),
    "running sum, backwards": ("y = CumSum<reverse=1, exclusive=1>(x, zero)", "ms"),
    "largest": ("y = ReduceMax(x)", "ms"),
    "place of the largest": ("y = ArgMax(x)", ""),
    "bits in common": ("y = BitwiseAnd(x, z)", "ms"),
    "bits that differ": ("y = BitwiseXor(x, z)", "ms"),
    "low bits": ("y = BitwiseAnd(x, byte)", ""),
    "low half of a product": ("p = Mul(x, z)  y = Cast<to=6>(p)", ""),
    "truth": ("y = Cast<to=9>(x)", ""),
    "offset, as a float": ("d = Sub(x, seven)  y = Cast<to=1>(d)", ""),
    "one hot": ("y = OneHot(x, day, levels)", ""),
}


@pytest.mark.parametrize("target", NARROW_TARGETS)
@pytest.mark.parametrize("case", ON_INT64)
def test_int64_inputs_keep_every_bit(ferry, target, case):
    statements, refusing = ON_INT64[case]
    inputs = {"x": X, "z": OTHERS} if "z)" in statements else {"x": X}
    numbers = {"zero": 0, "seven": 7, "day": 24, "byte": 255, "thousand": 1000, "hour": 3_600_000}
    check_or_refuse(
        ferry, target, refusing, statements, inputs, order=[15, 11, 6], grid=[3, 6], levels=[0.0, 1.0], **numbers
    )


ON_WIDENED = {
    "remainder of a product": ("p = Mul(a, b)  y = Mod(p, prime)", ""),
    "remainder by a large number": ("p = Mul(a, b)  y = Mod(p, million)", ""),
    "quotient of a product": ("p = Mul(a, b)  q = Div(p, huge)  y = Cast<to=6>(q)", ""),
    "product, as a float": ("p = Mul(a, b)  y = Cast<to=1>(p)", ""),
    "sum, as a float": ("s = ReduceSum(a)  y = Cast<to=1>(s)", ""),
    "sums compared": ("s = Add(a, b)  d = Sub(a, b)  y = Less(s, d)", ""),
    "largest product": ("p = Mul(a, b)  m = ReduceMax(p)  y = Mod(m, prime)", ""),
}


@pytest.mark.parametrize("target", NARROW_TARGETS)
@pytest.mark.parametrize("case", ON_WIDENED)
def test_int32_that_is_widened_does_not_overflow(ferry, target, case):
    statements, refusing = ON_WIDENED[case]
    statements = f"a = Cast<to=7>(x)  b = Cast<to=7>(z)  {statements}"
    inputs = {"x": SMALL, "z": np.roll(SMALL, 2)}
    check_or_refuse(ferry, target, refusing, statements, inputs, prime=1009, million=1_000_003, huge=2**32 + 5)


ON_UINT32 = {
    "order": ("r = Max(a, b)", ""),
    "quotient": ("r = Div(a, three)", ""),
    "mixed bits": ('s = BitShift<direction="RIGHT">(a, three)  p = Mul(s, b)  r = BitwiseXor(p, a)', ""),
}


@pytest.mark.parametrize("target", NARROW_TARGETS)
@pytest.mark.parametrize("case", ON_UINT32)
def test_uint32_keeps_its_top_bit(ferry, target, case):
    statements, refusing = ON_UINT32[case]
    statements = f"a = Cast<to=12>(x)  b = Cast<to=12>(z)  {statements}  y = Cast<to=6>(r)"
    check_or_refuse(ferry, target, refusing, statements, {"x": SMALL, "z": np.roll(SMALL, 2)}, three=np.uint32(3))


@pytest.mark.parametrize("target", NARROW_TARGETS)
def test_integers_are_read_as_the_floats_that_have_their_bits(ferry, target):
    floats = np.array([0, -0.0, 1, -1.5, 3e38, 1.2e-38, np.pi], np.float32)
    inputs = {"x": floats.view(np.int32)}
    model = onnx_model("(int32[7] x) => (float[7] y) { y = BitCast<to=1>(x) }", opset=26)
    result = ferry.run(ferry.convert(model, target), inputs)
    np.testing.assert_array_equal(result.samples[0][0], floats)


EVERY = " ".join(NARROW_TARGETS)
ON_FLOAT64 = {
    "one step": ("e = Exp(d)  y = Cast<to=1>(e)", ""),
    "scaled": ("s = Mul(d, tenth)  y = Cast<to=1>(s)", ""),
    "largest": ("m = ReduceMax(d)  y = Cast<to=1>(m)", ""),
    "threshold between two float32": ("y = Greater(d, tenth)", ""),
    "masked with the lowest float64": (
        "k = Greater(x, one)  m = Where(k, d, lowest)  s = Softmax(m)  y = Cast<to=1>(s)",
        "",
    ),
    "integers divided": ("i = Cast<to=6>(x)  n = Cast<to=11>(i)  q = Div(n, two)  c = Ceil(q)  y = Cast<to=6>(c)", ""),
    "cancellation": ("a = Add(d, epoch)  b = Sub(a, d)  c = Sub(b, epoch)  y = Cast<to=1>(c)", EVERY),
    "variance": ("m = ReduceMean(d)  c = Sub(d, m)  s = Mul(c, c)  v = ReduceMean(s)  y = Cast<to=1>(v)", EVERY),
}


@pytest.mark.parametrize("target", NARROW_TARGETS)
@pytest.mark.parametrize("case", ON_FLOAT64)
def test_float64_is_narrowed_only_where_no_digit_is_lost(ferry, target, case):
    statements, refusing = ON_FLOAT64[case]
    x = np.array([[0.1, -2.5, 0.7, 0, -1, 1], [3, 2.25, -3.5, 1.5, 5, 0.3]], np.float32)
    numbers = {"tenth": 0.1, "two": 2, "epoch": 1.7e9, "lowest": np.finfo(np.float64).min}
    constants = {name: np.float64(number) for name, number in numbers.items()}
    check_or_refuse(ferry, target, refusing, f"d = Cast<to=11>(x)  {statements}", {"x": x}, one=1.0, **constants)


@pytest.mark.parametrize("statements", ["y = Transpose(x)", "y = Less(x, z)", "y = Equal(x, z)"])
def test_float64_is_moved_and_compared_by_its_bits(ferry, statements):
    x = np.array([[1.7e9 + 1e-6, -1e300, np.nan, 0.0], [-0.0, np.inf, 1e-310, -2.0]])
    z = np.array([[1.7e9 + 2e-6, -1e299, np.nan, -0.0], [0.0, np.inf, 0.0, -2.0]])
    inputs = {"x": x, "z": z}
    ferry.check(model_of(statements, inputs), "tflite", inputs=inputs, tolerance=0)


def test_token_ids_and_masks_need_no_flag(ferry, target):
    model = onnx_model(
        """(int64[n,s] ids, int64[n,s] mask) => (y) {
            counted = CumSum(mask, one)  kept = Mul(counted, mask)  positions = Add(kept, one)
            words = Gather(table, ids)  places = Gather(table, positions)  x = Add(words, places)
            hidden = Sub(one, mask)  weights = Cast<to=1>(hidden)  column = Unsqueeze(weights, last)
            lengths = ReduceSum(mask, last)  count = Cast<to=1>(lengths)  counts = Unsqueeze(count, last)
            masked = Mul(x, column)  y = Div(masked, counts) }""",
        one=1,
        last=[-1],
        table=noise(9, 4),
    )
    inputs = {"ids": np.array([[3, 8, 0], [1, 2, 5]]), "mask": np.array([[1, 1, 0], [0, 1, 1]])}
    ferry.check(model, target, inputs=inputs)


@pytest.mark.parametrize("target", NARROW_TARGETS)
def test_an_index_bounds_what_it_is_computed_from(ferry, target):
    inputs = {"x": np.array([400, 719, 720, 3279])}
    statements = "d = Sub(x, window)  frame = Div(d, hop)  y = Gather(table, frame)"
    ferry.check(model_of(statements, inputs, window=400, hop=320, table=noise(9, 2)), target, inputs=inputs)


@pytest.mark.parametrize("target", NARROW_TARGETS)
def test_a_range_may_start_anywhere(ferry, target):
    model = model_of("end = Add(x, three)  y = Range(x, end, one)", {"x": X[11]}, three=3, one=1)
    if target == "ms":
        assert "--allow 32-bit" in ferry.refuse(model, target)
    else:
        ferry.check(model, target, inputs={"x": np.array(X[11])})


@pytest.mark.parametrize("target", NARROW_TARGETS)
def test_the_counter_of_a_loop_needs_no_flag(ferry, target):
    model = onnx_model(
        """(float[n] x) => (float y) { s = Shape(x)  count = Squeeze(s)
            y = Loop<body = step (int64 i, bool go, float total) => (bool again, float next) {
                half = Div(i, two)  weight = Cast<to=1>(half)  next = Add(total, weight)  again = Identity(go)
            }>(count, yes, start) }""",
        two=2,
        yes=True,
        start=0.0,
    )
    ferry.check(model, target, inputs={"x": noise(7)})


@pytest.mark.parametrize("target", ["tflite", "circle"])
def test_arithmetic_on_sizes_does_not_overflow(ferry, target):
    model = onnx_model(
        "(float[n] x) => (y) { s = Shape(x)  p = Mul(s, prime)  q = Mul(p, s)  y = Mod(q, buckets) }",
        prime=1_000_003,
        buckets=1009,
    )
    ferry.check(model, target, inputs=[{"x": noise(3)}, {"x": noise(5000)}])


@pytest.mark.parametrize("target", NARROW_TARGETS)
def test_a_change_of_rate_does_not_overflow(ferry, target):
    model = onnx_model(
        "(float[n] x) => (y) { s = Shape(x)  p = Mul(s, new)  end = Div(p, old)  y = Slice(x, start, end) }",
        new=16_001,
        old=44_100,
        start=[0],
    )
    ferry.check(model, target, inputs=[{"x": noise(9)}, {"x": noise(200_000)}])


def variance():
    statements = "m = ReduceMean(x)  c = Sub(x, m)  s = Mul(c, c)  y = ReduceMean(s)"
    model = model_of(statements, {"x": TIMES})
    model.graph.node[1].name = "centre"
    return model


def test_a_refusal_names_the_nodes_and_the_flag_lifts_it(ferry):
    assert "centre" in ferry.refuse(variance(), "tflite")
    ferry.check(variance(), "tflite", "--allow", "32-bit", inputs={"x": TIMES - 1.7e9})
    assert "32-bit" in ferry.refuse(variance(), "tflite", "--allow", "16-bit", status=2)


def test_the_flag_spares_the_exact_form(ferry):
    model = model_of("y = Div(x, thousand)", {"x": X}, thousand=1000)
    trusting = ferry.check(model, "tflite", "--allow", "32-bit", inputs={"x": X % 2**31})
    assert trusting.report["ops"] == {"CAST": 2, "DIV": 1}


def test_the_flag_takes_the_end_of_int64_for_no_bound(ferry):
    model = model_of("m = Min(x, end)  y = Add(m, m)", {"x": X}, end=2**63 - 1)
    ferry.check(model, "ms", "--allow", "32-bit", inputs={"x": X % 1000})


def test_the_flag_cannot_make_a_wide_constant_fit(ferry):
    model = model_of("s = Add(x, epoch)  y = Div(s, seven)", {"x": X}, epoch=1_700_000_000_000, seven=7)
    ferry.check(model, "tflite", "--allow", "32-bit", inputs={"x": X % 1000})


@pytest.mark.parametrize("model", [variance(), model_of("y = Div(x, k)", {"x": X}, k=1000)], ids=["float64", "int64"])
def test_verifying_shows_a_narrowing(ferry, model):
    narrowed = ferry.convert(model, "tflite", "--allow", "32-bit")
    result = json.loads(ferry.cli("verify", ferry.path_of(model), narrowed.path, "--json").stdout)
    assert not result["matches"]
    assert "64 bits" in result["message"]


def test_verifying_accepts_an_exact_form(ferry):
    model = model_of("y = Div(x, k)", {"x": X}, k=1000)
    assert ferry.convert(model, "tflite", "--verify").report["verification"]["samples"] == 2
