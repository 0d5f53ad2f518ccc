"""Writes examples/classifier.onnx: a small residual image classifier with seeded, untrained weights."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

GRAPH = """
<ir_version: 8, opset_import: ["": 17], producer_name: "tensorferry">
classifier (float[batch, 3, 32, 32] image) => (float[batch, 10] scores) {
    [stem] stem = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(image, stem_weights)
    [stem_norm] normalized = BatchNormalization(stem, scale, shift, mean, variance)
    [stem_relu] features = Relu(normalized)
    [depthwise] spread = Conv<group = 16, pads = [1, 1, 1, 1]>(features, depthwise_weights)
    [depthwise_swish] gated = HardSwish(spread)
    [pointwise] mixed = Conv(gated, pointwise_weights)
    [residual] joined = Add(features, mixed)
    [pool] pooled = GlobalAveragePool(joined)
    [flatten] flat = Flatten(pooled)
    [head] logits = Gemm<transB = 1>(flat, head_weights, head_bias)
    [softmax] scores = Softmax(logits)
}
"""

SHAPES = {
    "stem_weights": (16, 3, 3, 3),
    "scale": (16,),
    "shift": (16,),
    "mean": (16,),
    "variance": (16,),
    "depthwise_weights": (16, 1, 3, 3),
    "pointwise_weights": (16, 16, 1, 1),
    "head_weights": (10, 16),
    "head_bias": (10,),
}


def make_example() -> onnx.ModelProto:
    model = onnx.parser.parse_model(GRAPH)
    random = np.random.RandomState(0)
    for name, shape in SHAPES.items():
        centre = 1 if name in ("scale", "variance") else 0
        values = random.uniform(centre - 0.5, centre + 0.5, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.checker.check_model(model, full_check=True)
    return model


if __name__ == "__main__":
    default = Path(__file__).parents[1] / "examples/classifier.onnx"
    onnx.save(make_example(), sys.argv[1] if len(sys.argv) > 1 else default)
