"""Detecting the grid of an enlarged bitmap, and sampling it."""

import numpy as np
import pytest

from hopcli.imaging.pixel_grid import GridSampler


def upscale_bitmap(bitmap, scale):
    """Return `bitmap` as a uint8 image: black for +1, white for −1 and gray for 0."""
    grayscale = np.array([128, 0, 255], np.uint8)[bitmap]
    return grayscale.repeat(scale, axis=0).repeat(scale, axis=1)


@pytest.mark.parametrize("scale", [2, 3, 20])
@pytest.mark.parametrize("values", [[-1, 1], [-1, 0, 1]])
def test_enlarged_bitmap_is_recovered(values, scale):
    bitmap = np.random.default_rng(0).choice(values, (12, 9))
    sampler = GridSampler(upscale_bitmap(bitmap, scale))
    assert sampler.detect_grid() == (12, 9)
    assert not sampler.matches_grid((4, 3))
    assert np.array_equal(sampler.sample_bitmap((12, 9)), bitmap)


def test_vertical_bar_gets_the_default_shape():
    bitmap = np.full((5, 5), -1)
    bitmap[:, 2] = 1
    assert GridSampler(upscale_bitmap(bitmap, 20)).detect_grid() == (10, 10)


@pytest.mark.parametrize(("size", "expected"), [((100, 50), (100, 50)), ((400, 200), (64, 32))])
def test_image_without_a_grid_is_downsampled_only_if_large(size, expected):
    noise = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    assert GridSampler(noise).detect_grid() == expected


def test_thin_stroke_is_not_preserved_by_a_coarse_grid():
    image = np.full((100, 100), 255, np.uint8)
    image[:, 45] = 0
    sampler = GridSampler(image)
    assert sampler.is_compatible_with((10, 10))
    assert not sampler.is_compatible_with((10, 5))
    assert not sampler.is_foreground_preserved((10, 10))
    assert sampler.is_foreground_preserved((100, 100))
