"""Times `--quantize int8` against ONNX Runtime's quantize_static, and compares the results' errors.

See docs/benchmarks.md.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from results import CLI, seconds_of

Feed = dict[str, np.ndarray]


def feeds_in(samples: Path) -> list[Feed]:
    arrays = dict(np.load(samples))
    return [dict(zip(arrays, rows, strict=True)) for rows in zip(*arrays.values(), strict=True)]


def suited_to_peer(model: Path, folder: Path) -> Path:
    """Below opset 13, the peer writes a file that does not load: DequantizeLinear has no axis there."""
    loaded = onnx.load(model)
    if any(opset.domain == "" and opset.version >= 13 for opset in loaded.opset_import):
        return model
    onnx.save(onnx.version_converter.convert_version(loaded, 13), folder / "upgraded.onnx")
    return folder / "upgraded.onnx"


def quantize_with_peer(model: Path, samples: Path, output: Path) -> None:
    feeds = iter(feeds_in(samples))

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Feed | None:
            return next(feeds, None)

    quantization.quantize_static(model, output, Reader(), quant_format=quantization.QuantFormat.QDQ, per_channel=True)


def outputs_of(model: Path, feeds: list[Feed]) -> list[np.ndarray]:
    session = onnxruntime.InferenceSession(model)
    return [output for feed in feeds for output in session.run(None, feed)]


def compare(model: Path, samples: Path, flags: argparse.Namespace, folder: Path) -> None:
    calibration = folder / "calibration.npz"
    np.savez(calibration, **{name: array[: flags.samples] for name, array in np.load(samples).items()})
    unseen = feeds_in(samples)[flags.samples :]
    if not unseen:
        sys.exit(f"{samples} needs more than {flags.samples} samples: the rest measure the error")

    converters = {"ours": CLI} | {
        name: shlex.split(cli) for name, cli in (other.split("=", 1) for other in flags.other)
    }
    commands: dict[str, list[object]] = {
        name: [*cli, "convert", model, "--quantize", "int8", "--calibration", calibration, "-o"]
        for name, cli in converters.items()
    }
    commands["quantize_static"] = [sys.executable, __file__, "--as-peer", suited_to_peer(model, folder), calibration]
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(flags.runs):
        for name, command in commands.items():
            times[name].append(seconds_of([*command, folder / f"{name}.onnx"]))

    expected = outputs_of(model, unseen)
    for name, seconds in times.items():
        pairs = zip(outputs_of(folder / f"{name}.onnx", unseen), expected, strict=True)
        error = np.mean([np.linalg.norm(actual - wanted) / np.linalg.norm(wanted) for actual, wanted in pairs])
        ratio = min(seconds) / min(times["ours"])
        print(f"| {samples.stem} | {name} | {min(seconds):.1f} | {ratio:.2f} | {error:.2g} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL,SAMPLES")
    parser.add_argument("--other", action="append", default=[], metavar="NAME=COMMAND", help="another build of ours")
    parser.add_argument("--samples", type=int, default=64)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--as-peer", nargs=3, type=Path, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.as_peer:
        quantize_with_peer(*flags.as_peer)
        return
    print("| Model | Quantizer | Seconds | Times ours | Error |\n|---|---|--:|--:|--:|")
    for model, samples in (map(Path, pair.split(",")) for pair in flags.models):
        with tempfile.TemporaryDirectory() as folder:
            compare(model, samples, flags, Path(folder))


if __name__ == "__main__":
    main()
