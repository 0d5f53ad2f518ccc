"""Element types, and the numbers that fill a tensor."""

from dataclasses import dataclass, replace

import numpy as np

LANDMARKS = np.array([0, 0.5, 1, 1.5, 2.5, 3, 6, -0.5, -1, -1.5, -2.5, -3, -6])


@dataclass(frozen=True)
class Domain:
    """Real numbers lie from `low` to `high`. Plain integers use a share of their type's bits, or else those bounds."""

    low: float = -7
    high: float = 9
    bits: float | None = 1
    has_zero: bool = True
    is_fixed: bool = False  # no edge changes it

    def times(self, factor):
        return self if self.is_fixed else replace(self, low=self.low * factor, high=self.high * factor)


ANY = Domain()
SUMMED = Domain(bits=0.85)
MULTIPLIED = Domain(bits=0.45)
DIVISOR = Domain(bits=0.45, has_zero=False)
POSITIVE = Domain(0, 8)


def between(low, high):
    return Domain(low, high, bits=None, is_fixed=True)


@dataclass(frozen=True)
class Element:
    dtype: str
    is_quantized: bool = False
    scale: float | np.ndarray = 1.0  # an array runs along the first axis
    zero: int = 0

    @staticmethod
    def named(name):
        """From a name in the tables, such as "quantized int8"."""
        return Element(name.removeprefix("quantized "), name.startswith("quantized "))

    @property
    def name(self):
        return "quantized " * self.is_quantized + self.dtype

    @property
    def kind(self):
        """NumPy's letter, or "q"."""
        return "q" if self.is_quantized else np.dtype(self.dtype).kind

    def spanning(self, low, high):
        """With the scale and zero point for this range. Wide signed integers have no zero point."""
        if not self.is_quantized:
            return self
        codes, low, high = np.iinfo(self.dtype), min(low, 0), max(high, 0)
        width = high - low if high - low > 1e-20 else 1
        if self.dtype in ("int16", "int32"):
            return replace(self, scale=np.float32(max(-low, high, width / 2) / -codes.min))
        scale = np.float32(width / 2**codes.bits)
        return replace(self, scale=scale, zero=min(codes.min + round(-low / float(scale)), codes.max))

    def scales_for(self, array):
        return np.reshape(self.scale, np.shape(self.scale) + (1,) * (array.ndim - np.ndim(self.scale))).astype("f8")

    def stored(self, reals):
        reals = np.asarray(reals)
        if not self.is_quantized:
            return reals.astype(self.dtype)
        codes = np.iinfo(self.dtype)
        steps = np.rint(np.nan_to_num(reals / self.scales_for(reals)))
        return np.asarray(np.clip(steps + self.zero, codes.min, codes.max)).astype(self.dtype)

    def real(self, stored):
        return np.asarray((stored.astype("f8") - self.zero) * self.scales_for(stored)) if self.is_quantized else stored


def fill(random, shape, element, domain, widest_integer):
    """Stored numbers. Those of 8 bits run through all of their codes, and floats are often equal or landmarks."""
    count = int(np.prod(shape))
    if element.kind == "b":
        return np.asarray(random.random(shape) < random.choice([0.1, 0.5, 0.9]))
    if element.kind == "f":
        step = 2.0 ** np.ceil(np.log2(domain.high - domain.low)) / 1024
        grid = np.arange(domain.low, domain.high + step / 2, step)
        landmarks = np.intersect1d(grid, LANDMARKS)
        is_landmark = random.random(count) < 0.25 * (landmarks.size > 0)
        numbers = np.where(is_landmark, np.resize(random.permutation(landmarks), count), random.choice(grid, count))
        numbers[(numbers == 0) & (not domain.has_zero)] = step
        return numbers.reshape(shape).astype(element.dtype)

    codes = np.iinfo(element.dtype)
    if element.is_quantized:
        low, high = (int(element.stored(bound)) for bound in (domain.low, domain.high))
    elif domain.bits is None:
        low, high = max(int(domain.low), codes.min), int(domain.high)
    else:
        high = 2 ** int(min(codes.max.bit_length(), widest_integer) * domain.bits) - 1
        low = -high - 1 if codes.min < 0 and domain.low < 0 else 0
    if high - low < 256:
        numbers = random.permutation(np.resize(random.permutation(np.arange(low, high + 1)), count))
    else:
        numbers = random.integers(low, high, count, element.dtype, endpoint=True)
        corners = np.array([n for n in (low, high, -2, -1, 0, 1, 2) if low <= n <= high], element.dtype)
        numbers = np.where(random.random(count) < 0.25, random.choice(corners, count), numbers)
    numbers[(numbers == element.zero) & (not domain.has_zero)] = element.zero + 1
    return numbers.reshape(shape).astype(element.dtype)
