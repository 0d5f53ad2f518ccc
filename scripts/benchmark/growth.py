"""Checks that some costs grow in step with the job: each is measured at one size, and at ten times that.

See docs/benchmarks.md.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from results import CLI, race, seconds_of


def save(folder: Path, graph: str, **constants: np.ndarray) -> Path:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> main {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in constants.items())
    onnx.save(model, folder / "source.onnx")
    return folder / "source.onnx"


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32) - 0.5


def seconds_to_convert(model: Path, output: Path, *flags: object) -> float:
    return seconds_of([*CLI, "convert", model, "-o", output, *flags])


def product(folder: Path, megabytes: float) -> tuple[Path, int]:
    side = int((megabytes * 1e6 / 4) ** 0.5)
    return save(folder, f"(float[1,{side}] x) => (float[1,{side}] y) {{ y = MatMul(x, w) }}", w=noise(side, side)), side


def int8(folder: Path, scale: int) -> float:
    model, side = product(folder, 41.9 * scale)
    np.save(folder / "x.npy", noise(16, side))
    return seconds_to_convert(model, folder / "result.tflite", "--quantize", "int8", "--calibration", folder / "x.npy")


def transposing(folder: Path, scale: int) -> float:
    return seconds_to_convert(product(folder, 107 * scale)[0], folder / "result.tflite")


def nested_loops(folder: Path, scale: int, to: str) -> float:
    depth = 3 * scale
    body = f"y{depth} = Tanh(x{depth})"
    for level in reversed(range(depth)):
        inner = level + 1
        body = f"""y{level} = Loop(n, yes, x{level}) <body = g{inner} (int64 i{inner}, bool c{inner}, float[4] x{inner})
            => (bool d{inner}, float[4] y{inner}) {{ d{inner} = Identity(c{inner})  {body} }}>"""
    model = save(folder, f"(float[4] x0, int64 n) => (float[4] y0) {{ {body} }}", yes=np.array(True))
    return seconds_to_convert(model, folder / f"result.{to}")


def long_loop(folder: Path, scale: int, to: str) -> float:
    """The time that the result runs for, in its runtime."""
    graph = """(float[256] x, int64 n) => (float[256] last, float[steps,256] all) {
        last, all = Loop(n, yes, x)
            <body = step (int64 i, bool c, float[256] h) => (bool d, float[256] k, float[256] row)
            { d = Identity(c)  k = Tanh(h)  row = Neg(k) }>
    }"""
    result = folder / f"result.{to}"
    seconds_to_convert(save(folder, graph, yes=np.array(True)), result)
    np.savez(folder / "x.npz", x=noise(1, 256), n=np.array([200 * scale]))
    return float(race(to, folder / "x.npz", 1, result)[0]["ms"]) / 1000


JOBS: dict[str, Callable[[Path, int], float]] = {
    "int8 on a matrix of 42 and 419 MB": int8,
    "Transposing 107 MB and 1.07 GB": transposing,
    **{f"Loops nested 3 and 30 deep, to {to}": partial(nested_loops, to=to) for to in ("tflite", "onnx", "ms")},
    **{f"Running 200 and 2,000 steps, as {to}": partial(long_loop, to=to) for to in ("tflite", "onnx", "ms")},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the jobs' names")
    only = parser.parse_args().only
    print("| Job | Seconds | For ten times the work | Growth |\n|---|--:|--:|--:|")
    for name, job in JOBS.items():
        if only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            small, large = (job(Path(folder), scale) for scale in (1, 10))
        print(f"| {name} | {small:.3g} | {large:.3g} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
