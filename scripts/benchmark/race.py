"""race.py FORMAT SAMPLES SECONDS MODEL...: runs models in turn in one real runtime, on one thread.

Prints each one's input shapes and best time as JSON, and saves its outputs beside it. The syntax is Python 3.7's,
the newest that the MindSpore Lite wheel supports.
"""

from __future__ import annotations

import importlib
import json
import runpy
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

RUNTIMES = runpy.run_path(str(Path(__file__).parents[2] / "tests/runtime/harness/server.py"))["RUNTIMES"]


def feed_for(model: Any, sample: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Other converters rename inputs, and move their channels."""
    by_name = all(name in sample for name, _, _ in model.inputs)
    arrays = []
    for (name, shape, dtype), in_order in zip(model.inputs, sample.values()):
        array = sample[name] if by_name else in_order
        if array.ndim >= 3 and any(size not in (-1, given) for size, given in zip(shape, array.shape)):
            array = np.moveaxis(array, 1, -1)
        arrays.append(np.array(array, dtype, order="C"))
    return arrays


def main(format: str, samples_file: str, seconds: str, *paths: str) -> None:
    runtime = RUNTIMES[format]
    models = [runtime(importlib.import_module(runtime.module), path) for path in paths]
    stacks = dict(np.load(samples_file))
    samples = [dict(zip(stacks, arrays)) for arrays in zip(*stacks.values())]
    for path, model in zip(paths, models):
        outputs = [model.run(feed_for(model, sample)) for sample in samples]
        np.savez(path + ".npz", *(np.stack(arrays) for arrays in zip(*outputs)))

    feeds = [feed_for(model, samples[0]) for model in models]
    times: list[list[float]] = [[] for _ in models]
    deadline = time.perf_counter() + float(seconds)
    while float(seconds) > 0 and (len(times[0]) < 5 or time.perf_counter() < deadline):
        for model, feed, own in zip(models, feeds, times):
            start = time.process_time()
            model.run(feed)
            own.append(1000 * (time.process_time() - start))
    print(json.dumps([{"inputs": m.inputs, "ms": min(own, default=0)} for m, own in zip(models, times)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
