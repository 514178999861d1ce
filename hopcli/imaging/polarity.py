"""Detect polarity: whether the foreground is lighter or darker than the background.

The foreground covers fewer pixels than the background, so it skews the distribution of the detail
(an image minus its local mean) in its own direction, while the two sides of a shadow's edge
cancel. Saved models depend on the exact results of both detectors.
"""

import numpy as np

from hopcli.core.arrays import Array, flatten_bitmaps, get_border_pixels
from hopcli.imaging.filters import sum_windows

# The weight of the skewness at each scale. The key divides the long side to give the radius.
SKEWNESS_WEIGHTS = frozendict({4: 1.0, 16: 0.4})
BORDER_WEIGHT = 0.6  # of the evidence that the background surrounds the foreground
LIGHT_THRESHOLD = 0.2  # above 0, because a dark foreground is more common


def has_positive_skew(detail: Array) -> Array:
    """Return whether each (..., H, W) image of `detail` has a light foreground, as (..., 1, 1)."""
    cubes = detail * detail
    cubes *= detail
    return cubes.sum(axis=(-2, -1), keepdims=True) > 0


def has_light_foreground(images: Array) -> Array:
    """Return whether each of the (B, H, W) uint8 `images` of one glyph has a light foreground.

    A bold glyph in a tight crop has no skew. There the image border, which is background, decides.
    """
    values = images.astype(np.int32)
    pixels = flatten_bitmaps(values)
    border_contrast = pixels.mean(axis=1) - np.median(get_border_pixels(values), axis=1)
    scores = BORDER_WEIGHT * border_contrast / (pixels.std(axis=1) + 1)
    for divisor, weight in SKEWNESS_WEIGHTS.items():
        radius = max(images.shape[1:]) // divisor
        detail = flatten_bitmaps(values - _compute_local_mean(values, radius)).astype(float)
        squares = detail * detail
        deviation = np.sqrt(squares.mean(axis=1))
        scores += weight * (squares * detail).mean(axis=1) / (deviation + 1) ** 3
    return scores > LIGHT_THRESHOLD


def _compute_local_mean(values: Array, radius: int) -> Array:
    """Return the rounded mean of the (B, H, W) int32 `values` within `radius` pixels."""
    for axis in (1, 2):
        values, counts = sum_windows(values, radius, axis)
        values += counts // 2
        values //= counts
    return values
