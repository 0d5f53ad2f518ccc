"""Graphs that are written in another form than they came in, because the runtime is faster at it."""

import numpy as np
import pytest

from harness import noise, onnx_model


@pytest.mark.parametrize(
    ("shape", "kernel", "attributes"),
    [
        ([2, 4, 5, 6], [2, 2], "strides=[2,2]"),
        ([1, 4, 5, 6], [3, 3], "strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]"),
        ([1, 4, 5, 6], [9, 9], "strides=[3,3], pads=[3,3,3,3]"),
        ([2, 4, 7], [8], "strides=[4], pads=[2,2]"),
    ],
)
def test_strided_transposed_convolution_is_a_plain_one(ferry, shape, kernel, attributes):
    model = onnx_model(
        f"(float{shape} x) => (y) {{ c = ConvTranspose<{attributes}>(x, w, b)  y = Relu(c) }}",
        w=noise(4, 3, *kernel),
        b=noise(3),
    )
    ops = ferry.check(model, "tflite").report["ops"]
    assert (ops["CONV_2D"], ops["TRANSPOSE"]) == (1, 2)
    assert "TRANSPOSE_CONV" not in ops
    assert ("Conv2dTransposeFusion" in ferry.check(model, "ms").report["ops"]) == (kernel == [3, 3])


@pytest.mark.parametrize(("height", "width", "convolutions"), [(8, 7, 9), (8, 30, 3), (30, 30, 1)])
def test_widely_dilated_taps_skip_the_padding(ferry, height, width, convolutions):
    model = onnx_model(
        f"""(float[2,32,{height},{width}] x) => (y) {{
            c = Conv<dilations=[6,6], pads=[6,6,6,6]>(x, w, b)  y = Relu(c) }}""",
        w=noise(32, 32, 3, 3),
        b=noise(32),
    )
    assert ferry.check(model, "tflite").report["ops"]["CONV_2D"] == convolutions
    assert ferry.check(model, "ms").report["ops"]["Conv2DFusion"] == convolutions


@pytest.mark.parametrize(
    ("shape", "kernel", "attributes", "parts"),
    [
        ("n,8,9,10", [7, 7], "pads=[3,3,3,3]", 3),
        ("n,8,h,w", [7, 7], 'auto_pad="SAME_UPPER", strides=[2,2]', 3),
        ("1,8,20,21", [6, 9], "dilations=[1,2], strides=[2,3], pads=[0,5,1,7]", 3),
        ("1,8,14,13", [13, 13], "pads=[6,6,6,6]", 13),
        ("n,8,t", [31], "pads=[30,0]", 2),
        ("2,8,31", [31], "pads=[0,0]", 2),
        ("1,8,9,9", [5, 5], "pads=[2,2,2,2]", 1),
    ],
)
def test_a_large_depthwise_kernel_is_a_sum_of_small_ones(ferry, shape, kernel, attributes, parts):
    model = onnx_model(
        f"(float[{shape}] x) => (y) {{ c = Conv<group=8, {attributes}>(x, w, b)  y = Relu(c) }}",
        w=noise(8, 1, *kernel),
        b=noise(8),
    )
    assert ferry.check(model, "tflite").report["ops"]["DEPTHWISE_CONV_2D"] == parts


def shuffled_blocks(ending):
    blocks = "".join(
        f"""kept{i}, seen{i} = Split<axis=1>(x{i})  c{i} = Conv(seen{i}, w{i})  made{i} = Relu(c{i})
        both{i} = Concat<axis=1>(kept{i}, made{i})  g{i} = Reshape(both{i}, groups)
        t{i} = Transpose<perm=[0,2,1,3,4]>(g{i})  x{i + 1} = Reshape(t{i}, whole) """
        for i in range(3)
    )
    return onnx_model(
        f"(float[n,14,4,5] x0) => (y) {{ {blocks} {ending} }}",
        groups=[-1, 2, 7, 4, 5],
        whole=[-1, 14, 4, 5],
        each=noise(14, 1, 3, 3),
        bias=noise(14),
        last=noise(6, 14, 1, 1),
        **{f"w{i}": noise(7, 7, 1, 1, seed=i) for i in range(3)},
    )


@pytest.mark.parametrize("ending", ["y = Conv(x3, last)", "d = Conv<group=14>(x3, each, bias)  y = Conv(d, last)"])
def test_channel_shuffles_go_into_the_weights(ferry, target, ending):
    ops = ferry.check(shuffled_blocks(ending), target, inputs={"x0": noise(2, 14, 4, 5)}).report["ops"]
    assert target != "onnx" or "Transpose" not in ops


def test_a_shuffle_that_is_an_output_stays(ferry):
    ops = ferry.check(shuffled_blocks("y = Neg(x3)"), "onnx", inputs={"x0": noise(2, 14, 4, 5)}).report["ops"]
    assert (ops["Transpose"], ops["Concat"]) == (3, 3)


def test_a_shuffle_that_is_cut_in_height(ferry):
    ending = "top, rest = Split<axis=2>(x3)  y = Conv(top, last)"
    ferry.check(shuffled_blocks(ending), "onnx", inputs={"x0": noise(2, 14, 4, 5)})


def test_a_product_with_one_hot_rows_is_a_look_up(ferry, target):
    model = onnx_model(
        """(int64[2,4,1] ids) => (y) {
            hot = Equal(ids, classes)  rows = Cast<to=1>(hot)  p = MatMul(rows, w)  y = Add(p, b) }""",
        classes=np.arange(5),
        w=noise(5, 3),
        b=noise(3),
    )
    largest = 2**31 - 1 if target in ("ms", "mnn", "ncnn") else 2**32 + 1
    ids = np.int64([0, 4, 2, -1, 5, -7, largest, 1]).reshape(2, 4, 1)
    ops = ferry.check(model, target, inputs={"ids": ids}).report["ops"]
    assert {"Gather", "GATHER", "GatherV2", "GridSample"} & set(ops)


def test_heads_that_share_keys_do_not_copy_them(ferry, target):
    model = onnx_model(
        """(float[2,6,3,4] q, float[2,2,1,5,4] k) => (y) {
            copies = Expand(k, wide)  keys = Reshape(copies, flat)
            t = Transpose<perm=[0,1,3,2]>(keys)  y = MatMul(q, t) }""",
        wide=[2, 2, 3, 5, 4],
        flat=[2, 6, 5, 4],
    )
    ops = ferry.check(model, target).report["ops"]
    assert not {"Expand", "TILE", "BROADCAST_TO", "BroadcastTo"} & set(ops)


@pytest.mark.parametrize(
    ("opset", "scores", "is_whole"),
    [(23, "Identity(p)", True), (22, "Identity(p)", False), (23, "Add(p, mask)", False)],
)
def test_attention_is_whole_where_onnx_has_it(ferry, opset, scores, is_whole):
    def heads(name, source, order):
        return f"""{name}0 = MatMul({source}, w{name})  {name}1 = Reshape({name}0, apart)
            {name} = Transpose<perm={order}>({name}1) """

    model = onnx_model(
        f"""(float[n,5,8] x, float[n,7,8] memory) => (y) {{
            {heads("q", "x", [0, 2, 1, 3])} {heads("k", "memory", [0, 2, 3, 1])} {heads("v", "memory", [0, 2, 1, 3])}
            raw = MatMul(q, k)  p = Mul(raw, half)  s = {scores}  shares = Softmax(s)  mixed = MatMul(shares, v)
            rows = Transpose<perm=[0,2,1,3]>(mixed)  y = Reshape(rows, together) }}""",
        apart=[0, 0, 2, 4],
        together=[0, 0, 8],
        half=np.float32(0.5),
        mask=noise(5, 1),
        **{f"w{name}": noise(8, 8, seed=name) for name in "qkv"},
    )
    inputs = [{"x": noise(n, 5, 8), "memory": noise(n, 7, 8)} for n in (1, 3)]
    assert ("Attention" in ferry.check(model, "onnx", "--opset", opset, inputs=inputs).report["ops"]) == is_whole


def test_queries_without_keys_are_found_in_the_mask(ferry, target):
    """PyTorch's attention, on a batch that is padded on the left."""
    model = onnx_model(
        """(float[2,3,t,8] q, float[2,3,8,t] k, bool[2,1,t,t] keep) => (float[] y) {
            mask = Where(keep, zero, low)  scores = MatMul(q, k)  masked = Add(scores, mask)
            p = Softmax(masked)  lost = IsNaN(p)  y = Where(lost, zero, p) }""",
        zero=0.0,
        low=-np.inf,
    )
    keep = np.tri(5, dtype=bool) & (np.arange(5) >= np.reshape([0, 2], (2, 1, 1, 1)))
    result = ferry.check(model, target, inputs={"q": noise(2, 3, 5, 8), "k": noise(2, 3, 8, 5), "keep": keep})
    assert not {"IsNaN", "NotEqual", "NOT_EQUAL", "Erf"} & set(result.report["ops"])
