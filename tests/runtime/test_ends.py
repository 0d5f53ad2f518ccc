"""The options that change a model's inputs and outputs, and the messages for what cannot be converted."""

import numpy as np
import pytest

from harness import noise, onnx_model


def network(middle="Relu"):
    return onnx_model(
        f"""(float[n,3,h,6] x) => (float[n,2,h,6] y) {{
            a = Conv<pads=[1,1,1,1]>(x, v)
            b = {middle}(a)
            y = Conv(b, w)
        }}""",
        domains={"acme": 1},
        v=noise(4, 3, 3, 3),
        w=noise(2, 4, 1, 1),
    )


X = noise(2, 3, 5, 6)


def test_the_parts_on_either_side_of_a_cut_make_the_whole(ferry, target):
    whole = ferry.run(network(), {"x": X}).samples[0][0]
    head = ferry.run(ferry.convert(network("acme.Mystery"), target, "--outputs", "a"), {"x": X})
    assert head.outputs == ["a"]
    ferry.check(network(), target, "--inputs", "a", inputs={"a": head.samples[0][0]}, expected={"y": whole})


def test_a_node_is_bypassed_and_the_ends_renamed(ferry, target):
    expected = ferry.run(network("Identity"), {"x": X}).samples[0][0]
    flags = ["--bypass", "b", "--rename", "x=image", "--rename", "y=mask"]
    ferry.check(network("acme.Mystery"), target, *flags, inputs={"image": X}, expected={"mask": expected})


@pytest.mark.parametrize(
    ("flags", "shape"),
    [(["--dim", "n=2"], [2, 3, -1, 6]), (["--input-shape", "?,3,5,6"], [-1, 3, 5, 6]), ([], [-1, 3, -1, 6])],
)
@pytest.mark.not_for("ncnn")
def test_only_the_axes_that_are_named_are_fixed(ferry, target, flags, shape):
    assert ferry.check(network(), target, *flags, inputs={"x": X}).run.inputs[0][1] == shape


@pytest.mark.parametrize("to", ["tflite", "ms"])
def test_channels_last_ends_need_no_transpose(ferry, to):
    expected = np.moveaxis(ferry.run(network(), {"x": X}).samples[0][0], 1, -1)
    result = ferry.check(
        network(), to, "--io-layout", "nhwc", inputs={"x": np.moveaxis(X, 1, -1)}, expected={"y": expected}
    )
    assert result.report["transposes"] == 0


@pytest.mark.parametrize("name", ["x", "image"])
def test_a_renamed_input_takes_a_layout_by_either_name(ferry, name):
    result = ferry.convert(network(), "onnx", "--io-layout", f"{name}=nhwc", "--rename", "x=image")
    assert ferry.run(result, []).inputs == [("image", [-1, -1, 6, 3], "float32")]


def test_one_message_lists_every_unsupported_op_and_where_to_cut(ferry):
    graph = "(float[4] x) => (float[4] y) { a = Exp(x)  b = acme.First(a)  c = acme.First(b)  y = acme.Second(c) }"
    message = ferry.refuse(onnx_model(graph, domains={"acme": 1}), "tflite")
    assert "First, 2 nodes (b, c)" in message
    assert "Second, 1 node (y)" in message
    assert "--outputs a" in message


def test_unknown_ops_are_listed_for_both_branches(ferry):
    graph = """(float[4] x, bool c) => (float[4] y) {
        y = If(c) <then_branch = p() => (float[4] a) { a = acme.First(x) },
                   else_branch = q() => (float[4] b) { b = acme.Second(x) }>
    }"""
    problems = ferry.inspect(onnx_model(graph, domains={"acme": 1}), "--to", "tflite")["problems"]
    assert [problem["nodes"] for problem in problems] == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("content", "suffix", "advice"),
    [
        (b"", "onnx", "empty"),
        (b"Dear reader, this is a letter.\n", "onnx", "not a model"),
        (network().SerializeToString()[:300], "onnx", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "onnx", "git lfs pull"),
        (b"PK\x03\x04" + bytes(26) + b"archive/data.pkl", "bin", "torch.onnx.export"),
        (b"\x80\x02\x8a\nl\xfc\x9cF", "pth", "torch.onnx.export"),
        (b"\x89HDF\r\n\x1a\n" + bytes(64), "h5", "HDF5"),
        (b"PK\x03\x04" + bytes(26) + b'metadata.json{"keras_version"', "keras", "not a sound Keras model"),
        (b'\x40\0\0\0\0\0\0\0{"w":{"dtype":"F32"}}', "safetensors", "optimum-cli"),
        (b"\n\x90\x01\x08\x00\x10\xff", "pdmodel", "paddle2onnx"),
        (b'{"format": "layers-model", "modelTopology": {}}', "json", "not a sound TensorFlow.js layers model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_we_cannot_read_is_explained(ferry, content, suffix, advice):
    assert advice in ferry.refuse(ferry.save(content, suffix), "tflite")


@pytest.mark.parametrize("to", ["tflite", "onnx"])
def test_a_number_worked_out_from_a_size_keeps_its_64_bits(ferry, to):
    graph = "(float[n] x) => (int64[1] y) { size = Shape(x)  y = Mul(size, prime) }"
    ferry.check(onnx_model(graph, prime=2654435761), to)
