"""What a TFLite file holds around its operators, in both directions."""

import io
import zipfile

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter

from harness import noise, onnx_model
from tflite_models import LiteModel, metadata_of, op_names, ops_of, parse, tflite_schema


def doubling():
    model = LiteModel()
    model.output(model.op("MUL", [model.input("x", [2]), np.float32(2)], "MulOptions"), "y")
    return model


def dense(model, weights):
    model.output(model.op("FULLY_CONNECTED", [model.input("x", [2, 64]), weights, None], "FullyConnectedOptions"), "y")
    return model


def nibbles(values):
    pairs = values.astype("uint8").reshape(-1, 2) & 15
    return pairs[:, 0] | pairs[:, 1] << 4


def test_written_file(ferry):
    model = onnx_model(
        "(float[n,6] x) => (float[n,5] y, float[n,4] z) { y = MatMul(x, w) z = Slice(x, from, to, axis) }",
        w=noise(6, 5),
        **{"from": [1], "to": [-1], "axis": [1]},
    )
    result = ferry.check(model, "tflite")
    assert sorted(ops_of(result)) == [("FULLY_CONNECTED", 1), ("STRIDED_SLICE", 1)]
    interpreter = Interpreter(str(result.path))
    assert interpreter.get_signature_list() == {"serving_default": {"inputs": ["x"], "outputs": ["y", "z"]}}
    assert [end["shape_signature"].tolist() for end in interpreter.get_output_details()] == [[-1, 5], [-1, 4]]
    root = tflite_schema.Model.GetRootAs(result.path.read_bytes())
    tables = [root.Buffers(i)._tab for i in range(1, root.BuffersLength())]
    assert [table.Vector(table.Offset(4)) % 16 for table in tables] == [0] * len(tables)


def test_slices_of_dynamic_axes_have_constant_bounds(ferry):
    model = onnx_model(
        "(float[n,m] x) => (float[?,?] y) { y = Slice(x, from, to) }", **{"from": [1, -3], "to": [99999999999, -1]}
    )
    assert op_names(ferry.check(model, "tflite")) == ["STRIDED_SLICE"]


def test_shape_with_a_long_formula(ferry):
    graph = "(float[6,3] x, int64[1] k) => (float[?,?] y) { s = Concat<axis=0>(k, rest) r = Reshape(x, s) y = Neg(r) }"
    ferry.check(onnx_model(graph, rest=[-1]), "tflite", inputs={"x": noise(6, 3), "k": np.array([2])})


def test_output_that_turns_empty_can_be_fetched(ferry):
    model = onnx_model("(int64[1] n) => (float[?] y) { y = ConstantOfShape(n) }")
    ferry.check(model, "tflite", inputs=[{"n": np.array([size])} for size in (3, 0)])


@pytest.mark.parametrize(("dtype", "wide"), [("int8", "int32"), ("uint8", "int32"), ("int16", "int64")])
def test_integer_model_crosses_circle_bit_for_bit(ferry, dtype, wide):
    model = LiteModel()
    zero = {"int8": -7, "uint8": 121, "int16": 0}[dtype]
    scale = 0.001 if dtype == "int16" else 0.05

    def result(factor, shape=(1, 6, 6, 4)):
        return model.tensor(shape, dtype, scale * factor, zero)

    def weighted(shape, axis, factor):
        scales = np.float32([0.004] if dtype == "uint8" else noise(shape[axis], low=0.002, high=0.005))
        stored = noise(*shape, dtype="int8", low=-127, high=127)
        if dtype == "uint8":
            weights = model.constant(stored.view("uint8"), scale=scales, zero=130)
        else:
            weights = model.constant(stored, scale=scales, axis=axis)
        return weights, model.constant(
            noise(shape[axis], dtype=wide, low=-900, high=900), scale=scales * scale * factor
        )

    x = model.op("QUANTIZE", [model.input("x", [1, 6, 6, 1])], to=result(1, [1, 6, 6, 1]))
    strides = {"strideH": 1, "strideW": 1}
    a = model.op(
        "DEPTHWISE_CONV_2D",
        [x, *weighted([1, 3, 3, 4], 3, 1)],
        "DepthwiseConv2DOptions",
        depthMultiplier=4,
        to=result(0.5),
        **strides,
    )
    b = model.op(
        "CONV_2D",
        [a, *weighted([4, 3, 3, 4], 0, 0.5)],
        "Conv2DOptions",
        fusedActivationFunction=1,
        to=result(0.7),
        **strides,
    )
    c = model.op("ADD", [a, b], "AddOptions", to=result(0.9))
    d = model.op("AVERAGE_POOL_2D", [c], "Pool2DOptions", filterHeight=2, filterWidth=2, to=result(0.9), **strides)
    e = model.op("FULLY_CONNECTED", [d, *weighted([5, 144], 0, 0.9)], "FullyConnectedOptions", to=result(2, [1, 5]))
    model.output(model.op("DEQUANTIZE", [e], to=model.tensor([1, 5])), "y")
    source = model.save(ferry)
    reference = ferry.run(source)
    back = ferry.check(
        ferry.convert(source, "circle", "--target", "one"),
        "tflite",
        expected=reference.named(),
        inputs=ferry.noise_for(source),
        tolerance=0,
    )
    assert back.run.ops == reference.ops
    # onert's kernels round in their own way, so they may be a step off.
    np.testing.assert_allclose(ferry.run(ferry.convert(source, "circle")).samples, reference.samples, atol=2.01 * scale)


def test_int4_weights_stay_packed(ferry):
    model = LiteModel()
    values = noise(32, 64, dtype="int8", low=-7, high=8)
    weights = model.constant(nibbles(values), shape=[32, 64], dtype="int4", scale=noise(32, low=0.1, high=0.2))
    source = dense(model, weights).save(ferry)
    result = ferry.check(source, "tflite", tolerance=0)
    assert tflite_schema.TensorType.INT4 in [tensor.type for tensor in parse(result).subgraphs[0].tensors]
    ferry.check(source, "onnx", tolerance=0.02)  # LiteRT also rounds the input to 8 bits


@pytest.mark.parametrize("block", [None, [2, 16], [4, 64]])
def test_blockwise_weights(ferry, block):
    model, (rows, columns) = LiteModel(), block or (1, 32)
    values = noise(4, 64, dtype="int8", low=-7, high=8)
    scales = noise(4 // rows, 64 // columns, dtype="float16", low=0.1, high=0.2)
    blocks = model.table(
        "BlockwiseQuantization", scales=model.constant(scales), zeroPoints=-1, blockSize=32, blockShape=block
    )
    quantization = model.table("QuantizationParameters", detailsType=2, details=blocks)
    weights = model.constant(nibbles(values), shape=[4, 64], dtype="int4", quantization=quantization)
    x = noise(2, 64)
    expected = x @ (values * scales.astype("float32").repeat(rows, axis=0).repeat(columns, axis=1)).T
    ferry.check(dense(model, weights).save(ferry), "tflite", "--dequantize", inputs={"x": x}, expected={"y": expected})


def test_an_output_that_nothing_produces_is_refused(ferry):
    model = LiteModel()
    model.output(model.op("NEG", [model.input("x", [3])]), "y")
    model.output(model.tensor([3]), "unwritten")
    message = ferry.refuse(model.save(ferry), "onnx")
    assert "unwritten" in message and "--outputs y" in message
    assert ferry.convert(model.save(ferry), "onnx", "--outputs", "y").report["ops"] == {"Neg": 1}


def sparse_weights(model, columns):
    """Blocks of 1 by 4 in half precision, two to a row."""

    def level(size):
        return model.table("DimensionMetadata", denseSize=size)

    listed = model.table("DimensionMetadata", format=1, arraySegmentsType=1, arrayIndicesType=3)
    listed.arraySegments = model.table("Int32Vector", values=[0, 2, 4, 6])
    listed.arrayIndices = model.table("Uint8Vector", values=columns)
    sparsity = model.table(
        "SparsityParameters", traversalOrder=[0, 1, 2], blockMap=[1], dimMetadata=[level(3), listed, level(4)]
    )
    stored = model.constant(noise(24, dtype="float16"), shape=[3, 64], sparsity=sparsity)
    return model.op(
        "DEQUANTIZE", [model.op("DENSIFY", [stored], to=model.tensor([3, 64], "float16"))], to=model.tensor([3, 64])
    )


def test_sparse_half_precision_weights(ferry, target):
    model = LiteModel()
    ferry.check(dense(model, sparse_weights(model, [0, 9, 3, 4, 1, 15])).save(ferry), target)


def test_buffers_outside_the_flatbuffer(ferry):
    model = LiteModel()
    weights = noise(3, 64)
    model.file.buffers.append(model.table("Buffer", offset=4096, size=weights.nbytes))
    dense(model, model.tensor([3, 64], buffer=1))
    ferry.check(ferry.save(model.content().ljust(4096, b"\0") + weights.tobytes(), "tflite"), "onnx")


def test_signatures_keep_their_names_and_share_weights(ferry):
    model = LiteModel()
    weights = noise(100, 64)
    shared = model.buffer(weights.tobytes())
    for key, graph in (("first", model), ("second", model.subgraph())):
        dense(graph, graph.tensor([100, 64], buffer=shared)).sign(key, [f"{key}_in"], [f"{key}_out"])
    source = model.save(ferry)
    result = ferry.check(ferry.convert(source, "circle"), "tflite")
    assert result.run.outputs == ["y"]
    assert result.path.stat().st_size < 1.2 * weights.nbytes
    runner = Interpreter(str(result.path)).get_signature_runner("second")
    np.testing.assert_allclose(runner(second_in=noise(2, 64))["second_out"], noise(2, 64) @ weights.T, atol=1e-5)
    assert "--signature" in ferry.refuse(source, "onnx", status=2)
    assert onnx.load(ferry.convert(source, "onnx", "--signature", "second").path).graph.input[0].name == "second_in"


def test_metadata_and_packed_files_cross_circle(ferry):
    model = doubling()
    model.metadata("TFLITE_METADATA", b"about the ends")
    file = io.BytesIO(model.content())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    source = ferry.save(file.getvalue(), "tflite")
    result = ferry.check(ferry.convert(source, "circle"), "tflite")
    assert metadata_of(result) == {"TFLITE_METADATA": b"about the ends"}
    with zipfile.ZipFile(result.path) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"
    assert not metadata_of(ferry.convert(source, "tflite", "--outputs", "x"))


def test_unknown_ops_pass_through_within_the_family(ferry):
    model = LiteModel()
    x = model.input("x", [6], "int32")
    values, positions = model.tensor([-1], "int32"), model.tensor([6], "int64")
    for result in model.op("UNIQUE", [x], "UniqueOptions", idxOutType=4, to=[values, positions]):
        model.output(result)
    source = model.save(ferry)
    circle = ferry.convert(source, "circle", "--target", "one")
    ferry.check(circle, "tflite", expected=ferry.run(source).named(), inputs=ferry.noise_for(source))

    words = model.op("Tokenize", [x, None], custom=b"options", to=model.tensor([6], "string"))
    model.output(model.op("RESHAPE", [words], "ReshapeOptions", newShape=[2, 3], to=model.tensor([2, 3], "string")))
    source = model.save(ferry)
    graph = parse(ferry.convert(ferry.convert(source, "circle", "--target", "one"), "tflite")).subgraphs[0]
    _, custom, reshape = graph.operators
    assert (bytes(custom.customOptions), custom.inputs[1]) == (b"options", -1)
    assert reshape.builtinOptions.newShape.tolist() == [2, 3]
    assert graph.tensors[reshape.outputs[0]].type == tflite_schema.TensorType.STRING
    message = ferry.refuse(source, "onnx")
    assert "Tokenize" in message
    assert "UNIQUE" in message

    model.output(model.op("GATHER", [words, np.int32([1])], "GatherOptions", to=model.tensor([1], "string")))
    assert ferry.convert(model.save(ferry), "circle", "--target", "one").report["ops"]["GATHER"] == 1


def with_too_few_inputs(model):
    model.graph.operators[0].inputs.pop()


def with_missing_tensor(model):
    model.graph.operators[0].inputs[1] = 99


def with_missing_code(model):
    model.graph.operators[0].opcodeIndex = 7


def with_short_constant(model):
    model.graph.tensors[model.graph.operators[0].inputs[1]].shape = [2]


def with_recursion(model):
    model.output(model.op("IF", [np.True_, 0], "IfOptions"))


def with_stray_sparse_index(model):
    model.output(sparse_weights(model, [0, 9, 3, 4, 1, 16]))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (with_too_few_inputs, "too few"),
        (with_missing_tensor, "no tensor 99"),
        (with_missing_code, "no operator code 7"),
        (with_short_constant, "4 bytes instead of 8"),
        (with_recursion, "runs itself"),
        (with_stray_sparse_index, "sparse"),
    ],
)
def test_invalid_files(ferry, damage, words):
    model = doubling()
    damage(model)
    assert words in ferry.refuse(model.save(ferry), "tflite")


def test_truncated_file(ferry):
    assert "truncated" in ferry.refuse(ferry.save(doubling().content()[:-40], "tflite"), "onnx")
