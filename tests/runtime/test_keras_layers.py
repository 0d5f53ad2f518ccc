"""The stock layers, against the Keras that saved them."""

import importlib

import numpy as np
import pytest

from harness import noise
from keras_models import Saved, each_keras, keras2, keras3

# Padding at the end, at the start and in the middle.
TOKENS = np.int32([[3, 1, 4, 0, 0], [0, 2, 5, 6, 1], [2, 0, 3, 3, 0]])


def core(n):
    x, ids = n.input(noise(2, 3, 4)), n.input(noise(2, 3, dtype="int32"))
    yield n.Dense(5, "tanh")(x), n.Dense(2, use_bias=False)(n.Flatten()(x)), n.Dense(2)(ids)
    yield n.EinsumDense("abc,cde->abde", (None, 2, 3), "relu", bias_axes="e")(x)
    yield n.Embedding(4, 3)(ids), n.Embedding(4, 2)(n.input(np.float32([[0, 3], [2, 1]])))
    if n.is_keras3:
        yield n.SpectralNormalization(n.Dense(2))(x)
        tied, untied = n.ReversibleEmbedding(4, 4), n.ReversibleEmbedding(5, 4, False, logit_soft_cap=0.5)
        yield tied(tied(ids), reverse=True), untied(untied(ids), reverse=True)
    yield n.each("Identity ActivityRegularization", x)
    yield n.each("Dropout SpatialDropout1D AlphaDropout GaussianDropout GaussianNoise", x, 0.3)
    yield n.SpatialDropout2D(0.3)(n.Reshape((3, 2, 2))(x)), n.SpatialDropout3D(0.3)(n.Reshape((3, 2, 2, -1))(x))


def activations(n):
    x = n.input(noise(2, 3, 4) * 8)
    names = "linear relu sigmoid tanh exponential softplus swish mish gelu hard_sigmoid elu selu softsign softmax"
    if n.is_keras3:
        names += """ relu6 leaky_relu hard_silu celu glu log_softmax log_sigmoid hard_tanh tanh_shrink soft_shrink
            hard_shrink squareplus sparse_plus sparse_sigmoid"""
    yield [n.Activation(name, name=f"by_{name}")(x) for name in names.split()]
    yield n.each("ReLU ELU LeakyReLU PReLU Softmax", x), n.each("ELU LeakyReLU", x, 0.4)
    yield n.ReLU(6.0)(x), n.ReLU(5.0, 0.1, 1.0)(x), n.ReLU(negative_slope=0.2)(x), n.PReLU(shared_axes=[1])(x)
    yield n.Softmax(1)(x), n.Softmax([1, 2])(x), n.Dense(3, n.LeakyReLU(0.1))(x)
    if not n.is_keras3:
        yield n.ThresholdedReLU(2.0)(x)


def convolutions(n):
    line, image, volume = n.input(noise(2, 9, 4)), n.input(noise(2, 7, 8, 4)), n.input(noise(2, 4, 5, 6, 2))
    yield n.Conv1D(3, 3, padding="causal", dilation_rate=2)(line), n.Conv1D(6, 2, strides=2, groups=2)(line)
    yield n.Conv2D(3, (2, 3), (2, 2), "same", activation="relu")(image), n.Conv2D(2, 2, dilation_rate=(2, 3))(image)
    yield n.Conv3D(2, 2, padding="same", use_bias=False)(volume)
    yield n.DepthwiseConv1D(3, depth_multiplier=2)(line), n.DepthwiseConv2D(3, 2, "same", depth_multiplier=2)(image)
    yield n.SeparableConv1D(3, 2, padding="same")(line), n.SeparableConv2D(3, 3, depth_multiplier=2)(image)
    yield n.Conv1DTranspose(2, 3, 2)(line), n.Conv3DTranspose(2, 2, 2)(volume)
    if not n.is_keras3:
        yield n.LocallyConnected1D(2, 3, 2)(line), n.LocallyConnected2D(2, (2, 3), (3, 2), activation="relu")(image)
    for size, stride in [(3, 2), (2, 3), (4, 2)]:
        yield [n.Conv2DTranspose(2, size, stride, padding)(image) for padding in ("same", "valid")]
    yield (
        n.Conv2DTranspose(2, 3, 2, "same", output_padding=1)(image),
        n.Conv2DTranspose(2, 3, 2, output_padding=1)(image),
    )


def pools(n):
    for x in n.input(noise(2, 8, 3)), n.input(noise(2, 4, 6, 3)), n.input(noise(2, 4, 8, 6, 2)):
        rank = len(x.shape) - 2
        local, whole = (
            f"MaxPooling{rank}D AveragePooling{rank}D",
            f"GlobalMaxPooling{rank}D GlobalAveragePooling{rank}D",
        )
        yield n.each(local, x, 2), n.each(local, x, 3, 2, "same")
        yield n.each(whole, x), n.each(whole, x, data_format="channels_first", keepdims=True)
        if n.is_keras3:
            yield n.each(f"AdaptiveMaxPooling{rank}D AdaptiveAveragePooling{rank}D", x, 2)


def norms(n):
    x = n.input(noise(2, 3, 5, 4))
    yield n.each("BatchNormalization LayerNormalization UnitNormalization Normalization", x)
    yield n.each("BatchNormalization LayerNormalization", x, axis=1, scale=False, epsilon=0.1)
    yield n.each("LayerNormalization UnitNormalization", x, axis=[1, 3]), n.BatchNormalization(center=False)(x)
    yield n.GroupNormalization(2)(x), n.GroupNormalization(-1)(x), n.GroupNormalization(1, axis=1)(x)
    yield n.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1], invert=True)(x)
    yield n.Normalization(axis=None, mean=0.5, variance=2.0)(x)
    if n.is_keras3:
        yield n.RMSNormalization()(x), n.LayerNormalization(rms_scaling=True)(x)
    else:
        yield n.BatchNormalization(renorm=True)(x), n.experimental.SyncBatchNormalization()(x)


def reshaping(n):
    line, image, volume = n.input(noise(2, 5, 3)), n.input(noise(2, 4, 5, 3)), n.input(noise(2, 3, 4, 3, 2))
    yield n.Reshape((-1, 6))(image), n.Flatten("channels_first")(image), n.Permute((3, 1, 2))(image)
    yield n.RepeatVector(3)(n.Flatten()(line))
    yield n.each("ZeroPadding1D Cropping1D", line, (1, 2)), n.each("ZeroPadding3D Cropping3D", volume, 1)
    for layout in "channels_last", "channels_first":
        yield n.each("ZeroPadding2D Cropping2D", image, ((0, 1), (2, 0)), data_format=layout)
        yield [n.UpSampling2D((2, 3), layout, method)(image) for method in ("nearest", "bilinear")]
    yield n.UpSampling1D(3)(line), n.UpSampling3D((1, 2, 2))(volume)


def merging(n):
    x, y, row = n.input(noise(2, 3, 4)), n.input(noise(2, 3, 4, seed=1)), n.input(noise(2, 4))
    yield n.each("Add Average Multiply Maximum Minimum", [x, y, row]), n.Subtract()([x, y])
    yield n.Concatenate()([x, y]), n.Concatenate(1)([x, y, x])
    yield n.Dot(1)([x, y]), n.Dot((2, 1), normalize=True)([x, row]), n.Dot(-1)([row, row])


def recurrent(n):
    x, state = n.input(noise(2, 4, 3)), n.input(noise(2, 2))
    yield n.each("LSTM GRU SimpleRNN", x, 2, return_sequences=True, return_state=True, go_backwards=True)
    yield n.GRU(2, reset_after=False, recurrent_activation="hard_sigmoid")(x, initial_state=state)
    yield n.LSTM(2, activation="softsign", use_bias=False)(x, initial_state=[state, n.Dense(2)(state)])
    yield n.GRU(2, "selu", return_sequences=True)(x), n.RNN(n.LSTMCell(2))(x)


def wrappers(n):
    x, state = n.input(noise(2, 3, 4)), n.input(noise(2, 2))
    for mode in "sum", "mul", "ave", None:
        yield n.Bidirectional(n.SimpleRNN(2, return_sequences=True), mode)(x)
    yield n.Bidirectional(n.GRU(2, return_state=True))(x, initial_state=[state, n.Dense(2)(state)])
    yield n.Bidirectional(n.LSTM(2), backward_layer=n.GRU(2, go_backwards=True))(x)
    yield n.TimeDistributed(n.keras.Sequential([n.Dense(2), n.BatchNormalization(), n.Dense(3)]))(x)
    yield n.TimeDistributed(n.Conv1D(2, 2))(n.Reshape((3, 2, 2))(x))


def stacked_cells(n):
    x, state = n.Embedding(7, 3, mask_zero=True)(n.input(TOKENS)), n.input(noise(3, 2))
    yield n.RNN([n.LSTMCell(3), n.GRUCell(2), n.LSTMCell(2)], return_state=True, go_backwards=True)(x)
    yield n.RNN([n.GRUCell(2), n.SimpleRNNCell(2)])(n.Conv1D(2, 2)(x), initial_state=[state, n.Dense(2)(state)])
    yield n.Bidirectional(n.RNN([n.GRUCell(2), n.GRUCell(3)], return_sequences=True))(x)


def convolutional_lstms(n):
    yield n.ConvLSTM1D(2, 2, return_sequences=True, go_backwards=True)(n.input(noise(2, 2, 4, 2)))
    yield n.ConvLSTM2D(2, 2, 2, "same", return_state=True)(n.input(noise(2, 2, 4, 5, 2)))
    yield n.ConvLSTM3D(1, 2)(n.input(noise(2, 2, 3, 3, 3, 1)))


def masked_steps(n):
    x, state = n.Embedding(7, 3, mask_zero=True)(n.input(TOKENS)), n.input(noise(3, 2))
    yield n.LSTM(2, return_sequences=True, return_state=True)(x), n.GRU(2, go_backwards=True)(x)
    yield n.SimpleRNN(2, return_sequences=True)(x, initial_state=state)
    yield n.Bidirectional(n.SimpleRNN(2))(x, initial_state=[state, n.Dense(2)(state)])
    yield n.SimpleRNN(2, return_sequences=True, zero_output_for_mask=True)(x)
    yield n.GlobalAveragePooling1D()(n.Bidirectional(n.GRU(2, return_sequences=True))(x))
    yield n.SimpleRNN(2)(n.SimpleRNN(2, return_sequences=True)(x))
    yield n.SimpleRNN(2)(n.Masking(1.0)(n.input(np.where(TOKENS[..., None] == 0, 1, noise(3, 5, 2)))))


def flowing_masks(n):
    """The pool shows which mask comes out of a layer."""
    x = n.Embedding(7, 4, mask_zero=True)(n.input(TOKENS))
    y = n.Embedding(7, 4, mask_zero=True)(n.input(TOKENS[::-1].copy()))
    plain = n.input(noise(3, 5, 4))
    merges = "Add Average Multiply Maximum Minimum Concatenate"
    results = [
        n.each("BatchNormalization LayerNormalization UnitNormalization Normalization ReLU PReLU ELU Identity", x),
        [n.Dense(2)(x), n.Conv1D(2, 1)(x), n.Dropout(0.5)(x), n.Rescaling(2.0)(x), n.Reshape((5, 4))(x), x * 2],
        [n.each(merges, [x, y]), n.each(merges, [x, plain]), n.Concatenate(1)([x, y]), n.Softmax()(x * 1)],
        [
            n.TimeDistributed(n.Dense(2))(x),
            n.keras.Sequential([n.Dense(2)])(x),
            n.EinsumDense("abc,cd->abd", (5, 2))(x),
        ],
    ]
    yield [
        n.GlobalAveragePooling1D(name=f"after_{y._keras_history[0].name}")(y) for group in results for y in flat(group)
    ]


def flat(items):
    return [each for item in items for each in (item if isinstance(item, list) else [item])]


def attention(n):
    x, memory, image = n.input(noise(2, 3, 4)), n.input(noise(2, 5, 4)), n.input(noise(2, 2, 3, 4))
    allowed = n.input(noise(2, 3, 5, dtype="bool") | (np.arange(5) == 1))
    yield n.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)
    yield n.MultiHeadAttention(2, 3, 2, use_bias=False, output_shape=(2, 3))(x, memory, n.Dense(2)(memory))
    yield n.MultiHeadAttention(2, 2)(x, memory, attention_mask=allowed, return_attention_scores=True)
    yield n.MultiHeadAttention(2, 2)(image, image), n.MultiHeadAttention(2, 2, attention_axes=2)(image, image)
    yield n.each("Attention AdditiveAttention", [x, memory], use_scale=True)
    yield n.Attention(score_mode="concat")([x, memory, n.Dense(4)(memory)], return_attention_scores=True)
    yield n.Attention()([x, x], use_causal_mask=True)
    if n.is_keras3:
        yield n.GroupQueryAttention(3, 4, 2)(x, memory)


def masked_attention(n):
    def embedded(tokens):
        return n.Embedding(7, 4, mask_zero=True)(n.input(tokens))

    x = embedded(TOKENS)
    mixed = n.MultiHeadAttention(2, 2)(x, x)
    yield mixed, n.GlobalAveragePooling1D()(mixed), n.GlobalAveragePooling1D()(n.Add()([x, mixed]))
    yield n.MultiHeadAttention(2, 2, dropout=0.1)(embedded(TOKENS), embedded(TOKENS[:, :4]))
    yield n.each("Attention AdditiveAttention", [embedded(TOKENS), embedded(TOKENS[:, :4])])
    if n.is_keras3:
        yield n.GroupQueryAttention(3, 4, 2)(embedded(TOKENS), embedded(TOKENS[:, :4]))


def preprocessing(n):
    image, ids = n.input(noise(2, 6, 8, 3, low=0, high=255)), n.input(noise(2, 3, dtype="int32"))
    yield n.Rescaling(1 / 255, -1)(image), n.Rescaling([1.0, 2.0, 3.0])(image)
    yield [n.Resizing(9, 5, method)(image) for method in ("bilinear", "nearest", "bicubic")]
    yield n.Resizing(4, 4, crop_to_aspect_ratio=True)(image), n.CenterCrop(3, 5)(image), n.CenterCrop(8, 8)(image)
    yield [n.CategoryEncoding(4, mode)(ids) for mode in ("multi_hot", "count")]
    yield n.CategoryEncoding(4, "one_hot")(n.input(np.int32([[1], [3]])))
    yield n.Discretization([50.0, 100.0, 200.0])(image)
    yield n.Discretization([0.0], output_mode="one_hot")(n.input(noise(2, 1)))
    if n.is_keras3:
        yield n.Resizing(4, 4, pad_to_aspect_ratio=True, fill_value=9.0)(image), n.Resizing(3, 3, antialias=True)(image)
        yield n.AutoContrast()(image), n.AutoContrast((0, 1))(n.Rescaling(0.0, 0.5)(image))


def lookups(n):
    ids = n.input(np.int64([[7, 0, 12, 900], [-5, 40, 7, 41]]))
    for mode in "int", "multi_hot", "count":
        yield n.IntegerLookup(vocabulary=[40, 7, 900], output_mode=mode)(ids)
        yield n.IntegerLookup(vocabulary=[40, 7], output_mode=mode, num_oov_indices=3, mask_token=0)(ids)
    learnt = n.IntegerLookup(8, output_mode="one_hot", pad_to_max_tokens=True), n.IntegerLookup(mask_token=0)
    for layer in learnt:
        layer.adapt(np.int64([[3], [7], [7], [12]]))
        yield layer(n.input(np.int32([[12], [4]])))


def spectrograms(n):
    sound, stereo = n.input(noise(2, 70)), n.input(noise(2, 30, 2))
    yield [
        n.STFTSpectrogram(mode, 8, window=None)(stereo)
        for mode in ("log", "magnitude", "psd", "real", "imag", "angle", "stft")
    ]
    yield n.STFTSpectrogram("real", 6, 5, 8, None, padding="same", expand_dims=True)(stereo)
    yield n.MelSpectrogram(32, 12, num_mel_bins=5, top_db=10.0)(sound)
    yield n.MelSpectrogram(32, 8, 21, "hamming", 8000, 4, 100.0, 3000.0, power_to_db=False, mag_exp=1.0)(sound)


def parts_of_applications(n):
    applications = importlib.import_module(f"{n.keras.__name__}.src.applications")
    x, image = n.input(noise(2, 3, 4)), n.input(noise(2, 2, 2, 3, low=0, high=255))
    yield applications.convnext.LayerScale(0.1, 4)(x), applications.convnext.StochasticDepth(0.1)(x)
    yield applications.inception_resnet_v2.CustomScaleLayer(0.2)([x, n.Dense(4)(x)])
    yield [applications.imagenet_utils.preprocess_input(image, mode=mode) for mode in ("caffe", "tf", "torch")]


def augmentation(n):
    image = n.input(noise(2, 6, 8, 3, low=0, high=255))
    yield n.RandomFlip()(image), n.RandomTranslation(0.1, 0.1)(image), n.RandomCrop(4, 4)(image)
    yield n.each("RandomBrightness RandomContrast RandomRotation RandomZoom", image, 0.2)
    if not n.is_keras3:
        yield n.each("RandomHeight RandomWidth", image, 0.2)
        return
    yield n.each("RandomColorDegeneration RandomHue RandomSaturation RandomSharpness", image, 0.2)
    yield n.each("RandomColorJitter RandomElasticTransform RandomErasing RandomGaussianBlur RandomGrayscale", image)
    yield n.each("RandomInvert RandomPerspective RandomShear AugMix CutMix MixUp RandAugment", image)
    yield n.RandomPosterization(4)(image), n.Solarization(0.1, 0.1)(image)


FAMILIES = [
    *(core, activations, convolutions, pools, norms, reshaping, merging, recurrent, wrappers, stacked_cells),
    *(convolutional_lstms, masked_steps, flowing_masks, attention, masked_attention, preprocessing),
]


@each_keras
@pytest.mark.parametrize("family", FAMILIES)
def test_layers(ferry, keras, family):
    saved = Saved(keras, family, ferry.folder / "model.keras")
    saved.check(ferry, "onnx")
    saved.check(ferry, "tflite", path=saved.save_as("model.h5"))


@pytest.mark.parametrize(
    ("keras", "family", "name"),
    [
        (keras2, augmentation, "model.h5"),
        (keras3, augmentation, "model.keras"),
        (keras2, parts_of_applications, "model.h5"),
        (keras3, parts_of_applications, "model.keras"),
        (keras2, lookups, "model.keras"),
        (keras3, lookups, "model.keras"),
        (keras3, spectrograms, "model.keras"),
    ],
)
def test_layers_that_only_one_container_holds(ferry, keras, family, name):
    Saved(keras, family, ferry.folder / name).check(ferry, "tflite")
