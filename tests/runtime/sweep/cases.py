"""A recipe at an edge: the model, its feeds and the expected results."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from .elements import ANY, Element, fill
from .recipes import KEPT, SHARED, Bias, Data, Weights

FLOAT = Element("float32")
PASSES = (2, 0, 1)  # of the loops, in successive runs


@dataclass
class Model:
    content: bytes
    suffix: str
    feeds: list[dict[str, np.ndarray]]
    expected: list[list[np.ndarray]]  # in real numbers
    elements: list[Element]  # of the outputs


class Case:
    def __init__(self, recipe, element, edge, widest_integer):
        if recipe.scale == SHARED:
            edge = replace(edge, others=edge.first, result=1)
        self.recipe, self.element, self.edge, self.widest_integer = recipe, element, edge, widest_integer
        self.name = f"{recipe} at {edge.name}"
        self.options = recipe.options
        self.fixed_sizes = {"c": edge.c, "j": edge.window[0], "k": edge.window[1]}
        self.sizes = [self.fixed_sizes | dict(zip("nhw", run, strict=True)) for run in edge.runs]
        data = {name: x for name, x in recipe.operands.items() if isinstance(x, Data)}
        self.first = next((name for name, x in data.items() if x.element is None), next(iter(data)))
        self.data = {name: self.at_edge(name, operand) for name, operand in data.items()}

    def at_edge(self, name, operand):
        edge, domain = self.edge, operand.domain
        if edge.is_unbounded and operand.element is None:
            domain = ANY
        domain = domain.times(edge.first if name == self.first else edge.others)
        if edge.is_one_sided and not domain.is_fixed:
            domain = replace(domain, low=0)
        is_constant = operand.is_constant or (edge.has_constants and name != self.first)
        return replace(operand, domain=domain, is_constant=is_constant)

    def element_of(self, operand):
        element = Element.named(operand.element) if operand.element else self.element
        low, high = operand.domain.low, operand.domain.high
        if element.is_quantized and isinstance(operand, Bias):
            return FLOAT
        if element.is_quantized and isinstance(operand, Weights) and element.dtype != "uint8":
            rows = operand.sized(self.fixed_sizes)[0]
            spread = np.linspace(1, 0.1, rows) if operand.is_per_axis else 1
            return Element("int8", True, np.float32(max(-low, high) / 127 * spread))
        return element.spanning(low, high)

    def draw(self, random, operand, sizes):
        element, domain = self.element_of(operand), operand.domain
        if element.is_quantized and isinstance(operand, Weights) and element.dtype == "int8":
            return random.integers(0 if domain.low >= 0 else -127, 128, operand.sized(sizes), "int8")
        return fill(random, operand.sized(sizes), element, domain, self.widest_integer)

    def result_element(self, element, reals):
        if not element.is_quantized:
            return element
        if self.recipe.scale in (KEPT, SHARED) and self.edge.result == 1:
            return self.element_of(self.data[self.first])
        finite = np.concatenate([y[np.isfinite(y)] for y in reals])
        low, high = finite.min(initial=0), finite.max(initial=0)
        if isinstance(self.recipe.scale, tuple):
            low, high = self.recipe.scale
        return element.spanning(*(float(np.clip(x * self.edge.result, -1e30, 1e30)) for x in (low, high)))

    def model(self):
        """None if the edge does not apply to the recipe."""
        edge, recipe = self.edge, self.recipe
        varies = any(x.is_constant and set(x.shape) & set("nhw") for x in self.data.values())
        is_masked = edge.masked_with is not None
        if (edge.is_dynamic and varies) or (is_masked and recipe.orders and np.isnan(edge.masked_with)):
            return None
        if recipe.is_finite and (is_masked or edge.is_unbounded):
            return None
        if (is_masked or edge.has_loops) and self.element_of(self.data[self.first]) != FLOAT:
            return None
        with np.errstate(all="ignore"):
            return self.build(np.random.default_rng(zlib.crc32(self.name.encode())))

    def build(self, random):
        edge, recipe, source = self.edge, self.recipe, self.recipe.source()
        feeds = [{} for _ in self.sizes]

        def add_input(name, operand, element, arrays):
            for feed, array in zip(feeds, arrays, strict=True):
                feed[f"in_{name}"] = array
            return source.input(f"in_{name}", operand.declared(self.sizes[0], "nhw" * edge.is_dynamic), element)

        # Each operand's tensor in the model, and its real numbers in each run.
        tensors, reals = {}, {}
        for name, operand in recipe.operands.items():
            if name not in self.data:
                value = source.literal(operand(**self.fixed_sizes) if callable(operand) else operand)
                tensors[name], reals[name] = source.constant(value, Element(value.dtype.name)), [value] * len(feeds)
                continue
            operand = self.data[name]
            element = self.element_of(operand)
            if operand.is_constant:
                stored = [self.draw(random, operand, self.sizes[0])] * len(feeds)
                tensors[name] = source.constant(stored[0], element)
            else:
                stored = [self.draw(random, operand, sizes) for sizes in self.sizes]
                tensors[name] = add_input(name, operand, element, stored)
            reals[name] = [element.real(array) for array in stored]

        first, first_element = self.first, self.element_of(self.data[self.first])
        if edge.masked_with is not None:
            masks = [mask_like(random, x) for x in reals[first]]
            mask = add_input("mask", self.data[first], Element("bool"), masks)
            filler = np.float32(edge.masked_with)
            tensors[first] = source.select(mask, source.constant(filler, FLOAT), tensors[first])
            reals[first] = [np.where(mask, filler, x) for mask, x in zip(masks, reals[first], strict=True)]

        kinds = [Element.named(name) if name else self.element for name in recipe.gives]
        runs = [{name: arrays[run] for name, arrays in reals.items()} for run in range(len(feeds))]
        results = list(zip(*(recipe.evaluate(run, self.fixed_sizes, kinds) for run in runs), strict=True))
        elements = [self.result_element(*pair) for pair in zip(kinds, results, strict=True)]
        made = source.apply(recipe, tensors, self.fixed_sizes, elements)
        outputs = list(zip(made, elements, results, strict=True))

        ends = [outputs[0], (tensors[first], first_element, reals[first])]
        if edge.is_shared:
            outputs += [*ends, read_again(source, *outputs[0])]
        if edge.has_loops:
            counts = [np.array(PASSES[run % len(PASSES)], "int32") for run in range(len(feeds))]
            count = add_input("passes", Data(""), Element("int32"), counts)
            for x, element, arrays in ends:
                if element == FLOAT:
                    sums = [array * (1 + passes) for array, passes in zip(arrays, counts, strict=True)]
                    outputs.append((source.repeatedly_added(x, count), FLOAT, sums))

        for x, element, _ in outputs:
            source.output(x, element)
        expected = [[np.asarray(arrays[run]) for _, _, arrays in outputs] for run in range(len(feeds))]
        return Model(source.content(), source.suffix, feeds, expected, [element for _, element, _ in outputs])


def mask_like(random, x):
    """True here and there, and all along the first row."""
    mask = np.asarray(random.random(x.shape) < min(0.1, 2 / max(x.shape, default=1)))
    mask[(0,) * (x.ndim - 1) + (...,)] = True
    return mask


def read_again(source, x, element, arrays):
    """By an activation, which a runtime may fuse into x's op, or else by a reshape, which may share x's memory."""
    if element == FLOAT and not any(np.isnan(array).any() for array in arrays):
        return source.relu(x), element, [np.maximum(array, 0) for array in arrays]
    return source.flattened(x, element), element, [array.ravel() for array in arrays]


def mismatch(actual, expected, element, saturates):
    """What is wrong with an output, or None. A runtime that `saturates` may give the largest float for an infinity."""
    if actual.shape != expected.shape:
        return f"its shape is {actual.shape}, not {expected.shape}"
    with np.errstate(all="ignore"):
        wanted = element.stored(expected)
        if element.is_quantized:
            # Kernels for 16 bits interpolate in tables, and are held to one step of 8 bits.
            steps = 2 ** (np.iinfo(element.dtype).bits - 8)
            is_right = (np.abs(actual.astype("f8") - wanted) <= steps) | np.isnan(expected)
        elif element.kind == "f":
            tolerance = 4e-3 if element.dtype == "float16" else 1e-4
            sizes = np.abs(wanted[np.isfinite(wanted)].astype("f8"))
            usual = max(np.quantile(sizes, 0.9) if sizes.size else 0, 1e-2)
            is_right = np.isclose(actual.astype("f8"), wanted, tolerance, tolerance * usual, equal_nan=True)
            if saturates:
                is_right |= np.isinf(wanted) & (actual == np.nan_to_num(wanted))
        else:
            is_right = actual == wanted
    if np.all(is_right):
        return None
    wrong = np.flatnonzero(~is_right)
    shown = wrong[:: -(-len(wrong) // 3)]
    return f"{len(wrong)} of {actual.size} are wrong, such as {actual.flat[shown]} for {wanted.flat[shown]} at {shown}"
