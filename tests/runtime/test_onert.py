"""Default Circle output runs rightly in onert, or is refused with the way out."""

import numpy as np
import pytest

from harness import noise, onnx_model
from tflite_models import LiteModel

# Each is wrong, or crashes, in onert when it is spelled as for LiteRT.
ONERT_TRAPS = {
    "output that is read": "(float[8] x) => (float[8] a, float[8] z) { a = Neg(x) b = Tanh(a) c = Sin(b) z = Cos(c) }",
    "groups": "(float[1,4,5,5] x) => (float[1,6,4,4] y) { y = Conv<group=2>(x, kernel) }",
    "unequal split": "(float[2,5] x) => (float[2,2] a, float[2,3] b) { a, b = Split<axis=1>(x, parts) }",
    "scalar": "(float[1,1] x) => (float y) { y = Squeeze(x) }",
    "constant factor": "(float[2,4,3] x) => (float[2,4,5] y) { y = MatMul(x, stack) }",
    "five axes": "(float[2,1,3,1,2] x, float[1,2,1,3,1] z) => (float[2,2,3,3,2] y) { y = Max(x, z) }",
    "computed bounds": "(float[5] x, int64[1] at) => (float[?] y) { y = Slice(x, at, far) }",
    "dynamic log softmax": "(float[n,5] x) => (float[n,5] y) { y = LogSoftmax(x) }",
    "fixed log softmax": "(float[n,3] x) => (float[1,3] y) { top = ReduceMax<axes=[0]>(x) y = LogSoftmax(top) }",
    "dynamic reshape": "(float[n,m,2] x) => (float[n,?] y) { y = Flatten(x) }",
}


@pytest.mark.parametrize("graph", ONERT_TRAPS.values(), ids=ONERT_TRAPS)
def test_forms_that_onert_runs(ferry, graph):
    model = onnx_model(graph, kernel=noise(6, 2, 2, 2), parts=[2, 3], stack=noise(2, 3, 5), far=[5])
    assert not ferry.check(model, "circle").report["warnings"]


def test_depthwise_convolution_of_many_channels(ferry):
    graph = "(float[1,5000,n] x) => (float[1,5000,?] y) { y = Conv<group=5000, pads=[1,1]>(x, kernel) }"
    assert sum(ferry.check(onnx_model(graph, kernel=noise(5000, 1, 3)), "circle").report["ops"].values()) < 100


@pytest.mark.parametrize(("sizes", "kernel"), [("2,2", (2, 2)), ("2,1", (2, 1)), ("n", (2,))])
def test_same_padding_of_an_image_of_the_filters_size(ferry, sizes, kernel):
    graph = f'(float[2,3,{sizes}] x) => (float[2,4,{sizes}] y) {{ y = Conv<auto_pad="SAME_UPPER">(x, kernel) }}'
    ferry.check(onnx_model(graph, kernel=noise(4, 3, *kernel)), "circle")


def test_int8_convolution_of_fixed_size_after_a_dynamic_one(ferry):
    graph = """(float[1,4,n,n] x) => (float[1,3,1,1] y) {
        pooled = GlobalAveragePool(x)
        stored = QuantizeLinear(pooled, step, zero)
        real = DequantizeLinear(stored, step, zero)
        kernel = DequantizeLinear(codes, step, zero)
        convolved = Conv(real, kernel)
        result = QuantizeLinear(convolved, step, zero)
        y = DequantizeLinear(result, step, zero)
    }"""
    codes = noise(3, 4, 1, 1, dtype="int8", low=-50, high=50)
    ferry.check(onnx_model(graph, step=np.float32(1 / 64), zero=np.int8(0), codes=codes), "circle")


def test_loops_share_tensors_and_constants_with_plain_ops(ferry):
    graph = """(float[n,2,8] x, int32[2] lengths) => (float[n,2,2,4] y, float[n,2,8] z) {
        positive = Relu(x)
        y = LSTM<hidden_size=4, direction="bidirectional">(positive, gates, feedback, , lengths)
        z = Sin(positive)
    }"""
    model = onnx_model(graph, gates=noise(2, 16, 8) / 2, feedback=noise(2, 16, 4) / 2)
    ferry.check(model, "circle", inputs=[{"x": noise(n, 2, 8), "lengths": np.int32([n, 1])} for n in (25, 3)])


def test_a_loop_runs_again_after_making_no_pass(ferry):
    graph = """(float[3] x, int64 n) => (float[3] y) {
        y = Loop(n, yes, x) <body = pass (int64 i, bool go, float[3] now) => (bool on, float[3] next) {
            on = Identity(go)
            next = Sin(now)
        }>
    }"""
    inputs = [{"x": noise(3), "n": np.array(n)} for n in (0, 2, 0, 0, 1)]
    ferry.check(onnx_model(graph, yes=True), "circle", inputs=inputs)


def test_branches_give_different_shapes(ferry):
    graph = """(float[2,3] x, bool grows) => (float[?,3] y) {
        chosen = If(grows) <
            then_branch = longer () => (float[4,3] a) { a = Concat<axis=0>(x, x) },
            else_branch = shorter () => (float[1,3] b) { b = ReduceMax<axes=[0]>(x) }
        >
        y = Neg(chosen)
    }"""
    inputs = [{"x": noise(2, 3), "grows": np.array(grows)} for grows in (False, True, False)]
    ferry.check(onnx_model(graph), "circle", inputs=inputs)


LARGEST = np.finfo(np.float32).max
# `z` has infinities and NaN by the model's own doing. The largest float must not be taken for one.
NON_FINITE = [
    "Add(z, largest)",
    "Sub(z, z)",
    "Mul(z, small)",
    "Div(small, z)",
    "Div(z, small)",
    "Max(z, small)",
    "Min(z, x)",
    "ReduceMax<axes=[2]>(z)",
    "AveragePool<kernel_shape=[1,2]>(z)",
    "Conv(z, kernel, small)",
]


@pytest.mark.parametrize("formula", NON_FINITE)
def test_infinities_and_nan_survive(ferry, formula):
    graph = f"(float[1,1,1,6] x) => (float[?,?,?,?] y) {{ z = Log(x) y = {formula} }}"
    largest = np.float32([1, 1, -LARGEST, LARGEST, 1, 1])
    model = onnx_model(graph, largest=largest, small=np.float32([1e-3]), kernel=np.float32([[[[-2]]]]))
    ferry.check(model, "circle", inputs={"x": np.float32([[[[0, 2, 1, 3, -1, 0]]]])})


@pytest.mark.parametrize(
    "formula", ["Softmax(rows)", "Transpose(rows)", "ReduceSum(rows)", "ReduceMax<axes=[1]>(rows)", "Add(rows, bias)"]
)
def test_rows_that_turn_out_to_be_none(ferry, formula):
    graph = f"(float[4,3] x, bool[4] keep) => (float[?,?] y) {{ rows = Compress<axis=0>(x, keep) y = {formula} }}"
    inputs = [{"x": noise(4, 3), "keep": np.bool_(keep)} for keep in ([1, 0, 1, 0], [0, 0, 0, 0], [1, 1, 1, 1])]
    ferry.check(onnx_model(graph, bias=noise(3)), "circle", inputs=inputs)


@pytest.mark.parametrize("count", [3, 20, 200])
def test_top_k_without_a_kernel(ferry, count):
    graph = "(float[2,n] x) => (float[2,?] best, int64[2,?] places) { best, places = TopK(x, k) }"
    inputs = [{"x": np.floor(noise(2, n, low=0, high=50))} for n in (200, 333)]
    ferry.check(onnx_model(graph, k=[count]), "circle", inputs=inputs)


def test_non_zero_without_a_kernel(ferry):
    model = onnx_model("(float[3,n] x) => (int64[2,?] found) { found = NonZero(x) }")
    inputs = [{"x": np.float32(noise(3, n) > least)} for n, least in [(7, 0), (7, 9), (1, -9)]]
    assert not ferry.check(model, "circle", inputs=inputs).report["warnings"]


def test_the_summary_counts_quantized_nodes_that_run_in_floats(ferry):
    model = LiteModel()
    x = model.input("x", [2, 8], "int8", scale=0.05)
    total = model.op("ADD", [x, x], "AddOptions", to=model.tensor([2, 8], "int8", 0.1))
    model.output(model.op("EXP", [total], to=model.tensor([2, 8], "int8", 0.5, -128)), "y")
    source = model.save(ferry)
    assert ferry.check(source, "circle", steps=1).report["dequantized"] == ["y"]
    assert "1 quantized node" in ferry.cli("convert", source, "-o", ferry.folder / "summed.circle").stdout
    assert ferry.check(source, "circle", "--target", "one", runtime="tflite").report["dequantized"] == []


@pytest.mark.parametrize("signature", ["float16[2] x) => (float16[2] y", "uint8[n] x) => (uint8[n] y"])
def test_ends_that_onert_cannot_take(ferry, signature):
    model = onnx_model(f"({signature}) {{ y = Add(x, x) }}")
    assert "--target one" in ferry.refuse(model, "circle")
    ferry.check(model, "circle", "--target", "one", runtime="tflite", tolerance=1e-3)


def test_dynamic_axes_in_a_further_signature(ferry):
    model = LiteModel()
    for key, graph in (("first", model), ("second", model.subgraph())):
        graph.output(graph.op("ABS", [graph.input("x", [-1])], to=graph.tensor([-1])), "y")
        graph.sign(key, ["x"], ["y"])
    source = model.save(ferry)
    assert "--signature" in ferry.refuse(source, "circle")
    ferry.check(source, "circle", "--signature", "first")
