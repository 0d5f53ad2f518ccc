"""ncnn files, written here layer by layer, against what ncnn itself gives for them."""

import struct

import numpy as np
import pytest

from harness import noise, onnx_model

FLOAT16, BFLOAT16, INT8 = 0x01306B47, 0x01348B83, 0x000D4B38


def bare(count, **bounds):
    return noise(count, seed="bare", **bounds).tobytes()


def positive(count):
    return bare(count, low=0.5, high=2)


def tagged(count, tag=0):
    weights = noise(count)
    content = {
        0: weights.tobytes(),
        FLOAT16: weights.astype("float16").tobytes(),
        BFLOAT16: weights.view("uint16")[1::2].tobytes(),
        INT8: (weights * 127).astype("int8").tobytes(),
    }.get(tag, bare(256) + noise(count, dtype="uint8", high=256).tobytes())
    return struct.pack("<I", tag) + content + bytes(-len(content) % 4)


def scales(count):
    return bare(count, low=90, high=127)


def save_pair(ferry, lines, weights=b"", inputs="a"):
    """Each line is a type, its inputs and outputs as letters (or a dash), and its parameters."""
    layers = [f"Input in_{name} 0 1 {name}" for name in inputs]
    for number, line in enumerate(lines):
        type, bottoms, tops, *parameters = line.replace(" - ", " _ ").split()
        bottoms = bottoms.strip("_")
        layers.append(
            " ".join([type, f"layer{number}", str(len(bottoms)), str(len(tops)), *bottoms, *tops, *parameters])
        )
    blobs = sum(int(layer.split()[3]) for layer in layers)
    param = ferry.save("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]).encode(), "param")
    param.with_suffix(".bin").write_bytes(weights)
    return param


def check(ferry, param, feed, *flags, to="onnx", tolerance=1e-4):
    expected = ferry.run(param, feed).named()
    shapes = [f"--input-shape={name}={','.join(map(str, array.shape))}" for name, array in feed.items()]
    return ferry.check(param, to, *(flags or shapes), inputs=feed, expected=expected, tolerance=tolerance)


def each_on_its_own(ferry, x, forms, **options):
    """One model in which every form reads the same input. A form is a type with its parameters, and perhaps arrays."""
    forms = [(form, b"") if isinstance(form, str) else form for form in forms]
    copies, results = ([chr(first + i) for i in range(len(forms))] for first in (0x100, 0x400))
    lines = [f"Split a {''.join(copies)}"]
    for (form, _), copy, result in zip(forms, copies, results, strict=True):
        type, _, parameters = form.partition(" ")
        lines.append(f"{type} {copy} {result} {parameters}")
    check(ferry, save_pair(ferry, lines, b"".join(arrays for _, arrays in forms)), {"a": x}, **options)


def test_activations(ferry):
    forms = ["AbsVal", "BNLL", "CELU 0=0.7", "Clip 0=-0.5 1=0.3", "Dropout 0=0.5", "ELU", "Erf", "GELU", "GELU 0=1"]
    forms += ["Exp 0=2.0 1=0.5 2=1.0", "GLU 0=0", "HardSigmoid", "HardSwish 0=1.666667e-01", "HardSwish", "Mish"]
    forms += ["Log 0=10.0 2=4.0", "Power 0=2.0 1=3.0 2=1.0", "ReLU", "ReLU 0=0.1", "SELU", "Shrink 0=0.2", "Sigmoid"]
    forms += ["Softplus", "Swish", "TanH", "Threshold 0=0.2", "CELU 0=-2.0", "Noop", "DeepCopy"]
    forms += [("PReLU 0=4", bare(4)), ("Bias 0=4", bare(4)), ("Scale 0=4 1=1", bare(8))]
    forms += [("BatchNorm 0=4 1=1e-3", bare(8) + positive(8))]
    each_on_its_own(ferry, noise(2, 4, 3, 5, low=-3, high=3), forms)


def test_functions(ferry):
    forms = [f"UnaryOp 0={type}" for type in range(28) if type != 25]
    forms += [f"BinaryOp 0={type} 1=1 2=0.37" for type in range(17)]
    each_on_its_own(ferry, noise(1, 3, 5, low=0.1, high=0.9), forms)


@pytest.mark.parametrize("other", [(4,), (5,), (4, 3), (1, 3, 1)], ids=str)
def test_a_lower_rank_is_aligned_as_ncnn_does(ferry, other):
    param = save_pair(ferry, ["BinaryOp ab y 0=1"], inputs="ab")
    check(ferry, param, {"a": noise(2, 4, 3, 5), "b": noise(1, *other)})


def test_layers_with_several_inputs(ferry):
    lines = ["Split a cdefg", "Split b hijkl", "Eltwise ch v 0=1 -23301=2,0.5,-2.0", "Eltwise di w 0=2"]
    lines += ["Concat ej x 0=-2", "Crop k m -23309=1,1 -23310=1,3 -23311=1,2", "CopyTo fm y -23309=1,2 -23311=1,-1"]
    lines += ["Cast g n 0=1 1=2", "Cast n o 0=2 1=1", "MatMul ol z 0=1"]
    check(ferry, save_pair(ferry, lines, inputs="ab"), {"a": noise(1, 4, 3, 5), "b": noise(1, 4, 3, 5, seed=1)})


def test_movement(ferry):
    forms = [*(f"Permute 0={order}" for order in range(6)), "Flatten", "Flip -23300=2,0,-1", "ExpandDims -23303=1,1"]
    forms += [
        "Reshape 0=0 1=-1",
        'Reshape 6="-1,*(0h,2),floor(/(0c,2.5))"',
        "Reshape 0=6 1=-1 12=0",
        "Reshape 0=-1 1=6 13=0 12=0",
    ]
    forms += [
        "Crop 0=1 1=1 2=2 3=3 4=-233 5=2 7=1",
        "Crop 9=1,-3 10=-233,-1 11=0,2",
        'Crop 19="1" 20="//(0w,2)" 21="2"',
    ]
    forms += [
        "Padding 0=1 1=2 2=0 3=1 5=2.5 7=1",
        "Padding 0=1 3=2 4=1",
        "Padding 1=2 2=2 4=2",
        ("Padding 0=1 6=6", bare(6)),
    ]
    forms += ["ShuffleChannel 0=2", "ShuffleChannel 0=2 1=1", "Tile 0=1 1=2", "Tile -23302=3,2,1,3"]
    forms += ["Reorg 0=2", "Reorg 0=2 1=1"]
    each_on_its_own(ferry, noise(2, 6, 4, 6), forms)
    each_on_its_own(ferry, noise(1, 2, 3, 4, 5), [f"Permute 0={order}" for order in range(24)])
    each_on_its_own(
        ferry, noise(1, 8, 1, 3), ["Squeeze 1=1", "Squeeze -23303=1,1", "PixelShuffle 0=2", "PixelShuffle 0=2 1=1"]
    )


def test_slices_and_constants(ferry):
    lines = ["Split a bc", "Slice b def -23300=3,1,-233,-233 1=1", "Slice c gh -23302=1,-2 1=0"]
    lines += ["MemoryData - m 0=5 1=1 21=0", "BinaryOp hm y 0=2"]
    check(ferry, save_pair(ferry, lines, tagged(5, FLOAT16)), {"a": noise(2, 4, 5)})


def test_reductions_and_norms(ferry):
    forms = [f"Reduction 0={type} 1=0 -23303=2,0,2 4={type % 2} 5=1" for type in range(11)]
    forms += ["Reduction 0=3 2=2.0", "Softmax", "Softmax 0=-1 1=1", "CumulativeSum 0=1", "LRN 1=3 2=0.3"]
    forms += ["LRN 1=2", "LRN 1=4"]
    forms += [("LayerNorm 0=5", bare(10)), "LayerNorm 0=15 2=0", ("RMSNorm 0=5", bare(5))]
    forms += [("GroupNorm 0=2 1=4", bare(8)), ("InstanceNorm 0=4", bare(8))]
    forms += [("Normalize 3=4", bare(4)), ("Normalize 0=1 1=1 3=1 4=0 9=1", bare(1))]
    each_on_its_own(ferry, noise(2, 4, 3, 5, low=0.1), forms)


def test_a_mat_of_three_axes_is_a_volume_of_depth_one(ferry):
    forms = ["Pooling3D 0=1 1=2 21=1 2=2", "Pooling3D 4=1"]
    forms += [(f"{type} 0=2 1=2 21=1 6=32", tagged(32)) for type in ("Convolution3D", "Deconvolution3D")]
    each_on_its_own(ferry, noise(1, 4, 6, 6), forms)


@pytest.mark.parametrize(("suffix", "sizes"), [("1D", [9]), ("", [8, 9]), ("3D", [5, 8, 9])])
def test_windows(ferry, suffix, sizes):
    taps = 3 ** len(sizes)
    forms = []
    for type in ("Convolution", "Deconvolution"):
        forms += [
            (f"{type}{suffix} 0=6 1=3 3=2 4=1 15=0 5=1 6={24 * taps} 9=2 -23310=1,0.1", tagged(24 * taps) + bare(6))
        ]
        forms += [(f"{type}DepthWise{suffix} 0=6 1=3 2=2 6={12 * taps} 7=2 9=6 -23310=2,0.2,0.5", tagged(12 * taps))]
    forms += [
        (f"Convolution{suffix} 0=2 1=3 3=2 4={mode} 6={8 * taps} 18=0.5", tagged(8 * taps)) for mode in (-233, -234)
    ]
    forms += [(f"Deconvolution{suffix} 0=2 1=3 3=2 18=1 6={8 * taps} 9=4", tagged(8 * taps))]
    forms += [
        f"Pooling{suffix} 0={type} 1=3 2=2 3={int(mode < 2)} 5={mode} 6={counts}"
        for type in (0, 1)
        for mode in range(4)
        for counts in {0, type}
    ]
    forms += [f"Pooling{suffix} 0=1 4=1", f"Pooling{suffix} 7=1 8=4", f"Pooling{suffix} 0=1 7=1 8=2"]
    each_on_its_own(ferry, noise(1, 4, *sizes), forms)


def test_resampling(ferry):
    forms = [f"Interp 0={type} {size}" for type in (1, 2, 3) for size in ("1=2.0 2=1.5", "3=7 4=4", '9="+(0w,3),0h"')]
    each_on_its_own(ferry, noise(1, 2, 5, 7), [*forms, "Interp 0=2 3=9 4=8 6=1"])
    lines = ["Split a cde", "Split b fgh", "GridSample cf x", "GridSample dg y 0=2 2=1", "GridSample eh z 0=3 1=2"]
    feed = {"a": noise(1, 2, 5, 7), "b": noise(1, 3, 4, 2, low=-1.3, high=1.3)}
    check(ferry, save_pair(ferry, lines, inputs="ab"), feed)


def test_products_and_sequences(ferry):
    forms = [("InnerProduct 0=3 1=1 2=24 9=1", tagged(24) + bare(3)), ("InnerProduct 0=3 2=120", tagged(120))]
    forms += [("Gemm 0=0.5 1=2.0 3=1 5=1 6=1 8=3 9=8 10=4", tagged(24) + tagged(3))]
    forms += [("Gemm 2=1 4=1 6=1 7=2 9=5 10=1 11=1 14=1", tagged(10) + tagged(2))]
    forms += [f"Einsum -23300=5,{','.join(map(str, b'ij->i'))}"]
    forms += [("MultiHeadAttention 0=8 1=2 2=64", (tagged(64) + bare(8)) * 4)]
    for type, gates, biases in (("LSTM", 4, 4), ("GRU", 3, 4), ("RNN", 1, 1)):
        for direction, count in ((0, 1), (1, 1), (2, 2)):
            arrays = tagged(24 * gates * count) + tagged(3 * biases * count) + tagged(9 * gates * count)
            forms.append((f"{type} 0=3 1={24 * gates * count} 2={direction}", arrays))
    each_on_its_own(ferry, noise(2, 5, 8), forms)


def test_attention_with_rotation_and_a_mask(ferry):
    lines = ["Split a qkv", "MemoryData - c 0=4 1=5", "MemoryData - s 0=4 1=5", "RotaryEmbed qcs r"]
    lines += ["MemoryData - m 0=5 1=5", "SDPA rkvm y 5=1"]
    check(ferry, save_pair(ferry, lines, bare(20) + positive(20) + bare(25)), {"a": noise(1, 2, 5, 8)})


def test_an_input_of_embed_is_int32(ferry):
    lines = ["Split a bc", "Embed b y 0=3 1=7 2=1 3=21", "Dequantize c z"]
    param = save_pair(ferry, lines, tagged(21) + bare(3) + bare(1))
    check(ferry, param, {"a": np.int32([[6, 0, -1, 9, 3]])})


@pytest.mark.parametrize("tag", [FLOAT16, BFLOAT16, 1], ids=["float16", "bfloat16", "table"])
def test_compact_weights(ferry, tag):
    param = save_pair(ferry, ["Convolution a y 0=3 1=3 5=1 6=81"], tagged(81, tag) + bare(3))
    check(ferry, param, {"a": noise(1, 3, 5, 5)}, to="tflite")


def test_int8_layers(ferry):
    lines = ["Convolution a b 0=4 1=1 5=1 6=12 8=2 9=1", "ConvolutionDepthWise b c 0=4 1=3 6=36 7=4 8=1"]
    lines += ["InnerProduct c y 0=2 2=72 8=2"]
    weights = (
        tagged(12, INT8) + bare(4) + scales(4) + scales(1) + tagged(36, INT8) + scales(4) + bare(1, low=30, high=40)
    )
    weights += tagged(72, INT8) + scales(2) + bare(1, low=20, high=30)
    check(ferry, save_pair(ferry, lines, weights), {"a": noise(1, 3, 5, 5)}, tolerance=0.02)


def test_dynamic_sizes(ferry):
    lines = ["Pooling a b 1=2 2=2", "Interp b c 0=1 1=2.0 2=2.0", "Reshape c y 0=-1 1=3"]
    param = save_pair(ferry, lines)
    for shape in ((1, 3, 5, 8), (2, 3, 6, 3)):
        check(ferry, param, {"a": noise(*shape)}, "--input-shape=a=?,3,?,?")


def test_a_file_without_shapes_asks_for_them(ferry):
    param = save_pair(ferry, ["ReLU a y"])
    assert "--input-shape" in ferry.refuse(param, "onnx")
    assert ferry.inspect(param)["ops"] == {"ReLU": 1}


@pytest.mark.parametrize(
    ("lines", "weights", "words"),
    [
        (["Convolution a y 0=3 1=3 6=81"], tagged(80), "ends before its weights"),
        (["ReLU a y 7=1"], b"", "#7"),
        (["Custom a b", "Bias b y 0=3"], bare(3), "we do not know"),
        (["Softmax a y 0=1"], b"", "no longer loads"),
        (['Reshape a y 6="*(0w)"'], b"", "lacks an operand"),
        (["Shrink a y 1=-1.0"], b"", "negative"),
        (["Flatten a b", "Pooling b y 4=1"], b"", "no channels"),
    ],
    ids=["short", "parameter", "custom", "old", "expression", "shrink", "pool"],
)
def test_bad_files_are_refused(ferry, lines, weights, words):
    assert words in ferry.refuse(save_pair(ferry, lines, weights), "onnx", "--input-shape=1,3,5,5")


def test_the_weights_file_is_asked_for_by_name(ferry):
    param = ferry.convert(onnx_model("(float[2] x) => (float[2] y) { y = Neg(x) }"), "ncnn").path
    param.with_suffix(".bin").unlink()
    done = ferry.cli("inspect", param)
    assert done.returncode != 0
    assert param.with_suffix(".bin").name in done.stderr
