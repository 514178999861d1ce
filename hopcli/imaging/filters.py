"""Linear smoothing filters along one axis of an array."""

from functools import lru_cache

import numpy as np

from hopcli.core.arrays import Array


def sum_windows(values: Array, radius: int, axis: int) -> tuple[Array, Array]:
    """Return the sum of `values` within `radius` pixels along `axis`, and the pixel counts.

    Windows are clipped at the image border. Both results have the dtype of `values`, and the
    counts broadcast against the sums, so their quotient is the local mean.
    """
    axis %= values.ndim
    starts, stops, counts = _compute_windows(values.shape[axis:], radius, values.dtype)
    padded_shape = list(values.shape)
    padded_shape[axis] += 1
    prefix_sums = np.zeros(padded_shape, values.dtype)
    np.add.accumulate(values, axis, values.dtype, out=_slice_axis(prefix_sums, axis, 1, None))
    sums = prefix_sums.take(stops, axis)
    sums -= prefix_sums.take(starts, axis)
    return sums, counts


def convolve_binomial(values: Array, axis: int) -> Array:
    """Convolve `values` with the kernel [1, 2, 1] along `axis`, which becomes 2 shorter."""
    axis %= values.ndim
    return (
        _slice_axis(values, axis, None, -2)
        + 2 * _slice_axis(values, axis, 1, -1)
        + _slice_axis(values, axis, 2, None)
    )


def _slice_axis(values: Array, axis: int, start: int | None, stop: int | None) -> Array:
    """Return the view `start:stop` of `values` along the non-negative `axis`."""
    return values[(slice(None),) * axis + (slice(start, stop),)]


@lru_cache(maxsize=128)
def _compute_windows(
    shape: tuple[int, ...], radius: int, dtype: np.dtype[np.generic]
) -> tuple[Array, Array, Array]:
    """Return the start, stop and size of the window around each index of `shape`'s first axis.

    The sizes have `dtype`, and broadcast against `shape`.
    """
    indices = np.arange(shape[0])
    starts = np.maximum(indices - radius, 0)
    stops = np.minimum(indices + radius + 1, shape[0])
    sizes = (stops - starts).astype(dtype)
    return starts, stops, np.expand_dims(sizes, tuple(range(1, len(shape))))
