"""The mixture of bitmaps and photos that `builtin:reader` learns from."""

import string
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

import hopcli
from hopcli.core.arrays import Array
from hopcli.corruption.input_stage import CorruptionEstimator
from hopcli.recognition.digit_network import BITMAP_SHAPE
from hopcli.recognition.digit_views import NO_DIGIT, normalize_views
from hopcli.training.digits import bitmaps, glyphs
from hopcli.training.digits.photos import simulate_lighting, simulate_photo
from hopcli.training.lines.rng import LineRng
from hopcli.training.stroke_styles import LETTER_STYLES

# The relative frequency of each subject. One seed gives about six samples of its subject.
MAIN_MIXTURE = frozendict(
    digit=65, typed_digit=10, builtin=11, letter=7, typed_letter=1.5, word=1.5, shape=1, nothing=3
)
FINAL_MIXTURE = MAIN_MIXTURE | frozendict(
    builtin=20, typed_digit=12, typed_letter=2.5, segment_digit=3, negative=1, lighting=1
)
DIGIT_SUBJECTS = ("digit", "typed_digit", "segment_digit", "builtin")
# A sample's font target. Only a bitmap of the built-in font's shape has to be told from that font.
OTHER_SHAPE, OTHER_FONT, BUILTIN_FONT = -1, 0, 1
MIN_STROKE_PIXELS = 0.8  # a thinner stroke would break when its glyph is rasterized


class Samples(NamedTuple):
    """B training samples."""

    views: Array  # (B, side, side) uint8
    classes: Array  # (B,)
    fonts: Array  # (B,): OTHER_SHAPE, OTHER_FONT or BUILTIN_FONT
    copy_log_ratios: Array  # (B,) float32: the font detector's extra input; 0 for OTHER_SHAPE


def generate_samples(seeds: range, mixture: Mapping[str, float]) -> Samples:
    """Return the samples of `seeds` from `mixture`, which are the same on every run."""
    images: list[Array] = []
    subjects: list[tuple[int, int]] = []
    for seed in seeds:
        rng = LineRng(seed)
        subject = rng.sample_weighted(mixture)
        digit = rng.randrange(10)
        class_index = digit if subject in DIGIT_SUBJECTS else NO_DIGIT
        font = BUILTIN_FONT if subject == "builtin" else OTHER_FONT
        for image in _iter_images(subject, digit, rng):
            images.append(image)
            subjects.append((class_index, font if image.shape == BITMAP_SHAPE else OTHER_SHAPE))
    classes, fonts = np.array(subjects).T
    views = np.concatenate([normalize_views(image[None]) for image in images])

    rows = np.flatnonzero(fonts != OTHER_SHAPE)
    probes = np.sign([images[row].ravel() - 127.5 for row in rows.tolist()]).astype(np.int8)
    digits = hopcli.read("builtin:digits")
    copy_log_ratios = np.zeros(len(images), np.float32)
    estimator = CorruptionEstimator(digits, digits.classes)
    copy_log_ratios[rows], _ = estimator.compare_with_smooth_glyph(probes)
    return Samples(np.rint(127.5 * (views + 1)).astype(np.uint8), classes, fonts, copy_log_ratios)


def _iter_images(subject: str, digit: int, rng: LineRng) -> Iterator[Array]:
    """Yield grayscale images of `subject`, which shows `digit` if it is one."""
    match subject:
        case "digit":
            yield from _iter_renderings(glyphs.render_character(str(digit), rng), 1, rng)
        case "letter":
            letter = glyphs.render_character(rng.choice(glyphs.NON_DIGITS), rng)
            yield from _iter_renderings(letter, 2, rng)
        case "word":
            yield from _iter_renderings(glyphs.render_word(rng), 2, rng)
        case "shape":
            yield from _iter_renderings(glyphs.render_shape(rng), 2, rng)
        case "builtin":
            for _ in range(6):
                yield bitmaps.corrupt_mask(_load_masks("digits")[str(digit)], rng, is_builtin=True)
        case "typed_digit" | "typed_letter":
            for _ in range(3):
                mask = _draw_typed_mask(str(digit) if subject == "typed_digit" else None, rng)
                if not np.array_equal(mask, _load_masks("digits")[str(digit)]):
                    yield from (bitmaps.corrupt_mask(mask, rng) for _ in range(2))
        case "segment_digit":
            for _ in range(3):
                mask = bitmaps.draw_segments_on_grid(digit, rng)
                yield from (bitmaps.corrupt_mask(mask, rng) for _ in range(2))
        case "negative":
            for _ in range(6):
                yield 255 - bitmaps.corrupt_mask(bitmaps.draw_on_grid(str(digit), rng), rng)
        case "lighting":
            yield from (simulate_lighting(rng) for _ in range(6))
        case "nothing":
            for _ in range(3):
                yield simulate_photo(None, rng)
                yield _generate_noise(rng)


def _iter_renderings(glyph: Image.Image, photo_count: int, rng: LineRng) -> Iterator[Array]:
    """Yield `glyph` on small grids, in a large frame, and in `photo_count` photos."""
    stroke_width = glyphs.estimate_stroke_width(glyph)
    for _ in range(2):
        shape = bitmaps.choose_grid_shape(rng)
        height_fraction = 1 if rng.sample_bool(0.6) else rng.uniform(0.7, 1)
        is_legible = shape[0] > 7 and stroke_width * height_fraction * shape[0] > MIN_STROKE_PIXELS
        if is_legible and glyph.width < 1.5 * glyph.height:
            mask = bitmaps.rasterize_glyph(glyph, shape, height_fraction, rng)
            yield from (bitmaps.corrupt_mask(mask, rng) for _ in range(2))

    for _ in range(rng.choice((1, 2))):
        rows = rng.randint(17, 40)
        columns = rows if rng.sample_bool(0.8) else round(rows * rng.uniform(0.55, 1.2))
        height_fraction = 1 if rng.sample_bool(0.25) else rng.triangular(0.5, 1, 0.72)
        pixels = np.asarray(
            bitmaps.position_glyph(glyph, (rows, columns), height_fraction, rng, 0.07)[0]
        )
        yield (
            pixels
            if rng.sample_bool(0.5)
            else bitmaps.corrupt_mask(pixels > 0.45 * pixels.max(), rng)
        )
    for _ in range(photo_count):
        yield simulate_photo(glyph, rng)


def _draw_typed_mask(digit: str | None, rng: LineRng) -> Array:
    """Return `digit` or, for None, a letter, as it is typed on a grid."""
    if digit is None and rng.sample_bool(0.3):
        return _load_masks("letters")[rng.choice(sorted(set(string.ascii_uppercase) - set("OI")))]
    return bitmaps.draw_on_grid(digit or rng.choice([*LETTER_STYLES]), rng)


def _generate_noise(rng: LineRng) -> Array:
    """Return a bitmap of independent pixels, at any density from blank to solid."""
    side = rng.randint(17, 40)
    shape = bitmaps.choose_grid_shape(rng) if rng.sample_bool(0.8) else (side, side)
    density = rng.choice((0.5, 0.5, 0.5, rng.random(), rng.uniform(0, 0.06), 0, 1))
    return 255.0 * (np.random.default_rng(rng.getrandbits(32)).random(shape) < density)


@cache
def _load_masks(set_name: str) -> dict[str, Array]:
    """Return the foreground of each pattern of the built-in set `set_name`, by label."""
    patterns = hopcli.read(f"builtin:{set_name}")
    return dict(zip(patterns.labels, patterns.bitmaps > 0, strict=True))
