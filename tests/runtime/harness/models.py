"""Terse ways to make seeded arrays and ONNX models."""

import zlib

import numpy as np
import onnx
import onnx.parser


def noise(*shape, dtype="float32", low=None, high=None, seed=0):
    """Seeded values in [low, high): by default [-1, 1) for floats, [0, 4) for integers, and both booleans."""
    random = np.random.RandomState(zlib.crc32(repr((shape, seed)).encode()))
    default_low, default_high = {"f": (-1, 1), "b": (0, 2)}.get(np.dtype(dtype).kind, (0, 4))
    values = random.uniform(default_low if low is None else low, default_high if high is None else high, shape)
    return np.asarray(values if np.dtype(dtype).kind == "f" else np.floor(values)).astype(dtype)


def onnx_model(graph, opset=17, domains=None, **constants):
    """Parses a graph in ONNX's text syntax, from its inputs on. Keywords become initializers.

    Python floats become float32 and Python integers int64. `domains` maps further domains to their versions.
    """
    imports = ", ".join(f'"{domain}": {version}' for domain, version in {"": opset, **(domains or {})}.items())
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> main {graph}")
    for name, value in constants.items():
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model
