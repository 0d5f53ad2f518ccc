import os
import re
import subprocess

import numpy as np
import pytest

from harness import noise, onnx_model

# What each profile has to rewrite: five axes, a transposed product, reductions, a comparison and a deconvolution.
MODEL = onnx_model(
    """(float[1,4,6,6] x) => (float[1,4,12,12] y, float[1,4,6,6] z) {
        groups = Reshape(x, five)
        swapped = Transpose<perm=[0,2,1,4,3]>(groups)
        shuffled = Reshape(swapped, four)
        mean = ReduceMean<axes=[2,3]>(shuffled)
        top = ReduceMax<axes=[1]>(shuffled)
        above = Greater(shuffled, mean)
        picked = Where(above, top, shuffled)
        big = ConvTranspose<strides=[2,2], pads=[0,0,1,1]>(picked, w)
        y = Relu(big)
        keys = Transpose<perm=[0,1,3,2]>(x)
        scores = MatMul(x, keys)
        z = LayerNormalization(scores, scale)
    }""",
    five=[1, 2, 2, 6, 6],
    four=[1, 4, 6, 6],
    w=noise(4, 4, 3, 3),
    scale=noise(6),
)
LOOKUP = onnx_model(
    "(int64[1,5] ids) => (float[1,5,8] y) { next = Add(ids, one)  y = Gather(table, next) }", one=1, table=noise(5, 8)
)
PROFILES = [("gpu", "tflite"), ("micro", "tflite"), ("harmonyos", "ms"), ("ort-web", "onnx")]


def in_micro(ferry, result, feed):
    return ferry.runtimes.run("micro", result.path, [feed]).samples[0]


@pytest.mark.parametrize(("profile", "to"), PROFILES)
def test_a_profile_keeps_the_numbers_and_leaves_nothing_off_the_device(ferry, profile, to):
    assert ferry.check(MODEL, to, "--target", profile).report["warnings"] == []


@pytest.mark.parametrize(("profile", "to"), PROFILES)
def test_int64_inputs_are_narrowed_and_reported(ferry, profile, to):
    ids = noise(1, 5, dtype="int64")
    expected = ferry.run(LOOKUP, {"ids": ids}).named()
    result = ferry.check(LOOKUP, to, "--target", profile, inputs={"ids": ids.astype(np.int32)}, expected=expected)
    assert result.report["warnings"] == ["the input ids is now int32, since this device has no int64"]
    assert ferry.json("verify", ferry.path_of(LOOKUP), result.path)["matches"]


def test_gpu_tensors_have_four_axes_at_most(ferry):
    graph = ferry.inspect(ferry.convert(MODEL, "tflite", "--target", "gpu"))["graphs"][0]
    assert max(len(value["shape"]) for value in graph["values"]) == 4


def test_harmonyos_gets_only_listed_operators(ferry):
    unlisted = {"ReduceFusion", "Greater", "Less", "Conv2dTransposeFusion", "LayerNormFusion"}
    assert len(unlisted & set(ferry.convert(MODEL, "ms").report["ops"])) == 4
    assert not unlisted & set(ferry.convert(MODEL, "ms", "--target", "harmonyos").report["ops"])


def test_harmonyos_pools_images_of_any_size(ferry):
    model = onnx_model(
        "(float[n,3,h,w] x) => (float[n,4,h,w] y) { c = Conv(x, k)  mean = GlobalAveragePool(c)  y = Mul(c, mean) }",
        k=noise(4, 3, 1, 1),
    )
    assert ferry.check(model, "ms", "--target", "harmonyos").report["warnings"] == []


def test_what_leaves_the_accelerator_is_named_with_and_without_writing(ferry):
    model = onnx_model("(float[1,9] x) => (float[1,2] best, int64[1,2] at) { best, at = TopK(x, k) }", k=[2])
    model.graph.node[0].name = "ranking"
    (warning,) = ferry.check(model, "tflite", "--target", "gpu").report["warnings"]
    assert warning == "TopK, 1 node (ranking): the GPU delegate's CAST has no int64"
    inspection = ferry.inspect(model, "--target", "gpu")
    assert (inspection["to"], inspection["convertible"], inspection["warnings"]) == ("tflite", True, [warning])
    assert "TopK, 1 node (ranking): TFLite Micro" in ferry.refuse(model, "tflite", "--target", "micro")


def test_dynamic_axes_are_named(ferry):
    model = onnx_model("(float[n,3] x) => (float[n,3] y) { y = Relu(x) }")
    assert "--dim n=N" in ferry.refuse(model, "tflite", "--target", "micro")
    assert "--dim n=N" in ferry.convert(model, "tflite", "--target", "gpu").report["warnings"][0]


def test_a_profile_of_another_format_is_bad_usage(ferry):
    assert "gpu (tflite)" in ferry.refuse(MODEL, "ms", "--target", "gpu", status=2)


def test_micro_runs_float_and_int8(ferry, tmp_path):
    feed = {"x": noise(1, 4, 6, 6)}
    for actual, expected in zip(
        in_micro(ferry, ferry.convert(MODEL, "tflite", "--target", "micro"), feed),
        ferry.run(MODEL, feed).samples[0],
        strict=True,
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-4)

    model = onnx_model(
        "(float[1,4,6,6] x) => (float[1,3] y) { c = Conv(x, w)  r = Relu(c)  f = Flatten(r)  y = Gemm(f, v) }",
        w=noise(5, 4, 3, 3),
        v=noise(80, 3),
    )
    np.save(tmp_path / "samples.npy", noise(32, 4, 6, 6))
    flags = ["--target", "micro", "--quantize", "int8", "--calibration", tmp_path / "samples.npy"]
    result = ferry.convert(model, "tflite", *flags)
    expected = ferry.run(model, feed).samples[0][0]
    np.testing.assert_allclose(in_micro(ferry, result, feed)[0], expected, atol=0.05 * np.abs(expected).max())
    assert result.report["registration"][0] == f"tflite::MicroMutableOpResolver<{len(result.report['ops'])}> resolver;"
    assert {"resolver.AddConv2D();", "resolver.AddFullyConnected();"} < set(result.report["registration"])


@pytest.mark.parametrize("name", ["my model.h", "9.c", "model.cc"])
def test_a_c_array_holds_the_file(ferry, tmp_path, name):
    binary = ferry.convert(MODEL, "tflite", "--target", "micro").path.read_bytes()
    ferry.json("convert", ferry.path_of(MODEL), "-o", tmp_path / name, "--target", "micro")
    source = (tmp_path / name).read_text()
    assert bytes.fromhex("".join(re.findall(r"0x(..),", source))) == binary
    assert f"_size = {len(binary)};" in source
    language = "c++" if name.endswith(".cc") else "c"
    subprocess.run([os.environ.get("CXX", "c++"), "-x", language, "-fsyntax-only", "-w", tmp_path / name], check=True)
