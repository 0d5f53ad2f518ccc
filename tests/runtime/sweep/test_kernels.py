"""One test for each row of the kernel tables. The package's docstring says how to run some of them."""

import json
import random
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

from harness import RuntimeFailure
from harness.converter import Refused
from harness.ferry import ROOT, cli_command
from harness.mats import as_in_source
from harness.runtimes import suffix_of

from . import lite_recipes, mnn_recipes, ncnn_recipes, onnx_recipes, whole_models
from .cases import Case, mismatch
from .edges import CHANGING_SIZES, CONSTANTS, PLAIN, edges_for
from .elements import Element

RECIPES = lite_recipes.RECIPES + onnx_recipes.RECIPES + whole_models.RECIPES


@dataclass(frozen=True)
class Target:
    format: str
    profile: str
    servers: tuple[str, ...]
    widest_integer: int = 64  # in bits of magnitude, that its inputs hold
    has_dynamic_sizes: bool = True
    gives_empty_outputs: bool = True  # to Python
    share_in_ci: float = 1  # of the rows that are run. All are converted.


TARGETS = {
    "onnx": Target("onnx", "", ("onnx",)),
    "tflite": Target("tflite", "", ("tflite", "builtin")),
    "micro": Target("tflite", "micro", ("micro",), widest_integer=31, has_dynamic_sizes=False),
    "gpu": Target("tflite", "gpu", ("gpu",), widest_integer=31, has_dynamic_sizes=False, share_in_ci=0.1),
    "circle": Target("circle", "", ("circle",)),
    "ms": Target("ms", "", ("ms",), widest_integer=31, gives_empty_outputs=False),
    "mnn": Target("mnn", "", ("mnn",), widest_integer=31),
    "ncnn": Target("ncnn", "", ("ncnn",), widest_integer=23, gives_empty_outputs=False),
}

# The reference kernels clamp each result to the range of their fused activation, which is finite even if there is none.
SATURATING = {"builtin", "micro"}

# A row for any type is tried on these, and must be reached by one.
COMMON_TYPES = ["float32", "int32", "int64", "bool", "uint8", "int16", "float64", "quantized int8", "quantized uint8"]

# LiteRT's table bounds the files of other targets too, and only those have these calls.
REACHED_BY_OTHERS = {
    "tflite-FILL-int32": "circle",
    "tflite-FILL-int64": "circle",
    "tflite-SQUEEZE-any": "circle",
    "tflite-UNIDIRECTIONAL_SEQUENCE_LSTM-qint16": "micro",
}
# ONNX Runtime turns these float ops into integer ones where they stand between DequantizeLinear and QuantizeLinear.
FUSED = "Add AveragePool Clip Conv Gemm GlobalAveragePool LeakyRelu MatMul MaxPool Mul Relu Resize Sigmoid Softmax"
# Rules pass through these forms, and a quirk keeps them from the file.
PASSED_THROUGH = {"micro-CAST-int64", "gpu-CAST-int64", "gpu-RESHAPE-int64", "ms-Cast-float64", "ms-TopKFusion-int32"}
PASSED_THROUGH |= {"mnn-Cast-int64"}


def is_fused(name, op):
    return name == "onnx" and op in FUSED.split()


def rows():
    """A profile's rows are those of its last table. Its calls must be in the others too."""
    formats = json.loads(subprocess.check_output([*cli_command(), "ops", "--json"]))["formats"]
    for name, target in TARGETS.items():
        runtimes = next(format["runtimes"] for format in formats if format["name"] == target.format)
        tables = [each["kernels"] for each in runtimes if each["profile"] == target.profile and each["kernels"]]
        for op, types in tables[-1].items():
            for type in types + ["quantized int8", "quantized uint8"] * is_fused(name, op):
                yield pytest.param(name, op, type, id=f"{name}-{op}-{type.replace('quantized ', 'q')}")


class Sweep:
    """Runs cases for one row, and keeps what went wrong."""

    def __init__(self, converter, runtimes, target, folder):
        self.converter, self.runtimes, self.target, self.folder = converter, runtimes, target, folder
        self.calls, self.faults, self.refusals = set(), [], set()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)

    def attempt(self, case, runs=True):
        model = case.model() if self.target.has_dynamic_sizes or not case.edge.is_dynamic else None
        if not model:
            return
        runs = runs and (self.target.gives_empty_outputs or all(y.size for sample in model.expected for y in sample))
        source = self.folder / f"{len(self.faults)}-source.{model.suffix}"
        result = self.folder / f"{len(self.faults)}.{suffix_of(self.target.format)}"
        source.write_bytes(model.content)
        options = case.options | ({"target": self.target.profile} if self.target.profile else {})
        try:
            self.calls |= self.converter.convert(source, result, **options)
            for server in self.target.servers if runs else []:
                self.compare(server, result, model)
        except Refused as refusal:
            self.refusals.add(str(refusal))
        except (AssertionError, RuntimeFailure) as fault:
            self.faults.append(f"{result.name}: {case.name}: {' '.join(str(fault).split())[:400]}")

    def compare(self, server, result, model):
        run = self.runtimes.run(server, result, model.feeds)
        if run.accelerated is False and not any("GPU" in warning for warning in self.converter.warnings):
            raise AssertionError("ops leave the GPU, and no warning says so")
        for number, (sample, expected) in enumerate(zip(run.samples, model.expected, strict=True)):
            if len(sample) != len(expected):
                raise AssertionError(f"{server} gives {len(sample)} outputs, not {len(expected)}")
            for output, (actual, wanted, element) in enumerate(zip(sample, expected, model.elements, strict=True)):
                if server == "ncnn":
                    actual = as_in_source(actual, element.stored(wanted))
                if fault := mismatch(actual, wanted, element, server in SATURATING):
                    np.savez(result.with_suffix(".npz"), *model.feeds[number].values(), actual=actual, expected=wanted)
                    raise AssertionError(f"in {server}, output {output} of run {number}: {fault}")


def further_cases(recipes, element, seed):
    """Each recipe that begins an op's list at every edge, and each recipe where a few edges meet."""
    chance, lists, swept = random.Random(seed), edges_for(element), set()
    for recipe in recipes:
        yield recipe, PLAIN
        if (recipe.rows, type(recipe)) not in swept:
            swept.add((recipe.rows, type(recipe)))
            yield from ((recipe, edge) for edges in lists for edge in edges)
        for _ in range(len(lists) - 1):
            yield recipe, chance.choice(lists[0]).joined_with(chance.choice(chance.choice(lists[1:])))


@pytest.mark.parametrize(("name", "op", "type"), list(rows()))
def test_row(request, converter, runtimes, name, op, type):
    is_whole, row = request.config.option.sweep, request.node.callspec.id
    target = TARGETS[REACHED_BY_OTHERS.get(row, name)]
    sweep = Sweep(converter, runtimes, target, ROOT / "build" / "sweep" / row)
    chance = random.Random(row)
    runs = is_whole or chance.random() < target.share_in_ci

    def is_reached():
        written = "float32" if is_fused(name, op) and type.startswith("quantized") else type
        return any(call[0] == op and written in (call[1], "any") for call in sweep.calls)

    def case(recipe, element, edge):
        if isinstance(recipe, whole_models.WholeModel):
            return whole_models.WholeCase(recipe, element, edge)
        return Case(recipe, element, edge, target.widest_integer)

    elements = map(Element.named, {"any": COMMON_TYPES, "other": ["float32"]}.get(type, [type]))
    if name == "ncnn":
        elements = ncnn_recipes.elements_held_as(type, op)
    own = {"mnn": mnn_recipes, "ncnn": ncnn_recipes}.get(name)
    suited = own.recipes_for(op) if own else [r for r in RECIPES if op in r.rows.split()]
    recipes = {x: [r for r in suited if r.takes(x)] for x in elements}
    further = [
        case(recipe, element, edge)
        for element in recipes
        for recipe, edge in further_cases(recipes[element], element, row)
    ]
    for each in further if is_whole else chance.sample(further, min(len(further), runs)):
        sweep.attempt(each)
    # Some ops only appear where sizes are dynamic, or operands constant.
    for edge in (PLAIN, CHANGING_SIZES, CONSTANTS):
        for element in recipes:
            for recipe in recipes[element]:
                if not is_reached():
                    sweep.attempt(case(recipe, element, edge), runs)

    if not is_reached() and row not in PASSED_THROUGH:
        sweep.faults.append(f"no recipe reaches it; they give {sorted(sweep.calls)} and {sorted(sweep.refusals)[:2]}")
    if sweep.faults:
        pytest.fail("\n".join(sweep.faults), pytrace=False)
    shutil.rmtree(sweep.folder)
