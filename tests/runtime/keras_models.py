"""Models that Keras itself builds, saves and runs."""

import warnings

import numpy as np
import pytest

from harness import noise

tf = pytest.importorskip("tensorflow")
keras3 = pytest.importorskip("keras")
keras2 = pytest.importorskip("tf_keras")

each_keras = pytest.mark.parametrize("keras", [keras2, keras3], ids=["keras2", "keras3"])


def randomize(model):
    """Keras starts biases and statistics at values that would hide their misuse."""
    for number, weight in enumerate(model.weights):
        if "float" in str(getattr(weight, "dtype", "a table")):
            values = noise(*weight.shape, seed=number)
            is_spread = "variance" in weight.name or "stddev" in weight.name
            weight.assign(tf.cast(values + 1.5 if is_spread else values * 0.7, weight.dtype))
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()
    return model


def save(model, path):
    with warnings.catch_warnings(action="ignore"):
        model.save(path)
    return path


def outputs_of(model, feed, names):
    arrays = list(feed.values())
    with warnings.catch_warnings(action="ignore"):
        results = model([*map(tf.constant, arrays)] if len(arrays) > 1 else tf.constant(arrays[0]), training=False)
    return dict(zip(names, map(np.asarray, tf.nest.flatten(results)), strict=True))


class Net:
    """`net.Dense(4)` makes a layer, and `net.input(array)` an input with a dynamic batch."""

    def __init__(self, keras):
        self.keras, self.inputs, self.feed = keras, [], {}
        self.is_keras3 = keras is keras3

    def __getattr__(self, layer):
        return getattr(self.keras.layers, layer)

    def input(self, array, shape=None):
        name = f"x{len(self.inputs)}"
        self.feed[name] = array
        self.inputs.append(self.keras.Input(shape or array.shape[1:], dtype=array.dtype.name, name=name))
        return self.inputs[-1]

    def each(self, layers, x, *arguments, **settings):
        return [getattr(self, layer)(*arguments, **settings)(x) for layer in layers.split()]


class Saved:
    """The model of a function that yields tensors of a Net. Each output is named after the layer that gives it."""

    def __init__(self, keras, build, path):
        net = Net(keras)
        with warnings.catch_warnings(action="ignore"):
            tensors = tf.nest.flatten(list(build(net)))
            outputs = {f"{i:03}_{tensor._keras_history[0].name}": tensor for i, tensor in enumerate(tensors)}
            self.model = randomize(keras.Model(net.inputs, outputs))
        self.path = save(self.model, path)
        self.feeds = [net.feed, {name: array[-1:] for name, array in net.feed.items()}]
        self.expected = [outputs_of(self.model, feed, outputs) for feed in self.feeds]

    def check(self, ferry, to, *flags, path=None, **options):
        return ferry.check(path or self.path, to, *flags, inputs=self.feeds, expected=self.expected, **options)

    def save_as(self, name):
        return save(self.model, self.path.with_name(name))
