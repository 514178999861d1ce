"""Standardize strips for the feature map, so that they do not depend on lighting or polarity."""

from functools import cache

import numpy as np

from hopcli.core.arrays import Array
from hopcli.imaging.filters import sum_windows
from hopcli.imaging.polarity import has_positive_skew

STRIP_HEIGHT = 32  # pixels
COLUMN_STRIDE = 4  # pixels per column of features
WINDOW_RADIUS = 16  # pixels, over which the background level and the contrast are estimated
MIN_NOISE_FLOOR = 2.0  # gray levels


def standardize_strip(grayscale: Array, ink: str | None = None, noise_floor: float = 0) -> Array:
    """Return `grayscale` as float32, with background near 0, positive foreground and unit spread.

    `grayscale` is (..., STRIP_HEIGHT, W). `ink` is "dark", "light", or None to take whichever
    covers fewer pixels as the foreground. Detail under `noise_floor` gray levels is not amplified.
    """
    detail = grayscale.astype(np.float32)
    detail -= _average_horizontally(_build_vertical_mean_matrix() @ detail)
    local_variance = _average_horizontally((detail * detail).mean(axis=-2, keepdims=True))
    variance = (local_variance + local_variance.mean(axis=-1, keepdims=True)) / 2
    deviation = np.sqrt(variance + max(noise_floor, MIN_NOISE_FLOOR) ** 2)
    if ink is None:
        is_light = has_positive_skew(detail[..., STRIP_HEIGHT // 8 : -STRIP_HEIGHT // 8, :])
        return detail / np.where(is_light, deviation, -deviation)
    return detail / (deviation if ink == "light" else -deviation)


@cache
def _build_vertical_mean_matrix() -> Array:
    """Return the square matrix that averages a strip's rows within WINDOW_RADIUS of each row."""
    membership, counts = sum_windows(np.eye(STRIP_HEIGHT), WINDOW_RADIUS, axis=0)
    return (membership / counts).astype(np.float32)


def _average_horizontally(values: Array) -> Array:
    """Return the mean of the float32 `values` within WINDOW_RADIUS along the last axis."""
    sums, counts = sum_windows(values, WINDOW_RADIUS, axis=-1)
    sums /= counts
    return sums
