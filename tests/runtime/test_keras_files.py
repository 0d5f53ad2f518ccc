"""Keras's containers, the structure of its models, what differs between its releases, and what is refused."""

import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from harness import noise
from keras_models import Saved, each_keras, keras2, keras3, outputs_of, randomize, save, tf
from test_tflite_description import normalization_of

h5py = pytest.importorskip("h5py")

X = noise(2, 3, 4)


def nested_and_shared(n):
    """Frozen layers and statistics come last among a nested model's weights."""
    x, y = n.input(X), n.input(noise(2, 3, 4, seed=1))
    start = n.keras.Input((3, 4))
    normalized = n.BatchNormalization()(n.Dense(4, trainable=False)(start))
    tower = n.keras.Model(start, [n.Dense(4)(normalized), normalized])
    head = n.keras.Sequential([n.keras.Input((3, 4)), n.BatchNormalization(), n.keras.Sequential([n.Dense(4)])])
    shared = n.Dense(4)
    yield tower(x), head(tower(shared(y))[0]), head(shared(shared(x)))


def small(n):
    yield n.Dense(2, "relu")(n.Conv1D(3, 2)(n.input(X)))


def check(ferry, model, path, feed, names, to="onnx", *flags, **options):
    return ferry.check(path, to, *flags, inputs=feed, expected=outputs_of(model, feed, names), **options)


def edit_config(path, edit, version=None):
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        file.attrs["model_config"] = json.dumps(edit(config) or config)
        if version:
            file.attrs["keras_version"] = version
    return path


def web_files(model, dtype="float32"):
    """As tensorflowjs_converter writes a layers model, with two shards."""
    weights = model.weights[::-1]
    content = b"".join(weight.numpy().astype(dtype).tobytes() for weight in weights)
    storage = {} if dtype == "float32" else {"quantization": {"dtype": dtype}}
    entries = [{"name": w.name[:-2], "shape": list(w.shape), "dtype": "float32", **storage} for w in weights]
    document = {
        "modelTopology": json.loads(model.to_json()),
        "weightsManifest": [{"paths": ["shard1.bin", "shard2.bin"], "weights": entries}],
    }
    return {"model.json": json.dumps(document).encode(), "shard1.bin": content[:50], "shard2.bin": content[50:]}


def place(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder / next(iter(files))


def zip_of(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@each_keras
def test_nested_and_shared_models_in_every_container(ferry, keras):
    saved = Saved(keras, nested_and_shared, ferry.folder / "archive.keras")
    saved.check(ferry, "tflite")
    saved.check(ferry, "ms", path=saved.save_as("whole.h5"))
    (ferry.folder / "apart.json").write_text(saved.model.to_json())
    saved.model.save_weights(str(ferry.folder / ("apart.h5" if keras is keras2 else "apart.weights.h5")))
    saved.check(ferry, "circle", path=ferry.folder / "apart.json")
    zipfile.ZipFile(saved.path).extractall(ferry.folder / "unpacked")
    saved.check(ferry, "onnx", path=ferry.folder / "unpacked")


def test_json_is_refused_only_where_the_release_that_it_does_not_name_matters(ferry):
    def layers(n):
        steps = n.GRU(2, return_sequences=True, name="first")(n.Masking()(n.input(X)))
        yield steps, n.GRU(2)(steps)

    saved = Saved(keras3, layers, ferry.folder / "archive.keras")
    (ferry.folder / "model.json").write_text(saved.model.to_json())
    saved.model.save_weights(str(ferry.folder / "model.weights.h5"))
    assert "release of Keras" in ferry.refuse(ferry.folder / "model.json", "onnx")
    expected = {"first": saved.expected[0]["000_first"]}
    ferry.check(ferry.folder / "model.json", "onnx", "--outputs", "first", inputs=saved.feeds[0], expected=expected)


def test_weights_in_shards(ferry):
    saved = Saved(keras3, nested_and_shared, ferry.folder / "archive.keras")
    (ferry.folder / "model.json").write_text(saved.model.to_json())
    assert "model.weights.h5" in ferry.refuse(ferry.folder / "model.json", "onnx")
    saved.model.save_weights(str(ferry.folder / "model.weights.json"), max_shard_size=2e-7)
    assert len(list(ferry.folder.glob("*.weights.h5"))) > 1
    saved.check(ferry, "onnx", path=ferry.folder / "model.json")


@each_keras
def test_an_archive_holds_a_layer_of_two_models_once(ferry, keras):
    def layers(n):
        shared = n.Dense(4)
        yield n.keras.Sequential([n.Dense(4), shared, n.Dense(4)])(shared(n.input(X)))

    Saved(keras, layers, ferry.folder / "model.keras").check(ferry, "onnx")


def test_a_pipeline(ferry):
    def layers(n):
        yield n.Pipeline([n.Rescaling(2.0), n.BatchNormalization()])(n.input(X))

    Saved(keras3, layers, ferry.folder / "model.keras").check(ferry, "onnx")


def test_web_model(ferry):
    def layers(n):
        yield from nested_and_shared(n)
        yield n.Bidirectional(n.GRU(2))(n.TimeDistributed(n.Dense(2))(n.inputs[0]))

    saved = Saved(keras2, layers, ferry.folder / "archive.keras")
    result = saved.check(ferry, "tflite", path=place(ferry.folder, web_files(saved.model)))
    assert result.report["from"] == "tfjs_layers"


def test_web_model_in_float16(ferry):
    saved = Saved(keras2, small, ferry.folder / "archive.keras")
    saved.check(ferry, "onnx", path=place(ferry.folder, web_files(saved.model, "float16")), tolerance=2e-3)


@each_keras
@pytest.mark.parametrize("name", ["model.h5", "model.keras"])
def test_the_ends_take_the_names_of_their_layers(ferry, keras, name):
    x = keras.Input((3, 4), name="steps")
    first, second = keras.layers.GRU(2, return_state=True, name="gru")(x)
    model = randomize(keras.Model(x, [second, first, x]))
    check(ferry, model, save(model, ferry.folder / name), {"steps": X}, ["gru", "gru_1", "steps"])


def test_a_sequential_of_keras_2_1(ferry):
    """Its config is a bare list with no input layer, and its bilinear resizing has TensorFlow 1's coordinates."""
    layer = keras2.layers.UpSampling2D(interpolation="bilinear", input_shape=(2, 3, 4), name="up")
    path = save(keras2.Sequential([layer]), ferry.folder / "model.h5")
    edit_config(path, lambda config: config | {"config": config["config"]["layers"][1:]}, "2.1.6")
    expected = tf.compat.v1.image.resize_bilinear(X[None], (4, 6)).numpy()
    ferry.check(path, "tflite", inputs={"up_input": X[None]}, expected={"up": expected})


def test_an_op_layer_of_tensorflow_1(ferry):
    def as_node(config):
        node = {"name": "sub", "op": "Sub", "input": ["a", "b"], "attr": {"T": {"type": "DT_FLOAT"}}}
        layer = config["config"]["layers"][1]
        layer["class_name"] = "TensorFlowOpLayer"
        layer["config"] |= {"node_def": node, "constants": {"0": [1.0, 2.0, 3.0, 4.0]}}

    x = keras2.Input((3, 4), name="x")
    path = save(keras2.Model(x, keras2.layers.Layer(name="sub")(x)), ferry.folder / "model.h5")
    edit_config(path, as_node, "2.2.4-tf")
    ferry.check(path, "onnx", inputs={"x": X}, expected={"sub": np.float32([1, 2, 3, 4]) - X})


@pytest.mark.parametrize(("kind", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_weights_in_the_layout_of_cudnn(ferry, kind, gates):
    """Keras converts these when it loads them into the ordinary layer."""

    def as_cudnn(config):
        layer = config["config"]["layers"][1]
        layer["class_name"], layer["config"] = f"CuDNN{kind}", {"name": "rnn", "units": 2}

    model = randomize(keras2.Sequential([keras2.Input((3, 4), name="x"), getattr(keras2.layers, kind)(2, name="rnn")]))
    path = edit_config(save(model, ferry.folder / "model.h5"), as_cudnn)
    with h5py.File(path, "r+") as file:
        group = file["model_weights/rnn"]
        bias = group.attrs["weight_names"][2]
        del group[bias]
        group[bias] = noise(2 * gates * 2)
    model.load_weights(str(path))
    check(ferry, model, path, {"x": X}, ["rnn"])


@each_keras
def test_a_stateful_layer_carries_on_from_the_last_run(ferry, keras):
    layers = [keras.Input((3, 4), batch_size=2, name="x"), keras.layers.LSTM(2, stateful=True, name="y")]
    model = randomize(keras.Sequential(layers))
    path = save(model, ferry.folder / "model.keras")
    feeds = [{"x": noise(2, 3, 4, seed=step)} for step in range(3)]
    ferry.check(path, "tflite", inputs=feeds, expected=[outputs_of(model, feed, ["y"]) for feed in feeds])


@pytest.mark.parametrize("policy", ["mixed_float16", "float16", "bfloat16"])
def test_16_bit_policies_are_computed_in_float32(ferry, policy):
    layers = keras3.layers.Dense(3, dtype=policy), keras3.layers.Activation("tanh", dtype="float32", name="y")
    model = randomize(keras3.Sequential([keras3.Input((3, 4), name="x"), *layers]))
    kernel, bias = (tf.cast(weight, "float32").numpy() for weight in model.weights)
    path = save(model, ferry.folder / "model.keras")
    ferry.check(path, "tflite", inputs={"x": X}, expected={"y": np.tanh(X @ kernel + bias)})


def teachable_machine():
    """Its models are two Sequentials in a third."""
    layers = keras2.layers
    features = keras2.Sequential([layers.Conv2D(4, 3, input_shape=(8, 8, 3)), layers.GlobalAveragePooling2D()])
    return randomize(keras2.Sequential([features, keras2.Sequential([layers.Dense(2, "softmax")])]))


@pytest.mark.parametrize("export", ["keras", "web"])
def test_a_zip_from_teachable_machine_gives_int8_with_its_labels(ferry, export):
    model = teachable_machine()
    if export == "keras":
        content = save(model, ferry.folder / "saved.h5").read_bytes()
        files = {"keras_model.h5": content, "labels.txt": "0 Cat\n1 Hot dog\n"}
    else:
        files = web_files(model) | {"metadata.json": json.dumps({"tmVersion": "2.4.7", "labels": ["Cat", "Hot dog"]})}
    (ferry.folder / "photos").mkdir()
    pixels = (noise(8, 1, 1, 3, low=0, high=200) + noise(8, 8, 8, 3, low=0, high=55)).astype(np.uint8)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(ferry.folder / f"photos/{number}.png")

    flags = "--quantize", "int8", "--calibration", ferry.folder / "photos"
    result = ferry.convert(zip_of(ferry.folder / "model.zip", files), "tflite", *flags)
    assert zipfile.ZipFile(result.path).read("labels.txt") == b"Cat\nHot dog\n"
    assert normalization_of(result) == [[127.5], [127.5]]
    images = (pixels / 127.5 - 1).astype(np.float32)
    run = ferry.run(result, {model.input_names[0]: images})
    assert run.quantized
    np.testing.assert_allclose(run.samples[0][0], model(images), atol=0.03)


def test_labels_that_do_not_fit_are_left_out(ferry):
    save(teachable_machine(), ferry.folder / "keras_model.h5")
    (ferry.folder / "labels.txt").write_text("0 Cat\n1 Dog\n2 Cow\n")
    result = ferry.convert(ferry.folder / "keras_model.h5", "tflite")
    assert any("3 labels" in warning for warning in result.report["warnings"])
    assert not zipfile.is_zipfile(result.path)


def test_a_lambda_is_never_run_and_can_be_left_out(ferry):
    layers = keras2.layers
    scaling, dense = layers.Lambda(lambda x: x / 255, name="to_unit"), layers.Dense(2, name="y")
    model = randomize(keras2.Sequential([keras2.Input((3, 4), name="x"), scaling, dense]))
    path = save(model, ferry.folder / "model.h5")
    message = ferry.refuse(path, "tflite")
    assert all(part in message for part in ("to_unit", "Python code", "--bypass", "--inputs"))
    ferry.check(path, "tflite", "--bypass", "to_unit", inputs={"x": X}, expected={"y": dense(X).numpy()})
    cut = "--inputs", "to_unit", "--input-shape", "2,3,4"
    ferry.check(path, "tflite", *cut, inputs={"to_unit": X}, expected={"y": dense(X).numpy()})


def test_a_text_model_starts_after_its_strings(ferry):
    layers = keras3.layers
    tokens = layers.TextVectorization(vocabulary=["a", "b"], output_sequence_length=3, name="tokens")
    embedding = layers.Embedding(4, 2, name="y")
    model = randomize(keras3.Sequential([keras3.Input((1,), dtype="string"), tokens, embedding]))
    path = save(model, ferry.folder / "model.keras")
    assert "strings" in ferry.refuse(path, "onnx")
    ids = np.int64([[2, 3, 0]])
    cut = "--inputs", "tokens", "--input-shape", "1,3"
    ferry.check(path, "onnx", *cut, inputs={"tokens": ids}, expected={"y": embedding(ids).numpy()})


@each_keras
@pytest.mark.parametrize("name", ["model.h5", "model.keras"])
def test_a_custom_layer_with_a_stock_name_is_refused(ferry, keras, name):
    class Attention(keras.layers.Layer):
        def call(self, inputs):
            return inputs[0] * inputs[1]

    x = keras.Input((3, 4))
    assert "custom layer" in ferry.refuse(save(keras.Model(x, Attention()([x, x])), ferry.folder / name), "onnx")


def test_dropout_that_stays_on_is_refused(ferry):
    x = keras2.Input((4,))
    path = save(keras2.Model(x, keras2.layers.Dropout(0.5)(x, training=True)), ferry.folder / "model.h5")
    assert "training=True" in ferry.refuse(path, "onnx")


def test_weights_without_their_model_are_refused(ferry):
    model = Saved(keras3, small, ferry.folder / "archive.keras").model
    model.save_weights(str(ferry.folder / "model.weights.h5"))
    assert "no architecture" in ferry.refuse(ferry.folder / "model.weights.h5", "onnx")
    (ferry.folder / "model.json").write_text(model.to_json().replace('"units": 2', '"units": 5'))
    assert "kernel has the shape" in ferry.refuse(ferry.folder / "model.json", "onnx")


@pytest.mark.parametrize(
    ("storage", "cause"),
    [({"chunks": True}, "chunked"), ({"compression": "gzip"}, "compressed"), ({"dtype": ">f4"}, "big-endian")],
)
def test_other_kinds_of_dataset_are_refused(ferry, storage, cause):
    saved = Saved(keras2, small, ferry.folder / "model.h5")
    with h5py.File(saved.path, "r+") as file:
        group = file["model_weights"][saved.model.layers[1].name]
        name = group.attrs["weight_names"][0]
        values = group.pop(name)[()]
        group.create_dataset(name, data=values, **storage)
    assert cause in ferry.refuse(saved.path, "onnx")


def test_a_newer_or_truncated_hdf5_file_is_refused(ferry):
    h5py.File(ferry.folder / "newer.h5", "w", libver="latest").close()
    assert "superblock" in ferry.refuse(ferry.folder / "newer.h5", "onnx")
    content = Saved(keras2, small, ferry.folder / "model.h5").path.read_bytes()
    assert "truncated" in ferry.refuse(ferry.save(content[:-100], "h5"), "onnx")
