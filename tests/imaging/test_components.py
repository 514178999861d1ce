"""Connected components and perimeters."""

import numpy as np
import pytest

from hopcli.imaging.components import Components, count_components, measure_perimeter

MASK = np.array([[1, 0, 0, 0, 1], [0, 1, 0, 0, 1], [0, 0, 0, 0, 1]], bool)


def test_components_match_scipy():
    ndimage = pytest.importorskip("scipy.ndimage")
    masks = np.random.default_rng(0).random((20, 30, 25)) < 0.4
    for mask, count in zip(masks, count_components(masks), strict=True):
        labels, expected_count = ndimage.label(mask, np.ones((3, 3)))
        assert count == expected_count
        assert np.array_equal(Components.from_mask(mask).pixel_labels + 1, labels[mask])


def test_components_have_bounding_boxes_sums_and_masks():
    components = Components.from_mask(MASK)
    assert components.starts.tolist() == [[0, 0], [0, 4]]
    assert components.stops.tolist() == [[2, 2], [3, 5]]
    assert components.sizes.tolist() == [2, 3]
    assert components.sum_values(np.arange(15).reshape(3, 5)).tolist() == [0 + 6, 4 + 9 + 14]
    assert np.argwhere(components.to_mask(np.array([True, False]))).tolist() == [[0, 0], [1, 1]]


def test_empty_mask_has_no_components():
    masks = np.zeros((2, 3, 4), bool)
    assert count_components(masks).tolist() == [0, 0]
    assert len(Components.from_mask(masks[0]).sizes) == 0


def test_perimeter_includes_sides_at_the_image_border():
    assert measure_perimeter(np.array([MASK, np.ones_like(MASK)])).tolist() == [4 + 4 + 8, 16]
