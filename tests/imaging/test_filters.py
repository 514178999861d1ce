"""Window sums and the binomial filter."""

import numpy as np
import pytest

from hopcli.imaging.filters import convolve_binomial, sum_windows

VALUES = np.random.default_rng(0).integers(0, 256, (3, 7, 9))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("radius", [0, 2, 20])
def test_window_sums_give_the_mean_of_clipped_windows(dtype, axis, radius):
    def average_windows(row):
        return [
            row[max(index - radius, 0) : index + radius + 1].mean() for index in range(len(row))
        ]

    sums, counts = sum_windows(VALUES.astype(dtype), radius, axis)
    assert sums.dtype == counts.dtype == dtype
    assert np.allclose(sums / counts, np.apply_along_axis(average_windows, axis, VALUES))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_binomial_filter_matches_numpy_convolve(axis):
    expected = np.apply_along_axis(np.convolve, axis, VALUES, [1, 2, 1], "valid")
    assert np.array_equal(convolve_binomial(VALUES, axis), expected)
