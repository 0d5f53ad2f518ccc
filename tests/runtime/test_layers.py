"""Convolutions, pools, resizes and their kin, from ONNX to every target. Each model holds many variants of one op."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import noise, onnx_model


class Variants:
    """A model with one node for each variant, whose outputs are named after it."""

    def __init__(self, opset=20, **inputs):
        self.opset, self.shapes, self.nodes, self.constants = opset, inputs, [], []

    def add(self, op, *inputs, outputs=1, **attributes):
        """An input is the name of one of the model's, an array, or None."""
        label = "_".join([op, str(len(self.nodes)), *(f"{key}={value}" for key, value in attributes.items())])
        names = [f"{label}_{index}".replace(" ", "") for index in range(outputs)]
        self.nodes.append(helper.make_node(op, list(map(self.name_of, inputs)), names, **attributes))

    def name_of(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(operand), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def model(self):
        inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, s) for name, s in self.shapes.items()]
        outputs = [onnx.ValueInfoProto(name=name) for node in self.nodes for name in node.output]
        graph = helper.make_graph(self.nodes, "variants", inputs, outputs, self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def check(self, ferry, target, *sizes, scale=1):
        """Each of `sizes` gives the named axes their sizes for one run."""
        feeds = [
            {name: scale * noise(*(given.get(n, n) for n in shape), seed=name) for name, shape in self.shapes.items()}
            for given in sizes or [{}]
        ]
        return ferry.check(self.model(), target, inputs=feeds)


IMAGES = {"distinct": [2, 4, 9, 8], "equal": [4, 4, 4, 4], "dynamic": ["n", 4, "h", "w"]}
IMAGE_SIZES = [{"n": 1, "h": 7, "w": 10}, {"n": 2, "h": 8, "w": 5}]


@pytest.fixture(params=IMAGES)
def images(request):
    return Variants(x=IMAGES[request.param])


def floats(*values):
    return np.array(values, np.float32)


def test_conv(ferry, target, images):
    for outputs, groups in [(6, 1), (6, 2), (4, 4), (8, 4)]:
        weights, bias = noise(outputs, 4 // groups, 3, 2), noise(outputs)
        images.add("Conv", "x", weights, group=groups, pads=[1, 0, 1, 1])
        images.add("Conv", "x", weights, bias, group=groups, strides=[2, 3], pads=[1, 2, 0, 1])
        images.add("Conv", "x", weights, bias, group=groups, strides=[2, 1], dilations=[1, 2], pads=[0, 1, 2, 1])
        for mode in ["SAME_UPPER", "VALID"]:
            images.add("Conv", "x", weights, bias, group=groups, strides=[2, 2], auto_pad=mode)
    images.check(ferry, target, *IMAGE_SIZES)


def test_conv_transpose(ferry, target, images):
    for outputs, groups in [(3, 1), (6, 2), (4, 4)]:
        bias = noise(outputs)
        for kernel, attributes in [
            ([2, 2], {"strides": [2, 2]}),
            ([4, 4], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
            ([3, 3], {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [1, 1]}),
            ([1, 2], {"strides": [3, 3], "output_padding": [2, 1]}),
            ([3, 2], {"pads": [2, 0, 1, 1]}),
            ([3, 2], {"strides": [2, 1], "dilations": [2, 3], "pads": [1, 0, 0, 2]}),
        ]:
            images.add("ConvTranspose", "x", noise(4, outputs // groups, *kernel), bias, group=groups, **attributes)
    images.check(ferry, target, *IMAGE_SIZES)


@pytest.mark.may_be_refused_by("ncnn")
def test_computed_weights(ferry, target):
    model = Variants(x=[2, 4, 5, 6], w=[4, 2, 3, 2], square=[4, 4, 2, 2], b=[4])
    for op in ["Conv", "ConvTranspose"]:
        model.add(op, "x", "w", "b", group=2, strides=[2, 1], pads=[1, 0, 1, 1])
        model.add(op, "x", "square", strides=[2, 2])
        model.add(op, "x", noise(4, 4, 1, 1), "b")
    model.check(ferry, target)


def test_pools(ferry, target, images):
    for window, rounds_up in itertools.product(
        [
            {"kernel_shape": [2, 2], "strides": [2, 2]},
            {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
            {"kernel_shape": [3, 2], "strides": [1, 3], "pads": [2, 0, 1, 1]},
            {"kernel_shape": [2, 2], "strides": [2, 1], "dilations": [2, 3], "pads": [1, 1, 0, 1]},
        ],
        [0, 1],
    ):
        images.add("MaxPool", "x", ceil_mode=rounds_up, **window)
        for counts in [0, 1]:
            images.add("AveragePool", "x", ceil_mode=rounds_up, count_include_pad=counts, **window)
    images.check(ferry, target, *IMAGE_SIZES)


@pytest.mark.parametrize("sizes", [[9], ["d"], [5, 6, 4], ["d", 4, 4]], ids=str)
def test_lines_and_volumes(ferry, target, sizes):
    rank = len(sizes)
    model = Variants(x=[2, 4, *sizes])
    kernel = [3, 2, 2][:rank]
    for window in [{}, {"strides": [2, 1, 2][:rank], "pads": [1, 0, 1][:rank] + [2, 1, 0][:rank]}]:
        for groups in [1, 2, 4]:
            for op in ["Conv", "ConvTranspose"]:
                model.add(op, "x", noise(4, 4 // groups, *kernel), noise(4), group=groups, **window)
        for op in ["MaxPool", "AveragePool"]:
            model.add(op, "x", kernel_shape=kernel, **window)
    model.add("Conv", "x", noise(3, 4, *kernel), dilations=[2] * rank)
    for mode in ["nearest", "linear"]:
        model.add("Resize", "x", None, floats(1, 1, *[2, 1.5, 3][:rank]), mode=mode)
    model.check(ferry, target, {"d": 5}, {"d": 8})


COORDINATES = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(ferry, target, images, mode):
    choices = {
        "nearest": [{"nearest_mode": name} for name in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]],
        "linear": [{}, {"antialias": 1}],
        "cubic": [{}, {"cubic_coeff_a": -0.5, "exclude_outside": 1}],
    }
    for coordinates, attributes in itertools.product(COORDINATES, choices[mode]):
        for scales in [floats(1, 1, 2, 2), floats(1, 1, 0.75, 1.5)]:
            images.add("Resize", "x", None, scales, mode=mode, coordinate_transformation_mode=coordinates, **attributes)
    images.check(ferry, target, *IMAGE_SIZES)


def test_nearest_rounds_like_the_source(ferry, target):
    model = Variants(x=[1, 2, 14, 26])
    for size in [(46, 22), (82, 44), (1, 1)]:
        for coordinates, rounding in [("asymmetric", "floor"), ("half_pixel", "round_prefer_ceil")]:
            attributes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
            model.add("Resize", "x", None, None, np.array([1, 2, *size]), **attributes)
    model.check(ferry, target)


def test_depth_and_space(ferry, target):
    model = Variants(x=["n", 8, 4, 6], y=[1, 4, 3, 3])
    for name, mode in itertools.product("xy", ["DCR", "CRD"]):
        model.add("DepthToSpace", name, blocksize=2, mode=mode)
    model.add("SpaceToDepth", "x", blocksize=2)
    model.check(ferry, target, {"n": 1}, {"n": 3})


def test_norms(ferry, target, images):
    for axis in range(4):
        images.add("Softmax", "x", axis=axis)
        images.add("LogSoftmax", "x", axis=axis)
        images.add("LpNormalization", "x", axis=axis)
    images.add("InstanceNormalization", "x", noise(4), noise(4, seed=1), epsilon=0.1)
    images.add("LRN", "x", size=3, alpha=0.7, beta=0.6, bias=1.5)
    images.check(ferry, target, *IMAGE_SIZES)


@pytest.mark.parametrize("rows", [3, "m"])
@pytest.mark.may_be_refused_by("ncnn")
def test_products(ferry, target, rows):
    model = Variants(a=[2, 1, rows, 4], b=[3, 4, 5], c=[4, 4], v=[4], deep=[2, 1, 2, 3, 4, 4])
    for left, right in [
        "ab",
        "ac",
        "cb",
        "av",
        "vb",
        "vv",
        "cc",
        ("deep", "b"),
        ("a", noise(4, 2)),
        (noise(2, 4), "b"),
    ]:
        model.add("MatMul", left, right)
    for equation, *operands in [
        ("bxij,hjk->bhxik", "a", "b"),
        ("...ij,...jk", "a", noise(1, 3, 4, 5)),
        ("ii->i", "c"),
        ("ii", "c"),
        ("hjk,j,jl->lh", "b", "v", "c"),
        ("i,j->ji", "v", "v"),
        ("bxij,kj->k", "a", noise(3, 4)),
    ]:
        model.add("Einsum", *operands, equation=equation)
    model.check(ferry, target, {"m": 2}, {"m": 4})


@pytest.mark.parametrize("shape", [[3, 3, 3], [40, 2, 3], ["t", "n", 3]], ids=str)
@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
@pytest.mark.may_be_refused_by("ncnn")
def test_recurrent(ferry, target, op, gates, shape):
    size, batch = 3, shape[1]
    model = Variants(x=shape, one=[1, batch, size], two=[2, batch, size])

    def add(direction, lengths=None, peepholes=False, **attributes):
        count, state = (2, "two") if direction == "bidirectional" else (1, "one")
        width = gates * size
        operands = [noise(count, width, 3), noise(count, width, size, seed=1), noise(count, 2 * width), lengths, state]
        if op == "LSTM":
            operands += [state, noise(count, 3 * size) if peepholes else None]
        model.add(
            op, "x", *operands, outputs=3 if op == "LSTM" else 2, hidden_size=size, direction=direction, **attributes
        )

    model.add(op, "x", noise(1, gates * size, 3), noise(1, gates * size, size, seed=1), hidden_size=size)
    add("bidirectional")
    add("reverse", clip=0.8, **{"LSTM": {"peepholes": True}, "GRU": {"linear_before_reset": 1}, "RNN": {}}[op])
    functions = {"LSTM": ["HardSigmoid", "Softsign", "Relu"], "GRU": ["HardSigmoid", "Softsign"], "RNN": ["Softsign"]}
    add("forward", activations=functions[op], **({"input_forget": 1} if op == "LSTM" else {}))
    if batch != "n":
        add("bidirectional", lengths=np.array([2, 3, 1][:batch], np.int32))
    model.check(ferry, target, {"t": 4, "n": 2}, {"t": 2, "n": 1})


@pytest.mark.parametrize("shape", [[2, 3, 4, 5], ["n", 3, "h", "w"], [2, 2, 3, 4, 3]], ids=str)
def test_grid_sample(ferry, target, shape):
    axes = len(shape) - 2
    model = Variants(x=shape, grid=[shape[0], *[3, 4, 2][:axes], axes])
    modes = ["nearest", "linear", "cubic"] if axes == 2 else ["nearest", "linear"]
    for mode, outside, aligns in itertools.product(modes, ["zeros", "border", "reflection"], [0, 1]):
        model.add("GridSample", "x", "grid", mode=mode, padding_mode=outside, align_corners=aligns)
    model.check(ferry, target, *IMAGE_SIZES, scale=2.5)


def test_roi_align(ferry, target):
    model = Variants(x=[2, 3, "h", "w"])
    regions = floats([1, 2, 9, 7], [-3, -1, 30, 4], [4.2, 4.2, 4.6, 4.9])
    for mode, samples, shift in itertools.product(["avg", "max"], [0, 2], ["half_pixel", "output_half_pixel"]):
        attributes = {"mode": mode, "sampling_ratio": samples, "coordinate_transformation_mode": shift}
        model.add(
            "RoiAlign",
            "x",
            regions,
            np.array([1, 0, 1]),
            output_height=2,
            output_width=3,
            spatial_scale=0.7,
            **attributes,
        )
    model.check(ferry, target, *IMAGE_SIZES)


def test_deformable_conv(ferry, target):
    model = Variants(x=[2, 4, 5, 6], offsets=[2, 24, 3, 4], mask=[2, 12, 3, 4], opset=22)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 0], "offset_group": 2}
    model.add("DeformConv", "x", noise(6, 2, 3, 2), "offsets", noise(6), "mask", group=2, **window)
    model.add("DeformConv", "x", noise(3, 4, 3, 2), "offsets", **window)
    model.check(ferry, target, scale=2)


@pytest.mark.parametrize(("batch", "classes", "count"), [(1, 1, 30), (2, 3, 30), (1, 2, 600), ("n", 2, "k")])
@pytest.mark.may_be_refused_by("ncnn")
def test_suppression_breaks_ties_by_index(ferry, target, batch, classes, count):
    model = Variants(boxes=[batch, count, 4], scores=[batch, classes, count])
    model.add("NonMaxSuppression", "boxes", "scores", np.array([5]), floats(0.25), floats(0.5))
    model.add("NonMaxSuppression", "boxes", "scores", np.array([2**62]), floats(0.5), center_point_box=1)
    model.add("NonMaxSuppression", "boxes", "scores", np.array([7]), floats(1))
    sizes = [{"n": 1, "k": 9}, {"n": 2, "k": 20}]
    shapes = [[[given.get(n, n) for n in shape] for shape in model.shapes.values()] for given in sizes]
    feeds = [
        {"boxes": np.floor(noise(*boxes, low=1, high=6)), "scores": np.floor(noise(*scores, low=0, high=8)) / 8}
        for boxes, scores in shapes
    ]
    ferry.check(model.model(), target, inputs=feeds)


@pytest.mark.parametrize("length", [12, 1024])
def test_fourier_transforms(ferry, target, length):
    model = Variants(real=["n", length, 1], both=["n", length, 2], opset=17)
    model.add("DFT", "real", onesided=1)
    model.add("DFT", "both", np.array(length * 2))
    model.add("DFT", "both", np.array(length // 2), inverse=1)
    model.add("STFT", "real", np.array(3), noise(8))
    model.add("STFT", "real", np.array(4), None, np.array(6), onesided=0)
    model.check(ferry, target, {"n": 1}, {"n": 2})


def quantized_model(op, shape, weights, attributes):
    """One op between Quantize and Dequantize pairs, with a scale for each output channel of its weights."""
    constants = {"scale": np.float32(1 / 100), "zero": np.int8(-9), "wide": np.float32(1 / 25 if weights else 1 / 100)}
    dequantized = ""
    if weights:
        axis = 1 if op == "ConvTranspose" else 0
        count = weights[axis]
        constants["stored"] = noise(*weights, dtype="int8", low=-127, high=128)
        constants |= {"scales": noise(count, low=0.002, high=0.006), "zeros": np.zeros(count, np.int8)}
        dequantized = f"w = DequantizeLinear<axis={axis}>(stored, scales, zeros)"
    graph = f"""(float{shape} x) => (int8[{",".join("?" * len(shape))}] y) {{
        q = QuantizeLinear(x, scale, zero)
        real = DequantizeLinear(q, scale, zero)
        {dequantized}
        result = {op}<{attributes}>(real{", w" if weights else ""})
        y = QuantizeLinear(result, wide, zero)
    }}"""
    return onnx_model(graph, **constants)


@pytest.mark.parametrize(
    ("op", "shape", "weights", "attributes"),
    [
        ("Conv", [1, 4, 9], [6, 2, 3], "group=2, strides=[2], pads=[2,1]"),
        ("Conv", [1, 2, 4, 5, 4], [3, 2, 2, 3, 2], "pads=[1,1,0,0,1,1]"),
        ("Conv", [1, 3, 6, 6], [6, 1, 2, 2], "group=3, dilations=[2,2]"),
        ("ConvTranspose", [1, 3, 4, 5], [3, 4, 3, 3], "strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]"),
        ("ConvTranspose", [1, 3, 4, 5], [3, 4, 2, 2], "strides=[2,1], dilations=[2,2]"),
        ("MaxPool", [1, 3, 6, 6], None, "kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]"),
        ("MaxPool", [1, 3, 4, 6, 5], None, "kernel_shape=[2,2,2], strides=[2,2,2], ceil_mode=1"),
        ("AveragePool", [1, 3, 6, 6], None, "kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]"),
        ("AveragePool", [1, 3, 6, 6], None, "kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1"),
    ],
)
def test_quantized(ferry, target, op, shape, weights, attributes):
    result = ferry.check(quantized_model(op, shape, weights, attributes), target, steps=1)
    if target == "tflite":
        assert "DEQUANTIZE" not in result.report["ops"]


def test_a_size_that_only_a_cast_reveals_survives(ferry):
    model = onnx_model(
        """(float[1,6,4] boxes, float[1,1,6] scores) => (int32[?,3] y) {
            found = NonMaxSuppression(boxes, scores, most, overlap)
            narrow = Cast<to=6>(found)
            y = Slice(narrow, start, end)
        }""",
        most=[5],
        overlap=[0.3],
        start=[0],
        end=[3],
    )
    ferry.check(model, "tflite")
