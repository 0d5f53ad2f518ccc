"""Random graphs convert to every target and give ONNX Runtime's numbers there.

TENSORFERRY_SEEDS=0:2000 runs that range of seeds instead of the few below.
"""

import os

import numpy as np
import pytest

from random_graphs import RandomGraph

SEEDS = range(*map(int, os.environ.get("TENSORFERRY_SEEDS", "0:24").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.may_be_refused_by("ncnn")
def test_random_graph(ferry, target, seed):
    graph = RandomGraph(seed, dynamic=seed % 2 == 1)
    ferry.check(graph.model(), target, inputs=graph.feeds(), tolerance=1e-3)


# 127 has grouped convolutions before a loop, and in 346 a loop reads a size that was cast there and back.
@pytest.mark.parametrize("seed", sorted({*SEEDS[::2], 127, 346}))
@pytest.mark.may_be_refused_by("ncnn")
def test_random_loops_and_branches(ferry, target, seed):
    graph = RandomGraph(seed, dynamic=seed % 4 > 1, control_flow=True)
    ferry.check(graph.model(), target, inputs=graph.feeds(), tolerance=1e-3)


@pytest.mark.parametrize("seed", SEEDS[::3])
@pytest.mark.may_be_refused_by("mnn", "ncnn")
def test_random_int8(ferry, target, seed):
    """The runtime is about as near to the floats as the report says, also when the integers come by way of ONNX."""
    graph = RandomGraph(seed, dynamic=seed % 2 == 1)
    source, feeds = ferry.path_of(graph.model()), graph.feeds()
    samples = ferry.folder / "samples"
    samples.mkdir()
    for number, feed in enumerate(feeds):
        np.savez(samples / f"{number}.npz", x=feed["x"][np.newaxis])  # so that a batch stays one sample

    is_direct = seed % 4 < 2
    flags = "--quantize", "int8", "--calibration", samples, "--max-error", "1"
    quantized = ferry.convert(source, target if is_direct else "onnx", *flags)
    result = quantized if is_direct else ferry.convert(quantized, target)

    def outputs_of(model):
        return [np.concatenate(runs, axis=None) for runs in zip(*ferry.run(model, feeds).samples, strict=True)]

    for actual, expected in zip(outputs_of(result), outputs_of(source), strict=True):
        error = np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-6)
        assert error <= 2 * quantized.report["quantization"]["error"] + 0.02
