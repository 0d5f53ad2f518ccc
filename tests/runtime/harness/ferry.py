"""The CLI as a test sees it."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import onnx

from .mats import as_in_source
from .models import noise
from .runtimes import Run, format_of, relabel_as_tflite, suffix_of
from .seeds import keep_seed

ROOT = Path(__file__).parents[3]
DYNAMIC_SIZES = [2, 3]  # what each dynamic axis takes, in turn, when a test gives no inputs


class Refusal(AssertionError):
    """The command said why it would not do the job."""


def cli_command():
    if override := os.environ.get("TENSORFERRY_CLI"):
        return shlex.split(override)
    return ["node", ROOT / json.loads((ROOT / "package.json").read_text())["bin"]["tensorferry"]]


@dataclass
class Converted:
    path: Path
    report: dict
    run: Run | None = None  # set by `check`


def assert_close(actual, expected, label, tolerance, steps):
    assert actual.shape == expected.shape, f"{label} has shape {actual.shape}, not {expected.shape}"
    if expected.dtype.kind == "f":
        largest = np.abs(expected[np.isfinite(expected)].astype(np.float64)).max(initial=1e-3)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest, err_msg=label)
    elif steps:
        np.testing.assert_allclose(actual.astype(np.int64), expected, rtol=0, atol=steps, err_msg=label)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)


def assert_type(actual, expected, label, format):
    if format == "mnn" and expected not in ("int8", "uint8"):
        expected = "float32" if expected.startswith("float") else "int32"
    # MindSpore Lite computes in 32 bits.
    assert actual == expected or (format, actual, expected) == ("ms", "int32", "int64"), (
        f"{label} is {actual}, not {expected}"
    )


def as_list(value):
    return value if isinstance(value, list) else [value]


class Ferry:
    """A model is an ONNX ModelProto, an earlier result, or the path of a file or folder."""

    def __init__(self, folder, runtimes, record=lambda key, value: None):
        self.record = record
        self.folder, self.runtimes, self.numbers = folder, runtimes, count()

    def save(self, content, suffix):
        """Writes bytes to a new file in the test's folder."""
        path = self.folder / f"model{next(self.numbers)}.{suffix}"
        path.write_bytes(content)
        return path

    def path_of(self, model):
        if isinstance(model, onnx.ModelProto):
            return self.save(model.SerializeToString(), "onnx")
        return model.path if isinstance(model, Converted) else Path(model)

    def cli(self, *arguments):
        """Runs the CLI, and returns the finished process."""
        command = [*cli_command(), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120, check=False)

    def json(self, *arguments):
        done = self.cli(*arguments, "--json")
        if done.returncode in (1, 2):
            raise Refusal(f"{arguments[0]} exited with {done.returncode}: {done.stderr}")
        assert done.returncode == 0, f"{arguments[0]} exited with {done.returncode}: {done.stderr}"
        return json.loads(done.stdout)

    def inspect(self, model, *flags):
        return self.json("inspect", self.path_of(model), *flags)

    def convert(self, model, to, *flags):
        output = self.folder / f"converted{next(self.numbers)}.{suffix_of(to)}"
        source = self.path_of(model)
        report = self.json("convert", source, "-o", output, *flags)
        keep_seed(report["from"], source)
        keep_seed(to, output)
        if (report["from"], to) != ("onnx", "onnx"):  # that keeps many nodes as they are
            self.record("source_ops", (report["from"], list(report["sourceOps"])))
        return Converted(output, report)

    def refuse(self, model, to, *flags, status=1):
        """Asserts that the conversion is refused and leaves no file, and returns the message."""
        path = self.path_of(model)
        before = set(self.folder.iterdir())
        done = self.cli("convert", path, "-o", self.folder / f"refused.{suffix_of(to)}", *flags)
        assert done.returncode == status, f"exited with {done.returncode}: {done.stderr}"
        assert set(self.folder.iterdir()) == before
        return done.stderr

    def run(self, model, inputs=None, *, runtime=None):
        """Runs a model in the runtime that its suffix names, on one feed (arrays by name) or a list of them.

        Without inputs it runs on noise. `runtime` names another one: "gpu" or "micro" for a TFLite file, and "tflite"
        for a Circle file that is not meant for onert.
        """
        path = self.path_of(model)
        if runtime == "tflite" and path.suffix == ".circle":
            path = self.save(relabel_as_tflite(path.read_bytes()), "tflite")
        feeds = self.noise_for(path) if inputs is None else as_list(inputs)
        return self.runtimes.run(runtime or format_of(path), path, feeds)

    def noise_for(self, model):
        """Feeds that fit a model: one, or two of different sizes if it has dynamic axes."""
        inputs = self.run(model, []).inputs
        sizes = DYNAMIC_SIZES if any(-1 in shape for _, shape, _ in inputs) else DYNAMIC_SIZES[:1]
        return [
            {
                name: noise(*(size if n < 0 else n for n in shape), dtype=dtype, seed=name)
                for name, shape, dtype in inputs
            }
            for size in sizes
        ]

    def check(self, model, to, *flags, inputs=None, expected=None, tolerance=1e-4, steps=0, runtime=None):
        """Converts, runs the result, and asserts the same names, order, shapes, types and numbers.

        `inputs` and `expected` hold arrays by name, in the model's order, or are lists of such samples. They default to
        noise and to what the source's own runtime gives. Floats may differ by `tolerance` times the largest expected
        magnitude, and integers by `steps`.
        """
        source = self.path_of(model)
        feeds = self.noise_for(source) if inputs is None else as_list(inputs)
        if expected is None:
            reference = self.run(source, feeds)
            names, samples = reference.outputs, reference.samples
        else:
            names = list(as_list(expected)[0])
            samples = [list(map(np.asarray, sample.values())) for sample in as_list(expected)]

        result = self.convert(source, to, *flags)
        run = result.run = self.run(result, feeds, runtime=runtime)
        assert [name for name, _, _ in run.inputs] == list(feeds[0])
        assert run.outputs == names
        if to == "ncnn":
            run.samples = [list(map(as_in_source, *pair)) for pair in zip(run.samples, samples, strict=True)]
        for name, _, dtype in run.inputs if to != "ncnn" else []:
            assert_type(dtype, np.asarray(feeds[0][name]).dtype.name, f"input {name}", to)
        for number, (actual_sample, expected_sample) in enumerate(zip(run.samples, samples, strict=True)):
            for name, actual, wanted in zip(names, actual_sample, expected_sample, strict=True):
                label = f"output {name} of sample {number}"
                assert_type(actual.dtype.name, wanted.dtype.name, label, to)
                assert_close(actual, wanted, label, tolerance, steps)
        return result

    def check_on_gpu(self, model, *flags, **checks):
        """`check` for `--target gpu` on the GPU's runtime. If any op leaves the GPU, a warning must say so."""
        result = self.check(model, "tflite", "--target", "gpu", *flags, runtime="gpu", **checks)
        is_warned = any("GPU" in warning for warning in result.report["warnings"])
        assert result.run.accelerated or is_warned, "ops leave the GPU, and no warning says so"
        return result
