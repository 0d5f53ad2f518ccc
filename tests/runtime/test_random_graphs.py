"""Random graphs convert to every target and give ONNX Runtime's numbers there.

TENSORFERRY_SEEDS=0:2000 runs that range of seeds instead of the few below.
"""

import os

import pytest

from random_graphs import RandomGraph

SEEDS = range(*map(int, os.environ.get("TENSORFERRY_SEEDS", "0:24").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(ferry, target, seed):
    graph = RandomGraph(seed, dynamic=seed % 2 == 1)
    ferry.check(graph.model(), target, inputs=graph.feeds(), tolerance=1e-3)
