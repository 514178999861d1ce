"""Convert an image of a digit to a bitmap of a fixed shape: deslanted, centered and scaled."""

import numpy as np

from hopcli.core.arrays import CHUNK_VALUES, Array, Shape, flatten_bitmaps, to_bipolar
from hopcli.core.threads import map_in_threads
from hopcli.fitted.background import compute_contrast
from hopcli.fitted.segment import segment_digits

SPAN_IN_SIGMAS = 4.0  # the bitmap spans this many standard deviations of the foreground
MAX_SLANT = 1.0  # columns per row
# A narrow digit is sampled from a wider region. With 0, that would keep its proportions; with 1,
# even the digit 1 would be stretched to the full width.
WIDENING_EXPONENT = 0.65
FOREGROUND_THRESHOLD = 0.62  # as a fraction of a typical stroke's contrast
PIXEL_VARIANCE = 1 / 12  # of a square pixel about its own center


def fit_images(images: Array, shape: Shape, ink: str | None = None) -> Array:
    """Return (B, *`shape`) int8 bitmaps, +1 for foreground, from the (B, H, W) uint8 `images`.

    `ink` is "dark", "light", or None to detect each image's polarity. An image with no foreground
    gives all −1. No image's result depends on the others.
    """
    bitmaps = np.empty((len(images), *shape), np.int8)
    pixels_per_image = max(images.shape[1] * images.shape[2], shape[0] * shape[1])
    chunk_size = max(CHUNK_VALUES // pixels_per_image, 1)

    def fit_chunk(start: int) -> None:
        chunk = slice(start, start + chunk_size)
        contrast, noise_levels = compute_contrast(images[chunk], ink)
        digits = segment_digits(contrast, noise_levels)
        bitmaps[chunk] = _binarize_digits(_normalize_moments(digits, shape), digits)

    map_in_threads(fit_chunk, range(0, len(images), chunk_size))
    return bitmaps


def _normalize_moments(digits: Array, shape: Shape) -> Array:
    """Resample the (B, H, W) `digits` to (B, *`shape`), so that all have the same moments."""
    center_y, center_x, height, width, slant = _compute_moments(digits)
    height = np.maximum(height, width / 2)  # a dash is not stretched into a block
    width = np.maximum(width, width**WIDENING_EXPONENT * height ** (1 - WIDENING_EXPONENT))
    unit_y, unit_x = ((np.arange(size) + 0.5) / size - 0.5 for size in shape)
    y_offsets = height * unit_y[:, None]
    x_positions = center_x + slant * y_offsets + width * unit_x
    rows = _resample_axis(digits, center_y + y_offsets, height / shape[0], axis=1)
    return _resample_axis(rows, x_positions, width / shape[1], axis=2)


def _compute_moments(digits: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Return the foreground's center y, center x, height, deslanted width and slant, as (B, 1, 1).

    Moments, unlike a bounding box, hardly change for a stray stroke end. The sums are of integers,
    so they are the same in any batch.
    """
    y = np.arange(digits.shape[1])
    x = np.arange(digits.shape[2])
    row_sums = digits.sum(axis=2, dtype=np.int64)
    column_sums = digits.sum(axis=1, dtype=np.int64)
    sums = [row_sums @ y, column_sums @ x, row_sums @ y**2, column_sums @ x**2, digits @ x @ y]
    mass = np.maximum(row_sums.sum(axis=1), 1)
    mean_y, mean_x, mean_yy, mean_xx, mean_xy = (np.array(sums) / mass)[..., None, None]

    variance_y = mean_yy - mean_y**2 + PIXEL_VARIANCE
    variance_x = mean_xx - mean_x**2 + PIXEL_VARIANCE
    covariance = mean_xy - mean_y * mean_x
    slant = np.clip(covariance / variance_y, -MAX_SLANT, MAX_SLANT)
    deslanted_variance_x = variance_x - 2 * slant * covariance + slant**2 * variance_y
    height, width = SPAN_IN_SIGMAS * np.sqrt([variance_y, deslanted_variance_x])
    return mean_y + 0.5, mean_x + 0.5, height, width, slant


def _resample_axis(values: Array, centers: Array, spacing: Array, axis: int) -> Array:
    """Return the means of `values` along `axis` around `centers`, which are `spacing` pixels apart.

    Differences of a prefix sum average over any width at the same cost; over the width of one
    pixel they interpolate linearly. Outside the image is background.
    """
    prefix_sums = values.cumsum(axis, dtype=np.float32)

    def integrate_to(positions: Array) -> Array:
        positions = positions.astype(np.float32).clip(0, values.shape[axis])
        pixel_ends = np.maximum(np.ceil(positions), 1)
        indices = pixel_ends.astype(np.intp) - 1
        excess = (pixel_ends - positions) * np.take_along_axis(values, indices, axis)
        return np.take_along_axis(prefix_sums, indices, axis) - excess

    width = np.maximum(spacing, 1).astype(np.float32)
    return (integrate_to(centers + width / 2) - integrate_to(centers - width / 2)) / width


def _binarize_digits(resampled: Array, digits: Array) -> Array:
    """Threshold `resampled` relative to a typical stroke's contrast, however low that is.

    A stroke narrower than a bitmap pixel has less contrast than it had in `digits`. It gets a
    lower threshold still, or it would break wherever it runs between two pixels.
    """
    total = flatten_bitmaps(resampled).sum(axis=1)
    typical_contrast = flatten_bitmaps(resampled**2).sum(axis=1) / np.maximum(total, 1e-6)
    pixel_coverage = typical_contrast / np.maximum(flatten_bitmaps(digits).max(axis=1), 1)
    thresholds = typical_contrast * np.minimum(FOREGROUND_THRESHOLD, pixel_coverage)
    return to_bipolar(resampled > thresholds[:, None, None])
