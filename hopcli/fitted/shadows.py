"""Distinguish handwritten or printed strokes from shadows."""

import numpy as np

from hopcli.core.arrays import Array
from hopcli.imaging.components import measure_perimeter
from hopcli.imaging.morphology import dilate_image, erode_image

# At a stroke's edge, the contrast rises by MIN_EDGE_CONTRAST within EDGE_RADIUS_FRACTION.
EDGE_RADIUS_FRACTION = 0.015  # of the image's long side
MIN_EDGE_CONTRAST = 0.55  # as a fraction of the peak contrast


def is_shadow(contrast: Array, mask: Array) -> bool:
    """Return whether the foreground `mask` of the (H, W) `contrast` has no sharp edges."""
    outline = dilate_image(mask, 1) & ~mask
    if not outline.any():
        return False
    radius = max(int(EDGE_RADIUS_FRACTION * max(mask.shape)), 2)
    local_maxima = dilate_image(contrast, radius)[outline].astype(int)
    local_minima = erode_image(contrast, radius)[outline]
    return bool(np.median(local_maxima - local_minima) < MIN_EDGE_CONTRAST * contrast.max())


def measure_stroke_width(masks: Array) -> Array:
    """Return the mean stroke width in each (..., H, W) mask, as a fraction of its long side."""
    widths = 2 * masks.sum(axis=(-2, -1)) / np.maximum(measure_perimeter(masks), 1)
    return widths / max(masks.shape[-2:])
