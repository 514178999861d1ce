"""Resample batches of bitmaps: by area, and at arbitrary coordinates."""

from functools import lru_cache

import numpy as np

from hopcli.core.arrays import Array, Shape


def resize_by_area(images: Array, shape: Shape) -> Array:
    """Return the (B, H, W) `images` at `shape` as float32, each pixel the mean over its area."""
    row_weights = _compute_area_weights(images.shape[1], shape[0])
    column_weights = _compute_area_weights(images.shape[2], shape[1])
    return row_weights @ images.astype(np.float32, copy=False) @ column_weights.T


def make_pixel_coordinates(shape: Shape) -> Array:
    """Return (2, N): the y and x of each pixel's center, in a frame that spans −1 to 1."""
    axes = [(2 * np.arange(side, dtype=np.float32) + 1) / side - 1 for side in shape]
    return np.reshape(np.meshgrid(*axes, indexing="ij"), (2, -1))


def sample_bilinear(images: Array, coordinates: Array, outside_value: float) -> Array:
    """Return (B, ...): each of the (B, H, W) `images` at its (B, 2, ...) `coordinates`.

    Coordinates are those of `make_pixel_coordinates`. Pixels beyond the frame are `outside_value`.
    """
    image_count, height, width = images.shape
    padded = np.full((image_count, height + 3, width + 3), outside_value, np.float32)
    padded[:, 1:-2, 1:-2] = images
    y = ((coordinates[:, 0] + 1) * (height / 2) + 0.5).clip(0, height + 1)
    x = ((coordinates[:, 1] + 1) * (width / 2) + 0.5).clip(0, width + 1)
    top, left = np.floor(y), np.floor(x)
    image_indices = np.arange(image_count).reshape(-1, *[1] * (y.ndim - 1))
    corners = (image_indices * (height + 3) + top.astype(np.intp)) * (width + 3)
    corners += left.astype(np.intp)

    def interpolate_row(indices: Array) -> Array:
        first = padded.take(indices)
        return first + (x - left) * (padded.take(indices + 1) - first)

    upper = interpolate_row(corners)
    return upper + (y - top) * (interpolate_row(corners + width + 3) - upper)


@lru_cache(maxsize=64)
def _compute_area_weights(source_size: int, target_size: int) -> Array:
    """Return (target_size, source_size): the fraction of each target pixel in each source pixel."""
    edges = np.arange(target_size + 1) * source_size / target_size
    starts = np.arange(source_size)
    overlaps = np.minimum(edges[1:, None], starts + 1) - np.maximum(edges[:-1, None], starts)
    return (overlaps.clip(0) * target_size / source_size).astype(np.float32)
