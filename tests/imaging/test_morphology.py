"""Morphological operations, and the extraction of ruled lines."""

import numpy as np
import pytest

from hopcli.imaging.morphology import (
    apply_closing,
    apply_opening,
    dilate_image,
    erode_image,
    extract_ruled_lines,
)


@pytest.mark.parametrize("radius", [0, 1, 2, 5, 40])
@pytest.mark.parametrize("axes", [(0,), (1,), (-2, -1)])
@pytest.mark.parametrize(
    ("operation", "scipy_name"),
    [
        (dilate_image, "grey_dilation"),
        (erode_image, "grey_erosion"),
        (apply_opening, "grey_opening"),
        (apply_closing, "grey_closing"),
    ],
)
def test_operation_matches_scipy(operation, scipy_name, axes, radius):
    reference = getattr(pytest.importorskip("scipy.ndimage"), scipy_name)
    image = np.random.default_rng(0).integers(0, 256, (13, 17), np.uint8)
    image.setflags(write=False)
    window_shape = np.ones(2, int)
    window_shape[list(axes)] = 2 * radius + 1
    expected = reference(image, size=tuple(window_shape), mode="nearest")
    assert np.array_equal(operation(image, radius, axes), expected)


def test_extract_ruled_lines_keeps_long_runs_along_the_axis():
    mask = np.zeros((40, 60), bool)
    mask[10, :30] = mask[11, 30:] = True  # a ruled line with a step of one pixel
    mask[30, 20:35] = True  # a short stroke
    mask[:, 50] = True  # a vertical ruled line
    horizontal = extract_ruled_lines(mask, 20, axis=1)
    assert horizontal[10:12].all()
    assert not horizontal[13:].any()
    assert np.array_equal(extract_ruled_lines(mask.T, 20, axis=0), horizontal.T)
