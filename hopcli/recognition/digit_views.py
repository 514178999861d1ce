"""Bring a bitmap or an image of any size to the square view that `builtin:reader` reads."""

from functools import cache

import numpy as np

from hopcli.core.arrays import FULL_SCALE, Array, flatten_bitmaps
from hopcli.core.resampling import resize_by_area

VIEW_SIDE = 20
VIEW_SHAPE = (VIEW_SIDE, VIEW_SIDE)
NO_DIGIT = 10  # the class after the ten digits
MIN_CONTRAST = 12  # gray levels; a fainter image is not amplified to the full range
BACKGROUND_QUANTILE = 0.2  # the level that pads a view which is not square
CROP_FILL = 0.75  # the fraction of a crop's side that the located glyph spans
CONTRAST_RADIUS = 4  # pixels over which local contrast is measured
CONTRAST_FLOOR = 0.08  # local contrast under this is not amplified to unit size


def normalize_views(images: Array) -> Array:
    """Return the (B, H, W) `images`, light on dark from 0 to 255, as views from −1 to 1.

    An image keeps its proportions. Its values are stretched over the whole range and rounded to
    multiples of 1 / FULL_SCALE, so the view of a view is that view.
    """
    rows, columns = (
        max(round(VIEW_SIDE * side / max(images.shape[1:])), 1) for side in images.shape[1:]
    )
    resized = resize_by_area(images, (rows, columns))
    ranked = np.sort(flatten_bitmaps(resized), axis=1)[:, :, None, None]
    views = np.empty((len(images), *VIEW_SHAPE), np.float32)
    views[:] = ranked[:, int(BACKGROUND_QUANTILE * rows * columns)]
    top, left = (VIEW_SIDE - rows) // 2, (VIEW_SIDE - columns) // 2
    views[:, top : top + rows, left : left + columns] = resized
    darkest, lightest = ranked[:, 0], ranked[:, -1]
    levels = 2 * FULL_SCALE * (views - darkest) / np.maximum(lightest - darkest, MIN_CONTRAST)
    return np.rint(levels) / FULL_SCALE - 1


def crop_to_glyph(image: Array, glyph_mask: Array) -> Array:
    """Return the square of the (H, W) `image` around `glyph_mask`, as far as it is in the frame."""
    if not glyph_mask.any():
        return image
    extents = [np.flatnonzero(glyph_mask.any(axis=axis))[[0, -1]] + (0, 1) for axis in (1, 0)]
    radius = max(stop - start for start, stop in extents) / CROP_FILL / 2
    centers = [extent.mean() for extent in extents]
    return image[
        *(slice(max(round(center - radius), 0), round(center + radius)) for center in centers)
    ]


def compute_input_channels(views: Array) -> Array:
    """Return (B, side, side, 2): each of the `views`, and its detail over its local contrast."""
    averaging = _build_averaging_matrix()
    detail = views - averaging @ views @ averaging.T
    local_power = averaging @ (detail * detail) @ averaging.T
    return np.stack([views, detail / np.sqrt(local_power + CONTRAST_FLOOR**2)], axis=-1)


@cache
def _build_averaging_matrix() -> Array:
    """Return the (side, side) matrix that averages over CONTRAST_RADIUS along one axis."""
    indices = np.arange(VIEW_SIDE)
    is_near = np.abs(indices[:, None] - indices) <= CONTRAST_RADIUS
    return (is_near / is_near.sum(axis=1, keepdims=True)).astype(np.float32)
