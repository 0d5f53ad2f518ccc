"""The sizes, scales and surroundings that a recipe is run in. An edge changes one of them from the plain case."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Edge:
    name: str = "plain"

    runs: tuple = ((1, 6, 11),)  # n, h and w in each run of one loaded model. There are more than 256 elements.
    c: int = 4
    window: tuple = (2, 3)

    first: float = 1  # multiplies the range of the first operand,
    others: float = 1  # those of the others,
    result: float = 1  # and that of a quantized result
    is_one_sided: bool = False  # no operand is negative, so zero points are the lowest code
    is_unbounded: bool = False  # floats leave the op's domain, so that it makes infinities or NaN

    has_constants: bool = False  # only the first operand is an input
    is_shared: bool = False  # the results are listed twice and read again, and the first input is an output too
    has_loops: bool = False  # loops also read the first operand and the result
    masked_with: float | None = None  # the model puts this into some elements and whole rows of the first operand

    @property
    def is_dynamic(self):
        return len(set(self.runs)) > 1

    def joined_with(self, other):
        changes = {key: value for key, value in vars(other).items() if value != getattr(PLAIN, key)}
        return replace(self, **changes | {"name": f"{self.name}, {other.name}"})


PLAIN = Edge()
CHANGING_SIZES = Edge("changing sizes", runs=((1, 6, 11), (3, 9, 12), (2, 2, 3), (2, 2, 3), (1, 6, 11)))
CONSTANTS = Edge("constants", has_constants=True)

SIZES = [
    Edge("batch", runs=((3, 4, 5),) * 2, c=17, window=(3, 2)),
    Edge("ones", runs=((1, 1, 1),) * 3, c=1, window=(1, 1)),
    Edge("long rows", runs=((2, 1, 1),), c=4099, window=(1, 1)),
    CHANGING_SIZES,
    Edge("one channel", runs=((2, 5, 1),), c=1, window=(3, 1)),
    Edge("one pixel", runs=((1, 1, 1),) * 2, c=35, window=(1, 1)),
    Edge("rows of 2", c=2),
    Edge("rows of 300", runs=((1, 2, 3),), c=300),
    Edge("windows of 144", runs=((1, 13, 14),), c=3, window=(12, 12)),
    Edge("windows of 4096", runs=((1, 64, 65),), c=2, window=(64, 64)),
    Edge("long lines", runs=((1, 1, 3001),), c=2, window=(1, 700)),
    Edge("sizes down to one", runs=((2, 3, 4), (1, 1, 1), (2, 3, 4), (1, 4, 1), (4, 1, 5)), window=(1, 1)),
]
MAGNITUDES = [
    Edge("large", first=16, others=16),
    Edge("small", first=1 / 256, others=1 / 256),
]
SCALES = [
    *MAGNITUDES,
    Edge("first far larger", first=32, others=1 / 32),
    Edge("first far smaller", first=1 / 32, others=32),
    Edge("saturating", result=1 / 8),
    Edge("coarse result", result=32),
    Edge("one-sided", is_one_sided=True),
]
SURROUNDINGS = [CONSTANTS, Edge("shared", is_shared=True)]
AROUND_FLOATS = [
    Edge("loops", has_loops=True),
    Edge("unbounded", is_unbounded=True),
    Edge("-inf", masked_with=-np.inf),
    Edge("inf", masked_with=np.inf),
    Edge("NaN", masked_with=np.nan),
]


def edges_for(element):
    """Lists of edges. Any two from different lists can be joined."""
    if element.is_quantized:
        return [SIZES, SCALES, SURROUNDINGS]
    if element.name == "float32":
        return [SIZES, MAGNITUDES, SURROUNDINGS + AROUND_FLOATS]
    return [SIZES[:4], SURROUNDINGS]
