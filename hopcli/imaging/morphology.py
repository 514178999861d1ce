"""Grayscale morphology with square windows, many times faster than Pillow's rank filters.

`values` is an integer array or a boolean mask. A window extends `radius` pixels to either side
along each of `axes`, and is clipped at the image border.
"""

import numpy as np

from hopcli.core.arrays import Array

IMAGE_AXES = (-2, -1)


def dilate_image(values: Array, radius: int, axes: tuple[int, ...] = IMAGE_AXES) -> Array:
    """Return the maximum of `values` in each window, in log(`radius`) passes for each axis."""
    for axis in axes:
        values = values.swapaxes(axis, 0).copy()
        covered_radius = 0
        while covered_radius < radius:
            step = min(covered_radius + 1, radius - covered_radius)
            previous = values.copy()
            np.maximum(values[step:], previous[:-step], out=values[step:])
            np.maximum(values[:-step], previous[step:], out=values[:-step])
            covered_radius += step
        values = values.swapaxes(axis, 0)
    return values


def erode_image(values: Array, radius: int, axes: tuple[int, ...] = IMAGE_AXES) -> Array:
    """Return the minimum of `values` in each window."""
    return ~dilate_image(~values, radius, axes)


def apply_opening(values: Array, radius: int, axes: tuple[int, ...] = IMAGE_AXES) -> Array:
    """Remove the light details of `values` that are narrower than the window."""
    return dilate_image(erode_image(values, radius, axes), radius, axes)


def apply_closing(values: Array, radius: int, axes: tuple[int, ...] = IMAGE_AXES) -> Array:
    """Fill the dark details of `values` that are narrower than the window."""
    return erode_image(dilate_image(values, radius, axes), radius, axes)


def extract_ruled_lines(values: Array, radius: int, axis: int) -> Array:
    """Keep the light details of the (H, W) `values` that run straight for a whole window.

    `axis` is 0 for vertical ruled lines and 1 for horizontal ones. A ruled line may deviate by a
    pixel to either side, and is that much thicker in the result.
    """
    thickened = dilate_image(values, 1, (1 - axis,))
    return apply_opening(thickened, radius, (axis,))
