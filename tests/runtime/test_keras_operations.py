"""Operations among the layers: TensorFlow's functions in Keras 2, and keras.ops in Keras 3."""

import numpy as np
import pytest

from harness import noise
from keras_models import Saved, keras2, keras3, tf

ops = keras3.ops


def each(module, functions, *arguments, **keywords):
    return [getattr(module, function)(*arguments, **keywords) for function in functions.split()]


def tf_arithmetic(n):
    x, y, positive = n.input(noise(2, 3, 4) * 3), n.input(noise(2, 1, 4, seed=1)), n.input(noise(2, 4, low=1, high=3))
    ids = n.input(noise(2, 4, dtype="int32", low=-9, high=9))
    yield each(tf.math, "abs negative sign square floor ceil round exp expm1 sin cos tan atan sinh cosh tanh erf", x)
    yield each(tf.math, "sqrt rsqrt reciprocal log log1p", positive), each(tf.math, "asin acos is_nan is_finite", y)
    yield each(tf.nn, "relu relu6 leaky_relu sigmoid softplus softsign elu selu gelu softmax log_softmax", x)
    yield tf.nn.silu(x), tf.math.log_sigmoid(x), tf.nn.leaky_relu(x, 0.1), tf.nn.gelu(x, True), tf.nn.softmax(x, 1)
    yield each(tf.math, "add subtract multiply divide truediv floordiv floormod divide_no_nan minimum maximum", x, y)
    yield each(tf.math, "squared_difference atan2 less less_equal greater greater_equal equal not_equal", x, y)
    yield x + 1, 2 - x, x * [1.0, 2, 3, 4], 1 / positive, positive**1.5, ids // 2, ids % 3
    yield each(tf.__operators__, "eq ne", ids, other=1)
    yield tf.raw_ops.FloorDiv(x=ids, y=2), tf.nn.bias_add(x, [1.0, 2, 3, 4])
    yield ~(x > 0), (x > 0) & (y > 0), (x > 0) | (y > 0), tf.where(x > 0, y, 2.0), tf.clip_by_value(x, -1, 0.5)
    yield tf.add_n([x, x * x]), tf.cast(x, tf.int32), each(tf, "identity stop_gradient convert_to_tensor", x)
    yield each(tf.math, "reduce_sum reduce_mean reduce_prod reduce_min reduce_max reduce_logsumexp", x, [1, -1])
    yield (
        each(tf.math, "reduce_variance reduce_std", x, axis=1, keepdims=True),
        each(tf, "reduce_all reduce_any", x > 0, 1),
    )
    yield (
        tf.norm(x, axis=-1),
        tf.math.l2_normalize(x, 1),
        each(tf, "argmax argmin", x, 2),
        tf.cumsum(x, 1, reverse=True),
    )
    yield list(tf.math.top_k(x, 2)), tf.matmul(x, y, transpose_b=True), x @ np.ones((4, 2), "f")
    yield each(tf.math, "asinh atanh erfc is_inf", y), tf.acosh(positive), tf.math.cumprod(x, 2)
    yield tf.tensordot(x, noise(4, 2), 1), tf.tensordot(x, y, [[2, 0], [2, 0]])


def tf_movement(n):
    x, image, ids = n.input(noise(2, 3, 4)), n.input(noise(2, 4, 6, 4)), n.input(noise(2, 2, dtype="int32", high=3))
    batch = tf.shape(x)[0]
    yield tf.reshape(x, [batch, -1, 2]), tf.transpose(x, [0, 2, 1]), tf.squeeze(tf.expand_dims(x, 1), 1)
    yield (
        tf.concat([x, x * 2], -1),
        tf.stack([x, -x], 1),
        tf.split(x, 2, -1),
        tf.split(x, [1, -1], 1),
        tf.unstack(x, axis=1),
    )
    yield x[:, 0], x[..., ::-2], x[:, None, 1:, -1], tf.slice(x, [0, 1, 0], [-1, 2, 3]), tf.reverse(x, [1])
    yield tf.roll(x, 1, 2), tf.repeat(x, 2, axis=1), tf.tile(x, [1, 2, 1]), tf.broadcast_to(x[:, :1], [batch, 2, 4])
    yield [tf.pad(x, [[0, 0], [1, 2], [0, 1]], mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")]
    yield tf.gather(x, [2, 0], axis=2), tf.gather(x, ids, batch_dims=1), tf.one_hot(ids, 3)
    yield each(tf, "zeros_like ones_like", x), each(tf, "zeros ones", [batch, 2]), tf.range(batch)
    yield each(tf.nn, "depth_to_space space_to_depth", image, 2), tf.image.resize(image, [5, 9])
    yield tf.image.resize(image, tf.shape(image)[1:3] * 2, method="nearest"), tf.image.rgb_to_grayscale(image[..., :3])
    yield tf.fill([batch, 2], 1.5), tf.gather_nd(x, [[0, 2], [0, 1]]), tf.linalg.band_part(x, -1, 0)


def keras_arithmetic(n):
    x, y, positive = n.input(noise(2, 3, 4) * 3), n.input(noise(2, 1, 4, seed=1)), n.input(noise(2, 4, low=1, high=3))
    ids = n.input(noise(2, 4, dtype="int32", low=-9, high=9))
    yield each(ops, "abs negative sign square floor ceil round exp expm1 sin cos tan arctan sinh cosh tanh erf", x)
    yield (
        each(ops, "sqrt rsqrt reciprocal log log1p log2 log10", positive),
        each(ops, "arcsin arccos isnan isfinite", y),
    )
    yield each(ops, "relu relu6 leaky_relu sigmoid softplus softsign silu elu selu gelu softmax log_softmax", x)
    yield (
        each(ops, "log_sigmoid hard_sigmoid hard_silu hard_tanh celu glu", x),
        keras3.activations.relu(x, 0.1),
    )
    yield ops.leaky_relu(x, 0.1), ops.gelu(x, False), ops.softmax(x, 1), ops.elu(x, 0.5), ops.round(x, 1)
    yield ops.celu(x, -2.0)
    yield each(ops, "add subtract multiply divide true_divide floor_divide mod divide_no_nan minimum maximum", x, y)
    yield each(ops, "arctan2 less less_equal greater greater_equal equal not_equal", x, y)
    yield x + 1, 2 - x, x * np.float32([1, 2, 3, 4]), 1 / positive, positive**1.5, ids // 2, ids % 3, ids / 2, ids * 0.5
    yield ~(x > 0), each(ops, "logical_and logical_or", x > 0, y > 0), ops.where(x > 0, y, 2.0), ops.clip(x, -1, 0.5)
    yield ops.cast(x, "int32"), each(ops, "copy stop_gradient convert_to_tensor", x), ops.sum(x > 0, 1)
    yield each(ops, "sum mean prod min amin max amax logsumexp", x, (1, -1)), each(ops, "all any", x > 0, 1)
    yield each(ops, "var std argmax argmin", x, axis=1, keepdims=True), ops.norm(x, axis=-1), ops.normalize(x, 1)
    yield ops.cumsum(x, 1), ops.top_k(x, 2), x @ np.ones((4, 2), "f"), ops.einsum("bij,bkj->bik", x, y)
    yield each(ops, "arcsinh arctanh erfc isinf", y), ops.arccosh(positive), ops.cumprod(x, 2)
    yield each(ops, "soft_shrink hard_shrink tanh_shrink squareplus sparse_plus sparse_sigmoid", x)
    yield ops.logical_xor(x > 0, y > 0), ops.tensordot(x, noise(4, 2), 1), ops.tensordot(x, y, [[2, 0], [2, 0]])


def keras_movement(n):
    x, image, ids = n.input(noise(2, 3, 4)), n.input(noise(2, 4, 6, 4)), n.input(noise(2, 3, 2, dtype="int32"))
    yield ops.reshape(x, (-1, 6, 2)), ops.ravel(x), ops.transpose(x, (0, 2, 1)), ops.squeeze(ops.expand_dims(x, 1), 1)
    yield ops.swapaxes(x, 1, -1), ops.moveaxis(image, -1, 1), ops.concatenate([x, x * 2], -1), ops.stack([x, -x], 1)
    yield (
        ops.split(x, 2, -1),
        ops.split(x, [1, 3], 2),
        ops.unstack(x, axis=1),
        x[:, 0],
        x[..., ::-2],
        x[:, None, 1:, -1],
    )
    yield (
        ops.slice(x, [0, 1, 0], [1, 2, 3]),
        ops.flip(x, 1),
        ops.roll(x, 1, 2),
        ops.repeat(x, 2, 1),
        ops.tile(x, (2, 1)),
    )
    yield [ops.pad(x, [[0, 0], [1, 2], [0, 1]], mode) for mode in ("constant", "reflect", "symmetric")]
    yield ops.broadcast_to(ops.sum(x, 0), (2, 3, 4)), ops.take(x, [2, -1], 2), ops.take_along_axis(x, ids, 2)
    yield (
        ops.one_hot(ids, 4),
        each(ops, "zeros_like ones_like", x),
        each(ops, "depth_to_space space_to_depth", image, 2),
    )
    yield ops.image.resize(image, (5, 9)), ops.image.rgb_to_grayscale(image[..., :3]), each(ops, "tril triu", x, 1)
    yield each(ops, "max_pool average_pool", image, 3, 2, "same")


@pytest.mark.parametrize("family", [tf_arithmetic, tf_movement])
def test_tensorflow_functions(ferry, family):
    saved = Saved(keras2, family, ferry.folder / "model.h5")
    saved.check(ferry, "onnx")
    saved.check(ferry, "tflite")


@pytest.mark.parametrize("family", [keras_arithmetic, keras_movement])
def test_keras_ops(ferry, family):
    saved = Saved(keras3, family, ferry.folder / "model.keras")
    saved.check(ferry, "onnx")
    saved.check(ferry, "tflite", path=saved.save_as("model.h5"))
