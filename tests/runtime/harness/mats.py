"""ncnn's outputs are float32 Mats with a batch first. See docs/formats/ncnn.md."""

import numpy as np


def as_in_source(mats, expected):
    """With the batch where the source has it, and in the source's type if that holds the same numbers."""
    is_image = expected.ndim == 4 and len(expected) == 1
    assert mats.ndim == 4 or not is_image, "an image must be a Mat of three axes"
    views = [np.moveaxis(mats, 0, axis) for axis in range(mats.ndim)]
    views += [mats[0]] * (len(mats) == 1) + [mats.reshape(-1)[0]] * (mats.shape == (1, 1))
    actual = next((view for view in views if view.shape == expected.shape), mats)
    with np.errstate(all="ignore"):
        typed = actual.astype(expected.dtype)
    return typed if expected.dtype.kind == "f" or np.array_equal(typed, actual) else actual
