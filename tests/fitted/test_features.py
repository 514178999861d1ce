"""Features of fitted bitmaps: exact, close within a class, and far from non-digits."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import hopcli
from hopcli.fitted.features import FEATURE_COUNT, extract_features, learn_projection
from hopcli.fitted.normalize import fit_images
from hopcli.training.digits.blocks import draw_bars
from hopcli.training.handwriting import render_handwritten_digit
from hopcli.training.lines.rng import LineRng


def fit_light_glyphs(images):
    """Return the 20x20 bitmaps of light-on-dark `images`, which may differ in size."""
    batches = (np.pad(np.asarray(image), 4)[None] for image in images)
    return np.concatenate([fit_images(batch, (20, 20), "light") for batch in batches])


def render_segment_digit(digit, rng):
    height = int(rng.integers(5, 13))
    shape = height, int(rng.integers(max(height // 2, 3), height + 1))
    return np.uint8(255) * draw_bars(digit, shape, LineRng(int(rng.integers(2**32))))


def generate_samples(count, seed, draw_digit=render_handwritten_digit):
    """Return the fitted bitmaps of `count` generated digits, and their classes."""
    rng = np.random.default_rng(seed)
    classes = np.arange(count) % 10
    return fit_light_glyphs(draw_digit(digit, rng) for digit in classes), classes


def classify_by_features(probes, example_bitmaps, example_classes):
    """Return the class of each probe's nearest example in feature space."""
    projection = learn_projection(example_bitmaps, example_classes)
    probe_features = extract_features(probes, projection).astype(int)
    example_features = extract_features(example_bitmaps, projection).astype(int)
    distances = ((probe_features[:, None] - example_features) ** 2).sum(axis=2)
    return example_classes[distances.argmin(axis=1)]


@pytest.fixture(scope="module")
def examples():
    return generate_samples(400, seed=0)


@pytest.fixture(scope="module")
def probes():
    return generate_samples(200, seed=1)


def test_features_classify_new_handwriting_better_than_pixels(examples, probes):
    example_bitmaps, example_classes = examples
    probe_bitmaps, probe_classes = probes
    overlaps = np.einsum("brc,prc->bp", probe_bitmaps.astype(int), example_bitmaps)
    pixel_accuracy = (example_classes[overlaps.argmax(axis=1)] == probe_classes).mean()
    feature_accuracy = (classify_by_features(probe_bitmaps, *examples) == probe_classes).mean()
    assert feature_accuracy > max(pixel_accuracy, 0.95)


def test_features_classify_block_digits():
    bitmaps, classes = generate_samples(100, 1, render_segment_digit)
    predicted = classify_by_features(bitmaps, *generate_samples(400, 0, render_segment_digit))
    assert (predicted == classes).mean() > 0.95


def test_projection_is_small_integer_and_deterministic(examples):
    projection = learn_projection(*examples)
    assert projection.dtype == np.int16
    assert projection.nbytes < 60_000
    assert np.array_equal(projection, learn_projection(*examples))


def test_features_do_not_depend_on_the_batch(examples):
    bitmaps, classes = examples
    projection = learn_projection(bitmaps, classes)
    unbatched = [extract_features(bitmap[None], projection)[0] for bitmap in bitmaps]
    assert np.array_equal(extract_features(bitmaps, projection), unbatched)


def test_squared_distances_are_exact_in_float32():
    assert FEATURE_COUNT * 254**2 < 2**24


@pytest.mark.parametrize("count", [1, 2, 30])
@pytest.mark.parametrize("shape", [(2, 2), (5, 3), (64, 64)])
def test_projection_is_learned_for_any_count_and_shape(count, shape):
    bitmaps = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (count, *shape))
    projection = learn_projection(bitmaps, np.arange(count) % 10)
    features = extract_features(bitmaps, projection)
    assert (features.shape, features.dtype) == ((count, FEATURE_COUNT), np.int8)
    assert len(np.unique(features, axis=0)) == len(np.unique(bitmaps, axis=0))
    assert extract_features(bitmaps[:0], projection).shape == (0, FEATURE_COUNT)


@pytest.mark.parametrize("count", [10, 100, 400])
def test_digits_are_in_distribution_even_with_few_examples(examples, probes, count):
    bitmaps, classes = examples
    probe_bitmaps, _ = probes
    model = hopcli.store(bitmaps[:count], classes[:count], fitted=True)
    assert "no-match" not in model.recall(probe_bitmaps).doubts


def test_non_digits_are_out_of_distribution(examples):
    disk = Image.new("L", (60, 60))
    ImageDraw.Draw(disk).ellipse((5, 5, 55, 55), 255)
    rows, columns = np.indices((20, 20))
    stripes = rows % 4 < 2
    checkerboard = (rows // 2 + columns // 2) % 2 > 0
    noise = np.random.default_rng(0).random((20, 20)) < 0.5
    masks = [np.zeros((20, 20), bool), np.ones((20, 20), bool), stripes, checkerboard, noise]
    bitmaps = np.concatenate([np.where(masks, 1, -1).astype(np.int8), fit_light_glyphs([disk])])
    assert hopcli.store(*examples, fitted=True).recall(bitmaps).doubts == ["no-match"] * 6


def test_model_of_solid_shapes_recognizes_solid_shapes():
    def draw_ellipse(stretch, **style):
        image = Image.new("L", (120, 120), 255)
        box = 30 - 2 * stretch, 30 - stretch, 90 + stretch, 90 + stretch
        ImageDraw.Draw(image).ellipse(box, **style)
        return image.rotate(3 * stretch, fillcolor=255)

    def read_disks_and_rings(stretches):
        disks = [draw_ellipse(stretch, fill=0) for stretch in stretches]
        rings = [draw_ellipse(stretch, outline=0, width=8) for stretch in stretches]
        return hopcli.read(disks, rings, fit=(20, 20))

    model = hopcli.store(read_disks_and_rings(range(3)), ["disk"] * 3 + ["ring"] * 3, fitted=True)
    assert model.recall(read_disks_and_rings(range(3, 8))).labels == ["disk"] * 5 + ["ring"] * 5


def test_blob_is_not_recognized_as_zero():
    blob = Image.new("L", (60, 60))
    ImageDraw.Draw(blob).ellipse((10, 4, 50, 56), 255)
    assert hopcli.load("builtin:reader").recall(fit_light_glyphs([blob])).labels == [None]
