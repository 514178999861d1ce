"""Polarity detection."""

import numpy as np
import pytest
from images import render_text, simulate_camera
from PIL import ImageOps

from hopcli.imaging.polarity import has_light_foreground, has_positive_skew


@pytest.mark.parametrize("digit", "0148")
def test_foreground_polarity_is_detected_under_uneven_lighting(digit):
    dark_on_light = render_text(digit, (80, 80), 60, (22, 2))
    images = (dark_on_light, ImageOps.invert(dark_on_light))
    batch = np.array([simulate_camera(image).convert("L") for image in images])
    assert has_light_foreground(batch).tolist() == [False, True]


def test_uniform_image_defaults_to_a_dark_foreground():
    assert not has_light_foreground(np.full((1, 20, 20), 90, np.uint8))[0]


def test_skew_has_the_sign_of_the_minority_of_pixels():
    detail = np.zeros((8, 8))
    detail[:, 3] = 1
    detail -= detail.mean()
    assert has_positive_skew(np.array([detail, -detail])).tolist() == [[[True]], [[False]]]
