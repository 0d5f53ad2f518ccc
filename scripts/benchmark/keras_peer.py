"""TensorFlow's converter as a peer, and a model for it. See docs/benchmarks.md.

keras_peer.py MODEL           saves a MobileNetV2 with random weights
keras_peer.py MODEL OUTPUT    converts a Keras file to TFLite
"""

import sys
from pathlib import Path

import keras
import tensorflow as tf

if __name__ == "__main__":
    match sys.argv[1:]:
        case [model]:
            keras.applications.MobileNetV2(weights=None).save(model)
        case [model, output]:
            converter = tf.lite.TFLiteConverter.from_keras_model(keras.models.load_model(model))
            Path(output).write_bytes(converter.convert())
        case _:
            sys.exit(__doc__)
