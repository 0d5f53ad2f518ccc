"""The expected numbers are the layers' definitions in NumPy, which also covers those of Caffe's branches."""

import numpy as np
import pytest

from harness import noise

X = noise(2, 4, 5, 5)
INPUT = 'input: "data" input_dim: 2 input_dim: 4 input_dim: 5 input_dim: 5\n'


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def save(folder, text, blobs=(), *, old=False):
    """The weights belong to the layer named "it"."""
    layer, name, blob = (2, 4, 6) if old else (100, 1, 7)
    content = field(name, b"it") + b"".join(field(blob, field(5, np.float32(each).tobytes())) for each in blobs)
    (folder / "net.caffemodel").write_bytes(field(layer, content))
    (folder / "net.prototxt").write_text(text)
    return folder / "net.prototxt"


def one_layer(kind, parameters=""):
    return INPUT + f'layer {{ name: "it" type: "{kind}" bottom: "data" top: "out" {parameters} }}'


def channels(vector):
    return vector[:, None, None]


W, B, S = noise(6, 2), noise(6), noise(4)
FULL = noise(3, 100)
SPREAD = np.einsum("ngchw,gcoij->ngohiwj", X.reshape(2, 2, 2, 5, 5), noise(2, 2, 3, 2, 2)).reshape(2, 6, 10, 10)
PADDED = np.pad(X, [(0, 0), (0, 0), (1, 0), (1, 0)])
ENERGY = sum(np.pad(X * X, [(0, 0), (1, 1), (0, 0), (0, 0)])[:, k : k + 4] for k in range(3))
QUARTERS = np.pad(X, [(0, 0), (0, 0), (1, 0), (1, 0)], constant_values=-9).reshape(2, 4, 2, 3, 2, 3).max((3, 5))
LAYERS = {
    "Convolution": (
        "convolution_param { num_output: 6 kernel_size: 1 group: 2 stride: 2 weight_filler { type: 'msra' } }",
        [W, B],
        np.einsum("ngchw,goc->ngohw", X[..., ::2, ::2].reshape(2, 2, 2, 3, 3), W.reshape(2, 3, 2)).reshape(2, 6, 3, 3)
        + channels(B),
    ),
    "Deconvolution": (
        "convolution_param { num_output: 6 kernel_size: 2 stride: 2 group: 2 bias_term: false }",
        [noise(2, 2, 3, 2, 2)],
        SPREAD,
    ),
    "InnerProduct": ("inner_product_param { num_output: 3 }", [FULL, B[:3]], X.reshape(2, -1) @ FULL.T + B[:3]),
    "Pooling": (
        "pooling_param { pool: AVE kernel_size: 2 stride: 2 pad: 1 }",
        [],
        PADDED.reshape(2, 4, 3, 2, 3, 2).mean((3, 5)),
    ),
    "LRN": ("lrn_param { local_size: 3 alpha: 0.6 k: 2 }", [], X / (2 + 0.2 * ENERGY) ** 0.75),
    "BatchNorm": ("", [S, S * S + 1, [2]], (X - channels(S / 2)) / np.sqrt(channels((S * S + 1) / 2) + 1e-5)),
    "BatchNorm of NVIDIA": (
        "batch_norm_param { scale_bias: true }",
        [S, S * S + 1, [2], B[:4], B[2:]],
        (X - channels(S)) / np.sqrt(channels(S * S + 1) + 1e-5) * channels(B[:4]) + channels(B[2:]),
    ),
    "Dropout": ("dropout_param { dropout_ratio: 0.25 }", [], X),
    "Dropout of Faster R-CNN": ("dropout_param { dropout_ratio: 0.25 scale_train: false }", [], 0.75 * X),
    "Scale": ("scale_param { bias_term: true }", [S, B[:4]], X * channels(S) + channels(B[:4])),
    "PReLU": ("", [S], np.where(X > 0, X, X * channels(S))),
    "Exp": ("exp_param { base: 2 scale: 3 shift: 1 }", [], 2 ** (3 * X + 1)),
    "MVN": ("", [], (X - X.mean((2, 3), keepdims=True)) / X.std((2, 3), keepdims=True)),
    "Normalize": (
        "norm_param { across_spatial: false channel_shared: false }",
        [S],
        X / np.linalg.norm(X, axis=1, keepdims=True) * channels(S),
    ),
    "Permute": ("permute_param { order: 0 order: 3 }", [], X.transpose(0, 3, 1, 2)),
    "Reshape": ("reshape_param { axis: 1 shape { dim: 0 dim: -1 } }", [], X.reshape(2, 4, 25)),
    "Reduction": ("reduction_param { operation: ASUM axis: 2 coeff: 2 }", [], 2 * np.abs(X).sum((2, 3))),
    "ArgMax": ("argmax_param { axis: 1 }", [], X.argmax(1)[:, None]),
    "AbsVal": ("", [], abs(X)),
    "BNLL": ("", [], np.log1p(np.exp(X))),
    "Bias": ("bias_param { axis: 0 num_axes: 2 }", [W[:4]], X + W[:4].reshape(2, 4, 1, 1)),
    "Clip": ("clip_param { min: -0.2 max: 0.5 }", [], X.clip(-0.2, 0.5)),
    "ELU": ("elu_param { alpha: 0.5 }", [], np.where(X > 0, X, np.expm1(X) / 2)),
    "Log": ("log_param { base: 2 scale: 3 shift: 4 }", [], np.log2(3 * X + 4)),
    "Power": ("power_param { power: 1.5 scale: 2 shift: 3 }", [], (2 * X + 3) ** 1.5),
    "ReLU": ("relu_param { negative_slope: 0.1 engine: CUDNN }", [], np.where(X > 0, X, X / 10)),
    "Sigmoid": ("sigmoid_param { engine: CAFFE }", [], 1 / (1 + np.exp(-X))),
    "Softmax": ("softmax_param { axis: 2 }", [], np.exp(X) / np.exp(X).sum(2, keepdims=True)),
    "Swish": ("swish_param { beta: 2 }", [], X / (1 + np.exp(-2 * X))),
    "TanH": ("loss_weight: 0", [], np.tanh(X)),
    "Threshold": ("threshold_param { threshold: 0.3 }", [], X > 0.3),
    "Flatten": ("flatten_param { axis: 1 end_axis: 2 }", [], X.reshape(2, 20, 5)),
    "Tile": ("tile_param { axis: 2 tiles: 3 }", [], np.tile(X, (1, 1, 3, 1))),
    "Concat": ('bottom: "data" concat_param { concat_dim: 2 }', [], np.concatenate([X, X], 2)),
    "Eltwise": ('bottom: "data" eltwise_param { coeff: 2 coeff: -0.5 }', [], 1.5 * X),
    "SPP": ("spp_param { pyramid_height: 2 }", [], np.hstack([X.max((2, 3)), QUARTERS.reshape(2, 16)])),
    "BatchNorm in its own TRAIN phase": (
        "phase: TRAIN",
        [S, S * S + 1, [2]],
        (X - channels(X.mean((0, 2, 3)))) / np.sqrt(channels(X.var((0, 2, 3))) + 1e-5),
    ),
}


@pytest.mark.parametrize("kind", LAYERS)
def test_layer(ferry, kind):
    parameters, blobs, expected = LAYERS[kind]
    model = save(ferry.folder, one_layer(kind.split()[0], parameters), blobs)
    result = ferry.check(model, "onnx", inputs={"data": X}, expected={"out": np.float32(expected)})
    assert not result.report["warnings"]


def test_layers_with_several_blobs(ferry):
    text = f"""{INPUT} layer {{ type: "Input" top: "picks" input_param {{ shape {{ dim: 3 }} }} }}
        layer {{ name: "split" type: "Split" bottom: "data" top: "a" top: "b" }}
        layer {{ type: "Slice" bottom: "a" top: "head" top: "rest" slice_param {{ axis: 2 slice_point: 2 }} }}
        layer {{ name: "hush" type: "Silence" bottom: "rest" }}
        layer {{ type: "Crop" bottom: "b" bottom: "head" top: "crop" crop_param {{ offset: 3 offset: 0 }} }}
        layer {{ name: "reindex" type: "BatchReindex" bottom: "crop" bottom: "picks" top: "x" }}
        layer {{ name: "it" type: "Embed" bottom: "picks" top: "y" embed_param {{ input_dim: 6 num_output: 2 }} }}"""
    inputs, expected = (
        {"data": X, "picks": np.float32([1, 1, 0])},
        {"x": X[[1, 1, 0], :, 3:], "y": W[[1, 1, 0]] + S[:2]},
    )
    ferry.check(save(ferry.folder, text, [W, S[:2]]), "onnx", inputs=inputs, expected=expected)


def test_parameter(ferry):
    text = f"""{INPUT} layer {{ name: "it" type: "Parameter" top: "p" parameter_param {{ shape {{ dim: 4 }} }} }}
        layer {{ name: "scale" type: "Scale" bottom: "data" bottom: "p" top: "y" }}"""
    ferry.check(save(ferry.folder, text, [S]), "onnx", inputs={"data": X}, expected={"y": X * channels(S)})


def test_a_layer_in_place_changes_the_blob_that_a_reshape_shares(ferry):
    text = f"""{one_layer("TanH")}
        layer {{ name: "flat" type: "Flatten" bottom: "out" top: "flat" }}
        layer {{ name: "relu" type: "ReLU" bottom: "flat" top: "flat" }}
        layer {{ name: "y" type: "Exp" bottom: "out" top: "y" }}"""
    positive = np.tanh(X).clip(0)
    expected = {"flat": positive.reshape(2, -1), "y": np.exp(positive)}
    ferry.check(save(ferry.folder, text), "onnx", inputs={"data": X}, expected=expected)


def test_only_the_first_layer_of_a_name_has_weights(ferry):
    def followed_by(kind):
        return save(
            ferry.folder, one_layer("PReLU") + f'layer {{ name: "it" type: "{kind}" bottom: "out" top: "y" }}', [S]
        )

    expected = {"y": np.tanh(np.where(X > 0, X, X * channels(S)))}
    ferry.check(followed_by("TanH"), "onnx", inputs={"data": X}, expected=expected)
    assert "no earlier layer" in ferry.refuse(followed_by("PReLU"), "onnx")


def test_dropout_in_its_own_train_phase_is_refused(ferry):
    assert "TRAIN" in ferry.refuse(save(ferry.folder, one_layer("Dropout", "phase: TRAIN")), "onnx")


def test_a_data_layer_that_prepares_its_images_must_be_cut_off(ferry):
    text = """layer { name: "images" type: "Data" top: "data" transform_param { scale: 0.5 } }
        layer { name: "it" type: "TanH" bottom: "data" top: "out" }"""
    model = save(ferry.folder, text)
    assert "--inputs data" in ferry.refuse(model, "onnx")
    ferry.check(model, "onnx", "--inputs", "data", inputs={"data": X}, expected={"out": np.tanh(X)})


def test_rnn_keeps_its_state_between_runs(ferry):
    text = """input: "x" input_shape { dim: 1 dim: 2 dim: 3 } input: "goes_on" input_shape { dim: 1 dim: 2 }
        layer { name: "it" type: "RNN" bottom: "x" bottom: "goes_on" top: "out" recurrent_param { num_output: 4 } }"""
    blobs = weights, bias, recurrent, top, top_bias = noise(4, 3), S, noise(4, 4), noise(4, 4, seed=1), B[:4]
    feeds = [{"x": noise(1, 2, 3, seed=run), "goes_on": np.float32([[1, run != 1]])} for run in range(3)]
    hidden, expected = np.zeros((1, 2, 4), np.float32), []
    for feed in feeds:
        hidden = np.tanh(feed["x"] @ weights.T + bias + (feed["goes_on"][..., None] * hidden) @ recurrent.T)
        expected.append({"out": np.tanh(hidden @ top.T + top_bias)})
    model = save(ferry.folder, text, blobs)
    ferry.check(model, "tflite", inputs=feeds, expected=expected)
    assert "--state" in ferry.refuse(model, "onnx")


def test_old_layers_in_place_and_by_phase(ferry, target):
    text = f"""{INPUT}
        layers {{ name: "it" type: INNER_PRODUCT bottom: "data" top: "out" inner_product_param {{ num_output: 3 }} }}
        layers {{ name: "relu" type: RELU bottom: "out" top: "out" }}
        layers {{ name: "loss" type: SOFTMAX_LOSS bottom: "out" top: "loss" include {{ phase: TRAIN }} }}"""
    weights = save(ferry.folder, text, [FULL, B[:3]], old=True).with_suffix(".caffemodel")
    expected = np.maximum(X.reshape(2, -1) @ FULL.T + B[:3], 0)
    ferry.check(weights, target, inputs={"data": X}, expected={"out": expected})


def test_lstm_restarts_at_its_markers(ferry):
    text = """input: "x" input_shape { dim: 4 dim: 2 dim: 3 } input: "goes_on" input_shape { dim: 4 dim: 2 }
        layer { name: "it" type: "LSTM" bottom: "x" bottom: "goes_on" top: "out" recurrent_param { num_output: 5 } }"""
    x, goes_on = noise(4, 2, 3), np.float32([[0, 0], [1, 1], [0, 1], [1, 1]])
    weights, bias, recurrent = noise(20, 3), noise(20), noise(20, 5)
    hidden, cell, steps = np.zeros((2, 5)), np.zeros((2, 5)), []
    for step, keep in zip(x, goes_on[..., None], strict=True):
        gates = step @ weights.T + bias + (keep * hidden) @ recurrent.T
        enter, forget, show = np.split(1 / (1 + np.exp(-gates[:, :15])), 3, axis=1)
        cell = keep * forget * cell + enter * np.tanh(gates[:, 15:])
        steps.append(hidden := show * np.tanh(cell))
    model = save(ferry.folder, text, [weights, bias, recurrent])
    ferry.check(
        model, "onnx", "--state", "reset", inputs={"x": x, "goes_on": goes_on}, expected={"out": np.float32(steps)}
    )


def test_detections(ferry):
    text = """input: "map" input_shape { dim: 1 dim: 1 dim: 1 dim: 3 } input: "offsets" input_shape { dim: 1 dim: 12 }
        input: "scores" input_shape { dim: 1 dim: 6 }
        layer { name: "priors" type: "PriorBox" bottom: "map" bottom: "map" top: "priors"
                prior_box_param { min_size: 20 img_h: 20 img_w: 30 } }
        layer { name: "out" type: "DetectionOutput" bottom: "offsets" bottom: "scores" bottom: "priors" top: "out"
                detection_output_param { num_classes: 2 keep_top_k: 3 code_type: CENTER_SIZE confidence_threshold: 0.1
                                         nms_param { nms_threshold: 0.3 } } }"""
    inputs = {
        "map": noise(1, 1, 1, 3),
        "offsets": np.zeros((1, 12), np.float32),
        "scores": np.float32([[0, 0.6, 0, 0.5, 0, 0.9]]),
    }
    rows = [[0, 1, 0.9, 0.5, 0, 7 / 6, 1], [0, 1, 0.6, -1 / 6, 0, 0.5, 1], [0] * 7]
    ferry.check(save(ferry.folder, text), "onnx", inputs=inputs, expected={"out": np.float32([[rows]])})


def test_unknown_layer_and_missing_weights_are_refused(ferry):
    assert "Axpy" in ferry.refuse(save(ferry.folder, one_layer("Axpy")), "onnx")
    assert ".caffemodel" in ferry.refuse(save(ferry.folder, one_layer("PReLU")), "onnx")


def test_weights_that_a_layer_does_not_take_are_refused(ferry):
    assert "has 2 blobs" in ferry.refuse(save(ferry.folder, one_layer("PReLU"), [S, S]), "onnx")


def test_layers_share_weights_by_name(ferry):
    shared = 'param { name: "slopes" lr_mult: 1 }'
    text = one_layer("PReLU", shared) + f'layer {{ name: "twin" type: "PReLU" bottom: "out" top: "y" {shared} }}'
    once = np.where(X > 0, X, X * channels(S))
    expected = {"y": np.where(once > 0, once, once * channels(S))}
    result = ferry.check(save(ferry.folder, text, [S]), "onnx", inputs={"data": X}, expected=expected)
    assert not result.report["warnings"]


def test_a_pool_whose_last_window_is_outside_the_image_is_refused(ferry):
    def pool(stride):
        return save(ferry.folder, one_layer("Pooling", f"pooling_param {{ kernel_size: 1 stride: {stride} }}"))

    ferry.check(pool(2), "onnx", inputs={"data": X}, expected={"out": X[..., ::2, ::2]})
    assert "outside the image" in ferry.refuse(pool(3), "onnx")
