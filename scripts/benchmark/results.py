"""Converts models with us and with other converters, and compares that time, and the results in the real runtime.

See docs/benchmarks.md.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[2]
CLI = shlex.split(os.environ.get("TENSORFERRY_CLI", "")) or ["node", str(ROOT / "dist/cli.cjs")]
MOST_FLOAT_ERROR = 0.01
BORDERS = {"QUANTIZE", "DEQUANTIZE", "QuantizeLinear", "DequantizeLinear", "QuantDTypeCast"}


def json_from(*command: object) -> Any:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def seconds_of(command: Sequence[object], **variables: str) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), env={**os.environ, **variables}, capture_output=True, check=True)
    return time.perf_counter() - start


def race(to: str, samples: Path, seconds: float, *models: Path) -> list[dict[str, Any]]:
    python = Path(sys.prefix + "-ms", "bin", "python") if to == "ms" else sys.executable
    results: list[dict[str, Any]] = json_from(python, ROOT / "scripts/benchmark/race.py", to, samples, seconds, *models)
    return results


def outputs_of(model: Path) -> list[np.ndarray]:
    return [array.astype(np.float64) for array in np.load(f"{model}.npz").values()]


def error_of(model: Path, reference: Path) -> float:
    """The L2 distance over the L2 norm, averaged over the outputs and samples, in whichever order fits best."""

    def distance(actual: np.ndarray, expected: np.ndarray) -> float:
        rows = expected.reshape(len(expected), -1)
        gaps = np.linalg.norm(actual.reshape(rows.shape) - rows, axis=1)
        return float(np.mean(gaps / np.maximum(np.linalg.norm(rows, axis=1), 1e-12)))

    candidates = outputs_of(model)
    candidates += [np.moveaxis(array, -1, 2) for array in candidates if array.ndim > 3]
    return statistics.mean(
        min((distance(actual, expected) for actual in candidates if actual.size == expected.size), default=math.inf)
        for expected in outputs_of(reference)
    )


def counts_of(model: Path) -> list[int]:
    """Ops, transposes, and the ops that take or give floats. In ONNX, a float next to a border stands for integers."""
    graph = json_from(*CLI, "inspect", model, "--json")["graphs"][0]
    nodes = [node for node in graph["nodes"] if node["op"] != "Constant"]
    disguised = {node["outputs"][0] for node in nodes if node["op"] == "DequantizeLinear"}
    disguised |= {node["inputs"][0] for node in nodes if node["op"] == "QuantizeLinear"}

    def is_float(index: int | None) -> bool:
        if index is None or index in disguised:
            return False
        return bool(graph["values"][index]["type"] == "float32" and not graph["values"][index]["constant"])

    floats = [
        node for node in nodes if node["op"] not in BORDERS and any(map(is_float, node["inputs"] + node["outputs"]))
    ]
    return [len(nodes), sum(node["op"].lower() in ("transpose", "permute") for node in nodes), len(floats)]


def layout_flags(to: str, samples: Path, peer: Path, reference: Path) -> list[str]:
    """Gives our result the peer's layout."""
    shapes = [shape for _, shape, _ in race(to, samples, 0, peer)[0]["inputs"]]
    if to == "ncnn":  # its files hold no shapes, and pnnx keeps the source's layout
        return []
    moved = [
        name for name, array in np.load(samples).items() if array.ndim == 5 and list(array.shape[1:]) not in shapes
    ]
    names = [output["name"] for output in json_from(*CLI, "inspect", reference, "--json")["outputs"]]
    theirs = [array.shape for array in outputs_of(peer)]
    outputs = zip(names, outputs_of(reference), strict=True)
    moved += [name for name, array in outputs if array.ndim == 5 and array.shape not in theirs]
    return [word for name in moved if to != "onnx" for word in ("--io-layout", f"{name}=nhwc")]


def compare(source: Path, samples: Path, flags: argparse.Namespace, folder: Path) -> dict[str, list[float]]:
    """For each converter that gives a model which runs: its seconds, then the milliseconds, error and counts."""
    sizes = {name: ",".join(map(str, array.shape[1:])) for name, array in np.load(samples).items() if array.ndim > 1}
    shapes = [word for name, shape in sizes.items() for word in ("--input-shape", f"{name}={shape}")]
    if flags.dynamic:
        shapes = []
    variables = {"MODEL": str(source), "SAMPLES": str(samples), "SHAPES": " ".join(shapes), "TO": flags.to}
    reference = folder / "reference.onnx"
    json_from(*CLI, "convert", source, "-o", reference, *shapes, "--json")
    race("onnx", samples, 0, reference)

    suffix = "param" if flags.to == "ncnn" else flags.to
    models: dict[str, Path] = {}
    seconds: dict[str, float] = {}
    layouts: list[list[str]] = []
    for name, command in (peer.split("=", 1) for peer in flags.peer):
        output = folder / f"{name}.{suffix}"
        try:
            seconds[name] = seconds_of(["sh", "-c", command], **variables, OUTPUT=str(output))
            layouts.append(layout_flags(flags.to, samples, output, reference))
            models[name] = output
        except subprocess.CalledProcessError:
            print(f"{name} gives no model that runs for {source}", file=sys.stderr)
    models = {"ours": folder / f"ours.{suffix}", **models}
    own_flags = shlex.split(flags.flags.replace("$SAMPLES", str(samples)))
    own = [*CLI, "convert", source, "-o", models["ours"], *shapes, *next(iter(layouts), []), *own_flags]
    seconds["ours"] = seconds_of(own)
    runs = race(flags.to, samples, flags.seconds, *models.values())
    return {
        name: [seconds[name], run["ms"], error_of(model, reference), *counts_of(model)]
        for (name, model), run in zip(models.items(), runs, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL,SAMPLES")
    parser.add_argument("--to", default="tflite")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--flags", default="")
    parser.add_argument("--dynamic", action="store_true")
    parser.add_argument("--seconds", type=float, default=2)
    flags = parser.parse_args()

    speedups: dict[str, list[float]] = defaultdict(list)
    print("| Model | Converter | Seconds | ms | Ours is faster by | Error | Ops | Transposes | Float ops |")
    print("|---|---" + "|--:" * 7 + "|")
    for source, samples in (map(Path, pair.split(",")) for pair in flags.models):
        try:
            with tempfile.TemporaryDirectory() as folder:
                rows = compare(source, samples, flags, Path(folder))
        except subprocess.CalledProcessError as failure:
            print(f"{source}: {failure.stderr[-300:]}", file=sys.stderr)
            continue
        own_seconds, own_milliseconds, *_ = rows["ours"]
        for name, (seconds, milliseconds, error, *counts) in rows.items():
            speedup = milliseconds / max(own_milliseconds, 1e-9)
            figures = [f"{seconds:.2f}", f"{milliseconds:.2f}", f"{speedup:.2f}", f"{error:.2g}", *map(str, counts)]
            print(f"| {' | '.join([samples.stem, name, *figures])} |", flush=True)
            if name != "ours":
                speedups[f"{name}, converting"].append(seconds / own_seconds)
            if name != "ours" and milliseconds >= 1 and error < MOST_FLOAT_ERROR:
                speedups[f"{name}, running a right result of 1 ms or more"].append(speedup)
    for title, ratios in speedups.items():
        mean = statistics.geometric_mean(ratios)
        print(f"\n{title}: {mean:.2f} over {len(ratios)} models, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
