"""The feature map φ: projected histograms of a fitted bitmap's gradient directions.

Two bitmaps of one digit share few pixels if a stroke moves by its own width, but their feature
vectors stay close. Every step works on integers that float32 represents exactly, so a feature
vector is the same in any batch and on any machine.
"""

import numpy as np

from hopcli.core.arrays import Array, flatten_bitmaps, map_chunks
from hopcli.imaging.components import count_components, measure_perimeter
from hopcli.imaging.filters import convolve_binomial

# Saved models record this version. Increment it with any change to `extract_features`' result.
FEATURE_VERSION = 1

DIRECTION_COUNT = 8
POOL_GRID_SIDE = 6  # gradients are pooled around the points of a square grid with this side
POOL_SIGMA = 0.5  # the standard deviation of the pooling weights, in grid steps
POOL_PEAK_WEIGHT = 16  # small enough that the sums stay exact
HISTOGRAM_NORM = 1024  # the Euclidean length of every histogram vector
FEATURE_COUNT = 64  # D, the length of a feature vector
PRIOR_EXAMPLE_COUNT = 20  # the weight of the prior that neighboring pools are correlated
PROJECTION_SCALE = 256  # the projection holds fixed-point numbers with this denominator
FEATURE_UNIT = 4  # one unit of a feature vector, in histogram units

# Limits on the squared distance from a digit to the nearest of P examples.
MAX_DISTANCE = 13_000
MAX_ANOMALOUS_DISTANCE = 4_500
SMALL_SAMPLE_MARGIN = 45_000  # divided by √P and added to both

# Limits on a digit's geometry, as fractions of the bitmap's area, perimeter and row count.
BLOB_AREA_FRACTION = 0.66  # a solid shape that covers more is a blob
ANOMALOUS_AREA_FRACTION = 0.55  # a solid shape that covers more is anomalous
MAX_PERIMETER_RATIO = 1.9
MIN_ROW_FRACTION = 0.6
MAX_COMPONENT_COUNT = 3


def learn_projection(bitmaps: Array, classes: Array) -> Array:
    """Learn the (F + 1, D) int16 projection from the (P, R, C) `bitmaps` and their (P,) `classes`.

    Its columns are the principal axes of the F-dimensional histograms, shrunk in the directions
    of within-class variance. Its last row is the mean, which centers the features.
    """
    width = DIRECTION_COUNT * bitmaps[0].size
    histograms = map_chunks(_compute_gradient_histograms, bitmaps, width=width)
    prior = PRIOR_EXAMPLE_COUNT * _build_prior_covariance()
    total_scatter = _compute_scatter(histograms) + prior
    class_scatters = (
        _compute_scatter(histograms[classes == class_index]) for class_index in np.unique(classes)
    )
    within_class_scatter = sum(class_scatters, prior)

    axes = np.linalg.eigh(total_scatter).eigenvectors[:, -FEATURE_COUNT:]
    variances, rotation = np.linalg.eigh(axes.T @ within_class_scatter @ axes)
    axes = axes @ rotation / np.sqrt(1 + variances / variances.mean())
    # An eigenvector's sign is arbitrary, so make its largest entry positive.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(FEATURE_COUNT)])

    weights = np.rint(PROJECTION_SCALE * axes)
    mean = histograms.mean(axis=0, dtype=float) @ weights / (PROJECTION_SCALE * FEATURE_UNIT)
    return np.vstack([weights, np.rint(mean)]).astype(np.int16)


def extract_features(bitmaps: Array, projection: Array) -> Array:
    """Return the (B, D) int8 features of the (B, R, C) `bitmaps` under a learned `projection`."""
    weights = projection[:-1].astype(np.float32)
    mean = projection[-1]

    def project_chunk(chunk: Array) -> Array:
        histograms = _compute_gradient_histograms(chunk)
        projected = np.rint(histograms @ weights / (PROJECTION_SCALE * FEATURE_UNIT)) - mean
        return projected.clip(-127, 127).astype(np.int8)

    return map_chunks(project_chunk, bitmaps)


def is_out_of_distribution(
    bitmaps: Array, nearest_examples: Array, distances: Array, example_count: int
) -> Array:
    """Return whether each of the fitted (B, R, C) `bitmaps` is too far from its nearest example.

    `nearest_examples` is (B, R, C), chosen from `example_count` examples, and the (B,) `distances`
    hold ‖φ(bitmap) − φ(nearest example)‖². Distance alone cannot separate a scribble from a rare
    handwriting style, so an anomalous bitmap has a stricter limit unless its example is anomalous.
    """
    is_anomalous, is_blob = detect_anomalies(bitmaps)
    is_example_anomalous, is_example_blob = detect_anomalies(nearest_examples)
    is_blank = (flatten_bitmaps(bitmaps) <= 0).all(axis=1)
    base_limits = np.where(
        is_anomalous & ~is_example_anomalous, MAX_ANOMALOUS_DISTANCE, MAX_DISTANCE
    )
    limits = base_limits + SMALL_SAMPLE_MARGIN / np.sqrt(example_count)
    limits[(is_blob & ~is_example_blob) | is_blank] = 0
    return distances > limits


def detect_anomalies(bitmaps: Array) -> tuple[Array, Array]:
    """Return which fitted (B, R, C) `bitmaps` lack a digit's geometry, and which are blobs."""
    foreground = bitmaps > 0
    area_fraction = flatten_bitmaps(foreground).mean(axis=1)
    perimeter_ratio = measure_perimeter(foreground) / (2 * sum(foreground.shape[1:]))
    row_fraction = (foreground.sum(axis=2) > 0).mean(axis=1)
    is_solid = perimeter_ratio <= 1  # no holes, and no concavities between strokes
    is_anomalous = (
        (perimeter_ratio > MAX_PERIMETER_RATIO)
        | (row_fraction < MIN_ROW_FRACTION)
        | (count_components(foreground) > MAX_COMPONENT_COUNT)
        | (is_solid & (area_fraction > ANOMALOUS_AREA_FRACTION))
    )
    return is_anomalous, is_solid & (area_fraction > BLOB_AREA_FRACTION)


def _compute_gradient_histograms(bitmaps: Array) -> Array:
    """Return the square root of the gradient in each direction near each pooling point.

    The result is (B, F) float32, normalized to HISTOGRAM_NORM and rounded to integers.
    """
    batch_size, row_count, column_count = bitmaps.shape
    planes = _compute_direction_planes(bitmaps).astype(np.float32)
    planes = planes.reshape(DIRECTION_COUNT, row_count, column_count * batch_size)
    pooled = _build_pool_weights(row_count) @ planes
    pooled = pooled.reshape(DIRECTION_COUNT * POOL_GRID_SIDE, column_count, batch_size)
    pooled = _build_pool_weights(column_count) @ pooled
    histograms = pooled.reshape(DIRECTION_COUNT * POOL_GRID_SIDE**2, batch_size)
    totals = np.maximum(histograms.sum(axis=0, dtype=float), 1).astype(np.float32)
    return np.rint(HISTOGRAM_NORM * np.sqrt(histograms / totals)).T


def _compute_direction_planes(bitmaps: Array) -> Array:
    """Return the Sobel gradient as (8, R, C, B), split between its two nearest directions."""
    foreground = np.pad(bitmaps.transpose(1, 2, 0) > 0, ((1, 1), (1, 1), (0, 0))).view(np.int8)
    dy = convolve_binomial(foreground[2:] - foreground[:-2], axis=1)
    dx = convolve_binomial(foreground[:, 2:] - foreground[:, :-2], axis=0)
    axial = [
        2 * (parallel - np.abs(perpendicular))
        for parallel, perpendicular in ((dx, dy), (-dx, dy), (dy, dx), (-dy, dx))
    ]
    diagonal = [3 * np.minimum(x, y) for x in (dx, -dx) for y in (dy, -dy)]  # 3/2 approximates √2
    return np.maximum(axial + diagonal, 0)


def _build_pool_weights(pixel_count: int) -> Array:
    """Return (POOL_GRID_SIDE, `pixel_count`) integer Gaussian weights around each pooling point."""
    pixel_centers = (np.arange(pixel_count) + 0.5) * POOL_GRID_SIDE / pixel_count
    offsets = pixel_centers - (np.arange(POOL_GRID_SIDE)[:, None] + 0.5)
    return np.rint(POOL_PEAK_WEIGHT * np.exp(-0.5 * (offsets / POOL_SIGMA) ** 2)).astype(np.float32)


def _compute_scatter(histograms: Array) -> Array:
    """Return the (F, F) scatter matrix of the (P, F) `histograms` about their mean."""
    centered = histograms.astype(float)
    centered -= centered.mean(axis=0)
    return centered.T @ centered


def _build_prior_covariance() -> Array:
    """Return an (F, F) covariance that needs no examples, so that a few still give D good axes."""
    indices = np.arange(POOL_GRID_SIDE)
    correlation = np.exp(-0.5 * np.subtract.outer(indices, indices) ** 2 / 1.5)
    covariance = np.kron(np.eye(DIRECTION_COUNT), np.kron(correlation, correlation))
    return covariance * HISTOGRAM_NORM**2 / (4 * len(covariance))
