"""`fit_images` gives about the same bitmap for a digit under any imaging condition."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from hopcli.fitted.normalize import fit_images
from hopcli.imaging.components import Components, count_components

SHAPE = (20, 20)
DIGITS = range(10)


def render_coverage(digit, side=160, font_size=90, center=(0.5, 0.5)):
    """Return the (`side`, `side`) fraction of each pixel that `digit` covers."""
    image = Image.new("L", (side, side))
    position = (side * center[0], side * center[1])
    ImageDraw.Draw(image).text(position, str(digit), 255, ImageFont.load_default(font_size), "mm")
    return np.asarray(image) / 255


def render_photo(coverage, lighting=220.0, contrast=0.8, noise_level=3.0):
    """Return a noisy uint8 image that is dark where `coverage` is 1."""
    noise = np.random.default_rng(0).normal(0, noise_level, coverage.shape)
    return (lighting * (1 - contrast * coverage) + noise).clip(0, 255).astype(np.uint8)


def fit_image(image, ink=None):
    return fit_images(image[None], SHAPE, ink)[0]


def assert_fits_to_digit(image, digit):
    """Assert that `image` overlaps the clean `digit` well, and better than any other digit."""
    clean_images = [render_photo(render_coverage(other), noise_level=0) for other in DIGITS]
    references = fit_images(np.array(clean_images), SHAPE) > 0
    foreground = fit_image(image) > 0
    intersections = (references & foreground).sum(axis=(1, 2))
    jaccard_indices = intersections / (references | foreground).sum(axis=(1, 2))
    assert jaccard_indices.argmax() == digit
    assert jaccard_indices[digit] > 0.55


def make_shadow_lighting(side=160):
    diagonal_position = np.add.outer(np.arange(side), np.arange(side))
    return 230 - 110 / (1 + np.exp((side - diagonal_position) / 8))


def make_cell_borders(side=160):
    coverage = np.zeros((side, side))
    coverage[6:11] = coverage[-9:-5] = coverage[:, 4:10] = coverage[:, -4:] = 1
    return coverage


def render_in_cell(digit, opacity=1):
    return render_photo(np.maximum(opacity * render_coverage(digit), make_cell_borders()))


def render_on_ruled_lines(digit):
    ruled_lines = np.zeros((160, 160))
    for column in range(160):
        ruled_lines[20 + column // 40 :: 45, column] = 0.7
    return render_photo(np.maximum(render_coverage(digit), ruled_lines))


def render_with_specks(digit):
    coverage = render_coverage(digit)
    for row, column in [(12, 20), (140, 30), (80, 135), (25, 120)]:
        coverage[row : row + 3, column : column + 3] = 1
    return render_photo(coverage)


def render_in_box(digit):
    coverage = render_coverage(digit)
    coverage[20:23, 20:140] = coverage[137:140, 20:140] = 1
    coverage[20:140, 20:23] = coverage[20:140, 137:140] = 1
    return render_photo(coverage)


def render_slanted(digit):
    shear = (1, 0.35, -28, 0, 1, 0)
    image = Image.fromarray(render_photo(render_coverage(digit)))
    return np.asarray(image.transform(image.size, Image.Transform.AFFINE, shear, fillcolor=220))


def render_cropped(digit):
    coverage = render_coverage(digit)
    rows, columns = np.nonzero(coverage > 0.5)
    return render_photo(coverage[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1])


def render_blurred(digit):
    image = Image.fromarray(render_photo(render_coverage(digit)))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(2.5)))


CONDITIONS = {
    "light foreground": lambda digit: 255 - render_photo(render_coverage(digit)),
    "shadow": lambda digit: render_photo(render_coverage(digit), make_shadow_lighting()),
    "faint": lambda digit: render_photo(render_coverage(digit), contrast=0.13, noise_level=2),
    "small and off-center": lambda digit: render_photo(
        render_coverage(digit, side=512, font_size=40, center=(0.15, 0.8))
    ),
    "cell": render_in_cell,
    "faint in a dark cell": lambda digit: render_in_cell(digit, opacity=0.25),
    "ruled lines": render_on_ruled_lines,
    "specks": render_with_specks,
    "box": render_in_box,
    "slanted": render_slanted,
    "cropped": render_cropped,
    "blurred": render_blurred,
}
BLANK_IMAGES = {
    "white": np.full((40, 40), 255, np.uint8),
    "black": np.zeros((5, 5), np.uint8),
    "gradient": np.tile(np.linspace(60, 250, 300).astype(np.uint8), (200, 1)),
    "noise": render_photo(np.zeros((200, 200)), noise_level=8),
    "shadow": render_photo(np.zeros((160, 160)), make_shadow_lighting()),
    "cell": render_photo(make_cell_borders()),
    "two-tone cell": (255 - 255 * make_cell_borders()).astype(np.uint8),
    "specks": render_with_specks(" "),
    "ruled lines": render_on_ruled_lines(" "),
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_digit_matches_its_clean_bitmap_under_each_condition(condition):
    for digit in DIGITS:
        assert_fits_to_digit(CONDITIONS[condition](digit), digit)


@pytest.mark.parametrize("name", BLANK_IMAGES)
def test_image_without_a_digit_gives_a_blank_bitmap(name):
    assert (fit_image(BLANK_IMAGES[name]) == -1).all()


def test_cropped_seven_segment_digit_keeps_every_segment():
    coverage = np.zeros((90, 50))
    for row in (0, 41, 82):
        coverage[row : row + 8, 10:40] = 1
    for row in (9, 50):
        coverage[row : row + 31, :8] = coverage[row : row + 31, -8:] = 1
    eight = fit_image(render_photo(coverage)) > 0
    cross_sections = eight[:, 10], eight[6], eight[14]  # center column, upper row, lower row
    run_counts = [len(Components.from_mask(section[None]).sizes) for section in cross_sections]
    assert run_counts == [3, 2, 2]


def test_thin_stroke_stays_connected():
    image = Image.new("L", (500, 500), 255)
    ImageDraw.Draw(image).ellipse((150, 80, 350, 420), outline=0)
    ring = fit_image(np.asarray(image)) > 0
    assert count_components(ring[None]) == 1
    assert count_components(~ring[None, 5:15]) >= 3  # outside left, inside, outside right


def test_bitmap_may_be_mostly_foreground_and_touch_the_border():
    zero = np.full((10, 10), 255, np.uint8)
    zero[2:8, 3:7] = 0
    bitmap = fit_image(zero, "light")
    assert bitmap[10, 10] == -1
    assert (bitmap[[3, 10, 10, 16], [10, 3, 16, 10]] == 1).all()


def test_inverted_images_give_the_same_bitmaps():
    images = np.array([255 * render_coverage(digit, 28, 26) for digit in DIGITS]).astype(np.uint8)
    assert np.array_equal(fit_images(images, SHAPE, "light"), fit_images(255 - images, SHAPE))


def test_batch_gives_the_unbatched_results_and_is_not_modified():
    names = ("light foreground", "shadow", "cell", "ruled lines", "faint")
    images = np.array([CONDITIONS[name](digit) for name in names for digit in range(5)])
    images.setflags(write=False)
    assert np.array_equal(fit_images(images, SHAPE), [fit_image(image) for image in images])


@pytest.mark.parametrize("size", [(1, 1), (1, 40), (40, 2), (5, 5), (3, 300), (17, 16), (64, 21)])
@pytest.mark.parametrize("shape", [(2, 2), (16, 10), (64, 64)])
def test_any_image_size_fits_to_any_shape(size, shape):
    images = np.random.default_rng(0).integers(0, 256, (3, *size), np.uint8)
    bitmaps = fit_images(images, shape)
    assert (bitmaps.shape, bitmaps.dtype) == ((3, *shape), np.int8)
    assert (np.abs(bitmaps) == 1).all()
    assert fit_images(images[:0], shape).shape == (0, *shape)


def test_borders_of_an_off_center_cell_are_removed_from_a_digit_at_the_edge():
    for digit in DIGITS:
        coverage = render_coverage(digit, font_size=110)
        top_row = np.flatnonzero(coverage.max(axis=1) > 0.5)[0]
        coverage = np.roll(coverage, -top_row, axis=0)
        coverage[115:119] = coverage[:, 135:139] = 1
        assert_fits_to_digit(render_photo(coverage), digit)
